//! One request to a registry, through the user's proxy if there is one.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt as _, Full, Limited};
use hyper_rustls::{ConfigBuilderExt as _, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::TokioExecutor;
use rustls::ClientConfig;

use crate::cluster::{Route, is_loopback, root_cause};

const PATIENCE: Duration = Duration::from_secs(30);
/// Registries refuse larger manifests.
const LARGEST_REPLY: usize = 4 << 20;

/// Loading the system's roots takes longer than most requests.
static TLS: LazyLock<Result<ClientConfig, String>> = LazyLock::new(|| {
    #[allow(deprecated, reason = "the provider that rustls prefers needs a large C build")]
    let provider = rustls::crypto::ring::default_provider();
    let versions = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let roots = versions.map_err(|error| error.to_string())?.with_native_roots();
    Ok(roots
        .map_err(|error| format!("the system's root certificates cannot be loaded: {error}"))?
        .with_no_client_auth())
});

/// Fails with the cause in words.
pub(super) async fn send(request: Request<Full<Bytes>>) -> Result<Response<Bytes>, String> {
    let uri = request.uri();
    if uri.scheme_str() != Some("https") {
        let is_local = uri.authority().is_some_and(|authority| is_loopback(authority.as_str()));
        return if is_local { over(HttpConnector::new(), request).await } else { Err("it does not use TLS".into()) };
    }
    let tls = TLS.as_ref().map_err(Clone::clone)?;
    let https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_only().enable_http1();
    over(https.wrap_connector(Route::from_env(uri)?.connector(tls)), request).await
}

async fn over(
    connector: impl Connect + Clone + Send + Sync + 'static,
    request: Request<Full<Bytes>>,
) -> Result<Response<Bytes>, String> {
    let exchange = async {
        let reply = Client::builder(TokioExecutor::new()).build(connector).request(request).await;
        let (head, body) = reply.map_err(|error| root_cause(&error))?.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|error| root_cause(&*error))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    };
    tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(|_| Err("it does not answer".into()))
}
