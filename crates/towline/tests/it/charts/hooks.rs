use serde_json::json;

use super::*;
use crate::harness::Fault;
use crate::manifests::*;

fn weighing(weight: &str, object: Value) -> Value {
    object.annotated("helm.sh/hook-weight", weight)
}

fn deleted_if(policy: &str, object: Value) -> Value {
    object.annotated("helm.sh/hook-delete-policy", policy)
}

/// The objects that were created, in that order.
fn created(versions: &[Value]) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    let firsts = versions.iter().filter(|object| seen.insert(uid(object)));
    firsts.map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn hooks_run_by_weight_around_their_chart_and_before_what_needs_it() {
    let account = deleted_if("hook-succeeded", hook(object("v1", "ServiceAccount", "setup"), "pre-install"));
    let first = job("z-first", "job").with("spec/template/spec/serviceAccountName", "setup");
    let app = demo(
        "hooks",
        &[
            &weighing("-9", account),
            &weighing("-1", deleted_if("hook-succeeded", hook(first, "pre-install"))),
            &weighing("10", hook(job("a-second", "job"), "pre-install")),
            &hook(job("after", "job"), "post-install"),
            &hook(secret("made", json!({"key": "value"})), "pre-install"),
            &deployment("web", "web:1").container("envFrom", json!([{"secretRef": {"name": "made"}}])),
        ],
    );
    app.write("towline.yaml", &format!("{DEMO}workloads: {{client: {{image: c, replicas: 1, needs: [demo]}}}}"));
    let (jobs, workloads) = (app.watch("Job"), app.watch("Deployment"));
    app.towline(&["plan"]).succeeds().says("pre-install hook").says("post-install hook").never_says("warning");
    converge(&app, &[]);
    let (jobs, workloads) = (jobs.stop(), workloads.stop());
    let moments = [
        moment(&jobs, "z-first", has_succeeded),
        moment(&jobs, "a-second", exists),
        moment(&jobs, "a-second", has_succeeded),
        moment(&workloads, "web", exists),
        moment(&workloads, "web", is_ready),
        moment(&jobs, "after", exists),
        moment(&jobs, "after", has_succeeded),
        moment(&workloads, "client", exists),
    ];
    assert!(moments.is_sorted(), "{moments:?}");
    assert_eq!(app.names("Job"), ["a-second", "after"]);
    assert!(app.find("ServiceAccount/setup").is_none());
    app.on_app(&["status", "--wait"]).succeeds();
}

#[test]
fn each_event_runs_its_own_hooks_and_an_unchanged_chart_none() {
    let events =
        ["install", "upgrade", "rollback", "delete"].map(|verb| [format!("pre-{verb}"), format!("post-{verb}")]);
    let mut objects: Vec<_> = events.iter().flatten().map(|event| hook(config(event, json!({})), event)).collect();
    objects.push(config("settings", json!({"tag": "v{{ .Values.tag }}"})));
    let app = demo("events", &objects.iter().collect::<Vec<_>>());
    let started_by = |arguments: &[&str]| {
        let (before, recorder) = (app.list("ConfigMap", ""), app.watch("ConfigMap"));
        app.towline(arguments).succeeds();
        let mut versions = recorder.stop();
        versions.retain(|object| before.iter().all(|old| uid(old) != uid(object)));
        created(&versions).into_iter().filter(|name| *name != "kube-root-ca.crt").collect::<Vec<_>>().join(" ")
    };
    assert_eq!(started_by(&["apply", "-y"]), "pre-install settings post-install");
    assert_eq!(started_by(&["apply", "-y"]), "");
    assert_eq!(started_by(&["apply", "-y", "--set", "tag=2"]), "pre-upgrade post-upgrade");
    assert_eq!(started_by(&["rollback", "-y"]), "");
    assert_eq!(started_by(&["apply", "-y"]), "");
    assert_eq!(started_by(&["apply", "-y", "--set", "tag=3", "--no-hooks"]), "");
    assert_eq!(started_by(&["rollback", "-y", "--run-jobs"]), "pre-rollback post-rollback");
    assert_eq!(started_by(&["apply", "-y", "--set", "tag=4"]), "pre-upgrade post-upgrade");
    std::fs::remove_dir_all(app.dir().join("demo")).unwrap();
    assert_eq!(started_by(&["delete", "-y", "--app", "test"]), "pre-delete post-delete");
    assert_eq!((app.names("ConfigMap"), app.names("Secret")), (vec![], vec![]));
}

