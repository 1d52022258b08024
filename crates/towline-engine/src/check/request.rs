//! One HTTP request of a check: from this machine, or through a port forward to a pod.
//!
//! The API server's proxy is not used, since its own errors would look like the pod's answers.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use http_body_util::{BodyExt as _, Full, Limited};
use hyper_util::rt::TokioIo;
use reqwest::Url;
use reqwest::redirect::Policy;
use serde_json::Value;
use tower::BoxError;
use towline_render::internal::{Address, Server};
use towline_render::{Diagnostic, ObjectId};

use super::Miss;
use super::pods::running;
use crate::cluster::{Collection, PodQuery, Route, Trust, is_loopback, root_cause};
use crate::object::{Meta, kinds};
use crate::record::{Deployed, WITH_PODS};
use crate::report::Error;

const LARGEST_BODY: usize = 4 << 20;

pub(super) enum Target {
    Url(Url),
    Pod { namespace: String, name: String, port: u16 },
}

pub(super) struct Answer {
    pub status: u16,
    pub body: String,
}

/// No message quotes a value, which may be secret.
pub(super) fn validate(server: &Server) -> Result<(), Diagnostic> {
    headers(server).map_err(|_| {
        Diagnostic::new("a header of this check is malformed").hint("give each one line of printable ASCII")
    })?;
    let Address::Url(text) = &server.address else {
        return server.path.parse::<Uri>().map(drop).or_else(|_| match server.path.is_empty() {
            true => Ok(()),
            false => Err(Diagnostic::new("the `path` of this check is malformed").hint("percent-encode it")),
        });
    };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url
        .ok_or_else(|| Diagnostic::new("the `url` of this check is none").hint("write it like https://example.com"))?;
    if !url.username().is_empty() || url.password().is_some() {
        Err(Diagnostic::new("the `url` of this check holds a login")
            .hint("send it under `headers`, as `Authorization`"))
    } else if !server.headers.is_empty() && url.scheme() == "http" && !is_loopback(url.authority()) {
        Err(Diagnostic::new("the headers of this check would be sent unencrypted").hint("use https://, or `to`"))
    } else if url.query().is_some() && !server.path.is_empty() {
        Err(Diagnostic::new("`path` cannot follow a `url` that has a query").hint("write the whole address in `url`"))
    } else {
        Ok(())
    }
}

fn headers(server: &Server) -> Result<HeaderMap, BoxError> {
    server
        .headers
        .iter()
        .map(|(name, value)| Ok((HeaderName::try_from(name)?, HeaderValue::try_from(value)?)))
        .collect()
}

/// Without a query, where a token may be.
pub(super) fn describe(server: &Server) -> String {
    let whole = match &server.address {
        Address::Url(url) => format!("{}{}", url.trim_end_matches('/'), server.path),
        Address::Service { name, .. } => format!("Service/{name} {}", server.path),
        Address::Workload { target, .. } => format!("{target} {}", server.path),
    };
    whole.split('?').next().unwrap_or_default().trim_end().into()
}

/// The address, or else each ready pod.
pub(super) async fn targets(app: &Deployed, server: &Server) -> Result<Vec<Target>, Miss> {
    let (queries, port) = match &server.address {
        Address::Url(url) => return Ok(vec![Target::Url(url.parse().map_err(|_| Miss::failed("its `url` is none"))?)]),
        Address::Workload { target, port } => {
            let item = app.select_one(target, WITH_PODS).map_err(Error::from)?;
            (app.queries(&[item]).await?, port.as_deref().map_or(Value::Null, number_or_name))
        }
        Address::Service { name, namespace, port } => {
            let id = ObjectId::new("", kinds::SERVICE.1, namespace.as_deref().or(Some(&app.app.namespace)), name);
            let id = app.stand_in(&id);
            let service = app.api.get(&Collection::of(id), &id.name).await.map_err(Error::from)?;
            let service = service.ok_or_else(|| Miss::failed(format!("{id} does not exist")))?;
            let wanted = port.as_deref().map(number_or_name);
            let is_wanted =
                |one: &&Value| wanted.as_ref().is_none_or(|port| one["name"] == *port || one["port"] == *port);
            let found = service["spec"]["ports"].items().iter().find(is_wanted);
            let found = found.ok_or_else(|| Miss::failed(format!("{id} has no such port")))?;
            (Vec::from_iter(PodQuery::of(id, &service)), found["targetPort"].clone())
        }
    };
    let target = |pod: &Value| {
        let mut declared = kinds::lasting_containers(pod).flat_map(|container| container["ports"].items());
        let number = port
            .as_u64()
            .or_else(|| declared.find(|one| port.is_null() || one["name"] == port)?["containerPort"].as_u64());
        let port = number.and_then(|number| number.try_into().ok());
        let port = port.ok_or_else(|| Miss::failed(format!("pod {} has no such port", pod.name())))?;
        Ok(Target::Pod { namespace: pod.meta("namespace").into(), name: pod.name().into(), port })
    };
    match Vec::from_iter(running(app, &queries).await?.into_iter().filter(|pod| pod.holds("Ready").is_some())) {
        pods if pods.is_empty() => Err(Miss::not_yet(format!("{} has no ready pod", describe(server)))),
        pods => pods.iter().map(target).collect(),
    }
}

