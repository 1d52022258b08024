use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn a_key_removed_from_string_data_is_removed() {
    let app = Scene::new("string-data");
    app.converge(&[&secret("db", json!({"old": "a"}))], &[]);
    app.converge(&[&secret("db", json!({"new": "a"}))], &[]);
    assert_eq!(app.get("Secret/db")["data"], json!({"new": "YQ=="}));
}

#[test]
fn a_strategy_changes_in_place() {
    let app = Scene::new("strategy");
    let (web, db) = (deployment("web", "web:1"), stateful_set("db", "db:1"));
    let agent = deployment("agent", "agent:1").with("kind", "DaemonSet").without("spec/replicas");
    app.converge(&[&web, &db, &agent], &[]);
    let targets = ["Deployment/web", "StatefulSet/db", "DaemonSet/agent"];
    let before = targets.map(|target| uid(&app.get(target)));
    let on_delete = |workload: &serde_json::Value| workload.clone().with("spec/updateStrategy/type", "OnDelete");
    app.converge(
        &[&web.clone().with("spec/strategy/type", "Recreate"), &on_delete(&db), &on_delete(&agent)],
        &["--conflicts", "stop"],
    )
    .says("-     rollingUpdate:");
    assert_eq!(app.get("Deployment/web")["spec"]["strategy"], json!({"type": "Recreate"}));
    app.converge(&[&web, &db, &agent], &[]);
    assert_eq!(targets.map(|target| uid(&app.get(target))), before);
}

#[test]
fn a_repeated_variable_is_a_warning_and_a_repeated_port_an_error() {
    let app = Scene::new("repeated");
    let web =
        deployment("web", "web:1").container("env", json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]));
    app.converge(&[&web], &[]).says("warning:");
    assert_eq!(
        app.get("Deployment/web")["spec"]["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "A", "value": "2"}])
    );
    app.apply(&yaml(&[&web.container("ports", json!([{"containerPort": 80}, {"containerPort": 80}]))]))
        .exits(2)
        .says("main")
        .says("app.yaml:");
    let twice = json!([{"name": "a"}, {"name": "a"}]);
    app.apply(&yaml(&[&deployment("web", "web:1").with("spec/template/spec/containers", twice)]))
        .exits(2)
        .never_says("retrying");
}

#[test]
fn list_entries_that_merge_by_key_follow_the_declaration() {
    let app = Scene::new("keys");
    let ports = |port: u16| json!([{"name": "dns", "port": port, "protocol": "UDP"}, {"name": "tcp", "port": port}]);
    let web = |volume: serde_json::Value, env| {
        deployment("web", "web:1")
            .with("spec/template/spec/volumes", json!([volume.with("name", "v")]))
            .container("env", env)
    };
    let by_field = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    app.converge(
        &[
            &service("web").with("spec/ports", ports(53)),
            &web(json!({"emptyDir": {}}), json!([by_field, {"name": "B"}])),
        ],
        &[],
    );
    let env = json!([{"name": "B"}, {"name": "A", "value": "$(B)"}]);
    app.converge(
        &[&service("web").with("spec/ports", ports(54)), &web(json!({"hostPath": {"path": "/x"}}), env.clone())],
        &[],
    );
    assert_eq!(app.get("Service/web")["spec"]["ports"].as_array().unwrap().len(), 2);
    assert_eq!(app.get("Deployment/web")["spec"]["template"]["spec"]["containers"][0]["env"], env);
}

#[test]
fn noise_in_generated_manifests_is_no_change_and_no_conflict() {
    let app = Scene::new("noise");
    let web = deployment("web", "web:1")
        .with("metadata/creationTimestamp", json!(null))
        .with("spec/template/metadata/creationTimestamp", json!(null));
    let web = web.with("status", json!({})).with("spec/strategy", json!({})).container("resources", json!({}));
    let selects =
        json!({"clusterRoleSelectors": [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]});
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", &app.namespace)
        .with("aggregationRule", selects)
        .with("rules", json!([]));
    let client = json!({"service": {"namespace": "$NS", "name": "hook"}, "caBundle": "Cg=="});
    let webhooks = json!([{"name": "a.example.com", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]}]);
    let hook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &app.namespace)
        .with("webhooks", webhooks);
    app.apply(&yaml(&[&web, &role, &hook])).succeeds();
    app.wait_until("the rules are aggregated", || {
        app.get(&format!("ClusterRole/{}", app.namespace))["rules"][0].is_object()
    });
    let injected = json!({"webhooks": [{"name": "a.example.com", "clientConfig": {"caBundle": "Y2VydGlmaWNhdGU="}}]});
    app.edit(&format!("ValidatingWebhookConfiguration/{}", app.namespace), "injector", injected);
    app.converge(&[&web, &role.annotated("note", "x"), &hook], &["--conflicts", "stop"]).says("1 to update");
    app.on_app(&["delete", "-y"]).succeeds();
}

#[test]
fn a_service_keeps_its_addresses_changes_type_in_place_and_is_replaced_to_go_headless() {
    let app = Scene::new("addresses");
    let node_port = service("web").with("spec/type", "NodePort").with("spec/clusterIP", "");
    app.converge(&[&node_port], &[]);
    let addresses =
        || ["/spec/clusterIP", "/spec/ports/0/nodePort"].map(|field| app.get("Service/web").pointer(field).cloned());
    let before = addresses();
    app.converge(&[&node_port.clone().with("spec/ports/0/port", 8080)], &[]);
    app.on_app(&["rollback", "-y"]).succeeds();
    app.converge(&[&node_port.with("spec/type", "LoadBalancer")], &[]);
    assert_eq!(addresses(), before);
    app.converge(&[&service("web")], &[]);
    assert_eq!(addresses(), [before[0].clone(), None]);

    for (wanted, is_headless) in [(service("web").with("spec/clusterIP", "None"), true), (service("web"), false)] {
        app.apply(&yaml(&[&wanted]))
            .exits(1)
            .says("replace   Service/web")
            .says("spec.clusterIP")
            .says("--allow-replace=Service/web");
        app.converge(&[&wanted], &["--allow-replace=Service/web"]);
        assert_eq!(app.get("Service/web")["spec"]["clusterIP"] == "None", is_headless);
    }
}

#[test]
fn a_definition_of_900_kib_installs_diffs_and_upgrades() {
    let app = Scene::new("large");
    let described = |last: &str| {
        let text = format!("{}{last}\n", "A line of the description of this field.\n".repeat(22_500));
        widget_definition(&app.namespace, &[]).with("spec/versions/0/schema/openAPIV3Schema/description", text)
    };
    app.apply(&yaml(&[&described("old")])).succeeds();
    let run = app.apply_with(&yaml(&[&described("new")]), &["-v"]).succeeds().says("1 updated");
    assert!(run.stdout.lines().count() < 20 && run.stdout.contains(" new\n"), "{run}");
    app.plan_with(&yaml(&[&described("new")]), &["--check", "--thorough"]).succeeds();
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
}
