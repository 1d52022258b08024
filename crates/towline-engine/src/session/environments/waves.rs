//! The delivery to several environments, and its undoing.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use towline_render::{Diagnostic, ObjectId, Wave};

use super::{AT_ONCE, EnvironmentError, Environments, Planned};
use crate::deliver::{DeliverOptions, Delivery};
use crate::plan::{CONFIG_MARK, Intent, Plan};
use crate::report::{About, Action, Error, Event, Outcome};
use crate::session::deliver::for_taking_back;

/// For this long, a plan that changes nothing is not made again in its turn.
const FRESH: Duration = Duration::from_secs(30);

struct Rollout<'a, C, O> {
    all: &'a Environments,
    options: &'a DeliverOptions,
    /// Held while a person is asked.
    confirm: tokio::sync::Mutex<C>,
    on_outcome: Mutex<O>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    errors: Vec<(String, Error)>,
    /// Those that have got the new version or are trying it, or that had it already.
    reached: BTreeMap<String, Reached>,
    has_written: bool,
}

#[derive(Clone, Copy)]
struct Reached {
    revision: Option<u64>,
    is_new: bool,
    since: Option<Timestamp>,
}

impl Environments {
    /// Delivers wave by wave, unless [`Self::check`] fails.
    ///
    /// A fleet stops once more of its environments have failed than it tolerates. With `rollback_on_failure` it then
    /// takes back those that this call has changed. A canary that waits for approval keeps the next wave from starting.
    ///
    /// Each is planned again in its turn, and `confirm` is asked only if that has other changes than [`Self::plans`].
    /// `on_outcome` gets the outcome of each delivery, also of one that has failed and of each rollback.
    ///
    /// # Errors
    /// Those of [`Session::run`](crate::Session::run), also where a fleet has tolerated them.
    pub async fn deliver<F: Future<Output = bool>>(
        &self,
        options: &DeliverOptions,
        confirm: impl FnMut(&Plan) -> F,
        on_outcome: impl FnMut(&Outcome),
    ) -> Result<(), EnvironmentError> {
        self.check()?;
        let state = State { errors: self.known_failures(), ..State::default() }.into();
        let rollout = Rollout { all: self, options, confirm: confirm.into(), on_outcome: on_outcome.into(), state };
        let mut rolled_back = Vec::new();
        for (index, wave) in self.waves.iter().enumerate() {
            rollout.deliver_wave(index, wave).await;
            if index + 1 < self.waves.len() && !rollout.is_halted(wave) && !rollout.has_pause() {
                rollout.judge(wave).await;
            }
            if rollout.is_halted(wave) && options.rollback_on_failure && wave.fleet.is_some() {
                rolled_back = rollout.take_back(wave).await;
            }
            if rollout.is_halted(wave) || rollout.has_pause() {
                break;
            }
        }
        let State { errors, reached, has_written } = rollout.state.into_inner();
        let is_left = |name: &&String| !reached.contains_key(*name) && errors.iter().all(|(failed, _)| failed != *name);
        let not_delivered = self.planned.iter().map(|one| &one.name).filter(is_left).cloned().collect();
        EnvironmentError::of(errors)
            .map_or(Ok(()), |error| Err(EnvironmentError { not_delivered, rolled_back, has_written, ..error }))
    }

    fn in_wave<'a>(&'a self, wave: &'a Wave) -> impl Iterator<Item = &'a Planned> {
        self.planned.iter().filter(|one| wave.environments.contains(&one.name))
    }
}

impl Planned {
    fn emit(&self, event: impl FnOnce(About) -> Event) {
        self.session.begin(self.intent.header()).events.emit(event);
    }
}

