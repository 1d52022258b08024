//! What the cluster has of an object that a chart has rendered.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::cluster::{Api, Collection, Discovery, Filter};
use crate::object::Meta;
use crate::report::Result;

#[derive(Clone, Copy)]
pub(super) struct LiveObjects<'a> {
    pub api: &'a Api,
    pub discovery: &'a Discovery,
    /// For an object that states none.
    pub namespace: &'a str,
}

impl LiveObjects<'_> {
    /// Null if the cluster has no such object.
    pub async fn read(self, object: &Value) -> Result<Value> {
        let resource = self.discovery.any_version(object["apiVersion"].text(), object["kind"].text());
        let Some(resource) = resource.filter(|_| !object.name().is_empty()) else { return Ok(Value::Null) };
        let namespace = Some(object.meta("namespace")).filter(|own| !own.is_empty()).unwrap_or(self.namespace);
        Ok(self.api.get(&resource.within(Some(namespace)), object.name()).await?.unwrap_or_default())
    }
}

pub(super) fn identity(object: &Value) -> [&str; 3] {
    [object["kind"].text(), object.meta("namespace"), object.name()]
}

pub(super) fn decoded(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}

/// The Secrets in which Helm keeps a release. An account that may not list Secrets cannot have used Helm here either.
pub(crate) async fn helm_release_secrets(api: &Api, namespace: &str, release: &str) -> Result<Vec<Value>> {
    let filter = Filter::labels(format!("owner=helm,name={release}")).metadata();
    match api.list(&Collection::secrets(Some(namespace)), &filter).await {
        Err(error) if error.is_forbidden() => Ok(Vec::new()),
        result => result,
    }
}
