//! Processes that a sandbox started, told apart from whatever later gets the same id.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Process {
    pub name: String,
    pub pid: u32,
    birth: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Signal {
    Terminate,
    Kill,
}

impl Process {
    /// `None` if the process has already ended.
    pub fn identify(name: &str, pid: u32) -> Option<Self> {
        Some(Self { name: name.to_owned(), pid, birth: birth(pid)? })
    }

    pub fn is_alive(&self) -> bool {
        birth(self.pid).is_some_and(|birth| birth == self.birth)
    }

    /// Signals the process if it is still the same one, and says whether it is gone within `patience`.
    pub fn end(&self, signal: Signal, patience: Duration) -> bool {
        if self.is_alive() {
            send(self.pid, signal);
        }
        let deadline = Instant::now() + patience;
        while self.is_alive() {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }
}

/// When a living process started. A zombie is not living.
#[cfg(target_os = "linux")]
fn birth(pid: u32) -> Option<String> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes in brackets and may itself hold spaces and brackets.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let (state, ticks) = (fields.next()?, fields.nth(18)?);
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    (state != "Z").then(|| format!("{}/{ticks}", boot.trim()))
}

#[cfg(not(target_os = "linux"))]
fn birth(pid: u32) -> Option<String> {
    let mut ps = std::process::Command::new("/bin/ps");
    ps.args(["-o", "state=", "-o", "lstart=", "-p", &pid.to_string()]).env("LC_ALL", "C").env("TZ", "UTC");
    let line = String::from_utf8(ps.output().ok()?.stdout).ok()?;
    let (state, started) = line.trim().split_once(' ')?;
    (!state.starts_with('Z')).then(|| started.trim().to_owned())
}

#[cfg(unix)]
fn send(pid: u32, signal: Signal) {
    use rustix::process::{Pid, Signal as Raw, kill_process};
    let signal = match signal {
        Signal::Terminate => Raw::TERM,
        Signal::Kill => Raw::KILL,
    };
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        // The caller sees a failure as a process that stays.
        let _ = kill_process(pid, signal);
    }
}

/// No sandbox starts on these systems, so there is nothing to signal.
#[cfg(not(unix))]
fn send(_: u32, _: Signal) {}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_process_that_was_recorded_is_signalled() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let recorded = Process::identify("sleep", child.id()).unwrap();
        let earlier_holder_of_the_id = Process { birth: "earlier".into(), ..recorded.clone() };

        assert!(earlier_holder_of_the_id.end(Signal::Kill, Duration::ZERO));
        std::thread::sleep(Duration::from_millis(50));
        assert!(recorded.is_alive());

        assert!(recorded.end(Signal::Kill, Duration::from_secs(10)));
        assert!(!child.wait().unwrap().success());
    }
}
