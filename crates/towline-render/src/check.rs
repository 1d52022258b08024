//! The checks of an app, as the engine runs them and a revision stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Command, Place};

/// Stays in a query or an argument until the check runs, and the pods are known.
pub const CHECK_PODS: &str = "${check.pods}";

/// Its address, headers and queries may hold secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// Its key under `checks`.
    pub name: String,
    /// What it does.
    pub test: Test,
    /// `verify` lists it. Such checks come first, in that order.
    pub verifies: bool,
    /// Targets. Empty for all workloads that keep running.
    pub judges: Vec<String>,
    /// `None` for the run's deadline.
    pub timeout_seconds: Option<u64>,
    /// For messages.
    pub place: Option<Place>,
}

/// What a check does.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Test {
    /// Sends a GET request.
    Http(HttpTest),
    /// Runs this command's `run`.
    Run(Command),
    /// Runs a copy of the Job of this name.
    Job(String),
    /// Asks for metrics.
    Prometheus(MetricTest),
}

/// A request, and what its answer must be.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HttpTest {
    /// Who is asked.
    pub server: Server,
    /// `None` for any success.
    pub status: Option<u16>,
    /// Text that the body must have.
    pub contains: Option<String>,
}

/// A query, and the bounds of its values.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MetricTest {
    /// Who is asked.
    pub server: Server,
    /// In PromQL.
    pub query: String,
    /// The lowest value that passes.
    pub min: Option<f64>,
    /// The highest.
    pub max: Option<f64>,
    /// A second query, and the value that it must reach first.
    pub sample: Option<(String, f64)>,
}

/// Where requests go.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// How it is reached.
    pub address: Address,
    /// Empty, or beginning with a slash.
    pub path: String,
    /// Sent with each request.
    pub headers: BTreeMap<String, String>,
}

/// How a server is reached.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Address {
    /// From this machine.
    Url(String),
    /// Through the API server, at the pods behind a Service.
    Service {
        /// The Service's.
        name: String,
        /// `None` for the home namespace.
        namespace: Option<String>,
        /// A name or a number. `None` for the first.
        port: Option<String>,
    },
    /// The same for the pods of one of the app's workloads.
    Workload {
        /// As `Kind/name`.
        target: String,
        /// One of its containers' ports.
        port: Option<String>,
    },
}