impl<C: FnMut(&Plan) -> F, F: Future<Output = bool>, O: FnMut(&Outcome)> Rollout<'_, C, O> {
    fn is_cancelled(&self) -> bool {
        self.all.planned.iter().any(|one| one.session.cancel.is_cancelled())
    }

    fn is_halted(&self, wave: &Wave) -> bool {
        let errors = &self.state.lock().errors;
        let is_refused = errors.iter().any(|(_, error)| matches!(error, Error::Declined | Error::Cancelled));
        is_refused || self.all.is_beyond_tolerance(wave, errors)
    }

    fn has_pause(&self) -> bool {
        self.state.lock().errors.iter().any(|(_, error)| matches!(error, Error::Paused(_)))
    }

    fn has_failed(&self, one: &Planned) -> bool {
        self.state.lock().errors.iter().any(|(name, _)| *name == one.name)
    }

    fn end(&self, one: &Planned, error: Option<Error>) {
        one.emit(|about| Event::EnvironmentDone { about, error: error.as_ref().map(Error::to_string) });
        self.state.lock().errors.extend(error.map(|error| (one.name.clone(), error)));
    }

    async fn deliver_wave(&self, index: usize, wave: &Wave) {
        let (environments, of) = (wave.environments.clone(), self.all.waves.len());
        if let Some(first) = self.all.in_wave(wave).next().filter(|_| wave.fleet.is_some() && !self.is_cancelled()) {
            first.emit(|about| Event::Wave { about, number: index + 1, of, environments });
        }
        let (writers, readers) = (&Semaphore::new(parallel(wave)), &Semaphore::new(AT_ONCE));
        let turns = self.all.in_wave(wave).map(|one| async move {
            let Some(plan) = one.plan.as_ref().ok().filter(|_| !self.has_failed(one)) else { return };
            let api = one.session.begin_for(plan);
            let is_idle =
                !Delivery { api: &api, plan, options: self.options }.writes() && self.all.since.elapsed() < FRESH;
            let is_idle = is_idle && !self.state.lock().has_written;
            let _turn = if is_idle { readers } else { writers }.acquire().await;
            if self.is_halted(wave) {
                return;
            } else if self.is_cancelled() {
                return self.end(one, Some(Error::Cancelled));
            }
            one.emit(|about| Event::Environment { about, name: one.name.clone() });
            self.deliver_one(one, plan, is_idle).await;
        });
        join_all(Vec::from_iter(turns)).await;
    }

    async fn deliver_one(&self, one: &Planned, shown: &Plan, is_idle: bool) {
        let mut result = Err(Error::Stale(String::new()));
        let base = |plan: &Plan| {
            plan.record.base.as_ref().and_then(|base| base.record.current()).map(|it| (it.number, it.finished))
        };
        let mut current = base(shown);
        if is_idle {
            result = Box::pin(one.session.deliver(shown, self.options)).await;
        }
        if matches!(result, Err(Error::Stale(_))) {
            let confirm = |plan: &Plan| {
                current = base(plan);
                let changed = (effects(plan) != effects(shown) && plan.has_changes()).then(|| plan.clone());
                async move {
                    let Some(plan) = changed else { return true };
                    let mut confirm = self.confirm.lock().await;
                    confirm(&plan).await
                }
            };
            result = Box::pin(one.session.run(&one.intent, (&self.all.options, self.options), confirm)).await;
        }
        if let Some(outcome) = result.as_ref().map_or_else(Error::outcome, Some) {
            (self.on_outcome.lock())(outcome);
            let mut state = self.state.lock();
            state.has_written |= outcome.revision.is_some();
            let (revision, since) = outcome.revision.map(|new| (new, Some(Timestamp::now()))).or(current).unzip();
            let reached = Reached { revision, is_new: outcome.revision.is_some(), since: since.flatten() };
            state.reached.extend((!matches!(result, Err(Error::Failed(_)))).then(|| (one.name.clone(), reached)));
        }
        self.end(one, result.err());
    }

    /// The time counts from when the wave got its revisions, so a later run neither repeats it nor skips it.
    async fn judge(&self, wave: &Wave) {
        let (Some(fleet), Some(first)) = (&wave.fleet, self.all.in_wave(wave).next()) else { return };
        let reached = self.state.lock().reached.clone();
        let newest = wave.environments.iter().filter_map(|name| reached.get(name)?.since).max();
        let age = newest.map(|since| Timestamp::now().duration_since(since).try_into().unwrap_or_default());
        let left = age.map_or(Duration::ZERO, |age| fleet.wait.saturating_sub(age));
        if !left.is_zero() {
            first.emit(|about| Event::Waiting { about, seconds: left.as_secs_f64().round() as u64 });
            first.session.cancel.run_until_cancelled(sleep(left)).await;
        } else if !self.state.lock().has_written && self.options.wait {
            // Each has been found healthy a moment ago.
            return;
        }
        let (readers, reached) = (&Semaphore::new(AT_ONCE), &reached);
        let earlier = self.all.fleet_of(wave).flat_map(|wave| self.all.in_wave(wave));
        let looks = earlier.filter(|one| !self.has_failed(one)).map(|one| async move {
            let (Some(reached), _turn) = (reached.get(&one.name), readers.acquire().await) else { return };
            if self.is_cancelled() {
                return;
            }
            if let Err(error) = Box::pin(still_healthy(one, reached.revision, &self.all.options.targets)).await {
                self.end(one, Some(error));
            }
        });
        join_all(Vec::from_iter(looks)).await;
    }

    /// The last wave first. One whose own delivery has failed has been rolled back with that.
    async fn take_back(&self, stopped: &Wave) -> Vec<String> {
        let (reached, done) = (&self.state.lock().reached.clone(), &Mutex::new(Vec::new()));
        let options = &for_taking_back(&self.all.options);
        for wave in Vec::from_iter(self.all.fleet_of(stopped).rev()) {
            let writers = &Semaphore::new(parallel(wave));
            let rollbacks = self.all.in_wave(wave).map(|one| async move {
                let Some(ours) = reached.get(&one.name).filter(|reached| reached.is_new) else { return };
                let _turn = writers.acquire().await;
                if self.is_cancelled() {
                    return;
                }
                one.emit(|about| Event::Environment { about, name: one.name.clone() });
                let is_ours = |plan: &Plan| std::future::ready(plan.summary.base_revision == ours.revision);
                let intent = Intent::rollback(one.intent.header().clone(), None);
                let run = DeliverOptions { rollback_on_failure: false, ..self.options.clone() };
                let result = Box::pin(one.session.run(&intent, (options, &run), is_ours)).await;
                result
                    .as_ref()
                    .map_or_else(Error::outcome, Some)
                    .into_iter()
                    .for_each(|outcome| (self.on_outcome.lock())(outcome));
                let why = |error| {
                    if matches!(error, Error::Declined) {
                        "another run has come since".into()
                    } else {
                        error.to_string()
                    }
                };
                let error = result.err().map(|error| {
                    Error::Unavailable(Diagnostic::new(format!("it was not rolled back: {}", why(error))))
                });
                if error.is_none() {
                    done.lock().push(one.name.clone());
                    self.state
                        .lock()
                        .errors
                        .retain(|(name, error)| *name != one.name || !matches!(error, Error::Paused(_)));
                }
                self.end(one, error);
            });
            join_all(Vec::from_iter(rollbacks)).await;
        }
        std::mem::take(&mut done.lock())
    }
}

fn parallel(wave: &Wave) -> usize {
    wave.fleet.as_ref().map_or(1, |fleet| fleet.parallel.clamp(1, Semaphore::MAX_PERMITS))
}

/// Drift does not count, since somebody may have scaled it meanwhile. Another revision does.
async fn still_healthy(one: &Planned, revision: Option<u64>, targets: &[String]) -> Result<(), Error> {
    let status = match one.session.wait_until_healthy(one.intent.header(), targets, false).await {
        Err(Error::Unhealthy(status)) if status.healthy => *status,
        result => result?,
    };
    match status.revision.filter(|now| Some(now.number) != revision) {
        Some(now) => Err(Error::Unavailable(Diagnostic::new(format!(
            "{} has made revision {} since its wave",
            now.by, now.number
        )))),
        None => Ok(()),
    }
}

/// Without the config marks, whose key each plan of a first install makes anew.
fn effects(plan: &Plan) -> Vec<(&ObjectId, Action, Vec<&str>)> {
    let changes = plan.changes().filter(|change| change.action.is_change());
    let is_stable = |line: &&str| !line.contains(CONFIG_MARK);
    changes.map(|change| (&change.object, change.action, change.diff.lines().filter(is_stable).collect())).collect()
}
