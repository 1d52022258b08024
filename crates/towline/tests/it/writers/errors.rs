//! An error that will never pass ends a plan or a run with its cause.

use super::*;

#[test]
fn a_stored_object_that_its_schema_no_longer_fits_fails_the_plan_at_once() {
    let app = Scene::new("misfit");
    let schema = |size: &str, ports: Value| {
        let ports = ports.with("type", "array").with("items", json!({"type": "string"}));
        yaml(&[&definition(&app, &[&version("v1", true, json!({"size": {"type": size}, "ports": ports}))])])
    };
    app.apply_as("platform", &schema("string", json!({})));
    app.wait_until("widgets are served", || app.kubectl(&["get", "widgets.$NS.test"]).code == 0);
    app.converge(&[&named_widget(&app, "typed", json!({"size": "large"}))], &[]);
    app.apply_as("platform", &schema("integer", json!({"x-kubernetes-list-type": "set"})));
    let typed = yaml(&[&named_widget(&app, "typed", json!({"size": 3}))]);
    app.wait_until("the schema is served", || app.plan(&typed).stderr.contains("typed live object"));
    app.plan(&typed).exits(1).says(".spec.size").never_says("retrying");
    let twice = named_widget(&app, "twice", json!({"ports": ["a", "a"]}));
    app.plan(&yaml(&[&twice])).exits(2).says("duplicate").never_says("retrying");
    app.delete("CustomResourceDefinition/widgets.$NS.test");
}

#[test]
fn a_webhook_whose_service_is_gone_fails_the_run_long_before_its_deadline() {
    let app = Scene::new("leftover");
    let rule = json!({"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let webhook = json!({
        "name": "a.example.com",
        "clientConfig": {"service": {"namespace": "$NS", "name": "removed"}},
        "rules": [rule],
        "objectSelector": {"matchLabels": {"towline/home": "$NS"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let leftover = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "$NS");
    app.create(&yaml(&[&leftover.with("webhooks", json!([webhook]))]));
    let flags = yaml(&[&config("flags", json!({}))]);
    app.wait_until("the webhook is called", || app.plan_with(&flags, &["-v"]).stdout.contains("does not answer"));
    app.apply(&flags).exits(1).says("service \"removed\" not found").never_says("deadline");
    app.delete("ValidatingWebhookConfiguration/$NS");
}
