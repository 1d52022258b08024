//! A plan as a file: what was reviewed, and what the cluster must still be for it to be applied.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use towline_render::internal::StoredBundle;
use towline_render::{Bundle, Diagnostic, Entry, Header, Load, Object, ObjectId, Secret};

use super::Plan;
use super::checks::checks_digest;
use super::goal::Goal;
use super::graph::Work;
use super::intent::PlanOptions;
use super::prune::{Fate, Removal};
use super::read::{Desired, set_namespace};
use super::rules::Rules;
use super::saved_key::{KeyedBy, SavedKey};
use super::write::Write;
use crate::cluster::Api;
use crate::object::{Digest, Key, each_scalar, kinds};
use crate::record::{Baseline, Stored};
use crate::report::{Action, Change, ClusterInfo, Error, HIDDEN, Verb, masked};
use crate::source::Source;

const FORMAT: u32 = 2;

/// It holds no secret: an object that has one is stored masked, with a keyed digest of what it must be.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    #[serde(deserialize_with = "known_format")]
    towline_plan: u32,
    cluster: ClusterInfo,
    /// The revision that it was made against, and the uid of that record.
    base: Option<(u64, String)>,
    options: PlanOptions,
    /// Where the secrets can be read again.
    files: Option<Load>,
    salt: Key,
    #[serde(default)]
    keyed_by: KeyedBy,
    #[serde(with = "Bundle")]
    bundle: Bundle,
    /// The objects that are stored masked.
    sealed: Vec<MaskedObject>,
    objects: Vec<Planned>,
    /// Stands for the checks of an app with secrets, since any part of a check may hold one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sealed_checks: Option<Digest>,
    /// The Deployments that have a canary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    canary: Vec<ObjectId>,
}

#[derive(Clone, Serialize, Deserialize)]
struct MaskedObject {
    object: ObjectId,
    digest: Digest,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Planned {
    object: ObjectId,
    action: Action,
    uid: Option<String>,
    content: Option<Digest>,
    /// The objects that let go of something for it, and so leave a gap.
    #[serde(default, rename = "takesFrom", skip_serializing_if = "Vec::is_empty")]
    takes_from: Vec<ObjectId>,
}

impl Plan {
    /// `files` is what the app was loaded from, which applying reads again if the app has secrets.
    ///
    /// # Errors
    /// [`Error::Blocked`] if the plan is. [`Error::Input`] if it is no apply or is read-only.
    pub fn save(&self, files: Option<&Load>) -> Result<SavedPlan, Error> {
        if !self.terms.rules.may_be_saved {
            return Err(Diagnostic::new("only a plan to apply, made with dry runs, can be saved").into());
        }
        if !self.summary.blockers.is_empty() {
            return Err(Error::Blocked(self.summary.blockers.clone()));
        }
        let StoredBundle(mut bundle) =
            serde_json::from_slice(&self.snapshot.rendered).map_err(|_| Error::system("cannot decode the app"))?;
        let (key, generated, mut sealed) = (&self.saved_key, &self.snapshot.generated, Vec::new());
        let sealed_checks = sealed_checks(key, &bundle).filter(|_| !self.snapshot.secrets.is_empty());
        sealed_checks.iter().for_each(|_| bundle.checks = Secret::default());
        for entry in &mut bundle.entries {
            let (id, digest) = (entry.object.id(), entry_digest(key, entry, generated));
            let mut is_secret = id.group_kind() == kinds::SECRET;
            for object in entry.creation.iter_mut().chain([&mut entry.object]) {
                let masked = masked(mask_generated(generated, object), &entry.origin.secret_fields);
                is_secret |= masked != *object.json();
                *object = Object::try_from(masked)?;
            }
            sealed.extend(is_secret.then_some(MaskedObject { object: id, digest }));
        }
        for input in bundle.inputs.values_mut().filter(|input| input.secret) {
            input.value = Secret::new(HIDDEN.into());
        }
        if !self.snapshot.secrets.is_empty() {
            // The digest of a chart's first values has no key.
            bundle
                .entries
                .iter_mut()
                .flat_map(|entry| &mut entry.policy.release)
                .for_each(|chart| chart.inputs.clear());
        }
        let mut files = files.cloned();
        if let Some(files) = &mut files {
            // What is no input is a value for a chart, and may be secret.
            files.set.retain(|(key, _)| bundle.inputs.get(key).is_some_and(|input| !input.secret));
        }
        bundle.secrets = Secret::default();
        bundle.header.namespace = Some(self.summary.app.namespace.clone());
        Ok(SavedPlan {
            towline_plan: FORMAT,
            cluster: self.summary.cluster.clone(),
            base: base_of(self.record.base.as_ref()),
            options: self.terms.options.clone(),
            files,
            salt: key.salt.clone(),
            keyed_by: key.keyed_by,
            bundle,
            sealed,
            objects: self.planned(),
            sealed_checks,
            canary: self.with_canary(),
        })
    }

