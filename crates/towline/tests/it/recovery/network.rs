use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::harness::{Fault, Scene, Seen};
use crate::manifests::*;

#[test]
fn a_watch_that_ends_is_resumed_and_an_expired_one_is_listed_again() {
    let app = Scene::new("watches");
    for (image, fault) in [("web:1", Fault::CutWatchAfter(Duration::from_millis(300))), ("web:2", Fault::ExpireWatch)] {
        let proxy = app.proxy(move |_| fault);
        app.converge(
            &[&deployment("web", image).pods("start-after", "2s").pods("linger", "1s")],
            &["--kubeconfig", proxy.kubeconfig()],
        );
        let reads_pods = |request: &Seen| request.method == "GET" && request.path.ends_with("/pods");
        let pods: Vec<_> = proxy.requests().into_iter().filter(reads_pods).collect();
        let lists = pods.iter().filter(|request| !request.is_watch()).count();
        assert!(pods.len() > 3 && (lists > 1) == (fault == Fault::ExpireWatch), "{lists} lists of {}", pods.len());
        assert_eq!(app.pod_uids("web").len(), 1);
    }
}

#[test]
fn an_object_that_is_deleted_before_any_watch_has_seen_it_is_missed_by_the_next_list() {
    let app = Scene::new("unseen");
    let (objects, once) = (app.objects(), std::sync::Once::new());
    let proxy = app.proxy(move |request| {
        if request.is_watch() && request.path.ends_with("/jobs") {
            once.call_once(|| {
                objects.wait_until("the Job has a pod", || !objects.list("Pod", "").is_empty());
                std::thread::sleep(Duration::from_secs(1));
                objects.delete("Job/long");
            });
        }
        Fault::ExpireWatch
    });
    let long = yaml(&[&job("long", "a:1").pods("run-for", "1h")]);
    app.apply_with(&long, &["--kubeconfig", proxy.kubeconfig(), "--timeout", "40s"]).exits(1).says("it does not exist");
}

#[test]
fn an_internal_error_that_cannot_pass_is_not_retried() {
    let app = Scene::new("lasting");
    let definition = widget_definition(&app.namespace, &["size"]);
    app.converge(&[&definition], &[]);
    let huge = widget(&app.namespace, json!({"size": "x".repeat(2_500_000)}));
    app.apply_with(&yaml(&[&definition, &huge]), &["--timeout", "60s"]).exits(1).says("larger").never_says("retrying");
}

#[test]
fn retries_are_visible_honour_retry_after_and_end_at_the_deadline() {
    let app = Scene::new("retries");
    let faults = [
        Fault::Status { code: 429, retry_after: Some(1) },
        Fault::Status { code: 503, retry_after: None },
        Fault::Disconnect,
        Fault::Hang,
    ];
    let count = AtomicUsize::new(0);
    let is_ours = |request: &crate::harness::Seen| request.is_write() && request.path.ends_with("/flags");
    let proxy = app.proxy(move |request| {
        if is_ours(request) {
            *faults.get(count.fetch_add(1, Ordering::SeqCst)).unwrap_or(&Fault::Pass)
        } else {
            Fault::Pass
        }
    });
    let flags = |n: &str| config("flags", json!({"n": n}));
    app.converge(&[&flags("1")], &["--kubeconfig", proxy.kubeconfig()])
        .says("retrying to apply ConfigMap/flags: no answer for 8 s");
    let attempts: Vec<_> = proxy.requests().into_iter().filter(is_ours).collect();
    assert!(attempts[1].time - attempts[0].time >= Duration::from_secs(1));

    let proxy = app.proxy(
        move |request| if is_ours(request) { Fault::Status { code: 500, retry_after: None } } else { Fault::Pass },
    );
    app.apply_with(&yaml(&[&flags("2")]), &["--kubeconfig", proxy.kubeconfig(), "--timeout", "3s"])
        .exits(1)
        .says("the deadline passed while retrying");
    assert_eq!((app.results(), app.names("Lease")), (vec!["succeeded".into(), "failed".into()], vec![]));
}

