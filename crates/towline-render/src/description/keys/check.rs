//! Checks.

use crate::description::decode::*;
use crate::description::scalars::*;

keys! {
    /// A test of the running app. It has one of `http`, `run`, `job` and `prometheus`.
    struct ReleaseCheck {
        /// `false` drops this entry, from `verify` too.
        enabled: Option<bool>,
        /// A request that must get the expected answer.
        http: Option<At<HttpCheck>>,
        /// A program that must exit with 0. No shell reads its arguments.
        run: Vec<String>,
        /// The workload to run it in. Default: this machine.
        r#in: Option<At<String>>,
        /// The container to run it in.
        container: Option<Label>,
        /// A Job of the app that must succeed. It then runs only as this check.
        job: Option<At<String>>,
        /// A query whose values must be within bounds.
        prometheus: Option<At<PrometheusCheck>>,
        /// The workloads whose pods `${check.pods}` names. Default: that of `in`, or else all that keep running.
        judges: Only<At<String>>,
        /// How long it may take. Default: 30s for `http`, 2m for `prometheus`, and otherwise the run's deadline.
        timeout: Option<Timeout>,
    }

    struct Server {
        /// A Service or a workload, whose pods are reached through the API server.
        to: Option<At<String>>,
        /// The namespace of a Service that is not the app's.
        namespace: Option<Label>,
        /// The name or number of a port of `to`. Default: the first.
        port: Option<String>,
        /// An address that this machine can reach, in place of `to`.
        url: Option<At<String>>,
        /// Added to the address. Default: `/`.
        path: Option<UrlPath>,
        /// Headers of the request. With `url` they need HTTPS, except on loopback.
        headers: Named<String>,
    }

    /// A GET request, and the answer that it must get.
    struct HttpCheck [server: Server] {
        /// Default: any from 200 to 299.
        status: Option<At<u32>>,
        /// Text that the body must have.
        contains: Option<At<String>>,
    }

    /// A query to Prometheus, or to a server with its API.
    struct PrometheusCheck [server: Server] {
        /// Each series of its result is judged.
        query: Option<At<String>>,
        /// The lowest value that passes.
        min: Option<Number>,
        /// The highest value that passes.
        max: Option<Number>,
        /// How much data there must be before the query is judged.
        sample: Option<At<Sample>>,
    }

    /// A query that counts the data behind another.
    struct Sample {
        /// Such as the number of requests.
        query: Option<At<String>>,
        /// The check waits until each series has reached this.
        min: Option<Number>,
    }
}
