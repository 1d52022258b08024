//! What the cluster has of an object that a chart has rendered.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::cluster::Api;
use crate::object::Meta;
use crate::record::{Baseline, Store};
use crate::report::Result;

#[derive(Clone, Copy)]
pub(super) struct LiveObjects<'a> {
    pub api: &'a Api,
    pub baseline: &'a Baseline,
    /// For an object that states none.
    pub namespace: &'a str,
}

impl LiveObjects<'_> {
    /// Null if the cluster has no such object.
    pub async fn read(self, object: &Value) -> Result<Value> {
        let resource = self.baseline.discovery.any_version(object["apiVersion"].text(), object["kind"].text());
        let Some(resource) = resource.filter(|_| !object.name().is_empty()) else { return Ok(Value::Null) };
        let namespace = Some(object.meta("namespace")).filter(|own| !own.is_empty()).unwrap_or(self.namespace);
        Ok(self.api.get(&resource.within(Some(namespace)), object.name()).await?.unwrap_or_default())
    }

    /// As [`Self::read`]. A Job that has ended may be cleaned up, and then only the record tells what it was.
    pub async fn read_or_recall(self, object: &Value) -> Result<Value> {
        let live = self.read(object).await?;
        let Some(record) = self.baseline.record().filter(|_| live.is_null() && object["kind"] == "Job") else {
            return Ok(live);
        };
        let stored = Store::new(self.api, &self.baseline.app).read_current(record).await;
        let mut entries = stored.into_iter().flat_map(|bundle| bundle.entries);
        let same = entries.find(|entry| entry.object.kind() == "Job" && entry.object.name() == object.name());
        Ok(same.map(|entry| entry.object.into_json()).unwrap_or_default())
    }
}

/// A hook may have the name of an object, or of a hook for other events.
pub(super) fn identity(object: &Value) -> [&str; 4] {
    let events = object.annotation("helm.sh/hook").unwrap_or_default();
    [object["kind"].text(), object.meta("namespace"), object.name(), events]
}

pub(super) fn decoded(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}
