use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn one_replica_with_one_allowed_unavailable_is_not_ready_early() {
    let app = Scene::new("early");
    let web =
        deployment("web", "web:1").with("spec/strategy/rollingUpdate", json!({"maxUnavailable": 1, "maxSurge": 0}));
    app.converge(&[&web], &[]);
    let never = web.pods("start-after", "1h");
    app.apply_with(&yaml(&[&never]), &["--timeout", "5s"])
        .exits(1)
        .says("Deployment/web did not roll out before the deadline");
    app.on_app(&["status", "--wait", "--timeout", "2s"]).exits(1);
    assert_eq!(app.on_app(&["status", "-o", "json"]).succeeds().json()["healthy"], false);
}

#[test]
fn a_run_ends_when_the_old_pods_are_gone_and_ignores_other_apps_pods() {
    let app = Scene::new("drain");
    let look_alike = object("v1", "Pod", "foreign")
        .with("metadata/labels/app", "web")
        .with("metadata/finalizers", json!(["example.com/foreign"]));
    app.create(&yaml(&[&look_alike.with("spec/containers", json!([{"name": "main", "image": "a:1"}]))]));
    app.delete("Pod/foreign");
    let web = |image| deployment("web", image).with("spec/revisionHistoryLimit", 0);
    app.converge(&[&web("web:1")], &[]);
    let old = format!("Pod/{}", app.names("Pod").into_iter().find(|name| name != "foreign").unwrap());
    app.edit(&old, "test", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    app.apply_with(&yaml(&[&web("web:2")]), &["--timeout", "6s"])
        .exits(1)
        .says("did not drain before the deadline")
        .says("held by example.com/hold");
    app.apply_with(&yaml(&[&web("web:2")]), &["--no-drain"]).succeeds();

    let mut unchanged = app.start_apply(&[&web("web:2")], &[]);
    unchanged.wait_for_output("waiting for 1 old pod to stop");
    app.edit(&old, "test", json!({"metadata": {"finalizers": null}}));
    unchanged.finish().succeeds().says("Nothing to write");
    app.edit("Pod/foreign", "test", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn a_worker_can_opt_out_of_the_drain() {
    let app = Scene::new("worker");
    let worker = |image| deployment("worker", image).annotated("towline/drain", "false").pods("linger", "25s");
    app.converge(&[&worker("worker:1")], &[]);
    app.apply(&yaml(&[&worker("worker:2")])).succeeds().never_says("to stop");
    assert_eq!(app.pod_uids("worker").len(), 2);
}

#[test]
fn every_kind_of_workload_has_rolled_out_when_the_run_ends() {
    let app = Scene::new("kinds");
    let all = |image| {
        let agent = deployment("agent", image).with("kind", "DaemonSet").without("spec/replicas");
        [
            deployment("web", image).with("spec/strategy/type", "Recreate"),
            stateful_set("db", image).with("spec/replicas", 2),
            agent,
        ]
        .map(|workload| workload.pods("start-after", "500ms").pods("linger", "500ms"))
    };
    for image in ["a:1", "a:2"] {
        app.apply(&yaml(&all(image).each_ref())).succeeds();
        let pods = app.list("Pod", "");
        let is_done = |pod: &Value| {
            pod["spec"]["containers"][0]["image"] == image && pod["status"]["containerStatuses"][0]["ready"] == true
        };
        assert!(pods.len() == 4 && pods.iter().all(is_done), "{pods:#?}");
    }
}

#[test]
fn what_is_idle_on_purpose_ends_the_wait_and_says_so() {
    let app = Scene::new("idle");
    let set = |name, image, strategy: Value| {
        stateful_set(name, image).with("spec/replicas", 2).with("spec/updateStrategy", strategy)
    };
    let all = |image, is_later: bool| {
        [
            set("manual", image, json!({"type": "OnDelete"})),
            set("canary", image, json!({"rollingUpdate": {"partition": 1}})),
            set("frozen", image, json!({"rollingUpdate": {"partition": 5}})),
            deployment("paused", image).with("spec/paused", is_later),
            deployment("zero", image).with("spec/replicas", u32::from(!is_later)),
            service("zero"),
        ]
    };
    app.converge(&all("a:1", false).each_ref(), &[]);
    let run = app
        .converge(&all("a:2", true).each_ref(), &[])
        .says("2 pods awaiting a manual restart")
        .says("paused, not rolled out")
        .says("scaled to zero");
    run.says("the partition holds 1 pod at").says("the partition holds 2 pods at");
    assert_eq!(app.get("Pod/canary-1")["spec"]["containers"][0]["image"], "a:2");
    assert!(app.pod_uids("zero").is_empty());
}

#[test]
fn a_claim_that_waits_for_its_consumer_holds_nothing_up() {
    let app = Scene::new("lazy");
    let class = app
        .list("StorageClass", "")
        .into_iter()
        .find(|class| class["volumeBindingMode"] == "WaitForFirstConsumer")
        .unwrap();
    let lazy = |name| claim(name, "1Gi").with("spec/storageClassName", class["metadata"]["name"].clone());
    let web = deployment("web", "web:1")
        .with("spec/template/spec/volumes", json!([{"name": "v", "persistentVolumeClaim": {"claimName": "used"}}]));
    app.converge(&[&lazy("unused"), &lazy("used"), &web], &[]).says("waits for its first consumer");
    let stuck = claim("stuck", "1Gi").with("spec/storageClassName", "absent");
    app.apply_with(&yaml(&[&stuck]), &["--timeout", "3s", "--allow-hazard"]).exits(1).says("waiting for a volume");
}

#[test]
fn a_pending_load_balancer_is_named() {
    let app = Scene::new("balancer");
    let front = service("web").with("spec/type", "LoadBalancer");
    app.apply_with(&yaml(&[&front.clone().annotated("sandbox.towline/load-balancer", "never")]), &["--timeout", "3s"])
        .exits(1)
        .says("waiting for a load balancer");
    app.converge(&[&front], &[]).says("load balancer at 127.");
}

#[test]
fn a_job_runs_by_its_conditions_and_again_only_when_it_changed_or_failed() {
    let app = Scene::new("jobs");
    let retried = job("retried", "a:1").with("spec/backoffLimit", 1).pods("crash", "1").pods("crash-times", "1");
    let several = job("several", "a:1").with("spec/completions", 2).with("spec/parallelism", 2);
    let tidy = job("tidy", "a:1").with("spec/ttlSecondsAfterFinished", 0);
    app.converge(&[&retried, &several, &tidy], &[]);
    assert_eq!([&app.get("Job/retried")["status"]["failed"], &app.get("Job/several")["status"]["succeeded"]], [1, 2]);
    app.wait_until("the Job is cleaned up", || app.find("Job/tidy").is_none());
    app.converge(&[&retried, &several, &tidy], &[]).says("No changes");

    let failing = job("failing", "a:1").pods("crash", "7").pods("log", "no such table");
    app.apply(&yaml(&[&failing]))
        .exits(1)
        .says("Job/failing did not complete")
        .says("exit code 7")
        .says("│ no such table");
    let first = uid(&app.get("Job/failing"));
    app.apply(&yaml(&[&failing])).exits(1).says("it failed, and runs again");
    assert_ne!(uid(&app.get("Job/failing")), first);
}

#[test]
fn the_deadline_never_kills_a_job() {
    let app = Scene::new("long-job");
    let long = job("long", "a:1").pods("run-for", "5s");
    app.apply_with(&yaml(&[&long]), &["--timeout", "3s"])
        .exits(1)
        .says("Job/long did not complete before the deadline");
    let first = uid(&app.get("Job/long"));
    app.converge(&[&long], &[]);
    assert_eq!(uid(&app.get("Job/long")), first);
}

#[test]
fn a_custom_resource_is_not_ready_before_its_controller_has_seen_this_version() {
    let app = Scene::new("custom");
    let definition =
        widget_definition(&app.namespace, &["size"]).with("spec/versions/0/subresources/status", json!({}));
    let target = format!("Widget.{}.test/one", app.namespace);
    let sized = |size: &str| widget(&app.namespace, json!({"size": size}));
    let ready = |generation: u32| json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}]});
    for (generation, waiting) in
        [(1, "waiting for its controller to report a status"), (2, "has not yet seen this version")]
    {
        let mut run = app.start_apply(&[&definition, &sized(&generation.to_string())], &[]);
        run.wait_for_output(waiting);
        app.set_status(&target, ready(generation));
        run.finish().succeeds().says("Ready is True");
    }

    let mut run = app.start_apply(&[&definition, &sized("3").annotated("towline/ready", "status.phase=Live")], &[]);
    run.wait_for_output("waiting for status.phase to be Live");
    app.set_status(&target, json!({"phase": "Live", "conditions": [{"type": "Ready", "status": "True"}]}));
    run.finish().succeeds();

    app.write("k8s/app.yaml", &yaml(&[&definition, &sized("4"), &sized("1").with("metadata/name", "silent")]));
    app.write("towline.yaml", "app: test\nmanifests: [k8s]\nhealth: {statusWait: 1s}\n");
    let run = app.towline(&["apply", "-y"]).succeeds();
    run.says("warning: Widget/silent: no status reported")
        .says("warning: Widget/one: no status reported since the change")
        .never_says("Ready is True");
}

