//! The hooks of charts that leave the app. They come from the record, so no file is needed.

use std::collections::BTreeMap;

use towline_render::{Diagnostic, HookEvent, ObjectId};

use super::{Cast, Desired, outlasts_hooks, runs};
use crate::Error;
use crate::app::AppId;
use crate::charts::{is_substance, release_of};
use crate::cluster::{Api, Discovery};
use crate::plan::secrets;
use crate::record::{Item, Record, Standing, Store};

impl Cast {
    /// A chart may render a hook, such as a generated Secret, only at its install, and need it ever after.
    pub fn spare(&mut self, retiring: &mut Vec<Item>) {
        let chart_stays =
            |item: &Item| release_of(&item.policy).is_some_and(|release| self.digests.contains_key(&release));
        let is_of_use = |item: &mut Item| {
            let persists = item.policy.hook.as_ref().is_some_and(|hook| !hook.delete_on_success);
            persists && !runs(&item.id) && chart_stays(item)
        };
        self.spared = retiring.extract_if(.., is_of_use).map(|item| Item { cue: None, ..item }).collect();
    }

    /// Takes the delete hooks that are to run out of what is simply pruned.
    pub async fn take_farewells(
        &mut self,
        api: &Api,
        (app, base, discovery): (&AppId, &Record, &Discovery),
        retiring: &mut Vec<Item>,
    ) -> Result<(), Error> {
        let owing = retiring.iter().map(|item| (item.id.clone(), self.owed(item, base, retiring)));
        let mut owing: BTreeMap<ObjectId, _> = owing.filter(|(_, events)| !events.is_empty()).collect();
        // A delete that failed has left a revision without objects.
        for revision in base.revisions.iter().rev() {
            if owing.is_empty() {
                break;
            }
            let bundle = Store::new(api, app).read_bundle(revision).await?;
            secrets::learn(api, &bundle, base);
            for entry in bundle.entries {
                let id = entry.object.id();
                let Some(resource) = discovery.any_version(entry.object.api_version(), &id.kind) else { continue };
                let Some(events) = owing.remove(&id) else { continue };
                let collection = resource.within(id.namespace.as_deref());
                let hook = Desired::new(entry, collection, app, &bundle.settings, base.item(&id))?;

                // One that holds data is left to the prune and its guards.
                if !outlasts_hooks(&hook) {
                    retiring.retain(|item| item.id != id);
                    self.farewells.push((hook.into(), events));
                }
            }
        }
        match owing.keys().next() {
            Some(id) => Err(Diagnostic::new(format!("the delete hook {id} cannot be run"))
                .detail("its kind is no longer served, or no stored revision has it")
                .hint("go on without hooks: add --no-hooks")
                .into()),
            None => Ok(()),
        }
    }

    fn owed(&self, item: &Item, base: &Record, retiring: &[Item]) -> Vec<HookEvent> {
        let (Some(hook), Some(release)) = (&item.policy.hook, release_of(&item.policy)) else { return Vec::new() };
        let mut substance = base
            .inventory
            .iter()
            .filter(|other| is_substance(other) && release_of(&other.policy).as_ref() == Some(&release));
        // Objects that live on under another chart or as manifests must not be cleaned up after.
        let leaves = !self.digests.contains_key(&release)
            && substance.clone().all(|other| retiring.iter().any(|retired| retired.id == other.id));
        let was_installed = substance.clone().next().is_none() || substance.any(|other| other.uid.is_some());
        let events = match (item.standing, &item.cue) {
            (Standing::Declared, _) if was_installed => &hook.events[..],
            (Standing::Retired, Some(cue)) => &cue.owes,
            _ => &[],
        };
        [HookEvent::PreDelete, HookEvent::PostDelete]
            .into_iter()
            .filter(|event| leaves && events.contains(event))
            .collect()
    }
}
