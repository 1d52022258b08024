use serde_json::{Value, json};

use crate::harness::{Fault, Scene};
use crate::manifests::*;

fn row<'a>(status: &'a Value, kind: &str) -> &'a Value {
    status["objects"].as_array().unwrap().iter().find(|row| row["object"]["kind"] == kind).unwrap()
}

fn cells<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    table.lines().find(|line| line.starts_with(first)).unwrap().split_whitespace().collect()
}

#[test]
fn the_table_and_the_json_have_health_replicas_images_restarts_drift_and_endpoints() {
    let app = Scene::new("status");
    app.apply_description(
        "workloads: {web: {image: 'web:1', ports: {http: 80}, env: {A: a}, sidecars: {proxy: {image: 'proxy:2'}}}}",
    )
    .succeeds();
    let pod = format!("Pod/{}", app.names("Pod")[0]);
    let crash_once = json!({"sandbox.towline/crash": "1", "sandbox.towline/crash-times": "1"});
    app.edit(&pod, "test", json!({"metadata": {"annotations": crash_once}}));
    app.wait_until("it has restarted", || {
        let pod = app.get(&pod);
        pod["status"]["containerStatuses"].as_array().unwrap().iter().any(|one| one["restartCount"] == 1)
    });
    app.edit("Service/web", "kubectl-edit", json!({"spec": {"ports": [{"port": 80, "targetPort": 81}]}}));

    let table = app.towline(&["status", "--wait"]).exits(1).says("Service/web is not as declared");
    app.towline(&["status", "--wait", "Deployment/web"]).succeeds();
    let table = table.says(&format!("web.{}.svc", app.namespace));
    assert_eq!(cells(&table.stdout, "OBJECT"), ["OBJECT", "HEALTH", "READY", "RESTARTS", "DRIFT", "IMAGE"]);
    assert_eq!(cells(&table.stdout, "Deployment/web"), ["Deployment/web", "ready", "2/2", "1", "web:1"]);
    assert_eq!(cells(&table.stdout, "Service/web"), ["Service/web", "ready", "drifted"]);
    table.says("proxy:2");

    let proxy = app.proxy(|_| Fault::Pass);
    let status = app.towline(&["status", "-o", "json", "--kubeconfig", proxy.kubeconfig()]).succeeds().json();
    assert!(proxy.requests().iter().all(|request| request.method == "GET"));
    let web = row(&status, "Deployment");
    assert_eq!(web["health"]["replicas"], json!({"wanted": 2, "updated": 2, "ready": 2}));
    assert_eq!(
        (&web["images"], &web["restarts"], &web["drift"]),
        (&json!(["web:1", "proxy:2"]), &json!(1), &json!(false))
    );
    assert_eq!((&row(&status, "Service")["drift"], &status["healthy"]), (&json!(true), &json!(true)));
    assert_eq!(status["endpoints"][0]["host"], app.get("Service/web")["spec"]["clusterIP"]);

    let narrowed = app.towline(&["status", "Service/web", "-o", "json"]).succeeds().json();
    assert_eq!(narrowed["objects"].as_array().unwrap().len(), 1);
}

#[test]
fn a_hand_edit_that_broke_a_workload_shows_as_failed_and_drifted() {
    let app = Scene::new("status-broken");
    app.apply_description("workloads: {web: {image: 'web:1', replicas: 1}}\nhealth: {grace: 1s}").succeeds();
    app.kubectl(&["set", "image", "deployment/web", "web=crash:2"]).succeeds();
    app.towline(&["status", "--wait"]).exits(1).says("exit code 1");
    let mut status = Value::Null;
    app.wait_until("the pod is seen between two of its runs", || {
        status = app.towline(&["status", "-o", "json"]).succeeds().json();
        row(&status, "Deployment")["health"]["state"] == "failed"
    });
    assert_eq!((&status["healthy"], &row(&status, "Deployment")["oldReady"]), (&json!(false), &json!(1)));
    app.towline(&["status"]).succeeds().says("0/1 +1 old");
    assert_eq!(
        (&row(&status, "Deployment")["drift"], &row(&status, "Deployment")["images"]),
        (&json!(true), &json!(["crash:2", "web:1"]))
    );
}

