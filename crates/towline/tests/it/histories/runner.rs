//! Plays one history against the real binary, in a namespace of its own.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::actor;
use super::app::{self, Target};
use super::model::{Ending, Model};
use super::oracle::{Observation, Snapshot};
use super::step::{Command, Cut, Step, Trouble};
use crate::harness::{Fault, Run, Running, Scene, Seen};

/// For a run that may wait for something that will never come, and is allowed to fail. Any shorter, and on a busy
/// machine it would end before it could give a wrong verdict.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);
const LONG_TIMEOUT: Duration = Duration::from_secs(60);
/// For what is already on its way: an event to a watch, or a write to the server.
const TRANSIT: Duration = Duration::from_millis(300);

pub struct Played {
    /// The steps as far as it came, with the output of each run.
    pub transcript: String,
    pub result: Result<(), String>,
}

pub fn play(steps: &[Step]) -> Played {
    let mut transcript = Vec::new();
    let result = catch_unwind(AssertUnwindSafe(|| {
        let scene = Scene::new("history");
        actor::create_foreign_objects(&scene);
        let mut player = Player {
            scene,
            model: Model::new(),
            declared: BTreeSet::new(),
            completed: BTreeSet::new(),
            at_rest: None,
            transcript: &mut transcript,
        };
        steps.iter().try_for_each(|step| player.step(step))
    }));
    let result = result.unwrap_or_else(|panic| Err(format!("the test panicked: {:?}", panic.downcast_ref::<String>())));
    Played { transcript: transcript.join("\n"), result }
}

struct Player<'a> {
    scene: Scene,
    model: Model,
    declared: BTreeSet<Target>,
    completed: BTreeSet<(Target, String)>,
    /// The cluster as a successful run has left it, until anybody touches it.
    at_rest: Option<Snapshot>,
    transcript: &'a mut Vec<String>,
}

