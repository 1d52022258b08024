//! A chart may do anything to a secret value, and what it makes of it is hidden. Nothing else is.

use serde_json::json;

use crate::manifests::{config, secret, yaml};
use std::fs;
use std::os::unix::fs::PermissionsExt as _;

use crate::harness::{Run, Scene};

const TRANSFORMS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: made}
data:
  query: "db://app:{{ .Values.password | urlquery }}@db"
  upper: {{ .Values.password | upper | quote }}
  cut: {{ .Values.password | trunc -4 | quote }}
  sum: {{ .Values.password | sha256sum | trunc 12 | quote }}
  pin: "pin{{ .Values.pin }}end"
  open: {{ .Values.open }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: keyed}
data: { {{ .Values.pin }}: user }
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations: {sandbox.towline/log: "sent {{ .Values.password | upper }} to {{ .Values.open }}"}
spec: {containers: [{name: web, image: "{{ .Values.open }}:1"}]}
"#;

fn chart(app: &Scene, folder: &str, template: &str) {
    app.write(&format!("{folder}/Chart.yaml"), &format!("{{apiVersion: v2, name: {folder}, version: 1.0.0}}"));
    app.write(&format!("{folder}/templates/all.yaml"), template);
}

fn hides(run: &Run, texts: &[&str]) -> Run {
    texts.iter().fold(run.clone(), |run, text| run.never_says(text))
}

#[test]
fn what_a_chart_makes_of_a_secret_is_hidden_and_the_rest_is_shown() {
    let app = Scene::new("chart-transforms");
    chart(&app, "db", TRANSFORMS);
    app.write(
        "towline.yaml",
        "app: vault\nhealth: {steady: 0s}\ninputs: {pw: {secret: true}, pin: {secret: true}, same: {secret: true, default: alertmanager}}\n\
         charts: {db: {chart: db, values: {password: '${pw}', pin: '${pin}', unused: '${same}', open: alertmanager}}}",
    );
    let made = ["p%40ss", "P@SS", "wxyz", "WXYZ", "zq7k", "vuts", "VUTS"];
    let run = |line: &str, password: &str| {
        let words = format!("{line} --set pw=p@ss/{password} --set pin=zq7k");
        hides(&app.towline(&words.split(' ').collect::<Vec<_>>()).succeeds(), &made)
    };
    for line in
        ["render", "plan -v", "plan -o json", "plan -o markdown", "plan -v --out saved", "apply -y -v --plan saved"]
    {
        run(line, "wxyz").says("open: alertmanager").says("image: alertmanager:1");
    }
    let (saved, sum) =
        (fs::read_to_string(app.dir().join("saved")).unwrap(), app.get("ConfigMap/made")["data"]["sum"].clone());
    assert!(made.iter().chain([&sum.as_str().unwrap()]).all(|text| !saved.contains(text)), "{saved}");
    assert_eq!(app.get("ConfigMap/made")["data"]["query"], "db://app:p%40ss%2Fwxyz@db");
    hides(&app.towline(&["logs"]).succeeds().says("sent (hidden) to"), &made);
    run("plan -v", "vuts").says("-   query: (hidden").never_says(sum.as_str().unwrap());
}

#[test]
fn a_chart_that_refuses_the_stand_in_still_hides_by_field() {
    let app = Scene::new("chart-strict");
    let template = r#"{{ if not (has .Values.mode (list "single" "cluster")) }}{{ fail "no such mode" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {
  mode: "{{ .Values.mode }}", key: "{{ .Values.key | upper }}", flag: "{{ .Values.flag }}", open: public}}"#;
    chart(&app, "db", template);
    app.write("db/values.yaml", "mode: single");
    app.write(
        "towline.yaml",
        "app: vault\ninputs: {all: {secret: true, type: map, default: {mode: cluster, key: hunter2, flag: true}}}\n\
         charts: {db: {chart: db, values: '${all}'}}",
    );
    hides(&app.towline(&["render"]).succeeds().says("open: public"), &["cluster", "HUNTER2", "true"]);
    // With no default to fall back on, nothing tells which fields depend on the value.
    fs::remove_file(app.dir().join("db/values.yaml")).unwrap();
    hides(&app.towline(&["render"]).succeeds().says("name: made"), &["cluster", "HUNTER2", "true"]);
}

