//! What a promotion takes along, and what it refuses.

use super::*;
use crate::harness::Registry;
use crate::manifests::{config, secret, yaml};

fn stages(name: &str, image: &str, rest: &str) -> (Scene, Scene) {
    let (staging, production) = (Scene::new(name), Scene::new(name));
    let description = format!(
        "app: test
health: {{grace: 1s}}
inputs:
  tag: {{remember: true}}
  size: {{default: small, remember: true}}
  region: {{default: none, remember: true}}
  token: {{default: of-nobody, remember: true, secret: true}}
workloads: {{web: {{image: '{image}:${{tag}}', replicas: 1, rollout: {{preStop: 0s}}}}}}
configs: {{settings: {{values: {{size: '${{size}}', region: '${{region}}'}}}}}}
secrets: {{login: {{values: {{token: '${{token}}'}}}}}}
environments:
  staging: {{namespace: $NS, inputs: {{region: lab}}}}
  production: {{namespace: {}, inputs: {{size: large}}}}
fleets: {{live: {{waves: [production]}}}}
{rest}",
        production.namespace
    );
    staging.write("towline.yaml", &description);
    commit(&staging, "First");
    (staging, production)
}

#[track_caller]
fn run(app: &Scene, line: &str) -> Run {
    app.towline(&Vec::from_iter(line.split(' ')))
}

#[test]
fn remembered_inputs_travel_and_neither_secrets_nor_an_environments_own() {
    let (app, production) = stages("promoted", "web", "");
    run(&app, "apply -y -e staging --set tag=2 --set size=tiny --set region=moon --set token=of-staging").succeeds();
    run(&app, "promote staging production -y --set tag=3").exits(2).says("staging has proved another value");
    run(&app, "promote staging production -y").succeeds().says("tag = 2 (promoted from staging)").says("only the tags");
    assert_eq!(image(&production.get("Deployment/web")), "web:2");
    assert_eq!(production.get("ConfigMap/settings")["data"], json!({"size": "large", "region": "none"}));
    assert_eq!(production.get("Secret/login")["data"]["token"], "b2Ytbm9ib2R5");
    run(&app, "history -e production").says("promote from staging 1").says("First");
    run(&app, "plan -e production --check").succeeds();

    run(&app, "apply -y -e staging --set tag=3").succeeds();
    run(&app, "promote staging live -y").succeeds().says("production │ Revision 2 succeeded");
    run(&app, "rollback -y -e production").succeeds();
    run(&app, "hold -e production broken").succeeds();
    run(&app, "promote staging production -y").exits(1).says("rolled this environment back").says("on hold: broken");
    assert_eq!(image(&production.get("Deployment/web")), "web:2");
}

#[test]
fn only_a_revision_that_has_proved_these_very_files_is_promoted() {
    let (app, production) =
        stages("refused", "web", "checks: {smoke: {run: [test, '!', -e, ../home/broken]}}\nverify: [smoke]");
    let is_refused = |why: &str| run(&app, "promote staging production -y").exits(1).says(why);
    is_refused("there is no app");
    run(&app, "apply -y -e staging --set tag=1").succeeds();
    // The pods of the first are still healthy.
    run(&app, "apply -y -e staging --set tag=crash").exits(1);
    is_refused("revision 2 of staging did not succeed");
    run(&app, "rollback -y -e staging").succeeds();
    is_refused("has not been through check `smoke`");
    let broken = app.write("../home/broken", "");
    run(&app, "verify -e staging").exits(1);
    is_refused("has failed check `smoke`");
    std::fs::remove_file(broken).unwrap();
    run(&app, "verify -e staging").succeeds();
    app.scale("Deployment/web", "kubectl", 0);
    is_refused("is not healthy now, or not as declared");
    run(&app, "apply -y -e staging --no-wait").succeeds();
    is_refused("was not waited for");
    run(&app, "apply -y -e staging web --set tag=2").succeeds();
    is_refused("staging");

    run(&app, "apply -y -e staging").succeeds();
    let description = std::fs::read_to_string(app.dir().join("towline.yaml")).unwrap();
    app.write("towline.yaml", &format!("{description}\n# more"));
    is_refused("changes that are not committed");
    run(&app, "apply -y -e staging --set tag=3").succeeds();
    is_refused("not exactly what one commit declares");
    commit(&app, "Second");
    run(&app, "apply -y -e staging").succeeds().says("Nothing to write");
    commit(&app, "Third");
    is_refused("and the files are at commit");
    assert_eq!(production.names("Secret"), [""; 0]);
    run(&app, "apply -y -e staging").succeeds();
    run(&app, "promote staging production -y").succeeds();
}

#[test]
#[ignore = "needs docker-registry on PATH; `.ci/run charts` runs it"]
fn with_registry_a_tag_that_moves_changes_neither_a_promotion_nor_a_run_under_way() {
    let scene = Scene::new("registry");
    let registry = Registry::start(&scene, json!({}));
    let wait =
        "commands: {wait: {create: [sh, -c, 'touch ../home/here; until [ -e ../home/moved ]; do sleep 0.1; done']}}";
    let (app, production) = stages("digests", &format!("{}/web", registry.host), &format!("pinImages: true\n{wait}"));
    let has = |digest: &str| {
        [&app, &production].map(|one| image(&one.get("Deployment/web")).as_str().unwrap().ends_with(digest))
    };
    let first = registry.push("web", "1", "first");
    let both = app.spawn(&["apply", "-y", "-e", "staging,production", "--set", "tag=1"]);
    app.wait_until("staging is under way", || app.home().join("here").exists());
    let second = registry.push("web", "1", "second");
    app.write("../home/moved", "");
    both.finish().succeeds();
    assert_eq!(has(&first), [true, true]);

    run(&app, "apply -y -e staging").succeeds();
    run(&app, "status -e staging,production").succeeds().says("2 different versions");
    registry.push("web", "1", "third");
    run(&app, "promote staging production -y").succeeds().never_says("warning");
    assert_eq!(has(&second), [true, true]);
}

#[test]
fn a_file_outside_the_commit_is_refused_unless_it_holds_secrets_and_a_given_image_travels() {
    let (app, production) = stages("untracked", "web", "manifests: k8s");
    let description = std::fs::read_to_string(app.dir().join("towline.yaml")).unwrap();
    app.write(
        "towline.yaml",
        &description
            .replace("default: none", "default: '${environment}.example.com'")
            .replace(", inputs: {region: lab}", ""),
    );
    app.write("k8s/base.yaml", &yaml(&[&config("base", json!({}))]));
    app.write(".gitignore", "debug.yaml\nprivate.yaml");
    commit(&app, "Second");
    app.write("k8s/private.yaml", &yaml(&[&secret("private", json!({"a": "b"}))]));
    let apply = || run(&app, "apply -y -e staging --set tag=1 --image web=7").succeeds();
    apply();
    let stray = app.write("k8s/debug.yaml", &yaml(&[&config("debug", json!({}))]));
    run(&app, "promote staging production -y").exits(1).says("lacks these files").says("k8s/debug.yaml");
    apply();
    std::fs::remove_file(stray).unwrap();
    run(&app, "promote staging production -y").exits(1).says("not exactly what one commit declares");
    apply();
    run(&app, "promote staging production -y").succeeds();
    assert_eq!(image(&production.get("Deployment/web")), "web:7");
    assert_eq!(production.get("ConfigMap/settings")["data"]["region"], "production.example.com");
}
