//! What is refused before anything is written.

use super::*;

#[test]
fn bad_keys_are_refused_with_their_place() {
    let app = Scene::without_namespace("bad-keys");
    let url = "checks: {home: {http: {url: 'http://127.0.0.1'}}}";
    let claim = "claims: {data: {size: 1Gi}}";
    for (description, message) in [
        (Description { steps: "50%, 10%", ..USUAL }, "the share falls from 50% to 10%"),
        (Description { steps: "110%", ..USUAL }, "`110%` is not a step"),
        (Description { steps: "10", ..USUAL }, "`10` is not a step"),
        (Description { steps: "", ..USUAL }, "steps"),
        (Description { steps: "10%, {}", ..USUAL }, "neither `check` nor `watch`"),
        (Description { steps: "10%, {check: [hom]}", rest: url, ..USUAL }, "there is no check `hom`"),
        (Description { steps: "{check: home}, 10%", rest: url, ..USUAL }, "would not reach the canary yet"),
        (Description { web: "kind: StatefulSet", ..USUAL }, "StatefulSet/web is no Deployment"),
        (
            Description { web: "mounts: {/data: {claim: data}}", rest: claim, ..USUAL },
            "mounts PersistentVolumeClaim/data",
        ),
    ] {
        description.write(&app);
        app.towline(&["render"]).exits(2).says(message).says("towline.yaml:");
    }
}

#[test]
fn an_object_with_the_name_of_a_copy_is_left_alone() {
    let app = USUAL.installed("taken");
    app.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-canary}, data: {a: b}}");
    apply(&app, "2", &[]).exits(1).says("the canary needs the name ConfigMap/settings-canary, which is taken");
    assert_eq!(app.results(), ["succeeded"]);
    assert_eq!(app.get("ConfigMap/settings-canary")["data"], json!({"a": "b"}));
}

#[test]
fn a_secret_of_the_canary_is_copied_and_never_shown() {
    let (web, rest) =
        ("mounts: {/login: {secret: login}}", "secrets: {login: {values: {password: 'hunter2-of-${tag}-only'}}}");
    let app = Description { web, rest, ..USUAL }.installed("secret-copy");
    app.towline(&["plan", "--set", "tag=2", "--out", "plan.json"]).succeeds();
    let run = app.towline(&["apply", "-y", "--plan", "plan.json", "-v"]).exits(4);
    let copy = app.get("Secret/login-canary")["data"]["password"].clone();
    assert_ne!(copy, app.get("Secret/login")["data"]["password"]);
    for run in
        [run, elsewhere(&app, &["status", "-o", "json"]), elsewhere(&app, &["canary", "continue", "-v"]).succeeds()]
    {
        run.never_says("hunter2").never_says(copy.as_str().unwrap());
    }
    assert_eq!(app.get("Secret/login")["data"]["password"], copy);
    assert_only(&app, "2");
}
