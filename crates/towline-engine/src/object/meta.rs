//! Reading and writing untyped objects without a way to panic, whatever shape they have.

use serde_json::{Map, Value};

pub(crate) trait Meta {
    /// Empty unless the value is a string.
    fn text(&self) -> &str;
    /// Empty unless the value is a list.
    fn items(&self) -> &[Value];
    /// Empty unless the value is a map.
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// The server leaves a counter out when it is zero.
    fn count(&self) -> u64;
    fn meta(&self, key: &str) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    /// The status condition of this type.
    fn condition(&self, kind: &str) -> Option<&Value>;
    /// The owner reference that controls this object.
    fn controller(&self) -> Option<&Value>;
    /// Sets a nested key, making maps on the way where there are none.
    fn put(&mut self, keys: &[&str], value: impl Into<Value>);
    /// Removes a nested key.
    fn pluck(&mut self, keys: &[&str]) -> Option<Value>;

    fn name(&self) -> &str {
        self.meta("name")
    }

    fn uid(&self) -> &str {
        self.meta("uid")
    }

    fn version(&self) -> &str {
        self.meta("resourceVersion")
    }

    fn is_terminating(&self) -> bool {
        !self.meta("deletionTimestamp").is_empty()
    }

    /// The condition of this type, if its status is `True`.
    fn holds(&self, kind: &str) -> Option<&Value> {
        self.condition(kind).filter(|condition| condition["status"] == "True")
    }
}

impl Meta for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn meta(&self, key: &str) -> &str {
        self["metadata"][key].text()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn condition(&self, kind: &str) -> Option<&Value> {
        self["status"]["conditions"].items().iter().find(|condition| condition["type"] == kind)
    }

    fn controller(&self) -> Option<&Value> {
        self["metadata"]["ownerReferences"].items().iter().find(|owner| owner["controller"] == true)
    }

    fn put(&mut self, keys: &[&str], value: impl Into<Value>) {
        let mut at = self;
        for key in keys {
            if !at.is_object() {
                *at = Value::Object(Map::new());
            }
            at = &mut at[*key];
        }
        *at = value.into();
    }

    fn pluck(&mut self, keys: &[&str]) -> Option<Value> {
        let (last, parents) = keys.split_last()?;
        parents.iter().try_fold(self, |value, key| value.get_mut(key))?.as_object_mut()?.remove(*last)
    }
}

/// Metadata that changes without anybody having changed the object.
const BOOKKEEPING: [&str; 5] = ["resourceVersion", "generation", "managedFields", "creationTimestamp", "selfLink"];

pub(crate) fn without_bookkeeping(object: &Value) -> Value {
    parts_without_bookkeeping(object, |_| true)
}

/// The metadata, and those other fields at the top that are wanted.
pub(crate) fn parts_without_bookkeeping(object: &Value, is_wanted: impl Fn(&str) -> bool) -> Value {
    let copy = |value: &Value, stays: &dyn Fn(&str) -> bool| -> Map<_, _> {
        value.entries().filter(|(key, _)| stays(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    let mut view = copy(object, &|key| !["status", "metadata"].contains(&key) && is_wanted(key));
    view.insert("metadata".into(), copy(&object["metadata"], &|key| !BOOKKEEPING.contains(&key)).into());
    view.into()
}

/// A live object in the form of a manifest.
pub(crate) fn as_declaration(live: &Value) -> Value {
    let mut object = without_bookkeeping(live);
    object.pluck(&["metadata", "uid"]);
    object
}
