//! Turns a typed description into drafts of objects. Each file here makes one family of kinds.

mod access;
mod certificates;
mod cluster_hosts;
mod components;
mod container;
mod data;
mod default_probe;
mod env;
mod foreign;
mod ingress;
mod mounts;
mod network;
mod pod;
mod ports;
mod probes;
mod rollout;
mod route_backends;
mod routes;
mod scheduling;
mod services;
#[cfg(test)]
mod tests;
mod volumes;
mod workload;
mod workload_kind;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

pub(crate) use container::resources;
use default_probe::DefaultProbe;
pub(crate) use env::{variable, variables};

use crate::budget::{self, Cost};
use crate::description::decode::{At, Named};
use crate::description::existing::FactLookup;
use crate::description::keys::{Delivery, Description, Metadata};
use crate::description::ports::Port;
use crate::description::references::collect_texts;
use crate::description::scalars::{Label, Labels, missing};
use crate::problems::Problems;
use crate::secrecy::{SecretFields, scramble};
use crate::yaml::Mark;
use crate::{Diagnostic, FileWithoutObjects, Role, kinds, merge};

type Generated<T = ()> = Result<T, Diagnostic>;

/// An object before transforms and delivery rules.
pub(crate) struct Draft {
    pub object: Value,
    /// The name in the description.
    pub name: Option<String>,
    pub mark: Mark,
    pub generated: bool,
    /// As [`crate::Origin::file`].
    pub file: Option<String>,
    pub role: Role,
    /// Whether this is the workload itself, such as the Deployment, and not its Service or another companion.
    pub is_workload: bool,
    pub default_probe: Option<DefaultProbe>,
    pub needs: Vec<At<String>>,
    pub delivery: Option<Box<Delivery>>,
    pub release: Option<crate::Release>,
    /// The decrypted values of the files that it was made from.
    pub decrypted: Arc<BTreeSet<String>>,
    /// The decrypted values that its chart was given, which may be anywhere in it.
    pub secret_values: Arc<BTreeSet<String>>,
}

impl Draft {
    pub fn new(object: Value, name: Option<&str>, mark: &Mark) -> Self {
        let (name, mark) = (name.map(Into::into), mark.clone());
        Self {
            decrypted: mark.source.decrypted(),
            object,
            name,
            mark,
            generated: true,
            file: None,
            role: Role::Own,
            is_workload: false,
            default_probe: None,
            needs: Vec::new(),
            delivery: None,
            release: None,
            secret_values: Arc::default(),
        }
    }

    /// The decrypted values that it holds, or that its chart was given. A Secret's data is hidden anyway.
    pub fn secret_texts(&self) -> BTreeSet<String> {
        let mut texts = self.secret_values.as_ref().clone();
        if !self.decrypted.is_empty() {
            self.decrypted_fields().each(&mut self.object.clone(), &mut |value| collect_texts(value, &mut texts));
        }
        texts
    }

    pub fn replace_decrypted(&mut self) {
        if !self.decrypted.is_empty() {
            self.decrypted_fields().each(&mut self.object, &mut |value| scramble(value, 0));
        }
    }

    fn decrypted_fields(&self) -> SecretFields {
        // Of a generated object, only the data is from a file.
        let data = self.generated.then(|| json!({"kind": self.object["kind"], "data": self.object["data"]}));
        SecretFields::matching(data.as_ref().unwrap_or(&self.object), &|text| self.decrypted.contains(text))
    }
}

/// The entry of the description that an object is generated from.
#[derive(Clone, Copy)]
struct Owner<'a> {
    name: &'a str,
    mark: &'a Mark,
    labels: Option<&'a Labels>,
}

impl<'a> Owner<'a> {
    fn of<T>(name: &'a str, entry: &'a At<T>) -> Self {
        Self { name, mark: &entry.mark, labels: None }
    }
}

/// Pods that traffic can be sent to.
#[derive(Clone)]
struct Pods {
    selector: Labels,
    ports: Vec<Port>,
}

