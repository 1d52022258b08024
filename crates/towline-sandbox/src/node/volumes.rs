//! Provisions, grows and reclaims volumes that store nothing. The real controller manager does the binding.

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::api::{self, Api, Reply, text};
use crate::mirror::{Controller, Detail, Mirror};

const PROVISIONER: &str = "sandbox.towline";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";
const VOLUMES: &str = "/api/v1/persistentvolumes";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub(super) struct Provisioner {
    api: Api,
    classes: Mirror,
    claims: Mirror,
    volumes: Mirror,
}

impl Controller for Provisioner {
    fn sources(&self) -> Vec<Mirror> {
        vec![self.classes.clone(), self.claims.clone(), self.volumes.clone()]
    }

    async fn reconcile(&self) -> Vec<Reply<()>> {
        let (claims, volumes) = (self.claims.all(), self.volumes.all());
        let mut outcomes = join_all(claims.iter().map(|claim| self.serve(claim))).await;
        outcomes.extend(join_all(volumes.iter().map(|volume| self.reclaim(volume))).await);
        outcomes
    }
}

impl Provisioner {
    pub async fn start(api: &Api, tasks: &mut JoinSet<()>) -> Reply<Self> {
        for (name, binding, is_default) in
            [("standard", "Immediate", "true"), ("first-consumer", "WaitForFirstConsumer", "false")]
        {
            let class = json!({
                "metadata": {"name": name, "annotations": {"storageclass.kubernetes.io/is-default-class": is_default}},
                "provisioner": PROVISIONER,
                "volumeBindingMode": binding,
                "allowVolumeExpansion": true,
            });
            api.ensure(CLASSES, &class).await?;
        }
        let [classes, claims, volumes] = [CLASSES, "/api/v1/persistentvolumeclaims", VOLUMES]
            .map(|path| Mirror::start(api, path, Detail::Whole, tasks));
        Ok(Self { api: api.clone(), classes, claims, volumes })
    }

    async fn serve(&self, claim: &Value) -> Reply<()> {
        // The controller manager sets this when it is time to provision, which may be after a pod is scheduled.
        let is_ours = claim["metadata"]["annotations"]["volume.kubernetes.io/storage-provisioner"] == PROVISIONER;
        if !is_ours || api::is_deleted(claim) {
            return Ok(());
        }
        match text(&claim["spec"]["volumeName"]) {
            "" => self.provision(claim).await,
            volume => self.resize(claim, volume).await,
        }
    }

    async fn provision(&self, claim: &Value) -> Reply<()> {
        let (spec, name) = (&claim["spec"], format!("pvc-{}", api::uid(claim)));
        let class = self.classes.get("", text(&spec["storageClassName"]));
        let (Some(class), None) = (class, self.volumes.get("", &name)) else { return Ok(()) };
        let volume = json!({
            "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
            "spec": {
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "accessModes": spec["accessModes"],
                "volumeMode": spec["volumeMode"],
                "storageClassName": spec["storageClassName"],
                "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
                "claimRef": {
                    "apiVersion": "v1",
                    "kind": "PersistentVolumeClaim",
                    "namespace": api::namespace(claim),
                    "name": api::name(claim),
                    "uid": api::uid(claim),
                },
            },
        });
        self.api.ensure(VOLUMES, &volume).await
    }

    async fn resize(&self, claim: &Value, volume: &str) -> Reply<()> {
        let wanted = &claim["spec"]["resources"]["requests"]["storage"];
        if claim["status"]["phase"] != "Bound" || claim["status"]["capacity"]["storage"] == *wanted {
            return Ok(());
        }
        let capacity = json!({"capacity": {"storage": wanted}});
        self.api.merge(&format!("{VOLUMES}/{volume}"), &json!({"spec": capacity})).await?;
        let path = format!("{}/status", api::path_of("/api/v1", "persistentvolumeclaims", claim));
        self.api.merge(&path, &json!({"metadata": {"uid": api::uid(claim)}, "status": capacity})).await
    }

    async fn reclaim(&self, volume: &Value) -> Reply<()> {
        let is_spent = volume["metadata"]["annotations"][PROVISIONED_BY] == PROVISIONER
            && volume["status"]["phase"] == "Released"
            && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
        if !is_spent || api::is_deleted(volume) {
            return Ok(());
        }
        self.api.delete(&format!("{VOLUMES}/{}", api::name(volume)), api::uid(volume)).await
    }
}
