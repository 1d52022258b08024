//! Fetching one URL, through redirects and the user's HTTPS proxy.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use http::{Response, Uri, header};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;
use tokio::time::timeout;

use crate::credentials::crypto;
use crate::error::{Context, Error, Result};

/// How long a server may send nothing.
const SILENCE: Duration = Duration::from_secs(60);

/// Writes the body to `sink` and returns its SHA-256 sum.
pub(super) fn download(url: &str, sink: &mut (dyn Write + Send)) -> Result<String> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start a runtime")?;
        runtime.block_on(stream(url, sink))
    };
    // A thread of its own, since the caller's may already drive a runtime.
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn stream(url: &str, sink: &mut (dyn Write + Send)) -> Result<String> {
    let action = format!("download {url}");
    let mut body = follow_redirects(url.parse().cannot(&action)?, &action).await?;
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    while let Some(frame) = timeout(SILENCE, body.frame()).await.cannot(&action)? {
        if let Some(data) = frame.cannot(&action)?.data_ref() {
            digest.update(data);
            sink.write_all(data).cannot(&action)?;
        }
    }
    Ok(hex::encode(digest.finish()))
}

async fn follow_redirects(mut uri: Uri, action: &str) -> Result<Incoming> {
    for _ in 0..10 {
        let response = timeout(SILENCE, get(&uri, action)).await.cannot(action)??;
        let location = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
        match location.filter(|_| response.status().is_redirection()) {
            Some(location) => {
                let mut next = location.parse::<Uri>().cannot(action)?.into_parts();
                // A redirect keeps the scheme, so that it can never drop TLS.
                next.scheme = uri.scheme().cloned();
                next.authority = next.authority.or_else(|| uri.authority().cloned());
                uri = Uri::from_parts(next).cannot(action)?;
            }
            None if response.status().is_success() => return Ok(response.into_body()),
            None => return Err(Error::new(format!("cannot {action}: {}", response.status()))),
        }
    }
    Err(Error::new(format!("cannot {action}: too many redirects")))
}

async fn get(uri: &Uri, action: &str) -> Result<Response<Incoming>> {
    async fn over(
        connector: impl Connect + Clone + Send + Sync + 'static,
        uri: &Uri,
        action: &str,
    ) -> Result<Response<Incoming>> {
        let client = Client::builder(TokioExecutor::new()).build::<_, Empty<Bytes>>(connector);
        client.get(uri.clone()).await.cannot(action)
    }

    if uri.scheme_str() == Some("http") {
        return over(HttpConnector::new(), uri, action).await;
    }
    let tls = HttpsConnectorBuilder::new().with_provider_and_native_roots(crypto());
    let tls = tls.cannot("load the system's root certificates")?.https_only().enable_http1();
    let Some(proxy) = Matcher::from_env().intercept(uri) else {
        return over(tls.build(), uri, action).await;
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    over(tls.wrap_connector(tunnel), uri, action).await
}
