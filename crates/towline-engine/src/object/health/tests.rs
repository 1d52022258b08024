use serde_json::json;

use super::State::{Degraded, Failed, Idle, Progressing, Ready, Unreported};
use super::*;

/// Each row is a spec, a status, the expected state and a part of the reason. The generation is 2.
fn check(group: &str, kind: &str, context: Context<'_>, rows: &[(Value, Value, State, &str)]) {
    for (spec, status, state, reason) in rows {
        let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        let health = assess(&ObjectId::new(group, kind, None, "x"), &object, context);
        assert!(health.state == *state && health.reason.contains(reason), "{kind} {spec} {status}: {health:?}");
    }
}

fn counts(total: u64, updated: u64, available: u64) -> Value {
    json!({"observedGeneration": 2, "replicas": total, "updatedReplicas": updated, "availableReplicas": available})
}

fn conditions(list: &[(&str, &str)]) -> Value {
    json!({"conditions": list.iter().map(|(kind, status)| json!({"type": kind, "status": status})).collect::<Vec<_>>()})
}

#[test]
fn configuration_that_nobody_reports_on_is_not_waited_for() {
    let context = Context { has_status: true, ..Context::default() };
    let is_awaited = |group, kind| has_rule(&ObjectId::new(group, kind, None, "x"), &json!({}), context);
    assert!(
        !is_awaited("monitoring.coreos.com", "ServiceMonitor") && !is_awaited("networking.istio.io", "VirtualService")
    );
    assert!(is_awaited("monitoring.coreos.com", "Prometheus"));
}

#[test]
fn a_deployment_is_ready_only_when_every_wanted_pod_is_new_and_available() {
    let behind = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    let mut stalled = counts(2, 1, 1);
    stalled["conditions"] = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
    let rows = [
        (json!({}), counts(1, 1, 1), Ready, "1 of 1 ready"),
        (json!({}), behind, Progressing, "see the change"),
        (json!({}), counts(1, 1, 0), Progressing, "0 of 1 ready"),
        (json!({}), counts(2, 1, 1), Progressing, "1 old pod left"),
        (json!({"replicas": 2}), counts(3, 3, 3), Progressing, "3 of 2"),
        (json!({"replicas": 0}), json!({"observedGeneration": 2}), Ready, "scaled to zero"),
        (json!({"replicas": 0}), counts(1, 1, 1), Progressing, ""),
        (json!({"paused": true}), counts(1, 0, 1), Idle, "paused, not rolled out"),
        (json!({}), stalled, Failed, "ProgressDeadlineExceeded"),
    ];
    check("apps", "Deployment", Context::default(), &rows);
}

#[test]
fn a_stateful_set_expects_only_the_pods_that_its_strategy_updates() {
    let partition = |at: u64| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": at}}});
    let on_delete = json!({"replicas": 3, "updateStrategy": {"type": "OnDelete"}});
    let rows = [
        (partition(0), counts(3, 3, 3), Ready, "3 of 3"),
        (partition(0), counts(3, 2, 3), Progressing, "2 of 3 updated"),
        (partition(0), counts(4, 3, 4), Progressing, "1 old pod"),
        (partition(2), counts(3, 0, 3), Progressing, "0 of 3 updated"),
        (partition(2), counts(3, 1, 3), Idle, "holds 2 pods"),
        (partition(5), counts(3, 0, 3), Idle, "holds 3 pods"),
        (on_delete.clone(), counts(3, 1, 3), Idle, "2 pods awaiting a manual restart"),
        (on_delete, counts(3, 1, 2), Progressing, ""),
    ];
    check("apps", "StatefulSet", Context::default(), &rows);
}

#[test]
fn a_daemon_set_counts_nodes() {
    let nodes = |wanted: u64, updated: u64, available: u64| json!({"observedGeneration": 2, "desiredNumberScheduled": wanted, "updatedNumberScheduled": updated, "numberAvailable": available});
    let rows = [
        (json!({}), json!({"desiredNumberScheduled": 0}), Progressing, "see the change"),
        (json!({}), nodes(2, 2, 2), Ready, "2 of 2"),
        (json!({}), nodes(2, 1, 2), Progressing, "1 of 2 updated"),
        (json!({}), nodes(0, 0, 0), Idle, "no node"),
        (json!({"updateStrategy": {"type": "OnDelete"}}), nodes(2, 1, 2), Idle, "1 pod awaiting"),
    ];
    check("apps", "DaemonSet", Context::default(), &rows);
    let rows = [(json!({}), counts(1, 0, 1), Ready, ""), (json!({}), counts(1, 0, 0), Progressing, "0 of 1")];
    check("apps", "ReplicaSet", Context::default(), &rows);
}

