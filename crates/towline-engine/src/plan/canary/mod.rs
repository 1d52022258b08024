//! Whether a run starts a canary, resumes one or removes one.

mod copies;
mod declared;
mod track;
mod traffic;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use towline_render::ObjectId;
use towline_render::internal::CanaryStep as Step;

pub(super) use self::declared::{Declared, continued_bundle, needs_files};
pub(super) use self::track::{keep_track, start_track};
use self::traffic::{Neighbours, Traffic};
use self::workloads::Due;
use super::hooks::HookRun;
use super::read::{Input, Live};
use super::write::Write;
use crate::canary::share;
use crate::check::Prepared;
use crate::cluster::Collection;
use crate::object::{Meta, kinds};
use crate::record::CanaryRecord;
use crate::report::{Canary, CanaryPhase, CanaryStep, CanaryWorkload, Error, Findings};

/// One node of a canary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CanaryWork {
    /// Removes that of an earlier run.
    Clear,
    /// Records it, and copies its config.
    Prepare,
    /// Brings back the share that it had reached, and judges it again.
    Resume,
    Step(usize),
    /// From here on, stable is written to.
    Promote,
    /// Gives stable its traffic back, and removes the canary.
    Finish,
}

/// The canary that a run starts or resumes.
#[derive(Clone)]
pub(crate) struct CanaryPlan {
    pub record: CanaryRecord,
    pub is_resumed: bool,
    /// The `approve` step at which it waits is passed.
    pub is_approved: bool,
    /// The Deployments among them lack their counts.
    pub copies: Vec<(Collection, Value)>,
    pub checks: BTreeMap<String, Prepared>,
    /// The objects that stay as they are until the promotion, even if the canary needs them.
    pub held: BTreeSet<ObjectId>,
}

/// When the canary of an earlier run goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clearing {
    First,
    /// Its pods are the only ones that serve.
    OnceStableServes,
}

#[derive(Default)]
pub(super) struct Canaries {
    pub clearing: Option<Clearing>,
    pub plan: Option<CanaryPlan>,
    pub findings: Findings,
}

/// What the stages of this folder start from.
#[derive(Clone, Copy)]
struct Planned<'a> {
    input: &'a Input<'a>,
    live: &'a Live,
    writes: &'a [Write],
}

impl<'a> Planned<'a> {
    fn write(self, id: &ObjectId) -> Option<&'a Write> {
        self.writes.iter().find(|write| write.desired.id == *id)
    }

    /// A declared object as the run would leave it.
    fn result(self, id: &ObjectId) -> Option<Value> {
        let write = self.write(id)?;
        Some(Value::clone(&write.result(self.live.of(&write.desired).as_ref())))
    }

    fn live(self, id: &ObjectId) -> Option<Value> {
        Some(self.live.of_item(self.input.base.item(id)?, &self.input.baseline.discovery)?.1)
    }

    fn clearing(self, earlier: &CanaryRecord) -> Clearing {
        let is_down = |workload: &CanaryWorkload| {
            let stable = self.live(&workload.stable).unwrap_or_default();
            self.write(&workload.stable).is_some() && stable["spec"]["replicas"] != 0 && !kinds::serves(&stable)
        };
        if earlier.progress.workloads.iter().any(is_down) { Clearing::OnceStableServes } else { Clearing::First }
    }
}

impl Canaries {
    pub async fn plan(
        input: &Input<'_>,
        live: &Live,
        (writes, hooks): (&[Write], &[HookRun]),
        declared: Option<Declared>,
    ) -> Result<Self, Error> {
        let (planned, mut canaries) = (Planned { input, live, writes }, Self::default());
        let is_same = |earlier: &&CanaryRecord| {
            earlier.progress.phase != CanaryPhase::Aborting
                && declared.as_ref().is_some_and(|declared| input.rules.continues || declared.goal == earlier.goal)
        };
        let resumed = input.base.canary.as_ref().filter(is_same);
        canaries.clearing = input.base.canary.as_ref().filter(|_| resumed.is_none()).map(|one| planned.clearing(one));
        canaries.findings.warnings.extend(workloads::recreated(planned));
        let Some(declared) = declared else { return Ok(canaries) };

        let findings = &mut canaries.findings;
        let due = match resumed {
            None => workloads::due(planned, &declared, canaries.clearing, findings).await?,
            Some(_) => Vec::new(),
        };
        if resumed.is_none() && due.is_empty() {
            return Ok(canaries);
        }
        let neighbours = Neighbours::read(planned).await?;
        let record = match resumed {
            Some(earlier) => earlier.clone(),
            None => start(planned, &declared, &due, &neighbours, findings).await?,
        };
        let (mut copies, mut held) = (Vec::new(), BTreeSet::new());
        if record.progress.is_on_trial() {
            copies = copies::payloads(planned, &record.footprint, &neighbours);
            findings.blockers.extend(workloads::overwritten_by_hooks(planned, &record.progress, hooks).await?);
            findings.blockers.extend(copies::check(planned, &record, &copies).await?);
            held.extend(
                record
                    .footprint
                    .copies
                    .iter()
                    .map(|copy| &copy.original)
                    .filter(|id| id.group_kind() != kinds::JOB)
                    .cloned(),
            );
            held.extend(record.footprint.routes.iter().map(|route| route.id.clone()));
        }
        let is_approved = input.rules.continues && record.progress.phase == CanaryPhase::Waiting;
        let checks = declared.into_checks(&record.progress, findings)?;
        canaries.plan = Some(CanaryPlan { record, is_resumed: resumed.is_some(), is_approved, copies, checks, held });
        Ok(canaries)
    }

