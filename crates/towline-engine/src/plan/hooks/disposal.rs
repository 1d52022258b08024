//! Whether a hook's object may be deleted, as its delete policy asks.

use serde_json::Value;

use crate::cluster::Api;
use crate::guard;
use crate::object::{kinds, runs_to_an_end};
use crate::plan::read::Desired;
use crate::plan::write::Terms;
use crate::report::Result;

/// Whatever its delete policy says, this hook is changed in place and left to the guards of a prune.
pub(super) fn outlasts_hooks(hook: &Desired) -> bool {
    let holds_data = kinds::holds_data(&hook.id) || hook.id.group_kind() == kinds::STATEFUL_SET;
    holds_data || (hook.policy.keep && !runs_to_an_end(&hook.id))
}

/// What becomes of a hook's live object when it is due to be deleted.
pub(crate) enum Disposal {
    Delete,
    /// It is changed in place.
    Stay,
    /// It may own data, for this reason. Changed in place it might not run, so only consent lets the run go on.
    Refuse(String),
}

pub(crate) async fn disposal(api: &Api, terms: &Terms, hook: &Desired, live: &Value) -> Result<Disposal> {
    if outlasts_hooks(hook) {
        return Ok(Disposal::Stay);
    }
    let guard = guard::against_loss(api, &hook.id, &hook.policy, live, &terms.options.allow_data_loss).await?;
    Ok(match guard.filter(|_| !runs_to_an_end(&hook.id)) {
        None => Disposal::Delete,
        Some(guard) if guard.needs_consent => Disposal::Refuse(guard.reason),
        Some(_) => Disposal::Stay,
    })
}
