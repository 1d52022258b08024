//! Blocks that we no longer declare and that others have written into. An apply would leave their part behind.

use std::collections::BTreeMap;

use serde_json::Value;
use towline_render::Method;

use super::adapt::{Adapted, Holders};
use crate::object::{FieldPath, Owner};

/// Each such block with somebody who has written into it. One that another manager declares too is not ours to remove.
pub(super) fn removed<'a>(holders: &Holders<'a>) -> BTreeMap<FieldPath, Owner<'a>> {
    let (desired, mut blocks) = (holders.planner.desired, BTreeMap::new());
    let is_ours_alone = |block: &FieldPath| {
        let declared = holders.inside(block).filter(|(path, _)| !path.is_item_key() && !path.is_item());
        let mut ours = declared.filter(|(_, by)| by.iter().any(|owner| owner.is_applier(&desired.manager))).peekable();
        ours.peek().is_some()
            && ours.all(|(_, by)| by.iter().all(|owner| holders.is_ours(*owner)))
            && !desired.ceded.iter().any(|ceded| ceded.is_within(block))
    };
    let is_block = |path: &FieldPath| path.get(holders.live).is_some_and(Value::is_object) && !is_collection(path);
    for (path, by) in holders.fields() {
        let Some(owner) = by.iter().find(|owner| !holders.is_ours(**owner)) else { continue };
        let is_removed = |outer: &FieldPath| outer.get(&desired.payload).is_none() && is_block(outer);
        if let Some(block) = path.parents().find(|outer| is_removed(outer) && is_ours_alone(outer)) {
            blocks.entry(block).or_insert(*owner);
        }
    }
    blocks
}

/// Its entries have nothing to do with each other, so theirs outlast ours.
fn is_collection(path: &FieldPath) -> bool {
    let name = path.names().last().unwrap_or_default().to_ascii_lowercase();
    !path.is_item()
        && (["spec", "resources", "limits", "requests", "hard"].contains(&name.as_str())
            || ["labels", "annotations", "data"].iter().any(|end| name.ends_with(end)))
}

/// The blocks that we made and that a controller has patched. Others go only if the server refuses what is left.
pub(super) fn drop_removed(holders: &Holders<'_>, adapted: &mut Adapted) {
    // The other methods remove a block as a whole by themselves.
    if adapted.desired.policy.method != Method::Server {
        return;
    }
    for (block, by) in removed(holders) {
        let is_patched = holders.inside(&block).flat_map(|(_, by)| by).all(|owner| {
            holders.is_ours(*owner) || (holders.is_controller(*owner) && !owner.is_applier(owner.manager()))
        });
        if is_patched && holders.of(&block).all(|owner| holders.is_ours(owner)) {
            adapted.remarks.push(format!("{block} goes, with what {} has written into it", by.manager()));
            adapted.dropped.push(block);
        }
    }
}
