//! Certificates, keys and tokens, made afresh for each sandbox.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde_json::{Value, json};

use crate::error::{Context, Error, Result};
use crate::folder::Folder;

/// The user of the kubeconfig that the sandbox hands out.
pub(crate) const ADMIN: &str = "sandbox-admin";

pub(crate) struct Credentials {
    /// The token of the controllers and the node.
    pub token: String,
    roots: Arc<RootCertStore>,
    certificate: CertificateDer<'static>,
    key: KeyPair,
}

impl Credentials {
    /// Writes every file that the programs' flags name, and both kubeconfigs.
    pub fn generate(folder: &Folder, server: &str) -> Result<Self> {
        let authority = authority("Towline sandbox").cannot("make a certificate authority")?;
        let (certificate, key) = loopback_certificate(&authority).cannot("make a certificate")?;
        let accounts = KeyPair::generate().cannot("make a key")?;
        let (admin, token) = (random_token()?, random_token()?);

        folder.write("ca.crt", authority.pem())?;
        folder.write("server.crt", certificate.pem())?;
        folder.write("server.key", key.serialize_pem())?;
        folder.write("accounts.key", accounts.serialize_pem())?;
        folder.write("accounts.pub", accounts.public_key_pem())?;
        let users = format!("{admin},{ADMIN},1,system:masters\n{token},sandbox-components,2,system:masters\n");
        folder.write("tokens.csv", users)?;
        folder.write_json("kubeconfig", &kubeconfig(server, &authority.pem(), &admin))?;
        folder.write_json("components.kubeconfig", &kubeconfig(server, &authority.pem(), &token))?;

        let mut roots = RootCertStore::empty();
        roots.add(authority.der().clone()).cannot("trust the sandbox's authority")?;
        Ok(Self { token, roots: Arc::new(roots), certificate: certificate.der().clone(), key })
    }

    pub fn client_tls(&self) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
        Ok(builder.cannot("set up TLS")?.with_root_certificates(self.roots.clone()).with_no_client_auth())
    }

    /// For the node's own port, which admits only the API server.
    pub fn server_tls(&self) -> Result<ServerConfig> {
        let clients = WebPkiClientVerifier::builder_with_provider(self.roots.clone(), crypto()).build();
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .cannot("set up TLS")?
            .with_client_cert_verifier(clients.cannot("set up TLS")?)
            .with_single_cert(vec![self.certificate.clone()], key.into())
            .cannot("set up TLS")
    }
}

#[allow(deprecated, reason = "the provider that rustls prefers needs a large C build")]
pub(crate) fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) type Authority = CertifiedIssuer<'static, KeyPair>;

pub(crate) fn authority(name: &str) -> Result<Authority, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate()?)
}

/// One certificate serves etcd's peer port, the API server and the node, at both ends of their connections.
fn loopback_certificate(authority: &Authority) -> Result<(rcgen::Certificate, KeyPair), rcgen::Error> {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, "sandbox-server");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    let key = KeyPair::generate()?;
    Ok((params.signed_by(&key, authority)?, key))
}

fn random_token() -> Result<String> {
    let bytes = ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new());
    Ok(hex::encode(bytes.map_err(|_| Error::new("the system gave no random numbers"))?.expose()))
}

fn kubeconfig(server: &str, authority: &str, token: &str) -> Value {
    let name = "towline-sandbox";
    let cluster = json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(authority)});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    })
}
