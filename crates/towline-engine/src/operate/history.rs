//! What records say, and the two ways to step in: hold and unlock.

use jiff::Timestamp;
use serde::Serialize;
use towline_render::Header;

use crate::cluster::Api;
use crate::object::AppId;
use crate::record::{
    Deployed, Lock, Record, Standing, Store, Stored, app_id, check_pin, list_records, read_record, remove_lock,
};
use crate::report::{Error, Hold, Operation, OperationKind, Revision};

/// An app's stored revisions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct History {
    /// Whose they are.
    pub app: AppId,
    /// The hold that is in force.
    pub hold: Option<Hold>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// What else was done to the app. Oldest first.
    pub operations: Vec<Operation>,
}

pub(crate) async fn read_history(api: &Api, header: &Header) -> Result<History, Error> {
    let app = app_id(&api.cluster, header)?;
    let store = Store::new(api, &app);
    let (deployed, operations) =
        futures::join!(Deployed::read(api, header), api.unless_cancelled(store.read_operations()));
    let record = deployed?.record;
    let operations = operations.inspect_err(|error| api.events.warn(&error.to_string())).unwrap_or_default().0;
    let revisions = record.revisions.iter().map(Revision::shown).collect();
    Ok(History { hold: record.hold.clone(), revisions, operations, app })
}

/// One app of [`Session::list`](crate::Session::list).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AppSummary {
    /// Its name and home namespace.
    pub app: AppId,
    /// What it was delivered as.
    pub environment: Option<String>,
    /// The current revision.
    pub revision: Option<Revision>,
    /// How many it declares.
    pub objects: usize,
    /// The hold that is in force.
    pub hold: Option<Hold>,
    /// When an ephemeral environment may be deleted.
    pub expires: Option<Timestamp>,
    /// Why the record cannot be read, in which case the other fields say nothing.
    pub error: Option<String>,
}

impl AppSummary {
    /// Whether `delete --expired` would delete it now.
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Timestamp::now())
    }
}

pub(crate) async fn list_apps(api: &Api, namespace: Option<&str>) -> Result<Vec<AppSummary>, Error> {
    let summarise = |(app, stored): (AppId, Result<Stored, Error>)| {
        let record = stored.as_ref().ok().map(|stored| &stored.record);
        let items = record.iter().flat_map(|record| &record.inventory);
        AppSummary {
            app,
            environment: record.and_then(|record| record.declaration.environment.clone()),
            revision: record.and_then(Record::current).map(Revision::shown),
            objects: items.filter(|item| item.standing == Standing::Declared).count(),
            hold: record.and_then(|record| record.hold.clone()),
            expires: record.and_then(Record::expires),
            error: stored.as_ref().err().map(ToString::to_string),
        }
    };
    Ok(api.unless_cancelled(list_records(api, namespace)).await?.into_iter().map(summarise).collect())
}

/// Returns the earlier hold.
pub(crate) async fn set_hold(deployed: &Deployed, reason: Option<&str>) -> Result<Option<Hold>, Error> {
    let Deployed { api, app, .. } = deployed;
    let lock = api.unless_cancelled(Lock::acquire(api, app)).await?;
    let api = lock.guard(api);
    let change = async {
        let store = Store::new(&api, app);
        let stored = store.require().await?;
        if reason.is_some() {
            store.learn_secrets(&stored.record).await?;
        }
        let hold = reason.map(|reason| Hold {
            reason: api.events.redactor.scrub(reason),
            by: api.author.name.clone(),
            since: Timestamp::now(),
        });
        store.commit(Record { hold, ..stored.record.clone() }, Some(&stored)).await?;
        let noted = Deployed::new(&api, app, stored.record.clone());
        match (reason, &stored.record.hold) {
            (Some(reason), _) => noted.note(OperationKind::Hold, reason).await,
            (None, Some(ended)) => noted.note(OperationKind::Release, &ended.reason).await,
            (None, None) => {}
        }
        Ok(stored.record.hold)
    };
    let earlier = change.await;
    lock.release().await;
    earlier
}

/// Returns who held the lock.
pub(crate) async fn unlock(api: &Api, header: &Header) -> Result<Option<String>, Error> {
    let app = app_id(&api.cluster, header)?;
    let check = async {
        check_pin(api, header).await?;
        // The record only tells which environment this is.
        match if header.environment.is_some() { read_record(api, &app, header).await } else { Ok(None) } {
            Ok(_) | Err(Error::Record { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    };
    api.unless_cancelled(check).await?;
    let holder = remove_lock(api, &app).await?;
    if let Some(holder) = &holder
        && let Ok(deployed) = Deployed::read(api, header).await
    {
        deployed.note(OperationKind::Unlock, &format!("from {holder}")).await;
    }
    Ok(holder)
}
