use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn the_history_says_who_when_and_what_and_a_rollback_is_a_new_revision() {
    let app = Scene::new("history");
    let git = |arguments: &[&str]| app.run(&mut app.program("git", arguments)).succeeds().stdout;
    git(&["init", "-q"]);
    git(&["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-q", "--allow-empty", "-m", "a"]);
    let version = |n: u32| {
        [
            deployment("web", &format!("web:{n}")),
            secret("db", json!({"password": n.to_string()})),
            config(&format!("only-{n}"), json!({})),
            job("migrate", &format!("migrate:{n}")),
        ]
    };
    app.write("app.yaml", &yaml(&version(1).each_ref()));
    app.run(app.command(&["apply", "-y", "-f", "app.yaml", "--app", "test"]).env("TOWLINE_ACTOR", "release-job"))
        .succeeds();
    app.apply(&yaml(&version(2).each_ref())).succeeds();
    app.on_app(&["history"])
        .succeeds()
        .says("release-job")
        .says(&git(&["rev-parse", "HEAD"])[..7])
        .says("apply +1 ~2 ±1 -1");
    app.towline(&["list"]).succeeds().says("test").says("succeeded");

    app.on_app(&["rollback", "-y"])
        .succeeds()
        .says("Back to revision 1")
        .says("warning: Secret/db goes back")
        .says("a rollback runs no Job");
    let images = || [image(&app.get("Deployment/web")).clone(), image(&app.get("Job/migrate")).clone()];
    assert_eq!((images(), app.names("ConfigMap")), ([json!("web:1"), json!("migrate:2")], vec!["only-1".into()]));
    app.on_app(&["rollback", "1", "-y", "--run-jobs"]).succeeds();
    assert_eq!(images(), ["web:1", "migrate:1"]);
    app.on_app(&["rollback", "9", "-y"]).exits(2).says("its stored revisions are: 1, 2, 3, 4");
}

#[test]
fn one_target_goes_back_alone_and_the_rest_is_carried_forward() {
    let app = Scene::new("only");
    let version = |n: &str| [config("a", json!({"n": n})), config("b", json!({"n": n}))];
    let state = || ["a", "b"].map(|name| app.get(&format!("ConfigMap/{name}"))["data"]["n"].clone());
    app.converge(&version("1").each_ref(), &[]);
    app.converge(&version("2").each_ref(), &[]);
    app.on_app(&["rollback", "-y", "--only", "ConfigMap/a"]).succeeds();
    assert_eq!(state(), ["1", "2"]);
    app.apply_with(&yaml(&[&version("3")[1]]), &["configmap/b"]).succeeds();
    assert_eq!(state(), ["1", "3"]);
    app.converge(&version("4").each_ref(), &[]);
    app.on_app(&["rollback", "-y"]).succeeds();
    assert_eq!(state(), ["1", "3"]);
    app.on_app(&["delete", "-y", "ConfigMap/c"]).exits(2).says("no target `ConfigMap/c`");
    app.on_app(&["delete", "-y", "ConfigMap/a"]).succeeds();
    app.on_app(&["status"]).succeeds().never_says("missing");
    assert_eq!(app.names("ConfigMap"), ["b"]);
}

#[test]
fn a_failure_rolls_back_to_the_last_good_revision_on_request() {
    let app = Scene::new("auto-back");
    app.converge(&[&deployment("web", "web:1")], &[]);
    let broken = [&deployment("web", "web:2").pods("start-after", "1h"), &config("new", json!({}))];
    app.apply_with(&yaml(&broken), &["--timeout", "2s"]).exits(1);
    app.apply_with(&yaml(&broken), &["--timeout", "8s", "--rollback-on-failure"])
        .exits(1)
        .says("Rolled back to revision 1");
    assert_eq!((image(&app.get("Deployment/web")), app.names("ConfigMap")), (&json!("web:1"), vec![]));
    assert_eq!(app.results(), ["succeeded", "failed", "failed", "succeeded"]);
}

