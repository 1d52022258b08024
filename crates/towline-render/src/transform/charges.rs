//! What steps pay from the render's budget. A step runs once for each object, and may double it.

use serde_json::Value;

use super::Pipeline;
use crate::budget::{self, Cost};
use crate::{Diagnostic, limits};

/// What a step takes once it is compiled.
pub(super) const STEP: Cost = Cost::values(5);

/// Makes the step pay for going through the object, and for what it adds to it.
pub(super) fn metered(step: Pipeline) -> Pipeline {
    Pipeline::unlabelled(move |object| {
        let before = Cost::of(object);
        budget::spend_unplaced(before.visited())?;
        let (result, paid) = budget::measure(|| step.change(object));
        result.and_then(|()| budget::spend_unplaced(Cost::of(object) - before - paid))
    })
}

/// A copy that is paid for first, since one step may make one for each entry of a list.
pub(super) fn copy(value: &Value) -> Result<Value, Diagnostic> {
    budget::spend_unplaced(Cost::of(value)).map(|()| value.clone())
}

/// Pays for an operation of a JSON patch before it runs. Its result must not nest deeper than a file may.
pub(super) fn patch_operation(object: &Value, operation: &json_patch::PatchOperation) -> Result<(), Diagnostic> {
    use json_patch::PatchOperation::{Add, Copy, Move, Remove, Replace, Test};
    let at = |pointer: &str| object.pointer(pointer).unwrap_or(&Value::Null);
    let value = match operation {
        Add(add) => &add.value,
        Replace(replace) => &replace.value,
        Copy(copy) => at(copy.from.as_str()),
        Move(moved) => at(moved.from.as_str()),
        Remove(_) | Test(_) => &Value::Null,
    };
    budget::spend_unplaced(Cost::of(value))?;
    if operation.path().count() + depth(value) > limits::NESTING {
        return Err(Diagnostic::new(format!("this nests the object more than {} deep", limits::NESTING))
            .hint("correct the path"));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    let items = value.as_array().into_iter().flatten();
    let children = items.chain(value.as_object().into_iter().flat_map(|map| map.values()));
    children.map(|child| depth(child) + 1).max().unwrap_or(0)
}
