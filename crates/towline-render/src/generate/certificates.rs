//! cert-manager Certificates, made in the namespace of whatever uses them.

use serde_json::json;

use super::{Generated, Generator, Owner, any, custom, missing, refuse};
use crate::description::decode::At;
use crate::description::keys::{Certificate, Delivery};
use crate::description::scalars::{IssuerKind, Ready};
use crate::{ReadyRule, names};

const GROUP: &str = "cert-manager.io";

fn secret_name(name: &str, keys: &Certificate) -> String {
    keys.secret.as_deref().cloned().unwrap_or_else(|| format!("{name}-tls"))
}

impl Generator<'_> {
    /// The Secret of a certificate that is used in `namespace`.
    pub(super) fn certificate_secret(&mut self, name: &At<String>, namespace: &str) -> Generated<String> {
        let elsewhere = |theirs: &str| {
            let error = name.mark.error(format!(
                "the certificate `{}` is in namespace {theirs}, but is used in {namespace}",
                name.value
            ));
            Err(error.hint("a Secret cannot be read across namespaces; leave out the certificate's `namespace`"))
        };
        if let Some(keys) = self.app.certificates.get(&name.value) {
            if let Some(theirs) = keys.namespace.as_deref().filter(|theirs| *theirs != namespace) {
                return elsewhere(theirs);
            }
            self.certificate_uses.insert((name.value.clone(), namespace.into()));
            return Ok(secret_name(name, keys));
        }
        let is_certificate = |object: &&serde_json::Value| {
            object["kind"] == "Certificate"
                && object["apiVersion"].as_str().is_some_and(|version| version.starts_with("cert-manager.io/"))
        };
        let existing = self.existing_object(name).map_err(|error| name.mark.locate(error))?;
        let found = self
            .find("Certificate", namespace, name)
            .into_iter()
            .chain(self.named(name))
            .chain(&existing)
            .find(is_certificate);
        match found.and_then(|object| Some((self.namespace_of(object), object["spec"]["secretName"].as_str()?))) {
            Some((theirs, secret)) if theirs == namespace => Ok(secret.into()),
            Some((theirs, _)) => elsewhere(theirs),
            None => Err(name.mark.locate(self.unknown("certificate", name, self.app.certificates.keys()))),
        }
    }

    pub(super) fn certificate(&mut self, owner: Owner, keys: &Certificate) -> Generated {
        names::subdomain("name", owner.name)?;
        if keys.dns_names.is_empty() && keys.common_name.is_none() {
            return refuse("this certificate is valid for no name", "give it `dnsNames`");
        }
        let issuer = keys.issuer.as_ref().ok_or_else(|| missing("issuer", "letsencrypt"))?;
        let version = self.served_version(
            GROUP,
            "Certificate",
            &["v1"],
            "cert-manager (https://cert-manager.io/docs/installation/)",
        )?;
        // Go's spelling, `2160h0m0s`. `jiff` leaves out units that are zero, which would change delivered objects.
        let time = |time: &Option<crate::description::scalars::Timeout>| {
            time.as_ref().map(|time| format!("{}h{}m{}s", time.0 / 3600, time.0 / 60 % 60, time.0 % 60))
        };
        let spec = json!({
            "secretName": secret_name(owner.name, keys),
            "issuerRef": {"name": issuer, "kind": keys.issuer_kind.unwrap_or(IssuerKind::ClusterIssuer), "group": GROUP},
            "commonName": keys.common_name,
            "dnsNames": any(&keys.dns_names),
            "duration": time(&keys.duration),
            "renewBefore": time(&keys.renew_before),
        });
        let uses = self.certificate_uses.range((owner.name.into(), String::new())..);
        let uses = uses.take_while(|(name, _)| name == owner.name);
        let mut namespaces: Vec<_> = uses.map(|(_, namespace)| namespace.clone()).collect();
        if namespaces.is_empty() {
            namespaces.push(keys.namespace.as_deref().map_or(self.home, String::as_str).into());
        }
        for namespace in namespaces {
            let namespace = self.unless_home(&namespace);
            let ready = Ready(ReadyRule::condition("Ready", "True"));
            let object = custom(&version, "Certificate", owner.name, namespace, json!({"spec": spec}));
            self.emit(owner, object, Some(&keys.metadata))?.delivery =
                Some(Delivery { ready: Some(ready), ..Delivery::default() }.into());
        }
        Ok(())
    }
}
