use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn a_wrong_name_gets_an_error_that_lists_the_choices() {
    let app = Scene::new("choices");
    app.apply_description(
        "workloads:\n  web: {image: 'web:1', replicas: 1, ports: {http: 80}, sidecars: {proxy: {image: 'p:1'}}}\n  \
         idle: {image: 'web:1', replicas: 0}\n  migrate: {kind: Job, image: 'web:1'}\n\
         configs: {flags: {values: {a: b}}}\nstacks: {both: [web, idle]}\ncommands: {console: {run: ['true']}}",
    )
    .succeeds();
    let rows: &[(&[&str], i32, &[&str])] = &[
        (&["logs", "wbe"], 2, &["wbe", "choose from: idle, migrate, web"]),
        (&["logs", "flags"], 2, &["`flags` has no pods", "choose from: idle, migrate, web"]),
        (&["logs", "idle"], 1, &["there are no pods of Deployment/idle"]),
        (&["status", "wbe"], 2, &["wbe", "web"]),
        (&["scale", "migrate", "2"], 2, &["`migrate` has no replica count", "choose from: idle, web"]),
        (&["scale", "both", "2"], 2, &["Deployment/idle", "Deployment/web"]),
        (&["restart", "migrate"], 2, &["choose from: idle, web"]),
        (&["run", "web"], 2, &["choose from: migrate, console"]),
        (&["shell", "idle"], 1, &["`idle` has no pods"]),
        (&["shell", "migrate"], 1, &["`migrate` has no ready pod", "pod migrate-"]),
        (&["shell", "web", "--pod", "gone"], 2, &["choose from: web-"]),
        (&["exec", "web", "-c", "nginx", "--", "ls"], 2, &["choose from: web, proxy"]),
        (&["forward", "web", "grpc"], 2, &["choose from: http, any number"]),
        (&["forward", "idle"], 1, &["`idle` has no pods"]),
        // The simulated node refuses, as one that cannot be reached does.
        (&["exec", "web", "--", "ls"], 1, &["pod web-"]),
        (&["logs", "--app", "other"], 1, &["there is no app `other`"]),
    ];
    for (arguments, code, texts) in rows {
        let run = app.towline(arguments).exits(*code);
        texts.iter().for_each(|text| drop(run.says(text)));
    }
}

#[test]
fn an_object_that_is_no_longer_the_apps_is_left_alone() {
    let app = Scene::new("taken");
    app.converge(&[&deployment("web", "web:1"), &job("migrate", "web:1")], &[]);
    app.kubectl(&["label", "--overwrite", "deployment/web", "job/migrate", "towline/app=other"]).succeeds();
    let before = uid(&app.get("Job/migrate"));
    for arguments in [&["scale", "web", "0"][..], &["restart", "web"], &["run", "migrate"]] {
        app.on_app(arguments).exits(1).says("no longer belongs to app");
    }
    assert_eq!(app.get("Deployment/web")["metadata"]["generation"], 1);
    assert_eq!(uid(&app.get("Job/migrate")), before);
}

#[test]
fn operating_works_with_the_documented_rights() {
    let app = Scene::new("operator");
    app.converge(&[&deployment("web", "web:1").pods("log", "hello"), &job("migrate", "web:1"), &service("web")], &[]);
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/permissions.md")).unwrap();
    app.create(page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    app.kubectl(&["create", "rolebinding", "ops", "--role", "towline", "--user", "ops"]).succeeds();
    for command in [&["scale", "web", "2"][..], &["restart", "web"], &["run", "migrate"], &["logs"], &["endpoints"]] {
        app.on_app(&[command, &["--as", "ops"]].concat()).succeeds();
    }
    app.on_app(&["shell", "web", "--as", "ops"]).exits(1).says("pods/exec");
}
