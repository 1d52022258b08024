use serde_json::json;

use crate::harness::{Fault, Scene};
use crate::manifests::*;

#[test]
fn an_app_is_installed_updated_pruned_and_deleted() {
    let app = Scene::without_namespace("story");
    let (flags, front, extra) = (config("flags", json!({"a": "1"})), service("web"), config("extra", json!({})));
    let web = |image| deployment("web", image).with("spec/replicas", 2);
    app.converge(&[&flags, &web("web:1"), &front, &extra], &[]).says("Plan: 4 to create.").says("Revision 1 succeeded");
    assert_eq!(app.get("Deployment/web")["status"]["availableReplicas"], 2);
    assert_eq!(
        app.get("Service/web")["metadata"]["labels"],
        json!({"towline/app": "test", "towline/home": app.namespace})
    );
    assert_eq!(app.get("Deployment/web")["spec"]["selector"], json!({"matchLabels": {"app": "web"}}));

    let old_pods = app.pod_uids("web");
    let next = [&flags, &web("web:2"), &front];
    app.plan_with(&yaml(&next), &["--check"])
        .exits(3)
        .says("- image: web:1")
        .says("- image: web:2")
        .says("- delete    ConfigMap/extra");
    app.converge(&next, &[]).says("1 updated, 1 deleted");
    assert!(app.pod_uids("web").iter().all(|pod| !old_pods.contains(pod)));
    assert_eq!(app.names("ConfigMap"), ["flags"]);

    app.on_app(&["status"]).succeeds().says("revision 2 succeeded").says("ready   2/2");
    app.on_app(&["delete", "-y"]).succeeds().says("3 deleted");
    for kind in ["Pod", "Deployment", "Service", "ConfigMap", "Secret", "Lease"] {
        assert_eq!(app.names(kind), [""; 0], "{kind}");
    }
    app.on_app(&["status"]).exits(1).says("there is no app `test`");
}

#[test]
fn an_unchanged_app_costs_a_few_reads_and_no_write() {
    let app = Scene::new("unchanged");
    let of = |name: &str| {
        [
            deployment(name, "web:1"),
            service(name),
            config(name, json!({"a": "1"})),
            object("v1", "ServiceAccount", name),
        ]
    };
    let objects: Vec<_> = ["a", "b", "c", "d"].into_iter().flat_map(of).collect();
    let text = yaml(&objects.iter().collect::<Vec<_>>());
    app.apply(&text).succeeds();
    let proxy = app.proxy(|_| Fault::Pass);
    app.apply_with(&text, &["--kubeconfig", proxy.kubeconfig()]).succeeds().says("No changes: 16 unchanged.");
    let requests = proxy.requests();
    assert!(requests.len() <= 15 && requests.iter().all(|request| request.method == "GET"), "{requests:#?}");
}

#[test]
fn every_object_is_recorded_before_it_is_written_and_after_its_prerequisites() {
    let app = Scene::new("order");
    let web = deployment("web", "web:1")
        .with("spec/template/spec/serviceAccountName", "web")
        .container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    let binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "web")
        .with("roleRef", json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}))
        .with("subjects", json!([{"kind": "ServiceAccount", "name": "web"}]));
    let (account, flags) = (object("v1", "ServiceAccount", "web"), config("flags", json!({})));
    let objects = app.objects();
    let proxy = app.proxy(move |request| {
        let awaited: &[&str] = match request.path.rsplit('/').nth(1) {
            _ if !request.is_write() => &[],
            Some("deployments") => &["ServiceAccount/web", "RoleBinding/web", "ConfigMap/flags"],
            Some("configmaps" | "serviceaccounts" | "rolebindings") => &["Secret/towline.test", "Lease/towline.test"],
            _ => &[],
        };
        match awaited.iter().all(|target| objects.find(target).is_some()) {
            true if request.path.contains("deployments") => Fault::Pass,
            true => Fault::Delay(std::time::Duration::from_millis(100)),
            false => Fault::Status { code: 400, retry_after: None },
        }
    });
    app.apply_with(&yaml(&[&web, &binding, &account, &flags]), &["--kubeconfig", proxy.kubeconfig()]).succeeds();
}

#[test]
fn manifests_come_from_a_folder_or_standard_input_and_text_arrives_whole() {
    let app = Scene::new("input");
    let awkward = "on \u{85}\u{2028}\u{7f} ünï 😀 {{ x }} $(y)\n\t0644\n";
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config("listed", json!({"text": awkward}))]});
    app.write("k8s/deep/list.json", &list.to_string().replace('\u{7f}', "\\u007f"));
    app.write("k8s/plain.yml", "\u{feff}apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: plain}\r\n");
    app.on_app(&["apply", "-y", "-f", "k8s"]).succeeds();
    assert_eq!(app.get("ConfigMap/listed")["data"]["text"], awkward);
    let piped = yaml(&[&config("piped", json!({}))]);
    app.towline_with_stdin(&["apply", "-y", "-f", "-", "--app", "other"], &piped).succeeds();
    assert_eq!(app.names("ConfigMap"), ["listed", "piped", "plain"]);
}

#[test]
fn without_a_terminal_a_change_needs_yes() {
    let app = Scene::new("confirm");
    app.write("app.yaml", &yaml(&[&config("flags", json!({}))]));
    app.on_app(&["apply", "-f", "app.yaml"]).exits(2).says("+ create    ConfigMap/flags").says("--yes");
    assert_eq!([app.names("ConfigMap"), app.names("Secret")].concat(), [""; 0]);
}

#[test]
fn an_apply_reports_as_json_lines() {
    let app = Scene::new("lines");
    let lines = app.apply_with(&yaml(&[&deployment("web", "web:1")]), &["-o", "json"]).succeeds().json_lines();
    let mut events: Vec<_> = lines.iter().map(|line| line["event"].as_str().unwrap()).collect();
    events.dedup();
    assert_eq!(events, ["plan", "started", "step", "done", "health", "outcome"]);
    assert_eq!(lines.last().unwrap()["objects"][0]["health"]["state"], "ready");
}
