//! Bounds on input, well above real use. `docs/limits.md` states them.

pub const FILE_BYTES: usize = 64 << 20;
pub const DOCUMENTS: usize = 20_000;
pub const NESTING: usize = 128;
/// Values in one file, counting each use of an alias in full.
pub const VALUES: usize = 2_000_000;
/// Text in one file, counting each use of an alias in full.
pub const TEXT_BYTES: usize = 128 << 20;
pub const FOLDER_DEPTH: usize = 32;
