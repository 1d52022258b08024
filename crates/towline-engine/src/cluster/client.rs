//! From settings and credentials to an HTTP client. `kube`'s own speaks only HTTP/1.1.

use std::sync::Arc;
use std::time::Duration;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt as _;
use kube::{Client, Config};
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tower::BoxError;

use super::credentials::Credentials;
use super::route::Route;
use crate::report::Cause;

/// How a request travels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    /// Over one HTTP/2 connection where the server allows it, which saves a handshake for each request in flight.
    Multiplexed,
    /// Over an HTTP/1.1 connection of its own, which WebSockets need.
    Dedicated,
}

/// A client for each lane. None connects before it is used.
#[derive(Clone)]
pub(super) struct Clients {
    multiplexed: Client,
    dedicated: Client,
}

impl Clients {
    pub fn of_caller(client: Client) -> Self {
        Self { multiplexed: client.clone(), dedicated: client }
    }

    pub fn build(mut config: Config, route: &Route, credentials: &Credentials) -> Result<Self, BoxError> {
        config.auth_info = credentials.user.clone();
        let mut tls = config.rustls_client_config()?;
        if let Some((certificate, key)) = &credentials.identity {
            set_client_certificate(&mut tls, certificate, key)?;
        }
        // Shared, so that a legacy provider's token is refreshed once.
        let auth = config.auth_layer()?;
        let client = |lane| -> Result<Client, BoxError> {
            let mut https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
            if let Some(name) = config.tls_server_name.clone() {
                https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
            }
            let connector = match lane {
                Lane::Multiplexed => https.enable_all_versions().wrap_connector(route.connector(&tls)),
                Lane::Dedicated => https.enable_http1().wrap_connector(route.connector(&tls)),
            };
            let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                // All requests share the connection, so a silently dead one must be found well within the lock's lease.
                .http2_keep_alive_interval(Duration::from_secs(3))
                .http2_keep_alive_timeout(Duration::from_secs(10))
                .build::<_, kube::client::Body>(connector);
            let service = tower::ServiceBuilder::new()
                .layer(config.base_uri_layer())
                .layer(tower_http::decompression::DecompressionLayer::new())
                .option_layer(auth.as_ref())
                .layer(config.extra_headers_layer()?)
                .map_err(BoxError::from)
                .service(http);
            Ok(Client::new(service, &config.default_namespace))
        };
        Ok(Self { multiplexed: client(Lane::Multiplexed)?, dedicated: client(Lane::Dedicated)? })
    }

    pub fn on(&self, lane: Lane) -> Client {
        if lane == Lane::Multiplexed { self.multiplexed.clone() } else { self.dedicated.clone() }
    }
}

/// The certificate is passed on unread: rustls would refuse one of X.509's first version, such as MicroK8s makes.
fn set_client_certificate(tls: &mut ClientConfig, certificate: &[u8], key: &[u8]) -> Result<(), BoxError> {
    let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<Vec<_>, _>>().ok();
    let chain = chain.filter(|chain| !chain.is_empty()).ok_or("the client certificate is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key is not PEM, or is encrypted")?;
    let key = tls.crypto_provider().key_provider.load_private_key(key)?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    Ok(())
}

/// What it means that `kube` could not send a request or read its reply.
pub(super) fn cause_of(error: &kube::Error) -> Cause {
    let auth = match error {
        kube::Error::Auth(error) => Some(error),
        kube::Error::Service(error) => error.downcast_ref(),
        _ => None,
    };
    match auth {
        // The library's own message would print the plugin's output, which may hold a token.
        Some(kube::client::AuthError::AuthExecRun { out, .. }) => {
            Cause::Credentials(format!("the credential plugin failed ({})", out.status))
        }
        Some(kube::client::AuthError::AuthExecParse(_)) => {
            Cause::Credentials("the credential plugin's output is no ExecCredential".into())
        }
        Some(error) => Cause::Credentials(root_cause(error)),
        None => Cause::Network(root_cause(error)),
    }
}

/// The innermost error says what happened; the outer ones repeat it or name a layer.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
