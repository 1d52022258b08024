//! Which revisions of several environments are one release, so that a rollback takes back that and nothing older.

use super::Planned;
use crate::plan::Plan;
use crate::record::Record;
use crate::report::{Release, Revision};

/// The last revision that brought something new.
pub(super) fn newest(record: &Record) -> Option<Newest> {
    let mut revisions = record.revisions.iter().rev().filter(|one| one.restores.is_none() && one.repeats.is_none());
    let revision = revisions.next()?.clone();
    let is_other_version = |earlier: &Revision| version(earlier) != version(&revision);
    Some(Newest { has_new_version: revisions.find(|one| one.is_good()).is_none_or(is_other_version), revision })
}

pub(super) struct Newest {
    pub revision: Revision,
    /// As opposed to a change of other inputs alone, such as a fix to one environment.
    has_new_version: bool,
}

fn version(revision: &Revision) -> (Option<&String>, Option<&String>) {
    (revision.commit.as_ref(), revision.about.version.as_ref())
}

/// A run that delivers what an earlier one has left belongs to the same release.
pub(super) fn of(planned: &[Planned]) -> Release {
    let plans = planned.iter().filter_map(|one| Some((&one.name, one.plan.as_ref().ok()?)));
    let (changing, done): (Vec<_>, Vec<_>) = plans.partition(|(_, plan)| plan.has_changes());
    let current = |plan: &Plan| plan.record.base.as_ref()?.record.current().cloned();
    let earlier = done
        .iter()
        .filter_map(|(_, plan)| current(plan))
        .filter(|one| one.restores.is_none() && one.repeats.is_none())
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

impl Newest {
    /// Runs on single environments are told by what they delivered.
    pub fn is_same_release(&self, other: &Self) -> bool {
        let (one, two) = (&self.revision, &other.revision);
        if let Some((one, two)) = one.release.as_ref().zip(two.release.as_ref()) {
            return one.id == two.id;
        }
        let has_same_change = (self.has_new_version && other.has_new_version) || one.about.inputs == two.about.inputs;
        one == two || (version(one) != (None, None) && version(one) == version(two) && has_same_change)
    }
}
