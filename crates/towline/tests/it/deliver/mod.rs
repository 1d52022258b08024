//! The main job: plan, apply, wait, prune.

mod bad_input;
mod plan;
mod prune;
mod story;
