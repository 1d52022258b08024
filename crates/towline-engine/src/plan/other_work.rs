//! What a run does besides writing the declared objects.

use serde_json::Value;

use super::commands::Invocation;
use super::hooks::HookRun;
use super::prune::Removal;

#[derive(Clone, Copy)]
pub(super) struct OtherWork<'a> {
    /// Each with its live object.
    pub removals: &'a [(Removal, Value)],
    pub commands: &'a [Invocation],
    pub hooks: &'a [HookRun],
}
