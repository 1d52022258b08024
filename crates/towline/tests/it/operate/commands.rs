//! The description's `commands`, run on this machine. Those in a pod need a real node.

use serde_json::json;

use crate::harness::Scene;

/// An argument list that adds a line to the journal.
fn note(line: &str) -> String {
    json!(["sh", "-c", "echo \"$0\" >> journal", line]).to_string()
}

fn hooks(version: u32) -> String {
    let (create, update, delete) = (note("create"), note(&format!("update {version}")), note("delete"));
    format!("configs: {{flags: {{}}}}\ncommands: {{seed: {{create: {create}, update: {update}, delete: {delete}}}}}")
}

#[test]
fn a_command_is_created_once_updated_when_it_changes_and_deleted_when_it_goes() {
    let app = Scene::new("commands");
    app.put_description(&hooks(1));
    app.towline(&["render"]).succeeds();
    app.towline(&["plan", "--check"]).exits(3).says("Command/seed").says(r#"sh -c 'echo "$0" >> journal' create"#);
    assert_eq!(app.journal(), [""; 0]);

    for version in [1, 1, 2, 2] {
        app.apply_description(&hooks(version)).succeeds();
        app.towline(&["plan", "--check"]).succeeds();
    }
    assert_eq!(app.journal(), ["create", "update 2"]);
    app.towline(&["status", "--wait"]).succeeds();
    app.towline(&["rollback", "-y"]).succeeds();
    assert_eq!(app.journal(), ["create", "update 2"]);

    app.apply_description("configs: {flags: {}}").succeeds();
    app.towline(&["plan", "--check"]).succeeds();
    app.apply_description(&hooks(3)).succeeds();
    // From another folder and without files: the record knows what to run, and where.
    app.run(app.command(&["delete", "-y", "--app", "test"]).current_dir(app.home())).succeeds();
    assert_eq!(app.journal(), ["create", "update 2", "delete", "create", "delete"]);
}

#[test]
fn plain_kubectl_reaches_this_cluster_and_namespace_by_a_private_file_that_is_gone_afterwards() {
    let app = Scene::new("kubectl");
    let inspect =
        r#"[sh, -c, 'echo $KUBECONFIG; ls -l $KUBECONFIG | cut -c1-10; kubectl config get-contexts -o name']"#;
    app.put_description(&format!(
        "namespace: $NS\ncommands:\n  inspect: {{create: {inspect}}}\n  \
         make: {{create: [kubectl, create, configmap, made, '--from-literal=a=$HOME; b  \"c\"']}}"
    ));
    // The user's own file leads elsewhere.
    app.kubectl(&["config", "set-context", "test", "--namespace", "elsewhere"]).succeeds();
    app.kubectl(&["config", "set-context", "other", "--cluster", "nowhere"]).succeeds();
    app.kubectl(&["config", "use-context", "other"]).succeeds();
    let outcome =
        app.towline(&["apply", "-y", "--context", "test", "-o", "json"]).succeeds().json_lines().pop().unwrap();
    assert_eq!(app.get("ConfigMap/made")["data"], json!({"a": "$HOME; b  \"c\""}));
    let inspected = outcome["commands"].as_array().unwrap().iter().find(|one| one["name"] == "inspect").unwrap();
    let [path, mode, contexts] = inspected["stdout"].as_str().unwrap().lines().collect::<Vec<_>>()[..] else {
        panic!("{inspected}")
    };
    assert_eq!((mode, contexts, std::path::Path::new(path).exists()), ("-rw-------", "test", false));
}

#[test]
fn commands_take_their_turn_in_the_graph() {
    let app = Scene::new("turns");
    let look = "[sh, -c, 'kubectl get deployment -o name >> journal; kubectl wait deployment/db --for condition=Available --timeout 0']";
    app.apply_description(&format!(
        "workloads:\n  db: {{image: 'db:1', replicas: 1, podAnnotations: {{sandbox.towline/start-after: 1s}}}}\n  \
         web: {{image: 'web:1', replicas: 1, needs: [second]}}\n\
         commands:\n  second: {{create: {}, delete: {}, needs: [first]}}\n  \
         first: {{create: {look}, delete: {look}, needs: [db]}}",
        note("second"),
        note("undo second"),
    ))
    .succeeds();
    assert_eq!(app.journal(), ["deployment.apps/db", "second"]);
    app.towline(&["delete", "-y"]).succeeds();
    assert_eq!(app.journal()[2..4], ["undo second", "deployment.apps/db"]);
}

#[test]
fn a_failed_command_shows_its_output_holds_back_what_needs_it_and_runs_again() {
    let app = Scene::new("failing");
    app.put_description(
        "inputs: {token: {default: hunter2hunter2, secret: true}}\nconfigs: {after: {needs: [check]}}\n\
         commands: {check: {create: [sh, -c, 'echo using $(cat token); test -e fixed || { echo no luck >&2; exit 7; }']}}",
    );
    app.write("token", "hunter2hunter2");
    app.towline(&["apply", "-y"]).exits(1).says("exit code 7").says("│ no luck").says("using").never_says("hunter2");
    let run = app.towline(&["apply", "-y", "-o", "json"]).exits(1).never_says("hunter2");
    let outcome = run.json_lines().into_iter().find(|line| line["event"] == "outcome").unwrap();
    let command = &outcome["commands"][0];
    assert_eq!((&command["exitCode"], &command["stderr"]), (&json!(7), &json!("no luck\n")));
    assert!(command["stdout"].as_str().unwrap().starts_with("using "));
    assert!(app.find("ConfigMap/after").is_none());

    app.write("fixed", "");
    app.towline(&["apply", "-y"]).succeeds();
    assert!(app.find("ConfigMap/after").is_some());
}

#[test]
fn a_failing_delete_keeps_the_app_until_it_is_skipped() {
    let app = Scene::new("farewell");
    app.apply_description("configs: {flags: {}}\ncommands: {seed: {create: ['true'], delete: [no-such-program]}}")
        .succeeds();
    app.towline(&["delete", "-y"]).exits(1).says("cannot run `no-such-program`").says("--skip-delete-commands");
    assert!(app.find("ConfigMap/flags").is_some());
    app.towline(&["delete", "-y", "--skip-delete-commands"]).succeeds().says("is not run");
    assert_eq!([app.names("ConfigMap"), app.names("Secret")].concat(), [""; 0]);
}

#[test]
fn a_command_that_is_cut_short_ends_with_all_that_it_started() {
    let app = Scene::new("slow-command");
    app.run(&mut app.program("mkfifo", &["pipe"])).succeeds();
    app.put_description("commands: {slow: {create: [sh, -c, 'exec 3>pipe; sleep 100 & echo begun; wait']}}");
    for (timeout, is_terminated) in [("10m", true), ("5s", false)] {
        // The read ends once no process holds the pipe open.
        let pipe = app.dir().join("pipe");
        let reader = std::thread::spawn(|| std::fs::read(pipe).unwrap());
        let mut applying = app.spawn(&["apply", "-y", "--timeout", timeout]);
        applying.wait_for_output("│ begun");
        if is_terminated {
            applying.signal(rustix::process::Signal::TERM);
        }
        applying.finish().exits(1);
        app.wait_until("its child has ended", || reader.is_finished());
        app.towline(&["plan", "--check"]).exits(3);
    }
}

#[test]
fn a_command_in_an_unknown_workload_is_refused_before_any_write() {
    let app = Scene::new("misplaced");
    let run = app.apply_description("workloads: {web: {image: a}}\ncommands: {warm: {in: wbe, create: [warm]}}");
    run.exits(2).says("towline.yaml:3:").says("web");
    assert_eq!([app.names("Deployment"), app.names("Secret")].concat(), [""; 0]);
}
