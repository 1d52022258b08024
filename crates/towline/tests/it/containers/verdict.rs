//! What a run's result says of real containers.

use super::stage::{Stage, wait_until};

/// `script` runs with the value of the ConfigMap's one key in `$URL`.
fn release(key: &str, script: &str) -> String {
    format!(
        "health: {{grace: 5s}}
configs: {{settings: {{values: {{{key}: db}}}}}}
workloads:
  web:
    image: $IMAGE
    replicas: 1
    command: [sh, -c, 'trap exit TERM; {script}']
    env: {{URL: {{config: settings, key: {key}}}}}
    rollout: {{preStop: 0s}}"
    )
}

const SERVES: &str = "echo \"serving $URL\"; sleep 9999 & wait";

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn a_container_without_a_probe_that_exits_soon_after_its_start_fails_the_run() {
    let stage = Stage::new("steady");
    // A busy emulated node may take longer than the default to report that a container has ended.
    let crashing = release("url", "sleep 2; exit 3").replace("grace: 5s", "grace: 5s, steady: 60s");
    stage.apply(&crashing).exits(1).says("exit code 3");
}

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn an_old_pod_is_replaced_after_a_failed_release_has_renamed_its_key() {
    let stage = Stage::new("renamed");
    stage.apply(&release("old", SERVES)).succeeds();
    let drained = stage.pods("web").remove(0);
    // Its probe never passes, so the old pod stays.
    let broken = release("new", "exit 3") + "\n    probe: {port: 8080}";
    stage.apply(&broken).exits(1).says("ConfigMap/settings has changed under the old pods");

    stage.delete_pod(&drained);
    wait_until("its replacement serves", || {
        let logs = stage.towline(&["logs", "web"]).stdout;
        logs.lines().any(|line| line.ends_with("serving db") && !line.starts_with(&drained))
            && !stage.pods("web").contains(&drained)
    });
}
