//! The node's own port, on which the API server asks for logs. Everything else is refused, with the reason.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Response, StatusCode, Uri, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp};
use tokio::net::TcpListener;

use super::container::{Container, State};
use super::kubelet::Kubelet;

type Body = UnsyncBoxBody<Bytes, Infallible>;
type Query = HashMap<String, String>;

const NO_CONTAINERS: &str = "the sandbox's node is simulated and runs no containers, \
                             so there is nothing to exec into, attach to or forward to";

pub(super) async fn serve(listener: TcpListener, tls: rustls::ServerConfig, kubelet: Arc<Kubelet>) {
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(crate::api::RETRY_PAUSE).await;
            continue;
        };
        let (acceptor, kubelet) = (acceptor.clone(), kubelet.clone());
        tokio::spawn(async move {
            let Ok(stream) = acceptor.accept(stream).await else { return };
            let service = hyper::service::service_fn(|request| {
                let (status, body) = match logs(&kubelet, request.uri()) {
                    Ok(body) => (StatusCode::OK, body),
                    Err((status, reason)) => (status, Full::from(reason).boxed_unsync()),
                };
                std::future::ready(
                    Response::builder().status(status).header(header::CONTENT_TYPE, "text/plain").body(body),
                )
            });
            // A reader that hangs up is no fault of ours.
            let _ = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
        });
    }
}

fn logs(kubelet: &Kubelet, uri: &Uri) -> Result<Body, (StatusCode, String)> {
    let ["", "containerLogs", namespace, pod, name] = uri.path().split('/').collect::<Vec<_>>()[..] else {
        return Err((StatusCode::BAD_REQUEST, NO_CONTAINERS.to_owned()));
    };
    let query: Query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let missing = || (StatusCode::NOT_FOUND, format!("container \"{name}\" not found in pod \"{pod}\""));
    let mut containers = kubelet.containers(namespace, pod).ok_or_else(missing)?;
    let index = containers.borrow().iter().position(|container| container.name == name).ok_or_else(missing)?;
    let container = containers.borrow()[index].clone();

    let started =
        start_of_run(&container, pod, is_set(&query, "previous")).map_err(|why| (StatusCode::BAD_REQUEST, why))?;
    let lines = select(&container.script.log, started, &query);
    if !is_set(&query, "follow") {
        return Ok(Full::new(lines).boxed_unsync());
    }
    let end_of_run = async move {
        let has_ended =
            |all: &Vec<Container>| !matches!(all[index].state, State::Running { since, .. } if since == started);
        // An error means that the pod is gone, which ends the run too.
        let _ = containers.wait_for(has_ended).await;
        Bytes::new()
    };
    let chunks = stream::iter([lines]).chain(stream::once(end_of_run));
    Ok(StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))).boxed_unsync())
}

/// Picks the run whose log is wanted, or refuses in a kubelet's words.
fn start_of_run(container: &Container, pod: &str, previous: bool) -> Result<Timestamp, String> {
    let subject = format!("container \"{}\" in pod \"{pod}\"", container.name);
    let last = container.last.map(|exit| exit.started);
    let waiting_for = match &container.state {
        _ if previous => return last.ok_or_else(|| format!("previous terminated {subject} not found")),
        State::Running { since, .. } => return Ok(*since),
        State::Exited(exit) => return Ok(exit.started),
        State::Abandoned => return Err(format!("{subject} is terminated")),
        State::PullFailed => "image can't be pulled",
        State::PullBackOff => "trying and failing to pull image",
        State::Misconfigured(_) => "CreateContainerConfigError",
        State::Queued | State::Creating | State::CrashBackOff(_) => "ContainerCreating",
    };
    last.ok_or_else(|| format!("{subject} is waiting to start: {waiting_for}"))
}

/// Every line of a run is logged at its start.
fn select(log: &str, logged: Timestamp, query: &Query) -> Bytes {
    let number = |key| query.get(key).and_then(|value| value.parse::<usize>().ok());
    let since = query.get("sinceTime").and_then(|time| time.parse().ok()).or_else(|| {
        Timestamp::now().checked_sub(SignedDuration::from_secs(query.get("sinceSeconds")?.parse().ok()?)).ok()
    });
    if since.is_some_and(|since| logged < since) {
        return Bytes::new();
    }
    let skipped = number("tailLines").map_or(0, |tail| log.lines().count().saturating_sub(tail));
    let prefix = if is_set(query, "timestamps") { format!("{logged:.9} ") } else { String::new() };
    let mut text: Bytes = log.lines().skip(skipped).map(|line| format!("{prefix}{line}\n")).collect::<String>().into();
    text.truncate(number("limitBytes").unwrap_or(usize::MAX));
    text
}

fn is_set(query: &Query, key: &str) -> bool {
    query.get(key).is_some_and(|value| value == "true")
}
