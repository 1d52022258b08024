//! `towline import compose`, with Compose's own program.

use crate::harness::Scene;

const PROJECT: &str = r#"
version: "3"
include: [cache/compose.yaml]
services:
  web:
    extends: {file: base.yaml, service: base}
    command: serve --greeting "${GREETING:-hello there}" --home $$HOME
    environment: ["URL=postgres://app:${DB_PASSWORD:?}@db/app"]
    env_file: web.env
    ports: ["${PORT:-8080}:80"]
    volumes: [./web.conf:/etc/web.conf:ro]
    depends_on: {migrate: {condition: service_completed_successfully}}
  migrate: {image: "example.com/web:${TAG}", depends_on: {db: {condition: service_healthy}}}
  db:
    image: example.com/db:1
    environment: {POSTGRES_PASSWORD: "${DB_PASSWORD}"}
    healthcheck: {test: pg_isready || exit 1}
    volumes: [rows:/var/lib/db]
    logging: {driver: local}
  debug: {image: example.com/sh:1, profiles: [debug]}
volumes: {rows: {}, unused: {}}
"#;

#[test]
#[ignore = "needs Compose on PATH; `.ci/run compose` runs it"]
fn with_compose_a_project_is_imported_and_delivered() {
    let app = Scene::new("compose");
    app.write("compose.yaml", PROJECT);
    app.write("compose.override.yaml", "services: {web: {deploy: {replicas: 2}}}");
    app.write("base.yaml", "services: {base: {image: 'example.com/web:${TAG}'}}");
    app.write("cache/compose.yaml", "services: {cache: {image: 'example.com/cache:${CACHE}'}}");
    app.write("cache/.env", "CACHE=7");
    app.write(".env", "TAG=1.10\nDB_PASSWORD='hush$1'");
    app.write("web.env", "MAIL=hush-2");
    app.write("web.conf", "listen 80");

    let run = app.towline(&["import", "compose", "--out", "deploy"]).succeeds().never_says("hush");
    for key in ["version", "services.db.logging", "volumes.unused", "services.web.ports[PORT]", "debug.profiles"] {
        run.says(key);
    }
    let description = std::fs::read_to_string(app.dir().join("deploy/towline.yaml")).unwrap();
    assert!(!description.contains("hush"), "{description}");
    app.run(&mut app.program("git", &["init", "-q"])).succeeds();
    app.run(&mut app.program("git", &["status", "-su", "deploy"])).says("towline.yaml").never_says("secrets");

    app.towline(&["apply", "-y", "-f", "deploy", "--set", "GREETING=hi", "--set", "CACHE=8"])
        .succeeds()
        .never_says("hush");
    let container = |name| app.get(name)["spec"]["template"]["spec"]["containers"][0].clone();
    assert_eq!(
        container("Deployment/web")["args"],
        serde_json::json!(["serve", "--greeting", "hi", "--home", "$HOME"])
    );
    assert_eq!(container("Job/migrate")["image"], "example.com/web:1.10");
    assert_eq!(container("Deployment/cache")["image"], "example.com/cache:8");
    assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 2);
    assert_eq!(app.names("Service"), ["cache", "db", "migrate", "web"]);

    app.towline(&["import", "compose", "--out", "deploy"]).exits(2).says("already exists");
}

#[test]
#[ignore = "needs Compose on PATH; `.ci/run compose` runs it"]
fn with_compose_a_bad_project_is_refused_without_its_secrets() {
    let app = Scene::new("compose-bad");
    for (service, variables, expected) in [
        ("{image: a, ports: [x: [}", "", "compose.yaml"),
        ("{image: a, imagee: b}", "", "imagee"),
        ("{image: '${TAG:?}'}", "", "set the variables that it needs"),
        ("{image: a, env_file: gone.env}", "", "create that file"),
        ("{image: a, environment: {A: 'hush${'}}", "", "services.web.environment.A"),
        ("{image: a}", "A=1\nB='hush", "line 2"),
        ("{image: a}", "hush! x", "line 1"),
        ("{image: a}", "A=hush${", ".env"),
        ("{image: a, profiles: [x]}", "", "COMPOSE_PROFILES"),
    ] {
        app.write("compose.yaml", &format!("services:\n  web: {service}\n"));
        app.write(".env", variables);
        app.towline(&["import", "compose", "--out", "deploy"]).exits(2).says(expected).says("hint:").never_says("hush");
        assert!(!app.dir().join("deploy").exists());
    }
}

#[test]
fn an_import_needs_a_compose_file_and_the_program() {
    let app = Scene::new("compose-absent");
    app.towline(&["import", "compose", "gone.yaml"]).exits(2).says("gone.yaml is no file");
    app.write("compose.yaml", "services: {web: {image: web}}");
    app.run(app.command(&["import", "compose"]).env("PATH", "")).exits(2).says("no Docker engine has to run");
}
