//! Watches objects and their pods until each is healthy, has failed, or is gone, and gives the verdict on them.

mod cache;
mod drift;
mod explain;
mod feed;
mod judge;
mod memory;
mod observer;
mod pods;
mod stateful_set;
mod steady;
mod subject;
mod verdict;

pub(crate) use self::drift::{Drift, Expected, find_drift};
pub(crate) use self::observer::Observer;
pub(crate) use self::subject::{Count, Subject, Thresholds};
pub(crate) use self::verdict::{Verdict, WAIT_AFTER_FAILURE, Written, await_gone, await_written};
