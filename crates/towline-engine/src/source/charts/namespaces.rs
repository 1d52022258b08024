//! The namespace of a chart's release, which is created if it is missing, as the home namespace is.

use std::collections::BTreeMap;

use serde_json::json;
use towline_render::{Bundle, Entry, Object, ObjectId, Role};

use crate::cluster::{Api, Collection};
use crate::record::Baseline;
use crate::report::Error;

/// Such a namespace is never changed or deleted, since others may come to use it.
pub(crate) async fn provide_namespaces(api: &Api, baseline: &Baseline, bundle: &mut Bundle) -> Result<(), Error> {
    let of_charts = bundle.entries.iter().filter_map(|entry| Some((&entry.policy.release.as_ref()?.namespace, entry)));
    let mut added = Vec::new();
    for (name, of_chart) in BTreeMap::from_iter(of_charts) {
        let id = ObjectId::new("", "Namespace", None, name);
        let is_it = |entry: &Entry| entry.object.kind() == id.kind && entry.object.name() == name;
        if *name == baseline.app.namespace || bundle.entries.iter().any(is_it) {
            continue;
        }
        let is_wanted = match baseline.record().and_then(|record| record.item(&id)) {
            Some(item) => item.policy.role == Role::Provide,
            None => match api.get(&Collection::namespaces(), name).await {
                // An account that is confined to a namespace has been given one that exists.
                Err(error) if error.is_forbidden() => false,
                live => live?.is_none(),
            },
        };
        if is_wanted {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            let mut entry = Entry::new(Object::try_from(namespace)?);
            entry.policy.role = Role::Provide;
            entry.origin.name.clone_from(&of_chart.origin.name);
            added.push(entry);
        }
    }
    bundle.entries.extend(added);
    Ok(())
}
