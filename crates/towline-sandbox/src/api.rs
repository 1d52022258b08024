//! The little that the simulated controllers need of a Kubernetes client: JSON over one HTTP/2 connection.
//!
//! `kube` is not used: its own client opens a connection for each watch and each request in flight, and it would make
//! every user of this crate build `k8s-openapi` and pick its version, for types that nothing here needs.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::credentials::Credentials;

pub(crate) const JSON: &str = "application/json";
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("{code}: {message}")]
    Refused { code: StatusCode, message: String },
    #[error("{0}")]
    Unreachable(String),
}

impl ApiError {
    fn broken(error: impl std::fmt::Display) -> Self {
        Self::Unreachable(error.to_string())
    }

    pub fn is(&self, status: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }

    /// Whether the same request may succeed later.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Refused { code, .. } => code.is_server_error() || *code == StatusCode::TOO_MANY_REQUESTS,
            Self::Unreachable(_) => true,
        }
    }
}

pub(crate) type Reply<T = Value> = Result<T, ApiError>;

#[derive(Clone)]
pub(crate) struct Api(Arc<Shared>);

struct Shared {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    server: String,
    authorization: String,
    /// Thousands of pods may want to report at once.
    in_flight: Semaphore,
}

impl Api {
    pub fn new(server: &str, credentials: &Credentials) -> crate::error::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = HttpsConnectorBuilder::new().with_tls_config(credentials.client_tls()?).https_only().enable_http2();
        Ok(Self(Arc::new(Shared {
            client: Client::builder(TokioExecutor::new()).http2_only(true).build(tls.wrap_connector(tcp)),
            server: server.to_owned(),
            authorization: format!("Bearer {}", credentials.token),
            in_flight: Semaphore::new(32),
        })))
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.call(Method::GET, path, JSON, None).await
    }

    pub async fn find(&self, path: &str) -> Reply<Option<Value>> {
        match self.get(path).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Creates an object unless one of its name exists.
    pub async fn ensure(&self, collection: &str, object: &Value) -> Reply<()> {
        match self.call(Method::POST, collection, JSON, Some(object)).await {
            Err(error) if error.is(StatusCode::CONFLICT) => Ok(()),
            reply => reply.map(drop),
        }
    }

    pub async fn merge(&self, path: &str, patch: &Value) -> Reply<()> {
        self.call(Method::PATCH, path, "application/merge-patch+json", Some(patch)).await.map(drop)
    }

    pub async fn merge_strategically(&self, path: &str, patch: &Value) -> Reply<()> {
        self.call(Method::PATCH, path, "application/strategic-merge-patch+json", Some(patch)).await.map(drop)
    }

    pub async fn apply(&self, path: &str, object: &Value) -> Reply<()> {
        let path = format!("{path}?fieldManager=sandbox&force=true");
        self.call(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await.map(drop)
    }

    /// Removes the object with this uid at once. One that is gone or replaced is no error.
    pub async fn delete(&self, path: &str, uid: &str) -> Reply<()> {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        match self.call(Method::DELETE, path, JSON, Some(&options)).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) || error.is(StatusCode::CONFLICT) => Ok(()),
            reply => reply.map(drop),
        }
    }

    pub async fn await_path(&self, path: &str) {
        while self.open(path, "*/*").await.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Starts a GET whose body the caller reads.
    pub async fn open(&self, path: &str, accept: &str) -> Reply<Incoming> {
        self.send(Request::builder().header(header::ACCEPT, accept), path, Bytes::new()).await
    }

    async fn call(&self, method: Method, path: &str, content_type: &str, body: Option<&Value>) -> Reply {
        let _slot = self.0.in_flight.acquire().await;
        let request = Request::builder().method(method).header(header::CONTENT_TYPE, content_type);
        let body = body.map(Value::to_string).unwrap_or_default();
        read_json(self.send(request, path, body.into()).await?).await
    }

    async fn send(&self, request: http::request::Builder, path: &str, body: Bytes) -> Reply<Incoming> {
        let request = request
            .uri(format!("{}{path}", self.0.server))
            .header(header::AUTHORIZATION, &self.0.authorization)
            // The API server takes the field manager's name from this.
            .header(header::USER_AGENT, "sandbox")
            .body(Full::new(body))
            .map_err(|error| ApiError::Refused { code: StatusCode::BAD_REQUEST, message: error.to_string() })?;
        let (head, body) = self.0.client.request(request).await.map_err(ApiError::broken)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let status = read_json(body).await.unwrap_or_default();
        Err(ApiError::Refused { code: head.status, message: text(&status["message"]).to_owned() })
    }
}

pub(crate) async fn read_json(body: Incoming) -> Reply {
    serde_json::from_slice(&body.collect().await.map_err(ApiError::broken)?.to_bytes()).map_err(ApiError::broken)
}

/// A string field, or "" where there is none.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list field, or no items where there is none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub(crate) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub(crate) fn is_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// Where an object lives, given its API's prefix (`/api/v1`) and its kind's plural.
pub(crate) fn path_of(prefix: &str, plural: &str, object: &Value) -> String {
    match namespace(object) {
        "" => format!("{prefix}/{plural}/{}", name(object)),
        namespace => format!("{prefix}/namespaces/{namespace}/{plural}/{}", name(object)),
    }
}

/// A time as Kubernetes writes it, in whole seconds.
pub(crate) fn stamp(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}

/// Notes a failure in the supervisor's log.
pub(crate) fn log_failure(what: &str, error: &ApiError) {
    if !error.is(StatusCode::NOT_FOUND) && !error.is(StatusCode::CONFLICT) {
        eprintln!("{} {what}: {error}", stamp(jiff::Timestamp::now()));
    }
}
