//! The kind of a workload, as messages name it.

use serde_json::json;

use crate::Diagnostic;
use crate::description::scalars::WorkloadKind;

pub(super) fn kind_name(kind: WorkloadKind) -> String {
    json!(kind).as_str().unwrap_or_default().into()
}

/// The error for a key that this kind does not have.
pub(super) fn unsuitable(key: &str, kind: WorkloadKind) -> Diagnostic {
    Diagnostic::new(format!("`{key}` does not suit a {}", kind_name(kind)))
        .hint("remove it, set an inherited one to null, or change `kind`")
}
