//! The stand-in for cert-manager. Every issuer is ready, and all sign with one throwaway authority.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::join_all;
use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::conditions::{Verdict, conditions, object};
use super::definitions::{CERT_MANAGER, CERTIFICATE, CLUSTER_ISSUER, ISSUER, STAND_IN};
use crate::api::{self, Api, Reply, items, text};
use crate::credentials::{self, Authority};
use crate::error::{Context, Result};
use crate::mirror::{Controller, Mirror};

/// On the Secret: the names that its certificate has.
const ALT_NAMES: &str = "cert-manager.io/alt-names";
const OWNER: &str = "cert-manager.io/certificate-name";
const VALIDITY: Duration = Duration::from_secs(90 * 24 * 3600);

pub(super) struct Certificates {
    api: Api,
    authority: Authority,
    certificates: Mirror,
    issuers: Mirror,
    cluster_issuers: Mirror,
    secrets: Mirror,
}

impl Controller for Certificates {
    fn sources(&self) -> Vec<Mirror> {
        [&self.certificates, &self.issuers, &self.cluster_issuers, &self.secrets].map(Mirror::clone).into()
    }

    async fn reconcile(&self) -> Vec<Reply<()>> {
        let mut outcomes = Vec::new();
        for (kind, issuers) in [(ISSUER, &self.issuers), (CLUSTER_ISSUER, &self.cluster_issuers)] {
            for issuer in issuers.all() {
                outcomes.push(kind.report(&self.api, &issuer, readiness(&issuer, &Ok(()))).await);
            }
        }
        let certificates = self.certificates.all();
        outcomes.extend(join_all(certificates.iter().map(|certificate| self.serve(certificate))).await);
        outcomes
    }
}

impl Certificates {
    pub fn start(api: &Api, secrets: Mirror, tasks: &mut JoinSet<()>) -> Result<Self> {
        let authority = credentials::authority("Towline sandbox stand-in issuer").cannot("make the stand-in issuer")?;
        let [certificates, issuers, cluster_issuers] =
            [CERTIFICATE, ISSUER, CLUSTER_ISSUER].map(|kind| kind.mirror(api, tasks));
        Ok(Self { api: api.clone(), authority, certificates, issuers, cluster_issuers, secrets })
    }

    async fn serve(&self, certificate: &Value) -> Reply<()> {
        let reference = &certificate["spec"]["issuerRef"];
        let is_external = !matches!(text(&reference["group"]), "" | CERT_MANAGER);
        if is_external || api::is_deleted(certificate) {
            return Ok(());
        }
        let name = text(&reference["name"]);
        let (kind, issuer) = match text(&reference["kind"]) {
            "ClusterIssuer" => (CLUSTER_ISSUER, self.cluster_issuers.get("", name)),
            _ => (ISSUER, self.issuers.get(api::namespace(certificate), name)),
        };
        let verdict = match issuer {
            Some(_) => self.fill_secret(certificate).await?,
            None => object("IssuerNotFound", format!("{} \"{name}\" not found", kind.name)),
        };
        CERTIFICATE.report(&self.api, certificate, readiness(certificate, &verdict)).await
    }

    async fn fill_secret(&self, certificate: &Value) -> Reply<Verdict> {
        let (spec, namespace) = (&certificate["spec"], api::namespace(certificate));
        let name = text(&spec["secretName"]);
        let listed = items(&spec["dnsNames"]).iter().chain(items(&spec["ipAddresses"])).map(text);
        let mut hosts: Vec<_> = listed.map(str::to_owned).collect();
        if hosts.is_empty() {
            hosts.extend(spec["commonName"].as_str().map(str::to_owned));
        }
        if name.is_empty() || hosts.is_empty() {
            return Ok(object("InvalidSpec", "a Certificate needs a secretName and a name to certify"));
        }
        if let Some(secret) = self.secrets.get(namespace, name) {
            let annotations = &secret["metadata"]["annotations"];
            // Two Certificates with one Secret would otherwise overwrite each other for ever.
            let owner = self.certificates.get(namespace, text(&annotations[OWNER]));
            if let Some(owner) =
                owner.filter(|owner| api::uid(owner) != api::uid(certificate) && owner["spec"]["secretName"] == name)
            {
                return Ok(object("IncorrectCertificate", format!("the Secret is in use by {}", api::name(&owner))));
            }
            if annotations[ALT_NAMES] == hosts.join(",") {
                return Ok(Ok(()));
            }
        }
        let secret = match self.issue(certificate, name, &hosts) {
            Ok(secret) => secret,
            Err(error) => return Ok(object("Failed", error.to_string())),
        };
        let escaped: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
        match self.api.apply(&format!("/api/v1/namespaces/{namespace}/secrets/{escaped}"), &secret).await {
            Err(error) if !error.may_pass() => Ok(object("Failed", format!("cannot write the Secret: {error}"))),
            written => written.map(Ok),
        }
    }

    fn issue(&self, certificate: &Value, secret: &str, hosts: &[String]) -> Result<Value, rcgen::Error> {
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, hosts.first().map_or("", String::as_str));
        params.not_before = SystemTime::now().into();
        params.not_after = params.not_before + VALIDITY;
        let key = KeyPair::generate()?;
        let signed = params.signed_by(&key, &self.authority)?;
        let [crt, key, ca] =
            [signed.pem(), key.serialize_pem(), self.authority.pem()].map(|pem| BASE64_STANDARD.encode(pem));
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/tls",
            "metadata": {
                "name": secret,
                "labels": {STAND_IN: "true"},
                "annotations": {ALT_NAMES: hosts.join(","), OWNER: api::name(certificate)},
            },
            "data": {"tls.crt": crt, "tls.key": key, "ca.crt": ca},
        }))
    }
}

fn readiness(subject: &Value, verdict: &Verdict) -> Value {
    json!({"conditions": conditions(subject, &subject["status"]["conditions"], &[("Ready", verdict)])})
}
