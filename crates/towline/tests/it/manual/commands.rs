//! The command lines of the manual.

use super::*;
use crate::fleets::commit;
use crate::harness::WebServer;
use crate::manifests::{deployment, secret};

const SHOP: &str = "
app: shop
inputs: {tag: {default: '1.4', remember: true}}
workloads:
  web: {image: 'example.com/web:${tag}', ports: {http: 8080}, rollout: {preStop: 0s}}
  migrate: {kind: Job, image: example.com/migrate:1}
commands: {build: {run: [echo, '${tag}']}}
";

/// Pages whose commands need no more than the files of [`furnished`].
const FROM_FILES: [&str; 7] = ["coming-from", "export", "helm", "install", "json", "manifests", "ownership"];
/// Pages whose commands need the app to run.
const ON_A_RUNNING_APP: [&str; 4] = ["formats", "health", "operating", "recovery"];
const WITH_OWN_TESTS: [&str; 4] = ["canaries", "environments", "getting-started", "import"];
/// Their commands start or stop a sandbox, build the project, or need `sops`.
const OTHERS: [&str; 4] = ["architecture", "performance", "sandbox", "secrets"];

#[track_caller]
fn assert_commands_succeed(app: &Scene, text: &str) {
    let lines = [blocks(text, "console"), blocks(text, "sh")].concat().into_iter().flat_map(str::lines);
    let lines: Vec<_> = lines
        .map(|line| line.trim_start_matches("$ "))
        .filter(|line| line.starts_with("towline ") || line.contains("| towline ") || line.contains(" towline.shop "))
        .filter(|line| !line.contains("sandbox") && !NOT_RUN.iter().any(|sign| line.contains(sign)))
        .collect();
    assert!(!lines.is_empty(), "{text}");
    for line in lines {
        // What is piped or sent elsewhere is the shell's business.
        type_line(app, [" | jq", " > "].iter().fold(line, |line, end| line.split(end).next().unwrap())).succeeds();
    }
}

fn shop(name: &str) -> Scene {
    let app = furnished(name);
    app.write("towline.yaml", &format!("{SHOP}environments: {{production: {{default: true}}}}"));
    app
}

#[test]
fn no_page_with_commands_is_left_out() {
    let known = [&FROM_FILES[..], &ON_A_RUNNING_APP, &WITH_OWN_TESTS, &OTHERS].concat();
    for name in [pages_with("console"), pages_with("sh")].concat() {
        assert!(known.contains(&name.as_str()), "the commands of docs/{name}.md are not run");
    }
}

#[test]
fn those_that_start_from_files_succeed() {
    for name in FROM_FILES {
        assert_commands_succeed(&if name == "install" { furnished(name) } else { shop(name) }, &page(name));
    }
}

#[test]
fn those_on_a_running_app_succeed() {
    let app = shop("running");
    app.towline(&["apply", "-y"]).succeeds();
    ON_A_RUNNING_APP.iter().for_each(|name| assert_commands_succeed(&app, &page(name)));
}

#[test]
fn a_canary_is_approved_without_its_files() {
    let app = Scene::new("manual-canary");
    let example = std::fs::read_to_string(repository().join("examples/canary/towline.yaml")).unwrap();
    let file = app.write("towline.yaml", &example.replace("namespace: news", "").replace("watch: 5s", "watch: 1s"));
    app.towline(&["apply", "-y"]).succeeds();
    let [apply, approve] = <[_; 2]>::try_from(steps(blocks(&page("canaries"), "console")[0])).unwrap();
    assert_prints(&type_line(&app, &apply.0), &apply.1);
    std::fs::remove_file(file).unwrap();
    type_line(&app, &approve.0).succeeds().says("Canary promoted");
}

#[test]
fn staging_is_promoted() {
    let (app, production) = (Scene::new("manual-staging"), Scene::new("manual-production"));
    let environments = format!("{{staging: {{namespace: $NS}}, production: {{namespace: {}}}}}", production.namespace);
    app.write("towline.yaml", &format!("{SHOP}environments: {environments}"));
    commit(&app, "First");
    follow(&app, blocks(&page("environments"), "console")[0]);
    assert_eq!(crate::manifests::image(&production.get("Deployment/web")), "example.com/web:1.4.2");
}

#[test]
fn a_namespace_and_a_release_from_a_repository_are_imported() {
    let (app, text) = (Scene::new("manual-import"), page("import"));
    app.create(&yaml(&[&deployment("web", "web:1")]));
    app.create(&yaml(&[&secret("login", json!({"password": "hunter2-hunter2"}))]));
    let [(namespace, shown), (release, _)] = <[_; 2]>::try_from(steps(&blocks(&text, "console").concat())).unwrap();
    // The lines before these name pods, and count lines.
    assert_prints(&type_line(&app, &namespace), &shown[shown.find("Secret values").unwrap()..]);

    app.write("postgres/Chart.yaml", "{apiVersion: v2, name: postgres, version: 1.0.0}");
    app.write("postgres/templates/flags.yaml", &yaml(&[&config("flags", json!({}))]));
    let served = app.home();
    let server = WebServer::start(move |path, _| std::fs::read(served.join(path.trim_start_matches('/'))).ok());
    let (url, home) = (format!("http://{}", server.address), app.home().display().to_string());
    app.helm(&["package", "postgres", "-d", &home]).succeeds();
    app.helm(&["repo", "index", &home, "--url", &url]).succeeds();
    app.helm(&["install", "db", "./postgres"]).succeeds();
    std::fs::remove_dir_all(app.dir().join("postgres")).unwrap();
    type_line(&app, &release.replace("https://charts.example.com", &url)).succeeds().says("restarts no pod");
}
