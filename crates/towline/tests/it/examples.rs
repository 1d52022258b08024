//! Every example installs on a real API server and plans clean afterwards.

use std::path::{Path, PathBuf};

use crate::harness::Scene;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn example(name: &str) -> String {
    repository().join("examples").join(name).display().to_string()
}

#[track_caller]
fn installs_and_plans_clean(app: &Scene, name: &str, flags: &[&str]) {
    let path = example(name);
    let run = |verb: &[&str]| app.towline(&[verb, &["-f", &path, "-n", &app.namespace], flags].concat());
    run(&["apply", "-y", "--timeout", "3m"]).succeeds().never_says("warning");
    run(&["plan", "--check", "--thorough"]).succeeds();
    run(&["delete", "-y", "--allow-data-loss"]).succeeds();
}

#[test]
fn without_its_route_the_shop_needs_no_add_on() {
    installs_and_plans_clean(&Scene::bare("shop"), "shop", &["--set", "route=false"]);
}

#[test]
fn the_shop_has_a_route_with_tls() {
    installs_and_plans_clean(&Scene::new("shop-tls"), "shop", &[]);
}

#[test]
fn every_kind_of_workload_is_accepted() {
    installs_and_plans_clean(&Scene::new("kinds"), "workloads", &[]);
}

#[test]
fn components_run_apart_and_as_one() {
    let app = Scene::new("apart");
    let class =
        "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: a.test/b}}";
    app.apply_as("test", class);
    installs_and_plans_clean(&app, "components", &["-e", "production"]);
    installs_and_plans_clean(&Scene::new("mono"), "components", &["-e", "preview"]);
}

#[test]
fn transformed_manifests_are_accepted() {
    installs_and_plans_clean(&Scene::new("transforms"), "transforms", &[]);
}

#[test]
fn a_chart_and_a_kustomization_run_beside_a_workload() {
    let (app, path) = (Scene::new("charts"), example("charts"));
    installs_and_plans_clean(&app, "charts", &[]);
    app.towline(&["env", "web", "-f", &path]).succeeds().says("CACHE=sessions:6379");
    app.towline(&["render", "--explain", "cache", "-f", &path]).succeeds().says("sessions");
}

#[test]
fn routes_and_certificates_become_ready() {
    installs_and_plans_clean(&Scene::new("traffic"), "traffic", &[]);
}

#[test]
fn the_boutique_is_accepted() {
    installs_and_plans_clean(&Scene::new("boutique"), "online-boutique", &[]);
}

#[test]
fn missing_add_ons_are_named_before_anything_is_written() {
    let app = Scene::bare("add-ons");
    let run = app.towline(&["apply", "-y", "-f", &example("traffic"), "-n", &app.namespace]);
    run.exits(2).says("install the Gateway API").says("install cert-manager");
    assert!(app.list("Service", "").is_empty());
}

#[test]
fn restricted_pods_are_admitted_at_the_restricted_level() {
    let app = Scene::new("restricted");
    app.kubectl(&["label", "namespace", "$NS", "pod-security.kubernetes.io/enforce=restricted"]).succeeds();
    let pod = |security| {
        format!("workloads: {{p: {{kind: Pod, image: a, init: {{i: {{image: b}}}}, security: {security}}}}}")
    };
    app.plan(&pod("{user: 1000}")).says("violates PodSecurity");
    app.apply(&pod("{restricted: true}")).succeeds();
}

#[test]
fn existing_objects_are_read_and_an_amendment_gives_its_fields_up() {
    let app = Scene::new("existing");
    let base = "existing: {q: {object: Service/rabbit}}\nconfigs: {c: {values: {ip: '${existing.q.spec.clusterIP}'}}}\n\
                network: {to: [apiServer]}\ncluster: {apiServer: ['192.0.2.1:443']}\n";
    app.apply(base).exits(2).says("Service/rabbit does not exist");
    let rabbit = app.create("{apiVersion: v1, kind: Service, metadata: {name: rabbit}, spec: {ports: [{port: 1}]}}");
    app.apply(&format!("{base}amend: [{{object: Service/rabbit, set: {{metadata: {{labels: {{ours: x}}}}}}}}]"))
        .succeeds();
    assert_eq!(app.get("ConfigMap/c")["data"]["ip"], rabbit["spec"]["clusterIP"]);
    assert_eq!(app.get("Service/rabbit")["metadata"]["labels"], serde_json::json!({"ours": "x"}));
    app.apply(base).succeeds();
    let after = app.get("Service/rabbit");
    assert_eq!((&after["metadata"]["uid"], after["metadata"].get("labels")), (&rabbit["metadata"]["uid"], None));
}

/// A sandbox for one test alone, which is taken down even if the test fails.
struct Private<'a>(&'a Scene);

impl Private<'_> {
    fn towline(&self, arguments: &[&str]) -> crate::harness::Run {
        self.0.run(self.0.command(arguments).env("TOWLINE_SANDBOX_DIR", self.0.home().join("sandbox")))
    }
}

impl Drop for Private<'_> {
    fn drop(&mut self) {
        self.towline(&["sandbox", "down"]);
    }
}

#[test]
#[ignore = "needs ../shared/data/crds beside the workspace"]
fn generated_objects_pass_the_real_definitions() {
    let app = Scene::without_namespace("real-crds");
    let sandbox = Private(&app);
    sandbox.towline(&["sandbox", "up", "--bare"]).succeeds();
    let definitions = repository().join("../shared/data/crds").display().to_string();
    sandbox.towline(&["apply", "--sandbox", "-y", "--app", "crds", "-f", &definitions]).succeeds();
    app.write(
        "towline.yaml",
        "app: shared\nroutes: {r: {gateway: {name: g, listener: l}, rules: [{to: {service: s, namespace: default, port: 1}}]}}",
    );
    // No controller runs there, so there is no GatewayClass, and nothing would ever be ready.
    let flags = ["--sandbox", "-y", "--no-wait", "--allow-hazard=missing-reference"];
    for (path, namespace) in [(example("traffic"), "portal"), (".".into(), "other")] {
        sandbox.towline(&[&["apply", "-f", &path, "-n", namespace], &flags[..]].concat()).succeeds();
        sandbox.towline(&["plan", "--sandbox", "--check", "--thorough", "-f", &path, "-n", namespace]).succeeds();
    }
}
