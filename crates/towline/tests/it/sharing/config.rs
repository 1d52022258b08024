use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::*;

fn reader(name: &str) -> Value {
    let password = json!([{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]);
    deployment(name, "web:1")
        .container("env", password)
        .with("spec/template/spec/volumes", json!([{"name": "v", "configMap": {"name": "flags"}}]))
}

#[test]
fn changed_config_rolls_exactly_the_pods_that_read_it() {
    let app = Scene::new("roll");
    let workloads =
        [reader("web"), reader("opted-out").annotated("towline/roll-on-config", "false"), deployment("other", "web:1")];
    let mut pods = ["web", "opted-out", "other"].map(|_| Vec::new());
    let mut rolled = |flag: &str, password: &str, unread: &str| {
        let (flags, db) =
            (config("flags", json!({"a": flag})), secret("db", json!({"password": password, "unread": unread})));
        app.converge(&[&workloads[0], &workloads[1], &workloads[2], &flags, &db], &[]);
        let before = std::mem::replace(&mut pods, ["web", "opted-out", "other"].map(|name| app.pod_uids(name)));
        [0, 1, 2].map(|index| before[index] != pods[index])
    };
    rolled("1", "1", "1");
    assert_eq!(rolled("2", "1", "1"), [true, false, false]);
    assert_eq!(rolled("2", "2", "1"), [true, false, false]);
    assert_eq!(rolled("2", "2", "2"), [false, false, false]);
}

#[test]
fn the_mark_depends_on_a_key_that_only_the_record_holds() {
    let marks = ["mark-a", "mark-b"].map(|name| {
        let app = Scene::new(name);
        app.apply_with(
            &yaml(&[&reader("web"), &config("flags", json!({})), &secret("db", json!({"password": "1234"}))]),
            &["--no-wait"],
        )
        .succeeds();
        app.get("Deployment/web")["spec"]["template"]["metadata"]["annotations"]["towline/config"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert_ne!(marks[0], marks[1]);
}

#[test]
fn a_generated_workload_rolls_on_its_files_and_its_accounts_annotations() {
    let app = Scene::new("roll-described");
    let deliver = |text: &str, role: &str| {
        app.write("web.toml", text);
        let web = "{image: 'web:1', replicas: 1, serviceAccount: web, files: {/etc/web.toml: {from: web.toml}}}";
        app.write("towline.yaml", &format!("app: test\nworkloads: {{web: {web}}}\naccess: {{serviceAccounts: {{web: {{annotations: {{role: {role}}}}}}}}}\n"));
        app.towline(&["apply", "-y"]).succeeds();
        uid(&app.list("Pod", "")[0])
    };
    let pods = [deliver("a", "one"), deliver("a", "one"), deliver("b", "one"), deliver("b", "two")];
    assert!(pods[0] == pods[1] && pods[1] != pods[2] && pods[2] != pods[3], "{pods:?}");
}
