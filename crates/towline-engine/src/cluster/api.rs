//! The verbs of the Kubernetes API, on untyped objects.

use bytes::Bytes;
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::resource::{Collection, Resource};
use super::run::Api;
use super::transport::{Call, Effect};
use crate::object::Meta;
use crate::report::{Refusal, RequestError, Result};

const PAGE: &str = "500";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Whether a write is for real.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Commit {
    DryRun,
    Store,
}

/// What happens to the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Propagation {
    /// The object stays until they are gone.
    Foreground,
    Background,
    Orphan,
}

/// What an apply must find on the server, or else fail with a conflict.
#[derive(Clone, Copy)]
pub(crate) enum Expect<'a> {
    Anything,
    /// No object of that name.
    Absent,
    /// The object with this uid, in any version.
    Uid(&'a str),
    /// The object with this uid, in this version.
    Version(&'a str, &'a str),
}

/// Which object a delete means. There is no delete without a uid.
#[derive(Clone, Copy)]
pub(crate) struct Precondition<'a> {
    pub uid: &'a str,
    pub version: Option<&'a str>,
}

/// Which objects of a collection to read, and how much of each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Filter {
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub metadata_only: bool,
}

impl Filter {
    pub fn labels(selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..Self::default() }
    }

    pub fn field(field: &str, value: &str) -> Self {
        let value = value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Self { fields: Some(format!("{field}={value}")), ..Self::default() }
    }

    pub fn name(name: &str) -> Self {
        Self::field("metadata.name", name)
    }

    pub fn metadata(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub(super) fn query(&self, more: &[(&str, Option<&str>)]) -> String {
        query(&[&[("labelSelector", self.labels.as_deref()), ("fieldSelector", self.fields.as_deref())], more].concat())
    }
}

/// An item of a list, still as text: parsed, it would take ten times the memory.
pub(crate) struct Listed(Box<RawValue>);

impl Listed {
    pub fn of(object: &Value) -> Self {
        Self(serde_json::value::to_raw_value(object).unwrap_or_default())
    }

    pub fn name(&self) -> String {
        self.metadata().name
    }

    pub fn uid(&self) -> String {
        self.metadata().uid
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata().deletion_timestamp.is_some()
    }

    /// A quick test that spares parsing most objects.
    pub fn mentions(&self, text: &str) -> bool {
        self.0.get().contains(text)
    }

    pub fn owner_uids(&self) -> Vec<String> {
        self.metadata().owner_references.into_iter().map(|owner| owner.uid).collect()
    }

    fn metadata(&self) -> Metadata {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        serde_json::from_str::<Object>(self.0.get()).map(|object| object.metadata).unwrap_or_default()
    }

    /// Without `managedFields`, which take more memory than the rest of most objects.
    pub fn parse_without_owners(&self, resource: &Resource) -> Value {
        let mut object = self.parse(resource);
        object.pluck(&["metadata", "managedFields"]);
        object
    }

    /// Items of built-in lists come without `apiVersion` and `kind`.
    pub fn parse(&self, resource: &Resource) -> Value {
        let mut object: Value = serde_json::from_str(self.0.get()).unwrap_or_default();
        object.put(&["apiVersion"], resource.api_version());
        object.put(&["kind"], resource.kind.as_str());
        object
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    deletion_timestamp: Option<String>,
    owner_references: Vec<Metadata>,
}

#[derive(Deserialize)]
struct Page {
    metadata: Value,
    items: Option<Vec<Box<RawValue>>>,
}

impl Api {
    /// `None` only if the server says that the object does not exist.
    pub async fn get(&self, collection: &Collection, name: &str) -> Result<Option<Value>> {
        self.get_as(collection, name).await
    }

    pub async fn get_unparsed(&self, collection: &Collection, name: &str) -> Result<Option<Listed>> {
        Ok(self.get_as(collection, name).await?.map(Listed))
    }

    async fn get_as<T: DeserializeOwned>(&self, collection: &Collection, name: &str) -> Result<Option<T>> {
        let call = Call::get(format!("read {}", collection.id(name)), collection.object_path(name));
        match self.json(&call).await {
            Err(error) if error.is_absent() => Ok(None),
            result => result.map(Some),
        }
    }

    /// Reads a path that is no object, such as `/version`.
    pub async fn get_path(&self, what: &str, path: &str) -> Result<Value> {
        self.json(&Call::get(format!("read {what}"), path.into())).await
    }