#[test]
fn a_new_file_or_image_of_a_hook_alone_runs_it_once() {
    let files = "{{ range $path, $_ := .Files.Glob `*.sql` }}{{ $path }}{{ end }}";
    let migrate = hook(job("migrate", "job:1"), "pre-install,pre-upgrade").annotated("files", files);
    let app = demo("hook-inputs", &[&migrate, &config("settings", json!({}))]);
    let mut last = String::new();
    let mut runs_hook = |arguments: &[&str]| {
        app.towline(arguments).succeeds();
        let now = uid(&app.get("Job/migrate"));
        std::mem::replace(&mut last, now.clone()) != now
    };
    assert!(runs_hook(&["apply", "-y"]));
    app.write("demo/1.sql", "select 1");
    app.towline(&["plan", "--out", "demo/plan"]).succeeds();
    assert!(runs_hook(&["apply", "-y", "--plan", "demo/plan"]));
    assert!(!runs_hook(&["apply", "-y"]));
    let patch = "{spec: {template: {spec: {containers: [{name: main, image: 'job:2'}]}}}}";
    app.write("towline.yaml", &format!("{DEMO}transforms: [{{match: {{kind: Job}}, steps: [{{merge: {patch}}}]}}]"));
    assert!(runs_hook(&["apply", "-y"]));
    assert_eq!(image(&app.get("Job/migrate")), "job:2");
    assert!(!runs_hook(&["apply", "-y"]));
}

#[test]
fn a_failed_hook_holds_its_chart_back_and_runs_again() {
    let account = deleted_if("hook-succeeded", hook(object("v1", "ServiceAccount", "setup"), "pre-upgrade"));
    let migrate = hook(job("migrate", "job:{{ .Values.tag }}").pods("log", "no such table"), "pre-upgrade");
    let settings = config("settings", json!({"tag": "v{{ .Values.tag }}"}));
    let app = demo("failed-hook", &[&account, &deleted_if("hook-failed", migrate), &settings]);
    converge(&app, &[]);
    for _ in 0..2 {
        app.towline(&["apply", "-y", "--set", "tag=crash"]).exits(1).says("no such table").says("pre-upgrade hook");
        assert_eq!(app.get("ConfigMap/settings")["data"]["tag"], "v1");
        assert_eq!((app.find("Job/migrate"), app.find("ServiceAccount/setup")), (None, None));
    }

    converge(&app, &["--set", "tag=2"]);
    assert!(has_succeeded(&app.get("Job/migrate")));
}

#[test]
fn a_hook_that_a_run_left_running_is_waited_for_and_not_restarted() {
    let migrate = hook(job("migrate", "job").pods("run-for", "1h"), "pre-install");
    let app = demo("resumed", &[&migrate, &config("settings", json!({}))]);
    let mut first = app.spawn(&["apply", "-y"]);
    app.wait_until("the hook runs", || !app.names("Pod").is_empty());
    first.interrupt();
    assert_ne!(first.finish().code, 0);
    let (running, second) = (uid(&app.get("Job/migrate")), app.spawn(&["apply", "-y"]));
    app.wait_until("the second run has begun", || app.results().len() == 2);
    assert!(app.find("ConfigMap/settings").is_none());
    let end = json!({"metadata": {"annotations": {"sandbox.towline/run-for": "2s"}}});
    app.edit(&format!("Pod/{}", app.names("Pod")[0]), "test", end);
    second.finish().succeeds();
    assert_eq!(uid(&app.get("Job/migrate")), running);
}

