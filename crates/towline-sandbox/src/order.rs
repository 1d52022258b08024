//! What the supervisor is asked for and what it answers. Both travel as files in the sandbox's folder.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const SUPERVISOR: &str = "supervisor";
pub(crate) const ORDER_FILE: &str = "order.json";
pub(crate) const PROCESSES_FILE: &str = "processes.json";
/// Appears when the cluster is ready.
pub(crate) const CLUSTER_FILE: &str = "cluster.json";
pub(crate) const FAILURE_FILE: &str = "failure.json";

/// How a new sandbox is set up. One that already runs stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// Leave out the stand-ins for the Gateway API and cert-manager.
    pub bare: bool,
    /// Log each request of the kubeconfig's user or of a ServiceAccount to [`Cluster::audit_log`].
    pub audit: bool,
    /// How long a deleted pod stays, unless its annotation says otherwise.
    pub linger: Duration,
    /// Stop and remove the sandbox when [`Started`](crate::Started) is dropped or this process ends, however it ends.
    pub tethered: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { bare: false, audit: false, linger: Duration::from_millis(200), tethered: false }
    }
}

/// A sandbox that is ready for requests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cluster {
    pub kubeconfig: PathBuf,
    pub server: String,
    /// The version that the API server reports.
    pub kubernetes: String,
    pub bare: bool,
    /// Holds each program's log, and is removed with the sandbox.
    pub folder: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit_log: Option<PathBuf>,
}

/// What `up` asks of the supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub options: Options,
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub scheduler: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub message: String,
    pub details: Vec<String>,
}