    pub async fn list(&self, collection: &Collection, filter: &Filter) -> Result<Vec<Value>> {
        let (items, _) = self.list_pages(collection, filter, Effect::Read).await?;
        Ok(items.iter().map(|item| item.parse(&collection.resource)).collect())
    }

    /// For detail that the run can do without, such as events.
    pub async fn list_if_possible(&self, collection: &Collection, filter: &Filter) -> Option<Vec<Value>> {
        let items = self.list_unparsed_if_possible(collection, filter).await?;
        Some(items.iter().map(|item| item.parse(&collection.resource)).collect())
    }

    pub async fn list_unparsed_if_possible(&self, collection: &Collection, filter: &Filter) -> Option<Vec<Listed>> {
        Some(self.list_pages(collection, filter, Effect::Optional).await.ok()?.0)
    }

    /// The items, and the version from which to watch.
    pub async fn list_unparsed(&self, collection: &Collection, filter: &Filter) -> Result<(Vec<Listed>, String)> {
        self.list_pages(collection, filter, Effect::Read).await
    }

    async fn list_pages(
        &self,
        collection: &Collection,
        filter: &Filter,
        effect: Effect,
    ) -> Result<(Vec<Listed>, String)> {
        let (mut items, mut next) = (Vec::new(), None::<String>);
        loop {
            let query = filter.query(&[("limit", Some(PAGE)), ("continue", next.as_deref())]);
            let mut call = Call::get(format!("list {}", collection.describe()), collection.path() + &query);
            call.effect = effect;
            if filter.metadata_only {
                call.accept = METADATA_LIST;
            }
            let page: Page = match self.json(&call).await {
                // The snapshot that the earlier pages came from has been compacted away.
                Err(error) if error.code() == Some(410) && next.is_some() => {
                    (items, next) = (Vec::new(), None);
                    continue;
                }
                result => result?,
            };
            items.extend(page.items.into_iter().flatten().map(Listed));
            match page.metadata["continue"].text() {
                "" => return Ok((items, page.metadata["resourceVersion"].text().into())),
                token => next = Some(token.into()),
            }
        }
    }

