//! Fields of an object as server-side apply sees them: their paths, their owners, and how payloads merge.

mod fingerprint;
mod merge;
mod owners;
mod path;

pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::merge::{ListKeys, differences, drop_fields, merge_patch, overlay};
pub(crate) use self::owners::{FieldSet, Handover, Owner, owners};
pub(crate) use self::path::FieldPath;
