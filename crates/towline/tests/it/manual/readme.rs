//! What a newcomer reads first.

use super::*;

const README: &str = include_str!("../../../../../README.md");

#[test]
fn the_hazard_and_the_release_print_what_is_shown() {
    let (app, shown) = (Scene::new("readme"), blocks(README, "console"));
    type_line(&app, "towline apply -f examples/shop").succeeds();
    let [quota, apply] = <[_; 2]>::try_from(steps(shown[0])).unwrap();
    type_line(&app, &quota.0).succeeds();
    app.wait_until("the quota holds", || app.get("ResourceQuota/small")["status"]["used"].is_object());
    assert_prints(&type_line(&app, &apply.0), &apply.1);
    app.delete("ResourceQuota/small");
    follow(&app, shown[2]);
}

#[test]
fn the_canary_prints_what_is_shown() {
    let app = Scene::new("readme-canary");
    type_line(&app, "towline apply -f examples/canary").succeeds().never_says("warning");
    for (line, shown) in steps(blocks(README, "console")[1]) {
        assert_prints(&type_line(&app, &line).never_says("warning"), &shown);
    }
    type_line(&app, "towline plan -f examples/canary --check --thorough").succeeds();
}

#[test]
fn the_app_has_the_objects_that_are_named() {
    let app = Scene::without_namespace("readme-app");
    app.write("towline.yaml", blocks(README, "yaml")[0]);
    let objects = app.towline(&["render", "-o", "json"]).succeeds().json();
    let kinds: Vec<_> = objects.as_array().unwrap().iter().map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["Deployment", "Service", "Job"]);
}

#[test]
fn getting_started_prints_what_it_shows() {
    let (app, text) = (Scene::without_namespace("manual"), page("getting-started"));
    app.write("towline.yaml", &blocks(&text, "yaml")[0].replace("namespace: notes", "namespace: $NS"));
    let shown = blocks(&text, "console").concat();
    assert!(steps(&shown).len() > 5);
    follow(&app, &shown);
}
