//! Objects that are somebody else's to declare.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::import::json::{entries, items, name, text, title};
use crate::import::{Remark, RemarkKind};
use crate::{Diagnostic, kinds};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Owner<'a> {
    Controller,
    Helm(&'a str),
    App(&'a str),
    Deletion,
}

/// Splits off the objects that have another owner, and names them. `is_live` says that they are from a cluster.
pub fn leave_out_owned(objects: Vec<Value>, is_live: bool) -> (Vec<Value>, Vec<Remark>) {
    let (mut owned, mut is_kept) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for object in &objects {
        let owner = stated_owner(object).or_else(|| is_live.then(|| live_owner(object, &objects))?);
        is_kept.push(owner.is_none());
        owner.into_iter().for_each(|owner| owned.entry(owner).or_default().push(title(object)));
    }
    let remark = |(owner, titles): (Owner, Vec<String>)| {
        let mut diagnostic = match owner {
            Owner::Controller => Diagnostic::new("what a controller or the cluster makes"),
            Owner::Helm(release) => Diagnostic::new(format!("the objects of Helm's release `{release}`"))
                .hint(format!("import those with `towline import helm {release}`")),
            Owner::App(app) => Diagnostic::new(format!("the objects of Towline's app `{app}`")),
            Owner::Deletion => Diagnostic::new("what is being deleted"),
        };
        diagnostic.details = super::in_lines(&titles);
        Remark { kind: RemarkKind::LeftOut, diagnostic }
    };
    let remarks = owned.into_iter().map(remark).collect();
    (objects.into_iter().zip(is_kept).filter_map(|(object, is_kept)| is_kept.then_some(object)).collect(), remarks)
}

/// These marks are found in files too, if they were saved from a cluster.
fn stated_owner(object: &Value) -> Option<Owner<'_>> {
    let metadata = &object["metadata"];
    let is_record = object["type"] == "helm.sh/release.v1";
    let release =
        if is_record { &metadata["labels"]["name"] } else { &metadata["annotations"]["meta.helm.sh/release-name"] };
    // A Deployment passes its annotations on to its ReplicaSets, so the owner counts first.
    if items(&metadata["ownerReferences"]).is_empty() {
        release.as_str().map(Owner::Helm)
    } else {
        Some(Owner::Controller)
    }
}

fn live_owner<'a>(object: &'a Value, all: &'a [Value]) -> Option<Owner<'a>> {
    let (labels, annotations) = (&object["metadata"]["labels"], &object["metadata"]["annotations"]);
    let mut others = all.iter();
    let is_made = match (kinds::built_in(object).unwrap_or_default(), name(object)) {
        ("ConfigMap", "kube-root-ca.crt") | ("Lease", _) => true,
        ("Service" | "Endpoints" | "EndpointSlice", "kubernetes") => object["metadata"]["namespace"] == "default",
        ("ServiceAccount", "default") => {
            let is_plain =
                entries(object).all(|(key, _)| ["apiVersion", "kind", "metadata", "secrets"].contains(&key.as_str()));
            is_plain && labels.is_null() && annotations.is_null()
        }
        ("Endpoints", own) => others
            .any(|other| other["kind"] == "Service" && name(other) == own && other["spec"]["selector"].is_object()),
        ("PersistentVolumeClaim", own) => others.any(|other| is_claim_of(own, other)),
        ("Secret", _) => annotations["cert-manager.io/certificate-name"].is_string(),
        _ => false,
    };
    // Helm marks a hook with no release, but charts label theirs.
    let of_hook = || {
        labels["app.kubernetes.io/instance"]
            .as_str()
            .or(labels["release"].as_str())
            .map_or(Owner::Controller, Owner::Helm)
    };
    (is_made.then_some(Owner::Controller))
        .or(labels["towline/app"].as_str().or(labels["towline/record"].as_str()).map(Owner::App))
        .or(annotations["helm.sh/hook"].is_string().then(of_hook))
        .or(object["metadata"]["deletionTimestamp"].is_string().then_some(Owner::Deletion))
}

fn is_claim_of(claim: &str, set: &Value) -> bool {
    items(&set["spec"]["volumeClaimTemplates"]).iter().any(|template| {
        let ordinal = claim.strip_prefix(&format!("{}-{}-", text(&template["metadata"]["name"]), name(set)));
        ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
    })
}
