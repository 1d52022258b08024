//! `towline sandbox up`, `status`, `env` and `down`, on sandboxes of these tests' own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::harness::{Run, Scene};

/// A sandbox that is taken down even if the test fails.
struct Own<'a> {
    app: &'a Scene,
    dir: PathBuf,
}

impl<'a> Own<'a> {
    fn new(app: &'a Scene) -> Self {
        Self { app, dir: app.dir().join("it's a sandbox") }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.app.command(&[&["sandbox"], arguments].concat());
        command.env("TOWLINE_SANDBOX_DIR", &self.dir);
        command
    }

    fn run(&self, arguments: &[&str]) -> Run {
        self.app.run(&mut self.command(arguments))
    }

    /// The supervisor's id, then its children's.
    fn processes(&self) -> Vec<i32> {
        let recorded: Vec<Value> =
            serde_json::from_slice(&fs::read(self.dir.join("cluster/processes.json")).unwrap()).unwrap();
        recorded.iter().map(|process| process["pid"].as_i64().unwrap().try_into().unwrap()).collect()
    }
}

impl Drop for Own<'_> {
    fn drop(&mut self) {
        self.run(&["down"]);
    }
}

/// A zombie, which an init process may be slow to collect, does not count.
fn is_alive(pid: &i32) -> bool {
    if cfg!(target_os = "linux") {
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    } else {
        rustix::process::test_kill_process(Pid::from_raw(*pid).unwrap()).is_ok()
    }
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_sandbox_starts_once_survives_a_kill_and_leaves_nothing_behind() {
    let app = Scene::without_namespace("lifecycle");
    let own = Own::new(&app);
    let users_kubeconfig = fs::read(app.kubeconfig()).unwrap();
    own.run(&["status"]).exits(1).says("not running").says("towline sandbox up");

    let ups = [(); 3].map(|()| app.start(&mut own.command(&["up", "--bare", "-o", "json"])));
    let [first, second, third] = ups.map(|up| up.finish().succeeds().json());
    assert!(first == second && second == third);
    assert_eq!(own.run(&["status", "-o", "json"]).succeeds().json(), first);
    own.run(&["status"]).succeeds().says("no containers run");
    let kubeconfig = Path::new(first["kubeconfig"].as_str().unwrap());
    assert_eq!([mode(kubeconfig), mode(kubeconfig.parent().unwrap())], [0o600, 0o700]);

    let script = own.run(&["env"]).succeeds().stdout + "kubectl config view --minify && kubectl get nodes,crds";
    let seen = app.run(&mut app.program("sh", &["-c", &script])).succeeds();
    seen.says(first["server"].as_str().unwrap()).says("Ready").never_says("gateway");

    let orphans = own.processes();
    assert_eq!(orphans.len(), 5);
    kill_process(Pid::from_raw(orphans[0]).unwrap(), Signal::KILL).unwrap();
    app.wait_until("the sandbox counts as dead", || own.run(&["status"]).code == 1);
    own.run(&["up"]).succeeds().says("no longer running");
    assert!(!orphans.iter().any(is_alive));
    own.run(&["up", "--bare"]).exits(2).says("towline sandbox down");

    let processes = own.processes();
    own.run(&["down"]).succeeds().says("stopped");
    assert!(!processes.iter().any(is_alive) && !kubeconfig.parent().unwrap().exists());
    own.run(&["down"]).succeeds().says("not running");
    assert_eq!(fs::read(app.kubeconfig()).unwrap(), users_kubeconfig);
    assert!(!app.home().join(".kube/config").exists());
}

#[test]
fn a_program_that_fails_to_start_is_quoted() {
    let app = Scene::without_namespace("broken");
    let own = Own::new(&app);
    let etcd = app.write("bin/etcd", "#!/bin/sh\necho 'no space left on device' >&2\nexit 9\n");
    fs::set_permissions(etcd, fs::Permissions::from_mode(0o755)).unwrap();

    // That it gets as far as etcd shows that the supervisor is spared the variable that `-o` beats.
    let variables = [("TOWLINE_SANDBOX_BIN", "bin"), ("TOWLINE_OUTPUT", "markdown")];
    let up = app.run(own.command(&["up", "-o", "text"]).envs(variables));
    up.exits(1).says("etcd ended").says("no space left on device");
    own.run(&["status"]).exits(1).says("etcd ended");
}

#[test]
fn bad_settings_are_refused_and_the_users_files_kept() {
    let app = Scene::without_namespace("settings");
    let own = Own::new(&app);
    app.run(own.command(&["up"]).env("TOWLINE_SANDBOX_KUBERNETES", "newest")).exits(2).says("not a Kubernetes version");
    app.run(own.command(&["up"]).env("TOWLINE_SANDBOX_BIN", "nowhere")).exits(2).says("not a folder");

    let notes = app.write("it's a sandbox/cluster/notes.txt", "mine");
    own.run(&["up"]).exits(2).says("is not a sandbox");
    own.run(&["down"]).succeeds();
    assert!(notes.exists());
}