#[test]
fn a_job_ends_by_its_conditions_alone() {
    let rows = [
        (json!({"completions": 3}), json!({"succeeded": 1}), Progressing, "1 of 3"),
        (json!({}), json!({"failed": 2, "active": 1}), Progressing, "2 failed attempts"),
        (json!({}), conditions(&[("Complete", "True")]), Ready, "completed"),
        (json!({}), conditions(&[("Failed", "True")]), Failed, "Failed"),
        (json!({"suspend": true}), json!({}), Idle, "suspended"),
    ];
    check("batch", "Job", Context::default(), &rows);
}

#[test]
fn a_pod_is_up_when_it_runs_and_all_of_its_containers_are_ready() {
    let running = |ready: &[bool]| {
        let statuses: Vec<_> = ready.iter().map(|ready| json!({"ready": ready})).collect();
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": statuses})
    };
    let rows = [
        (json!({}), running(&[true, true]), Ready, "running"),
        (json!({}), running(&[true, false]), Progressing, ""),
        (json!({}), running(&[]), Progressing, ""),
        (json!({}), json!({"phase": "Succeeded"}), Ready, "completed"),
        (json!({}), json!({"phase": "Failed", "reason": "Evicted"}), Failed, "Evicted"),
    ];
    check("", "Pod", Context::default(), &rows);
}

#[test]
fn a_probe_gets_the_time_that_its_own_settings_allow() {
    let container = json!({"name": "web", "startupProbe": {"periodSeconds": 2, "failureThreshold": 150}, "readinessProbe": {"initialDelaySeconds": 5}});
    let severity = |started: bool| {
        let status = json!({"name": "web", "started": started, "state": {"running": {}}});
        trouble(&json!({"spec": {"containers": [container]}, "status": {"containerStatuses": [status]}}))
            .unwrap()
            .severity
    };
    assert_eq!(severity(false), Severity::Unready(std::time::Duration::from_secs(300)));
    assert_eq!(severity(true), Severity::Unready(std::time::Duration::from_secs(35)));
}

#[test]
fn a_pod_that_waits_for_a_new_node_or_a_volume_is_not_stuck() {
    let severity = |message: &str| {
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        trouble(&json!({"status": {"conditions": [condition]}})).unwrap().severity
    };
    assert_eq!(severity("0/1 nodes are available: 1 Insufficient cpu."), Severity::Unschedulable);
    assert_eq!(severity("1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }"), Severity::Passing);
    assert_eq!(severity("pod has unbound immediate PersistentVolumeClaims"), Severity::Passing);
}

