//! One container's life, as a state machine that the clock drives.

use std::time::Duration;

use jiff::Timestamp;

use super::script::Script;

/// Long enough for a watcher to see a state that a real kubelet would pass through.
const MOMENT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Init,
    /// An init container that keeps running.
    Sidecar,
    Main,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Restart {
    Always,
    OnFailure,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Exit {
    pub code: u8,
    pub started: Timestamp,
    pub finished: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    /// Waiting for volumes or for the init containers before it.
    Queued,
    Creating,
    PullFailed,
    PullBackOff,
    Misconfigured(String),
    Running {
        since: Timestamp,
        ready: bool,
    },
    Exited(Exit),
    CrashBackOff(Duration),
    /// Its pod was deleted before it ever ran.
    Abandoned,
}

#[derive(Clone, Debug)]
pub(super) struct Container {
    pub name: String,
    pub image: String,
    pub role: Role,
    pub restart: Restart,
    pub script: Script,
    pub state: State,
    /// The run before the present state.
    pub last: Option<Exit>,
    pub restarts: u32,
    /// When the state next changes by itself.
    pub due: Option<Timestamp>,
}

impl Container {
    pub fn new(name: &str, image: &str, role: Role, restart: Restart, script: Script) -> Self {
        let (name, image) = (name.to_owned(), image.to_owned());
        Self { name, image, role, restart, script, state: State::Queued, last: None, restarts: 0, due: None }
    }

    /// Takes every step that is due. `problem` is what keeps its environment from being built.
    pub fn advance(&mut self, now: Timestamp, problem: Option<&str>) {
        match &self.state {
            State::Queued => self.enter(State::Creating, now, Some(self.script.start_after)),
            State::Misconfigured(_) => self.start(now, problem),
            _ => {}
        }
        while self.due.is_some_and(|due| due <= now) {
            match self.state {
                State::PullFailed => self.enter(State::PullBackOff, now, None),
                State::Running { since, .. } => {
                    let exit = Exit { code: self.next_crash().unwrap_or(0), started: since, finished: now };
                    self.enter(State::Exited(exit), now, self.restarts_after(exit).then_some(MOMENT));
                }
                State::Exited(exit) => {
                    self.last = Some(exit);
                    // A kubelet restarts at once the first time, then backs off. Ours does so ten times as fast.
                    match self.restarts.checked_sub(1) {
                        None => self.start(now, problem),
                        Some(earlier) => {
                            let pause = Duration::from_secs(1 << earlier.min(5));
                            self.enter(State::CrashBackOff(pause), now, Some(pause));
                        }
                    }
                }
                _ => self.start(now, problem),
            }
        }
    }

    /// Follows a change to the live pod. A new image restarts the container, as it does on a real node.
    pub fn redirect(&mut self, image: &str, script: Script, now: Timestamp) {
        let new_image = self.image != image;
        if (!new_image && self.script == script) || self.is_finished() {
            return;
        }
        (self.image, self.script) = (image.to_owned(), script);
        match self.state {
            State::Running { since, .. } if !new_image => return self.run(since, now),
            State::Running { since, .. } => self.last = Some(Exit { code: 0, started: since, finished: now }),
            State::Exited(exit) => self.last = Some(exit),
            _ => {}
        }
        self.enter(State::Queued, now, None);
    }

    /// Ends it for good, because its pod is going.
    pub fn stop(&mut self, now: Timestamp) {
        let state = match (&self.state, self.last) {
            (State::Running { since, .. }, _) => {
                // A server shuts down cleanly on SIGTERM; a task that is cut short has failed.
                let code = if self.restart == Restart::Always { 0 } else { 143 };
                State::Exited(Exit { code, started: *since, finished: now })
            }
            (&State::Exited(exit), _) | (_, Some(exit)) => State::Exited(exit),
            (_, None) => State::Abandoned,
        };
        self.enter(state, now, None);
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.state, State::Exited(_) | State::Abandoned) && self.due.is_none()
    }

    pub fn has_succeeded(&self) -> bool {
        self.is_finished() && matches!(self.state, State::Exited(Exit { code: 0, .. }))
    }

    pub fn has_run(&self) -> bool {
        self.last.is_some() || matches!(self.state, State::Running { .. } | State::Exited(_))
    }

    pub fn is_ready(&self) -> bool {
        match self.role {
            Role::Init => self.has_succeeded(),
            Role::Sidecar | Role::Main => matches!(self.state, State::Running { ready: true, .. }),
        }
    }

    /// Whether the containers after it may start.
    pub fn clears_the_way(&self) -> bool {
        match self.role {
            Role::Init => self.has_succeeded(),
            Role::Sidecar => self.has_run(),
            Role::Main => true,
        }
    }

    fn start(&mut self, now: Timestamp, problem: Option<&str>) {
        if self.script.pull_fails {
            self.enter(State::PullFailed, now, Some(3 * MOMENT));
        } else if let Some(problem) = problem {
            self.enter(State::Misconfigured(problem.to_owned()), now, None);
        } else {
            self.restarts += u32::from(self.last.is_some());
            self.run(now, now);
        }
    }

    fn run(&mut self, since: Timestamp, now: Timestamp) {
        let crashes_at_once = self.next_crash().is_some() && self.script.run_for.is_none();
        let lasts = self.script.run_for.or(match (self.role, self.restart) {
            _ if crashes_at_once => Some(MOMENT),
            (Role::Init, _) => Some(Duration::ZERO),
            (_, Restart::Always) => None,
            _ => Some(MOMENT),
        });
        self.enter(State::Running { since, ready: !crashes_at_once && !self.script.probe_fails }, now, lasts);
    }

    /// The exit code of the present run, if it is to crash.
    fn next_crash(&self) -> Option<u8> {
        self.script.crash.filter(|crash| crash.times.is_none_or(|times| self.restarts < times)).map(|crash| crash.code)
    }

    fn restarts_after(&self, exit: Exit) -> bool {
        match self.restart {
            Restart::Always => true,
            Restart::OnFailure => exit.code != 0,
            Restart::Never => false,
        }
    }

    fn enter(&mut self, state: State, now: Timestamp, lasts: Option<Duration>) {
        self.state = state;
        self.due = lasts.and_then(|lasts| now.checked_add(lasts).ok());
    }
}