    fn with_canary(&self) -> Vec<ObjectId> {
        self.summary.canary.iter().flat_map(|canary| &canary.workloads).map(|one| one.stable.clone()).collect()
    }

    fn planned(&self) -> Vec<Planned> {
        let planned = |work: &Work| {
            let Change { object, action, .. } = work.change()?;
            let (seen, content) = match work {
                Work::Write(Write { decision, .. }) => (decision.seen.as_ref(), decision.content.clone()),
                Work::Remove(Removal { fate: Fate::Delete { seen, .. }, .. }) => {
                    (Some(seen), Some(seen.digest.clone()))
                }
                Work::Command(_) if !action.is_change() => return None,
                _ => (None, None),
            };
            let may_be_secret = |desired: &Desired| {
                desired.id.group_kind() == kinds::SECRET || !desired.origin.secret_fields.is_empty()
            };
            let is_unkeyed = self.saved_key.keyed_by == KeyedBy::Nothing;
            let content =
                content.filter(|_| !matches!(work, Work::Write(write) if is_unkeyed && may_be_secret(&write.desired)));
            let takes_from =
                if let Work::Write(write) = work { write.transfers.from.keys().cloned().collect() } else { Vec::new() };
            let uid = seen.map(|seen| seen.uid.clone());
            Some(Planned { object: object.clone(), action: *action, uid, content, takes_from })
        };
        self.graph.works().filter_map(planned).collect()
    }
}

impl SavedPlan {
    /// Reads a saved plan. `path` is for messages.
    ///
    /// # Errors
    /// A diagnostic if it is no saved plan, is damaged, or was saved by a newer Towline.
    pub fn parse(json: &[u8], path: &str) -> Result<Self, Diagnostic> {
        let bad = |cause: &str| {
            Diagnostic::new(format!("{path} {cause}")).hint("save the plan again with `towline plan --out`")
        };
        let value: Value = serde_json::from_slice(json)
            .map_err(|error| bad(&format!("is not a saved plan (line {})", error.line())))?;
        match value["towlinePlan"].as_u64() {
            None => Err(bad("is not a saved plan")),
            Some(format) if format > FORMAT.into() => {
                Err(bad(&format!("was saved by a newer Towline, in format {format}")))
            }
            Some(_) => serde_json::from_value(value).map_err(|_| bad("is damaged")),
        }
    }

    /// Which app it is for.
    pub fn header(&self) -> &Header {
        &self.bundle.header
    }

    pub(super) fn options(&self) -> &PlanOptions {
        &self.options
    }

    /// What to load for the plan's secrets. `None` if it has none.
    pub fn files(&self) -> Option<&Load> {
        self.files.as_ref().filter(|_| self.needs_source())
    }

    fn needs_source(&self) -> bool {
        let mut charts = self.bundle.entries.iter().flat_map(|entry| &entry.policy.release);
        charts.any(|chart| chart.inputs.is_empty())
            || !self.sealed.is_empty()
            || self.sealed_checks.is_some()
            || self.bundle.inputs.values().any(|input| input.secret)
    }

    fn check_baseline(&self, baseline: &Baseline) -> Result<(), Error> {
        let (saved, here) = (&self.cluster, &baseline.cluster);
        let (made_for, this) = match (&saved.id, &here.id) {
            (Some(_), Some(_)) => (&saved.id, &here.id),
            _ => (&saved.server, &here.server),
        };
        if made_for != this {
            let name = |name: &Option<String>| name.clone().unwrap_or_else(|| "(unknown)".into());
            let (made_for, this) = (name(made_for), name(this));
            return Err(Error::Stale(format!("it was made for cluster {made_for}, and this is {this}")));
        }
        match base_of(baseline.stored.as_ref()) {
            base if base == self.base => Ok(()),
            Some((number, _)) => Err(Error::Stale(format!("revision {number} was made after it"))),
            None => Err(Error::Stale("the app was deleted after it".into())),
        }
    }

    pub(super) async fn goal(&self, api: &Api, baseline: &Baseline, source: Option<&Source>) -> Result<Goal, Error> {
        baseline.check_files(self.header())?;
        self.check_baseline(baseline)?;
        let fresh = match source {
            _ if !self.needs_source() => Bundle::default(),
            Some(source) => source.render(api, baseline).await?,
            None => return Err(Diagnostic::new("the saved plan has secrets, so its files are needed too").into()),
        };
        for (name, input) in self.bundle.inputs.iter().filter(|(_, input)| !input.secret) {
            if fresh.inputs.get(name).is_some_and(|given| given.value != input.value) {
                api.events.warn(&format!("input `{name}` keeps the value that the plan was saved with"));
            }
        }
        let key = SavedKey::restore(api, baseline, self.salt.clone(), self.keyed_by).await?;
        let (bundle, options) = (self.with_secrets(&key, fresh)?, self.options.clone());
        let rules = Rules { is_reviewed: true, ..Rules::apply(&options) };
        Ok(Goal { bundle, rules, options, verb: Verb::Apply, restores: None, saved_key: Some(key) })
    }