#[test]
fn infrastructure_is_ready_by_its_own_signs() {
    let pending = json!({"phase": "Pending"});
    let rows =
        [(json!({}), pending.clone(), Progressing, "a volume"), (json!({}), json!({"phase": "Bound"}), Ready, "bound")];
    check("", "PersistentVolumeClaim", Context::default(), &rows);
    let lazy = Context { waits_for_consumer: true, ..Context::default() };
    check("", "PersistentVolumeClaim", lazy, &[(json!({}), pending, Idle, "first consumer")]);
    let balancer = json!({"type": "LoadBalancer"});
    let rows = [
        (json!({}), json!({}), Ready, "exists"),
        (balancer.clone(), json!({}), Progressing, "load balancer"),
        (balancer, json!({"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}), Ready, "lb.example"),
    ];
    check("", "Service", Context::default(), &rows);
    let rows = [
        (json!({}), json!({}), Progressing, ""),
        (json!({}), conditions(&[("Established", "True")]), Ready, ""),
        (json!({}), conditions(&[("Established", "True"), ("NamesAccepted", "False")]), Failed, "NamesAccepted"),
    ];
    check(kinds::CRD.0, kinds::CRD.1, Context::default(), &rows);
    let rows = [
        (json!({}), conditions(&[("Available", "False")]), Progressing, ""),
        (json!({}), conditions(&[("Available", "True")]), Ready, ""),
    ];
    check(kinds::API_SERVICE.0, kinds::API_SERVICE.1, Context::default(), &rows);
    let rows = [(json!({}), conditions(&[("ScalingActive", "False")]), Degraded, "ScalingActive")];
    check(kinds::AUTOSCALER.0, kinds::AUTOSCALER.1, Context::default(), &rows);
    check("networking.k8s.io", "Ingress", Context::default(), &[(json!({}), json!({}), Idle, "no address")]);
}

#[test]
fn a_custom_resource_is_never_ready_on_silence_or_old_news() {
    let ready = |generation: u64| json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}]});
    let mut behind = conditions(&[("Ready", "True")]);
    behind["observedGeneration"] = json!("1");
    let rows = [
        (json!({}), Value::Null, Unreported, "no status reported"),
        (json!({}), json!({"url": "x"}), Unreported, "does not say"),
        (json!({}), ready(2), Ready, ""),
        (json!({}), ready(1), Progressing, "not yet seen"),
        (json!({}), behind, Progressing, "not yet seen"),
        (json!({}), conditions(&[("Ready", "False")]), Progressing, "Ready is False"),
        (json!({}), conditions(&[("Ready", "True"), ("Reconciling", "True")]), Progressing, "Reconciling"),
        (json!({}), conditions(&[("Stalled", "True")]), Failed, "Stalled"),
    ];
    check("example.com", "Widget", Context { has_status: true, ..Context::default() }, &rows);
    check("example.com", "Widget", Context::default(), &[(json!({}), Value::Null, Ready, "exists")]);
    let rule = ReadyRule::field(["status", "size"], "3");
    let rows = [
        (json!({}), json!({"size": 3}), Ready, ""),
        (json!({}), json!({"size": 2}), Progressing, "status.size to be 3"),
    ];
    check("example.com", "Widget", Context { rule: Some(&rule), ..Context::default() }, &rows);
}

#[test]
fn without_a_ready_condition_all_of_its_likes_must_hold() {
    let old_failure = json!({"conditions": [{"type": "Succeeded", "status": "False", "observedGeneration": 1}]});
    let rows = [
        (json!({}), conditions(&[("Available", "True"), ("Healthy", "False")]), Progressing, "Healthy is False"),
        (json!({}), conditions(&[("Available", "True"), ("Healthy", "True")]), Ready, "Available is True"),
        (json!({}), conditions(&[("Healthy", "False"), ("Ready", "True")]), Ready, "Ready is True"),
        (json!({}), conditions(&[("Available", "True"), ("Ready", "False")]), Progressing, "Ready is False"),
        (json!({}), conditions(&[("Succeeded", "Unknown")]), Progressing, "Succeeded is Unknown"),
        (json!({}), conditions(&[("Available", "False"), ("Succeeded", "False")]), Failed, "Succeeded is False"),
        (json!({}), old_failure, Progressing, "not yet seen"),
    ];
    check("example.com", "Widget", Context { has_status: true, ..Context::default() }, &rows);
}

#[test]
fn gateways_and_routes_show_their_controllers_message() {
    let class = json!({"gatewayClassName": "a"});
    let mut refused = conditions(&[("Accepted", "False")]);
    let why = json!({"type": "Accepted", "status": "False", "message": "no such port"});
    refused["listeners"] = json!([{"name": "http-80", "conditions": [why]}]);
    let rows = [
        (class.clone(), refused, Progressing, "listener http-80: no such port"),
        (class.clone(), conditions(&[("Accepted", "True")]), Progressing, "Programmed"),
        (class, conditions(&[("Accepted", "True"), ("Programmed", "True")]), Ready, "programmed"),
    ];
    check(kinds::GATEWAY_API, "Gateway", Context::default(), &rows);
    let parents = json!({"parentRefs": [{"name": "edge"}]});
    let report = |name: &str, resolved: &str| {
        let refs = json!({"type": "ResolvedRefs", "status": resolved, "message": "no Service web"});
        json!({"parents": [{"parentRef": {"name": name}, "conditions": [{"type": "Accepted", "status": "True"}, refs]}]})
    };
    let rows = [
        (parents.clone(), json!({}), Unreported, "no status"),
        (parents.clone(), report("edge", "True"), Ready, "accepted"),
        (parents.clone(), report("other", "True"), Progressing, "Gateway/edge: waiting"),
        (parents, report("edge", "False"), Progressing, "no Service web"),
    ];
    check(kinds::GATEWAY_API, "HTTPRoute", Context::default(), &rows);
}
