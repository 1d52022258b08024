//! From a kubeconfig, or the pod's own account, to clients.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt as _;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tokio::sync::{Mutex, Semaphore};
use towline_render::Diagnostic;

use super::reply::root_cause;
use super::throttle::Throttle;
use crate::Error;

/// A server allows 100 streams on one HTTP/2 connection. Watches hold theirs, and must not starve requests.
const SHARED_WATCHES: usize = 24;

/// Which cluster to reach, and as whom. The default finds it as kubectl does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Connection {
    /// Read this file instead of `KUBECONFIG` or `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Act as this user.
    pub impersonate: Option<String>,
}

/// A cluster that requests can be sent to. Clones share their connections.
#[derive(Clone)]
pub struct Cluster(pub(super) Arc<Shared>);

pub(super) struct Shared {
    /// Absent for a caller's client, which cannot be built again.
    pub config: Option<Config>,
    connection: Connection,
    default_namespace: String,
    clients: Mutex<Clients>,
    pub throttle: Throttle,
    pub shared_watches: Arc<Semaphore>,
    /// Until the server has answered once, a failure means a wrong address rather than a bad moment.
    pub has_answered: AtomicBool,
    /// The `Date` of the latest reply in seconds since 1970, or 0.
    pub server_time: AtomicI64,
}

#[derive(Default)]
struct Clients {
    /// Counts how often the credentials were fetched anew.
    generation: u64,
    multiplexed: Option<Client>,
    dedicated: Option<Client>,
}

/// How a request travels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    /// Over one HTTP/2 connection where the server allows it, which saves a handshake for each request in flight.
    Multiplexed,
    /// Over an HTTP/1.1 connection of its own, which WebSockets need.
    Dedicated,
}

impl Cluster {
    /// Reads the settings. No request is sent yet.
    pub async fn connect(connection: &Connection) -> Result<Self, Error> {
        let (mut config, context) = read_config(connection).await?;
        // Its retries wait for minutes in silence; ours are visible and end at the deadline.
        config.default_retry = false;
        config.disable_compression = false;
        if connection.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&connection.impersonate);
        }
        let namespace = config.default_namespace.clone();
        Ok(Self::new(Some(config), Connection { context, ..connection.clone() }, namespace, Clients::default()))
    }

    /// Sends everything through the caller's client.
    pub fn from_client(client: Client) -> Self {
        let namespace = client.default_namespace().to_owned();
        let clients = Clients { generation: 0, multiplexed: Some(client.clone()), dedicated: Some(client) };
        Self::new(None, Connection::default(), namespace, clients)
    }

    fn new(config: Option<Config>, connection: Connection, default_namespace: String, clients: Clients) -> Self {
        Self(Arc::new(Shared {
            config,
            connection,
            default_namespace,
            clients: Mutex::new(clients),
            throttle: Throttle::default(),
            shared_watches: Arc::new(Semaphore::new(SHARED_WATCHES)),
            has_answered: AtomicBool::new(false),
            server_time: AtomicI64::new(0),
        }))
    }

    /// The kubeconfig context in use, if there is one.
    pub fn context(&self) -> Option<&str> {
        self.0.connection.context.as_deref()
    }

    /// The server's address, unless the client is the caller's.
    pub fn server(&self) -> Option<String> {
        let url = &self.0.config.as_ref()?.cluster_url;
        let authority = url.authority()?.as_str();
        let host = authority.rsplit_once('@').map_or(authority, |(_credentials, host)| host);
        Some(format!("{}://{host}{}", url.scheme_str()?, url.path().trim_end_matches('/')))
    }

    /// The home of an app that names none.
    pub fn default_namespace(&self) -> &str {
        &self.0.default_namespace
    }

    /// What the server's clock showed at its latest reply.
    pub(crate) fn server_time(&self) -> Option<jiff::Timestamp> {
        let seconds = self.0.server_time.load(Ordering::Relaxed);
        jiff::Timestamp::from_second(seconds).ok().filter(|_| seconds != 0)
    }

    /// A client, and the generation of its credentials.
    pub(super) async fn client(&self, lane: Lane) -> Result<(Client, u64), String> {
        let mut clients = self.0.clients.lock().await;
        let generation = clients.generation;
        let slot = if lane == Lane::Multiplexed { &mut clients.multiplexed } else { &mut clients.dedicated };
        if let Some(client) = slot {
            return Ok((client.clone(), generation));
        }
        let config = self.0.config.clone().ok_or("the client cannot be built again")?;
        // A credential plugin blocks for as long as it runs.
        let built = tokio::task::spawn_blocking(move || build_client(config, lane)).await;
        let client = built.map_err(|error| error.to_string())?.map_err(|error| describe_client_error(&error))?;
        Ok((slot.insert(client).clone(), generation))
    }

    /// Makes the next request fetch credentials anew. Requests that were refused together cause one fetch.
    pub(super) async fn forget_credentials(&self, generation: u64) {
        let mut clients = self.0.clients.lock().await;
        if clients.generation == generation && self.0.config.is_some() {
            *clients = Clients { generation: generation + 1, ..Clients::default() };
        }
    }
}