#[test]
fn a_rollback_deletes_neither_what_was_only_adopted_nor_a_running_job_nor_what_they_need() {
    let app = Scene::new("back-gently");
    let (flags, theirs) = (config("flags", json!({})), deployment("theirs", "a:1"));
    app.converge(&[&flags], &[]);
    let before = uid(&app.create(&yaml(&[&theirs])));
    let theirs = theirs.container("envFrom", json!([{"configMapRef": {"name": "new"}}]));
    let migrate = job("migrate", "a:1").pods("run-for", "1h").with("spec/template/spec/serviceAccountName", "migrate");
    let rights = object("rbac.authorization.k8s.io/v1", "RoleBinding", "migrate")
        .with("roleRef", json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}))
        .with("subjects", json!([{"kind": "ServiceAccount", "name": "migrate"}]));
    let [new, unused] = ["new", "unused"].map(|name| config(name, json!({})));
    let change = [&flags, &theirs, &new, &unused, &migrate, &object("v1", "ServiceAccount", "migrate"), &rights];
    app.apply_with(&yaml(&change), &["--adopt", "--timeout", "8s", "--rollback-on-failure"])
        .exits(1)
        .says("Rolled back to revision 1");
    assert!(app.get("Job/migrate")["metadata"]["deletionTimestamp"].is_null());
    assert_eq!([app.names("ConfigMap"), app.names("RoleBinding")].concat(), ["flags", "migrate"]);
    assert!(app.get("Deployment/theirs")["spec"]["template"]["spec"]["containers"][0]["envFrom"].is_null());

    app.converge(&[&flags], &[]).says("it existed before revision 2 adopted it").says("3 deleted, 1 kept");
    assert_eq!((uid(&app.get("Deployment/theirs")), app.names("Job")), (before, vec![]));
    app.converge(&[&flags, &theirs, &new], &[]);
    app.converge(&[&flags], &[]).says("2 deleted");
}

#[test]
fn a_rollback_keeps_what_runs_on_targets_achieved_and_leaves_out_the_failure_that_they_carried() {
    let app = Scene::new("inherited");
    let [old, new, later] = ["old", "new", "later"].map(|name| config(name, json!({})));
    let broken = |image| deployment("web", image).pods("start-after", "1h");
    app.converge(&[&deployment("web", "web:1"), &old], &[]);
    app.apply_with(&yaml(&[&broken("web:2"), &new]), &["--timeout", "3s"]).exits(1);
    app.apply_with(&yaml(&[&broken("web:2"), &new, &later]), &["ConfigMap/later"]).succeeds();
    app.on_app(&["history"]).succeeds().says("holds 3 changes of a run that did not end well");
    app.apply_with(&yaml(&[&broken("web:4"), &new, &later]), &["--timeout", "8s", "--rollback-on-failure"])
        .exits(1)
        .says("go back to revision 1: ConfigMap/new, ConfigMap/old, Deployment/web")
        .says("Rolled back to revision 3");
    assert_eq!(image(&app.get("Deployment/web")), "web:1");
    assert_eq!(app.names("ConfigMap"), ["later", "old"]);
    app.on_app(&["history"]).succeeds().never_says("5: holds");
}

#[test]
fn a_rollback_past_a_carried_failure_spares_what_it_adopted_and_what_a_sound_workload_reads() {
    let app = Scene::new("carried");
    let [first, theirs, read] = ["first", "theirs", "read"].map(|name| config(name, json!({})));
    let web = deployment("web", "web:1").container("envFrom", json!([{"configMapRef": {"name": "read"}}]));
    let change = yaml(&[&first, &theirs, &read, &web, &job("fails", "a:1").pods("crash", "1")]);
    app.converge(&[&first], &[]);
    app.create(&yaml(&[&theirs]));
    app.apply_with(&change, &["--adopt"]).exits(1);
    app.towline(&["recreate", "-y", "-f", "app.yaml", "--app", "test", "Deployment/web"]).succeeds();
    app.apply_with(&change, &["--rollback-on-failure"]).exits(1).says("Rolled back to revision 3");
    assert_eq!([app.names("ConfigMap"), app.names("Job")].concat(), ["first", "read", "theirs"]);
}

#[test]
fn a_rollback_says_what_has_never_been_good() {
    let app = Scene::new("never-good");
    let change = |n: &str| yaml(&[&config("flags", json!({"n": n})), &job("fails", "a:1").pods("crash", "1")]);
    app.apply(&change("1")).exits(1);
    app.apply_with(&change("2"), &["ConfigMap/flags"]).succeeds();
    app.apply_with(&change("3"), &["ConfigMap/flags"]).succeeds();
    app.on_app(&["rollback", "-y"]).succeeds().says("no earlier state is stored: Job/fails");
    assert_eq!(app.get("ConfigMap/flags")["data"]["n"], "2");
}

#[test]
fn a_hold_refuses_all_but_a_rollback_until_it_is_released() {
    let app = Scene::new("hold");
    let flags = |n: &str| yaml(&[&config("flags", json!({"n": n}))]);
    app.apply(&flags("1")).succeeds();
    app.apply(&flags("2")).succeeds();
    app.on_app(&["hold", "incident 7: keep the fix"]).succeeds();
    app.on_app(&["rollback", "-y"]).succeeds();
    app.apply(&flags("2")).exits(1).says("on hold: incident 7: keep the fix").says("towline hold --release");
    app.on_app(&["delete", "-y"]).exits(1).says("on hold");
    assert_eq!(app.get("ConfigMap/flags")["data"]["n"], "1");
    app.on_app(&["hold", "--release"]).succeeds();
    app.apply(&flags("2")).succeeds();
}

