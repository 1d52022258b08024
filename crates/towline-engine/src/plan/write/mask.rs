//! An object of a plan as it may be shown.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::Value;

use super::decide::Planner;
use crate::object::{each_scalar, owners};
use crate::report::masked;

/// Replaces what is secret in a state of the object, other than the data of a Secret.
///
/// A field that the app fills with a secret is hidden whatever it holds, since a value that was set by hand is as secret.
/// What others have written is searched by text, since a webhook or a controller may have copied a value.
pub(super) fn hide(
    planner: Planner<'_>,
    live: Option<&Value>,
    object: &mut Value,
    placeholder: &impl Fn(&Value) -> String,
) {
    let Planner { api, desired, .. } = planner;
    let (fields, earlier) =
        (&desired.origin.secret_fields, desired.item.as_ref().and_then(|item| item.secret.as_ref()));
    let declared = LazyCell::new(|| {
        scalars([&desired.payload, desired.creation()].map(|payload| masked(Value::clone(payload), fields)))
    });
    // Only a record can tell which of the fields that we wrote earlier were secret.
    let written = LazyCell::new(|| {
        let live = live.filter(|_| earlier.is_some()).unwrap_or(&Value::Null);
        let ours = owners(live).filter(|owner| owner.manager() == desired.manager).flat_map(|owner| owner.fields());
        let is_whole = |value: &&Value| !value.is_object() && !value[0].is_object();
        scalars(ours.filter_map(|path| path.get(live).filter(is_whole).cloned()))
    });
    fields.each(object, &mut |value| *value = placeholder(value).into());
    earlier.inspect(|earlier| {
        earlier.each(object, &mut |value| {
            if !declared.contains(value) {
                *value = placeholder(value).into();
            }
        });
    });
    let redactor = &api.events.redactor;
    redactor.publish(object, &["image"]);
    each_scalar(object, &mut |value| {
        if value.as_str().is_some_and(|text| redactor.finds(text))
            && !declared.contains(value)
            && !written.contains(value)
        {
            *value = placeholder(value).into();
        }
    });
}

fn scalars(values: impl IntoIterator<Item = Value>) -> HashSet<Value> {
    let mut found = HashSet::new();
    values.into_iter().for_each(|mut value| each_scalar(&mut value, &mut |scalar| _ = found.insert(scalar.take())));
    found
}