async fn read_config(connection: &Connection) -> Result<(Config, Option<String>), Diagnostic> {
    let kubeconfig = match connection.kubeconfig.as_ref().map_or_else(read_kubeconfigs, Kubeconfig::read_from) {
        Ok(kubeconfig) => kubeconfig,
        Err(error) => {
            let is_inferred = connection.kubeconfig.is_none() && connection.context.is_none();
            let is_absent = matches!(error, KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath);
            let in_cluster = (is_inferred && is_absent).then(Config::incluster).and_then(Result::ok);
            return in_cluster.map(|config| (config, None)).ok_or_else(|| describe_config_error(&error));
        }
    };
    let context = connection.context.clone().or_else(|| kubeconfig.current_context.clone());
    let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
    if let Some(context) = context.as_ref().filter(|context| !known.contains(context)) {
        return Err(Diagnostic::new(format!("the kubeconfig has no context `{context}`"))
            .hint(format!("choose one of: {}", known.join(", "))));
    }
    let options = KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
    Ok((config.map_err(|error| describe_config_error(&error))?, context))
}

/// As kubectl does, passes over the files in `KUBECONFIG` that do not exist.
fn read_kubeconfigs() -> Result<Kubeconfig, KubeconfigError> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut present = std::env::split_paths(&listed).filter(|path| path.exists()).map(Kubeconfig::read_from);
    let first = present.next().unwrap_or_else(Kubeconfig::read)?;
    present.try_fold(first, |merged, next| merged.merge(next?))
}

fn describe_config_error(error: &KubeconfigError) -> Diagnostic {
    let cause = match error {
        KubeconfigError::ReadConfig(cause, path) => format!("cannot read {}: {cause}", path.display()),
        // The parser's message quotes the file, which holds credentials.
        KubeconfigError::Parse(_) => "the kubeconfig is not valid YAML of that form".into(),
        other => other.to_string(),
    };
    Diagnostic::new(format!("no cluster to connect to: {cause}"))
        .hint("name a kubeconfig with KUBECONFIG or --kubeconfig, or try a local cluster with --sandbox")
}

pub(super) fn describe_client_error(error: &kube::Error) -> String {
    match error {
        // The library's own message would print the plugin's output and environment.
        kube::Error::Auth(kube::client::AuthError::AuthExecRun { out, .. }) => {
            format!("the credential plugin failed ({}): {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
        }
        kube::Error::Auth(kube::client::AuthError::AuthExecStart(cause)) => {
            format!("the credential plugin cannot be started: {cause}")
        }
        kube::Error::Auth(kube::client::AuthError::AuthExecParse(_)) => {
            "the credential plugin's output is no ExecCredential".into()
        }
        other => root_cause(other),
    }
}

fn build_client(config: Config, lane: Lane) -> Result<Client, kube::Error> {
    if lane == Lane::Dedicated || config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let auth = config.auth_layer()?;
    let mut tls_settings = config.clone();
    if auth.is_some() {
        // The plugin gave a token; asking for the TLS settings would run it again in search of a certificate.
        tls_settings.auth_info.exec = None;
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));
    let mut tls = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(tls_settings.rustls_client_config()?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|error| kube::Error::Service(Box::new(error)))?;
        tls = tls.with_server_name_resolver(hyper_rustls::FixedServerNameResolver::new(name));
    }
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        // All requests share the connection, so a silently dead one must be found well within the lock's lease.
        .http2_keep_alive_interval(Duration::from_secs(3))
        .http2_keep_alive_timeout(Duration::from_secs(10))
        .build::<_, kube::client::Body>(tls.enable_all_versions().wrap_connector(tcp));
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(tower_http::decompression::DecompressionLayer::new())
        .option_layer(auth)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
