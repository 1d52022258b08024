//! What the cluster has of an object that a chart has rendered.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::cluster::{Api, Collection, Filter};
use crate::object::Meta;
use crate::record::Baseline;
use crate::report::Result;

/// `namespace` is for an object that states none.
pub(crate) async fn read_live(
    (api, baseline): (&Api, &Baseline),
    namespace: &str,
    object: &Value,
) -> Result<Option<Value>> {
    let resource = baseline.discovery.any_version(object["apiVersion"].text(), object["kind"].text());
    let Some(resource) = resource.filter(|_| !object.name().is_empty()) else { return Ok(None) };
    let namespace = Some(object.meta("namespace")).filter(|own| !own.is_empty()).unwrap_or(namespace);
    api.get(&resource.within(Some(namespace)), object.name()).await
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
