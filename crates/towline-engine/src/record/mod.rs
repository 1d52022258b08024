//! The release record: what an app has in the cluster and how it got there, kept in Secrets, guarded by a Lease.

mod baseline;
mod canary;
mod deployed;
mod format;
mod item;
mod lock;
mod operations;
mod ownership;
mod past_secrets;
mod rebuild;
mod restore;
mod store;

pub(crate) use self::baseline::{Baseline, app_id, check_pin, identify, read_record};
pub(crate) use self::canary::{CanaryRecord, Copied, Footprint, NarrowedService, SplitRoute};
pub(crate) use self::deployed::{Deployed, KindFilter, WITH_PODS, ambiguous};
pub(crate) use self::format::{CommandItem, Declaration, KnownInput, Record};
pub(crate) use self::item::{
    Adoption, DeclaredField, DeclaredFields, EarlierContainer, HookState, Item, Standing, Unmarked,
};
pub(crate) use self::lock::{Lock, remove_lock, wait_for_other_runs};
pub(crate) use self::ownership::Ownership;
pub(crate) use self::rebuild::read_or_rebuild;
pub(crate) use self::restore::{read_restored, read_unadopted};
pub(crate) use self::store::{Store, Stored, list_records, record_holders};

/// The label of every Secret and Lease that belongs to a record. Its value is the app's name.
const RECORD_LABEL: &str = "towline/record";
/// The field manager of those objects.
const MANAGER: &str = "towline";

#[cfg(fuzzing)]
pub use crate::record::store::fuzz_record;
