//! What is read of the cluster before anything is rendered: which one it is, what it serves, and the app's record.

use towline_render::{Diagnostic, Header};

use super::format::Record;
use super::store::{Store, Stored};
use crate::cluster::{Api, Cluster, Collection, Discovery};
use crate::object::{AppId, Meta};
use crate::report::{ClusterInfo, Error};

pub(crate) struct Baseline {
    pub app: AppId,
    pub cluster: ClusterInfo,
    pub discovery: Discovery,
    pub stored: Option<Stored>,
    /// The environment that the cluster's copy of the record still names.
    pub renamed_from: Option<String>,
}

impl Baseline {
    /// Takes one round trip.
    pub async fn read(api: &Api, header: &Header) -> Result<Self, Error> {
        let app = app_id(&api.cluster, header)?;
        let (discovery, cluster, stored) =
            futures::join!(Discovery::read(api), identify(api, header), read_record(api, &app, header));
        Ok(Self { discovery: discovery?, cluster: cluster?, stored: stored?, app, renamed_from: None })
    }

    /// As if the record named the header's environment already.
    pub async fn read_renaming(api: &Api, header: &Header) -> Result<Self, Error> {
        let mut unnamed = header.clone();
        unnamed.environment = None;
        let mut baseline = Self::read(api, &unnamed).await?;
        if let Some(Stored { record, .. }) = &mut baseline.stored {
            let old = std::mem::replace(&mut record.declaration.environment, header.environment.clone());
            baseline.renamed_from = old.filter(|old| Some(old) != header.environment.as_ref());
        }
        Ok(baseline)
    }

    pub fn record(&self) -> Option<&Record> {
        self.stored.as_ref().map(|stored| &stored.record)
    }

    pub fn require_record(&self) -> Result<&Record, Error> {
        self.record().ok_or_else(|| no_such_app(&self.app))
    }

    /// Files that name no environment are not those of the one that was delivered. Without files, none need be named.
    pub fn check_files(&self, header: &Header) -> Result<(), Diagnostic> {
        self.record().map_or(Ok(()), |record| check_environment(&self.app, record, header.environment.as_ref()))
    }
}

pub(crate) fn app_id(cluster: &Cluster, header: &Header) -> Result<AppId, Diagnostic> {
    AppId::new(&header.app, header.namespace.as_deref().unwrap_or(cluster.default_namespace()))
}

pub(super) fn no_such_app(app: &AppId) -> Error {
    Error::NoSuchApp { app: app.name.clone(), namespace: app.namespace.clone() }
}

/// The app's record, if it has one. That of another environment than the header names is refused.
pub(crate) async fn read_record(api: &Api, app: &AppId, header: &Header) -> Result<Option<Stored>, Error> {
    let stored = Store::new(api, app).read().await?;
    if let (Some(stored), Some(environment)) = (&stored, &header.environment) {
        check_environment(app, &stored.record, Some(environment))?;
    }
    Ok(stored)
}

/// Two environments that share a namespace by mistake would prune each other's objects.
fn check_environment(app: &AppId, record: &Record, given: Option<&String>) -> Result<(), Diagnostic> {
    let Some(recorded) = record.declaration.environment.as_ref().filter(|recorded| Some(*recorded) != given) else {
        return Ok(());
    };
    let this = given.map_or("no environment".into(), |given| format!("`{given}`"));
    Err(Diagnostic::new(format!("app {app} was delivered as environment `{recorded}`, and this run is for {this}"))
        .hint("check the environment, the namespace and the context; if it has a new name, apply with --rename-environment"))
}

/// As [`identify`], without a request where the header is pinned to no cluster.
pub(crate) async fn check_pin(api: &Api, header: &Header) -> Result<(), Error> {
    if header.cluster_id.is_some() { identify(api, header).await.map(drop) } else { Ok(()) }
}

/// Which cluster this is. An environment that is pinned to another, or to one that cannot be told, is refused.
pub(crate) async fn identify(api: &Api, header: &Header) -> Result<ClusterInfo, Error> {
    let id = match api.get(&Collection::namespaces(), "kube-system").await {
        Err(error) if error.is_forbidden() && header.cluster_id.is_none() => None,
        result => result?.map(|namespace| namespace.uid().to_owned()),
    };
    if let Some(pinned) = header.cluster_id.as_ref().filter(|pinned| id.as_ref() != Some(pinned)) {
        let this = id.as_deref().unwrap_or("unknown");
        let message = format!("the environment is pinned to cluster {pinned}, and this is cluster {this}");
        return Err(Diagnostic::new(message).hint("choose that cluster's context, or correct `cluster.id`").into());
    }
    Ok(ClusterInfo { context: api.cluster.context().map(Into::into), server: api.cluster.server(), id })
}
