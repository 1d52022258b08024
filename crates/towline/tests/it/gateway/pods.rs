//! Stands for the containers that the sandbox does not run: a web server on the address of each pod.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Response;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

use crate::harness::{Objects, RUNTIME};

pub const PORT: u16 = 8080;

/// The image tag whose pods are ready, yet answer 500.
pub const BROKEN: &str = "broken";

/// The sandbox acts on neither probes nor `preStop`. So a pod is unready until its server listens, and once deleted it
/// stays for as long as the default `preStop`.
pub const ANNOTATIONS: &str = "{sandbox.towline/probe: fail, sandbox.towline/linger: 5s}";

/// Serves the pods of one namespace until it is dropped.
pub struct Pods {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Pods {
    pub fn serve(objects: Objects) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut servers = HashMap::new();
            while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                follow(&objects, &mut servers);
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Pods {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        self.thread.take().map(JoinHandle::join);
    }
}

/// `servers` are by their pods' names.
fn follow(objects: &Objects, servers: &mut HashMap<String, Server>) {
    let pods = objects.list("Pod", "");
    servers.retain(|name, _| pods.iter().any(|pod| pod["metadata"]["name"] == *name));
    for pod in pods.iter().filter(|pod| pod["status"]["phase"] == "Running") {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
        match servers.get_mut(name) {
            None if !is_deleted => {
                servers.insert(name.to_owned(), Server::start(pod));
                let probe_passes = json!({"metadata": {"annotations": {"sandbox.towline/probe": null}}});
                objects.edit(&format!("Pod/{name}"), "test", probe_passes);
            }
            Some(server) if is_deleted => server.stop_after(pre_stop(pod)),
            _ => {}
        }
    }
}

/// Read from the pod, so that one that has lost its pause drops requests here as it would on a node.
fn pre_stop(pod: &Value) -> Duration {
    Duration::from_secs(pod["spec"]["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"].as_u64().unwrap_or(0))
}

struct Server {
    task: AbortHandle,
    told_to_stop: Option<Instant>,
}

impl Server {
    fn start(pod: &Value) -> Self {
        let (_, version) = pod["spec"]["containers"][0]["image"].as_str().unwrap().rsplit_once(':').unwrap();
        let app = Arc::new(App { version: version.to_owned(), requests: AtomicU64::new(0) });
        let listener = RUNTIME.block_on(TcpListener::bind((pod["status"]["podIP"].as_str().unwrap(), PORT))).unwrap();
        let task = RUNTIME.spawn(async move {
            // Owned by this task, so that open connections end with it, as they do with a process.
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let app = app.clone();
                let service = service_fn(move |request| {
                    std::future::ready(Ok::<_, Infallible>(app.answer(request.uri().path())))
                });
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Self { task: task.abort_handle(), told_to_stop: None }
    }

    /// The pause counts from the first call.
    fn stop_after(&mut self, pause: Duration) {
        if self.told_to_stop.get_or_insert_with(Instant::now).elapsed() >= pause {
            self.task.abort();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct App {
    version: String,
    requests: AtomicU64,
}

impl App {
    fn answer(&self, path: &str) -> Response<Full<Bytes>> {
        let is_broken = self.version == BROKEN;
        let (status, body) = if path == "/metrics" {
            let requests = self.requests.load(Ordering::Relaxed);
            let errors = if is_broken { requests } else { 0 };
            (200, format!("http_requests {requests}\nhttp_errors {errors}\n"))
        } else {
            self.requests.fetch_add(1, Ordering::Relaxed);
            (if is_broken { 500 } else { 200 }, self.version.clone())
        };
        Response::builder().status(status).header("content-type", "text/plain").body(body.into()).unwrap()
    }
}
