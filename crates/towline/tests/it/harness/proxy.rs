//! A bad network on loopback: a TLS proxy before the real API server that fails the requests a test picks.
//!
//! It speaks HTTP/2 and HTTP/1.1 and streams watches. It does not carry the upgraded connections of exec and forward.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use super::client::{Access, Client, JSON, RUNTIME, crypto};

type Body = UnsyncBoxBody<Bytes, io::Error>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Pass,
    /// Forward after this long.
    Delay(Duration),
    /// Answer with a `Status` of this code. `retry_after` is in seconds.
    Status {
        code: u16,
        retry_after: Option<u32>,
    },
    /// Answer as the server does when another create has updated the quota first.
    QuotaRace,
    /// Cut this request without forwarding it: its stream in HTTP/2, its connection in HTTP/1.1.
    Reset,
    /// Close the whole connection, with every request and watch on it, without forwarding.
    Disconnect,
    /// Forward, wait until the server has answered, then cut as `Reset` does.
    LoseReply,
    /// Neither forward nor answer.
    Hang,
    /// Cut a watch after this long. Other requests pass.
    CutWatchAfter(Duration),
    /// Answer a watch with the event that says its version is too old (410). Other requests pass.
    ExpireWatch,
    /// Answer as `/version` does, with this version of Kubernetes 1.34.
    Version(&'static str),
    /// Forward, and replace some values of the reply's JSON, as this seed picks them. Watches pass.
    Garble(u64),
}

#[derive(Clone, Debug)]
pub struct Seen {
    /// Counts from 0, in order of arrival.
    pub index: usize,
    pub method: String,
    pub path: String,
    /// Percent-decoded.
    pub query: String,
    pub body: Bytes,
    pub time: Instant,
}

impl Seen {
    /// False for dry runs, and for reviews, which are questions sent as POSTs.
    pub fn is_write(&self) -> bool {
        let is_review = self.path.starts_with("/apis/auth") && self.path.ends_with("reviews");
        !matches!(self.method.as_str(), "GET" | "HEAD") && !self.is_dry_run() && !is_review
    }

    pub fn is_dry_run(&self) -> bool {
        self.parameter("dryRun").is_some() || (self.method == "DELETE" && self.json()["dryRun"][0].is_string())
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), Some("true" | "1"))
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Stops when dropped.
pub struct Proxy {
    relay: Arc<Relay>,
    access: Access,
    namespace: String,
    kubeconfig: PathBuf,
    listener: AbortHandle,
}

impl Proxy {
    pub(super) fn start(
        upstream: Client,
        namespace: &str,
        scratch: &Path,
        decide: impl Fn(&Seen) -> Fault + Send + Sync + 'static,
    ) -> Self {
        let (authority, acceptor) = tls();
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let access = Access { server: format!("https://{address}"), authority, token: upstream.access.token.clone() };
        let kubeconfig = scratch.join(format!("proxy-{}", address.port()));
        std::fs::write(&kubeconfig, access.kubeconfig(namespace)).unwrap();

        let (decide, seen, streams) = (Box::new(decide), Mutex::default(), Mutex::new(200));
        let relay = Arc::new(Relay { upstream, decide, seen, streams, panicked: false.into() });
        let serving = relay.clone();
        let listener = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serving.clone().serve(acceptor.clone(), stream));
            }
        });
        Self { relay, access, namespace: namespace.to_owned(), kubeconfig, listener: listener.abort_handle() }
    }

    /// The path of an administrator's kubeconfig that goes through the proxy, for `--kubeconfig`.
    pub fn kubeconfig(&self) -> &str {
        self.kubeconfig.to_str().unwrap()
    }

    /// The same with another token, such as a ServiceAccount's.
    pub fn kubeconfig_with(&self, token: &str) -> String {
        let path = format!("{}-{}", self.kubeconfig(), fastrand::u64(..));
        let access = Access { token: token.to_owned(), ..self.access.clone() };
        std::fs::write(&path, access.kubeconfig(&self.namespace)).unwrap();
        path
    }

    /// Allows only so many streams at once on each HTTP/2 connection from now on.
    pub fn limit_streams(&self, streams: u32) {
        *self.relay.streams.lock().unwrap() = streams;
    }

    /// Every request so far, whatever became of it.
    pub fn requests(&self) -> Vec<Seen> {
        self.relay.seen.lock().unwrap().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
        let panicked = self.relay.panicked.load(Ordering::SeqCst);
        assert!(!panicked || std::thread::panicking(), "the proxy's closure panicked");
    }
}

struct Relay {
    upstream: Client,
    decide: Box<dyn Fn(&Seen) -> Fault + Send + Sync>,
    seen: Mutex<Vec<Seen>>,
    streams: Mutex<u32>,
    panicked: AtomicBool,
}

