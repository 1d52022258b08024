//! Bounds on input, well above real use. `docs/limits.md` states them.

/// The budget of a whole render. `budget::Cost` says what counts as a value.
pub const VALUES: usize = 4_000_000;
pub const FILE_BYTES: usize = 64 << 20;
pub const NESTING: usize = 128;
pub const FOLDER_DEPTH: usize = 32;
pub const INCLUDED_FILES: usize = 1000;
/// How long a chain of includes, of `extends`, of pipelines or of references may be.
pub const CHAIN: usize = 32;
/// What Kubernetes allows in one ConfigMap or Secret.
pub const DATA_BYTES: usize = 1 << 20;
