//! ConfigMaps, Secrets, claims and StorageClasses.

use serde_json::{Value, json};

use super::{Indexed, Proposal, copied, one_or_more, with_metadata};
use crate::import::Tree;
use crate::import::json::entries;
use crate::import::objects::contents::STAND_IN;

pub(super) fn data(this @ (_, object): Indexed) -> Proposal {
    let keys = copied(object, &[("namespace", "/metadata/namespace"), ("type", "/type"), ("immutable", "/immutable")]);
    let (section, values): (&[_], Tree) = match object["kind"] == "Secret" {
        true => (&["secrets"], entries(&object["data"]).map(|(key, _)| (key, STAND_IN)).collect()),
        false => (&["configs"], (&object["data"]).into()),
    };
    Proposal::new(section, this, with_metadata(keys, object).with("values", values))
}

pub(super) fn capacity(spec: &Value) -> Tree {
    let access = (spec["accessModes"] != json!(["ReadWriteOnce"])).then(|| one_or_more(&spec["accessModes"]));
    copied(spec, &[("size", "/resources/requests/storage"), ("class", "/storageClassName")]).with("access", access)
}

pub(super) fn claim(this @ (_, object): Indexed) -> Proposal {
    let keys = capacity(&object["spec"]).with("volume", &object["spec"]["volumeName"]);
    Proposal::new(&["claims"], this, with_metadata(keys, object))
}

pub(super) fn storage_class(this @ (_, object): Indexed) -> Proposal {
    let pairs = [
        ("provisioner", "/provisioner"),
        ("parameters", "/parameters"),
        ("reclaim", "/reclaimPolicy"),
        ("binding", "/volumeBindingMode"),
        ("expandable", "/allowVolumeExpansion"),
    ];
    Proposal::new(&["storageClasses"], this, with_metadata(copied(object, &pairs), object))
}
