use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{Fault, Scene, Seen};
use crate::manifests::*;

fn plain(image: &str) -> Value {
    deployment("web", image).with("spec/replicas", 2).container("resources", json!({"requests": {"cpu": "100m"}}))
}

fn seeded(image: &str) -> Value {
    plain(image).annotated("towline/seed", "image, replicas, resources")
}

fn writes_web(request: &Seen) -> bool {
    request.is_write() && request.path.contains("/deployments")
}

#[track_caller]
fn assert_seeded(app: &Scene, wanted_image: &str) {
    let live = app.get("Deployment/web");
    assert_eq!(
        (managers(&live), image(&live), &live["spec"]["replicas"]),
        (vec!["towline".into()], &json!(wanted_image), &json!(2))
    );
    assert_eq!(live["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"], "100m");
    assert!(["image", "replicas", "cpu"].iter().all(|field| !is_owned(&live, field)), "{live:#}");
}

#[test]
fn seeds_are_created_applied_and_ceded_and_never_reset() {
    let app = Scene::new("seed");
    app.plan(&yaml(&[&seeded("web:1")]))
        .succeeds()
        .says("image: web:1")
        .says("set once, and then left to others: spec.replicas");
    let proxy = app.proxy(|_| Fault::Pass);
    app.converge(&[&seeded("web:1")], &["--kubeconfig", proxy.kubeconfig()]);
    let writes: Vec<_> = proxy.requests().into_iter().filter(writes_web).collect();
    assert_eq!((&*writes[0].method, writes[0].parameter("fieldManager")), ("POST", Some("towline-seed")));
    assert!(writes[1].parameter("force").is_none() && image(&writes[1].json()).is_null());
    assert_eq!([&writes[2].json()[0]["op"], &writes[2].json()[1]["op"]], ["test", "remove"]);
    assert_seeded(&app, "web:1");

    app.kubectl(&["set", "image", "deployment/web", "main=web:ci"]).succeeds();
    app.converge(&[&seeded("web:2").container("env", json!([{"name": "A", "value": "1"}]))], &["--conflicts", "stop"])
        .never_says("web:2");
    assert_eq!(image(&app.get("Deployment/web")), "web:ci");
    app.on_app(&["create", "-y", "-f", "app.yaml"]).exits(1).says("Deployment/web already exists");
    app.on_app(&["recreate", "-y", "-f", "app.yaml"]).succeeds();
    assert_seeded(&app, "web:2");
}

#[test]
fn a_run_cut_off_after_any_step_is_finished_by_the_next() {
    for steps_done in 0..3 {
        let app = Scene::new("seed-cut");
        let count = std::sync::atomic::AtomicUsize::new(0);
        let proxy =
            app.proxy(move |request| match writes_web(request) && count.fetch_add(1, Ordering::SeqCst) >= steps_done {
                true => Fault::Status { code: 400, retry_after: None },
                false => Fault::Pass,
            });
        let run = app
            .apply_with(&yaml(&[&seeded("web:1").annotated("dropped", "x")]), &["--kubeconfig", proxy.kubeconfig()])
            .exits(1);
        if steps_done == 2 {
            run.says("cannot cede the seeds of Deployment/web from manager towline-seed");
        }
        app.converge(&[&seeded("web:1").with("spec/minReadySeconds", 0)], &["--conflicts", "stop"]);
        assert_seeded(&app, "web:1");
        assert!(app.get("Deployment/web")["metadata"]["annotations"]["dropped"].is_null());
    }
}

#[test]
fn a_lost_reply_to_any_step_is_no_error() {
    for lost in 0..3 {
        let app = Scene::new("seed-lost");
        let count = std::sync::atomic::AtomicUsize::new(0);
        let proxy = app.proxy(move |request| {
            if writes_web(request) && count.fetch_add(1, Ordering::SeqCst) == lost {
                Fault::LoseReply
            } else {
                Fault::Pass
            }
        });
        app.converge(&[&seeded("web:1")], &["--kubeconfig", proxy.kubeconfig()]).says("retrying");
        assert_seeded(&app, "web:1");
    }
}

