//! One file for each command.

pub mod apply;
pub mod completions;
pub mod create;
pub mod delete;
pub mod endpoints;
pub mod exec;
pub mod forward;
pub mod graph;
pub mod history;
pub mod hold;
pub mod list;
pub mod logs;
pub mod man;
pub mod plan;
pub mod recreate;
pub mod render;
pub mod restart;
pub mod rollback;
pub mod run;
pub mod sandbox;
pub mod scale;
pub mod shell;
pub mod status;
pub mod unlock;
