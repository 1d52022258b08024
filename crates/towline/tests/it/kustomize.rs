//! Kustomizations, built by the real program.

use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

fn overlay(app: &Scene, mode: &str) {
    let web = deployment("web", "web:1").container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    app.write("base/web.yaml", &yaml(&[&web]));
    app.write("base/kustomization.yaml", "resources: [web.yaml]");
    app.write(
        "prod/kustomization.yaml",
        &format!(
            "resources: [../base]\nimages: [{{name: web, newTag: '2'}}]\n\
             configMapGenerator: [{{name: flags, literals: [mode={mode}]}}]"
        ),
    );
}

#[test]
fn a_kustomization_is_built_and_what_it_generated_before_is_pruned() {
    let app = Scene::new("kustomize");
    overlay(&app, "slow");
    app.on_app(&["apply", "-y", "-f", "prod"]).succeeds();
    assert_eq!(image(&app.get("Deployment/web")), "web:2");
    app.write("towline.yaml", "{app: test, manifests: [{name: vendor, path: prod}]}");
    app.towline(&["apply", "-y"]).succeeds().says("No changes");
    overlay(&app, "fast");
    app.towline(&["apply", "-y", "vendor"]).succeeds().says("1 created, 1 updated, 1 deleted");
    assert_eq!(app.get(&format!("ConfigMap/{}", app.names("ConfigMap")[0]))["data"]["mode"], "fast");
}

#[test]
fn an_emptied_file_of_a_kustomization_prunes_nothing_until_it_is_no_longer_named() {
    let app = Scene::new("kustomize-emptied");
    app.write("prod/kustomization.yaml", "{resources: [../base], components: [../extra]}");
    app.write("base/kustomization.yaml", "resources: [a.yaml, b.yaml]");
    app.write("extra/kustomization.yml", "{kind: Component, resources: [c.yaml]}");
    let restore = |name: &str, file: &str| app.write(file, &yaml(&[&config(name, json!({}))]));
    for (name, file) in [("a", "base/a.yaml"), ("b", "base/b.yaml"), ("c", "extra/c.yaml")] {
        restore(name, file);
    }
    let apply = || app.on_app(&["apply", "-y", "-f", "prod"]);
    apply().succeeds();
    for (name, file) in [("b", "base/b.yaml"), ("c", "extra/c.yaml")] {
        for text in ["", "# generated\n---\n", "{}", "[]", "apiVersion: v1\nkind: List\nitems: []"] {
            app.write(file, text);
            apply().exits(2).says("holds no objects").says(file);
        }
        restore(name, file);
    }
    assert_eq!(app.names("ConfigMap"), ["a", "b", "c"]);
    app.write("base/b.yaml", "");
    app.write("base/kustomization.yaml", "resources: [a.yaml]");
    apply().succeeds().says("1 deleted");
}

#[test]
fn kubectl_stands_in_for_kustomize() {
    let app = Scene::without_namespace("kustomize-kubectl");
    overlay(&app, "slow");
    let render = || app.run(app.command(&["render", "-f", "prod", "--app", "test"]).env("PATH", app.home()));
    render().exits(2).says("neither `kustomize` nor `kubectl` is on PATH");
    let kubectl = app.run(&mut app.program("sh", &["-c", "command -v kubectl"])).succeeds().stdout;
    std::os::unix::fs::symlink(kubectl.trim(), app.home().join("kubectl")).unwrap();
    render().succeeds().says("web:2");
}

#[test]
fn a_broken_kustomization_is_explained_without_secrets() {
    let app = Scene::new("kustomize-broken");
    app.write("k/db.yaml", &yaml(&[&secret("db", json!({"password": "correct-horse"}))]));
    let refusal = |text: &str| {
        app.write("k/kustomization.yaml", text);
        app.on_app(&["apply", "-y", "-f", "k"]).exits(2).never_says("correct-horse")
    };
    refusal("resources: [absent.yaml]").says("absent.yaml").says("kustomize build k");
    refusal("secretGenerator: [{name: db, literals: [correct-horse]}]").says("may quote a secret");
    refusal("resources: [db.yaml]\npatches: [{patch: 'password: correct-horse'}]").says("cannot be built");
    refusal("resources: []").says("kustomization");
    assert!(app.names("Secret").is_empty());
}
