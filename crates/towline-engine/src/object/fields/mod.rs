//! Fields of an object as server-side apply sees them: their paths, their owners, and how payloads merge.

mod additions;
mod fingerprint;
mod merge;
mod owners;
mod path;

pub(crate) use self::additions::{covers, is_blank, is_closed_field, is_closed_kind, only_fills, with_additions};
pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::merge::{ListKeys, differences, drop_fields, empty_texts, merge_patch, overlay};
pub(crate) use self::owners::{FieldSet, Handover, Owner, in_version, owners};
pub(crate) use self::path::FieldPath;