pub(crate) struct Generator<'a> {
    app: &'a Description,
    app_name: &'a str,
    home: &'a str,
    disabled: &'a BTreeSet<String>,
    /// Workloads and components by name.
    pods: IndexMap<String, Pods>,
    /// Each certificate with a namespace that uses it.
    certificate_uses: BTreeSet<(String, String)>,
    by_name: HashMap<String, Vec<usize>>,
    /// The drafts that define a kind, by its group and name.
    definitions: HashMap<(String, String), usize>,
    /// What has been paid for parts of objects that are still to be pushed.
    prepaid: Cost,
    pub lookup: FactLookup<'a>,
    pub problems: Problems,
    pub drafts: Vec<Draft>,
    pub files_without_objects: Vec<FileWithoutObjects>,
    /// Components, and workloads that `mono` replaces, with the workloads that run them.
    pub aliases: IndexMap<String, Vec<String>>,
}

impl<'a> Generator<'a> {
    pub fn new(
        app: &'a Description,
        app_name: &'a str,
        home: &'a str,
        disabled: &'a BTreeSet<String>,
        lookup: FactLookup<'a>,
    ) -> Self {
        Self {
            app,
            app_name,
            home,
            disabled,
            pods: IndexMap::new(),
            certificate_uses: BTreeSet::new(),
            by_name: HashMap::new(),
            definitions: HashMap::new(),
            prepaid: Cost::default(),
            lookup,
            problems: Problems::default(),
            drafts: Vec::new(),
            files_without_objects: Vec::new(),
            aliases: IndexMap::new(),
        }
    }

    pub fn run(&mut self) {
        let app = self.app;
        self.each(&app.namespaces, |this, owner, keys| {
            crate::names::label("namespace", owner.name)?;
            this.emit(owner, object("Namespace", owner.name, None, json!({})), Some(&keys.metadata)).map(drop)
        });
        self.access();
        self.each(&app.configs, |this, owner, data| this.data("ConfigMap", owner, data));
        self.each(&app.secrets, |this, owner, data| this.data("Secret", owner, data));
        self.each(&app.storage_classes, Self::storage_class);
        self.each(&app.volumes, Self::volume);
        self.each(&app.claims, Self::claim);
        self.foreign();
        // These refer to workloads. After a workload has failed, they would report misleading errors of their own.
        if self.workloads() {
            self.each(&app.services, Self::extra_service);
            self.each(&app.routes, Self::route);
            self.network_policies();
        }
        self.each(&app.certificates, Self::certificate);
    }

    fn each<T>(&mut self, entries: &'a Named<T>, make: impl Fn(&mut Self, Owner<'a>, &'a T) -> Generated) {
        for (name, entry) in entries.iter().filter(|(_, entry)| entry.is_valid && budget::remains()) {
            let made = make(self, Owner::of(name, entry), entry);
            self.note(&entry.mark, made);
        }
    }

    /// Reports a failure at `mark` unless it has a place already, so that generation can continue.
    fn note<T>(&mut self, mark: &Mark, made: Generated<T>) -> Option<T> {
        self.problems.take(made.map_err(|error| mark.locate(error)))
    }

    /// Pays for a part before it is in its object, where one object has many such parts or may never be finished.
    fn prepay(&mut self, cost: Cost, mark: &Mark) -> Generated {
        self.prepaid = self.prepaid + cost;
        budget::spend(cost, mark)
    }

    pub fn push(&mut self, draft: Draft) -> &mut Draft {
        // Imported objects were paid for as they were read.
        if draft.generated {
            let cost = Cost::of(&draft.object);
            _ = budget::spend(cost - self.prepaid, &draft.mark);
            self.prepaid = self.prepaid - cost;
        }
        let spec = &draft.object["spec"];
        if let Some((group, kind)) = spec["group"].as_str().zip(spec["names"]["kind"].as_str()) {
            self.definitions.entry((group.into(), kind.into())).or_insert(self.drafts.len());
        }
        let name = draft.object["metadata"]["name"].as_str().unwrap_or_default();
        self.by_name.entry(name.into()).or_default().push(self.drafts.len());
        self.drafts.push_mut(draft)
    }

