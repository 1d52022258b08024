//! Wall time, processor time and peak memory of one command.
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
    /// Like the peak, it includes the programs that the command has run.
    pub processor: Duration,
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
    let (code, time, processor, peak_bytes) = serde_json::from_slice(&finished.stdout).expect(&output);
    Measured { code, time, processor, peak_bytes, output }
}

impl Measured {
    /// Counts a command that ran afterwards as part of this one.
    pub fn add(&mut self, next: &Self) {
        (self.time, self.processor) = (self.time + next.time, self.processor + next.processor);
        self.peak_bytes = self.peak_bytes.max(next.peak_bytes);
    }
}

pub fn main(command: &[OsString]) {
    let began = Instant::now();
    let child = Command::new(&command[0]).args(&command[1..]).stdout(std::io::stderr()).spawn().unwrap();
    let ended = child.wait4().unwrap();
    let processor = ended.rusage.utime + ended.rusage.stime;
    println!("{}", serde_json::json!([ended.status.code(), began.elapsed(), processor, ended.rusage.maxrss]));
}
