//! Pods that are refused, or that find no room.

use serde_json::{Value, json};

use super::{old_pod_first, web};
use crate::harness::Scene;
use crate::manifests::{With as _, claim, object, stateful_set, yaml};

fn requesting(workload: Value, cpu: &str) -> Value {
    workload.container("resources", json!({"requests": {"cpu": cpu}}))
}

#[test]
fn pod_security_and_limit_ranges_refuse_pods_of_an_accepted_workload() {
    let app = Scene::new("refused");
    app.edit(
        "Namespace/$NS",
        "test",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}),
    );
    app.create("{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 1}}]}}");
    let privileged = web("web:2").container("securityContext", json!({"privileged": true}));
    let own_account = |workload: Value| workload.with("spec/template/spec/serviceAccountName", "web");
    let account = object("v1", "ServiceAccount", "web");
    app.wait_until("both hold", || app.hazards(&[&requesting(web("web"), "2")]) == ["pod-refused certain"]);
    assert_eq!(app.hazards(&[&own_account(privileged.clone()), &account]), ["pod-refused certain"]);
    let data = json!([claim("data", "1Gi")]);
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    let db = stateful_set("db", "db").with("spec/volumeClaimTemplates", data).container("volumeMounts", mounts);
    app.is_quiet(&[&own_account(web("web")), &account, &db]);

    app.apply(&yaml(&[&web("web:1")])).succeeds();
    let relaxed = object("v1", "Namespace", &app.namespace)
        .with("metadata/labels/pod-security.kubernetes.io~1enforce", "privileged");
    app.plan_with(&yaml(&[&privileged, &relaxed]), &["--adopt", "--conflicts", "force"]).succeeds();
    app.force(&[&privileged], "pod-refused certain").says("must not set securityContext.privileged=true");
    app.wait_for_event("FailedCreate", "violates PodSecurity");
}

#[test]
fn a_policy_counts_for_certain_only_if_it_takes_the_old_pods() {
    let app = Scene::new("policy");
    app.apply(&yaml(&[&web("web:1")])).succeeds();
    app.create(
        r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  validations:
  - {expression: "object.spec.containers.all(one, !one.image.endsWith(':latest'))", message: pin the tag}
  - {expression: "has(object.metadata.ownerReferences)", message: no bare pods}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}
"#,
    );
    app.wait_until("the policy holds", || !app.hazards(&[&web("web:latest")]).is_empty());
    app.is_quiet(&[&web("web:2")]);
    assert_eq!(app.hazards(&[&web("web:1"), &stateful_set("db", "db:latest")]), ["pod-refused likely"]);
    app.force(&[&web("web:latest")], "pod-refused certain").says("pin the tag");
    app.wait_for_event("FailedCreate", "pin the tag");
}

#[test]
fn a_quota_holds_no_surge_pod_and_no_further_replica() {
    let app = Scene::new("quota");
    let sized = |image| requesting(web(image), "600m");
    app.apply(&yaml(&[&sized("web:1")])).succeeds();
    app.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: cpu}, spec: {hard: {requests.cpu: 1}}}");
    app.wait_until("the quota holds", || app.get("ResourceQuota/cpu")["status"]["used"]["requests.cpu"] == "600m");
    app.is_quiet(&[&old_pod_first(sized("web:2"))]);
    app.is_quiet(&[&requesting(web("web:2"), "400m")]);
    assert_eq!(app.hazards(&[&sized("web:1").with("spec/replicas", 2)]), ["quota certain"]);
    // The old one is pruned only once the new one serves.
    assert_eq!(app.hazards(&[&requesting(stateful_set("renamed", "web:1"), "600m")]), ["quota certain"]);
    app.force(&[&sized("web:2")], "quota certain");
    app.wait_for_event("FailedCreate", "exceeded quota");
}

#[test]
fn a_rolling_update_waits_for_a_claim_that_the_old_pod_holds() {
    let app = Scene::new("claim");
    let (alone, once) = (claim("alone", "1Gi").with("spec/accessModes/0", "ReadWriteOncePod"), claim("once", "1Gi"));
    let volume = |name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    let mounting = |image| web(image).with("spec/template/spec/volumes", json!([volume("alone"), volume("once")]));
    app.apply(&yaml(&[&alone, &once, &mounting("web:1")])).succeeds();
    // On one node, both pods can mount the other claim.
    app.is_quiet(&[&alone, &once, &web("web:2").with("spec/template/spec/volumes", json!([volume("once")]))]);
    app.is_quiet(&[&alone, &once, &old_pod_first(mounting("web:2"))]);
    let second = mounting("web:1").with("metadata/name", "second");
    assert_eq!(app.hazards(&[&alone, &once, &mounting("web:1"), &second]), ["claim-in-use certain"]);
    app.force(&[&alone, &once, &mounting("web:2")], "claim-in-use certain");
    app.wait_for_event("FailedScheduling", "ReadWriteOncePod");
}

