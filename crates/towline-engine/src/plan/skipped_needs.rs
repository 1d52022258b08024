//! What the targets need and the run does not deliver. It must be healthy as it is.

use futures::future::try_join_all;
use towline_render::{Diagnostic, ObjectId};

use super::read::Input;
use crate::object::{FieldPath, Owner, State, command_id, owners};
use crate::observe::{Observer, Subject, Thresholds};
use crate::report::{Blocker, Obstacle, Result};

pub(super) async fn check_skipped(input: &Input<'_>) -> Result<Vec<Blocker>> {
    let blocker = async |id: &ObjectId| {
        Ok(trouble(input, id).await?.map(|why| {
            let why = input.api.events.redactor.scrub(&why);
            let problem = Diagnostic::new(format!("the targets need {id}, and {why}"));
            let diagnostic = problem.hint("mend or deliver it first, or leave out --skip-needs");
            Blocker { object: id.clone(), obstacle: Obstacle::Unhealthy, diagnostic }
        }))
    };
    let found: Result<Vec<_>> = try_join_all(Vec::from_iter(input.scope.skipped.iter().map(&blocker))).await;
    Ok(found?.into_iter().flatten().collect())
}

async fn trouble(Input { api, base, baseline, bundle, .. }: &Input<'_>, id: &ObjectId) -> Result<Option<String>> {
    const NEVER: &str = "it has never been delivered";
    if *id == command_id(&id.name) {
        let is_task =
            bundle.commands.iter().any(|one| one.name == id.name && one.create.is_empty() && one.update.is_empty());
        let has_run = base.commands.iter().any(|item| item.command.name == id.name && item.succeeded.is_some());
        return Ok((!is_task && !has_run).then(|| "it has not succeeded".into()));
    }
    let Some(item) = base.item(id) else { return Ok(Some(NEVER.into())) };
    if item.workload.succeeded.is_some() {
        return Ok(None);
    }
    let Some(resource) = baseline.discovery.any_version(&item.api_version, &id.kind) else {
        return Ok(Some(NEVER.into()));
    };
    let collection = resource.within(id.namespace.as_deref());
    let Some(live) = api.get(&collection, &id.name).await? else { return Ok(Some("it does not exist".into())) };
    // With no replicas it counts as ready, which is of no use to the targets unless the app itself has it so.
    let replicas = FieldPath::of(&["spec", "replicas"]);
    let is_ours = |owner: Owner<'_>| item.written.managers.iter().any(|manager| owner.manager() == manager);
    if live["spec"]["replicas"] == 0 && !owners(&live).any(|owner| is_ours(owner) && owner.fields().contains(&replicas))
    {
        return Ok(Some("it has been scaled to 0".into()));
    }
    let subjects = Vec::from_iter(Subject::new(&collection, &live, &item.policy));
    let observer = Observer::new(api, Thresholds::for_one_look(&bundle.settings), subjects);
    observer.prepare(id).await?;
    let health = observer.look(id).await.health;
    Ok((!health.state.is_settled() && health.state != State::Draining)
        .then(|| format!("it is not healthy: {}", health.reason)))
}