#[cfg(test)]
mod tests {
    use super::super::script::Crash;
    use super::*;

    /// The first states of a container, each with its restart count.
    fn life(restart: Restart, crash: Option<Crash>) -> Vec<String> {
        let mut container = Container::new("web", "web", Role::Main, restart, Script { crash, ..Script::default() });
        let mut now = Some(Timestamp::UNIX_EPOCH);
        let step = || {
            container.advance(now?, None);
            now = container.due;
            let state = match &container.state {
                State::Running { ready, .. } => if *ready { "ready" } else { "running" }.to_owned(),
                State::Exited(exit) => format!("exit {}", exit.code),
                other => format!("{other:?}"),
            };
            Some(format!("{state}/{}", container.restarts))
        };
        std::iter::from_fn(step).take(6).collect()
    }

    #[test]
    fn a_crashing_server_restarts_at_once_and_then_backs_off() {
        assert_eq!(
            life(Restart::Always, Some(Crash { code: 3, times: None })),
            ["running/0", "exit 3/0", "running/1", "exit 3/1", "CrashBackOff(1s)/1", "running/2"]
        );
    }

    #[test]
    fn the_restart_policy_decides_what_follows_an_exit() {
        let once = Some(Crash { code: 1, times: Some(1) });
        assert_eq!(life(Restart::Always, None), ["ready/0"]);
        assert_eq!(life(Restart::Always, once), ["running/0", "exit 1/0", "ready/1"]);
        assert_eq!(life(Restart::OnFailure, once), ["running/0", "exit 1/0", "ready/1", "exit 0/1"]);
        assert_eq!(life(Restart::Never, once), ["running/0", "exit 1/0"]);
    }
}