#[test]
fn a_post_hook_does_not_wait_for_pods_that_need_it() {
    let web = deployment("web", "web:1").container("envFrom", json!([{"secretRef": {"name": "late"}}]));
    let late = hook(secret("late", json!({"key": "value"})), "post-install");
    // No node runs its pod, whose status the test writes.
    let worker = deployment("worker", "web:1")
        .with("spec/template/spec/schedulerName", "none")
        .with("spec/template/spec/initContainers", json!([{"name": "wait", "image": "wait"}]));
    let app = demo("late-hook", &[&web, &late]);
    converge(&app, &[]);

    chart(&app, "demo", &[&worker, &hook(job("migrate", "job"), "post-upgrade")]);
    app.write("towline.yaml", &format!("{DEMO}health: {{grace: 1s}}"));
    let run = app.spawn(&["apply", "-y"]);
    app.wait_until("it has a pod", || !app.list("Pod", "app=worker").is_empty());
    let pod = format!("Pod/{}", app.list("Pod", "app=worker")[0]["metadata"]["name"].as_str().unwrap());
    let waiting = json!({"name": "wait", "image": "wait", "state": {"running": {}}});
    app.set_status(&pod, json!({"phase": "Pending", "initContainerStatuses": [waiting]}));
    app.wait_until("the hook has run", || app.find("Job/migrate").is_some_and(|job| has_succeeded(&job)));
    app.set_status(&pod, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    run.finish().succeeds();
}

#[test]
fn a_chart_that_leaves_the_app_runs_its_delete_hooks_and_one_that_is_no_target_none() {
    let backup = hook(job("backup", "job"), "pre-delete,pre-upgrade");
    let app = demo("leaving", &[&backup, &config("settings", json!({"tag": "v{{ .Values.tag }}"}))]);
    let other = "configs: {other: {values: {a: b}}}";
    app.write("towline.yaml", &format!("{DEMO}{other}"));
    converge(&app, &[]);
    let (jobs, configs) = (app.watch("Job"), app.watch("ConfigMap"));
    app.towline(&["apply", "-y", "other", "--set", "tag=2"]).succeeds();
    app.write("towline.yaml", &format!("app: test\n{other}"));
    converge(&app, &[]);
    let (jobs, mut configs) = (jobs.stop(), configs.stop());
    configs.reverse();
    assert_eq!(created(&jobs), ["backup"]);
    assert!(moment(&jobs, "backup", has_succeeded) < moment(&configs, "settings", exists));
    assert_eq!((app.names("ConfigMap"), app.names("Job")), (vec!["other".into()], vec![]));
}

#[test]
fn a_failed_delete_hook_deletes_nothing() {
    let app = demo("farewell", &[&hook(job("backup", "crash"), "pre-delete"), &config("settings", json!({}))]);
    converge(&app, &[]);
    for _ in 0..2 {
        app.on_app(&["delete", "-y"]).exits(1).says("pre-delete hook");
        assert!(app.find("ConfigMap/settings").is_some());
    }
    app.on_app(&["delete", "-y", "--no-hooks"]).succeeds();
    assert_eq!((app.names("ConfigMap"), app.names("Job"), app.names("Secret")), (vec![], vec![], vec![]));
}

#[test]
fn tests_run_only_on_request() {
    let spec = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "t:{{ .Values.tag }}"}]});
    let pod = object("v1", "Pod", "check-{{ randAlpha 8 | lower }}").with("spec", spec);
    let app = demo("tests", &[&hook(pod.annotated("sandbox.towline/run-for", "1s"), "test"), &config("c", json!({}))]);
    converge(&app, &[]).never_says("warning");
    assert!(app.names("Pod").is_empty());
    app.towline(&["apply", "-y", "--run-tests"]).succeeds();
    assert_eq!(app.list("Pod", "")[0]["status"]["phase"], "Succeeded");
    app.towline(&["plan", "--check"]).succeeds();
    app.towline(&["apply", "-y", "--run-tests", "--set", "tag=crash"]).exits(1).says("It is a test of its chart");
}

#[test]
fn a_hook_replaces_nothing_that_is_not_the_apps() {
    let app = demo("foreign-hook", &[&hook(config("setup", json!({})), "pre-install"), &config("c", json!({}))]);
    let theirs = app.create(&yaml(&[&config("setup", json!({"a": "1"}))]));
    app.towline(&["apply", "-y"]).exits(1).says("belongs to no Towline app");
    assert_eq!(app.get("ConfigMap/setup"), theirs);
}