impl Relay {
    async fn serve(self: Arc<Self>, acceptor: TlsAcceptor, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let Ok(stream) = acceptor.accept(stream).await else { return };
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let disconnect = Arc::new(Notify::new());
        let service = hyper::service::service_fn(|request| self.clone().answer(request, disconnect.clone()));
        let connection = async {
            if is_http2 {
                let streams = *self.streams.lock().unwrap();
                http2::Builder::new(TokioExecutor::new())
                    .max_concurrent_streams(streams)
                    .serve_connection(TokioIo::new(stream), service)
                    .await
            } else {
                http1::Builder::new().serve_connection(TokioIo::new(stream), service).await
            }
        };
        tokio::select! {
            _ = connection => {}
            () = disconnect.notified() => {}
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        disconnect: Arc<Notify>,
    ) -> io::Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let seen = self.note(&head, body.collect().await.map_err(io::Error::other)?.to_bytes());
        let (relay, asked) = (self.clone(), seen.clone());
        let fault = tokio::task::spawn_blocking(move || (relay.decide)(&asked)).await.unwrap_or_else(|_| {
            self.panicked.store(true, Ordering::SeqCst);
            Fault::Reset
        });
        match fault {
            Fault::Delay(delay) => tokio::time::sleep(delay).await,
            Fault::Status { code, retry_after } => return Ok(refusal(code, retry_after)),
            Fault::QuotaRace => {
                let mut status = status(409, "Conflict", "the object has been modified", None);
                status["details"] = json!({"name": "counts", "kind": "resourcequotas"});
                return Ok(whole(Response::builder().status(409), &status));
            }
            Fault::Version(version) => {
                return Ok(whole(Response::builder(), &json!({"major": "1", "minor": "34", "gitVersion": version})));
            }
            Fault::Reset => return Err(cut()),
            Fault::Disconnect => {
                disconnect.notify_one();
                return Err(cut());
            }
            Fault::Hang => std::future::pending().await,
            Fault::ExpireWatch if seen.is_watch() => {
                let object = status(410, "Expired", "too old resource version", None);
                return Ok(whole(Response::builder(), &json!({"type": "ERROR", "object": object})));
            }
            _ => {}
        }
        if matches!(fault, Fault::Garble(_)) {
            head.headers.remove(header::ACCEPT_ENCODING);
        }
        let response = self.forward(head, seen.body.clone()).await?.map(|body| body.map_err(io::Error::other));
        match fault {
            Fault::Garble(seed) if !seen.is_watch() => {
                let status = response.status();
                let bytes = response.into_body().collect().await?.to_bytes();
                let mut reply = serde_json::from_slice(&bytes).unwrap_or_default();
                garble(&mut reply, &mut fastrand::Rng::with_seed(seed));
                Ok(whole(Response::builder().status(status), &reply))
            }
            Fault::LoseReply => Err(cut()),
            Fault::CutWatchAfter(after) if seen.is_watch() => Ok(response.map(|body| {
                let frames = BodyStream::new(body).take_until(tokio::time::sleep(after));
                StreamBody::new(frames.chain(stream::iter([Err(cut())]))).boxed_unsync()
            })),
            _ => Ok(response.map(BodyExt::boxed_unsync)),
        }
    }

    fn note(&self, head: &http::request::Parts, body: Bytes) -> Seen {
        let pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let mut all = self.seen.lock().unwrap();
        let seen = Seen {
            index: all.len(),
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            query: pairs.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("&"),
            body,
            time: Instant::now(),
        };
        all.push(seen.clone());
        seen
    }

    async fn forward(&self, head: http::request::Parts, body: Bytes) -> io::Result<Response<Incoming>> {
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let request = Request::builder().method(head.method).uri(format!("{}{path}", self.upstream.access.server));
        let mut request = request.body(Full::new(body)).map_err(io::Error::other)?;
        *request.headers_mut() = head.headers;
        request.headers_mut().remove(header::HOST);
        let mut response = self.upstream.send(request).await.map_err(io::Error::other)?;
        *response.version_mut() = head.version;
        Ok(response)
    }
}

fn garble(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        _ if random.u8(..25) == 0 => {
            let odd = [
                json!(null),
                json!(""),
                json!("é\u{0}/ ,="),
                json!(-1),
                json!(u64::MAX),
                json!(1.5),
                json!([[]]),
                json!({}),
            ];
            *value = random.choice(odd).unwrap();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| garble(item, random)),
        Value::Object(map) => map.values_mut().for_each(|item| garble(item, random)),
        _ => {}
    }
}

fn cut() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

fn refusal(code: u16, retry_after: Option<u32>) -> Response<Body> {
    let reason = match code {
        410 => "Expired".to_owned(),
        422 => "Invalid".to_owned(),
        500 => "InternalError".to_owned(),
        504 => "Timeout".to_owned(),
        _ => StatusCode::from_u16(code).unwrap().canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let mut response = Response::builder().status(code);
    if let Some(seconds) = retry_after {
        response = response.header(header::RETRY_AFTER, seconds);
    }
    whole(response, &status(code, &reason, "injected by the test's proxy", retry_after))
}

fn status(code: u16, reason: &str, message: &str, retry_after: Option<u32>) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
        "details": retry_after.map_or_else(|| json!({}), |seconds| json!({"retryAfterSeconds": seconds})),
    })
}

fn whole(response: http::response::Builder, body: &Value) -> Response<Body> {
    let body = Full::from(format!("{body}\n")).map_err(|never| match never {}).boxed_unsync();
    response.header(header::CONTENT_TYPE, JSON).body(body).unwrap()
}

/// A certificate in PEM for clients to trust, and the server's side of it.
fn tls() -> (Vec<u8>, TlsAcceptor) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let builder = rustls::ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().unwrap();
    let mut config = builder.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    (made.cert.pem().into(), TlsAcceptor::from(Arc::new(config)))
}
