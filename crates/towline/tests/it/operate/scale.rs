use serde_json::json;

use crate::harness::{Fault, Scene};
use crate::manifests::*;

#[test]
fn scale_waits_both_ways_and_the_next_apply_takes_the_count_back() {
    let app = Scene::new("scale");
    let web = deployment("web", "web:1").pods("start-after", "500ms").pods("linger", "1s");
    let objects = [&web, &stateful_set("db", "db:1")];
    app.converge(&objects, &[]);
    app.on_app(&["scale", "web", "3"])
        .succeeds()
        .says("scaled to 3 replicas")
        .says("will set Deployment/web back to 1");
    assert_eq!(app.get("Deployment/web")["status"]["readyReplicas"], 3);
    app.on_app(&["status"]).succeeds().says("drifted");
    app.on_app(&["scale", "Deployment/web", "0"]).succeeds();
    assert_eq!(app.pod_uids("web"), [""; 0]);

    let outcome = app.on_app(&["scale", "db", "2", "-o", "json"]).succeeds().json_lines().pop().unwrap();
    assert_eq!(outcome["result"], "succeeded");
    assert_eq!(outcome["objects"][0]["health"]["replicas"], json!({"wanted": 2, "updated": 2, "ready": 2}));

    app.converge(&objects, &[]);
    assert_eq!((app.pod_uids("web").len(), app.pod_uids("db").len()), (1, 1));
    assert_eq!(app.results(), ["succeeded", "succeeded"]);
}

#[test]
fn scale_warns_of_an_autoscaler_and_not_of_a_seeded_count() {
    let app = Scene::new("scale-others");
    app.apply_description(
        "workloads:\n  auto: {image: 'a:1', autoscale: {min: 1, max: 4, cpu: 70}, resources: {cpu: 1m}}\n  \
         seeded: {image: 'a:1', replicas: 1, seed: [replicas]}",
    )
    .succeeds();
    app.towline(&["scale", "auto", "2"]).succeeds().says("autoscaler auto will change the count");
    app.towline(&["scale", "seeded", "2"]).succeeds().never_says("warning");
    app.towline(&["apply", "-y"]).succeeds();
    assert_eq!(app.get("Deployment/seeded")["spec"]["replicas"], 2);
}

#[test]
fn a_scale_that_does_not_come_up_fails_and_names_the_workload() {
    let app = Scene::new("scale-stuck");
    app.converge(&[&deployment("web", "web:1").with("spec/replicas", 0).pods("start-after", "1h")], &[]);
    app.on_app(&["scale", "web", "1", "--timeout", "5s"]).exits(1).says("Deployment/web").says("deadline");
    app.on_app(&["scale", "web", "2", "--no-wait"]).succeeds().says("without waiting");
    assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 2);
}

#[test]
fn restart_replaces_the_pods_of_its_targets_and_is_no_drift() {
    let app = Scene::new("restart");
    let web = deployment("web", "web:1").pods("linger", "1s");
    let objects = [&web, &stateful_set("db", "db:1"), &deployment("other", "other:1")];
    app.converge(&objects, &[]);
    let pods = || ["web", "db", "other"].map(|name| app.pod_uids(name));
    let before = pods();
    app.on_app(&["restart", "web", "db"]).succeeds().says("StatefulSet/db was restarted");
    let after = pods();
    assert_eq!(after.each_ref().map(Vec::len), [1, 1, 1]);
    assert!(after[0] != before[0] && after[1] != before[1] && after[2] == before[2]);
    app.plan_with(&yaml(&objects), &["--check", "--thorough"]).succeeds();
    app.converge(&objects, &[]);
    assert_eq!(pods(), after);

    app.edit("Deployment/web", "kubectl-rollout", json!({"spec": {"paused": true}}));
    app.on_app(&["restart", "other", "web"]).exits(1).says("Deployment/web is paused");
    assert_eq!(app.get("Deployment/other")["metadata"]["generation"], 1);
}

#[test]
fn restart_says_what_a_partition_holds_back() {
    let app = Scene::new("restart-partition");
    let db = stateful_set("db", "db:1").with("spec/updateStrategy", json!({"rollingUpdate": {"partition": 1}}));
    app.apply(&yaml(&[&db])).succeeds();
    app.on_app(&["restart", "db"]).succeeds().says("was restarted (the partition holds 1 pod at the old revision)");
}

#[test]
fn restart_starts_no_write_after_an_interrupt() {
    let app = Scene::new("restart-interrupt");
    app.apply(&yaml(&[&deployment("first", "a:1"), &deployment("second", "a:1")])).succeeds();
    let proxy = app.proxy(|request| if request.is_write() { Fault::Hang } else { Fault::Pass });
    let writes = || proxy.requests().iter().filter(|request| request.is_write()).count();
    let mut running = app.spawn(&["restart", "first", "second", "--app", "test", "--kubeconfig", proxy.kubeconfig()]);
    app.wait_until("the first write is under way", || writes() > 0);
    running.interrupt();
    running.finish().exits(1).says("Deployment/first may not").says("Not written: Deployment/second");
    assert_eq!(writes(), 1);
}
