use serde_json::json;

use super::*;
use crate::manifests::*;

#[test]
fn a_namespace_is_adopted_as_it_runs_without_what_others_own() {
    let app = Scene::new("import-live");
    let web = deployment("web", "web:1").container("envFrom", json!([{"secretRef": {"name": "db"}}]));
    let own = [
        web,
        service("web").with("spec/type", "NodePort"),
        secret("db", json!({"password": PASSWORD})),
        stateful_set("store", "db:1").with("spec/volumeClaimTemplates", json!([claim("data", "1Gi")])),
        job("once", "job"),
    ];
    own.iter().for_each(|object| _ = app.create(&yaml(&[object])));
    app.create(&yaml(&[&config("theirs", json!({})).annotated("meta.helm.sh/release-name", "other")]));
    app.wait_until("the pods exist", || app.pod_uids("web").len() + app.pod_uids("store").len() == 2);
    let state = || {
        let specs =
            ["Deployment/web", "Service/web", "StatefulSet/store", "Job/once"].map(|id| app.get(id)["spec"].take());
        (specs, app.get("Secret/db")["data"].take(), app.pod_uids("web"), app.pod_uids("store"))
    };
    let before = state();

    let run =
        app.towline(&["import", "namespace", "-n", "$NS"]).succeeds().says("restarts no pod").never_says(PASSWORD);
    run.says("PersistentVolumeClaim/data-store-0").says("ConfigMap/theirs").says("towline import helm other");
    let public = seen_by_git(&app, ".");
    for unwanted in [PASSWORD, "manifests", "theirs", "nodePort", "clusterIP", "terminationMessage", "job-name"] {
        assert!(!public.contains(unwanted), "{unwanted} in {public}");
    }
    app.towline(&["apply", "-y", "--adopt", "--no-wait"]).succeeds();
    assert_eq!(state(), before);
}

#[test]
fn files_that_differ_from_the_cluster_fail_the_check_and_stay() {
    let app = Scene::new("import-differs");
    app.create(&yaml(&[&deployment("web", "web:1")]));
    app.write("web.yaml", &yaml(&[&deployment("web", "web:2")]));
    let kubeconfig = app.kubeconfig().to_str().unwrap();
    let run = app.towline(&["import", "manifests", "web.yaml", "-n", "$NS", "--kubeconfig", kubeconfig]);
    run.exits(1).says("the pods of Deployment/web would restart").never_says("restarts no pod");
    assert!(read(&app, "towline.yaml").contains("web:2"));
}