#[test]
fn an_input_that_one_chart_puts_into_a_secret_is_hidden_in_another() {
    let app = Scene::new("chart-backwards");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {url: 'db://{{ urlquery .Values.pw }}', user: wordpress}}";
    chart(&app, "db", secret);
    let config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a: '{{ upper .Values.pw }}', b: {{ .Values.image }} }}";
    chart(&app, "web", config);
    app.write(
        "towline.yaml",
        "app: vault\ninputs: {pw: {}, url: 'x${pw}', image: wordpress}\ncharts:\n  db: {chart: db, values: {pw: '${pw}', url: '${url}', image: '${image}'}}\n  \
         web: {chart: web, values: {pw: '${pw}', image: '${image}'}}",
    );
    let run = app.towline(&["plan", "-v", "--set", "pw=hunter2@"]).succeeds().says("b: wordpress");
    hides(&run, &["hunter2", "HUNTER2"]);
    app.towline(&["export", "helm", "out", "--set", "pw=hunter2@"]).succeeds();
    assert!(!fs::read_to_string(app.dir().join("out/values.yaml")).unwrap().contains("hunter2"));
}

#[test]
fn what_a_chart_reads_from_a_secret_or_makes_up_for_one_is_hidden() {
    let app = Scene::new("chart-lookup");
    app.create("{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {pw: hunter2}}");
    let template = r#"{{ $made := randAlphaNum 20 }}
{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {pw: "{{ $made }}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {open: public, made: "db://{{ upper $made }}",
  read: "{{ lookup "v1" "Secret" .Release.Namespace "theirs" | dig "data" "pw" "" | b64dec | upper }}"}}"#;
    chart(&app, "db", template);
    let applied = app.towline(&["apply", "-y", "-v", "-f", "db"]).succeeds().says("open: public");
    let data = &app.get("ConfigMap/made")["data"];
    assert_eq!(data["read"], "HUNTER2");
    hides(&applied, &["HUNTER2", &data["made"].as_str().unwrap()[5..]]);
}

#[test]
fn a_chart_without_a_secret_value_costs_no_further_render() {
    let app = Scene::new("chart-public");
    chart(&app, "db", "{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {a: '{{ .Values.a }}'}}");
    let spy = app.write("bin/helm", "#!/bin/sh\necho \"$1\" >> seen\nPATH=$REAL_PATH exec helm \"$@\"");
    fs::set_permissions(spy, fs::Permissions::from_mode(0o755)).unwrap();
    let path = app.run(&mut app.program("/bin/sh", &["-c", "printf %s \"$PATH\""])).stdout;
    let renders = |value: &str| {
        let inputs = "inputs: {pw: {secret: true, default: hunter2}, tag: '1'}";
        app.write(
            "towline.yaml",
            &format!("app: vault\n{inputs}\ncharts: {{db: {{chart: db, values: {{a: '{value}'}}}}}}"),
        );
        app.write("seen", "");
        app.run(app.command(&["render"]).env("REAL_PATH", &path).env("PATH", app.dir().join("bin"))).succeeds();
        fs::read_to_string(app.dir().join("seen")).unwrap().lines().count()
    };
    assert_eq!((renders("${tag}"), renders("${pw}")), (2, 3));
}

#[test]
fn an_input_that_a_chart_encodes_into_a_pull_secret_is_secret() {
    let app = Scene::new("chart-encoded");
    let auth = r#"{"auth": "{{ printf "me:%s" .Values.pw | b64enc }}"}"#;
    chart(
        &app,
        "db",
        &format!("{{apiVersion: v1, kind: Secret, metadata: {{name: pull}}, stringData: {{config: '{auth}'}}}}"),
    );
    app.write("towline.yaml", "app: vault\ninputs: {pw: {}}\ncharts: {db: {chart: db, values: {pw: '${pw}'}}}");
    app.towline(&["plan", "--set", "pw=hunter2"]).succeeds().says("pw = (hidden)");
}

#[test]
fn a_value_that_a_charts_folder_is_given_for_a_secret_is_hidden_everywhere() {
    let app = Scene::new("folder-secret");
    app.write("demo/Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}");
    let db = secret("db", json!({"password": "{{ .Values.auth.password }}", "pin": "is {{ .Values.pin }}"}));
    let uses =
        json!({"loud": "{{ upper .Values.auth.password }}", "pin": "is {{ .Values.pin }}", "tag": "{{ .Values.tag }}"});
    app.write("demo/templates/objects.yaml", &yaml(&[&db, &config("uses", uses)]));
    let run = app.towline(&["plan", "-f", "demo", "--set", "auth.password=marker-pw,pin=4839201,tag=public-tag"]);
    run.succeeds().says("public-tag").never_says("MARKER").never_says("4839201");
}
