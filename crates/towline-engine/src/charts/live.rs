//! What the cluster has of an object that a chart has rendered.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::cluster::{Api, Result};
use crate::kinds::Meta;
use crate::plan::Ground;

/// `namespace` is for an object that states none.
pub(super) async fn read_live(
    (api, ground): (&Api, &Ground),
    namespace: &str,
    object: &Value,
) -> Result<Option<Value>> {
    let resource = ground.discovery.any_version(object["apiVersion"].text(), object["kind"].text());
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
