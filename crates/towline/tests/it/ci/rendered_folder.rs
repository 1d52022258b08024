//! `render --out`

use std::fs;
use std::os::unix::fs::{PermissionsExt as _, symlink};

use crate::harness::{Run, Scene};

fn render(scene: &Scene, objects: &[(&str, &str)], flags: &[&str]) -> Run {
    let object = |(kind, name): &(&str, &str)| {
        format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}, data: {{a: aHVudGVyMjI=}}}}\n")
    };
    scene.write("app.yaml", &objects.iter().map(object).collect::<String>());
    scene.towline(&[&["render", "-f", "app.yaml", "--app", "test", "--out", "out"], flags].concat())
}

fn files(scene: &Scene) -> Vec<String> {
    let entries = fs::read_dir(scene.dir().join("out")).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name != ".towline-files");
    names.sort();
    names
}

#[test]
fn stale_files_go_and_foreign_files_stay() {
    let scene = Scene::new("out");
    render(&scene, &[("ConfigMap", "a"), ("ConfigMap", "b")], &[]).succeeds();
    scene.kubectl(&["apply", "-f", "out"]).succeeds().says("configmap/a created").says("configmap/b created");
    let foreign = scene.write("out/configmap-c.yaml", "mine");
    render(&scene, &[("ConfigMap", "a")], &[]).succeeds().says("removed 1");
    assert_eq!(files(&scene), ["configmap-a.yaml", "configmap-c.yaml"]);
    render(&scene, &[("ConfigMap", "c")], &[]).exits(2).says("Towline did not write it");
    render(&scene, &[("ConfigMap", "a")], &["ConfigMap/a"]).exits(2);
    scene.towline(&["render", "-f", "app.yaml", "--app", "other", "--out", "out"]).exits(2).says("render test");
    assert_eq!(files(&scene), ["configmap-a.yaml", "configmap-c.yaml"]);
    assert_eq!(fs::read_to_string(foreign).unwrap(), "mine");
}

#[test]
fn secrets_are_written_only_on_request_and_privately() {
    let scene = Scene::without_namespace("out-secrets");
    let objects = [("ConfigMap", "a"), ("Secret", "db")];
    render(&scene, &objects, &[]).exits(2).says("Secret/db").says("--skip-secrets");
    assert!(files(&scene).is_empty());
    render(&scene, &objects, &["--show-secrets"]).succeeds();
    let path = scene.dir().join("out/secret-db.yaml");
    assert!(fs::read_to_string(&path).unwrap().contains("aHVudGVyMjI="));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    render(&scene, &objects, &["--skip-secrets"]).succeeds().says("Secret/db");
    assert_eq!(files(&scene), ["configmap-a.yaml"]);
}

#[test]
fn an_edited_index_cannot_reach_outside_the_folder() {
    let scene = Scene::without_namespace("out-index");
    let outside = scene.write("precious", "mine");
    fs::create_dir(scene.dir().join("out")).and_then(|()| symlink("..", scene.dir().join("out/up"))).unwrap();
    for name in ["../precious", "up/precious", outside.to_str().unwrap()] {
        scene.write("out/.towline-files", &format!(r#"{{"writer": "render test", "files": ["{name}"]}}"#));
        render(&scene, &[("ConfigMap", "a")], &[]).exits(2).says("outside");
    }
    assert!(outside.exists());
}

#[test]
fn what_files_cannot_express_is_named_and_a_cycle_is_refused() {
    let scene = Scene::without_namespace("out-losses");
    let describe = |needs_of_db: &str| {
        let text = format!(
            "app: test
workloads:
  web: {{image: w, needs: db, seed: replicas}}
  db: {{image: d, keep: true, needs: [{needs_of_db}]}}
commands: {{setup: {{create: [./setup]}}}}
existing: {{shared: {{object: ConfigMap/shared, create: {{}}}}}}"
        );
        scene.write("towline.yaml", &text);
    };
    describe("");
    let run = scene.towline(&["render", "--out", "out"]).succeeds();
    run.says("do not hold `web` back").says("cannot seed fields").says("`setup` is left out").says("towline.yaml:5");
    run.says("may prune Deployment/db").says("ConfigMap/shared is left out");
    assert_eq!(files(&scene), ["deployment-db.yaml", "deployment-web.yaml"]);
    describe("web");
    scene.towline(&["render"]).exits(2).says("wait for each other").says("towline.yaml:");
}
