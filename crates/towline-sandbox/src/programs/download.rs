//! Fetching one URL, through redirects and the user's HTTPS proxy.

use std::io::Write;
use std::time::Duration;

use hyper_rustls::ConfigBuilderExt as _;
use reqwest::Client;
use rustls::{ClientConfig, RootCertStore};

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
    // The action names the URL already, and the one that it redirects to may be signed and very long.
    let mut reply = client(url)?.get(url).send().await.map_err(reqwest::Error::without_url).cannot(&action)?;
    if !reply.status().is_success() {
        return Err(Error::new(format!("cannot {action}: {}", reply.status())));
    }
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    while let Some(chunk) = reply.chunk().await.map_err(reqwest::Error::without_url).cannot(&action)? {
        digest.update(&chunk);
        sink.write_all(&chunk).cannot(&action)?;
    }
    Ok(hex::encode(digest.finish()))
}

fn client(url: &str) -> Result<Client> {
    let tls =
        ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().cannot("set up TLS")?;
    let (client, tls) = if url.starts_with("http://") {
        (Client::builder().no_proxy(), tls.with_root_certificates(RootCertStore::empty()))
    } else {
        // No redirect may drop TLS.
        (Client::builder().https_only(true), tls.with_native_roots().cannot("load the system's root certificates")?)
    };
    let client = client.tls_backend_preconfigured(tls.with_no_client_auth());
    client.connect_timeout(SILENCE).read_timeout(SILENCE).build().cannot("set up HTTP")
}
