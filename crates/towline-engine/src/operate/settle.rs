//! Waits for objects that were written outside a delivery, by the same rules as a delivery does.

use futures::future::try_join_all;
use serde_json::Value;
use tokio::time::timeout_at;
use towline_render::{Policy, Role, Settings};

use crate::app::AppId;
use crate::cluster::{Api, Collection};
use crate::health::Health;
use crate::kinds::Meta;
use crate::observe::{Observer, Patience, Subject};
use crate::{Error, Failure, Session};

/// An object as the server last gave it.
pub(crate) struct Written {
    pub collection: Collection,
    pub object: Value,
    pub policy: Policy,
}

impl Session {
    /// The health of each, once all have settled and the pods that they replaced are gone.
    pub(crate) async fn settle(
        &self,
        api: &Api,
        settings: &Settings,
        written: &[Written],
    ) -> Result<Vec<Health>, Error> {
        let subject = |Written { collection, object, policy }: &Written| {
            // Watched by name, since it may carry no app's label.
            let mut policy = policy.clone();
            policy.role = Role::Amend;
            Subject::new(collection, object, &policy)
        };
        let subjects = written.iter().filter_map(subject).collect();
        let observer = &Observer::new(api, &AppId::nobody(), Patience::new(settings, true), subjects);
        let mut waits = Vec::new();
        for Written { collection, object, .. } in written {
            waits.push(async move {
                let id = collection.id(object.name());
                observer.wrote(&id, object.clone());
                match timeout_at(api.deadline.at(), observer.settled(&id)).await {
                    Ok(result) => result,
                    Err(_) => Err(observer.explain(&id, observer.look(&id).await, " before the deadline").await),
                }
            });
        }
        let interrupted = || Err(Failure::of_run("interrupted while waiting; what was written stays".into()));
        let result = self.cancel.run_until_cancelled(try_join_all(waits)).await.unwrap_or_else(interrupted);
        result.map_err(|failure| Error::Incomplete(vec![failure]))
    }
}

/// Waits until an object that is being deleted is gone.
pub(crate) async fn until_gone(api: &Api, collection: &Collection, lingering: Value) -> Result<(), Error> {
    let observer = Observer::new(api, &AppId::nobody(), Patience::new(&Settings::default(), true), Vec::new());
    Ok(observer.gone_by_deadline(collection, lingering).await?)
}
