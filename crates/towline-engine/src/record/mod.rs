//! The release record: what an app has in the cluster and how it got there, kept in Secrets, guarded by a Lease.

mod format;
mod lock;
mod store;

pub(crate) use self::format::{Adoption, CommandItem, Cue, Declaration, Item, Record, Standing, Unmarked};
pub use self::format::{Counts, Hold, Revision, RevisionResult, Verb};
pub(crate) use self::lock::{Lock, remove_lock, wait_for_other_runs};
#[cfg(fuzzing)]
pub use self::store::fuzz_record;
pub(crate) use self::store::{Store, Stored, list_records, record_holders};

/// The label of every Secret and Lease that belongs to a record. Its value is the app's name.
const RECORD_LABEL: &str = "towline/record";
/// The field manager of those objects.
const MANAGER: &str = "towline";
