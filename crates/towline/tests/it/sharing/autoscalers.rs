use serde_json::Value;

use crate::harness::Scene;
use crate::manifests::*;

/// There are no metrics, so the tests scale under the name that the real autoscaler uses.
const AUTOSCALER: &str = "kube-controller-manager";

fn counts(versions: Vec<Value>) -> Vec<u64> {
    let mut counts: Vec<_> = versions.iter().map(|version| version["spec"]["replicas"].as_u64().unwrap()).collect();
    counts.dedup();
    counts
}

#[test]
fn the_count_never_dips_when_an_autoscaler_comes_and_is_taken_back_when_it_goes() {
    let app = Scene::new("hpa");
    let web = |image| deployment("web", image).with("spec/replicas", 3);
    app.converge(&[&web("web:1")], &[]);
    let watch = app.watch("Deployment");
    app.converge(&[&web("web:1").without("spec/replicas"), &autoscaler("web")], &[])
        .says("left to HorizontalPodAutoscaler/web");
    assert!(!is_owned(&app.get("Deployment/web"), "replicas"));
    app.scale("Deployment/web", AUTOSCALER, 4);
    app.converge(&[&web("web:2"), &autoscaler("web")], &["--conflicts", "stop"]).never_says("drift");
    app.on_app(&["rollback", "-y"]).succeeds();
    assert_eq!(counts(watch.stop()), [3, 4]);

    let run = app.converge(&[&web("web:1")], &["--conflicts", "stop"]).says("the replica count is taken back");
    let position = |text: &str| run.stderr.find(text).unwrap();
    assert!(position("- HorizontalPodAutoscaler/web") < position("~ Deployment/web"), "{run}");
    assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 3);
}

#[test]
fn somebody_elses_autoscaler_counts_too_under_every_method() {
    for method in ["server", "client", "replace"] {
        let app = Scene::new("their-hpa");
        let web = |image| deployment("web", image).with("spec/replicas", 2).annotated("towline/method", method);
        app.converge(&[&web("web:1")], &[]);
        let watch = app.watch("Deployment");
        app.create(&yaml(&[&autoscaler("web")]));
        app.scale("Deployment/web", AUTOSCALER, 3);
        app.converge(&[&web("web:2")], &[]);
        assert_eq!(counts(watch.stop()), [2, 3], "{method}");
        app.delete("HorizontalPodAutoscaler/web");
        app.converge(&[&web("web:2")], &[]);
        assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 2, "{method}");
    }
}

#[test]
fn a_declared_count_creates_the_workload_and_a_run_on_it_alone_brings_its_autoscaler() {
    let app = Scene::new("hpa-first");
    let watch = app.watch("Deployment");
    app.converge(&[&deployment("web", "web:1").with("spec/replicas", 2), &autoscaler("web")], &["Deployment/web"]);
    assert_eq!(counts(watch.stop()), [2]);
    assert!(!is_owned(&app.get("Deployment/web"), "replicas"));
}
