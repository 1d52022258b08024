//! Who owns which fields: reading `managedFields`, and rewriting it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::path::{FieldPath, Segment};
use crate::object::meta::Meta;

pub(crate) type FieldSet = BTreeSet<FieldPath>;

/// One entry of `managedFields`.
#[derive(Clone, Copy)]
pub(crate) struct Owner<'a>(pub &'a Value);

/// The owners of an object's fields. Status is never declared, so its writers are left out.
pub(crate) fn owners(object: &Value) -> impl Iterator<Item = Owner<'_>> {
    object["metadata"]["managedFields"].items().iter().map(Owner).filter(|owner| owner.subresource() != "status")
}

impl<'a> Owner<'a> {
    pub fn manager(self) -> &'a str {
        self.0["manager"].text()
    }

    pub fn api_version(self) -> &'a str {
        self.0["apiVersion"].text()
    }

    pub fn subresource(self) -> &'a str {
        self.0["subresource"].text()
    }

    /// Whether this is the entry that a server-side apply as `manager` maintains.
    pub fn is_applier(self, manager: &str) -> bool {
        self.manager() == manager && self.0["operation"] == "Apply" && self.subresource().is_empty()
    }

    /// The payload with which it would keep exactly the fields that it has.
    pub fn payload(self, live: &Value) -> Value {
        let mut payload =
            json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": {"name": live.name()}});
        let fields = self.fields();
        let mut paths = fields.iter().peekable();
        while let Some(path) = paths.next() {
            if !paths.peek().is_some_and(|next| next.is_within(path)) {
                path.copy(live, &mut payload);
            }
        }
        payload
    }

    /// Its entry under another name, less the fields that `goes` picks.
    pub fn renamed(self, (manager, operation): (&str, &str), goes: impl Fn(&FieldPath) -> bool) -> Value {
        let mut entry = self.0.clone();
        entry.put(&["fieldsV1"], encode(&self.fields().into_iter().filter(|path| !goes(path)).collect()));
        entry.put(&["manager"], manager);
        entry.put(&["operation"], operation);
        entry
    }

    pub fn fields(self) -> FieldSet {
        let mut fields = FieldSet::new();
        collect(&self.0["fieldsV1"], &FieldPath::default(), &mut fields);
        fields
    }
}

fn collect(node: &Value, path: &FieldPath, fields: &mut FieldSet) {
    for (key, child) in node.entries() {
        let Some(segment) = Segment::parse(key) else { continue };
        let path = path.join(segment);
        collect(child, &path, fields);
        if child.get(".").is_some() || child.entries().next().is_none() {
            fields.insert(path);
        }
    }
}

fn encode(fields: &FieldSet) -> Value {
    let mut tree = json!({});
    let mut ordered = fields.iter().peekable();
    while let Some(path) = ordered.next() {
        let mut keys: Vec<_> = path.0.iter().map(Segment::encode).collect();
        if ordered.peek().is_some_and(|next| next.is_within(path)) {
            keys.push(".".into());
        }
        tree.put(&keys.iter().map(String::as_str).collect::<Vec<_>>(), json!({}));
    }
    tree
}

/// The entries, with `version` in place of each old one. The server keeps one entry for a manager and a version, and
/// drops a second, so those are joined.
pub(crate) fn in_version(entries: Vec<Value>, version: &str, is_old: impl Fn(&str) -> bool) -> Vec<Value> {
    let mut renewed: Vec<Value> = Vec::new();
    for mut entry in entries {
        if entry["apiVersion"].as_str().is_some_and(&is_old) {
            entry.put(&["apiVersion"], version);
        }
        let is_twin = |other: &&mut Value| {
            ["manager", "operation", "subresource", "apiVersion"].iter().all(|key| other[key] == entry[key])
        };
        match renewed.iter_mut().find(is_twin) {
            Some(twin) => twin.put(&["fieldsV1"], encode(&(&Owner(twin).fields() | &Owner(&entry).fields()))),
            None => renewed.push(entry),
        }
    }
    renewed
}