fn number_or_name(port: &str) -> Value {
    port.parse::<u16>().map_or_else(|_| port.into(), Into::into)
}

impl Target {
    /// A GET, or a POST of `form`. `more` is added to the server's path.
    pub async fn send(
        &self,
        app: &Deployed,
        server: &Server,
        more: &str,
        form: Option<String>,
    ) -> Result<Answer, Miss> {
        let path =
            if more.is_empty() { server.path.clone() } else { format!("{}{more}", server.path.trim_end_matches('/')) };
        let exchange = async {
            let mut request = Request::new(Bytes::from(form.clone().unwrap_or_default()));
            *request.headers_mut() = headers(server)?;
            if form.is_some() {
                *request.method_mut() = Method::POST;
                request
                    .headers_mut()
                    .insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
            }
            match self {
                Self::Url(url) => to_url(url, &path, request).await.map(Ok),
                Self::Pod { namespace, name, port } => match app.api.port_forward((namespace, name), *port).await {
                    Ok(tunnel) => to_pod((tunnel, *port), &path, request).await.map(Ok),
                    Err(error) => Ok(Err(Miss { may_pass: !error.is_forbidden(), ..Miss::failed(error.to_string()) })),
                },
            }
        };
        exchange
            .await
            .unwrap_or_else(|error| Err(Miss::not_yet(format!("{self} gave no answer: {}", root_cause(&*error)))))
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Url(url) => f.write_str(url.authority()),
            Self::Pod { name, .. } => write!(f, "pod {name}"),
        }
    }
}

/// It follows no redirect, which could lead to a page that says nothing about the app.
async fn to_url(url: &Url, path: &str, mut request: Request<Bytes>) -> Result<Answer, BoxError> {
    let start = if path.is_empty() { url.as_str() } else { url.as_str().trim_end_matches('/') };
    *request.uri_mut() = Url::parse(&format!("{start}{path}"))?.as_str().parse()?;
    // `reqwest` would bypass a proxy whose address it cannot use.
    Route::from_env(request.uri())?;
    let client = Trust::load()?.client(Policy::none()).build()?;
    let response = client.execute(request.try_into()?).await.map_err(reqwest::Error::without_url)?;
    read(http::Response::<reqwest::Body>::from(response)).await
}

async fn to_pod(
    (mut tunnel, port): (kube::api::Portforwarder, u16),
    path: &str,
    mut request: Request<Bytes>,
) -> Result<Answer, BoxError> {
    *request.uri_mut() = if path.is_empty() { "/" } else { path }.parse()?;
    request.headers_mut().entry(HOST).or_insert(format!("localhost:{port}").parse()?);
    let stream = tunnel.take_stream(port).ok_or("the port forward has no stream")?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let exchange = async move { read(sender.send_request(request.map(Full::new)).await?).await };
    let answer = tokio::select! {
        answer = exchange => answer,
        (_, never) = futures::future::join(connection, std::future::pending()) => never,
    };
    tunnel.abort();
    answer
}

async fn read<B: hyper::body::Body<Error: Into<BoxError>>>(response: http::Response<B>) -> Result<Answer, BoxError> {
    let status = response.status().as_u16();
    let body = Limited::new(response.into_body(), LARGEST_BODY).collect().await?.to_bytes();
    Ok(Answer { status, body: String::from_utf8_lossy(&body).into() })
}
