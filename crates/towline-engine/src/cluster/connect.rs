//! A cluster that requests can be sent to, with credentials that are renewed as they expire.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use kube::{Client, Config};
use tokio::sync::{Mutex, Semaphore};
use towline_render::Diagnostic;

use super::client::{Clients, Lane, root_cause};
use super::credentials::Credentials;
use super::kubeconfig;
use super::route::Route;
use super::throttle::Throttle;
use crate::report::Error;

/// A server allows 100 streams on one HTTP/2 connection. Watches hold theirs, and must not starve requests.
const SHARED_WATCHES: usize = 24;
/// Enough for the few renders of one chart.
const LENT_FOR: SignedDuration = SignedDuration::from_secs(30);

/// Which cluster to reach, and as whom. The default finds it as kubectl does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Connection {
    /// Read this file instead of `KUBECONFIG` or `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// Use this context instead of the kubeconfig's current one.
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
    route: Route,
    context: Option<String>,
    default_namespace: String,
    login: Arc<Mutex<Login>>,
    pub throttle: Throttle,
    pub shared_watches: Arc<Semaphore>,
    /// A request went unanswered beside shared watches, so none shares their connection until they have ended.
    is_crowded: AtomicBool,
    /// Until the server has answered once, a failure means a wrong address rather than a passing fault.
    pub has_answered: AtomicBool,
    /// The `Date` of the latest reply in seconds since 1970, or 0.
    pub server_time: AtomicI64,
}

#[derive(Default)]
struct Login {
    /// Counts how often the credentials were fetched.
    generation: u64,
    clients: Option<Clients>,
    expires: Option<Timestamp>,
    /// What the clients log in with.
    user: Option<AuthInfo>,
}

impl Cluster {
    /// Reads the settings. No request is sent yet.
    ///
    /// # Errors
    /// [`Error::Input`] if there is no kubeconfig, or its context or proxy cannot be used.
    pub async fn connect(connection: &Connection) -> Result<Self, Error> {
        Self::with_files(connection, &kubeconfig::Files::read(connection)?)
    }

    /// As [`Self::connect`] for each. Files are read once, and equal connections give one cluster.
    ///
    /// # Errors
    /// The first of [`Self::connect`].
    pub async fn connect_each(connections: &[Connection]) -> Result<Vec<Self>, Error> {
        let (mut files, mut clusters) = (HashMap::new(), Vec::<Self>::new());
        for connection in connections {
            let files = match files.entry(&connection.kubeconfig) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(kubeconfig::Files::read(connection)?),
            };
            let same = connections.iter().zip(&clusters).find(|(other, _)| *other == connection);
            clusters.push(same.map_or_else(|| Self::with_files(connection, files), |(_, same)| Ok(same.clone()))?);
        }
        Ok(clusters)
    }

    fn with_files(connection: &Connection, files: &kubeconfig::Files) -> Result<Self, Error> {
        let (mut config, context) = files.select(connection)?;
        if connection.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&connection.impersonate);
        }
        let route = match &config.proxy_url {
            Some(proxy) => Route::through(&proxy.to_string(), "`proxy-url`", &config.cluster_url),
            None => Route::from_env(&config.cluster_url),
        };
        let route = route.map_err(|problem| Diagnostic::new(problem).hint("correct it, or remove it"))?;
        let default_namespace = config.default_namespace.clone();
        Ok(Self(Arc::new(Shared { config: Some(config), route, context, ..Shared::new(default_namespace, None) })))
    }

    /// Sends everything through the caller's client.
    pub fn from_client(client: Client) -> Self {
        Self(Arc::new(Shared::new(client.default_namespace().into(), Some(Clients::of_caller(client)))))
    }

    /// The kubeconfig context in use, if there is one.
    pub fn context(&self) -> Option<&str> {
        self.0.context.as_deref()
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
    pub(crate) fn server_time(&self) -> Option<Timestamp> {
        let seconds = self.0.server_time.load(Ordering::Relaxed);
        Timestamp::from_second(seconds).ok().filter(|_| seconds != 0)
    }

    /// A client, and the generation of its credentials.
    pub(super) async fn client(&self, lane: Lane) -> Result<(Client, u64), String> {
        let mut login = self.0.login.clone().lock_owned().await;
        let has_expired = login.expires.is_some_and(|expires| expires <= Timestamp::now());
        if let Some(clients) = login.clients.as_ref().filter(|_| !has_expired) {
            return Ok((clients.on(lane), login.generation));
        }
        let (config, route) = (self.0.config.clone().ok_or("the client cannot be built again")?, self.0.route.clone());
        // In a task, since a login in a browser must outlast the request that happened to begin it.
        let renewal = tokio::spawn(async move {
            let credentials = Credentials::fetch(config.auth_info.clone()).await?;
            let clients = Clients::build(config, &route, &credentials).map_err(|error| root_cause(&*error))?;
            let (client, generation) = (clients.on(lane), login.generation + 1);
            let (expires, user) = (credentials.expires, Some(credentials.as_user()));
            *login = Login { generation, clients: Some(clients), expires, user };
            Ok((client, generation))
        });
        renewal.await.map_err(|error| error.to_string())?
    }

    /// The answer of the user's credential plugin, if there is one and it holds for long enough to be lent.
    pub(super) async fn plugin_answer(&self) -> Option<AuthInfo> {
        self.0.config.as_ref()?.auth_info.exec.as_ref()?;
        let login = self.0.login.lock().await;
        let lasts = login.expires.is_none_or(|expires| expires.duration_since(Timestamp::now()) > LENT_FOR);
        login.user.clone().filter(|_| lasts && login.clients.is_some())
    }

    /// The lane for a request that would share the connection. `was_unanswered` if its last attempt timed out.
    ///
    /// A server may allow so few streams that watches take them all, and the client then queues requests without a word.
    pub(super) fn shared_lane(&self, was_unanswered: bool) -> Lane {
        let has_watches = self.0.shared_watches.available_permits() < SHARED_WATCHES;
        if was_unanswered || !has_watches {
            self.0.is_crowded.store(has_watches, Ordering::Relaxed);
        }
        if was_unanswered || self.0.is_crowded.load(Ordering::Relaxed) { Lane::Dedicated } else { Lane::Multiplexed }
    }

    /// Makes the next request fetch credentials anew. Requests that were refused together cause one fetch.
    pub(super) async fn forget_credentials(&self, generation: u64) {
        let mut login = self.0.login.lock().await;
        if login.generation == generation && self.0.config.is_some() {
            login.clients = None;
        }
    }
}

impl Shared {
    fn new(default_namespace: String, clients: Option<Clients>) -> Self {
        Self {
            config: None,
            route: Route::default(),
            context: None,
            default_namespace,
            login: Arc::new(Mutex::new(Login { clients, ..Login::default() })),
            throttle: Throttle::default(),
            shared_watches: Arc::new(Semaphore::new(SHARED_WATCHES)),
            is_crowded: AtomicBool::new(false),
            has_answered: AtomicBool::new(false),
            server_time: AtomicI64::new(0),
        }
    }
}