    /// The saved bundle, with the secrets of a fresh render in place of the masks.
    fn with_secrets(&self, key: &SavedKey, fresh: Bundle) -> Result<Bundle, Error> {
        let mut bundle = self.bundle.clone();
        for MaskedObject { object: id, digest } in &self.sealed {
            let candidates =
                fresh.entries.iter().filter(|entry| entry.object.name() == id.name && entry.object.kind() == id.kind);
            let mut located = candidates.cloned().map(|mut entry| {
                set_namespace(&mut entry, id.namespace.as_deref());
                entry
            });
            let found = located
                .find(|entry| entry_digest(key, entry, &fresh.generated) == *digest)
                .and_then(|fresh| Some((bundle.entries.iter_mut().find(|saved| saved.key() == fresh.key())?, fresh)));
            let (saved, fresh) =
                found.ok_or_else(|| Error::Stale(format!("the source of {id}, which holds a secret, has changed")))?;
            (saved.object, saved.creation) = (fresh.object, fresh.creation);
            saved.origin.secret_fields = fresh.origin.secret_fields;
        }
        let charts = bundle.entries.iter_mut().flat_map(|entry| &mut entry.policy.release);
        for chart in charts.filter(|chart| chart.inputs.is_empty()) {
            let mut fresh = fresh.entries.iter().flat_map(|entry| &entry.policy.release);
            let fresh = fresh.find(|fresh| (&fresh.name, &fresh.namespace) == (&chart.name, &chart.namespace));
            let gone = || Error::Stale(format!("chart `{}` is no longer in the files", chart.name));
            chart.inputs = fresh.ok_or_else(gone)?.inputs.clone();
        }
        for (name, input) in bundle.inputs.iter_mut().filter(|(_, input)| input.secret) {
            input.value = fresh.inputs.get(name).map(|input| input.value.clone()).unwrap_or_default();
        }
        if self.sealed_checks.is_some() {
            if sealed_checks(key, &fresh) != self.sealed_checks {
                return Err(Error::Stale("its checks have changed in the files".into()));
            }
            bundle.checks = fresh.checks;
        }
        bundle.secrets = fresh.secrets;
        Ok(bundle)
    }

    /// Whether a plan made now from [`Self::goal`] is the one that was reviewed.
    pub(crate) fn check_plan(&self, plan: &Plan) -> Result<(), Error> {
        if plan.with_canary() != self.canary {
            return Err(Error::Stale("other workloads would have a canary now".into()));
        }
        // A hook may have the name of an object.
        let mut saved: HashMap<_, Vec<_>> = HashMap::new();
        self.objects.iter().for_each(|planned| saved.entry(&planned.object).or_default().push(planned));
        let is_saved = |now: &Planned| saved.get(&now.object).is_some_and(|saved| saved.contains(&now));
        let changed = plan.planned().into_iter().filter(|now| !is_saved(now));
        match changed.map(|planned| planned.object.to_string()).collect::<Vec<_>>() {
            changed if changed.is_empty() => Ok(()),
            changed => Err(Error::Stale(format!("{} changed in the cluster after it was made", changed.join(", ")))),
        }
    }
}

/// A newer format may hold conditions that this version would skip unread.
fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        format @ ..=FORMAT => Ok(format),
        format => Err(de::Error::custom(format!("the plan was saved by a newer Towline, in format {format}"))),
    }
}

fn base_of(stored: Option<&Stored>) -> Option<(u64, String)> {
    Some((stored?.record.current()?.number, stored?.uid.clone()))
}

/// Their Jobs are entries, and are sealed as such. Without a key, a digest of more than names would let a guess be tested.
fn sealed_checks(SavedKey { key, keyed_by, .. }: &SavedKey, bundle: &Bundle) -> Option<Digest> {
    let names = || Value::from_iter(bundle.checks.expose().iter().map(|check| check.name.as_str()));
    let mut checks = Bundle::default();
    checks.checks = bundle.checks.clone();
    checks_digest(key, &checks)
        .map(|digest| if *keyed_by == KeyedBy::Nothing { key.digest([&names()]) } else { digest })
}

fn entry_digest(SavedKey { key, keyed_by, .. }: &SavedKey, entry: &Entry, generated: &[String]) -> Digest {
    let objects = entry.creation.iter().chain([&entry.object]).map(|object| mask_generated(generated, object));
    let covered =
        |object| if *keyed_by == KeyedBy::Nothing { masked(object, &entry.origin.secret_fields) } else { object };
    key.digest(&objects.map(covered).collect::<Vec<_>>())
}

/// A chart generates these values again when the plan is applied, so they are neither stored nor compared. All are
/// then taken from that one render, since a certificate fits only its own key.
pub(super) fn mask_generated(generated: &[String], object: &Object) -> Value {
    let mut json = object.json().clone();
    each_scalar(&mut json, &mut |value| {
        if value.as_str().is_some_and(|text| generated.iter().any(|generated| generated == text)) {
            *value = HIDDEN.into();
        }
    });
    json
}
