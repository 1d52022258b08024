//! Claims, PersistentVolumes and StorageClasses.

use serde_json::{Value, json};

use super::{Generated, Generator, Owner, any, missing, object};
use crate::description::keys::{Capacity, Claim, StorageClass, Volume};
use crate::description::scalars::AccessMode;
use crate::names;

impl Capacity {
    fn modes(&self) -> &[AccessMode] {
        any(&self.access).unwrap_or(&[AccessMode::OneNode])
    }

    pub(super) fn has_single_writer(&self) -> bool {
        self.modes().iter().all(|mode| matches!(mode, AccessMode::OneNode | AccessMode::OnePod))
    }

    fn storage(&self) -> Generated<Value> {
        Ok(json!({"storage": self.size.as_ref().ok_or_else(|| missing("size", "10Gi"))?}))
    }

    pub(super) fn claim_spec(&self) -> Generated<Value> {
        Ok(
            json!({"accessModes": self.modes(), "storageClassName": self.class, "resources": {"requests": self.storage()?}}),
        )
    }
}

impl Generator<'_> {
    pub(super) fn claim(&mut self, owner: Owner, keys: &Claim) -> Generated {
        names::subdomain("name", owner.name)?;
        let mut spec = keys.capacity.claim_spec()?;
        if let Some(volume) = &keys.volume {
            spec["volumeName"] = json!(volume);
            // Left unset, the class would become the cluster's default, which the volume does not have.
            let theirs =
                self.app.volumes.get(&volume.0).map(|volume| volume.capacity.class.as_deref().unwrap_or_default());
            spec["storageClassName"] = keys.capacity.class.as_deref().or(theirs).into();
        }
        self.emit(owner, object("PersistentVolumeClaim", owner.name, None, json!({"spec": spec})), Some(&keys.metadata))
            .map(drop)
    }

    pub(super) fn volume(&mut self, owner: Owner, keys: &Volume) -> Generated {
        names::subdomain("name", owner.name)?;
        let mut spec =
            Value::Object(keys.source.clone().ok_or_else(|| missing("source", "{nfs: {server: files, path: /}}"))?);
        spec["capacity"] = keys.capacity.storage()?;
        spec["accessModes"] = json!(keys.capacity.modes());
        spec["storageClassName"] = json!(keys.capacity.class);
        spec["persistentVolumeReclaimPolicy"] = json!(keys.reclaim);
        self.emit(owner, object("PersistentVolume", owner.name, None, json!({"spec": spec})), Some(&keys.metadata))
            .map(drop)
    }

    pub(super) fn storage_class(&mut self, owner: Owner, keys: &StorageClass) -> Generated {
        names::subdomain("name", owner.name)?;
        let body = json!({
            "provisioner": keys.provisioner.as_ref().ok_or_else(|| missing("provisioner", "ebs.csi.aws.com"))?,
            "parameters": Some(&keys.parameters).filter(|parameters| !parameters.is_empty()),
            "reclaimPolicy": keys.reclaim,
            "volumeBindingMode": keys.binding,
            "allowVolumeExpansion": keys.expandable,
        });
        self.emit(owner, object("StorageClass", owner.name, None, body), Some(&keys.metadata)).map(drop)
    }
}
