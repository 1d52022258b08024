//! The stand-ins' CustomResourceDefinitions. They accept any spec.

use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::api::{self, Api, Reply};
use crate::mirror::{Detail, Mirror};

/// The label on every stand-in.
pub(super) const STAND_IN: &str = "sandbox.towline/stand-in";
pub(super) const GATEWAY_API: &str = "gateway.networking.k8s.io";
pub(super) const CERT_MANAGER: &str = "cert-manager.io";

#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub name: &'static str,
    group: &'static str,
    plural: &'static str,
    scope: &'static str,
    /// Served beside `v1`.
    older_version: Option<&'static str>,
}

const fn gateway_kind(name: &'static str, plural: &'static str, older_version: &'static str) -> Kind {
    Kind { name, group: GATEWAY_API, plural, scope: "Namespaced", older_version: Some(older_version) }
}

const fn certificate_kind(name: &'static str, plural: &'static str) -> Kind {
    Kind { name, group: CERT_MANAGER, plural, scope: "Namespaced", older_version: None }
}

pub(super) const GATEWAY_CLASS: Kind =
    Kind { scope: "Cluster", ..gateway_kind("GatewayClass", "gatewayclasses", "v1beta1") };
pub(super) const GATEWAY: Kind = gateway_kind("Gateway", "gateways", "v1beta1");
pub(super) const REFERENCE_GRANT: Kind = gateway_kind("ReferenceGrant", "referencegrants", "v1beta1");
pub(super) const ROUTES: [Kind; 3] = [
    gateway_kind("HTTPRoute", "httproutes", "v1beta1"),
    gateway_kind("TCPRoute", "tcproutes", "v1alpha2"),
    gateway_kind("UDPRoute", "udproutes", "v1alpha2"),
];
pub(super) const CERTIFICATE: Kind = certificate_kind("Certificate", "certificates");
pub(super) const ISSUER: Kind = certificate_kind("Issuer", "issuers");
pub(super) const CLUSTER_ISSUER: Kind =
    Kind { scope: "Cluster", ..certificate_kind("ClusterIssuer", "clusterissuers") };

/// Returns when every kind is served.
pub(super) async fn install(api: &Api) -> Reply<()> {
    let kinds =
        [GATEWAY_CLASS, GATEWAY, REFERENCE_GRANT, CERTIFICATE, ISSUER, CLUSTER_ISSUER].into_iter().chain(ROUTES);
    for kind in kinds.clone() {
        api.ensure("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &kind.definition()).await?;
    }
    for kind in kinds {
        api.await_path(&kind.collection()).await;
    }
    Ok(())
}

impl Kind {
    pub fn api_version(self) -> String {
        format!("{}/v1", self.group)
    }

    pub fn collection(self) -> String {
        format!("/apis/{}/{}", self.api_version(), self.plural)
    }

    pub fn mirror(self, api: &Api, tasks: &mut JoinSet<()>) -> Mirror {
        Mirror::start(api, &self.collection(), Detail::Whole, tasks)
    }

    /// Sets fields of the status, unless they are so already or the object has changed since it was read.
    pub async fn report(self, api: &Api, object: &Value, status: Value) -> Reply<()> {
        if status.as_object().into_iter().flatten().all(|(field, value)| object["status"][field] == *value) {
            return Ok(());
        }
        let path = api::path_of(&format!("/apis/{}", self.api_version()), self.plural, object);
        let patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
        api.merge(&format!("{path}/status"), &patch).await
    }

    fn definition(self) -> Value {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({
            "type": "object",
            "description": format!("The Towline sandbox's stand-in for {}. It does not validate the spec.", self.name),
            "required": ["spec"],
            "properties": {"spec": anything, "status": anything},
        });
        let subresources = (self.name != REFERENCE_GRANT.name).then(|| json!({"status": {}}));
        let version = |name: &str| {
            json!({
                "name": name,
                "served": true,
                "storage": name == "v1",
                "schema": {"openAPIV3Schema": schema},
                "subresources": subresources,
            })
        };
        json!({
            "metadata": {
                "name": format!("{}.{}", self.plural, self.group),
                "labels": {STAND_IN: "true"},
                // The API server demands this of any definition in a group under k8s.io.
                "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
            },
            "spec": {
                "group": self.group,
                "scope": self.scope,
                "names": {"kind": self.name, "plural": self.plural},
                "versions": std::iter::once("v1").chain(self.older_version).map(version).collect::<Vec<_>>(),
            },
        })
    }
}
