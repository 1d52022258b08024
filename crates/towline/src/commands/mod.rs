//! One file for each command.

pub mod apply;
pub mod completions;
pub mod create;
pub mod delete;
pub mod graph;
pub mod history;
pub mod hold;
pub mod list;
pub mod man;
pub mod plan;
pub mod recreate;
pub mod render;
pub mod rollback;
pub mod sandbox;
pub mod status;
pub mod unlock;
