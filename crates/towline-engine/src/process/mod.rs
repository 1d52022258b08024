//! Runs programs for the user, in a pod or on this machine.

mod command;
mod exec;
mod hide;
mod lines;
mod local;

pub(crate) use self::command::{capture, lacks_workload, run_in_pod};
pub use self::exec::Streams;
pub(crate) use self::exec::exec;
pub(crate) use self::hide::Hiding;
pub(crate) use self::lines::lines;
pub(crate) use self::local::{Attachment, run_locally};
