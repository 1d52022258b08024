//! Charts as dependencies.

use super::{all_text, assert_same, export, template};
use crate::harness::{Scene, WebServer};
use crate::sops::Keyed;

fn write_chart(scene: &Scene) {
    scene.write("store/Chart.yaml", "{apiVersion: v2, name: store, version: 1.2.3}");
    scene.write("store/values.yaml", "{size: small, auth: {password: changeme, token: none}}");
    scene.write(
        "store/templates/config.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}-{{ .Chart.Name }}'},
  data: {size: '{{ .Values.size }}', login: '{{ .Values.auth.password }}/{{ .Values.auth.token }}'}}",
    );
}

#[test]
fn a_local_chart_is_copied_and_its_secret_values_are_not() {
    let scene = Keyed::new(Scene::new("export-local"));
    write_chart(&scene);
    scene.encrypt("auth.yaml", "auth: {password: hunter22}", &[]);
    scene.write(
        "towline.yaml",
        "app: test
inputs: {size: large, token: {secret: true, default: opensesame}}
configs: {own: {}}
charts: {cache: {chart: store, release: test, valuesFiles: auth.yaml, values: {size: '${size}', auth: {token: 't-${token}'}}}}",
    );
    export(&scene, &[])
        .says("`store.auth.password`, `store.auth.token`")
        .says("the input `size`")
        .never_says("is release");
    let text = all_text(&scene.dir().join("chart"));
    assert!(!text.contains("hunter22") && !text.contains("opensesame"), "{text}");
    template(&scene, &[]).exits(1).says("store.auth.password is required");
    let given = ["--set", "store.auth.password=hunter22,store.auth.token=t-opensesame"];
    assert_same(&scene, &given, &[]);
    scene.helm(&["dependency", "update", "chart"]).succeeds();
    scene.helm(&[&["install", "test", "chart"], &given[..]].concat()).succeeds();
    assert_eq!(scene.get("ConfigMap/test-store")["data"]["size"], "large");
}

#[test]
fn what_a_dependency_cannot_have_is_reported() {
    let scene = Scene::without_namespace("export-twice");
    write_chart(&scene);
    scene.helm(&["package", "store"]).succeeds();
    scene.write(
        "towline.yaml",
        "app: test
charts: {one: {chart: store-1.2.3.tgz, values: {size: a}}, two: {chart: store, namespace: far, values: {size: b}}}
transforms: [{match: {name: one-store}, steps: [{merge: {data: {more: x}}}]}]",
    );
    let run = export(&scene, &[]).says("under an alias").says("is release `one`").says("a namespace of its own");
    run.says("transforms do not reach a dependency, so ConfigMap/one-store");
    template(&scene, &[]).succeeds().says("test-one").says("size: 'a'").says("test-two").says("size: 'b'");
}

#[test]
fn a_chart_from_a_repository_is_declared_at_its_pinned_version_and_copied() {
    let scene = Scene::without_namespace("export-remote");
    write_chart(&scene);
    scene.helm(&["package", "store", "-d", "site"]).succeeds();
    scene.helm(&["repo", "index", "site"]).succeeds();
    let site = scene.dir().join("site");
    let server = WebServer::start(move |path, _| std::fs::read(site.join(&path[1..])).ok());
    let url = format!("http://{}", server.address);
    scene.write(
        "towline.yaml",
        &format!("{{app: test, charts: {{test: {{chart: store, repo: '{url}', version: ^1}}}}}}"),
    );
    export(&scene, &[]);
    let chart = towline_render::yaml::parse(&all_text(&scene.dir().join("chart/Chart.yaml")), "Chart.yaml").unwrap();
    assert_eq!(chart[0]["dependencies"], serde_json::json!([{"name": "store", "repository": url, "version": "1.2.3"}]));
    assert_same(&scene, &[], &[]);
    scene.helm(&["dependency", "update", "chart"]).succeeds();
    drop(server);
    assert_same(&scene, &[], &[]);
}
