//! Plain manifests: found, read, cleaned and given the policy that their annotations ask for.

mod annotations;
mod blanks;
mod documents;
mod entry;
mod files;
mod findings;
mod lists;
mod normalise;
mod packed;
mod seed;
mod strings;
#[cfg(test)]
mod tests;

pub(crate) use documents::{Manifest, from_documents, from_source};
pub(crate) use entry::{apply_policy, clean};
pub use files::FileWithoutObjects;
pub(crate) use files::{Listing, from_file, from_path, is_kustomization};
pub(crate) use findings::child_pointer;
pub(crate) use seed::Seed;
