//! A bare HTTP/2 client for a sandbox, sharing no code with the product's.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub const JSON: &str = "application/json";

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

#[allow(deprecated, reason = "the provider that rustls prefers needs a large C build")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Where a server is, and how to get in.
#[derive(Clone)]
pub struct Access {
    pub server: String,
    /// PEM.
    pub authority: Vec<u8>,
    pub token: String,
}

impl Access {
    /// Reads the kubeconfig of a sandbox, which is JSON.
    pub fn read(kubeconfig: &Path) -> Self {
        let config: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
        let field = |pointer| config.pointer(pointer).and_then(Value::as_str).unwrap().to_owned();
        Self {
            server: field("/clusters/0/cluster/server"),
            authority: BASE64_STANDARD.decode(field("/clusters/0/cluster/certificate-authority-data")).unwrap(),
            token: field("/users/0/user/token"),
        }
    }

    /// A kubeconfig whose one cluster, user and context are all named `test`.
    pub fn kubeconfig(&self, namespace: &str) -> String {
        let authority = BASE64_STANDARD.encode(&self.authority);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.server, "certificate-authority-data": authority}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        format!("{config:#}")
    }
}

#[derive(Clone)]
pub struct Client {
    pub access: Access,
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Client {
    pub fn new(access: Access) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&access.authority).unwrap()).unwrap();
        let tls = rustls::ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().unwrap();
        let tls = tls.with_root_certificates(roots).with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http2().wrap_connector(tcp);
        Self { access, http: legacy::Client::builder(TokioExecutor::new()).http2_only(true).build(connector) }
    }

    /// Sends a request as it is, adding no credentials.
    pub async fn send(&self, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, legacy::Error> {
        self.http.request(request).await
    }

    /// `media` is the type of the body, or without a body the type to accept.
    pub async fn open(&self, method: &str, path: &str, media: &str, body: Option<&Value>) -> Response<Incoming> {
        let request = || {
            Request::builder()
                .method(method)
                .uri(format!("{}{path}", self.access.server))
                .header("authorization", format!("Bearer {}", self.access.token))
                .header("user-agent", "test")
                .header(if body.is_some() { "content-type" } else { "accept" }, media)
                .body(Full::from(body.map(Value::to_string).unwrap_or_default()))
        };
        match self.send(request().unwrap()).await {
            // The server was closing the shared connection, and has not looked at the request. Or another test was opening
            // the next one, and the pool gave this request up before sending it.
            Err(error) if error.is_connect() || format!("{error:?}").contains("GoAway") => {
                self.send(request().unwrap()).await.unwrap()
            }
            result => result.unwrap(),
        }
    }

    /// A reply that is not JSON comes back as a string.
    pub async fn exchange(&self, method: &str, path: &str, media: &str, body: Option<&Value>) -> (StatusCode, Value) {
        let (head, body) = self.open(method, path, media, body).await.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        (head.status, serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into()))
    }

    pub fn attempt(&self, method: &str, path: &str, media: &str, body: Option<&Value>) -> (StatusCode, Value) {
        RUNTIME.block_on(self.exchange(method, path, media, body))
    }

    /// Panics unless the request succeeds.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, media: &str, body: Option<&Value>) -> Value {
        let (status, reply) = self.attempt(method, path, media, body);
        assert!(status.is_success(), "{method} {path}: {status}: {}", reply.get("message").unwrap_or(&reply));
        reply
    }
}

/// The events of a watch.
pub struct Events {
    body: Incoming,
    pending: Vec<u8>,
}

impl Events {
    pub fn new(response: Response<Incoming>) -> Self {
        assert!(response.status().is_success(), "the watch was refused: {}", response.status());
        Self { body: response.into_body(), pending: Vec::new() }
    }

    pub async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.pending.iter().position(|&byte| byte == b'\n') {
                return serde_json::from_slice(self.pending.drain(..=end).as_slice()).ok();
            }
            self.pending.extend_from_slice(self.body.frame().await?.ok()?.data_ref()?);
        }
    }
}
