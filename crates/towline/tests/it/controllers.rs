//! Popular custom kinds, with a small CRD each. The tests write what their controllers would.

use serde_json::{Value, json};

use crate::harness::{Fault, Running, Scene};
use crate::manifests::*;

/// Defines a kind for the whole cluster, and returns an object of it named `web`.
fn define(app: &Scene, api_version: &str, kind: &str, plural: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let names = json!({"kind": kind, "plural": plural});
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"))
        .annotated("api-approved.kubernetes.io", "unapproved, for a test")
        .with("spec", json!({"group": group, "names": names, "scope": "Namespaced", "versions": [version]}));
    app.apply_as("test", &yaml(&[&definition]));
    app.list(&format!("{kind}.{group}"), "");
    object(api_version, kind, "web")
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "message": message})
}

fn await_generation(app: &Scene, target: &str, generation: u64) {
    app.wait_until("the object is written", || {
        app.find(target).is_some_and(|object| object["metadata"]["generation"] == generation)
    });
}

#[test]
fn an_argo_rollout_is_judged_by_its_phase_rolls_with_its_config_and_has_logs() {
    let app = Scene::new("argo");
    let web = deployment("web", "web:1").container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    let rollout = define(&app, "argoproj.io/v1alpha1", "Rollout", "rollouts").with("spec", web["spec"].clone());
    let (flags, spare) = (|level| config("flags", json!({"LEVEL": level})), config("spare", json!({})));
    let good = [condition("Healthy", "True", "RolloutHealthy", ""), condition("Available", "True", "", "")];
    let reports = |run: Running, generation: u64, phase: &str, message: Option<&str>, conditions: &[Value]| {
        await_generation(&app, "Rollout/web", generation);
        let seen = generation.to_string();
        let status = json!({"observedGeneration": seen, "phase": phase, "message": message, "conditions": conditions});
        app.set_status("Rollout/web", status.with("updatedReplicas", 1).with("availableReplicas", 1));
        run.finish()
    };
    // One that was recorded without a mark, as by an earlier release, gets it only at its next change.
    let unmarked = rollout.clone().annotated("towline/roll-on-config", "false");
    reports(app.start_apply(&[&unmarked, &flags("1"), &spare], &[]), 1, "Healthy", None, &good).succeeds();
    app.converge(&[&rollout, &flags("1"), &spare], &["--timeout", "20s"]);
    assert_eq!(app.get("Rollout/web")["metadata"]["generation"], 1);

    // Only the config changes, so a new generation means that the pod template has.
    reports(app.start_apply(&[&rollout, &flags("2"), &spare], &[]), 2, "Healthy", None, &good).succeeds();
    app.plan_with(&yaml(&[&rollout, &flags("2"), &spare]), &["--check", "--thorough"]).succeeds();

    let invalid = rollout.clone().with("spec/strategy/canary/steps", json!([{"setWeight": 200}]));
    let why = "setWeight needs to be between 0 and 100";
    let conditions = [&good[..], &[condition("InvalidSpec", "True", "InvalidSpec", why)]].concat();
    let run = app.start_apply(&[&invalid, &flags("2")], &[]);
    reports(run, 3, "Degraded", Some(why), &conditions).exits(1).says("Rollout/web did not roll out").says(why);
    assert!(app.find("ConfigMap/spare").is_some());

    let mut run = app.start_apply(&[&rollout, &flags("3")], &[]);
    run.wait_for_output("has not yet seen this version");
    let why = "RolloutAborted: Rollout aborted update to revision 3";
    reports(run, 4, "Degraded", Some(why), &[condition("Healthy", "False", "", "")]).exits(1).says(why);

    let labels = json!({"app": "web", "rollouts-pod-template-hash": "7c9f"});
    let pods = deployment("web-7c9f", "web:1").with("kind", "ReplicaSet").pods("log", "from the canary");
    app.create(&yaml(&[&pods
        .with("spec/selector/matchLabels", labels.clone())
        .with("spec/template/metadata/labels", labels)]));
    app.wait_until("its pod runs", || app.list("Pod", "app=web").iter().any(|pod| pod["status"]["phase"] == "Running"));
    app.on_app(&["logs", "web"]).succeeds().says("from the canary");
    app.on_app(&["scale", "web", "2", "--no-wait"]).succeeds();
    assert_eq!(app.get("Rollout/web")["spec"]["replicas"], 2);
}

