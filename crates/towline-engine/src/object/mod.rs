//! What is known of objects without asking anyone: kinds, fields, digests, identity and health. No I/O.

mod app;
mod digest;
mod fields;
pub(crate) mod health;
pub(crate) mod kinds;
mod meta;
mod release;
mod successor;
mod targets;

pub use self::app::AppId;
pub(crate) use towline_render::internal::each_scalar;

pub(crate) use self::app::{APP_LABEL, CANARY_TRACK, CREATED_FOR, STABLE_TRACK, TRACK_LABEL};
pub(crate) use self::digest::{Digest, Key};
pub(crate) use self::fields::{
    FieldPath, FieldSet, Fingerprint, Handover, ListKeys, Owner, covers, differences, drop_fields, empty_texts,
    in_version, is_blank, is_closed_field, is_closed_kind, merge_patch, only_fills, overlay, owners, with_additions,
};
pub use self::health::{Health, Replicas, State};
pub(crate) use self::health::{Severity, Trouble};
pub(crate) use self::kinds::{Reference, Selector, defined_kind, merge_selectors};
pub(crate) use self::meta::{Meta, as_declaration, parts_without_bookkeeping, without_bookkeeping};
pub(crate) use self::release::{HELM_NAMESPACE, HELM_RELEASE, ReleaseId, release_of, runs_to_an_end};
pub(crate) use self::successor::Successor;
pub use self::targets::select_targets;
pub(crate) use self::targets::{Directory, Selection, Stacks, check_id, command_id, group_id, is_named};
