//! Which revisions of several environments are one release, so that a rollback takes back that and nothing older.

use super::Planned;
use crate::plan::Plan;
use crate::record::Record;
use crate::report::{Release, Revision};

/// The last revision that brought something new.
pub(super) fn newest(record: &Record) -> Option<&Revision> {
    record.revisions.iter().rfind(|revision| revision.restores.is_none())
}

/// A run that delivers what an earlier one has left belongs to the same release.
pub(super) fn of(planned: &[Planned]) -> Release {
    let plans = planned.iter().filter_map(|one| Some((&one.name, one.plan.as_ref().ok()?)));
    let (changing, done): (Vec<_>, Vec<_>) = plans.partition(|(_, plan)| plan.has_changes());
    let current = |plan: &Plan| plan.record.base.as_ref()?.record.current().cloned();
    let earlier = done
        .iter()
        .filter_map(|(_, plan)| current(plan))
        .filter(|one| one.restores.is_none())
        .max_by_key(|one| one.started);
    let is_unfinished = |release: &Release| {
        changing.iter().all(|(name, plan)| {
            let has_it = current(plan)
                .is_some_and(|one| one.is_good() && one.restores.is_none() && one.release.as_ref() == Some(release));
            release.environments.contains(name) && !has_it
        })
    };
    earlier.and_then(|revision| revision.release).filter(is_unfinished).unwrap_or_else(|| {
        let is_done = |one: &&Planned| done.iter().any(|(name, _)| **name == one.name);
        let environments = planned.iter().filter(|one| !is_done(one)).map(|one| one.name.clone()).collect();
        Release { id: format!("{:016x}", fastrand::u64(..)), environments }
    })
}

/// Runs on single environments are told by what they delivered.
pub(super) fn is_same(one: &Revision, other: &Revision) -> bool {
    match (&one.release, &other.release) {
        (Some(one), Some(other)) => one.id == other.id,
        _ => {
            one == other
                || (one.commit.is_some() || one.about.version.is_some())
                    && (&one.commit, &one.about.version) == (&other.commit, &other.about.version)
        }
    }
}