#[test]
fn somebody_elses_rollout_is_not_taken_for_ours() {
    let app = Scene::new("overruled");
    app.converge(&[&deployment("web", "web:1")], &[]);
    let mut run = app.start_apply(&[&deployment("web", "web:2").pods("start-after", "1h")], &[]);
    run.wait_for_output("1 of 1 updated");
    app.kubectl(&["rollout", "undo", "deployment/web"]).succeeds();
    run.finish().exits(1).says("somebody else changed");
}

#[test]
fn a_rollout_that_somebody_else_pauses_has_failed() {
    let app = Scene::new("interfered");
    app.converge(&[&deployment("web", "web:1")], &[]);
    let slow = deployment("web", "web:2").pods("start-after", "1h");
    let mut run = app.start_apply(&[&slow], &[]);
    run.wait_for_output("1 of 1 updated");
    app.kubectl(&["rollout", "pause", "deployment/web"]).succeeds();
    run.finish().exits(1).says("somebody else has paused it");
    app.apply(&yaml(&[&slow])).exits(1).says("somebody else has paused it");
}

#[test]
fn a_bare_pod_is_not_ready_on_its_old_image() {
    let app = Scene::new("in-place");
    let bare = |image| object("v1", "Pod", "bare").with("spec/containers", json!([{"name": "main", "image": image}]));
    app.converge(&[&bare("a:1")], &[]);
    app.apply(&yaml(&[&bare("slow:2")])).succeeds();
    let status = &app.get("Pod/bare")["status"]["containerStatuses"][0];
    assert_eq!((&status["image"], &status["ready"]), (&json!("slow:2"), &json!(true)));
}

