//! What the history says.

use super::*;

const APP: &str = "app: test
inputs: {tag: {default: '1', remember: true}, token: {default: first-s3cret, secret: true}, key: {default: open-then-shut}}
workloads:
  web: {image: 'web:${tag}', replicas: 1, env: {TOKEN: 'Bearer ${token}', KEY: '${key}'}}
  seed: {kind: Job, image: seed}
secrets: {login: {values: {token: '${token}'}}}
commands: {hello: {run: [echo]}}";

#[test]
fn a_line_says_what_changed_why_and_where_and_never_a_secret() {
    let app = Scene::new("history");
    app.write("towline.yaml", APP);
    commit(&app, "Open the shop\n\nWith a body.");
    app.towline(&["apply", "-y", "--set", "key=open-then-shut"]).succeeds().never_says("Open the shop");
    app.write("towline.yaml", &APP.replace("open-then-shut}", "open-then-shut, secret: true}"));
    let mut second = app.command(&[
        "apply",
        "-y",
        "--set",
        "tag=2",
        "--set",
        "token=second-s3cret",
        "-m",
        "Rotate to second-s3cret",
    ]);
    app.run(second.envs([
        ("GITHUB_SERVER_URL", "https://git.example.com"),
        ("GITHUB_REPOSITORY", "a/b"),
        ("GITHUB_RUN_ID", "7"),
    ]))
    .succeeds();

    let list = app.towline(&["history"]).succeeds().says("Open the shop").never_says("With a body");
    list.says("tag 1 → 2, token changed (hidden), web:1 → 2").says("https://git.example.com/a/b/actions/runs/7");
    let one = app.towline(&["history", "2"]).succeeds().says("Revision 2 succeeded").says("Rotate to (hidden)");
    let diff = app.towline(&["history", "1..2"]).succeeds().says("Secret/login").says("(hidden, new value)");
    assert!(diff.stdout.lines().any(|line| line.starts_with("  +") && line.contains("image: web:2")), "{diff}");
    let old = app.towline(&["render", "--revision", "1"]).succeeds().says("image: web:1");
    let json = ["history", "history 1", "history 1..2", "render --revision 2"];
    let json = json.map(|line| app.towline(&[Vec::from_iter(line.split(' ')), vec!["-o", "json"]].concat()).succeeds());
    let held = app.towline(&["hold", "second-s3cret has leaked"]).succeeds();
    let [back, after] = [&["rollback", "-y"][..], &["history"]].map(|line| app.towline(line).succeeds());
    for run in [list, one, diff, old, held, after.says("(hidden) has leaked")].into_iter().chain(json) {
        run.never_says("s3cret").never_says("open-then-shut").never_says("Zmlyc3Qt").never_says("c2Vjb25k");
    }
    back.never_says("key = open-then-shut").never_says("s3cret");
    app.towline(&["history", "1..9"]).exits(2).says("no revision 9").says("are: 1, 2");
    app.towline(&["plan", "-m", "why"]).exits(2).says("writes no history");
}

#[test]
fn operations_leave_an_entry_and_no_revision() {
    let app = Scene::new("operations");
    app.write("towline.yaml", APP);
    app.towline(&["apply", "-y"]).succeeds();
    for line in [
        "scale web 2 -m busy",
        "restart web",
        "run seed",
        "run hello -- private",
        "hold incident",
        "hold --release",
        "unlock",
    ] {
        app.towline(&Vec::from_iter(line.split(' '))).succeeds();
    }
    // One that comes during a run must not fail that run.
    let mut run = app.spawn(&["apply", "-y", "--set", "tag=slow"]);
    run.wait_for_output("Revision 2");
    app.towline(&["run", "hello"]).succeeds();
    run.finish().succeeds();
    let mut run = app.spawn(&["apply", "-y", "--set", "tag=slower"]);
    run.wait_for_output("Revision 3");
    run.kill();
    app.towline(&["unlock"]).succeeds();

    let history = app.towline(&["history", "-o", "json"]).never_says("private").json();
    let kinds = Value::from_iter(history["operations"].as_array().unwrap().iter().map(|one| one["operation"].clone()));
    assert_eq!(kinds, json!(["scale", "restart", "run", "run", "hold", "release", "run", "unlock"]));
    assert_eq!(app.results(), ["succeeded", "succeeded", "running"]);
    app.towline(&["history"]).says("scale Deployment/web to 2").says("busy");
    app.towline(&["delete", "-y"]).succeeds();
    assert_eq!(app.names("Secret"), [""; 0]);
}
