//! Rewriting an object's `managedFields`.

use serde_json::{Value, json};

use super::api::Commit;
use super::resource::Collection;
use super::run::Api;
use crate::object::{Meta, in_version};
use crate::report::Result;

impl Api {
    /// Gives the object these entries, unless it has changed since it was `live`.
    pub async fn set_owners(
        &self,
        collection: &Collection,
        live: &Value,
        mut entries: Vec<Value>,
        manager: &str,
    ) -> Result<Value> {
        let send = async |object: &Value, entries: &[Value], commit| {
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": object.version()},
                {"op": "add", "path": "/metadata/managedFields", "value": entries},
            ]);
            self.patch(collection, (live.name(), &patch), manager, commit).await
        };
        let version = live["apiVersion"].text();
        // The server drops all entries without a word if it cannot convert the object to the version of one.
        if entries.iter().any(|entry| entry["apiVersion"].as_str().is_some_and(|other| other != version))
            && entries_of(&send(live, &entries, Commit::DryRun).await?).is_empty()
        {
            entries = in_version(entries, version, |_| true);
        }
        let reply = send(live, &entries, Commit::Store).await?;
        // It counts the defaults of a newer version as this patch's doing, and our next apply would conflict with that.
        let is_patch = |entry: &Value| entry["manager"] == manager && entry["operation"] == "Update";
        if entries_of(&reply).iter().any(is_patch) && !entries.iter().any(is_patch) {
            return send(&reply, &entries, Commit::Store).await;
        }
        Ok(reply)
    }

    /// Makes all entries name the version that the object is read in. `None` if they do already.
    pub(super) async fn renew_owners(
        &self,
        collection: &Collection,
        live: &Value,
        manager: &str,
    ) -> Result<Option<Value>> {
        let entries = in_version(entries_of(live).to_vec(), live["apiVersion"].text(), |_| true);
        if entries == entries_of(live) {
            return Ok(None);
        }
        self.set_owners(collection, live, entries, manager).await.map(Some)
    }
}

fn entries_of(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].items()
}
