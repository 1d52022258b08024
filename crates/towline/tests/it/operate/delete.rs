//! Which apps and objects `delete` takes its flags to mean.

use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn manifests_must_declare_all_that_would_be_deleted() {
    let app = Scene::new("delete-files");
    let [a, b, c] = ["a", "b", "c"].map(|name| config(name, json!({})));
    app.apply(&yaml(&[&a, &b, &c])).succeeds();
    let part = yaml(&[&a, &b.clone().with("metadata/namespace", "elsewhere")]);
    app.write("part/some.yaml", &part);
    for path in ["part/some.yaml", "part", "-"] {
        let run = app.towline_with_stdin(&["delete", "-y", "--app", "test", "-f", path], &part);
        run.exits(2).says("2 objects that the files do not declare").says("ConfigMap/b").says("leave out -f");
    }
    assert_eq!(app.names("ConfigMap"), ["a", "b", "c"]);
    app.on_app(&["delete", "-y", "-f", "part", "ConfigMap/a"]).succeeds();
    assert_eq!(app.names("ConfigMap"), ["b", "c"]);
    app.on_app(&["delete", "-y", "-f", "app.yaml"]).succeeds().says("2 deleted");
}

#[test]
fn expiry_keeps_to_the_app_the_environment_and_the_cluster_of_the_description() {
    let (app, other) = (Scene::new("expiry-filter"), Scene::new("expiry-other"));
    let describe = |name: &str, id: &str| {
        let text = format!(
            "app: {name}\nconfigs: {{{name}: {{}}}}\ncommands: {{stuck: {{in: web, delete: [never]}}}}\n\
             workloads: {{web: {{image: web, replicas: 0}}}}\nenvironments:\n  \
             preview: {{namespace: $NS, ephemeral: 1s, cluster: {{context: test, id: {id}}}}}\n  \
             demo: {{namespace: {}, ephemeral: 1s}}",
            other.namespace
        );
        app.write("towline.yaml", &text);
    };
    // The namespace gives a name that no other test's app has.
    let (name, id) = (app.namespace.as_str(), uid(&app.get("Namespace/kube-system")));
    describe(name, &id);
    app.towline(&["apply", "-y", "-e", "preview,demo"]).succeeds();
    app.write("neighbour.yaml", "app: neighbour\nconfigs: {next: {}}\nenvironments: {preview: {ephemeral: 1s}}");
    app.towline(&["apply", "-y", "-f", "neighbour.yaml", "-e", "preview"]).succeeds();
    std::thread::sleep(std::time::Duration::from_secs(1));
    app.kubectl(&["config", "unset", "current-context"]).succeeds();
    let expire = ["delete", "--expired", "-A", "-y", "-e", "preview"];

    describe(name, "another");
    app.towline(&["list", "-e", "preview"]).exits(2).says("pinned to cluster another");
    app.towline(&expire).exits(2).says("pinned to cluster another");
    describe(name, &id);
    let lines = app.towline(&[&expire[..], &["-o", "json"]].concat()).exits(1).says("Command/stuck").json_lines();
    assert_eq!(lines.iter().position(|line| line["event"] == "error"), Some(lines.len() - 1));
    app.towline(&[&expire[..], &["--skip-delete-commands"]].concat()).succeeds();
    assert_eq!((app.names("ConfigMap"), other.names("ConfigMap")), (vec!["next".into()], vec![name.into()]));
}

#[test]
fn recreate_spares_a_secret_whose_placeholder_has_been_filled_in() {
    let app = Scene::new("recreate-filled");
    app.apply_description("secrets: {key: {values: {k: ''}}}").succeeds();
    app.kubectl(&["patch", "secret", "key", "-p", r#"{"stringData": {"k": "v"}}"#]).succeeds();
    app.towline(&["recreate", "-y"]).succeeds();
    assert_eq!(app.get("Secret/key")["data"]["k"], "dg==");
}