#[test]
fn expired_credentials_are_fetched_again_once() {
    let app = Scene::new("credentials");
    let has_expired = AtomicBool::new(false);
    let proxy = app.proxy(move |request| {
        match request.path.ends_with("/web") && request.is_write() && !has_expired.swap(true, Ordering::SeqCst) {
            true => Fault::Status { code: 401, retry_after: None },
            false => Fault::Pass,
        }
    });
    let mut kubeconfig: serde_json::Value =
        serde_json::from_str(&std::fs::read_to_string(proxy.kubeconfig()).unwrap()).unwrap();
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": kubeconfig["users"][0]["user"]["token"]}});
    app.write("credential.json", &credential.to_string());
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", "echo >> runs; cat credential.json"], "interactiveMode": "Never"});
    kubeconfig["users"][0]["user"] = json!({"exec": plugin});
    app.write("plugin.kubeconfig", &kubeconfig.to_string());
    let text = yaml(&[&deployment("web", "web:1")]);
    app.apply_with(&text, &["--kubeconfig", "plugin.kubeconfig"]).succeeds();
    assert_eq!(std::fs::read_to_string(app.dir().join("runs")).unwrap().len(), 2);

    app.write("credential.json", &credential.with("status/token", "revoked-token").to_string());
    app.apply_with(&text, &["--kubeconfig", "plugin.kubeconfig", "--debug"])
        .exits(1)
        .says("log in to the cluster again")
        .never_says("revoked-token");
}

#[test]
fn a_create_that_loses_the_race_for_a_quota_is_sent_again() {
    let app = Scene::new("quota-race");
    let raced = std::sync::Mutex::new(std::collections::HashSet::new());
    let proxy = app.proxy(move |request| {
        let is_first =
            request.is_write() && raced.lock().unwrap().insert(request.json()["metadata"]["name"].to_string());
        if is_first && request.method != "DELETE" { Fault::QuotaRace } else { Fault::Pass }
    });
    for version in ["1", "2"] {
        app.converge(&[&config("flags", json!({"v": version}))], &["--kubeconfig", proxy.kubeconfig()]);
    }
    app.on_app(&["rollback", "-y"]).succeeds();
    assert_eq!(app.get("ConfigMap/flags")["data"]["v"], "1");
}

#[test]
fn a_server_warning_is_shown_once() {
    let app = Scene::new("warnings");
    app.kubectl(&["label", "namespace", "$NS", "pod-security.kubernetes.io/warn=restricted"]).succeeds();
    let run = app.apply(&yaml(&[&deployment("a", "web:1"), &deployment("b", "web:1")])).succeeds();
    assert_eq!(run.stderr.matches("warning: would violate PodSecurity").count(), 1, "{run}");
}

#[test]
fn with_a_tenth_of_all_requests_failing_deliveries_still_end_right() {
    for seed in 0..std::env::var("TOWLINE_TEST_SEEDS").map_or(3, |count| count.parse().unwrap()) {
        let app = Scene::without_namespace("faults");
        let proxy = app.proxy(move |request| {
            let mut rng = fastrand::Rng::with_seed(seed * 10_000 + request.index as u64);
            let status = |code| Fault::Status { code, retry_after: None };
            let delay = Duration::from_millis(rng.u64(..400));
            let faults = [
                status(500),
                status(503),
                status(429),
                Fault::Reset,
                Fault::Disconnect,
                Fault::LoseReply,
                Fault::LoseReply,
                Fault::Delay(delay),
                Fault::CutWatchAfter(delay),
                Fault::ExpireWatch,
            ];
            *faults.get(rng.usize(..10 * faults.len())).unwrap_or(&Fault::Pass)
        });
        let through = ["--kubeconfig", proxy.kubeconfig()];
        let version = |n: u32| {
            let web = deployment("web", &format!("web:{n}"))
                .with("spec/replicas", 2)
                .annotated("towline/seed", "replicas")
                .annotated("towline/needs", "Job/migrate");
            let client = config("client", json!({n.to_string(): "x"})).annotated("towline/method", "client");
            [
                web,
                job("migrate", &format!("migrate:{n}")),
                config(&format!("only-{n}"), json!({})),
                client,
                service("web"),
            ]
        };
        for n in 1..=2 {
            app.converge(&version(n).each_ref(), &through);
            let pods = app.list("Pod", "app=web");
            assert!(
                pods.len() == 2 && pods.iter().all(|pod| pod["spec"]["containers"][0]["image"] == format!("web:{n}")),
                "seed {seed}"
            );
            assert_eq!(
                (app.names("ConfigMap"), app.list("Pod", "job-name").len()),
                (vec!["client".into(), format!("only-{n}")], 1),
                "seed {seed}"
            );
        }
        app.on_app(&[&["rollback", "-y"], &through[..]].concat()).succeeds();
        assert_eq!(app.results(), ["succeeded"; 3], "seed {seed}");
        app.on_app(&[&["delete", "-y"], &through[..]].concat()).succeeds();
        assert_eq!(
            ["Pod", "ConfigMap", "Secret", "Service", "Lease"].map(|kind| app.names(kind)).concat(),
            [""; 0],
            "seed {seed}"
        );
    }
}
