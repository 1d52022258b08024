use serde_json::json;

use super::*;
use crate::manifests::*;

/// A password, and a certificate of which a ConfigMap has a copy, all new in every render.
const MADE_UP: &str = r#"{{ $password := randAlphaNum 24 }}{{ $authority := genCA "demo" 1 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: "{{ $password }}", url: "db://app:{{ $password }}@db-{{ .Values.tag }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {crt: "{{ b64enc $authority.Cert }}", key: "{{ b64enc $authority.Key }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: trust}
data: {crt: "{{ b64enc $authority.Cert }}"}
"#;

fn text(secret: &Value, key: &str) -> String {
    let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, secret["data"][key].as_str().unwrap());
    String::from_utf8(bytes.unwrap()).unwrap()
}

#[test]
fn lookup_sees_the_cluster() {
    let kept = "{{ dig `data` `password` (randAlphaNum 16 | b64enc) (lookup `v1` `Secret` .Release.Namespace `db`) }}";
    let found = "{{ (lookup `v1` `ConfigMap` .Release.Namespace `theirs`).data.word }}";
    let db = object("v1", "Secret", "db").with("data/password", kept);
    let app = demo("lookup", &[&db, &config("ours", json!({"word": found, "upgrade": "is {{ .Release.IsUpgrade }}"}))]);
    app.create(&yaml(&[&config("theirs", json!({"word": "found"}))]));
    converge(&app, &[]);
    assert_eq!(app.get("ConfigMap/ours")["data"], json!({"word": "found", "upgrade": "is false"}));
    let before = app.get("Secret/db")["data"].take();
    converge(&app, &["--set", "tag=2"]).never_says("warning");
    assert_eq!(app.get("ConfigMap/ours")["data"]["upgrade"], "is true");
    assert_eq!(app.get("Secret/db")["data"], before);
}

#[test]
fn a_checksum_of_a_generated_password_restarts_nothing_and_one_of_a_foreign_secret_does() {
    let read =
        |name, fallback| format!("dig `data` `key` {fallback} (lookup `v1` `Secret` .Release.Namespace `{name}`)");
    let (own, foreign) = (read("db", "(randAlphaNum 16 | b64enc)"), read("theirs", "`none`"));
    let sum = |name, of| {
        deployment(name, "web:1").with("spec/template/metadata/annotations/sum", format!("{{{{ {of} | sha256sum }}}}"))
    };
    let db = object("v1", "Secret", "db").with("data/key", format!("{{{{ {own} }}}}"));
    let app = demo("checksum", &[&db, &sum("own", &own), &sum("foreign", &foreign)]);
    converge(&app, &[]);
    app.create(&yaml(&[&secret("theirs", json!({"key": "new"}))]));
    app.towline(&["plan", "--check"]).exits(3).says("Deployment/foreign").never_says("Deployment/own");
}

#[test]
fn a_password_that_the_chart_does_not_look_up_is_kept_all_the_same() {
    let app = demo("made-up", &[]);
    app.write("demo/templates/made-up.yaml", MADE_UP);
    let install = converge(&app, &[]).says("two renders of chart `demo` differ");
    let password = text(&app.get("Secret/db"), "password");
    install.never_says(&password);
    converge(&app, &["--set", "tag=2"])
        .says("Secret/db .stringData.password keeps its live value")
        .never_says(&password);
    let db = app.get("Secret/db");
    assert_eq!((text(&db, "url"), text(&db, "password")), (format!("db://app:{password}@db-2"), password));
    assert_eq!(app.get("Secret/tls")["data"]["crt"], app.get("ConfigMap/trust")["data"]["crt"]);
}

#[test]
fn a_saved_plan_takes_all_that_is_made_up_from_one_render() {
    let app = demo("saved-chart", &[&hook(job("migrate", "web:{{ .Values.tag }}"), "pre-install,pre-upgrade")]);
    app.write("demo/templates/made-up.yaml", MADE_UP);
    for tag in ["1", "2"] {
        app.towline(&["plan", "--out", "saved.plan", "--set", &format!("tag={tag}")]).succeeds();
        app.towline(&["apply", "-y", "--plan", "saved.plan"]).succeeds();
        assert_eq!(image(&app.get("Job/migrate")), &format!("web:{tag}"));
        assert_eq!(app.get("Secret/tls")["data"]["crt"], app.get("ConfigMap/trust")["data"]["crt"]);
        let saved = std::fs::read_to_string(app.dir().join("saved.plan")).unwrap();
        assert!(!saved.contains(app.get("Secret/db")["data"]["password"].as_str().unwrap()));
        app.towline(&["plan", "--check", "--set", &format!("tag={tag}")]).succeeds();
    }
    app.towline(&["plan", "--out", "saved.plan"]).succeeds();
    app.write("demo/templates/made-up.yaml", &MADE_UP.replace("{password:", "{user: root, password:"));
    app.towline(&["apply", "-y", "--plan", "saved.plan"]).exits(1).says("the source of Secret/db");
}
