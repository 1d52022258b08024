use serde_json::json;

use super::*;
use crate::harness::{Registry, WebServer};
use crate::manifests::*;

/// Packs a version of the chart into the folder `site`, and returns the archive's path.
fn pack(app: &Scene, version: &str, content: &str) -> String {
    chart(app, "source/db", &[&config("db", json!({"content": content}))]);
    app.write("source/db/Chart.yaml", &format!("{{apiVersion: v2, name: db, version: {version}}}"));
    app.helm(&["package", "source/db", "-d", "site"]).succeeds();
    format!("site/db-{version}.tgz")
}

fn lock(app: &Scene) -> Value {
    let text = std::fs::read_to_string(app.dir().join("towline.lock")).unwrap();
    towline_render::yaml::parse(&text, "towline.lock").unwrap().remove(0)
}

fn empty_cache(app: &Scene) {
    std::fs::remove_dir_all(app.home().join(".cache/towline")).unwrap();
}

#[track_caller]
fn content(app: &Scene) -> Value {
    app.towline(&["render", "-o", "json"]).succeeds().json()[0]["data"]["content"].take()
}

#[test]
fn a_chart_from_a_repository_is_pinned_cached_and_checked() {
    let app = Scene::new("repository");
    let site = app.dir().join("site");
    let server = WebServer::start(move |path, _| std::fs::read(site.join(&path[1..])).ok());
    let url = format!("http://{}", server.address);
    let publish = |version, content| {
        pack(&app, version, content);
        app.helm(&["repo", "index", "site"]).succeeds();
    };
    // The lock file belongs to the app, wherever a chart is listed.
    app.write("towline.yaml", "{app: test, include: [teams/data.yaml]}");
    let ask_for = |version| {
        app.write("teams/data.yaml", &format!("charts: {{db: {{chart: db, repo: '{url}', version: '{version}'}}}}"))
    };
    publish("1.0.0", "first");
    ask_for("^1");
    converge(&app, &[]);
    let sum = ring::digest::digest(&ring::digest::SHA256, &std::fs::read(app.dir().join("site/db-1.0.0.tgz")).unwrap());
    let digest = format!("sha256:{}", hex::encode(sum));
    let pin = json!({"chart": "db", "repo": url, "requested": "^1", "version": "1.0.0", "digest": digest});
    assert_eq!(lock(&app), json!({"format": 1, "charts": [pin]}));

    publish("1.1.0", "second");
    empty_cache(&app);
    assert_eq!(content(&app), "first");
    ask_for("~1.1");
    assert_eq!(content(&app), "second");

    publish("1.1.0", "swapped");
    empty_cache(&app);
    app.towline(&["apply", "-y"]).exits(2).says("chart db 1.1.0 is not the one that towline.lock pins");
    ask_for("^1");
    assert_eq!(content(&app), "first");

    drop(server);
    assert_eq!(content(&app), "first");
    let before = lock(&app);
    ask_for("^2");
    app.towline(&["apply", "-y"]).exits(2).says("chart db cannot be downloaded").says("teams/data.yaml:1:");
    assert_eq!((lock(&app), app.results().len()), (before, 1));
}

#[test]
fn a_repository_may_go_by_its_name_and_an_archive_by_its_address() {
    let app = Scene::without_namespace("named");
    let site = app.dir().join("site");
    let server = WebServer::start(move |path, _| std::fs::read(site.join(&path[1..])).ok());
    pack(&app, "1.0.0", "first");
    app.helm(&["repo", "index", "site"]).succeeds();
    app.helm(&["repo", "add", "ours", &format!("http://{}", server.address)]).succeeds();
    for keys in ["chart: db, repo: ours".into(), format!("chart: 'http://{}/db-1.0.0.tgz'", server.address)] {
        app.write("towline.yaml", &format!("{{app: test, charts: {{db: {{{keys}}}}}}}"));
        assert_eq!(content(&app), "first");
        empty_cache(&app);
        assert_eq!(content(&app), "first");
    }
}

#[test]
#[ignore = "needs docker-registry on PATH"]
fn with_registry_an_oci_chart_is_pinned_and_cached() {
    let app = Scene::new("oci");
    let registry = Registry::start(&app, json!({}));
    let repo = format!("oci://{}/charts", registry.host);
    app.helm(&["push", &pack(&app, "1.0.0", "first"), &repo, "--plain-http"]).succeeds();
    let describe = |keys: String| app.write("towline.yaml", &format!("{{app: test, charts: {{db: {{{keys}}}}}}}"));
    describe(format!("chart: '{repo}/db', version: 3.0.0"));
    app.towline(&["apply", "-y"]).exits(2).says("cannot be downloaded").says("not found");
    describe(format!("chart: '{repo}/db'"));
    converge(&app, &[]);
    assert_eq!(lock(&app)["charts"][0]["version"], "1.0.0");
    app.helm(&["push", &pack(&app, "2.0.0", "second"), &repo, "--plain-http"]).succeeds();
    empty_cache(&app);
    assert_eq!(content(&app), "first");
    drop(registry);
    describe(format!("chart: db, repo: '{repo}'"));
    assert_eq!(content(&app), "first");
}