    /// Adds an object, less its nulls and with the user's labels, annotations and patch.
    fn emit(&mut self, owner: Owner, mut object: Value, metadata: Option<&Metadata>) -> Generated<&mut Draft> {
        budget::spend(Cost::VALUE, owner.mark)?;
        let labels = owner.labels.into_iter().chain(metadata.map(|metadata| &metadata.labels)).filter_map(Labels::any);
        for labels in labels {
            json_patch::merge(&mut object, &json!({"metadata": {"labels": labels}}));
        }
        if let Some(annotations) = metadata.and_then(|metadata| metadata.annotations.any()) {
            json_patch::merge(&mut object, &json!({"metadata": {"annotations": annotations}}));
        }
        drop_nulls(&mut object);
        if let Some(patch) = metadata.and_then(|metadata| metadata.patch.as_ref()) {
            merge::strategic(&mut object, &patch.value.clone().into()).map_err(|error| patch.mark.locate(error))?;
        }
        let needs = metadata.map(|metadata| metadata.needs.0.clone()).unwrap_or_default();
        Ok(self.push(Draft { needs, ..Draft::new(object, Some(owner.name), owner.mark) }))
    }

    /// The app's own objects of this name, generated so far or from manifests.
    fn named(&self, name: &str) -> impl Iterator<Item = &Value> {
        let drafts = self.by_name.get(name).into_iter().flatten().map(|&index| &self.drafts[index]);
        drafts.filter(|draft| draft.role == Role::Own).map(|draft| &draft.object)
    }

    fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
        self.named(name).find(|object| object["kind"] == kind && self.namespace_of(object) == namespace)
    }

    fn namespace_of<'v>(&'v self, object: &'v Value) -> &'v str {
        object["metadata"]["namespace"].as_str().unwrap_or(self.home)
    }

    /// The first of `wanted` that the cluster or a CRD of the app serves; without a cluster, the first of all.
    fn served_version(&mut self, group: &str, kind: &str, wanted: &[&str], install: &str) -> Generated<String> {
        let wanted: Vec<_> = wanted.iter().map(|version| format!("{group}/{version}")).collect();
        let definition = self.definitions.get(&(group.into(), kind.into())).map(|index| &self.drafts[*index].object);
        let served: Vec<String> = match definition {
            Some(definition) => (definition["spec"]["versions"].as_array().into_iter().flatten())
                .filter(|version| version["served"] == true)
                .filter_map(|version| Some(format!("{group}/{}", version["name"].as_str()?)))
                .collect(),
            None => self
                .lookup
                .versions_if_known(kind)
                .map_or(wanted.clone(), |all| all.into_iter().map(Into::into).collect()),
        };
        wanted.into_iter().find(|version| served.contains(version)).ok_or_else(|| {
            Diagnostic::new(format!("the cluster does not serve {kind} of {group}")).hint(format!("install {install}"))
        })
    }
}

/// An object of a built-in kind. `body` holds the fields beside `metadata`.
fn object(kind: &str, name: &str, namespace: Option<&Label>, body: Value) -> Value {
    custom(
        kinds::api_version(kind).unwrap_or_default(),
        kind,
        name,
        namespace.map(|namespace| namespace.as_str()),
        body,
    )
}

fn custom(api_version: &str, kind: &str, name: &str, namespace: Option<&str>, mut body: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json_patch::merge(&mut body, &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
    body
}

/// Moves values into a map. `json!` would copy each one.
fn fields<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().collect()
}

/// `None` for an empty list, to leave the field out.
fn any<T>(items: &[T]) -> Option<&[T]> {
    Some(items).filter(|items| !items.is_empty())
}

fn list(items: Vec<Value>) -> Value {
    if items.is_empty() { Value::Null } else { items.into() }
}

/// Generators write a null for each field that is not set.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => map.retain(|_, child| {
            drop_nulls(child);
            !child.is_null()
        }),
        _ => {}
    }
}

fn refuse<T>(message: impl Into<String>, hint: impl Into<String>) -> Generated<T> {
    Err(Diagnostic::new(message).hint(hint))
}

/// Checks that exactly one of some keys is given.
fn one_of(keys: &[(&str, bool)]) -> Generated {
    let names = |given_only: bool| {
        let chosen = keys.iter().filter(|(_, given)| *given || !given_only);
        chosen.map(|(key, _)| format!("`{key}`")).collect::<Vec<_>>()
    };
    match names(true).len() {
        1 => Ok(()),
        0 => refuse("a key is missing here", format!("give one of {}", names(false).join(", "))),
        _ => refuse(format!("{} cannot go together", names(true).join(" and ")), "keep one of them"),
    }
}
