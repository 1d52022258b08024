//! One pod's life on the node, from its arrival to its removal.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::container::{Container, Restart, Role};
use super::events::{Recorder, Warning};
use super::references::Problems;
use super::script::{Script, Steering};
use super::status::{self, Reporter};
use crate::api::{self, Api, RETRY_PAUSE, items, text};

pub(super) struct Worker {
    api: Api,
    /// For a pod that does not say.
    linger: Duration,
    updates: watch::Receiver<Arc<Value>>,
    /// Init containers first. The log server reads these too.
    containers: watch::Sender<Vec<Container>>,
    earlier_attempts: u32,
    /// `None` until they have been looked for.
    problems: Option<Problems>,
    reporter: Reporter,
    /// The last patch, as text because that is a tenth of the size.
    reported: String,
    events: Recorder,
}

impl Worker {
    pub fn new(
        api: Api,
        linger: Duration,
        updates: watch::Receiver<Arc<Value>>,
        address: Ipv4Addr,
        earlier_attempts: u32,
    ) -> Self {
        let containers = watch::Sender::new(containers_of(&updates.borrow()));
        let reporter = Reporter::new(Timestamp::now(), address.to_string());
        let (problems, reported, events) = (None, String::new(), Recorder::default());
        Self { api, linger, updates, containers, earlier_attempts, problems, reporter, reported, events }
    }

    pub fn subscribe(&self) -> watch::Receiver<Vec<Container>> {
        self.containers.subscribe()
    }

    pub async fn run(mut self) {
        loop {
            let pod = self.updates.borrow_and_update().clone();
            if api::is_deleted(&pod) {
                return self.remove().await;
            }
            // A pod that someone else has declared finished stays so.
            let is_over = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
            let pause = if is_over { None } else { self.step(&pod).await };
            tokio::select! {
                changed = self.updates.changed() => if changed.is_err() { return },
                () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
        }
    }

    /// Moves the containers on and reports. Gives the time until there is more to do.
    async fn step(&mut self, pod: &Value) -> Option<Duration> {
        if !self.problems.as_ref().is_some_and(Problems::is_empty) {
            let Ok(problems) = Problems::of(&self.api, pod).await else { return Some(RETRY_PAUSE) };
            self.problems = Some(problems);
        }
        let now = Timestamp::now();
        let mut containers = self.containers.borrow().clone();
        self.advance(pod, &mut containers, now);

        let mount = self.problems.iter().filter_map(|problems| problems.mount.as_deref()).map(Warning::failed_mount);
        let warnings = mount.chain(containers.iter().flat_map(|container| Warning::about(pod, container))).collect();
        let due = containers.iter().filter_map(|container| container.due).min();
        self.containers.send_replace(containers);
        // Events go first, so that whoever reacts to the status finds them.
        let repeat = self.events.record(&self.api, pod, warnings, now).await;
        self.report(pod, now).await;

        let next = due.into_iter().chain(repeat).min();
        let pause = next.map(|next| Duration::try_from(next.duration_since(Timestamp::now())).unwrap_or_default());
        let look_again = self.problems.as_ref().is_some_and(|problems| !problems.is_empty()).then_some(RETRY_PAUSE);
        pause.into_iter().chain(look_again).min()
    }

    fn advance(&self, pod: &Value, containers: &mut [Container], now: Timestamp) {
        let Some(problems) = self.problems.as_ref().filter(|problems| problems.mount.is_none()) else { return };
        let steering = Steering::of(pod);
        for (container, (_, spec)) in containers.iter_mut().zip(specs(pod)) {
            container.redirect(text(&spec["image"]), self.script(&steering, spec), now);
            let problem = steering.mistake.as_ref().or(problems.environment.get(&container.name));
            container.advance(now, problem.map(String::as_str));
            if !container.clears_the_way() {
                break;
            }
        }
        if status::is_terminal(containers) {
            containers.iter_mut().filter(|container| container.role == Role::Sidecar).for_each(|c| c.stop(now));
        }
    }

    /// The crashes of the owner's earlier pods count towards `crash-times`.
    fn script(&self, steering: &Steering, spec: &Value) -> Script {
        let mut script = steering.script(spec);
        if let Some(times) = script.crash.as_mut().and_then(|crash| crash.times.as_mut()) {
            *times = times.saturating_sub(self.earlier_attempts);
        }
        script
    }

    async fn report(&mut self, pod: &Value, now: Timestamp) {
        let mounted = self.problems.as_ref().is_some_and(|problems| problems.mount.is_none());
        let status = self.reporter.status(pod, &self.containers.borrow(), mounted, now);
        // The uid keeps the report off a later pod of the same name.
        let patch = json!({"metadata": {"uid": api::uid(pod)}, "status": status});
        let text = patch.to_string();
        if text == self.reported {
            return;
        }
        let path = format!("{}/status", api::path_of("/api/v1", "pods", pod));
        while let Err(error) = self.api.merge_strategically(&path, &patch).await {
            api::log_failure(&path, &error);
            if !error.may_pass() {
                break;
            }
            sleep(RETRY_PAUSE).await;
        }
        self.reported = text;
    }

    async fn remove(mut self) {
        let deleted = Instant::now();
        // The annotation may change meanwhile, which lets a lingering pod be released.
        let pod = loop {
            let pod = self.updates.borrow_and_update().clone();
            let linger = Steering::of(&pod).linger.unwrap_or(self.linger);
            tokio::select! {
                changed = self.updates.changed() => if changed.is_err() { return },
                () = sleep_until(deleted + linger) => break pod,
            }
        };
        if !matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed") {
            let now = Timestamp::now();
            self.containers.send_modify(|containers| containers.iter_mut().for_each(|container| container.stop(now)));
            self.report(&pod, now).await;
        }
        let path = api::path_of("/api/v1", "pods", &pod);
        while let Err(error) = self.api.delete(&path, api::uid(&pod)).await {
            api::log_failure(&path, &error);
            sleep(RETRY_PAUSE).await;
        }
    }
}

fn specs(pod: &Value) -> impl Iterator<Item = (Role, &Value)> {
    let init = items(&pod["spec"]["initContainers"]).iter();
    init.map(|spec| (if spec["restartPolicy"] == "Always" { Role::Sidecar } else { Role::Init }, spec))
        .chain(items(&pod["spec"]["containers"]).iter().map(|spec| (Role::Main, spec)))
}

fn containers_of(pod: &Value) -> Vec<Container> {
    let container = |(role, spec): (Role, &Value)| {
        let restart = match (role, text(&pod["spec"]["restartPolicy"])) {
            (Role::Sidecar, _) | (Role::Main, "Always") => Restart::Always,
            (_, "Never") => Restart::Never,
            _ => Restart::OnFailure,
        };
        Container::new(text(&spec["name"]), text(&spec["image"]), role, restart, Script::default())
    };
    specs(pod).map(container).collect()
}
