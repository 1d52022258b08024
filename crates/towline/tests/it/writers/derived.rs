//! What the server fills in from our fields follows them.

use super::*;

const POD: &str = "spec/template/spec";

fn pod_spec(app: &Scene, name: &str) -> Value {
    app.get(&format!("Deployment/{name}"))["spec"]["template"]["spec"].take()
}

#[test]
fn pods_stop_naming_an_account_that_is_removed_with_it() {
    let app = Scene::new("account");
    let named = |workload: Value, field: &str, name: &str| workload.with(&format!("{POD}/{field}"), name);
    let plain = [deployment("web", "web:1"), by("client", idle("client", "web:1")), idle("alias", "web:1")];
    let [web, client, alias] = plain.clone();
    let (web, client) = (named(web, "serviceAccountName", "web"), named(client, "serviceAccountName", "web"));
    let account = object("v1", "ServiceAccount", "web");
    app.converge(&[&account, &web, &client, &named(alias.clone(), "serviceAccount", "default")], &[]);
    app.converge(&[&account, &web, &client, &named(alias, "serviceAccount", "web")], &[]);
    let accounts = || ["web", "client", "alias"].map(|name| pod_spec(&app, name)["serviceAccountName"].take());
    assert_eq!(accounts(), ["web"; 3]);

    app.converge(&plain.each_ref(), &[]).says("-       serviceAccountName: web");
    assert_eq!(accounts(), [Value::Null, Value::Null, Value::Null]);
    assert!(app.find("ServiceAccount/web").is_none());
    assert!(app.list("Pod", "app=web").iter().all(|pod| pod["spec"]["serviceAccountName"] == "default"));
    assert_no_drift(&app);
    app.on_app(&["rollback", "-y"]).succeeds();
    assert_eq!(accounts(), ["web"; 3]);
}

#[test]
fn the_pull_policy_follows_the_tag_unless_somebody_has_chosen_one() {
    let app = Scene::new("pull");
    let all = |image: &str| {
        let declared = idle("declared", image).container("imagePullPolicy", json!("Never"));
        [idle("server", image), by("client", idle("client", image)), idle("chosen", image), declared]
    };
    let policies = || {
        ["server", "client", "chosen", "declared"]
            .map(|name| pod_spec(&app, name)["containers"][0]["imagePullPolicy"].take())
    };
    app.converge(&all("web:1").each_ref(), &[]);
    let chosen = json!([{"name": "main", "imagePullPolicy": "Never"}]);
    app.edit("Deployment/chosen", "operator", json!({}).with(&format!("{POD}/containers"), chosen));
    app.converge(&all("web:latest").each_ref(), &[]);
    assert_eq!(policies(), ["Always", "Always", "Never", "Never"]);
    app.on_app(&["rollback", "-y"]).succeeds();
    assert_eq!(policies(), ["IfNotPresent", "IfNotPresent", "Never", "Never"]);
}

#[test]
fn policy_types_volume_sources_and_target_ports_follow() {
    let app = Scene::new("derived");
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "web").with("spec/podSelector", json!({}));
    let web = |volume: Value| idle("web", "web:1").with(&format!("{POD}/volumes"), json!([volume.with("name", "v")]));
    app.converge(&[&policy, &web(json!({})), &service("web").with("spec/ports/0/targetPort", 8080)], &[]);
    let limited = policy.clone().with("spec/egress", json!([{"ports": [{"port": 53}]}]));
    let (web, front) = (web(json!({"hostPath": {"path": "/x"}})), service("web"));
    app.converge(&[&limited, &web, &front], &[]);
    let types = || app.get("NetworkPolicy/web")["spec"]["policyTypes"].take();
    assert_eq!(types(), json!(["Ingress", "Egress"]));
    assert_eq!(pod_spec(&app, "web")["volumes"][0]["emptyDir"], Value::Null);
    assert_eq!(app.get("Service/web")["spec"]["ports"][0]["targetPort"], 80);
    app.converge(&[&policy, &web, &front], &[]);
    assert_eq!(types(), json!(["Ingress"]));
}

#[test]
fn an_object_is_replaced_where_its_copy_cannot_follow_in_place() {
    let app = Scene::new("copies");
    let controller = |label: &str| {
        let controller = idle("old", "web:1").with("apiVersion", "v1").with("kind", "ReplicationController");
        controller.without("spec/selector").with("spec/template/metadata/labels/app", label)
    };
    let pod = |name: &str, cpu: &str| {
        let container = json!({"name": "main", "image": "web:1", "resources": {"limits": {"cpu": cpu}}});
        object("v1", "Pod", name).with("spec/containers", json!([container]))
    };
    let (account, named) = (object("v1", "ServiceAccount", "web"), pod("named", "10m"));
    let before =
        [controller("a"), pod("limited", "10m"), named.clone().with("spec/serviceAccountName", "web"), account];
    app.converge(&before.each_ref(), &[]);
    let after = [&controller("b"), &pod("limited", "20m"), &named];
    app.apply(&yaml(&after))
        .exits(1)
        .says("--allow-replace=ReplicationController/old")
        .says("--allow-replace=Pod/named");
    app.converge(&after, &["--allow-replace"]).says("3 replaced");
    assert_eq!(app.get("ReplicationController/old")["spec"]["selector"], json!({"app": "b"}));
    assert_eq!(app.get("Pod/limited")["spec"]["containers"][0]["resources"]["requests"]["cpu"], "20m");
    assert_eq!(app.get("Pod/named")["spec"]["serviceAccountName"], "default");
}
