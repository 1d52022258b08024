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
mod order;
mod process;
mod programs;
mod progress;
mod sandbox;
mod stand_ins;
mod supervisor;

pub use error::Error;
pub use order::{Cluster, Options};
pub use programs::{DEFAULT_KUBERNETES, Program, Programs};
pub use progress::Progress;
pub use sandbox::{Sandbox, Started, Status};
