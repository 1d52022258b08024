//! Starting a pod is what takes time, so the checks that change nothing share two.

use std::io::{Read as _, Write as _};
use std::net::TcpStream;

use serde_json::json;

use super::stage::{PATIENCE, Stage, wait_until};
use super::terminal::Terminal;

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn logs_files_exec_and_shell_work_on_running_pods() {
    let stage = Stage::new("shared");
    stage.write("bash", "#!/bin/sh\necho this is bash\n");
    stage.write("greeting.txt", "hello, ${world}\n");
    let description = r#"
workloads:
  pair:
    image: $IMAGE
    command: [sh, -c, 'trap exit TERM; echo one; touch /meet/one; until [ -e /meet/two ]; do sleep 1; done; sleep 1; echo three; sleep 9999 & wait']
    mounts: {/meet: {empty: {}}}
    rollout: {preStop: 0s}
    files:
      /etc/pair/greeting.txt: {from: greeting.txt}
      /etc/pair/key: {content: hunter2, secret: true, mode: 0400}
    sidecars:
      side:
        image: $IMAGE
        command: [sh, -c, 'trap exit TERM; until [ -e /meet/one ]; do sleep 1; done; sleep 1; echo two >&2; touch /meet/two; sleep 9999 & wait']
        mounts: {/meet: {empty: {}}}
        files: {/bin/bash: {from: bash, mode: 0755}}
"#;
    stage.apply(description).succeeds();
    logs_interleave_all_pods_and_containers(&stage);
    files_are_mounted_read_only_with_their_mode(&stage);
    exec_keeps_arguments_streams_and_exit_code(&stage);
    exec_passes_much_data_both_ways_at_once(&stage);
    shell_prefers_bash_and_falls_back_to_sh(&stage);
    shell_on_a_terminal_asks_for_the_pod_and_follows_its_size(&stage);
}

fn logs_interleave_all_pods_and_containers(stage: &Stage) {
    let logs = |flags: &[&str]| stage.towline(&[&["logs", "pair"], flags].concat()).succeeds().stdout;
    wait_until("all is said", || logs(&[]).matches("three").count() == 2);
    let (all, pods) = (logs(&[]), stage.pods("pair"));
    assert_eq!((all.lines().count(), pods.len()), (6, 2));
    for pod in pods {
        let lines: Vec<_> = all.lines().filter_map(|line| line.strip_prefix(&pod)).collect();
        assert_eq!(lines, ["/pair │ one", "/side │ two", "/pair │ three"]);
    }
    assert!(!logs(&["--tail", "1"]).contains("│ one"));
    assert_eq!(logs(&["-c", "side", "--since", "1h"]).lines().count(), 2);
}

fn files_are_mounted_read_only_with_their_mode(stage: &Stage) {
    let script = "cd /etc/pair; cat greeting.txt key; echo; stat -c %a greeting.txt key; echo more >> key";
    let run = stage.towline(&["exec", "pair", "--", "sh", "-c", script]).exits(1).says("Read-only file system");
    assert_eq!(run.stdout, "hello, ${world}\nhunter2\n644\n400\n");
}

fn exec_keeps_arguments_streams_and_exit_code(stage: &Stage) {
    let script = r#"printf '<%s>' "$@"; cat >&2; test -t 0 || exit 7"#;
    let arguments = ["exec", "pair", "--", "sh", "-c", script, "sh", "a  b", "$HOME", "", "é&x=1", "--app"];
    let run = stage.towline_with_stdin(&arguments, "input").exits(7);
    assert_eq!((&*run.stdout, &*run.stderr), ("<a  b><$HOME><><é&x=1><--app>", "input"));

    for pod in stage.pods("pair") {
        assert_eq!(stage.towline(&["exec", "pair", "--pod", &pod, "--", "hostname"]).succeeds().stdout.trim(), pod);
    }
    stage.towline(&["exec", "pair", "--", "no-such-program"]).exits(1).says("no-such-program");
}

fn exec_passes_much_data_both_ways_at_once(stage: &Stage) {
    let input: String = (0..200_000).map(|number| format!("{number}\n")).collect();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut cat = stage.start(stage.command(&["exec", "pair", "--", "cat"]).stdin(reader));
    writer.write_all(input.as_bytes()).unwrap();
    // The input ends only afterwards, since containerd drops what it has not sent soon after a program's end.
    cat.wait_for_output("\n199999\n");
    drop(writer);
    assert!(cat.finish().succeeds().stdout == input);
}

