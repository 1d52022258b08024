//! The main screens, whole: standard output, standard error and the exit code of the real binary.
//!
//! After a deliberate change, run `INSTA_UPDATE=always cargo test --test it screens::` and review `snapshots/`.

mod screen;

use serde_json::json;

use self::screen::{assert_screen, towline};
use crate::harness::{Fault, Scene};

const SHOP: &str = "\
app: shop
inputs:
  tag: {default: '1'}
workloads:
  migrate: {kind: Job, image: example.com/migrate:1}
  web:
    image: example.com/web:${tag}
    ports: {http: 8080}
    probe: {path: /ready}
    env:
      MODE: {config: settings, key: mode}
      PASSWORD: {secret: login, key: password}
    needs: [migrate]
configs:
  settings: {values: {mode: fast}}
secrets:
  login: {values: {password: correct-horse}}
";

#[test]
fn an_app_is_installed_updated_and_deleted() {
    let app = Scene::new("shop");
    app.write("banner.yaml", "{configs: {banner: {values: {text: Welcome}}}, claims: {uploads: {size: 1Gi}}}");
    app.write("towline.yaml", &format!("{SHOP}include: [banner.yaml]"));
    assert_screen("plan_of_a_first_install", &app, &["plan"]);
    assert_screen("graph", &app, &["graph"]);
    assert_screen("first_apply", &app, &["apply", "--yes"]);
    assert_screen("unchanged_apply", &app, &["apply", "--yes"]);
    assert_screen("healthy_status", &app, &["status"]);

    app.edit("ConfigMap/settings", "kubectl-edit", json!({"data": {"mode": "slow"}}));
    assert_screen("drifted_status", &app, &["status"]);

    app.write("towline.yaml", SHOP);
    assert_screen("plan_of_an_update", &app, &["plan", "--set", "tag=2"]);
    assert_screen("apply_of_an_update", &app, &["apply", "--yes", "--set", "tag=2"]);
    assert_screen("delete", &app, &["delete", "--yes"]);
}

#[test]
fn a_bad_release_is_rolled_back_and_held() {
    // One replica, since several need not all be crashing at the moment of the verdict.
    const GOOD: &str = "\
app: shop
health: {grace: 1s}
workloads:
  web:
    replicas: 1
    ports: {http: 8080}
    probe: {path: /ready}
    image: example.com/web:1
";
    const CRASH: &str = "{sandbox.towline/crash: '3', sandbox.towline/log: 'fatal: DATABASE_URL is not set'}";
    let app = Scene::new("shop");
    app.write("towline.yaml", GOOD);
    towline(&app, &["apply", "--yes"]).succeeds();

    // A busy node may not have recorded the back-off by the time that the report asks for events.
    let objects = app.objects();
    let proxy = app.proxy(move |seen| {
        if seen.path.ends_with("/events") && seen.query.contains("involvedObject.uid") {
            let backs_off = || objects.list("Event", "").iter().any(|event| event["reason"] == "BackOff");
            objects.wait_until("the pod backs off", backs_off);
        }
        Fault::Pass
    });
    std::fs::copy(proxy.kubeconfig(), app.kubeconfig()).unwrap();
    app.write("towline.yaml", &format!("{}    podAnnotations: {CRASH}", GOOD.replace("web:1", "web:2")));
    assert_screen("failed_rollout", &app, &["apply", "--yes"]);

    assert_screen("rollback", &app, &["rollback", "--yes"]);
    assert_screen("hold", &app, &["hold", "the database is being restored"]);
    assert_screen("apply_on_hold", &app, &["apply", "--yes"]);
    assert_screen("history", &app, &["history"]);
    assert_screen("list", &app, &["list"]);
}

#[test]
fn a_mistake_and_an_unmanaged_object_stop_the_plan() {
    let app = Scene::new("shop");
    app.write("towline.yaml", &SHOP.replace("probe:", "prove:"));
    assert_screen("bad_description", &app, &["plan"]);

    app.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: slow}}");
    app.write("towline.yaml", "{app: shop, configs: {settings: {values: {mode: fast}}}}");
    assert_screen("blocked_plan", &app, &["plan"]);
}

#[test]
fn two_environments_are_delivered_in_one_apply() {
    let (staging, production) = (Scene::new("staging"), Scene::new("production"));
    let description = format!(
        "app: shop
workloads:
  web: {{image: example.com/web:1, ports: {{http: 8080}}, probe: {{path: /ready}}}}
environments:
  staging: {{namespace: {}}}
  production: {{namespace: {}, workloads: {{web: {{replicas: 3}}}}}}",
        staging.namespace, production.namespace
    );
    staging.write("towline.yaml", &description);
    assert_screen("two_environments", &staging, &["apply", "--yes", "-e", "staging", "-e", "production"]);
}
