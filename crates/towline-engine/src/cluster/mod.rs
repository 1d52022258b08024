//! The connection to an API server, and requests that survive a bad network.

mod api;
mod client;
mod connect;
mod credentials;
mod discovery;
mod kubeconfig;
mod lend;
mod pods;
mod reply;
mod resource;
mod throttle;
mod transport;
mod watch;

pub(crate) use self::api::{Commit, Filter, Listed, Precondition, Propagation};
pub use self::connect::{Cluster, Connection};
pub(crate) use self::discovery::{Discovery, Lookup, once_discovery_agrees};
pub(crate) use self::lend::Lent;
pub use self::reply::{Cause, Refusal, RequestError};
pub(crate) use self::reply::{FieldCause, Result, root_cause};
pub(crate) use self::resource::{Collection, Resource};
pub(crate) use self::throttle::MOST as MOST_IN_FLIGHT;
pub(crate) use self::transport::{Api, Deadline, WriteGate};
pub(crate) use self::watch::{Update, Watcher};