    /// Server-side apply. If entries of `managedFields` in an old version stand in its way, they are renewed first.
    pub async fn apply(
        &self,
        collection: &Collection,
        (object, expect): (&Value, Expect<'_>),
        (manager, force): (&str, bool),
        commit: Commit,
    ) -> Result<Value> {
        let error = match self.apply_once(collection, (object, expect), (manager, force), commit).await {
            Err(error) if commit == Commit::Store && error.refusal().is_some_and(Refusal::is_unconvertible) => error,
            result => return result,
        };
        let is_expected = |live: &Value| match expect {
            Expect::Anything => true,
            Expect::Absent => false,
            Expect::Uid(uid) => live.uid() == uid,
            Expect::Version(uid, version) => (live.uid(), live.version()) == (uid, version),
        };
        let Some(live) = self.get(collection, object.name()).await?.filter(is_expected) else {
            return Err(RequestError::conflict(error.request));
        };
        let Some(renewed) = Box::pin(self.renew_owners(collection, &live, manager)).await? else { return Err(error) };
        let expect =
            if let Expect::Version(uid, _) = expect { Expect::Version(uid, renewed.version()) } else { expect };
        self.apply_once(collection, (object, expect), (manager, force), commit).await
    }

    async fn apply_once(
        &self,
        collection: &Collection,
        (object, expect): (&Value, Expect<'_>),
        (manager, force): (&str, bool),
        commit: Commit,
    ) -> Result<Value> {
        let query = write_query(manager, commit, force.then_some("true"));
        let body = ("application/apply-patch+yaml", yaml_safe(with_expectation(object, expect)));
        let path = collection.object_path(object.name()) + &query;
        self.write(format!("apply {}", collection.id(object.name())), Method::PATCH, path, body, commit).await
    }

    pub async fn create(
        &self,
        collection: &Collection,
        object: &Value,
        manager: &str,
        commit: Commit,
    ) -> Result<Value> {
        let path = collection.path() + &write_query(manager, commit, None);
        let body = ("application/json", object.to_string());
        self.write(format!("create {}", collection.id(object.name())), Method::POST, path, body, commit).await
    }

    /// A dry run of an object that a controller will create. It is given up early, and its warnings are not passed on.
    pub async fn try_create(&self, collection: &Collection, object: &Value) -> Result<Value> {
        let path = collection.path() + &query(&[("dryRun", Some("All"))]);
        let call = Call::get(format!("create {}", collection.describe()), path);
        let body = Some(("application/json", Bytes::from(object.to_string())));
        self.json(&Call { method: Method::POST, body, effect: Effect::Trial, ..call }).await
    }

    /// Overwrites the object if it still has this version.
    pub async fn update(
        &self,
        collection: &Collection,
        (object, version): (&Value, &str),
        manager: &str,
        commit: Commit,
    ) -> Result<Value> {
        let path = collection.object_path(object.name()) + &write_query(manager, commit, None);
        let body = ("application/json", with_metadata(object, &[("resourceVersion", version)]));
        self.write(format!("update {}", collection.id(object.name())), Method::PUT, path, body, commit).await
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub async fn patch(
        &self,
        collection: &Collection,
        (name, patch): (&str, &Value),
        manager: &str,
        commit: Commit,
    ) -> Result<Value> {
        let content_type =
            if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        let path = collection.object_path(name) + &write_query(manager, commit, None);
        let what = format!("patch {}", collection.id(name));
        self.write(what, Method::PATCH, path, (content_type, patch.to_string()), commit).await
    }

    /// Returns the object if it is still terminating, and `None` if it is gone.
    pub async fn delete(
        &self,
        collection: &Collection,
        (name, precondition): (&str, Precondition<'_>),
        propagation: Propagation,
        commit: Commit,
    ) -> Result<Option<Value>> {
        let options = json!({
            "propagationPolicy": propagation,
            "preconditions": {"uid": precondition.uid, "resourceVersion": precondition.version},
            "dryRun": (commit == Commit::DryRun).then_some(["All"]),
        });
        // The server reads the options from the body alone; the query tells audit logs and proxies.
        let path = collection.object_path(name) + &query(&[("dryRun", (commit == Commit::DryRun).then_some("All"))]);
        let what = format!("delete {}", collection.id(name));
        match self.write(what, Method::DELETE, path, ("application/json", options.to_string()), commit).await {
            Ok(reply) => Ok(Some(reply).filter(Meta::is_terminating)),
            Err(error) if error.is_absent() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Deletes the object with this uid, in whatever version it is by now.
    pub async fn delete_exactly(
        &self,
        collection: &Collection,
        live: &Value,
        propagation: Propagation,
    ) -> Result<Option<Value>> {
        let precondition = Precondition { uid: live.uid(), version: None };
        self.delete(collection, (live.name(), precondition), propagation, Commit::Store).await
    }

    async fn write(
        &self,
        what: String,
        method: Method,
        path: String,
        (content_type, body): (&'static str, String),
        commit: Commit,
    ) -> Result<Value> {
        let effect = if commit == Commit::DryRun { Effect::DryRun } else { Effect::Write };
        let body = Some((content_type, Bytes::from(body)));
        self.json(&Call { method, body, effect, ..Call::get(what, path) }).await
    }
}

fn with_expectation(object: &Value, expect: Expect<'_>) -> String {
    match expect {
        Expect::Anything => object.to_string(),
        // An apply has no "create only". But a create ignores the version, and no stored object has the first one.
        Expect::Absent => with_metadata(object, &[("resourceVersion", "1")]),
        Expect::Uid(uid) => with_metadata(object, &[("uid", uid)]),
        // By its version alone, an object that has been deleted meanwhile would be created anew.
        Expect::Version(uid, version) => with_metadata(object, &[("uid", uid), ("resourceVersion", version)]),
    }
}

fn with_metadata(object: &Value, fields: &[(&str, &str)]) -> String {
    let mut object = object.clone();
    fields.iter().for_each(|(key, value)| object.put(&["metadata", key], *value));
    object.to_string()
}

/// The server reads an apply with its YAML parser, which refuses or folds some characters that JSON leaves bare.
fn yaml_safe(json: String) -> String {
    let is_unsafe =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_unsafe) {
        return json;
    }
    json.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

fn write_query(manager: &str, commit: Commit, force: Option<&str>) -> String {
    query(&[
        ("fieldManager", Some(manager)),
        ("fieldValidation", Some("Strict")),
        ("force", force),
        ("dryRun", (commit == Commit::DryRun).then_some("All")),
    ])
}

pub(super) fn query(pairs: &[(&str, Option<&str>)]) -> String {
    let given = pairs.iter().filter_map(|(key, value)| Some((key, (*value)?)));
    let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if text.is_empty() { text } else { format!("?{text}") }
}
