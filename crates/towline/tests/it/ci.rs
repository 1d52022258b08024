//! What a CI job and a shell need.

mod environments;
mod json;
mod output;
mod rendered_folder;
