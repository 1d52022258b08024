//! What records say, and the two ways to step in: hold and unlock.

use jiff::Timestamp;
use serde::Serialize;
use towline_render::Header;

use super::apply::release;
use super::{Session, check_environment};
use crate::Error;
use crate::app::AppId;
use crate::cluster::Api;
use crate::record::{Hold, Lock, Record, Revision, Standing, Store, list_records, remove_lock};

/// An app's stored revisions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct History {
    pub app: AppId,
    pub hold: Option<Hold>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
}

/// One app of [`Session::list`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AppSummary {
    pub app: AppId,
    pub environment: Option<String>,
    /// The current revision.
    pub revision: Option<Revision>,
    pub objects: usize,
    pub hold: Option<Hold>,
    /// When an ephemeral environment may be deleted.
    pub expires: Option<Timestamp>,
    /// Why the record cannot be read, in which case the other fields say nothing.
    pub error: Option<String>,
}

impl AppSummary {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Timestamp::now())
    }
}

impl Session {
    /// Reads only the app's record.
    pub async fn history(&self, header: &Header) -> Result<History, Error> {
        let (api, app) = (self.begin(), self.app_id(header)?);
        let Record { hold, revisions, .. } = self.unless_cancelled(self.record(&api, &app, header)).await?;
        Ok(History { app, hold, revisions: revisions.iter().map(Revision::shown).collect() })
    }

    /// The apps that are at home in a namespace, or in any.
    pub async fn list(&self, namespace: Option<&str>) -> Result<Vec<AppSummary>, Error> {
        let records = self.unless_cancelled(list_records(&self.begin(), namespace)).await?;
        let summarise = |(app, stored): (AppId, Result<crate::record::Stored, Error>)| {
            let record = stored.as_ref().ok().map(|stored| &stored.record);
            AppSummary {
                app,
                environment: record.and_then(|record| record.declaration.environment.clone()),
                revision: record.and_then(Record::current).map(Revision::shown),
                objects: record
                    .iter()
                    .flat_map(|record| &record.inventory)
                    .filter(|item| item.standing == Standing::Declared)
                    .count(),
                hold: record.and_then(|record| record.hold.clone()),
                expires: record.and_then(Record::expires),
                error: stored.as_ref().err().map(ToString::to_string),
            }
        };
        Ok(records.into_iter().map(summarise).collect())
    }

    /// Refuses every run but a rollback, with this reason, until it is called with none. Returns the earlier hold.
    ///
    /// It waits for a run that is under way.
    pub async fn hold(&self, header: &Header, reason: Option<&str>) -> Result<Option<Hold>, Error> {
        let (api, app) = (self.begin(), self.app_id(header)?);
        let acquire = async {
            self.record(&api, &app, header).await?;
            Lock::acquire(&api, &app, &self.actor).await
        };
        let lock = self.unless_cancelled(acquire).await?;
        let api = lock.guard(&api);
        let change = async {
            let store = Store::new(&api, &app);
            let stored = store.require().await?;
            let hold =
                reason.map(|reason| Hold { reason: reason.into(), by: self.actor.clone(), since: Timestamp::now() });
            store.commit(Record { hold, ..stored.record.clone() }, Some(&stored)).await?;
            Ok(stored.record.hold)
        };
        release(Some(lock), change.await).await
    }

    /// Takes the lock away, and says who held it. A holder that is still alive stops writing within three seconds.
    ///
    /// It needs no record: a first apply holds the lock before there is one, and a damaged one must not keep it.
    pub async fn unlock(&self, header: &Header) -> Result<Option<String>, Error> {
        let (api, app) = (self.begin(), self.app_id(header)?);
        let check = async {
            self.check_pin(&api, header).await?;
            if header.environment.is_none() {
                return Ok(());
            }
            match Store::new(&api, &app).read().await {
                Ok(Some(stored)) => Ok(check_environment(&app, Some(&stored.record), header, false)?),
                Ok(None) | Err(Error::Record { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        };
        self.unless_cancelled(check).await?;
        Ok(remove_lock(&api, &app).await?)
    }

    /// The app's record, if this is the cluster and the environment that the header names.
    async fn record(&self, api: &Api, app: &AppId, header: &Header) -> Result<Record, Error> {
        let store = Store::new(api, app);
        // The wrong cluster is the better explanation of a missing app.
        let (pin, stored) = futures::join!(self.check_pin(api, header), store.require());
        let record = pin.and(stored)?.record;
        check_environment(app, Some(&record), header, false)?;
        Ok(record)
    }
}
