//! The Warning events that a kubelet records about a pod in trouble.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::container::{Container, Role, State};
use super::registration::NODE;
use super::status::{long_name, pull_error};
use crate::api::{self, Api, stamp};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Warning {
    reason: &'static str,
    message: String,
    field: Option<String>,
}

impl Warning {
    pub fn failed_mount(message: &str) -> Self {
        Self { reason: "FailedMount", message: message.to_owned(), field: None }
    }

    pub fn about(pod: &Value, container: &Container) -> Vec<Self> {
        let Container { name, image, .. } = container;
        let list = if container.role == Role::Main { "containers" } else { "initContainers" };
        let warning = |reason, message| Self { reason, message, field: Some(format!("spec.{list}{{{name}}}")) };
        match &container.state {
            State::PullFailed => vec![
                warning("Failed", format!("Failed to pull image \"{image}\": {}", pull_error(image))),
                warning("Failed", "Error: ErrImagePull".into()),
            ],
            State::PullBackOff => vec![warning("Failed", "Error: ImagePullBackOff".into())],
            State::Misconfigured(problem) => vec![warning("Failed", format!("Error: {problem}"))],
            State::CrashBackOff(_) => {
                let message = format!("Back-off restarting failed container {name} in pod {}", long_name(pod));
                vec![warning("BackOff", message)]
            }
            State::Running { .. } if container.script.probe_fails => {
                vec![warning("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503".into())]
            }
            _ => Vec::new(),
        }
    }
}

/// One pod's events. A warning that lasts raises its event's count, ever less often.
#[derive(Default)]
pub(super) struct Recorder(HashMap<Warning, Series>);

struct Series {
    name: String,
    count: u32,
    first: Timestamp,
    repeat: Timestamp,
}

impl Recorder {
    /// Records the warnings that are due, and says when the next one is.
    pub async fn record(
        &mut self,
        api: &Api,
        pod: &Value,
        warnings: Vec<Warning>,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let mut repeats = Vec::new();
        for warning in warnings {
            let name = format!("{}.{}", api::uid(pod), self.0.len());
            let series = self.0.entry(warning.clone()).or_insert(Series { name, count: 0, first: now, repeat: now });
            if series.repeat <= now {
                series.count += 1;
                series.repeat =
                    now.checked_add(Duration::from_secs(1 << series.count.min(8))).unwrap_or(Timestamp::MAX);
                let events = format!("/api/v1/namespaces/{}/events", api::namespace(pod));
                let event = event(pod, &warning, series, now);
                // Like a kubelet, we drop an event that cannot be written, as in a namespace that is being deleted.
                if series.count == 1 || api.merge(&format!("{events}/{}", series.name), &event).await.is_err() {
                    let _ = api.ensure(&events, &event).await;
                }
            }
            repeats.push(series.repeat);
        }
        repeats.into_iter().min()
    }
}

fn event(pod: &Value, warning: &Warning, series: &Series, now: Timestamp) -> Value {
    json!({
        "metadata": {"name": series.name},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": api::namespace(pod),
            "name": api::name(pod),
            "uid": api::uid(pod),
            "fieldPath": warning.field,
        },
        "type": "Warning",
        "reason": warning.reason,
        "message": warning.message,
        "count": series.count,
        "firstTimestamp": stamp(series.first),
        "lastTimestamp": stamp(now),
        "source": {"component": "kubelet", "host": NODE},
        "reportingComponent": "kubelet",
        "reportingInstance": NODE,
    })
}
