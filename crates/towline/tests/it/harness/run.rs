//! Running a program, and checking what it said.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

const LIMIT: Duration = Duration::from_secs(120);

/// A finished run. Each check returns the run again, so that checks chain.
#[derive(Clone)]
pub struct Run {
    /// 128 plus the signal's number if one ended it, as in a shell.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Run {
    #[track_caller]
    pub fn succeeds(&self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code}\n{self}");
        self.clone()
    }

    /// On either stream.
    #[track_caller]
    pub fn says(&self, text: &str) -> Self {
        assert!(self.contains(text), "expected the output to contain {text:?}\n{self}");
        self.clone()
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> Self {
        assert!(!self.contains(text), "expected the output not to contain {text:?}\n{self}");
        self.clone()
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("standard output is not JSON: {error}\n{self}"),
        }
    }

    /// Standard output as one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        match self.stdout.lines().map(serde_json::from_str).collect() {
            Ok(values) => values,
            Err(error) => panic!("standard output is not JSON lines: {error}\n{self}"),
        }
    }

    fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, stdout, stderr, command } = self;
        write!(f, "$ {command}\n--- stdout\n{stdout}--- stderr\n{stderr}--- exit code {code}")
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A program that may still be running. It is killed when dropped.
pub struct Running {
    child: Child,
    // Files rather than pipes: they never fill up, and can be read at any moment.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    command: String,
    started: Instant,
    limit: Duration,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command, scratch: &std::path::Path) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(scratch).unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let command = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        Self { child, stdout, stderr, command, started: Instant::now(), limit: LIMIT }
    }

    /// How long it may run before the test gives up on it.
    pub fn within(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Waits until either stream has `text`. Panics if the program ends without saying it.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        loop {
            let was_running = self.is_running();
            if self.snapshot().contains(text) {
                return;
            }
            assert!(was_running, "it ended without saying {text:?}\n{}", self.snapshot());
            self.pause();
        }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Both streams so far.
    pub fn output(&mut self) -> String {
        let Run { stdout, stderr, .. } = self.snapshot();
        stdout + &stderr
    }

    /// Ctrl-C.
    pub fn interrupt(&mut self) {
        self.signal(Signal::INT);
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// SIGKILL. Returns when the program is gone.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        while self.is_running() {
            self.pause();
        }
        self.snapshot()
    }

    #[track_caller]
    fn pause(&mut self) {
        if self.started.elapsed() > self.limit {
            self.kill();
            panic!("killed after {} s\n{}", self.limit.as_secs(), self.snapshot());
        }
        std::thread::sleep(Duration::from_millis(10));
    }

    fn snapshot(&mut self) -> Run {
        let status = self.child.try_wait().unwrap();
        let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
        let read = |file: &NamedTempFile| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        Run {
            code: code.unwrap_or(-1),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
            command: self.command.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}
