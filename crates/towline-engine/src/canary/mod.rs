//! What a canary does to the cluster: its copies, the traffic that they get, and their removal.
//!
//! Each function reads what is there and writes what is missing, so a run may be cut off anywhere and call it again.

mod copies;
mod pods;
mod remove;
mod shares;
mod traffic;
mod weights;

pub(crate) use self::copies::{copy_id, copy_of, write_copy};
pub(crate) use self::pods::{await_pods, watch_pods};
pub(crate) use self::shares::share;
pub(crate) use self::traffic::undo;
pub(crate) use self::weights::backends;
use crate::cluster::Api;
use crate::object::AppId;
use crate::record::CanaryRecord;
use crate::report::{Error, Failure};
use towline_render::Settings;

/// One canary in its cluster.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub api: &'a Api,
    pub app: &'a AppId,
    pub settings: &'a Settings,
    pub canary: &'a CanaryRecord,
}

/// An error as a run reports it.
pub(crate) fn failures(error: Error) -> Vec<Failure> {
    match error {
        Error::Incomplete(failures) => failures,
        other => vec![Failure::of_run(other.to_string())],
    }
}
