//! Each fault, as kubectl meets it. A fault that did nothing would let the product's tests pass for no reason.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Fault, Scene};

#[test]
fn the_proxy_inflicts_each_fault_over_both_protocols() {
    let app = Scene::new("proxy");
    let fault = Arc::new(Mutex::new(Fault::Pass));
    let current = fault.clone();
    let proxy =
        app.proxy(move |seen| if seen.path.contains("configmaps") { *current.lock().unwrap() } else { Fault::Pass });

    // Go's client falls back to HTTP/1.1 when this variable is not empty.
    for disable_http2 in ["", "1"] {
        let kubectl = |chosen, arguments: &[&str]| {
            *fault.lock().unwrap() = chosen;
            let mut command = app.program("kubectl", arguments);
            app.run(command.env("KUBECONFIG", proxy.kubeconfig()).env("DISABLE_HTTP2", disable_http2))
        };
        let create = |fault, name: &str| {
            let name = format!("{name}{disable_http2}");
            let patience = if matches!(fault, Fault::Hang | Fault::Delay(_)) { "1s" } else { "60s" };
            let run = kubectl(fault, &["create", "configmap", &name, "--request-timeout", patience]);
            (run.code, app.find(&format!("ConfigMap/{name}")).is_some())
        };
        assert_eq!(create(Fault::Pass, "passed"), (0, true));
        assert_eq!(create(Fault::LoseReply, "lost"), (1, true));
        for fault in [Fault::Reset, Fault::Disconnect, Fault::Hang, Fault::Delay(Duration::from_secs(60))] {
            assert_eq!(create(fault, "never"), (1, false), "{fault:?}");
        }
        kubectl(Fault::Status { code: 403, retry_after: None }, &["get", "configmaps"]).exits(1).says("(Forbidden)");

        let watch = ["get", "--raw", "/api/v1/namespaces/$NS/configmaps?watch=true&resourceVersion=0"];
        kubectl(Fault::ExpireWatch, &watch).says(r#""code":410"#);
        kubectl(Fault::CutWatchAfter(Duration::from_secs(1)), &watch).exits(1).says("passed");
    }
}

#[test]
fn the_proxy_passes_the_token_on_and_lets_a_test_act_first() {
    let app = Scene::new("race");
    let objects = app.objects();
    let proxy = app.proxy(move |seen| {
        if seen.is_write() {
            objects.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: contested}}");
        }
        Fault::Pass
    });
    let create = ["create", "configmap", "contested", "--kubeconfig", proxy.kubeconfig()];

    app.kubectl(&[&create[..], &["--dry-run=server"]].concat()).succeeds();
    app.kubectl(&create).exits(1).says("already exists");
    let powerless = proxy.kubeconfig_with(&app.token_for("default"));
    app.kubectl(&["get", "configmaps", "--kubeconfig", &powerless]).exits(1).says("system:serviceaccount:");
    assert_eq!(proxy.requests().iter().filter(|seen| seen.is_write()).count(), 1);
}
