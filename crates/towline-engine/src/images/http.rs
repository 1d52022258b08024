//! One request to a registry, through the user's HTTPS proxy if there is one.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt as _, Full, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;

use super::is_loopback;

const PATIENCE: Duration = Duration::from_secs(30);
/// Registries refuse larger manifests.
const LARGEST_REPLY: usize = 4 << 20;

/// Fails with the cause in words.
pub(super) async fn send(request: Request<Full<Bytes>>) -> Result<Response<Bytes>, String> {
    let uri = request.uri();
    let is_local = uri.authority().is_some_and(|authority| is_loopback(authority.as_str()));
    if uri.scheme_str() != Some("https") {
        return if is_local { over(HttpConnector::new(), request).await } else { Err("it does not use TLS".into()) };
    }
    #[allow(deprecated, reason = "the provider that rustls prefers needs a large C build")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = HttpsConnectorBuilder::new()
        .with_provider_and_native_roots(provider)
        .map_err(|error| format!("the system's root certificates cannot be loaded: {error}"))?
        .https_only()
        .enable_http1();
    match Matcher::from_env().intercept(uri).filter(|_| !is_local) {
        None => over(tls.build(), request).await,
        Some(proxy) => {
            let tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            over(tls.wrap_connector(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth)), request)
                .await
        }
    }
}

async fn over(
    connector: impl Connect + Clone + Send + Sync + 'static,
    request: Request<Full<Bytes>>,
) -> Result<Response<Bytes>, String> {
    let exchange = async {
        let reply = Client::builder(TokioExecutor::new()).build(connector).request(request).await;
        let (head, body) = reply.map_err(|error| innermost(&error))?.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|error| innermost(&*error))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    };
    tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(|_| Err("it does not answer".into()))
}

fn innermost(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), innermost)
}
