//! Tests that need real containers. They run on the cluster that `TOWLINE_TEST_KUBECONFIG` names, in one namespace of
//! their own, and are reported as ignored without it.
//!
//! `TOWLINE_TEST_IMAGE` names a BusyBox image that the node can get.
//!
//! They are a binary of their own because the standard harness cannot decide at run time what is ignored.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

#[cfg(unix)]
mod cases;
#[cfg(unix)]
#[allow(dead_code, reason = "it is shared with the other tests")]
#[path = "../it/harness/run.rs"]
mod run;
#[cfg(unix)]
mod stage;
#[cfg(unix)]
mod terminal;

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    use libtest_mimic::{Arguments, Trial};

    let trials = cases::ALL.iter().map(|&(name, case)| {
        let run = move || {
            case();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(stage::kubeconfig().is_none())
    });
    let mut arguments = Arguments::from_args();
    // With more pods starting at once, the container runtime of an emulated node runs into its own timeouts.
    arguments.test_threads.get_or_insert(2);
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    stage::clear_away();
    conclusion.exit_code()
}

#[cfg(not(unix))]
fn main() {}
