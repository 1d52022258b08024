//! What helps a person to review a plan: its effects, and diffs without their noise.
//!
//! All text here is made from objects whose secrets are masked as in a diff.

mod brief;
mod effects;
mod exposure;
mod rights;
mod schemas;

pub(super) use self::brief::shorten_diffs;
pub(super) use self::effects::{changed_keys, find_effects};
