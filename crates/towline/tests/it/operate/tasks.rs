use rustix::process::Signal;
use serde_json::json;

use crate::harness::Scene;

const TASKS: &str = r#"
inputs: {tag: {default: "1", remember: true}}
configs: {flags: {}}
commands:
  build: {run: [sh, -c, 'echo "${tag}" "$@" >> journal; printf "<%s>" "$@"; cat; exit 5', sh]}
  peek: {run: [kubectl, get, configmap/flags, -o, name]}
"#;

#[test]
fn a_task_runs_only_by_hand_with_its_arguments_input_and_exit_code() {
    let app = Scene::new("tasks");
    app.put_description(TASKS);
    // It may be what builds the image, so it cannot wait for a first apply.
    app.towline(&["run", "build"]).exits(5);
    app.towline(&["apply", "-y", "--set", "tag=2"]).succeeds().never_says("Command/");
    assert_eq!(app.journal(), ["1"]);

    let run = app.towline_with_stdin(&["run", "build", "--", "a b", "--app", "*"], "input").exits(5);
    assert_eq!(run.stdout, "<a b><--app><*>input");
    assert_eq!(app.journal(), ["1", "2 a b --app *"]);

    let outcome = app.towline(&["run", "peek", "-o", "json"]).succeeds().json_lines().pop().unwrap();
    let expected = json!([{"name": "peek", "exitCode": 0, "stdout": "configmap/flags\n", "stderr": ""}]);
    assert_eq!((&outcome["commands"], &outcome["result"]), (&expected, &json!("succeeded")));
    app.towline(&["run", "push"]).exits(2).says("no Job, CronJob or task `push`").says("build, peek");

    let elsewhere = app.run(app.command(&["run", "build", "--app", "test"]).current_dir(app.home()));
    elsewhere.exits(2).says("needs the app's files");
    assert_eq!(app.journal().len(), 2);
}

#[test]
fn a_stack_runs_its_task_when_a_member_fails() {
    let app = Scene::new("on-failure");
    let description = |image: &str| {
        format!(
            "workloads: {{migrate: {{kind: Job, image: {image}, retries: 0}}}}\n\
             commands: {{page: {{run: [sh, -c, 'echo paged >> journal']}}}}\n\
             stacks: {{data: {{members: [migrate], onFailure: page}}}}"
        )
    };
    app.apply_description(&description("fine")).succeeds();
    assert_eq!(app.journal(), [""; 0]);
    app.apply_description(&description("crash")).exits(1);
    assert_eq!(app.journal(), ["paged"]);
}

#[test]
fn a_local_task_decides_itself_what_a_signal_means() {
    let app = Scene::new("task-signals");
    // It does as a terminal does, which sends Ctrl-C to both processes.
    app.write(
        "task.sh",
        "trap 'echo carrying on' INT; trap 'sleep 0.2; echo cleaned up; exit 9' TERM\n\
         for turn in 1 2; do kill -INT $PPID $$; sleep 0.2; done\n\
         echo waiting; for turn in $(seq 600); do sleep 0.1; done",
    );
    app.put_description("configs: {flags: {}}\ncommands: {console: {run: [sh, task.sh]}}");
    let mut running = app.spawn(&["run", "console"]);
    running.wait_for_output("waiting");
    assert!(running.is_running() && !running.output().contains("Stopping"));
    running.signal(Signal::TERM);
    running.finish().exits(9).says("carrying on").says("cleaned up");
}

#[test]
fn a_local_task_ends_with_its_children_and_its_kubeconfig_when_towline_cannot_wait_for_it() {
    let app = Scene::new("task-orphans");
    app.run(&mut app.program("mkfifo", &["pipe"])).succeeds();
    app.write("task.sh", "trap '' TERM; exec 3>pipe; echo \"$KUBECONFIG\" >&3; sleep 100 & echo begun; wait");
    app.put_description("configs: {flags: {}}\ncommands: {console: {run: [sh, task.sh]}}");
    for (timeout, signal) in [("10m", Some(Signal::KILL)), ("10m", Some(Signal::TERM)), ("5s", None)] {
        // The read ends once no process holds the pipe open.
        let pipe = app.dir().join("pipe");
        let reader = std::thread::spawn(|| std::fs::read_to_string(pipe).unwrap());
        let mut running = app.spawn(&["run", "console", "--timeout", timeout]);
        running.wait_for_output("begun");
        // The second request to terminate ends Towline at once.
        app.wait_until("the task's child has ended", || {
            signal.into_iter().for_each(|signal| running.signal(signal));
            reader.is_finished()
        });
        let kubeconfig = reader.join().unwrap();
        app.wait_until("its kubeconfig is gone", || !std::path::Path::new(kubeconfig.trim()).exists());
    }
}
