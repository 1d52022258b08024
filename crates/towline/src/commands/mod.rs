//! One file for each command.

pub mod apply;
pub mod completions;
pub mod create;
pub mod delete;
pub mod endpoints;
pub mod exec;
pub mod forward;
pub mod logs;
pub mod restart;
pub mod run;
pub mod scale;
pub mod shell;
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
