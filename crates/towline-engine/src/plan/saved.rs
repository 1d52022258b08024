//! A plan as a file: what was reviewed, and what the cluster must still be for it to be applied.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};
use towline_render::{Bundle, Diagnostic, Entry, Header, Load, Object, ObjectId};

use super::change::Action;
use super::prune::Fate;
use super::{ClusterInfo, Goal, Ground, Plan, diff};
use crate::Error;
use crate::digest::{Digest, Key};
use crate::kinds;
use crate::record::{Stored, Verb};
use crate::redact::HIDDEN;
use crate::request::PlanOptions;

const FORMAT: u32 = 1;

/// It holds no secret: an object that has one is stored masked, with a salted digest of what it must be.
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
    bundle: Bundle,
    sealed: Vec<Sealed>,
    objects: Vec<Planned>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sealed {
    object: ObjectId,
    digest: Digest,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Planned {
    object: ObjectId,
    action: Action,
    uid: Option<String>,
    content: Option<Digest>,
}

impl Plan {
    /// `files` is what the app was loaded from, which applying reads again if the app has secrets.
    pub fn save(&self, files: Option<&Load>) -> Result<SavedPlan, Error> {
        if self.summary.verb != Verb::Apply || self.summary.approximate {
            return Err(Diagnostic::new("only a plan to apply, made with dry runs, can be saved").into());
        }
        if !self.summary.blockers.is_empty() {
            return Err(Error::Blocked(self.summary.blockers.clone()));
        }
        let mut bundle: Bundle =
            serde_json::from_slice(&self.rendered).map_err(|_| Error::system("cannot decode the app"))?;
        let key = sealing_key(&self.salt, self.base.as_ref());
        let mut sealed = Vec::new();
        for entry in &mut bundle.entries {
            let (id, digest) = (entry.object.id(), seal(&key, entry, &self.generated));
            let mut is_secret = id.group_kind() == kinds::SECRET;
            for object in entry.creation.iter_mut().chain([&mut entry.object]) {
                let masked = diff::masked(&self.terms.sensitive, &id, without(&self.generated, object));
                is_secret |= masked != *object.json();
                *object = Object::try_from(masked)?;
            }
            sealed.extend(is_secret.then_some(Sealed { object: id, digest }));
        }
        let mut files = files.cloned();
        // What is no input is a value for a chart, and may be secret.
        files.iter_mut().for_each(|files| files.set.retain(|(key, _)| bundle.inputs.contains_key(key)));
        for (name, input) in bundle
            .inputs
            .iter_mut()
            .filter(|(_, input)| input.secret || self.terms.sensitive.is_quoted_in(&input.value))
        {
            (input.value, input.secret) = (HIDDEN.into(), true);
            files.iter_mut().for_each(|files| files.set.retain(|(key, _)| key != name));
        }
        if bundle.commands.iter().any(|command| self.terms.sensitive.is_quoted_in(&json!(command))) {
            return Err(Diagnostic::new("a command's arguments hold a secret, so the plan cannot be saved").into());
        }
        bundle.sensitive.clear();
        bundle.header.namespace = Some(self.summary.app.namespace.clone());
        Ok(SavedPlan {
            towline_plan: FORMAT,
            cluster: self.summary.cluster.clone(),
            base: base_of(self.base.as_ref()),
            options: self.terms.options.clone(),
            files,
            salt: self.salt.clone(),
            bundle,
            sealed,
            objects: self.planned(),
        })
    }

    fn planned(&self) -> Vec<Planned> {
        let writes = self.nodes.iter().map(|node| &node.work.decision).map(|decision| Planned {
            object: decision.change.object.clone(),
            action: decision.change.action,
            uid: decision.seen.as_ref().map(|seen| seen.uid.clone()),
            content: decision.content.clone(),
        });
        let removals = self.removals.iter().filter_map(|node| {
            let seen = if let Fate::Delete { seen, .. } = &node.work.fate { Some(seen) } else { None };
            let change = node.work.change.as_ref()?;
            let (uid, content) = seen.map(|seen| (seen.uid.clone(), seen.digest.clone())).unzip();
            Some(Planned { object: change.object.clone(), action: change.action, uid, content })
        });
        let commands = self.commands.changes().chain(self.hooks.changes()).filter(|change| change.action.is_change());
        let commands = commands.map(|change| Planned {
            object: change.object.clone(),
            action: change.action,
            uid: None,
            content: None,
        });
        writes.chain(removals).chain(commands).collect()
    }
}

impl SavedPlan {
    /// `path` is for messages.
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

    pub fn header(&self) -> &Header {
        &self.bundle.header
    }

    /// What to load for the plan's secrets. `None` if it has none.
    pub fn files(&self) -> Option<&Load> {
        self.files.as_ref().filter(|_| self.needs_source())
    }

    pub(crate) fn needs_source(&self) -> bool {
        !self.sealed.is_empty() || self.bundle.inputs.values().any(|input| input.secret)
    }

    pub(crate) fn options(&self) -> &PlanOptions {
        &self.options
    }

    pub(crate) fn check_ground(&self, ground: &Ground) -> Result<(), Error> {
        let (saved, here) = (&self.cluster, &ground.cluster);
        let (made_for, this) = match (&saved.id, &here.id) {
            (Some(_), Some(_)) => (&saved.id, &here.id),
            _ => (&saved.server, &here.server),
        };
        if made_for != this {
            let name = |name: &Option<String>| name.clone().unwrap_or_else(|| "(unknown)".into());
            return Err(Error::Stale(format!(
                "it was made for cluster {}, and this is {}",
                name(made_for),
                name(this)
            )));
        }
        match base_of(ground.stored.as_ref()) {
            base if base == self.base => Ok(()),
            Some((number, _)) => Err(Error::Stale(format!("revision {number} was made after it"))),
            None => Err(Error::Stale("the app was deleted after it".into())),
        }
    }

    /// The saved bundle, with the secrets of a fresh render in place of the masks.
    pub(crate) fn goal(&self, ground: &Ground, fresh: Bundle) -> Result<Goal, Error> {
        let key = sealing_key(&self.salt, ground.stored.as_ref());
        let mut bundle = self.bundle.clone();
        for Sealed { object: id, digest } in &self.sealed {
            let candidates =
                fresh.entries.iter().filter(|entry| entry.object.name() == id.name && entry.object.kind() == id.kind);
            let mut settled = candidates.cloned().map(|mut entry| {
                entry
                    .creation
                    .iter_mut()
                    .chain([&mut entry.object])
                    .for_each(|object| object.set_namespace(id.namespace.as_deref()));
                entry
            });
            let found = settled
                .find(|entry| seal(&key, entry, &fresh.generated) == *digest)
                .zip(bundle.entries.iter_mut().find(|entry| entry.object.id() == *id));
            let (fresh, saved) =
                found.ok_or_else(|| Error::Stale(format!("the source of {id}, which holds a secret, has changed")))?;
            (saved.object, saved.creation) = (fresh.object, fresh.creation);
        }
        for (name, input) in bundle.inputs.iter_mut().filter(|(_, input)| input.secret) {
            input.value = fresh.inputs.get(name).map(|input| input.value.clone()).unwrap_or_default();
        }
        bundle.sensitive = fresh.sensitive;
        Ok(Goal { verb: Verb::Apply, bundle, restores: None, takes_home: false, salt: self.salt.clone() })
    }

    /// Whether a plan made now from [`Self::goal`] is the one that was reviewed.
    pub(crate) fn check_plan(&self, plan: &Plan) -> Result<(), Error> {
        let saved: HashMap<_, _> = self.objects.iter().map(|planned| (&planned.object, planned)).collect();
        let changed = plan.planned().into_iter().filter(|now| saved.get(&now.object) != Some(&now));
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

/// With the record's key in it, the file alone does not even allow guesses to be tested.
fn sealing_key(salt: &Key, stored: Option<&Stored>) -> Key {
    stored.map_or_else(|| salt.clone(), |stored| salt.with(&stored.record.key))
}

fn seal(key: &Key, entry: &Entry, generated: &[String]) -> Digest {
    let objects: Vec<_> =
        entry.creation.iter().chain([&entry.object]).map(|object| without(generated, object)).collect();
    key.digest(&objects)
}

/// A chart makes these values up anew when the plan is applied. All must then come from that one render, since a
/// certificate fits only its own key.
fn without(generated: &[String], object: &Object) -> Value {
    fn blank(value: &mut Value, generated: &[String]) {
        match value {
            Value::String(text) if generated.contains(text) => *text = HIDDEN.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| blank(item, generated)),
            Value::Object(map) => map.values_mut().for_each(|item| blank(item, generated)),
            _ => {}
        }
    }
    let mut json = object.json().clone();
    blank(&mut json, generated);
    json
}