#[test]
fn wait_blocks_until_the_rollout_ends_and_a_missing_object_fails_it() {
    let app = Scene::new("status-wait");
    let stuck = deployment("web", "web:1").pods("start-after", "1h");
    app.apply_with(&yaml(&[&stuck, &service("web")]), &["--no-wait"]).succeeds();
    app.on_app(&["status"]).succeeds().says("progressing").says("0/1");
    app.on_app(&["status", "--wait", "--timeout", "1s"]).exits(1).says("deadline");

    let mut waiting = app.spawn(&["status", "--wait", "--app", "test"]);
    waiting.wait_for_output("Deployment/web");
    assert!(waiting.is_running());
    let released = json!({"metadata": {"annotations": {"sandbox.towline/start-after": null}}});
    app.edit(&format!("Pod/{}", app.names("Pod")[0]), "test", released);
    waiting.finish().succeeds().says("1/1");

    app.delete("Service/web");
    app.on_app(&["status", "--wait"]).exits(1).says("Service/web: it does not exist");
}

#[test]
fn pods_that_a_partition_holds_back_count_as_old() {
    let app = Scene::new("status-partition");
    let partition = "patch: {spec: {updateStrategy: {rollingUpdate: {partition: 1}}}}";
    for image in ["db:1", "db:2"] {
        let db = format!("{{kind: StatefulSet, image: '{image}', replicas: 2, ports: {{sql: 5432}}, {partition}}}");
        app.apply_description(&format!("workloads: {{db: {db}}}")).succeeds();
    }
    app.towline(&["status"]).succeeds().says("1/2 +1 old");
    app.towline(&["status", "--wait"]).succeeds().says("1/2 +1 old");
}

#[test]
fn no_drain_does_not_count_pods_that_are_leaving() {
    let app = Scene::new("status-drain");
    app.converge(&[&deployment("web", "web:1").pods("linger", "1h")], &[]);
    let old = format!("Pod/{}", app.names("Pod")[0]);
    app.apply_with(&yaml(&[&deployment("web", "web:2")]), &["--no-wait"]).succeeds();
    app.on_app(&["status", "--wait", "--no-drain"]).succeeds();
    app.on_app(&["status"]).succeeds().says("draining");
    app.edit(&old, "test", json!({"metadata": {"annotations": {"sandbox.towline/linger": null}}}));
    app.on_app(&["status", "--wait"]).succeeds();
    assert!(app.find(&old).is_none());
}

#[test]
fn a_command_is_healthy_once_it_has_succeeded() {
    let app = Scene::new("status-commands");
    let check = "commands: {check: {create: [test, -e, fixed]}}";
    app.apply_description(&format!("configs: {{flags: {{}}}}\n{check}")).exits(1);
    app.towline(&["status", "--wait"]).exits(1).says("Command/check: it is due");
    app.towline(&["status", "--wait", "flags"]).succeeds();
    app.write("fixed", "");
    app.towline(&["apply", "-y"]).succeeds();
    app.towline(&["status", "--wait", "check"]).succeeds();
    app.apply_description(check).succeeds();
    app.towline(&["status", "--wait"]).succeeds();

    app.apply_description("commands: {check: {create: ['false']}}").exits(1);
    app.towline(&["status", "--wait"]).exits(1);
    app.towline(&["rollback", "-y"]).succeeds();
    app.towline(&["status", "--wait"]).succeeds();
}

#[test]
fn an_object_is_missing_when_its_kind_is_gone_and_not_when_its_version_is() {
    let app = Scene::new("status-unserved");
    let definition = widget_definition(&app.namespace, &[]);
    let target = format!("CustomResourceDefinition/widgets.{}.test", app.namespace);
    app.create(&definition.to_string());
    let objects = yaml(&[&widget(&app.namespace, json!({})), &service("web")]);
    app.wait_until("the kind is served", || app.apply(&objects).code == 0);
    let status = || app.on_app(&["status", "-o", "json"]).succeeds().json();

    let old = definition["spec"]["versions"][0].clone();
    let versions = [old.clone().with("served", false), old.with("name", "v2").with("storage", false)];
    app.edit(&target, "test", json!({"spec": {"versions": versions}}));
    let path = format!("/apis/{}.test/v1", app.namespace);
    app.wait_until("the old version is gone", || app.kubectl(&["get", "--raw", &path]).code != 0);
    assert_eq!(row(&status(), "Widget")["health"]["state"], "ready");

    app.delete(&target);
    app.wait_until("the kind is gone", || app.find(&target).is_none());
    let status = status();
    assert_eq!((&row(&status, "Widget")["health"]["state"], &status["healthy"]), (&json!("missing"), &json!(false)));
    assert_eq!(status["kept"], json!([]));
    app.on_app(&["endpoints"]).succeeds().says("Service/web");
    app.on_app(&["status", "--wait"]).exits(1).says("Widget/one");
    app.on_app(&["status", "--wait", "Service/web"]).succeeds().never_says("Widget");
}
