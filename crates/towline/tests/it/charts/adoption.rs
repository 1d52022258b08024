use serde_json::json;

use super::*;
use crate::manifests::*;

#[test]
fn a_helm_release_is_taken_over_with_no_pod_restarted_and_then_retired() {
    let web = deployment("web", "web:{{ .Values.tag }}")
        .container("envFrom", json!([{"secretRef": {"name": "db"}}]))
        .with("spec/template/metadata/annotations/checksum", "sum-{{ randAlphaNum 16 }}");
    let db = secret("db", json!({"password": "{{ randAlpha 16 }}"}));
    let (install, upgrade) =
        (hook(job("seed", "job"), "pre-install"), hook(config("note", json!({})), "pre-install,pre-upgrade"));
    let app = demo("from-helm", &[&web, &db, &service("web"), &install, &upgrade]);
    app.write(
        "demo/templates/extra.yaml",
        &format!("{{{{ if .Values.extra }}}}\n{}{{{{ end }}}}", yaml(&[&config("extra", json!({}))])),
    );
    app.helm(&["install", "demo", "./demo", "--set-string", "tag=1", "--set", "extra=true"]).succeeds();
    app.wait_until("the release runs", || is_ready(&app.get("Deployment/web")));
    let state = || (app.pod_uids("web"), app.get("Secret/db")["data"].take(), uid(&app.get("Job/seed")));
    let before = state();

    app.towline(&["apply", "-y"]).exits(1).says("--adopt");
    app.towline(&["apply", "-y", "--adopt"]).succeeds().says("`helm uninstall` would delete these objects");
    app.towline(&["plan", "--check", "--thorough"]).succeeds();
    assert_eq!(state(), before);
    app.helm(&["status", "demo"]).succeeds();

    app.towline(&["apply", "-y", "--retire-helm"]).succeeds().says("ConfigMap/extra");
    app.helm(&["uninstall", "demo"]).exits(1).says("not found");
    assert_eq!(state(), before);

    chart(&app, "demo", &[&web.without("spec/template/metadata/annotations"), &db]);
    converge(&app, &["--set", "tag=2"]);
    assert_eq!(app.get("Deployment/web")["spec"]["template"]["metadata"]["annotations"].get("checksum"), None);
    assert_eq!((app.get("Secret/db")["data"].take(), app.find("Service/web")), (before.1, None));
}

#[test]
fn a_takeover_that_fails_leaves_helm_its_record() {
    let app = demo("half-helm", &[&config("c", json!({})), &hook(job("check", "crash"), "post-upgrade")]);
    app.helm(&["install", "demo", "./demo"]).succeeds();
    app.towline(&["apply", "-y", "--adopt", "--retire-helm"]).exits(1).says("post-upgrade hook");
    app.on_app(&["status", "--wait"]).exits(1).says("a hook is still due");
    app.helm(&["status", "demo"]).succeeds();
}

#[test]
fn a_files_last_blank_line_changes_with_no_version_of_helm() {
    let app = demo("endings", &[]);
    for name in ["ours", "helms", "last"] {
        let text =
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  file: |+\n    text\n\n");
        let text = if name == "ours" { format!("{{{{ if .Values.tag }}}}\n{text}{{{{ end }}}}") } else { text };
        app.write(&format!("demo/templates/{}.yaml", name.replace("last", "z")), &text);
    }
    app.helm(&["install", "demo", "./demo"]).succeeds();
    let files = || ["helms", "last"].map(|name| app.get(&format!("ConfigMap/{name}"))["data"].take());
    let before = files();
    app.towline(&["apply", "-y", "--adopt"]).succeeds();
    assert_eq!(files(), before);
    assert_eq!(app.get("ConfigMap/ours")["data"]["file"], "text\n");
}
