//! The cluster as it will be once some CRDs are served, for a program that only reads it and cannot be told of them.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use ring::rand::SystemRandom;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::resource::{Resource, version_path};
use super::run::Api;
use super::share::SharedKubeconfig;
use super::transport::{Call, Effect};
use crate::object::Meta;
use crate::report::RequestError;

/// A server on loopback, which ends with all its connections when this is dropped.
pub(crate) struct Relay {
    _server: AbortOnDropHandle<()>,
}

struct View {
    api: Api,
    pending: Vec<Arc<Resource>>,
    /// Every user of the machine can connect, and kubeconfigs send no token without TLS. So paths begin with a secret.
    prefix: String,
}

impl Relay {
    /// Also returns the kubeconfig that leads to it.
    pub async fn start(api: &Api, namespace: &str, pending: &[Resource]) -> io::Result<(Self, SharedKubeconfig)> {
        let secret = ring::rand::generate::<[u8; 32]>(&SystemRandom::new())
            .map_err(|_| io::Error::other("the system has no random numbers"))?;
        let prefix = format!("/{}", hex::encode(secret.expose()));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let cluster = json!({"server": format!("http://{}{prefix}", listener.local_addr()?)});
        let kubeconfig = SharedKubeconfig::write("towline", &cluster, &Default::default(), namespace)?;
        let view =
            Arc::new(View { api: api.clone(), pending: pending.iter().cloned().map(Arc::new).collect(), prefix });
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let view = view.clone();
                let service = service_fn(move |request| view.clone().answer(request));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok((Self { _server: AbortOnDropHandle::new(server) }, kubeconfig))
    }
}

impl View {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let failure = |code: u16, message: String| {
            let status =
                json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message});
            (code, status)
        };
        let target = request.uri().path_and_query().and_then(|target| target.as_str().strip_prefix(&self.prefix));
        let (code, body) = match target.filter(|_| request.method() == Method::GET) {
            None => failure(403, "this address only reads, and only for the program that was given it".into()),
            Some(target) => match self.read(target).await {
                Ok(body) => (200, body),
                Err(error) => failure(error.code().unwrap_or(502), error.to_string()),
            },
        };
        let mut response = Response::new(Full::from(body.to_string()));
        *response.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
        Ok(response)
    }

    /// Discovery is read in its older form, which every client and server has.
    async fn read(&self, target: &str) -> Result<Value, RequestError> {
        let path = target.split_once('?').map_or(target, |(path, _)| path);
        let parts: Vec<_> = path.split('/').skip(1).collect();
        // An aggregated API without a backend must not hold the program up until the deadline.
        let effect = if matches!(parts[..], ["apis", _, _]) { Effect::Optional } else { Effect::Read };
        let reply = self.api.json(&Call { effect, ..Call::get(format!("read {path}"), target.into()) }).await;
        let is_missing = reply.as_ref().is_err_and(|error| error.code() == Some(404));
        if path == "/apis" {
            return Ok(self.pending.iter().fold(reply?, |groups, kind| with_version(groups, kind)));
        }
        let in_version =
            Vec::from_iter(self.pending.iter().filter(|kind| version_path(&kind.group, &kind.version) == path));
        if let Some(kind) = in_version.first() {
            let empty = json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": kind.api_version()});
            let mut list = if is_missing { empty } else { reply? };
            let added = in_version.iter().map(|kind| {
                json!({"name": kind.plural, "kind": kind.kind, "namespaced": kind.namespaced, "verbs": ["get", "list"]})
            });
            list.put(&["resources"], Vec::from_iter(list["resources"].items().iter().cloned().chain(added)));
            return Ok(list);
        }
        let is_listed = |kind: &&Arc<Resource>| {
            [None, parts.get(4).copied()].into_iter().any(|namespace| kind.within(namespace).path() == path)
        };
        match self.pending.iter().find(is_listed).filter(|_| is_missing) {
            Some(kind) => {
                Ok(json!({"apiVersion": kind.api_version(), "kind": format!("{}List", kind.kind), "items": []}))
            }
            None => reply,
        }
    }
}

/// The list of groups, with this kind's group and version in it.
fn with_version(mut list: Value, kind: &Resource) -> Value {
    let version = json!({"groupVersion": kind.api_version(), "version": kind.version});
    let Some(groups) = list.get_mut("groups").and_then(Value::as_array_mut) else { return list };
    match groups.iter_mut().find(|group| group["name"] == kind.group) {
        Some(group) if group["versions"].items().contains(&version) => {}
        Some(group) => group.put(&["versions"], [group["versions"].items(), &[version]].concat()),
        None => groups.push(json!({"name": kind.group, "versions": [version], "preferredVersion": version})),
    }
    list
}
