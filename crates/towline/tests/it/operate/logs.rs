use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn all_pods_of_a_target_are_shown_with_their_names() {
    let app = Scene::new("logs");
    let web = deployment("web", "web:1").with("spec/replicas", 2).pods("log", "first\nsecond");
    // Its pod matches the Deployment's selector, and is none of its own.
    let lookalike = job("migrate", "web:1").with("spec/template/metadata/labels/app", "web").pods("log", "migrated");
    app.converge(&[&web, &lookalike], &[]);
    let pods: Vec<_> = app.names("Pod").into_iter().filter(|name| name.starts_with("web-")).collect();

    let run = app.on_app(&["logs", "web"]).succeeds();
    let mut lines: Vec<_> = run.stdout.lines().collect();
    lines.sort_unstable();
    let expected = pods.iter().flat_map(|pod| ["first", "second"].map(|text| format!("{pod}/main │ {text}")));
    assert_eq!(lines, expected.collect::<Vec<_>>());

    let coloured =
        app.run(app.command(&["logs", "web", "--app", "test"]).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1"));
    coloured.says("\x1b[36m").says("\x1b[32m");
    app.on_app(&["logs"]).succeeds().says("migrated").says("first");
    app.on_app(&["logs", "web", "--tail", "1"]).succeeds().says("second").never_says("first");
    app.on_app(&["logs", "web", "--since", "1h"]).succeeds().says("first");
    app.wait_until("the lines are too old", || {
        app.on_app(&["logs", "web", "--since", "1s"]).succeeds().stdout.is_empty()
    });

    let line = app.on_app(&["logs", "migrate", "-o", "json"]).succeeds().json_lines().remove(0);
    assert_eq!(
        (&line["event"], &line["container"], &line["text"]),
        (&json!("log"), &json!("main"), &json!("migrated"))
    );
    app.on_app(&["logs", "web", "-c", "proxy"]).exits(2).says("choose from: main");
    app.on_app(&["logs", "web", "--previous"]).exits(1).says("no container of Deployment/web has restarted");
}

#[test]
fn previous_shows_the_run_that_crashed() {
    let app = Scene::new("logs-previous");
    let web = deployment("web", "web:1").pods("crash", "3").pods("log", "fatal: no database");
    app.apply_with(&yaml(&[&web]), &["--no-wait"]).succeeds();
    app.wait_until("it has restarted", || {
        app.list("Pod", "").iter().any(|pod| pod["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(0))
    });
    app.on_app(&["logs", "web", "--previous"]).succeeds().says("│ fatal: no database");
}

#[test]
fn follow_picks_up_new_pods_and_repeats_no_line() {
    let app = Scene::new("logs-follow");
    let version = |text: &str| deployment("web", "web:1").pods("log", text);
    app.converge(&[&version("old").with("spec/replicas", 0)], &[]);
    let mut following = app.spawn(&["logs", "web", "--follow", "--app", "test"]);
    following.wait_for_output("no pods yet");
    for text in ["version one", "version two"] {
        app.apply(&yaml(&[&version(text)])).succeeds();
        following.wait_for_output(text);
    }
    following.interrupt();
    let run = following.finish().succeeds();
    let texts: Vec<_> = run.stdout.lines().map(|line| line.split_once("│ ").unwrap().1).collect();
    assert_eq!(texts, ["version one", "version two"]);
}
