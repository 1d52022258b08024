//! A stand-in for a current revision whose objects are lost, so that the app can be looked at and operated meanwhile.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::json;
use towline_render::{Bundle, Entry, Header, Object};

use super::format::Record;
use super::item::{Item, Standing};
use super::store::Store;
use crate::cluster::{Api, Discovery};
use crate::object::{AppId, as_declaration};
use crate::report::Error;

/// As [`Store::read_current`], with the live objects in place of those that are lost.
pub(crate) async fn read_or_rebuild(api: &Api, app: &AppId, record: &Record) -> Result<Bundle, Error> {
    let cause = match Store::new(api, app).read_current(record).await {
        Err(Error::Record { cause, .. }) => cause,
        result => return result,
    };
    api.events.warn(&format!("drift cannot be told until an apply repairs the current revision: {cause}"));
    let items =
        record.inventory.iter().filter(|item| item.standing == Standing::Declared && item.policy.hook.is_none());
    let (discovery, mut names) = (Discovery::read(api).await?, BTreeMap::<_, BTreeSet<_>>::new());
    for Item { id, api_version, .. } in items.clone() {
        if let Some(resource) = discovery.any_version(api_version, &id.kind) {
            names.entry(resource.within(id.namespace.as_deref())).or_default().insert(id.name.clone());
        }
    }
    let mut live = HashMap::new();
    let mut reads = Vec::new();
    names.iter().for_each(|(collection, names)| reads.push(api.read_named(collection, names, Some(app))));
    for (collection, objects) in names.keys().zip(try_join_all(reads).await?) {
        live.extend(objects.into_iter().map(|(id, object)| (id, object.parse(&collection.resource))));
    }
    let mut bundle = record.without_objects(&Header::new(&app.name, &app.namespace));
    for Item { id, api_version, policy, origin, secret, .. } in items {
        let metadata = json!({"name": id.name, "namespace": id.namespace});
        let bare = json!({"apiVersion": api_version, "kind": id.kind, "metadata": metadata});
        let mut entry = Entry::new(Object::try_from(live.get(id).map_or(bare, as_declaration))?);
        // The live template has its config mark already.
        (entry.policy, entry.origin.name) = (policy.clone(), origin.clone());
        entry.origin.secret_fields = secret.clone().unwrap_or_default();
        entry.policy.roll_on_config = false;
        bundle.entries.push(entry);
    }
    api.events.redactor.learn_app(&bundle);
    Ok(bundle)
}
