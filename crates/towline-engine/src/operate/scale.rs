//! Changes to running workloads that the description does not hold: the replica count, and a restart.

use futures::future::{try_join, try_join_all};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use towline_render::{Bundle, Conflicts, Diagnostic, ObjectId, Role, Update};

use crate::cluster::{Api, Collection, Commit, Filter};
use crate::guard::{Consent, lost_by_scaling};
use crate::object::{Health, Meta, TRACK_LABEL, kinds};
use crate::observe::{Written, await_written};
use crate::record::{Deployed, Item, KindFilter};
use crate::report::{Blocker, Error, Failure, Obstacle, OperationKind};

/// Among the default editors, so that the next apply shows the count as drift and takes it back.
const SCALE_MANAGER: &str = "towline-scale";
/// No editor: a restart is no drift, and no apply declares its annotation.
const RESTART_MANAGER: &str = "towline-restart";
const RESTARTED_AT: &str = "towline/restarted-at";

const SCALABLE: KindFilter = KindFilter { what: "replica count", test: kinds::has_replicas };
const ROLLING: KindFilter = KindFilter { what: "workload that can be restarted", test: kinds::rolls_out };

/// A workload that was scaled or restarted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Adjusted {
    /// The workload.
    pub object: ObjectId,
    /// `None` if it was not waited for.
    pub health: Option<Health>,
}

/// How [`Session::scale`](crate::Session::scale) goes about it. The default is to wait, and to lose no data.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScaleOptions {
    /// Wait until the new pods are ready, or the surplus ones are gone.
    pub wait: bool,
    /// Scale down a StatefulSet that deletes the claims of the replicas that go.
    pub allow_data_loss: Consent,
}

impl Default for ScaleOptions {
    fn default() -> Self {
        Self { wait: true, allow_data_loss: Consent::None }
    }
}

pub(crate) async fn scale(
    app: &Deployed,
    target: &str,
    replicas: u32,
    options: &ScaleOptions,
) -> Result<Adjusted, Error> {
    let (api, item) = (&app.api, app.select_one(target, SCALABLE)?);
    warn_of_hold(app);
    let warning = async { Ok(what_undoes(api, item, &app.read_revision().await?, replicas).await) };
    let (live, warning) = api.unless_cancelled(try_join(app.live(item), warning)).await?;
    let (mut scaled, object) = (live.clone(), item.id.clone());
    scaled.put(&["spec", "replicas"], replicas);
    if let Some(diagnostic) =
        lost_by_scaling(&object, &live, &scaled).filter(|_| !options.allow_data_loss.covers(&object))
    {
        return Err(Error::Blocked(vec![Blocker { object, obstacle: Obstacle::DataLoss, diagnostic }]));
    }
    let written = adjust(api, &[(item, live)], json!({"replicas": replicas}), SCALE_MANAGER).await?;
    app.note(OperationKind::Scale, &format!("{object} to {replicas}")).await;
    for canary in
        app.record.canary.iter().flat_map(|canary| &canary.progress.workloads).filter(|one| one.stable == object)
    {
        api.events.warn(&format!("{} keeps its pods and its share", canary.canary));
    }
    warning.iter().for_each(|warning| api.events.warn(warning));
    let settings = &app.record.declaration.settings;
    let health = if options.wait { await_written(api, settings, &written).await?.pop() } else { None };
    Ok(Adjusted { object, health })
}

pub(crate) async fn restart(app: &Deployed, targets: &[String], wait: bool) -> Result<Vec<Adjusted>, Error> {
    let (api, items) = (&app.api, app.select(targets, ROLLING)?);
    warn_of_hold(app);
    let live = try_join_all(items.iter().map(|item| app.live(item)));
    let (live, _) = api.unless_cancelled(try_join(live, app.read_revision())).await?;
    let workloads: Vec<_> = items.iter().copied().zip(live).collect();
    workloads.iter().try_for_each(|(item, live)| check_rolls(item, live))?;
    // Its new pods would be behind none of its Services.
    if let Some(canary) = &app.record.canary
        && canary.footprint.services.iter().any(|service| service.label.0 != TRACK_LABEL)
        && let Some(one) = canary.progress.workloads.iter().find(|one| items.iter().any(|item| item.id == one.stable))
    {
        let problem = Diagnostic::new(format!("{} cannot be restarted during this canary", one.stable));
        return Err(Error::Unavailable(problem.hint("end it first, with `towline canary continue` or `abort`")));
    }
    // With fractions, so that a second restart within a second is one too.
    let spec = json!({"template": {"metadata": {"annotations": {RESTARTED_AT: Timestamp::now()}}}});
    let written = adjust(api, &workloads, spec, RESTART_MANAGER).await?;
    app.note(OperationKind::Restart, &Vec::from_iter(items.iter().map(|item| item.id.to_string())).join(", ")).await;
    let settings = &app.record.declaration.settings;
    let mut health = if wait { await_written(api, settings, &written).await? } else { Vec::new() }.into_iter();
    Ok(items.iter().map(|item| Adjusted { object: item.id.clone(), health: health.next() }).collect())
}

