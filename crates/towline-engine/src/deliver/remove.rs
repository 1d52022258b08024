//! Deletes what is no longer declared, checking once more that each object is ours to delete.

use std::collections::BTreeSet;
use std::convert::Infallible;

use futures::FutureExt as _;
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use towline_render::Role;

use super::outcome::{Failure, Halt, Progress};
use super::run::Run;
use crate::Event;
use crate::app::AppId;
use crate::cluster::{Collection, Commit, Precondition, Propagation, RequestError};
use crate::fields::owners;
use crate::kinds::{self, Meta};
use crate::plan::{Edge, Fate, Guard, Removal, Seen, Until, Write, against_deletion, contains, depends_on_others};
use crate::record::{Item, Standing};

impl Run<'_> {
    /// One refusal stops only what had to wait for that object, so that every refusal is reported.
    pub(super) async fn prune(&self) {
        let removals = self.plan.removals.iter().enumerate().filter(|(_, node)| !self.deletes_home(&node.work));
        join_all(removals.map(|(index, node)| async move {
            let before =
                node.after.iter().map(|edge| self.reached(&self.removals, Edge { until: Until::Needed, ..*edge }));
            match try_join_all(before).await {
                Ok(_) => drop(self.remove(index).await),
                Err(()) => drop(self.removals[index].send_replace(None)),
            }
        }))
        .await;
    }

    fn deletes_home(&self, removal: &Removal) -> bool {
        matches!(removal.fate, Fate::Delete { .. })
            && removal.item.id == Collection::namespaces().id(&self.plan.summary.app.namespace)
    }

    /// The home namespace goes last, and takes record and lock with it. Returns whether its deletion has begun.
    pub async fn delete_home(&self, cancel: &CancellationToken, halt: &mut Option<Halt>) -> bool {
        let Some(index) =
            self.plan.removals.iter().position(|node| self.deletes_home(&node.work)).filter(|_| !self.has_failed())
        else {
            return false;
        };
        *halt = self.unless_halted(self.remove(index).map(drop), cancel, None).await;
        let id = &self.plan.removals[index].work.item.id;
        *self.removals[index].borrow() == Some(Progress::Written) || self.inventory().iter().all(|item| item.id != *id)
    }

    /// Returns whether it is done.
    pub(super) async fn remove(&self, index: usize) -> bool {
        let (Removal { item, fate, change }, stage) = (&self.plan.removals[index].work, &self.removals[index]);
        let once = async || {
            let result = match fate {
                Fate::Delete { collection, seen, propagation } => {
                    self.delete(index, collection, seen, *propagation).await
                }
                Fate::Release { collection } => self.release(item, collection).await.map(|()| true),
                Fate::Stay(_) | Fate::Forget => Ok(false),
            };
            match &result {
                Ok(true) => {
                    self.forget(&item.id);
                    change.iter().for_each(|change| {
                        self.api.events.emit(Event::Done { object: item.id.clone(), action: change.action })
                    });
                }
                Ok(false) => {}
                Err(error) => self.fail(Failure::of_request(&item.id, error)),
            }
            stage.send_replace(Some(if result.is_ok() { Progress::Done } else { Progress::Refused }));
            result.is_ok()
        };
        *self.removed[index].get_or_init(|| Box::pin(once())).await
    }

    /// Returns whether the object is gone, as opposed to spared.
    async fn delete(
        &self,
        index: usize,
        collection: &Collection,
        seen: &Seen,
        mut propagation: Propagation,
    ) -> Result<bool, RequestError> {
        let (item, terms) = (&self.plan.removals[index].work.item, &self.plan.terms);
        let id = &item.id;
        if !(self.options.wait && self.options.drain && item.policy.drain) {
            propagation = Propagation::Background;
        }
        self.removals[index].send_replace(Some(Progress::Started));
        if depends_on_others(id)
            && let Some(live) = self.api.get(collection, &id.name).await?
            && live.uid() == seen.uid
            && !live.is_terminating()
            && self.is_kept_after_all(item, &live).await?
        {
            return Ok(false);
        }
        self.api.events.emit(Event::Step { object: id.clone(), step: "delete".into() });
        let mut version = seen.version.clone();
        let lingering = loop {
            let precondition = Precondition { uid: &seen.uid, version: Some(&version) };
            let live = match self.api.delete(collection, (&id.name, precondition), propagation, Commit::Store).await {
                Err(error) if error.is_conflict() => match self.api.get(collection, &id.name).await? {
                    Some(live) if live.version() == version => return Err(error),
                    Some(live) => live,
                    None => break None,
                },
                result => break result?,
            };
            // The plan may be minutes old by now.
            if live.uid() == seen.uid && live.is_terminating() {
                break Some(live);
            }
            let is_unlabelled_home = id.group_kind() == kinds::NAMESPACE
                && AppId::of(&live).is_none()
                && Seen::new(&terms.key, &live).digest == seen.digest;
            if !terms.app.owns(&live) && !is_unlabelled_home && !crate::plan::replica_claims::is_recorded(item, &live) {
                self.spare(id, "it is no longer this app's");
                self.forget(id);
                return Ok(false);
            }
            if live.uid() != seen.uid {
                self.spare(id, "it was created anew during the run, and is left for the next one");
                return Ok(false);
            }
            if self.is_kept_after_all(item, &live).await? {
                return Ok(false);
            }
            version = live.version().into();
        };
        self.removals[index].send_replace(Some(Progress::Written));
        // A custom resource's finalizer needs the operator that is deleted next, so even a hasty run waits for it.
        let holds_operator = !kinds::is_built_in(&id.group)
            && self.plan.removals.iter().any(|node| node.after.iter().any(|edge| edge.on == index));
        if let Some(lingering) = lingering.filter(|_| self.options.wait || holds_operator) {
            self.observer.gone(collection, lingering).await?;
        }
        Ok(true)
    }

    /// Asks the plan's guards again, and spares the object if one holds now.
    async fn is_kept_after_all(&self, item: &Item, live: &Value) -> Result<bool, RequestError> {
        let (id, terms) = (&item.id, &self.plan.terms);
        let held = self.spared.lock().iter().filter(|spared| contains((id, live), spared)).min().cloned();
        let guard = match held {
            Some(held) => Some(Guard::firm(format!("it still holds {held}"))),
            None => {
                against_deletion(self.api, &terms.app, id, &item.policy, live, &terms.options.allow_data_loss).await?
            }
        };
        let Some(Guard { reason, .. }) = guard else { return Ok(false) };
        self.spare(id, &reason);
        self.note(id, |item| item.standing = Standing::Kept);
        Ok(true)
    }

    /// A StatefulSet replaces no pod while one is not ready, not even that one, so a bad revision would block its own
    /// fix for good. Kubernetes' remedy is to delete the pod, which serves nothing and keeps its claims.
    pub(super) async fn unblock(&self, Write { desired, .. }: &Write) -> Infallible {
        let mut deleted = BTreeSet::new();
        if self.api.gate.is_some() && desired.policy.role == Role::Own {
            while let Some(pod) = self.observer.blocking_pod(&desired.id, &deleted).await {
                let pods = Collection::pods(desired.id.namespace.as_deref());
                let target = (pod.name.as_str(), Precondition { uid: &pod.uid, version: Some(&pod.version) });
                match self.api.delete(&pods, target, Propagation::Background, Commit::Store).await {
                    // It has changed, and is judged again.
                    Err(error) if error.is_conflict() => continue,
                    Err(error) => self.api.events.warn(&error.to_string()),
                    Ok(_) => self.api.events.warn(&format!(
                        "deleted pod {}, which was broken and blocked the rollout of {}",
                        pod.name, desired.id
                    )),
                }
                deleted.insert(pod.name);
            }
        }
        std::future::pending().await
    }

    /// An apply of nothing removes the fields that only we had.
    async fn release(&self, item: &Item, collection: &Collection) -> Result<(), RequestError> {
        let name = &item.id.name;
        for manager in &item.managers {
            while let Some(live) =
                self.api.get(collection, name).await?.filter(|live| owners(live).any(|owner| owner.is_applier(manager)))
            {
                let nothing = json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": {"name": name, "uid": live.uid()}});
                let released = match self.api.apply(collection, (&nothing, None), (manager, false), Commit::Store).await
                {
                    // The object cannot do without one of them, such as an image, so the values stay and we only let go.
                    Err(error) if error.code() == Some(422) => {
                        let others = live["metadata"]["managedFields"]
                            .items()
                            .iter()
                            .filter(|entry| entry["manager"] != **manager);
                        let others: Vec<Value> = others.cloned().collect();
                        let entries = if others.is_empty() { json!([{}]) } else { others.into() };
                        let patch = json!({"metadata": {"resourceVersion": live.version(), "managedFields": entries}});
                        self.api.patch(collection, (name, &patch), manager, Commit::Store).await
                    }
                    result => result,
                };
                match released {
                    Err(error) if error.is_conflict() => {}
                    Err(error) if !error.is_absent() => return Err(error),
                    _ => break,
                }
            }
        }
        Ok(())
    }
}
