//! The objects that exist only for a canary.

use serde_json::{Value, json};
use towline_render::{Diagnostic, ObjectId};

use crate::cluster::{Api, Collection, Commit, Expect};
use crate::object::{AppId, CANARY_TRACK, Meta, TRACK_LABEL};
use crate::observe::await_gone;
use crate::report::{Action, Error};

/// The name of a Service or a Job has at most 63 characters.
pub(crate) fn copy_id(original: &ObjectId) -> ObjectId {
    let name = format!("{}-canary", format!("{:.56}", original.name).trim_end_matches('.'));
    ObjectId::new(&original.group, &original.kind, original.namespace.as_deref(), &name)
}

/// The frame of an object's copy. Controllers find objects by their labels, so only those that `keeps` are copied.
pub(crate) fn copy_of(app: &AppId, id: &ObjectId, original: &Value, keeps: impl Fn(&str) -> bool) -> Value {
    let labels = original["metadata"]["labels"].entries().filter(|(key, _)| keeps(key));
    let labels = Value::from_iter(labels.map(|(key, value)| (key.clone(), value.clone())));
    let metadata = json!({"name": copy_id(id).name, "namespace": id.namespace, "labels": labels});
    let mut copy = json!({"apiVersion": original["apiVersion"], "kind": original["kind"], "metadata": metadata});
    copy.put(&["metadata", "labels", TRACK_LABEL], CANARY_TRACK);
    app.mark(&mut copy);
    copy
}

/// Creates or updates a copy. An object of that name that is not this app's canary is never written.
pub(crate) async fn write_copy(
    api: &Api,
    (app, manager): (&AppId, &str),
    collection: &Collection,
    copy: &Value,
) -> Result<Value, Error> {
    let id = collection.id(copy.name());
    let mut has_raced = false;
    loop {
        let live = api.get(collection, &id.name).await?;
        let expect = match &live {
            None => Expect::Absent,
            Some(live) if !app.owns_as_canary(live) => {
                return Err(Error::Unavailable(Diagnostic::new(format!("{id} exists, and is not this app's canary"))));
            }
            Some(live) if live.is_terminating() => {
                await_gone(api, collection, live.clone()).await?;
                continue;
            }
            Some(live) => Expect::Uid(live.uid()),
        };
        match api.apply(collection, (copy, expect), (manager, true), Commit::Store).await {
            // A write whose reply was lost is sent again, and then meets what it has created.
            Err(error) if error.is_conflict() && !std::mem::replace(&mut has_raced, true) => {}
            Err(error) => return Err(error.into()),
            Ok(written) => {
                if live.is_none() {
                    api.events.done(&id, Action::Create);
                }
                return Ok(written);
            }
        }
    }
}