    /// For each workload, the pods that its canary has at the last step.
    pub fn most_pods(&self) -> BTreeMap<ObjectId, u64> {
        let Some(plan) = &self.plan else { return BTreeMap::new() };
        let last = Canary { step: plan.record.progress.steps.len(), ..plan.record.progress.clone() };
        last.workloads
            .iter()
            .zip(last.shares())
            .map(|(workload, share)| (workload.stable.clone(), share.pods))
            .collect()
    }

    /// What the record says of a canary when the run begins. A new one is recorded once an earlier one is gone.
    pub fn recorded(&self, earlier: Option<&CanaryRecord>) -> Option<CanaryRecord> {
        let mut earlier = earlier?.clone();
        if self.clearing.is_some() {
            earlier.progress.phase = CanaryPhase::Aborting;
        }
        Some(earlier)
    }
}

async fn start(
    planned: Planned<'_>,
    declared: &Declared,
    due: &[Due<'_>],
    neighbours: &Neighbours<'_>,
    findings: &mut Findings,
) -> Result<CanaryRecord, Error> {
    let Traffic { workloads, mut footprint, notes } = Traffic::plan(planned, due, neighbours, findings).await?;
    let config = BTreeSet::from_iter(due.iter().flat_map(|one| &one.config));
    let originals = config
        .into_iter()
        .chain(workloads::policies(planned, due))
        .chain(workloads.iter().map(|workload| &workload.stable));
    let writes = originals.filter_map(|id| planned.write(id));
    footprint.copies.extend(writes.map(|write| copies::copied(&write.desired.id, &write.desired.collection)));
    let step = |step: &Step| match step {
        Step::Approve => CanaryStep::Approve,
        Step::Check(checks, seconds) => CanaryStep::Check { checks: checks.clone(), watch_seconds: *seconds },
        Step::Share(wanted) => {
            let shares = workloads.iter().map(|one| share(*wanted, one.replicas, !one.routes.is_empty()));
            CanaryStep::Traffic { wanted: *wanted, shares: shares.collect() }
        }
    };
    let (revision, steps) = (planned.input.base.next_number(), declared.canary.steps.iter().map(step).collect());
    Ok(CanaryRecord {
        progress: Canary {
            revision,
            phase: CanaryPhase::Running,
            step: 0,
            steps,
            workloads,
            checks: Vec::new(),
            notes,
        },
        goal: declared.goal.clone(),
        footprint,
        has_reached_stable: false,
        settle_seconds: declared.canary.settle_seconds,
        options: json!(planned.input.options),
        rollback_on_failure: false,
        has_served: false,
        paused_in: revision,
    })
}

impl CanaryPlan {
    /// Its nodes between the objects that it needs and the promotion.
    pub(super) fn steps(&self) -> Vec<CanaryWork> {
        let Canary { step, steps, .. } = &self.record.progress;
        // To resume at a share is to reach it.
        let is_reached = self.is_resumed && matches!(steps.get(*step), Some(CanaryStep::Traffic { .. }));
        let rest = (step + usize::from(is_reached)..steps.len()).map(CanaryWork::Step);
        self.is_resumed.then_some(CanaryWork::Resume).into_iter().chain(rest).collect()
    }

    /// The longest that its steps wait on purpose.
    pub fn waits(&self) -> Duration {
        let settle = self.record.settle_seconds.saturating_mul(2);
        let of_step = |step: &CanaryStep| match step {
            CanaryStep::Check { checks, watch_seconds } => {
                let timeouts = checks.iter().filter_map(|name| self.checks.get(name)?.timeout());
                timeouts.fold(Duration::from_secs(*watch_seconds), Duration::saturating_add)
            }
            _ => Duration::from_secs(settle),
        };
        self.record.progress.steps.iter().map(of_step).fold(Duration::from_secs(settle), Duration::saturating_add)
    }

    /// What the Jobs of its checks read.
    pub(super) fn needed_by_checks(&self) -> impl Iterator<Item = ObjectId> {
        let jobs = self.checks.values().filter_map(Prepared::job);
        let references = jobs.flat_map(|(entry, job)| kinds::references(&entry.object.id(), &job));
        references.map(|reference| reference.target)
    }

    /// Notes that a Job runs as a copy.
    pub(super) fn copy_job(&mut self, job: &ObjectId) {
        if self.record.footprint.copy_of(job).is_none() {
            self.record.footprint.copies.push(copies::copied(job, &Collection::of(job)));
        }
    }

    pub fn copy(&self, id: &ObjectId) -> Option<&(Collection, Value)> {
        self.copies.iter().find(|(collection, copy)| collection.id(copy.name()) == *id)
    }
}
