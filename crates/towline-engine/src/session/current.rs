//! The current revision, planned again against the live cluster.

use std::collections::BTreeSet;

use towline_render::{Bundle, Entry, Header, Object};

use super::{Session, check_environment};
use crate::Error;
use crate::cluster::{Api, Discovery, Lookup, once_discovery_agrees};
use crate::digest::Key;
use crate::kinds::Meta;
use crate::plan::{self, Goal, Names, Plan};
use crate::record::{Store, Verb};
use crate::request::PlanOptions;

pub(crate) struct Current {
    /// Read-only. Whatever it would change has drifted.
    pub plan: Plan,
    /// The targets' objects of kinds that the cluster no longer has, which no plan can hold.
    pub unserved: Vec<Entry>,
}

impl Session {
    pub(crate) async fn current(&self, api: &Api, header: &Header, targets: &[String]) -> Result<Current, Error> {
        once_discovery_agrees(api, || Box::pin(self.try_current(api, header, targets))).await
    }

    async fn try_current(&self, api: &Api, header: &Header, targets: &[String]) -> Result<Current, Error> {
        let mut ground = self.ground(api, header).await?;
        check_environment(&ground.app, ground.record().ok(), header, false)?;
        let mut bundle = match ground.record()?.current() {
            Some(revision) => Store::new(api, &ground.app).read_bundle(revision).await?,
            None => Bundle::default(),
        };
        let used: BTreeSet<_> =
            bundle.entries.iter().map(|entry| (entry.object.api_version(), entry.object.kind())).collect();
        plan::confirm_unknown(api, &mut ground.discovery, used.into_iter()).await;
        let mut unserved = keep_served(&mut bundle.entries, &ground.discovery)?;
        let selection = Names::new(&bundle.stacks).expand(targets);
        unserved.retain(|entry| {
            let is_covered = targets.is_empty() || selection.covers(&entry.object.id(), entry.origin.name.as_deref());
            is_covered && entry.policy.hook.is_none()
        });
        // As a rollback, it covers the targets alone, without what they need.
        let goal = Goal { verb: Verb::Rollback, bundle, restores: None, takes_home: false, salt: Key::generate()? };
        let options =
            PlanOptions { targets: targets.to_vec(), read_only: true, run_jobs: true, ..PlanOptions::default() };
        Ok(Current { plan: Box::pin(plan::build(api, ground, goal, &options)).await?, unserved })
    }
}

/// Takes out the entries whose kind is gone. One whose version alone is gone still exists, and gets a served one.
fn keep_served(entries: &mut Vec<Entry>, discovery: &Discovery) -> Result<Vec<Entry>, Error> {
    let mut unserved = Vec::new();
    for mut entry in std::mem::take(entries) {
        match discovery.find(entry.object.api_version(), entry.object.kind()) {
            Lookup::NotServed => unserved.push(entry),
            Lookup::OtherVersion(served) => {
                for object in entry.creation.iter_mut().chain([&mut entry.object]) {
                    let mut json = object.json().clone();
                    json.put(&["apiVersion"], served.api_version());
                    *object = Object::try_from(json)?;
                }
                entries.push(entry);
            }
            Lookup::Served(_) | Lookup::Broken => entries.push(entry),
        }
    }
    Ok(unserved)
}
