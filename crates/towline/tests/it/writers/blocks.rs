//! A block that we remove goes, although others have written into it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn certificate() -> String {
    BASE64_STANDARD.encode(rcgen::generate_simple_self_signed(["a.test".into()]).unwrap().cert.pem())
}

#[test]
fn a_conversion_goes_with_the_certificate_that_was_injected_into_it() {
    let app = Scene::new("conversion");
    let injectors = ["patched", "applied", "scripted"];
    let plain = injectors.map(|name| widget_definition(&format!("{name}.{}", app.namespace), &[]));
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1"}});
    let converting =
        plain.clone().map(|crd| crd.with("spec/conversion", json!({"strategy": "Webhook", "webhook": webhook})));
    app.converge(&converting.each_ref(), &[]);
    let target = |name: &str| format!("CustomResourceDefinition/widgets.{name}.$NS.test");
    let inject = |object: Value| object.with("spec/conversion/webhook/clientConfig/caBundle", certificate());
    app.edit(&target("patched"), "cainjector", inject(json!({})));
    app.edit(&target("scripted"), "kubectl-patch", inject(json!({})));
    let applied = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.applied.$NS.test");
    app.apply_as("cainjector", &yaml(&[&inject(applied)]));

    app.converge(&plain.each_ref(), &[]).says("spec.conversion goes, with what cainjector has written into it");
    for name in injectors {
        assert_eq!(app.get(&target(name))["spec"]["conversion"], json!({"strategy": "None"}), "{name}");
    }
    remove(&app);
}

#[test]
fn entries_and_blocks_go_but_not_what_others_declare_beside_ours() {
    let app = Scene::new("blocks");
    let hook = |webhooks: Value| {
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &app.namespace)
            .with("webhooks", webhooks)
    };
    let webhook = |name: &str| json!({"name": name, "clientConfig": {"url": "https://127.0.0.1:1"}, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let injected = |name: &str| json!([{"name": name, "clientConfig": {"caBundle": certificate()}}]);
    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let definition = definition(
        &app,
        &[&version("v1", true, json!({"tls": free, "podLabels": free, "handed": free, "size": {"type": "integer"}}))],
    );
    let full = json!({"size": 1, "tls": {"mode": "on"}, "podLabels": {"ours": "1"}, "handed": {"a": "1"}});
    let all = ["kept.a.test", "patched.a.test", "applied.a.test"].map(webhook);
    app.converge(&[&definition, &widget(&app.namespace, full), &hook(json!(all))], &[]);
    app.edit("ValidatingWebhookConfiguration/$NS", "injector", json!({"webhooks": injected("patched.a.test")}));
    app.apply_as("cainjector", &yaml(&[&hook(injected("applied.a.test"))]));
    patch_widget(&app, ("v1", "one"), "injector", json!({"spec": {"tls": {"ca": "c"}, "podLabels": {"theirs": "1"}}}));
    app.apply_as("team", &yaml(&[&widget(&app.namespace, json!({"handed": {"a": "1", "b": "1"}}))]));

    app.converge(&[&definition, &widget(&app.namespace, json!({"size": 1})), &hook(json!([all[0]]))], &[]);
    assert_eq!(app.get("ValidatingWebhookConfiguration/$NS")["webhooks"].as_array().unwrap().len(), 1);
    assert_eq!(
        get_widget(&app, "one")["spec"],
        json!({"size": 1, "podLabels": {"theirs": "1"}, "handed": {"a": "1", "b": "1"}})
    );
    remove(&app);
}