#[test]
fn anti_affinity_leaves_no_node_for_a_new_pod() {
    let app = Scene::new("apart");
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}});
    let path = "spec/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let apart = |image| web(image).with(path, json!([term]));
    assert_eq!(app.hazards(&[&apart("web:1").with("spec/replicas", 2)]), ["anti-affinity certain"]);
    app.is_quiet(&[&apart("web:1").with("spec/replicas", 2).with(&format!("{path}/0/topologyKey"), "rack")]);
    app.apply(&yaml(&[&apart("web:1")])).succeeds();
    app.is_quiet(&[&old_pod_first(apart("web:2"))]);
    app.force(&[&apart("web:2")], "anti-affinity certain");
    app.wait_for_event("FailedScheduling", "anti-affinity");
}

#[test]
fn a_host_port_leaves_no_node_for_a_new_pod() {
    let app = Scene::new("bound");
    let bound = |image, port: u16| web(image).container("ports", json!([{"containerPort": 80, "hostPort": port}]));
    app.apply(&yaml(&[&bound("web:1", 18451)])).succeeds();
    app.is_quiet(&[&bound("web:2", 18452)]);
    app.force(&[&bound("web:2", 18451)], "host-port certain");
    app.wait_for_event("FailedScheduling", "free ports");
    // The old pod still runs, so the way back needs no room.
    app.wait_until("both are counted", || app.get("Deployment/web")["status"]["replicas"] == 2);
    app.on_app(&["rollback", "-y"]).succeeds();
    let second = bound("web:1", 18451).with("metadata/name", "second");
    assert_eq!(app.hazards(&[&bound("web:1", 18451), &second]), ["host-port certain"]);
    assert_eq!(app.hazards(&[&second]), ["downtime likely"]);
}

#[test]
fn no_node_has_the_labels_or_the_size() {
    let app = Scene::new("nowhere");
    let on = |system| web("web").with("spec/template/spec/nodeSelector/kubernetes.io~1os", system);
    app.is_quiet(&[&on("linux"), &on("windows").with("kind", "DaemonSet").without("spec/replicas")]);
    assert_eq!(app.hazards(&[&requesting(web("web"), "20000")]), ["no-node certain"]);
    app.apply(&yaml(&[&on("windows").with("spec/replicas", 0)])).succeeds();
    app.force(&[&on("windows")], "no-node certain");
    app.wait_for_event("FailedScheduling", "node affinity/selector");
}

#[test]
fn the_pod_of_a_failed_release_makes_room_for_its_fix_and_for_a_rollback() {
    let app = Scene::new("stuck");
    app.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: two}, spec: {hard: {pods: 2}}}");
    app.wait_until("the quota holds", || app.get("ResourceQuota/two")["status"]["used"].is_object());
    app.apply(&yaml(&[&web("web:1")])).succeeds();
    app.apply_with(&yaml(&[&web("missing")]), &["--no-wait"]).succeeds();
    app.wait_until("it is stuck", || app.get("Deployment/web")["status"]["replicas"] == 2);
    app.is_quiet(&[&web("web:1")]);
    app.apply(&yaml(&[&web("web:3")])).succeeds();
}

#[test]
fn a_resumed_deployment_starts_the_pods_that_its_pause_held_back() {
    let app = Scene::new("resumed");
    app.apply(&yaml(&[&web("web:1")])).succeeds();
    let lost = web("web:2").with("spec/template/spec/nodeSelector/disk", "none");
    app.apply_with(&yaml(&[&lost.clone().with("spec/paused", true)]), &["--no-wait"]).succeeds().never_says("restarts");
    app.wait_until("it has seen that", || app.get("Deployment/web")["status"]["observedGeneration"] == 2);
    app.plan(&yaml(&[&lost])).exits(1).says("it is resumed").says("[no-node]");
}