/// A change of who owns what, which changes no value. A following apply removes what we own and do not declare.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Handover {
    /// Managers whose entries become part of ours.
    pub fold: BTreeSet<String>,
    /// Fields that become ours alone, with everything beneath them.
    pub claim: Vec<FieldPath>,
    /// Fields that we give up, with everything beneath them.
    pub cede: Vec<FieldPath>,
    /// API versions whose entries come to name the object's own.
    pub renew: BTreeSet<String>,
}

impl Handover {
    pub fn takes_over(&self) -> bool {
        !self.fold.is_empty() || !self.claim.is_empty()
    }

    /// A replica count set through `scale` was never a deploy tool's declaration.
    pub fn folds(&self, owner: Owner<'_>) -> bool {
        owner.subresource().is_empty() && self.fold.contains(owner.manager())
    }

    /// The object's `managedFields` afterwards, where `manager` is about to apply `payload`.
    pub fn managed_fields(&self, live: &Value, manager: &str, payload: &Value) -> Vec<Value> {
        let is_claimed = |path: &FieldPath| self.claim.iter().any(|claimed| path.is_within(claimed));
        let mut ours: FieldSet = self.claim.iter().cloned().collect();
        let mut entries = Vec::new();
        for entry in live["metadata"]["managedFields"].items() {
            let owner = Owner(entry);
            if owner.is_applier(manager) || self.folds(owner) {
                ours.extend(owner.fields());
                continue;
            }
            let (taken, left): (FieldSet, FieldSet) = owner.fields().into_iter().partition(is_claimed);
            let mut entry = entry.clone();
            if !taken.is_empty() {
                entry.put(&["fieldsV1"], encode(&left));
            }
            if taken.is_empty() || !left.is_empty() {
                entries.push(entry);
            }
            ours.extend(taken);
        }
        // Owning a map that the payload lacks would remove it, and the ceded fields inside it too.
        let encloses_ceded = |path: &FieldPath| self.cede.iter().any(|ceded| ceded.is_within(path));
        ours.retain(|path| !self.cede.iter().any(|ceded| path.is_within(ceded)));
        ours.retain(|path| !encloses_ceded(path) || path.get(payload).is_some());
        if !ours.is_empty() {
            entries.push(json!({
                "manager": manager,
                "operation": "Apply",
                "apiVersion": live["apiVersion"],
                "time": jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
                "fieldsType": "FieldsV1",
                "fieldsV1": encode(&ours),
            }));
        }
        if entries.is_empty() {
            // The server ignores an empty list, and takes this as "no owners".
            entries.push(json!({}));
        }
        in_version(entries, live["apiVersion"].text(), |version| self.renew.contains(version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "fieldsV1": fields})
    }

    #[test]
    fn a_field_set_survives_encoding() {
        let fields = json!({"f:spec": {"f:ports": {".": {}, r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}},
            "f:metadata": {"f:finalizers": {r#"v:"a/b""#: {}}}});
        assert_eq!(encode(&Owner(&entry("a", "Apply", fields.clone())).fields()), fields);
    }

    #[test]
    fn a_handover_folds_claims_and_cedes_and_leaves_controllers_alone() {
        let controller = entry("controller", "Update", json!({"f:spec": {"f:theirs": {}}}));
        let live = json!({"metadata": {"managedFields": [
            entry("helm", "Update", json!({"f:spec": {"f:old": {}, "f:size": {".": {}, "f:cpu": {}}}})),
            entry("kubectl-edit", "Update", json!({"f:spec": {"f:clash": {}, "f:extra": {}}})),
            controller,
        ]}});
        let handover = Handover {
            fold: ["helm".into()].into(),
            claim: vec![FieldPath::of(&["spec", "clash"])],
            cede: vec![FieldPath::of(&["spec", "size", "cpu"])],
            ..Handover::default()
        };
        let after = handover.managed_fields(&live, "towline", &json!({"spec": {}}));
        assert_eq!(after[0]["fieldsV1"], json!({"f:spec": {"f:extra": {}}}));
        assert_eq!(after[1], controller);
        assert_eq!(after[2]["fieldsV1"], json!({"f:spec": {"f:clash": {}, "f:old": {}}}));
    }
}
