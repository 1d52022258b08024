//! `export helm`, held against the real `helm`.

mod dependencies;
mod gaps;
mod values;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Run, Scene};

/// The chart must pass `helm lint` as it is written.
#[track_caller]
fn export(scene: &Scene, flags: &[&str]) -> Run {
    let run = scene.towline(&[&["export", "helm", "chart"], flags].concat()).succeeds();
    scene.helm(&["lint", "chart"]).succeeds();
    run
}

fn template(scene: &Scene, flags: &[&str]) -> Run {
    scene.helm(&[&["template", "test", "chart", "-n", "$NS", "--include-crds"], flags].concat())
}

#[track_caller]
fn assert_same(scene: &Scene, helm_flags: &[&str], towline_flags: &[&str]) {
    let sorted = |run: Run| {
        let mut objects = towline_render::yaml::parse(&run.succeeds().stdout, "output").unwrap();
        objects.sort_by_key(|object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]));
        objects.iter().map(towline_render::yaml::to_string).collect::<Vec<_>>()
    };
    let ours = sorted(scene.towline(&[&["render", "--show-secrets", "-n", "$NS"], towline_flags].concat()));
    let helms = sorted(template(scene, helm_flags));
    ours.iter().zip(&helms).for_each(|(ours, helms)| assert!(ours == helms, "ours:\n{ours}\nHelm's:\n{helms}"));
    assert_eq!(ours.len(), helms.len());
}

/// With one file as Helm's values and as Towline's inputs.
#[track_caller]
fn assert_same_with(scene: &Scene, values: &str) {
    scene.write("given.yaml", values);
    assert_same(scene, &["-f", "given.yaml"], &["--inputs", "given.yaml"]);
}

/// The content of every file below the folder.
fn all_text(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| all_text(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
    }
}

#[test]
fn the_examples_export_and_the_shop_installs_with_plain_helm() {
    let scene = Scene::new("export-examples");
    let example = |name: &str| format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"));
    for (name, set) in [("online-boutique", "tag=v9"), ("components", "pr=77"), ("shop", "dbPassword=hunter22")] {
        let _ = fs::remove_dir_all(scene.dir().join("chart"));
        export(&scene, &["-f", &example(name)]);
        assert_same(&scene, &["--set", set], &["-f", &example(name), "--set", set]);
    }
    scene.helm(&["install", "shop", "chart", "--set", "dbPassword=hunter22,tag=2.0", "--wait"]).succeeds();
    let web = scene.get("Deployment/web");
    assert_eq!(web["spec"]["template"]["spec"]["containers"][0]["image"], "example.com/shop/web:2.0");
    assert!(web["status"]["readyReplicas"].as_u64() > Some(0), "{web}");
}

#[test]
fn text_stays_text_and_names_stay_in_the_folder() {
    let scene = Scene::without_namespace("export-text");
    scene.write(
        "towline.yaml",
        r#"app: test
inputs: {word: a}
configs:
  text:
    values:
      template: "{{ .Values.word }} {{{ x }}} {{- /* y */ -}} }}"
      mixed: "{{ fail \"no\" }} `${word}` %s \\ <no value> \u00e9\U0001F600\n\t"
      removed: a <no value> b
      documents: "a\n---\nb: {{ c }}\n"
      markers: mark0q 31357 mark1q0w
manifests: [raw.yaml]"#,
    );
    scene.write(
        "raw.yaml",
        r#"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "..:..:{{ x }}"}}
---
{apiVersion: example.com/v1, kind: Note, metadata: {name: a}, spec: {"{{ key }}": 1, zlast: "blank lines\n\n\n"}}"#,
    );
    export(&scene, &[]);
    assert_same(&scene, &[], &[]);
    assert_same_with(&scene, r#"word: "{{ .Release.Name }}\"\n- b: 'c' # \u0085""#);
    let mut names: Vec<_> = fs::read_dir(scene.dir()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["chart", "given.yaml", "raw.yaml", "towline.yaml"]);
}

#[test]
fn a_chart_installs_a_kind_together_with_its_definition() {
    let scene = Scene::new("export-crd");
    scene.write(
        "app.yaml",
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Note, plural: notes},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: '{{ a }}'}}}]}}
---
{apiVersion: $NS.example.com/v1, kind: Note, metadata: {name: first}}",
    );
    let app = ["-f", "app.yaml", "--app", "test"];
    export(&scene, &app);
    assert_same(&scene, &[], &app);
    scene.helm(&["install", "test", "chart"]).succeeds();
    scene.kubectl(&["get", "notes.$NS.example.com", "first"]).succeeds();
    scene.kubectl(&["delete", "crd", "notes.$NS.example.com", "--wait=false"]).succeeds();
}