fn shell_prefers_bash_and_falls_back_to_sh(stage: &Stage) {
    assert_eq!(stage.towline(&["shell", "pair", "-c", "side"]).succeeds().stdout, "this is bash\n");
    assert_eq!(stage.towline_with_stdin(&["shell", "pair"], "echo $0; exit 127").exits(127).stdout, "sh\n");
}

fn shell_on_a_terminal_asks_for_the_pod_and_follows_its_size(stage: &Stage) {
    let open = || Terminal::start(stage.command(&["shell", "pair"]), (100, 30));
    let mut declined = open();
    declined.read_until("Which pod?");
    declined.press("\x04");
    assert_eq!(declined.exit_code(), Some(1));

    let mut terminal = open();
    let menu = terminal.read_until("Which pod?");
    let second = menu.lines().find_map(|line| line.trim().strip_prefix("2  ")).unwrap();
    terminal.press("2\n");
    terminal.read_until("# ");
    assert!(terminal.is_raw());
    // The quotes tell the output from the echo of what is typed.
    let await_size = |size: &str| format!("until [ \"$(stty size)\" = '{size}' ]; do sleep 1; done; echo re''sized\n");
    terminal.press(&await_size("30 100"));
    terminal.read_until("resized");
    terminal.resize((120, 40));
    terminal.press(&await_size("40 120"));
    terminal.read_until("resized");

    terminal.press("sh -c 'echo wai\"\"ting; exec sleep 9999'\n");
    terminal.read_until("waiting");
    terminal.press("\x03");
    terminal.read_until("# ");
    terminal.press("hostname; exit 9\n");
    terminal.read_until(second);
    assert_eq!((terminal.exit_code(), terminal.is_raw()), (Some(9), false));
}

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn a_rollout_drains_while_forward_and_logs_go_on() {
    let stage = Stage::new("rollout");
    let version = |version: u32| {
        format!(
            r#"
workloads:
  web:
    image: $IMAGE
    replicas: 1
    command: [sh, -c, 'trap "echo stopping $(cat /srv/index.html); sleep 2; exit" TERM; echo serving $(cat /srv/index.html); httpd -f -p $0 -h /srv & wait', '808{version}']
    ports: {{http: {{port: 80, target: 808{version}}}}}
    probe: {{path: /, timeout: 20s}}
    rollout: {{preStop: 2s}}
    files: {{/srv/index.html: {{content: v{version}}}}}
"#
        )
    };
    stage.apply(&version(1)).succeeds();
    let old = stage.pods("web");
    let mut logs = stage.start(&mut stage.command(&["logs", "web", "--follow"]));
    let mut forward = stage.start(&mut stage.command(&["forward", "web", ":http"]));
    forward.wait_for_output("web port http");
    let address = forward.output().split(' ').next().unwrap().to_owned();
    let get = || {
        let (mut connection, mut reply) = (TcpStream::connect(&address).unwrap(), String::new());
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection.write_all(b"GET / HTTP/1.0\r\n\r\n").and_then(|()| connection.read_to_string(&mut reply)).unwrap();
        reply.rsplit("\r\n").next().unwrap().to_owned()
    };
    assert_eq!(get(), "v1");
    logs.wait_for_output("│ serving v1");

    stage.apply(&version(2)).succeeds();
    let new = stage.pods("web");
    assert!(new.len() == 1 && new != old, "{old:?} became {new:?}");
    assert_eq!(get(), "v2");
    logs.wait_for_output("│ stopping v1");
    logs.wait_for_output("│ serving v2");
    logs.interrupt();
    forward.interrupt();
    assert_eq!(logs.finish().succeeds().stdout.matches("serving v1").count(), 1);
    forward.finish().succeeds();
}

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn a_crash_is_reported_with_its_exit_code_and_log() {
    let stage = Stage::new("crash");
    let description = r#"
workloads:
  broken:
    image: $IMAGE
    replicas: 1
    command: [sh, -c, 'echo "fatal: DATABASE_URL is not set" >&2; exit 3']
    ports: [8080]
    probe: {path: /}
"#;
    let run = stage.apply(description).exits(1);
    run.says("Deployment/broken did not roll out").says("exit code 3").says("│ fatal: DATABASE_URL is not set");
    // A node may clear a dead container away just as its log is asked for.
    wait_until("the earlier run's log is shown", || stage.towline(&["logs", "--previous"]).stdout.contains("│ fatal"));
    let status = stage.towline(&["status", "Deployment/broken", "-o", "json"]).succeeds().json();
    assert!(status["healthy"] == false && status["objects"][0]["restarts"].as_u64() > Some(0), "{status}");
    stage.towline(&["delete", "-y", "--no-wait"]).succeeds();
}

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn run_streams_a_jobs_log_and_ends_as_the_job_does() {
    let stage = Stage::new("jobs");
    let description = r#"
templates: {job: {image: $IMAGE, suspend: true, retries: 0}}
workloads:
  migrate: {extends: job, kind: Job, command: [sh, -c, 'echo begun; until [ -e /tmp/go ]; do sleep 1; done; echo done']}
  report: {extends: job, kind: CronJob, schedule: "0 0 1 1 *", command: [sh, -c, 'echo no data >&2; exit 4']}
"#;
    stage.apply(description).succeeds();
    let mut migrate = stage.start(&mut stage.command(&["run", "migrate"]));
    stage.towline(&["run", "report"]).exits(1).says("│ no data").says("failed");
    migrate.wait_for_output("│ begun");
    assert!(migrate.is_running());
    // Its exit code is of no account: the container may end first.
    stage.towline(&["exec", "migrate", "--pod", &stage.pods("migrate")[0], "--", "touch", "/tmp/go"]);
    let run = migrate.finish().succeeds();
    assert_eq!(run.stdout.lines().filter_map(|line| line.split("│ ").nth(1)).collect::<Vec<_>>(), ["begun", "done"]);
}

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn commands_and_tasks_run_in_a_pod() {
    let stage = Stage::new("commands");
    let base = r#"
workloads:
  cache: {image: $IMAGE, replicas: 1, rollout: {preStop: 0s}, command: [sh, -c, 'trap exit TERM; sleep 9999 & wait']}
commands:
  console: {in: cache, run: [sh, -c, 'cat /tmp/journal "$@"', sh]}
"#;
    let with_hooks = |version: u32| {
        let note = |line: &str| json!(["sh", "-c", "echo \"$0\" | tee -a /tmp/journal", line]);
        let (create, update, delete) = (note("a  $create"), note(&format!("update {version}")), note("delete"));
        format!("{base}  warm: {{in: cache, create: {create}, update: {update}, delete: {delete}}}")
    };
    stage.apply(&with_hooks(1)).succeeds().says("warm │ a  $create");
    stage.apply(&with_hooks(1)).succeeds();
    stage.apply(&with_hooks(2)).succeeds();
    stage.apply(base).succeeds();
    let console = stage.towline_with_stdin(&["run", "console", "--", "-"], "typed").succeeds();
    assert_eq!(console.stdout, "a  $create\nupdate 2\ndelete\ntyped");

    let last = format!("{base}  last: {{in: cache, delete: [echo, goodbye]}}");
    stage
        .apply(&format!("{last}\n  bad: {{in: cache, create: [sh, -c, 'echo no luck >&2; exit 6']}}"))
        .exits(1)
        .says("exit code 6")
        .says("│ no luck");
    stage.towline(&["delete", "-y"]).succeeds().says("last │ goodbye");
}

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn checks_ask_each_pod_through_the_api_server_and_run_in_one() {
    let stage = Stage::new("checks");
    let description = r#"
workloads:
  web:
    image: $IMAGE
    replicas: 2
    command: [sh, -c, 'trap exit TERM; httpd -f -p 8080 -h /srv & wait']
    ports: {http: {port: 80, target: 8080}}
    probe: {path: /, timeout: 20s}
    files: {/srv/index.html: {content: Welcome}}
checks:
  home: {http: {to: web, contains: Welcome}, timeout: 2m}
  absent: {http: {to: Deployment/web, path: /admin, status: 404}, timeout: 2m}
  inside: {run: [sh, -c, 'hostname | grep -Ex "$0"', '${check.pods}'], in: web}
  wrong: {http: {to: web, path: /admin}, timeout: 2m}
verify: [home, absent, inside]
"#;
    stage.apply(description).succeeds().says("2 pods answered as expected").says("exit code 0");
    stage.towline(&["verify", "wrong"]).exits(1).says("answered 404").says("Not Found");
}