#[test]
fn a_stale_index_never_removes_another_managers_entry() {
    let app = Scene::new("seed-stale");
    let (objects, once) = (app.objects(), AtomicBool::new(true));
    let proxy = app.proxy(move |request| {
        if writes_web(request) && request.json().is_array() && once.swap(false, Ordering::SeqCst) {
            objects.apply_as("another", &yaml(&[&object("apps/v1", "Deployment", "web").annotated("theirs", "x")]));
        }
        Fault::Pass
    });
    app.converge(&[&seeded("web:1")], &["--kubeconfig", proxy.kubeconfig()]);
    assert_eq!(managers(&app.get("Deployment/web")), ["another", "towline"]);
}

#[test]
fn seeds_land_and_stay_under_every_method() {
    for method in ["client", "replace"] {
        let app = Scene::new("seed-method");
        let web = seeded("web:1").annotated("towline/method", method);
        app.converge(&[&web], &[]);
        assert_eq!(image(&app.get("Deployment/web")), "web:1");
        app.kubectl(&["set", "image", "deployment/web", "main=web:ci"]).succeeds();
        app.converge(&[&web.annotated("note", "x")], &[]);
        let live = app.get("Deployment/web");
        assert_eq!((image(&live), &live["spec"]["replicas"]), (&json!("web:ci"), &json!(2)), "{method}");
    }
}

#[test]
fn seed_can_be_added_to_a_running_workload_and_an_absent_field_is_seeded() {
    let app = Scene::new("seed-later");
    app.converge(&[&plain("web:1")], &[]);
    let pods = app.pod_uids("web");
    app.converge(&[&seeded("web:2")], &[]);
    assert_seeded(&app, "web:1");
    assert_eq!(app.pod_uids("web"), pods);

    let containers =
        json!([seeded("web:2")["spec"]["template"]["spec"]["containers"][0], {"name": "side", "image": "side:1"}]);
    app.converge(&[&seeded("web:2").with("spec/template/spec/containers", containers)], &[])
        .says("containers[name=side].image");
    assert_seeded(&app, "web:1");
    assert_eq!(app.get("Deployment/web")["spec"]["template"]["spec"]["containers"][1]["image"], "side:1");
}

#[test]
fn a_seed_survives_when_we_drop_its_last_declared_neighbour() {
    let app = Scene::new("seed-beside");
    let flags = |data| config("flags", data).annotated("towline/seed", "data.token");
    app.converge(&[&flags(json!({"token": "first", "mode": "a"}))], &[]);
    app.converge(&[&flags(json!({"token": "second"}))], &[]);
    let live = app.get("ConfigMap/flags");
    assert_eq!((&live["data"], is_owned(&live, "token")), (&json!({"token": "first"}), false));
}

#[test]
fn a_replacement_carries_live_values_over_even_when_it_is_cut_off() {
    let app = Scene::new("seed-carry");
    app.converge(&[&seeded("web:1")], &[]);
    app.kubectl(&["set", "image", "deployment/web", "main=web:ci"]).succeeds();
    let moved =
        seeded("web:1").with("spec/selector/matchLabels/tier", "a").with("spec/template/metadata/labels/tier", "a");
    let proxy = app.proxy(|request| {
        if writes_web(request) && request.method == "POST" {
            Fault::Status { code: 400, retry_after: None }
        } else {
            Fault::Pass
        }
    });
    app.apply_with(&yaml(&[&moved]), &["--allow-replace", "--kubeconfig", proxy.kubeconfig()]).exits(1);
    assert!(app.find("Deployment/web").is_none());
    app.converge(&[&moved], &[]);
    assert_seeded(&app, "web:ci");
}
