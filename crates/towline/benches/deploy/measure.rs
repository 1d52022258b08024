//! Wall time and peak memory of one command.
//!
//! A child's peak memory is at least what its parent held when it forked. So the command is started by a fresh copy
//! of this program, which is small.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

pub const ROLE: &str = "measure";

pub struct Measured {
    pub code: Option<i32>,
    pub time: Duration,
    pub peak_bytes: u64,
    /// Both streams.
    pub output: String,
}

/// Runs `command` in a cleared environment that has only the variables set on it.
pub fn run(command: &Command) -> Measured {
    let mut wrapper = Command::new(std::env::current_exe().unwrap());
    wrapper.arg(ROLE).arg(command.get_program()).args(command.get_args()).stdin(Stdio::null()).env_clear();
    wrapper.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let finished = wrapper.current_dir(command.get_current_dir().unwrap()).output().unwrap();
    let output = String::from_utf8_lossy(&finished.stderr).into_owned();
    let (code, time, peak_bytes) = serde_json::from_slice(&finished.stdout).expect(&output);
    Measured { code, time, peak_bytes, output }
}

pub fn main(command: &[OsString]) {
    let began = Instant::now();
    let child = Command::new(&command[0]).args(&command[1..]).stdout(std::io::stderr()).spawn().unwrap();
    let ended = child.wait4().unwrap();
    println!("{}", serde_json::json!([ended.status.code(), began.elapsed(), ended.rusage.maxrss]));
}
