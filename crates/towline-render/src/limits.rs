//! Bounds on input, well above real use. `docs/limits.md` states them.

pub const FILE_BYTES: usize = 64 << 20;
pub const DOCUMENTS: usize = 20_000;
pub const NESTING: usize = 128;
/// Values in one file, counting each use of an alias in full.
pub const VALUES: usize = 2_000_000;
/// Text in one file, counting each use of an alias in full.
pub const TEXT_BYTES: usize = 128 << 20;
pub const FOLDER_DEPTH: usize = 32;
pub const INCLUDED_FILES: usize = 1000;
/// How long a chain of includes, of `extends`, of pipelines or of references may be.
pub const CHAIN: usize = 32;
/// Steps in a pipeline, counting those of the pipelines that it names.
pub const STEPS: usize = 10_000;
/// What Kubernetes allows in one ConfigMap or Secret.
pub const DATA_BYTES: usize = 1 << 20;
