//! An object as another tool needs it to carry on: without our marks, and with our fields as that tool's own.

use serde_json::{Value, json};

use super::kinds::{self, LAST_APPLIED};
use super::{FieldPath, HELM_NAMESPACE, HELM_RELEASE, Meta, Owner, ReleaseId, in_version};
use towline_render::ObjectId;

/// All annotations of an object must fit in 256 KiB.
const LONGEST_LAST_APPLIED: usize = 200 * 1024;

/// Whose an object is to look like. A tool removes only the fields that it believes to have set.
#[derive(Clone, Debug)]
pub(crate) enum Successor {
    Helm(ReleaseId),
    /// As after `kubectl apply`, from which Argo CD, Flux and server-side apply all know how to take over.
    Kubectl,
    /// For what no tool would go on to declare.
    Nobody,
}

impl Successor {
    pub fn manager(&self) -> &'static str {
        match self {
            Self::Helm(_) => "helm",
            Self::Kubectl | Self::Nobody => "kubectl-client-side-apply",
        }
    }

    /// For somebody else's object, whose marks may be those of another app. The values stay.
    pub fn give_up_fields(live: &Value, ours: &[String]) -> Value {
        let others = live["metadata"]["managedFields"]
            .items()
            .iter()
            .filter(|entry| ours.iter().all(|one| entry["manager"] != **one));
        json!({"metadata": {"resourceVersion": live.version(), "managedFields": as_owners(others.cloned().collect())}})
    }

    /// One JSON patch, so that no object is left half way. `ours` are the field managers that we wrote it as.
    pub fn patch(&self, id: &ObjectId, live: &Value, ours: &[String]) -> Value {
        // Those in a pod template stay, as nobody's. The next tool would otherwise restart the pods to remove them.
        let template = kinds::template_keys(id).unwrap_or_default();
        let marks = [marks(live, &[]), marks(live, template)].concat();
        let is_mark = |path: &FieldPath| marks.contains(path);
        let (mut entries, mut declared) = (Vec::new(), None);
        for entry in live["metadata"]["managedFields"].items() {
            let owner = Owner(entry);
            if !ours.iter().any(|manager| owner.manager() == manager) {
                entries.extend((!owner.manager().starts_with("towline-")).then(|| entry.clone()));
                continue;
            }
            if owner.is_applier(owner.manager()) {
                declared = Some(owner.payload(live));
            }
            entries.extend(match self {
                Self::Helm(_) if entry["operation"] == "Apply" => {
                    Some(owner.renamed((self.manager(), "Apply"), is_mark))
                }
                Self::Helm(_) | Self::Kubectl => Some(owner.renamed((self.manager(), "Update"), is_mark)),
                Self::Nobody => None,
            });
        }
        let mut object = json!({"metadata": live["metadata"]});
        self::marks(live, &[]).iter().for_each(|mark| mark.remove(&mut object));
        // Where we wrote as kubectl does, the annotation is there already, and has our marks.
        let earlier = object.pluck(&["metadata", "annotations", LAST_APPLIED]);
        let declared = declared.or_else(|| serde_json::from_str(earlier.as_ref()?.as_str()?).ok());
        match self {
            Self::Helm((namespace, name)) => {
                object.put(&["metadata", "labels", "app.kubernetes.io/managed-by"], "Helm");
                object.put(&["metadata", "annotations", HELM_RELEASE], name.as_str());
                object.put(&["metadata", "annotations", HELM_NAMESPACE], namespace.as_str());
            }
            Self::Kubectl => {
                let text = declared.and_then(|declared| last_applied(id, declared, &marks));
                text.into_iter().for_each(|text| object.put(&["metadata", "annotations", LAST_APPLIED], text));
            }
            Self::Nobody => {
                earlier.into_iter().for_each(|text| object.put(&["metadata", "annotations", LAST_APPLIED], text))
            }
        }
        let entries = in_version(entries, live["apiVersion"].text(), |_| false);
        object.put(&["metadata", "managedFields"], as_owners(entries));
        json!([{"op": "replace", "path": "/metadata", "value": object["metadata"]}])
    }
}

/// Our labels and annotations on the object, or on the part of it that these keys lead to.
fn marks(live: &Value, keys: &[&str]) -> Vec<FieldPath> {
    let metadata = &keys.iter().fold(live, |part, key| &part[key])["metadata"];
    let of = |section| {
        let names = metadata[section].entries().filter(|(name, _)| name.starts_with("towline/"));
        names.map(move |(name, _)| FieldPath::of(&[keys, &["metadata", section, name]].concat()))
    };
    of("labels").chain(of("annotations")).collect()
}

fn last_applied(id: &ObjectId, mut declared: Value, marks: &[FieldPath]) -> Option<String> {
    marks.iter().for_each(|mark| mark.remove_with_empty_parents(&mut declared));
    // The keys alone tell kubectl what to remove, and an annotation is shown where a Secret's data is not.
    if id.group_kind() == kinds::SECRET || declared.to_string().len() > LONGEST_LAST_APPLIED {
        for section in ["data", "binaryData"] {
            let values = declared.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
            values.for_each(|(_, value)| *value = "".into());
        }
    }
    Some(declared.to_string()).filter(|text| text.len() <= LONGEST_LAST_APPLIED)
}

/// The server ignores an empty list, and takes an empty entry as "no owners".
fn as_owners(entries: Vec<Value>) -> Vec<Value> {
    if entries.is_empty() { vec![json!({})] } else { entries }
}
