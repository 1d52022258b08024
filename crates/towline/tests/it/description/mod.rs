//! What a description does on the command line and in a cluster. The render crate tests what it generates.

mod app_wide;
mod environments;
mod local;
mod targets;

use crate::harness::{Run, Scene};

/// Runs a command on the working directory's description, without a prompt.
#[track_caller]
fn deliver(app: &Scene, arguments: &[&str]) -> Run {
    app.towline(&[arguments, &["-y"]].concat())
}