/// Scaling and restarting are how an incident is handled, so a hold does not refuse them.
fn warn_of_hold(app: &Deployed) {
    app.record.hold.iter().for_each(|hold| app.api.events.warn(&Error::Held(hold.clone()).to_string()));
}

/// Patches the spec of one live workload after the other. Once the run is cancelled, no write starts.
async fn adjust(api: &Api, workloads: &[(&Item, Value)], spec: Value, manager: &str) -> Result<Vec<Written>, Error> {
    let mut written = Vec::new();
    for (Item { id, policy, .. }, live) in workloads {
        // The uid makes it fail on any object but the one whose owner was checked.
        let (patch, collection) = (json!({"metadata": {"uid": live.uid()}, "spec": spec}), Collection::of(id));
        let write = api.patch(&collection, (&id.name, &patch), manager, Commit::Store);
        let Some(reply) = api.cancel.run_until_cancelled(write).await else {
            let mut failure = Failure::of_run(format!("interrupted, so {id} may not have been changed"));
            let rest: Vec<_> = workloads.iter().skip(written.len() + 1).map(|(item, _)| item.id.to_string()).collect();
            failure.consequence = (!rest.is_empty()).then(|| format!("Not written: {}", rest.join(", ")));
            return Err(Error::Incomplete(vec![failure]));
        };
        let mut one = Written::new(collection, reply?, policy);
        one.declared.put(&["spec"], spec.clone());
        written.push(one);
    }
    Ok(written)
}

fn check_rolls(item: &Item, live: &Value) -> Result<(), Error> {
    let (why, hint) = match &live["spec"] {
        spec if spec["paused"] == true => ("is paused", "resume it first"),
        spec if spec["updateStrategy"]["type"] == "OnDelete" => {
            ("updates only on delete", "delete its pods one by one")
        }
        _ => return Ok(()),
    };
    Err(Error::Unavailable(Diagnostic::new(format!("{} {why}, so it would not restart", item.id)).hint(hint)))
}

async fn what_undoes(api: &Api, item: &Item, bundle: &Bundle, replicas: u32) -> Option<String> {
    let id = &item.id;
    let autoscalers = api.list_if_possible(&Collection::autoscalers(id.namespace.as_deref()), &Filter::default()).await;
    let scales_it = |autoscaler: &&Value| {
        let target = &autoscaler["spec"]["scaleTargetRef"];
        target["kind"] == *id.kind && target["name"] == *id.name
    };
    match autoscalers.iter().flatten().find(scales_it) {
        Some(autoscaler) if replicas == 0 => {
            return Some(format!("autoscaler {} rests until {id} is scaled up again", autoscaler.name()));
        }
        Some(autoscaler) => {
            return Some(format!("autoscaler {} will change the count of {id} again", autoscaler.name()));
        }
        None if autoscalers.is_none() && item.workload.autoscaled => {
            return Some(format!("an autoscaler will change the count of {id} again"));
        }
        // A ScaledObject that is paused has no HorizontalPodAutoscaler.
        None if item.workload.autoscaled => {
            let scaled_objects = Collection::scaled_objects(id.namespace.as_deref());
            let found = api.list_if_possible(&scaled_objects, &Filter::default()).await.unwrap_or_default();
            let named = |one: &Value| scaled_objects.id(one.name());
            if let Some(one) = found.iter().find(|one| kinds::scale_target(&named(one), one).as_ref() == Some(id)) {
                return Some(format!("{} may change the count of {id} again", named(one)));
            }
        }
        None => {}
    }
    let entry = bundle.entries.iter().find(|entry| entry.object.id() == *id);
    let entry = entry.filter(|entry| entry.policy.update != Update::Never && entry.policy.role != Role::Provide);
    let declared = entry.and_then(|entry| entry.object.json()["spec"]["replicas"].as_u64());
    declared.filter(|declared| *declared != u64::from(replicas)).map(|declared| match bundle.settings.conflicts {
        Conflicts::Stop => {
            format!("the app declares {declared} for {id}, so the next apply will stop at this conflict")
        }
        _ => format!("the next apply will set {id} back to {declared}; change or seed `replicas` to keep a count"),
    })
}