impl Player<'_> {
    fn step(&mut self, step: &Step) -> Result<(), String> {
        self.transcript.push(format!("\n## {step:?}"));
        match step {
            Step::Run(command, trouble) => self.run(command, *trouble),
            Step::Act(act) => {
                self.at_rest = None;
                actor::act(&self.scene, *act);
                Ok(())
            }
        }
    }

    fn run(&mut self, command: &Command, trouble: Option<Trouble>) -> Result<(), String> {
        if let Command::Apply { state, .. } = command {
            app::write(&self.scene, state);
            self.declared.extend(state.keys());
        }
        let before = self.at_rest.take().unwrap_or_else(|| Snapshot::take(&self.scene, &self.declared));
        let may_wait_in_vain = matches!(trouble, Some(Trouble::Act { .. } | Trouble::SuspendMigration))
            || before.has_stopped(&command.scope());
        let timeout = if may_wait_in_vain { SHORT_TIMEOUT } else { LONG_TIMEOUT };
        let started = Instant::now();
        let (run, struck, wrote) = self.execute(command, trouble, timeout);
        let is_overdue = may_wait_in_vain && started.elapsed() >= timeout;
        if run.code != 0 && (is_overdue || struck.is_some()) {
            sleep(TRANSIT);
        }
        let after = Snapshot::take_with_pods(&self.scene, &self.declared);
        self.transcript.push(run.to_string());

        let how = if let Some(Trouble::Cut { how, .. }) = struck { Some(how) } else { None };
        let ending = Ending {
            succeeded: run.code == 0,
            wrote,
            was_hindered: is_overdue || struck.is_some() && how != Some(Cut::LoseReply),
            ended_abruptly: is_overdue || how == Some(Cut::Kill),
        };
        if run.stderr.contains("panicked") {
            return Err("the run panicked".into());
        }
        if ending.was_hindered {
            self.free_lock();
        }
        self.completed.extend(before.completed_jobs().chain(after.completed_jobs()));
        let touched = if let Some(Trouble::Act { act, .. }) = struck { act.target() } else { None };
        let seen = Observation { command, before: &before, after: &after, touched, completed: &self.completed };
        seen.did_no_harm()?;
        self.model.advance(command, &ending, &seen)?;
        self.at_rest = ending.succeeded.then_some(after);
        Ok(())
    }

    /// Returns the run, the trouble if it has come to that, and whether the run has written any of the app's objects.
    fn execute(
        &mut self,
        command: &Command,
        trouble: Option<Trouble>,
        timeout: Duration,
    ) -> (Run, Option<Trouble>, bool) {
        let (hold, held) = mpsc::channel();
        let count = AtomicUsize::new(0);
        let proxy =
            self.scene.proxy(move |request| trouble.map_or(Fault::Pass, |it| decide(it, request, &count, &hold)));
        let flags = ["--kubeconfig", proxy.kubeconfig(), "--timeout", &format!("{}s", timeout.as_secs())];
        let mut running = self.scene.spawn(&[&command.arguments()[..], &flags].concat());
        let (started, mut struck) = (Instant::now(), None);
        while running.is_running() && started.elapsed() < 2 * LONG_TIMEOUT {
            if let (Ok(write), Some(trouble)) = (held.recv_timeout(Duration::from_millis(30)), trouble) {
                self.transcript.push(format!("it strikes at {}", write.request));
                self.strike(trouble, write, &mut running);
                struck = Some(trouble);
            }
        }
        drop(held);
        (running.finish(), struck, proxy.requests().iter().any(writes_object))
    }

    fn strike(&self, trouble: Trouble, write: HeldWrite, running: &mut Running) {
        match trouble {
            Trouble::Cut { how: Cut::Interrupt, .. } => {
                running.interrupt();
                sleep(Duration::from_millis(50));
            }
            Trouble::Cut { how: Cut::Kill, .. } => {
                sleep(TRANSIT);
                running.kill();
            }
            Trouble::Cut { how: Cut::LoseReply | Cut::Refuse, .. } => {}
            Trouble::Act { act, .. } => {
                actor::act(&self.scene, act);
                sleep(TRANSIT);
            }
            // No write need be held for this: whenever it lands, the Job either completes or does not.
            Trouble::SuspendMigration => {
                drop(write);
                while running.is_running() && !actor::suspend_migration(&self.scene) {
                    sleep(Duration::from_millis(20));
                }
            }
        }
    }

    /// Spares the next run the wait until a dead run's lock expires.
    fn free_lock(&self) {
        let lease = self.scene.find("Lease/towline.test").unwrap_or_default();
        if lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty()) {
            self.scene.on_app(&["unlock"]).succeeds();
        }
    }
}

/// The proxy holds the write back until this is dropped.
struct HeldWrite {
    request: String,
    _release: Sender<()>,
}

fn decide(trouble: Trouble, request: &Seen, count: &AtomicUsize, hold: &Sender<HeldWrite>) -> Fault {
    let declares = writes_object(request) && request.method != "DELETE";
    let (at, counts) = match trouble {
        Trouble::Cut { at, .. } => (at, request.is_write() && !renews_lock(request)),
        Trouble::Act { at, .. } => (at, declares),
        Trouble::SuspendMigration => {
            (0, declares && request.path.contains("/jobs") && request.json()["metadata"]["name"] == "migrate")
        }
    };
    if !counts {
        return Fault::Pass;
    }
    let index = count.fetch_add(1, Ordering::SeqCst);
    if index == at {
        let (release, released) = mpsc::channel();
        drop(hold.send(HeldWrite { request: format!("{} {}", request.method, request.path), _release: release }));
        let _ = released.recv();
    }
    match trouble {
        Trouble::Cut { how: Cut::Kill, .. } if index >= at => Fault::Hang,
        Trouble::Cut { how: Cut::Refuse, .. } if index >= at => Fault::Status { code: 403, retry_after: None },
        Trouble::Cut { how: Cut::LoseReply, .. } if index == at => Fault::LoseReply,
        _ => Fault::Pass,
    }
}

fn writes_object(request: &Seen) -> bool {
    let resources = ["deployments", "jobs", "configmaps", "persistentvolumeclaims"];
    request.is_write() && request.path.split('/').any(|part| resources.contains(&part))
}

/// Renewals go by the clock, so counting them would move the cut from one replay to the next.
fn renews_lock(request: &Seen) -> bool {
    request.path.contains("/leases/") && request.method != "DELETE"
}
