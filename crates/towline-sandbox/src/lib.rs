//! A throwaway Kubernetes cluster made of ordinary processes on loopback.
//!
//! The control plane is real: etcd, the API server, the controller manager and the scheduler. The node is simulated:
//! it reports what a kubelet, a volume provisioner and a load balancer would, and runs no containers.
//!
//! [`Sandbox::up`] starts a supervisor process, which calls [`Sandbox::serve`]. Every function here blocks, and none
//! prints.

mod api;
mod control_plane;
mod credentials;
mod error;
mod folder;
mod mirror;
mod node;
mod process;
mod programs;
mod sandbox;
mod stand_ins;
mod supervisor;

pub use error::Error;
pub use programs::{DEFAULT_KUBERNETES, Program, Programs};
pub use sandbox::{Cluster, Options, Sandbox, Started, Status};

/// A step that takes long enough to tell the user about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Another process is installing the same programs, or starting or stopping the same sandbox.
    WaitingForAnother,
    #[non_exhaustive]
    Installing {
        package: String,
        installer: String,
    },
    #[non_exhaustive]
    Downloading {
        url: String,
    },
    /// Clearing what a sandbox that died has left.
    Recovering,
    Starting,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::WaitingForAnother => f.write_str("Waiting for another process that is preparing the sandbox"),
            Self::Installing { package, installer } => {
                write!(f, "Installing {package} from conda-forge with {installer} (first time only)")
            }
            Self::Downloading { url } => write!(f, "Downloading {url} (first time only)"),
            Self::Recovering => f.write_str("Clearing away a sandbox that is no longer running"),
            Self::Starting => f.write_str("Starting the sandbox"),
        }
    }
}
