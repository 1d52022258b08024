//! The executor for removals. It checks once more that each object is ours to delete.

use serde_json::{Value, json};
use towline_render::{ObjectId, Role};

use super::run::Run;
use crate::cluster::{Collection, Commit, Expect, Precondition, Propagation};
use crate::guard::{Guard, against_deletion, contains, depends_on_others};
use crate::object::{Meta, Successor, kinds, owners};
use crate::plan::{Edge, Fate, NodeId, Removal, Seen, Work};
use crate::record::{Item, Ownership, Standing};
use crate::report::{Failure, Progress, RequestError};

impl Run<'_> {
    pub(super) async fn remove(&self, node: NodeId, Removal { item, fate, change }: &Removal) -> Result<(), Failure> {
        let id = &item.id;
        let is_gone = match fate {
            Fate::Delete { collection, seen, propagation } => {
                self.delete(node, item, (collection, seen, *propagation)).await
            }
            Fate::Release(collection) => self.release(item, collection).await.map(|()| true),
            Fate::Disown(collection, successor) => self.disown(item, collection, successor).await.map(|()| true),
            Fate::RetireHelm(uid) => {
                let target = (id.name.as_str(), Precondition { uid, version: None });
                self.api.delete(&Collection::of(id), target, Propagation::Background, Commit::Store).await.map(|_| true)
            }
            Fate::Stay(_) | Fate::Forget => Ok(false),
        };
        if is_gone.map_err(|error| Failure::of_request(id, &error))? {
            self.forget(id);
            change.iter().for_each(|change| self.api.events.done(id, change.action));
        }
        Ok(())
    }

    /// What was to go and is still there, though no guard keeps it.
    pub fn left_undeleted(&self) -> Vec<Failure> {
        let state = self.state.lock();
        let ids = self.plan.graph.works().filter_map(|work| match work {
            Work::Remove(removal) => Some(&removal.item.id),
            _ => None,
        });
        let left = ids.filter(|id| state.inventory.get(*id).is_some_and(|item| item.standing == Standing::Retired));
        left.map(|id| Failure::new(id, format!("{id} could not be deleted yet; run the same command again"))).collect()
    }

    /// Returns whether the object is gone, as opposed to spared.
    async fn delete(
        &self,
        node: NodeId,
        item: &Item,
        (collection, seen, mut propagation): (&Collection, &Seen, Propagation),
    ) -> Result<bool, RequestError> {
        let id = &item.id;
        // A successor can have what it holds only once it is gone, pods and all.
        let makes_way = self.plan.writes().any(|(_, write)| write.transfers.from.contains_key(id));
        if !(makes_way || (self.options.wait && self.options.drain && item.policy.drain)) {
            propagation = Propagation::Background;
        }
        self.set(node, Progress::Started);
        if depends_on_others(id)
            && let Some(live) = self.api.get(collection, &id.name).await?
            && live.uid() == seen.uid
            && !live.is_terminating()
            && self.is_kept_after_all(item, &live).await?
        {
            return Ok(false);
        }
        self.api.events.step(id, "delete");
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
            if !Ownership::of(&self.plan.summary.app, Some(item), &live).allows_deletion() {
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
        self.set(node, Progress::Written);
        // A custom resource's finalizer needs the operator that is deleted next, so even a hasty run waits for it.
        let is_before_removal = |(waiter, edge): (NodeId, Edge)| {
            edge.on == node && matches!(self.plan.graph[waiter].work, Work::Remove(_) | Work::Group)
        };
        let holds_operator = !kinds::is_built_in(&id.group) && self.plan.graph.edges().any(is_before_removal);
        if let Some(lingering) = lingering.filter(|_| self.options.wait || holds_operator || makes_way) {
            self.observer.gone(collection, lingering).await?;
        }
        Ok(true)
    }

    /// Asks the plan's guards again, and spares the object if one holds now.
    async fn is_kept_after_all(&self, item: &Item, live: &Value) -> Result<bool, RequestError> {
        let (id, terms) = (&item.id, &self.plan.terms);
        let held = self.state.lock().spared.iter().find(|spared| contains((id, live), spared)).cloned();
        let guard = match held {
            Some(held) => Some(Guard::firm(format!("it still holds {held}"))),
            None => {
                against_deletion(self.api, Some(&terms.app), id, &item.policy, live, &terms.options.allow_data_loss)
                    .await?
            }
        };
        let Some(Guard { reason, .. }) = guard else { return Ok(false) };
        self.spare(id, &reason);
        self.note(id, |item| item.standing = Standing::Kept);
        Ok(true)
    }

    fn spare(&self, id: &ObjectId, why: &str) {
        self.api.events.warn(&format!("{id} is not deleted: {why}"));
        self.state.lock().spared.insert(id.clone());
    }

    async fn disown(&self, item: &Item, collection: &Collection, successor: &Successor) -> Result<(), RequestError> {
        let (name, terms) = (&item.id.name, &self.plan.terms);
        let mut ours = item.written.managers.clone();
        ours.extend(ours.is_empty().then(|| terms.settings.field_manager.clone()));
        let is_ours = |live: &Value| {
            let ownership = Ownership::of(&terms.app, Some(item), live);
            item.policy.role != Role::Own || matches!(ownership, Ownership::Ours | Ownership::Unlabelled)
        };
        while let Some(live) = self.api.get(collection, name).await?.filter(is_ours) {
            let patch = match item.policy.role {
                Role::Own => successor.patch(&item.id, &live, &ours),
                _ => Successor::give_up_fields(&live, &ours),
            };
            match self.api.patch(collection, (name, &patch), successor.manager(), Commit::Store).await {
                Err(error) if error.is_conflict() => {}
                Err(error) if !error.is_absent() => return Err(error),
                _ => break,
            }
        }
        Ok(())
    }

    /// An apply of nothing removes the fields that only we had.
    async fn release(&self, item: &Item, collection: &Collection) -> Result<(), RequestError> {
        let name = &item.id.name;
        for manager in &item.written.managers {
            while let Some(live) =
                self.api.get(collection, name).await?.filter(|live| owners(live).any(|owner| owner.is_applier(manager)))
            {
                let nothing =
                    json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": {"name": name}});
                let released = match self
                    .api
                    .apply(collection, (&nothing, Expect::Uid(live.uid())), (manager, false), Commit::Store)
                    .await
                {
                    // The object cannot do without one of them, such as an image, so the values stay and we only let go.
                    Err(error) if error.code() == Some(422) => {
                        let patch = Successor::give_up_fields(&live, std::slice::from_ref(manager));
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
