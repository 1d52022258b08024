//! What will pass is waited for, and no longer than the object's own timeout.

use super::*;
use crate::manifests::*;

/// Several times the grace, after which a pod that was stuck for good would have failed the run.
#[track_caller]
fn assert_keeps_waiting(run: &mut Running) {
    assert!(!holds_within(5, || !run.is_running()), "the run did not wait\n{}", run.output());
}

#[test]
fn a_job_that_its_queue_suspends_is_waited_for() {
    let app = Scene::new("queued");
    let labels = json!({"kueue.x-k8s.io/queue-name": "batch"});
    let migrate = job("migrate", "migrate:1").with("metadata/labels", labels).pods("run-for", "1h");
    let web = server("web", "web:1").annotated("towline/needs", "Job/migrate");
    let mut run = start(&app, &[&migrate, &web], &[]);
    pod_where(&app, "job-name=migrate", is_ready);

    // Kueue's writes when it evicts a Job, and admits it again.
    app.edit("Job/migrate", "kueue", json!({"spec": {"suspend": true}}));
    app.wait_until("its pod is gone", || app.list("Pod", "job-name=migrate").is_empty());
    assert_keeps_waiting(&mut run);
    assert!(app.find("Deployment/web").is_none());
    app.edit("Job/migrate", "kueue", json!({"spec": {"suspend": false}}));
    steer(&app, &pod(&app, "job-name=migrate"), "run-for", "0s");

    run.finish().succeeds();
    assert_eq!(app.get("Job/migrate")["status"]["succeeded"], 1);
    assert_eq!(app.get("Deployment/web")["status"]["readyReplicas"], 1);
}

#[test]
fn a_pod_that_has_preempted_another_is_waited_for() {
    let app = Scene::new("preempts");
    // They compete for a host port, which the simulated node never opens, so other tests' pods keep their room.
    let port = fastrand::u16(20_000..30_000);
    let with_port = |name| server(name, "web:1").container("ports", json!([{"containerPort": 80, "hostPort": port}]));
    app.create(&object("scheduling.k8s.io/v1", "PriorityClass", "$NS").with("value", -1).to_string());
    let filler = with_port("filler").with("spec/template/spec/priorityClassName", "$NS").pods("linger", "1h");
    app.create(&filler.to_string());
    let victim = pod_where(&app, "app=filler", is_ready);

    let mut run = start(&app, &[&with_port("web")], &[]);
    pod_where(&app, "app=web", |pod| pod["status"]["nominatedNodeName"].is_string());
    assert_keeps_waiting(&mut run);
    steer(&app, &victim, "linger", "0s");

    run.finish().succeeds();
    assert_eq!(app.get("Deployment/web")["status"]["readyReplicas"], 1);
}

#[test]
fn a_storage_driver_that_has_yet_to_register_on_the_node_is_waited_for() {
    let app = Scene::new("driver");
    let mut run = start(&app, &[&server("web", "web:1").pods("start-after", "1h")], &[]);
    let waiting = pod(&app, "app=web");

    // The simulated node has no CSI drivers, so this is a kubelet's event, replayed.
    let message = "MountVolume.MountDevice failed for volume \"data\" : kubernetes.io/csi: attacher.MountDevice \
                   failed to create newCsiDriverClient: driver name disk.example.com not found in the list of \
                   registered CSI drivers";
    let about = json!({"kind": "Pod", "namespace": "$NS", "name": waiting["metadata"]["name"], "uid": uid(&waiting)});
    let event = object("v1", "Event", "mount").with("involvedObject", about).with("type", "Warning");
    app.create(&event.with("reason", "FailedMount").with("message", message).to_string());
    assert_keeps_waiting(&mut run);
    steer(&app, &waiting, "start-after", "0s");

    run.finish().succeeds();
    assert_eq!(app.get("Deployment/web")["status"]["readyReplicas"], 1);
}

#[track_caller]
fn assert_timeout_bounds_the_wait(kind: &str, behaviour: &str) {
    let app = Scene::new("timeout");
    describe(
        &app,
        &format!(
            "workloads:
  first: {{kind: {kind}, image: 'first:1', timeout: 2s, podAnnotations: {{sandbox.towline/{behaviour}: 1h}}}}
  second: {{image: 'second:1', needs: [first]}}"
        ),
    );
    let target = format!("{kind}/first");
    app.spawn(&["apply", "-y"]).within(Duration::from_secs(30)).finish().exits(1).says(&target);
    assert!(app.find(&target).is_some() && app.find("Deployment/second").is_none());
}

#[test]
fn a_jobs_timeout_bounds_the_wait_for_it() {
    assert_timeout_bounds_the_wait("Job", "run-for");
}

#[test]
fn a_stateful_sets_timeout_bounds_the_wait_for_it() {
    assert_timeout_bounds_the_wait("StatefulSet", "start-after");
}