#[test]
fn a_workload_whose_scaled_object_is_paused_is_left_alone() {
    // Once KEDA is served, every plan asks for it, and tests on the other cluster count their requests.
    let app = Scene::bare("keda");
    let web = |image| deployment("web", image).with("spec/replicas", 2);
    app.converge(&[&web("web:1")], &[]);
    let proxy = app.proxy(|_| Fault::Pass);
    app.plan_with(&yaml(&[&web("web:2")]), &["--kubeconfig", proxy.kubeconfig()]).succeeds();
    assert!(proxy.requests().iter().any(|request| request.path.ends_with("/horizontalpodautoscalers")));
    assert!(!proxy.requests().iter().any(|request| request.path.contains("keda.sh")));

    let scaler =
        define(&app, "keda.sh/v1alpha1", "ScaledObject", "scaledobjects").with("spec/scaleTargetRef/name", "web");
    app.create(&yaml(&[&scaler.clone().annotated("autoscaling.keda.sh/paused-replicas", "0")]));
    app.scale("Deployment/web", "keda", 0);
    app.converge(&[&web("web:2")], &[]).says("left to ScaledObject/web");
    assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 0);
    app.on_app(&["scale", "web", "0"]).succeeds().says("ScaledObject/web may change the count");

    // An account that may not list ScaledObjects goes by the record.
    let proxy = app.proxy(|seen| {
        if seen.path.ends_with("/scaledobjects") { Fault::Status { code: 403, retry_after: None } } else { Fault::Pass }
    });
    app.apply_with(&yaml(&[&web("web:3")]), &["--kubeconfig", proxy.kubeconfig()]).succeeds();
    assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 0);

    app.delete("ScaledObject/web");
    app.converge(&[&web("web:3")], &[]);
    assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 2);

    // KEDA writes nothing when a good edit leaves its conditions as they are.
    let run = app.start_apply(&[&web("web:3"), &scaler], &[]);
    await_generation(&app, "ScaledObject/web", 1);
    app.set_status("ScaledObject/web", json!({"conditions": [condition("Ready", "True", "ScaledObjectReady", "")]}));
    run.finish().succeeds();
    let edited = scaler.with("spec/maxReplicaCount", 9);
    app.converge(&[&web("web:3"), &edited], &[]).says("Ready is True").never_says("no status reported");
}

#[test]
fn a_listener_set_or_a_policy_that_is_not_accepted_fails_with_its_message() {
    let app = Scene::new("refused");
    let version = "gateway.networking.k8s.io/v1";
    let set = define(&app, version, "ListenerSet", "listenersets").with("spec/parentRef/name", "edge");
    let policy =
        define(&app, version, "BackendTLSPolicy", "backendtlspolicies").with("spec/validation/hostname", "web");
    app.write("k8s/app.yaml", &yaml(&[&set, &policy]));
    app.write("towline.yaml", "app: test\nmanifests: [k8s]\nhealth: {grace: 1s}\n");
    let report = |status, messages: [&str; 2]| {
        let current = |kind, reason, message| condition(kind, status, reason, message).with("observedGeneration", 1);
        let conditions = [current("Accepted", "NotAllowed", messages[0]), current("Programmed", "", "")];
        app.set_status("ListenerSet/web", json!({"conditions": conditions}));
        let conditions = [current("Accepted", "NoValidCACertificate", messages[1])];
        let ancestor = json!({"ancestorRef": {"name": "edge"}, "controllerName": "a.test/b", "conditions": conditions});
        app.set_status("BackendTLSPolicy/web", json!({"ancestors": [ancestor]}));
    };
    let run = app.spawn(&["apply", "-y"]);
    ["ListenerSet/web", "BackendTLSPolicy/web"].iter().for_each(|target| await_generation(&app, target, 1));
    report("False", ["the Gateway allows no ListenerSets", "ConfigMap ca has no ca.crt"]);
    run.finish()
        .exits(1)
        .says("ListenerSet/web did not become ready: NotAllowed: the Gateway allows no ListenerSets")
        .says("BackendTLSPolicy/web did not become ready: Gateway/edge: NoValidCACertificate: ConfigMap ca has no");

    report("True", ["", ""]);
    app.towline(&["apply", "-y"]).succeeds().never_says("warning");
}
