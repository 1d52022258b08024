//! Turns a bad assessment into a failure that names the cause.

use serde_json::Value;
use towline_render::ObjectId;
use towline_render::internal::counted;

use super::judge::Assessment;
use crate::cluster::{Api, Collection, Filter, Resource};
use crate::object::{Meta, State, kinds};
use crate::report::Failure;

const LOG_LINES: usize = 10;
const EVENTS: usize = 3;

/// What is kept of an event.
#[derive(Clone)]
pub(super) struct ClusterEvent {
    pub reason: String,
    pub message: String,
    pub is_warning: bool,
}

/// Oldest first. `None` if they cannot be read.
pub(super) async fn events(api: &Api, namespace: Option<&str>, uid: &str) -> Option<Vec<ClusterEvent>> {
    // Events about cluster-wide objects are kept in `default`.
    let collection = Resource::built_in("v1", "Event", "events", true).within(namespace.or(Some("default")));
    let mut events = api.list_if_possible(&collection, &Filter::field("involvedObject.uid", uid)).await?;
    events.sort_by_key(|event| event.version().parse::<u128>().ok());
    let note = |event: &Value| ClusterEvent {
        reason: event["reason"].text().into(),
        message: event["message"].text().trim().into(),
        is_warning: event["type"] == "Warning",
    };
    Some(events.iter().map(note).collect())
}

/// `when` completes "did not roll out", as in " before the deadline".
pub(super) async fn failure(api: &Api, id: &ObjectId, assessment: Assessment, when: &str) -> Failure {
    let scrub = |text: &str| api.events.redactor.scrub(text);
    let what = match id.group_kind() {
        _ if assessment.health.state == State::Draining => "did not drain",
        kinds::JOB => "did not complete",
        kind if kinds::rolls_out(id) || kind == kinds::REPLICA_SET => "did not roll out",
        _ => "did not become ready",
    };
    let mut failure = Failure::new(id, scrub(&format!("{id} {what}{when}: {}", assessment.health.reason)));
    let namespace = id.namespace.as_deref();
    let event_source =
        assessment.failing_pod.as_ref().map(|failing_pod| &failing_pod.uid).or(assessment.event_source.as_ref());
    let log = async {
        let failing_pod = assessment.failing_pod.as_ref()?;
        let (container, previous) = (failing_pod.trouble.container.as_deref()?, failing_pod.trouble.log_is_previous?);
        let pods = Collection::pods(namespace);
        // The container may have restarted since the assessment, which moves its log to the other place.
        for previous in [previous, !previous] {
            let log =
                api.log_tail((&pods, &failing_pod.name), container, previous, LOG_LINES).await.unwrap_or_default();
            if !log.trim().is_empty() && !log.starts_with("unable to retrieve container logs") {
                return Some(log);
            }
        }
        None
    };
    let (log, events) = futures::join!(log, async { events(api, namespace, event_source?).await });
    if let Some(failing_pod) = &assessment.failing_pod {
        let container =
            failing_pod.trouble.container.as_ref().map_or_else(String::new, |name| format!(", container {name}"));
        failure.cause = Some(scrub(&format!("pod {}{container}: {}", failing_pod.name, failing_pod.trouble.detail)));
    }
    failure.log = log.iter().flat_map(|log| log.lines()).map(Into::into).collect();
    let is_news = |event: &ClusterEvent| {
        let said = [Some(&failure.message), failure.cause.as_ref()];
        // The kubelet sends these beside the event that says why.
        let is_bare = matches!(&*event.message, "Error: ErrImagePull" | "Error: ImagePullBackOff");
        event.is_warning && !is_bare && !said.into_iter().flatten().any(|text| text.contains(&event.message))
    };
    let mut lines: Vec<_> = events
        .into_iter()
        .flatten()
        .filter(is_news)
        .map(|event| scrub(&format!("{}: {}", event.reason, event.message)))
        .collect();
    lines.dedup();
    failure.events = lines.split_off(lines.len().saturating_sub(EVENTS));
    failure.consequence = match assessment.old_pods_serving {
        0 => None,
        1 => Some("The old pod is still serving.".into()),
        pods => Some(format!("The {} are still serving.", counted(pods, "old pod"))),
    };
    failure
}

pub(super) fn why_lingering(object: &Value) -> String {
    let finalizers = object["metadata"]["finalizers"].items().iter().map(Meta::text);
    let (collectors, others): (Vec<_>, Vec<_>) =
        finalizers.partition(|name| matches!(*name, "foregroundDeletion" | "orphan"));
    let remaining = object.holds("NamespaceFinalizersRemaining").or(object.holds("NamespaceContentRemaining"));
    match remaining {
        Some(condition) => format!("being deleted: {}", condition["message"].text()),
        None if !others.is_empty() => format!("being deleted, held by finalizer {}", others.join(", ")),
        None if collectors.contains(&"foregroundDeletion") => "being deleted, waiting for its pods to stop".into(),
        None => "being deleted".into(),
    }
}
