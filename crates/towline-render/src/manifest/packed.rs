//! An object that is kept for as long as its app, in a fraction of the memory that its tree would take.

use std::sync::Arc;

use serde_json::Value;

use super::documents::{Manifest, from_documents};
use crate::Object;
use crate::problems::Problems;
use crate::yaml::Node;

/// `serde_json` refuses to read what is nested 128 deep.
const DEEPEST: usize = 100;

#[derive(Clone)]
pub(crate) enum Packed {
    Text(Arc<str>),
    /// One that might not come back from text exactly as it is.
    Tree(Value),
}

impl Packed {
    fn new(object: Object) -> Self {
        let json = object.into_json();
        match survives_as_text(&json, 0).then(|| serde_json::to_string(&json)) {
            Some(Ok(text)) => Self::Text(text.into()),
            _ => Self::Tree(json),
        }
    }

    /// Null if that fails, which is refused as an object.
    fn unpack(&self) -> Value {
        match self {
            Self::Text(text) => serde_json::from_str(text).unwrap_or_default(),
            Self::Tree(json) => json.clone(),
        }
    }
}

/// One document at a time, so that a large file is never held as nodes and as trees at once.
pub(super) fn pack_documents(documents: Vec<Node>, problems: &mut Problems) -> Vec<Manifest<Packed>> {
    let manifests = documents.into_iter().flat_map(|document| from_documents(&[document], problems));
    manifests.map(Manifest::pack).collect()
}

impl Manifest {
    pub fn pack(self) -> Manifest<Packed> {
        Manifest { object: Packed::new(self.object), mark: self.mark, file: self.file }
    }
}

impl Manifest<Packed> {
    pub fn unpack(&self, problems: &mut Problems) -> Option<Manifest> {
        let object = problems.take(Object::try_from(self.object.unpack()).map_err(|error| self.mark.locate(error)))?;
        Some(Manifest { object, mark: self.mark.clone(), file: self.file.clone() })
    }
}

/// `serde_json` may read a fraction with another last digit, and takes one key for a marker of its own.
fn survives_as_text(value: &Value, depth: usize) -> bool {
    let survives = |child| depth < DEEPEST && survives_as_text(child, depth + 1);
    match value {
        Value::Number(number) => !number.is_f64(),
        Value::Array(items) => items.iter().all(survives),
        Value::Object(map) => map.iter().all(|(key, child)| !key.starts_with("$serde_json") && survives(child)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_object_comes_back_as_it_was() {
        let nested = |depth| (0..depth).fold(json!([]), |inner, _| json!([inner]));
        let plain = json!(["\u{0}\"\\\u{2028}é", i64::MIN, u64::MAX, null, {}]);
        let fractions = json!([0.1 + 0.2, 1.0, -0.0, 2.638_344_616_030_823e-256]);
        let marker = json!({"$serde_json::private::RawValue": "1"});
        for spec in [plain, fractions, marker, nested(DEEPEST - 1), nested(127)] {
            let json = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec});
            assert_eq!(Packed::new(json.clone().try_into().unwrap()).unpack(), json);
        }
    }
}