#[test]
fn a_record_beyond_one_secret_is_split_and_rolls_back_whole() {
    let app = Scene::new("split");
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = ["a", "b", "c"]
        .map(|name| config(name, json!({"noise": (0..700_000).map(|_| rng.alphanumeric()).collect::<String>()})));
    app.apply(&yaml(&noise.each_ref())).succeeds();
    assert_eq!(app.names("Secret").len(), 3);
    app.apply(&yaml(&[&config("small", json!({}))])).succeeds();
    app.on_app(&["rollback", "-y"]).succeeds();
    assert!(app.get("ConfigMap/c")["data"] == noise[2]["data"]);
}

#[test]
fn old_revisions_are_trimmed_but_never_the_last_good_one() {
    let app = Scene::new("trim");
    app.write("towline.yaml", "app: test\nmanifests: [k8s]\nhistory: 2\n");
    let deliver = |object: serde_json::Value| {
        app.write("k8s/app.yaml", &yaml(&[&object]));
        app.towline(&["apply", "-y"])
    };
    (1..=3).for_each(|n| drop(deliver(config("flags", json!({"n": n.to_string()}))).succeeds()));
    (0..2).for_each(|_| drop(deliver(job("fails", "a:1").pods("crash", "1")).exits(1)));
    assert_eq!(
        (app.results(), app.names("Secret").len()),
        (vec!["succeeded".into(), "failed".into(), "failed".into()], 4)
    );
    app.towline(&["rollback", "-y"]).succeeds().says("Back to revision 3");
}

#[test]
fn the_revision_before_a_carried_failure_is_not_trimmed() {
    let app = Scene::new("trim-carried");
    app.write("towline.yaml", "app: test\nmanifests: [k8s]\nhistory: 2\n");
    let deliver = |image: &str, n: &str, flags: &[&str]| {
        app.write("k8s/app.yaml", &yaml(&[&deployment("web", image), &config("flags", json!({"n": n}))]));
        app.towline(&[&["apply", "-y"], flags].concat())
    };
    deliver("web:1", "1", &[]).succeeds();
    deliver("missing:2", "1", &["--timeout", "3s"]).exits(1);
    deliver("missing:2", "3", &["ConfigMap/flags"]).succeeds();
    deliver("web:4", "4", &[]).succeeds();
    app.towline(&["rollback", "-y"]).succeeds().says("go back to revision 1: Deployment/web");
    assert_eq!(
        (image(&app.get("Deployment/web")), &app.get("ConfigMap/flags")["data"]["n"]),
        (&json!("web:1"), &json!("3"))
    );
}

#[test]
fn a_damaged_or_newer_record_is_refused_and_prunes_nothing() {
    let app = Scene::new("damaged");
    app.converge(&[&config("a", json!({})), &config("b", json!({}))], &[]);
    let good = app.get("Secret/towline.test")["data"].clone();
    let cut = &good["data"].as_str().unwrap()[..40];
    for (data, cause) in [
        (json!({"format": "OTk="}), "a newer Towline wrote it in format 99"),
        (good.clone().with("data", cut), "it is damaged"),
    ] {
        app.edit("Secret/towline.test", "test", json!({"data": data}));
        app.apply(&yaml(&[&config("a", json!({}))])).exits(1).says(cause);
        app.on_app(&["delete", "-y"]).exits(1).says(cause);
        app.towline(&["list"]).succeeds().says(cause);
    }
    app.delete("Secret/towline.test");
    app.converge(&[&config("a", json!({}))], &[]);
    assert_eq!(app.names("ConfigMap"), ["a", "b"]);
}

#[test]
fn list_keeps_to_the_app_and_the_environment_that_are_named() {
    let app = Scene::new("list-filter");
    app.write("other.yaml", "app: other\nconfigs: {other: {}}");
    app.write("towline.yaml", "app: test\nconfigs: {test: {}}\nenvironments: {dev: {}, live: {}}");
    app.towline(&["apply", "-y", "-f", "other.yaml"]).succeeds();
    app.towline(&["apply", "-y", "-e", "dev"]).succeeds();
    let names = |flags: &[&str]| {
        let listed = app.towline(&[&["list", "-o", "json"], flags].concat()).succeeds().json();
        Vec::from_iter(listed["apps"].as_array().unwrap().iter().map(|one| one["app"]["name"].clone()))
    };
    assert_eq!(names(&[]), ["other", "test"]);
    assert_eq!(names(&["--app", "other"]), ["other"]);
    assert_eq!(names(&["-f", "other.yaml"]), ["other"]);
    assert_eq!(names(&["-e", "dev"]), ["test"]);
    app.towline(&["list", "-e", "live"]).succeeds().says("There is no app test of environment live in this namespace");
    app.towline(&["delete", "--expired", "-y", "--app", ""]).exits(2).says("not valid as an app name");
}
