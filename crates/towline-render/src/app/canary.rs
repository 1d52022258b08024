//! From the keys of the canary to its steps, with every name in them held against the app.

use super::checks::{LASTING, Objects};
use crate::canary::{Canary, Step};
use crate::description::decode::{At, Or};
use crate::description::keys::{CanaryTest, Description};
use crate::description::scalars::missing;
use crate::kinds::is_shared_claim;
use crate::problems::{Problems, suggest};
use crate::{Diagnostic, Entry, ObjectId, Role, Update};

const SETTLE_SECONDS: u64 = 5;

pub(super) fn read(
    description: &Description,
    app: &Objects<'_>,
    home: &str,
    problems: &mut Problems,
) -> Option<Canary> {
    let keys = description.canary.as_ref().filter(|keys| keys.is_valid && keys.enabled != Some(false))?;
    if keys.workloads.is_empty() {
        problems.error(keys.mark.locate(missing("workloads", "[web]")));
    }
    if keys.steps.is_empty() {
        problems.error(keys.mark.locate(missing("steps", "[10%, approve]")));
    }
    let found = keys.workloads.iter().filter_map(|target| problems.take(deployments(app, home, target)));
    let mut workloads = Vec::from_iter(found.flatten());
    workloads.sort();
    workloads.dedup();

    let (mut steps, mut share) = (Vec::new(), 0);
    for keys in &keys.steps {
        let step = match &keys.value {
            Or::Short(word) => Ok(word.0.clone()),
            Or::Full(test) => judging(description, test, share),
        };
        match step {
            Ok(Step::Share(next)) if next < share => problems.error(
                keys.mark
                    .error(format!("the share falls from {share}% to {next}%"))
                    .hint("put the shares in rising order"),
            ),
            Ok(step) => {
                share = if let Step::Share(next) = step { next } else { share };
                steps.push(step);
            }
            Err(error) => problems.error(if error.place.is_some() { error } else { keys.mark.locate(error) }),
        }
    }
    // Whatever comes first needs pods to judge.
    if !matches!(steps.first(), Some(Step::Share(_))) {
        steps.insert(0, Step::Share(0));
    }
    let settle_seconds = keys.settle.as_deref().copied().unwrap_or(SETTLE_SECONDS);
    Some(Canary { workloads, steps, settle_seconds, place: Some(keys.mark.place()) })
}

fn deployments(app: &Objects<'_>, home: &str, target: &At<String>) -> Result<Vec<ObjectId>, Diagnostic> {
    let workloads = app.find(target, &[&LASTING[..], &["Job", "CronJob"]].concat(), "workload")?;
    let id = |entry: &&Entry| {
        let id = entry.object.id();
        let refuse = |why: String, hint: &str| Err(target.mark.error(format!("{id} {why}")).hint(hint));
        if id.group_kind() != ("apps", "Deployment") {
            refuse("is no Deployment, so it cannot have a canary".into(), "name only Deployments, as Deployment/NAME")
        } else if entry.policy.role != Role::Own || entry.policy.update == Update::Never {
            refuse("is not updated by this app, so it cannot have a canary".into(), "remove it from the list")
        } else if let Some(claim) = unshared_claim(app, home, entry) {
            let why = format!("mounts {claim}, which a canary could not mount beside it");
            refuse(why, "make the claim ReadWriteMany, or remove the workload from the list")
        } else {
            Ok(id.clone())
        }
    };
    workloads.iter().map(id).collect()
}

fn unshared_claim(app: &Objects<'_>, home: &str, workload: &Entry) -> Option<ObjectId> {
    let volumes = workload.object.json()["spec"]["template"]["spec"]["volumes"].as_array()?;
    let claims = app.entries.iter().map(|entry| &entry.object).filter(|one| one.kind() == "PersistentVolumeClaim");
    claims
        .filter(|claim| claim.namespace().unwrap_or(home) == workload.object.namespace().unwrap_or(home))
        .filter(|claim| volumes.iter().any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim.name()))
        .find(|claim| !is_shared_claim(claim.json()))
        .map(|claim| claim.id())
}

/// `share` is that of the canary at this step.
fn judging(description: &Description, keys: &CanaryTest, share: u8) -> Result<Step, Diagnostic> {
    if keys.check.is_empty() && keys.watch.is_none() {
        return Err(Diagnostic::new("this step has neither `check` nor `watch`").hint("give it one, or remove it"));
    }
    let mut names = Vec::new();
    for name in keys.check.iter() {
        let unknown = || name.mark.error(format!("there is no check `{}`", name.value));
        let check = description.checks.get(&name.value);
        let check = check.ok_or_else(|| unknown().hint(suggest(name, description.checks.keys())))?;
        if check.enabled == Some(false) {
            continue;
        }
        if share == 0 && check.http.as_ref().is_some_and(|http| http.server.url.is_some()) {
            let error = name.mark.error(format!("the `url` of check `{}` would not reach the canary yet", name.value));
            return Err(error.hint("put a share before this step, or give the check `to`"));
        }
        names.push(name.value.clone());
    }
    Ok(Step::Check(names, keys.watch.as_deref().copied().unwrap_or_default()))
}