#[test]
fn a_replica_set_says_that_its_pods_stay_old() {
    let app = Scene::new("stay-old");
    let set = |image| deployment("web", image).with("kind", "ReplicaSet");
    app.converge(&[&set("web:1")], &[]).never_says("old template");
    app.plan(&yaml(&[&set("web:2")])).succeeds().says("its running pods keep the old template");
    app.apply_with(&yaml(&[&set("web:2")]), &[]).exits(1).says("an earlier template runs in 1 pod");
    app.delete(&format!("Pod/{}", app.names("Pod")[0]));
    app.converge(&[&set("web:2")], &[]);
}

#[test]
fn a_canary_that_is_taken_back_is_waited_for() {
    let app = Scene::new("canary");
    let db = |image| {
        let db = stateful_set("db", image).with("spec/replicas", 2).pods("linger", "2s");
        db.with("spec/updateStrategy/rollingUpdate/partition", 1)
    };
    app.converge(&[&db("db:1")], &[]);
    app.converge(&[&db("db:2")], &[]);
    app.on_app(&["rollback", "-y", "--no-drain"]).succeeds().never_says("the partition holds");
    assert_eq!(app.get("Pod/db-1")["spec"]["containers"][0]["image"], "db:1");
}

#[test]
fn an_unchanged_app_that_is_unhealthy_fails_without_a_write() {
    let app = Scene::new("unhealthy");
    let bare = object("v1", "Pod", "bare").with("spec/containers", json!([{"name": "main", "image": "a:1"}]));
    app.converge(&[&bare], &[]);
    app.set_status("Pod/bare", json!({"phase": "Failed", "reason": "Evicted"}));
    app.apply(&yaml(&[&bare])).exits(1).says("Evicted");
    assert_eq!(app.results(), ["succeeded"]);
}
