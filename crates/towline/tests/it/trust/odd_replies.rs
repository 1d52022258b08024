//! Replies of the real server with values of the wrong type or size in them. `TOWLINE_TEST_SEEDS` runs more.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use crate::harness::{Fault, Scene};
use crate::manifests::*;

#[test]
fn no_reply_causes_a_panic() {
    let app = Scene::new("garbled");
    let objects = |version: u64| {
        let image = format!("web:{version}");
        let db = stateful_set("db", &image).with("spec/volumeClaimTemplates", json!([claim("data", "1Gi")]));
        let front = service("web").with("spec/type", "LoadBalancer");
        let flags = config(&format!("flags-{version}"), json!({"a": "1"}));
        let web = deployment("web", &image);
        yaml(&[&web, &db, &job("once", &image), &front, &flags, &autoscaler("web"), &claim("files", "1Gi")])
    };
    app.apply(&objects(0)).succeeds();
    app.write("app.yaml", &objects(1));

    let seed = Arc::new(AtomicU64::new(0));
    let current = seed.clone();
    // With these garbled, a run would seldom get far enough to read anything else.
    let is_groundwork = |path: &str| ["/api", "/apis"].contains(&path) || path.contains("towline.");
    let proxy = app.proxy(move |request| match current.load(Ordering::SeqCst) {
        seed if is_groundwork(&request.path) && seed % 4 != 3 => Fault::Pass,
        _ if request.path.contains("/leases") => Fault::Pass,
        seed => Fault::Garble(seed << 32 | request.index as u64),
    });
    for round in 0..std::env::var("TOWLINE_TEST_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        seed.store(round, Ordering::SeqCst);
        for line in ["plan --thorough", "plan --read-only", "status", "endpoints", "logs", "list", "apply -y --adopt"] {
            let flags = ["-f", "app.yaml", "--timeout", "2s", "--kubeconfig", proxy.kubeconfig()];
            let run = app.on_app(&[&line.split(' ').collect::<Vec<_>>()[..], &flags].concat()).never_says("panicked");
            assert!((0..=2).contains(&run.code), "seed {round}\n{run}");
        }
    }
}
