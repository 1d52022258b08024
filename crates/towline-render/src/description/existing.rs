//! Looks up objects that the app does not own in the facts, and records what has still to be fetched.

use serde_json::{Value, json};

use super::decode::Fields;
use super::keys::Foreign;
use crate::{Diagnostic, Facts, Need, ObjectRef, kinds};

/// Reads the facts, and records a [`Need`] for each one that is missing.
pub struct FactLookup<'a> {
    pub facts: &'a Facts,
    pub needs: Vec<Need>,
}

impl<'a> FactLookup<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        Self { facts, needs: Vec::new() }
    }

    fn note<T>(&mut self, fact: Option<T>, need: Need) -> Option<T> {
        if fact.is_none() && !self.needs.contains(&need) {
            self.needs.push(need);
        }
        fact
    }

    pub fn minor_version(&mut self) -> Option<u32> {
        self.note(self.facts.minor_version, Need::ServerVersion)
    }

    /// The API versions under which a kind is served, or `None` without a cluster.
    pub fn versions_if_known(&self, kind: &str) -> Option<Vec<&'a str>> {
        let served = self.facts.served.as_ref()?;
        Some(served.iter().filter_map(|entry| entry.strip_suffix(kind)?.strip_suffix('/')).collect())
    }

    /// `None` until it has been asked for; then `Some(None)` if it is absent.
    pub fn object(&mut self, reference: &ObjectRef) -> Option<Option<&'a Value>> {
        self.note(self.facts.objects.get(reference), Need::Object(reference.clone())).map(Option::as_ref)
    }

    /// `Ok(None)` if it takes a cluster to tell the kind's API version.
    pub fn identify(&mut self, foreign: &Foreign, home: &str) -> Result<Option<ObjectRef>, Diagnostic> {
        let missing = || Diagnostic::new("`object` is missing").hint("write it like `object: Service/web`");
        let (kind, name) = foreign.object.as_deref().cloned().ok_or_else(missing)?;
        let api_version = match foreign.api_version.as_deref().or(kinds::api_version(&kind)) {
            Some(version) => version,
            None => {
                let Some(versions) = self.note(self.versions_if_known(&kind), Need::ServedKinds) else {
                    return Ok(None);
                };
                let group = |version: &str| version.split_once('/').map(|(group, _)| group.to_owned());
                let stability = |version: &&str| ["alpha", "beta"].map(|stage| version.contains(stage));
                match versions.iter().copied().rev().min_by_key(stability) {
                    Some(best) if versions.iter().all(|other| group(other) == group(best)) => best,
                    Some(_) => {
                        let hint = format!("set `apiVersion` to one of: {}", versions.join(", "));
                        return Err(Diagnostic::new(format!("several API groups have a kind `{kind}`")).hint(hint));
                    }
                    None => {
                        let error = Diagnostic::new(format!("the cluster has no kind `{kind}`"));
                        return Err(error.hint("check its spelling and capitals, or install its CRD"));
                    }
                }
            }
        };
        let namespace = foreign.namespace.as_deref().map_or(home, String::as_str).into();
        Ok(Some(ObjectRef { api_version: api_version.into(), kind, namespace, name }))
    }
}

/// The object with just these fields.
pub fn partial(reference: &ObjectRef, fields: &Fields) -> Value {
    let mut object = Value::Object(fields.clone());
    let metadata = json!({"name": reference.name, "namespace": reference.namespace});
    json_patch::merge(
        &mut object,
        &json!({"apiVersion": reference.api_version, "kind": reference.kind, "metadata": metadata}),
    );
    object
}

pub fn absent(reference: &ObjectRef) -> Diagnostic {
    let ObjectRef { kind, name, namespace, .. } = reference;
    Diagnostic::new(format!("{kind}/{name} does not exist (looked for in namespace {namespace})"))
        .hint("create it first, or correct its name or `namespace`")
}

pub fn needs_cluster(what: &str) -> Diagnostic {
    Diagnostic::without_cluster(what).hint("use a command that connects, such as `towline plan`")
}
