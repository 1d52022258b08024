use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::harness::{Fault, Scene};
use crate::manifests::*;

fn three_tiers(migration: Value) -> [Value; 5] {
    let migrate = migration
        .annotated("towline/needs", "StatefulSet/db")
        .container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    let web = deployment("web", "web:1").annotated("towline/needs", "Job/migrate");
    [web, migrate, stateful_set("db", "db:1").pods("start-after", "1s"), config("flags", json!({})), service("aside")]
}

#[test]
fn a_migration_runs_between_its_database_and_its_workloads_even_without_waiting() {
    let app = Scene::new("migration");
    let objects = app.objects();
    let proxy = app.proxy(move |request| {
        let is_in_order = match request.path.rsplit('/').nth(1) {
            _ if !request.is_write() => true,
            Some("jobs") => objects.get("StatefulSet/db")["status"]["availableReplicas"] == 1,
            Some("deployments") => objects.get("Job/migrate")["status"]["succeeded"] == 1,
            _ => true,
        };
        if is_in_order { Fault::Pass } else { Fault::Status { code: 400, retry_after: None } }
    });
    let mut all = three_tiers(job("migrate", "migrate:1").pods("run-for", "1s"));
    app.converge(&all.each_ref(), &["--no-wait", "--kubeconfig", proxy.kubeconfig()])
        .says("without waiting for health");
    let first = uid(&app.get("Job/migrate"));
    all[0] = all[0].clone().container("image", json!("web:2"));
    app.converge(&all.each_ref(), &[]);
    assert_eq!((uid(&app.get("Job/migrate")), app.results()), (first, vec!["unverified".into(), "succeeded".into()]));
}

#[test]
fn a_failure_stops_its_dependents_and_nothing_else() {
    let app = Scene::new("dependents");
    let run = app.apply(&yaml(&three_tiers(job("migrate", "migrate:1").pods("crash", "1")).each_ref())).exits(1);
    run.says("Revision 1 failed: 4 created.").says("Failed: Job/migrate").says("Not written: Deployment/web");
    assert!(app.find("Deployment/web").is_none() && app.find("Service/aside").is_some());
}

#[test]
fn a_cycle_or_an_unknown_need_is_bad_input() {
    let app = Scene::new("cycle");
    let mut all = three_tiers(job("migrate", "migrate:1"));
    all[3] = all[3].clone().annotated("towline/needs", "Deployment/web");
    app.apply(&yaml(&all.each_ref())).exits(2).says("Deployment/web → Job/migrate → ConfigMap/flags → Deployment/web");
    app.apply(&yaml(&[&all[0]])).exits(2).says("needs Job/migrate, which is not part of the app");
}

#[test]
fn an_operator_its_webhook_and_its_resources_install_in_one_run() {
    let app = Scene::new("operator");
    let rule =
        json!({"apiGroups": ["$NS.test"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["widgets"]});
    // Nothing listens behind this Service, so the server really fails to call it for as long as the rule is there.
    let client =
        json!({"service": {"namespace": "$NS", "name": "operator"}, "caBundle": "bm8gY2VydGlmaWNhdGUgYXQgYWxs"});
    let webhooks = json!([{"name": "a.example.com", "clientConfig": client, "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]}]);
    let hook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &app.namespace)
        .with("webhooks", webhooks);
    let (objects, target, attempts) =
        (app.objects(), format!("ValidatingWebhookConfiguration/{}", app.namespace), AtomicUsize::new(0));
    let proxy = app.proxy(move |request| {
        if request.is_write()
            && request.path.contains("webhookconfigurations")
            && objects.get("Deployment/operator")["status"]["availableReplicas"] != 1
        {
            return Fault::Status { code: 400, retry_after: None };
        }
        if request.is_write() && request.path.contains("/widgets/") {
            match attempts.fetch_add(1, Ordering::SeqCst) {
                0 => return Fault::Delay(std::time::Duration::from_secs(1)),
                2 => drop(objects.edit(
                    &target,
                    "test",
                    json!({"webhooks": [{"name": "a.example.com", "failurePolicy": "Ignore"}]}),
                )),
                _ => {}
            }
        }
        Fault::Pass
    });
    let operator = deployment("operator", "operator:1").pods("start-after", "1s");
    let all = [
        &widget(&app.namespace, json!({})),
        &hook,
        &widget_definition(&app.namespace, &[]),
        &service("operator"),
        &operator,
    ];
    app.apply_with(&yaml(&all), &["--kubeconfig", proxy.kubeconfig()])
        .succeeds()
        .says("retrying to apply Widget/one")
        .says("failed calling webhook");
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
}
