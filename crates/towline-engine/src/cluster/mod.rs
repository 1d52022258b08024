//! The connection to an API server, and requests that survive a bad network.

mod api;
mod client;
mod connect;
mod credentials;
mod discovery;
mod guardian;
mod kubeconfig;
mod named;
mod owners;
mod pod_query;
mod pods;
mod relay;
mod resource;
mod route;
mod run;
mod share;
mod throttle;
mod transport;
mod watch;
mod web;

pub(crate) use self::api::{Commit, Expect, Filter, Listed, Precondition, Propagation};
pub(crate) use self::client::root_cause;
pub use self::connect::{Cluster, Connection};
pub(crate) use self::discovery::{Discovery, Lookup, once_discovery_agrees};
pub(crate) use self::guardian::Guardian;
pub(crate) use self::pod_query::{PodQuery, is_pod_of};
pub(crate) use self::relay::Relay;
pub(crate) use self::resource::{Collection, Resource};
pub(crate) use self::route::{Route, is_loopback};
pub(crate) use self::run::{Api, Author, Deadline, Digests, WriteGate};
pub(crate) use self::share::{SharedKubeconfig, clear_cluster_variables};
pub(crate) use self::throttle::MOST_IN_FLIGHT;
pub(crate) use self::watch::{WatchEvent, Watcher};
pub(crate) use self::web::Trust;