#[test]
fn the_graph_shows_the_hooks_of_an_install_in_their_turn() {
    let jobs = [
        ("second", "pre-install", "2"),
        ("first", "pre-install", "1"),
        ("last", "post-install", "0"),
        ("never", "test", "0"),
    ];
    let [a, b, c, d] = jobs.map(|(name, event, weight)| weighing(weight, hook(job(name, "job"), event)));
    let app = demo("hook-graph", &[&a, &b, &c, &d, &config("settings", json!({}))]);
    let graph = app.towline(&["graph", "-o", "json"]).succeeds().never_says("never").json();
    let name = |index: &Value| graph["nodes"][index.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    let mut edges: Vec<_> =
        graph["edges"].as_array().unwrap().iter().map(|edge| (name(&edge["from"]), name(&edge["to"]))).collect();
    edges.sort_unstable();
    assert_eq!(edges, [("first", "second"), ("second", "settings"), ("settings", "last")]);
}

#[test]
fn a_hook_that_owns_data_needs_consent_and_one_that_is_marked_to_be_kept_is_changed_in_place() {
    let app = demo("data-hook", &[]);
    app.create(&widget_definition(&app.namespace, &["tag"]).to_string());
    app.wait_until("widgets are served", || app.kubectl(&["get", "widgets.$NS.test"]).code == 0);
    let tag = json!({"tag": "v{{ .Values.tag }}"});
    let hooks = [widget(&app.namespace, tag.clone()), config("marked", tag.clone())];
    let [database, marked] = hooks.map(|object| hook(object, "pre-install,pre-upgrade"));
    chart(&app, "demo", &[&database, &marked, &config("settings", tag)]);
    converge(&app, &[]);
    let live = || [app.get("Widget.$NS.test/one"), app.get("ConfigMap/marked")];
    let before = live();
    app.create(&owned_by(&before[0], claim("made", "1Gi")));
    app.edit("ConfigMap/marked", "kubectl-annotate", json!({"metadata": {"annotations": {"towline/keep": "true"}}}));
    app.towline(&["apply", "-y", "--set", "tag=2"]).exits(1).says("made would be deleted with it");
    assert_eq!(uid(&live()[0]), uid(&before[0]));
    converge(&app, &["--set", "tag=2", "--allow-data-loss=Widget/one"]);
    let [database, marked] = live();
    assert_ne!(uid(&database), uid(&before[0]));
    assert_eq!((uid(&marked), &marked["data"]["tag"]), (uid(&before[1]), &json!("v2")));
}

#[test]
fn a_failed_install_that_was_carried_along_and_rolled_back_is_still_an_install() {
    let setup = hook(job("setup", "{{ .Values.tag }}:1"), "pre-install");
    let app = demo("half-in", &[&setup, &config("settings", json!({}))]);
    let describe = |more: &str, n: u32| {
        app.write("towline.yaml", &format!("{more}configs: {{flags: {{values: {{N: '{n}'}}}}}}\n"));
    };
    describe("app: test\n", 1);
    converge(&app, &[]);
    describe(DEMO, 2);
    app.towline(&["apply", "-y", "--set", "tag=crash"]).exits(1);
    app.towline(&["apply", "-y", "--set", "tag=crash", "flags"]).succeeds();
    app.towline(&["apply", "-y", "--set", "tag=crash", "--rollback-on-failure"]).exits(1).says("back to revision 3");
    converge(&app, &["--set", "tag=mended"]).says("pre-install hook");
}

#[test]
fn a_hook_that_was_adopted_outlasts_the_rollback_of_that() {
    let app = demo("taken", &[&hook(config("made", json!({})), "pre-install"), &config("settings", json!({}))]);
    app.apply(&yaml(&[&config("first", json!({}))])).succeeds();
    app.create(&yaml(&[&config("made", json!({}))]));
    converge(&app, &["--adopt"]);
    app.on_app(&["rollback", "-y"]).succeeds().says("revision 2 adopted it");
    assert_eq!(app.names("ConfigMap"), ["first", "made"]);
}

#[test]
fn a_hook_whose_creation_gets_no_reply_runs_once() {
    let app = demo("lost-reply", &[&hook(job("setup", "job"), "pre-install"), &config("flags", json!({}))]);
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let proxy = app.proxy(move |request| {
        let is_creation = request.is_write() && request.path.ends_with("/jobs/setup");
        if is_creation && is_first.swap(false, std::sync::atomic::Ordering::Relaxed) {
            Fault::LoseReply
        } else {
            Fault::Pass
        }
    });
    let jobs = app.watch("Job");
    converge(&app, &["--kubeconfig", proxy.kubeconfig()]).says("retrying to apply Job/setup");
    assert_eq!(created(&jobs.stop()), ["setup"]);
}
