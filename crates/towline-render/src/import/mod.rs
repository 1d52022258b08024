//! Writes a description from what another tool reads or runs.
//!
//! Each source gives an [`Import`]: the files to write, and what the user should know about them.

pub mod compose;
mod credentials;
mod helm;
mod json;
mod objects;
mod offer;
mod order;
mod tree;
mod write;

use serde::Serialize;

pub use helm::{ChartOrigin, from_helm, runs_hooks_on_takeover};
pub use objects::{Objects, as_declared, leave_out_owned};
pub use offer::{Offer, offers, shell_word};
pub use tree::{Tree, escape};

use crate::Diagnostic;
use crate::file_names::FILE_NAMES;

/// The folder of the files with secret values. It ignores itself, so no `.gitignore` of the user's has to change.
pub const PRIVATE_FOLDER: &str = "towline-secrets";

/// The result of an import.
#[derive(Default)]
pub struct Import {
    /// The content of `towline.yaml`. Its keys are put in the usual order when it is written.
    pub description: Tree,
    /// Lines of comment above the description, without their `#`.
    pub comments: Vec<String>,
    /// What the user should know.
    pub remarks: Vec<Remark>,
    files: Vec<File>,
}

/// One file to write.
#[derive(Clone)]
pub struct File {
    /// Relative to the description, with `/` between its parts.
    pub name: String,
    /// It may be secret.
    pub content: Vec<u8>,
    /// Whether only its owner may read it.
    pub is_private: bool,
}

/// Something about the input that the description does not show. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    /// What became of the thing.
    pub kind: RemarkKind,
    /// The thing and the reason, perhaps with its place and a next step.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
}

/// What became of a part of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum RemarkKind {
    /// It is there, in another form than one would expect.
    Note,
    /// It is not in the written files.
    LeftOut,
    /// The user has to act before the first apply.
    ToDo,
}

impl Import {
    /// Adds a remark.
    pub fn remark(&mut self, kind: RemarkKind, diagnostic: Diagnostic) {
        self.remarks.push(Remark { kind, diagnostic });
    }

    /// Adds a file beside the description, and returns the path to name it by. That differs if the name is taken.
    pub fn add_file(&mut self, name: &str, content: impl Into<Vec<u8>>) -> String {
        self.add(name, content.into(), false)
    }

    /// Like [`Self::add_file`], for secret values. The file is in [`PRIVATE_FOLDER`].
    pub fn add_private_file(&mut self, name: &str, content: impl Into<Vec<u8>>) -> String {
        self.add(&format!("{PRIVATE_FOLDER}/{name}"), content.into(), true)
    }

    fn add(&mut self, wanted: &str, content: Vec<u8>, is_private: bool) -> String {
        let plain = Vec::from_iter(wanted.split('/').map(file_name)).join("/");
        let (folder, last) = plain.split_at(plain.rfind('/').map_or(0, |at| at + 1));
        // Some file systems do not tell upper from lower case.
        let is_taken = |name: &str| self.files.iter().any(|file| file.name.eq_ignore_ascii_case(name));
        let (mut name, mut number) = (plain.clone(), 1);
        while is_taken(&name) {
            number += 1;
            name = format!("{folder}{number}-{last}");
        }
        self.files.push(File { name: name.clone(), content, is_private });
        name
    }

    /// The text of `towline.yaml`.
    pub fn text(&self) -> String {
        let comments = self.comments.iter().flat_map(|comment| comment.split(char::is_control));
        comments.map(|line| format!("# {line}\n")).collect::<String>() + &write::description(&self.description)
    }

    /// Every file, in the order to write them in: the rule for git before any secret, and the description last.
    pub fn files(&self) -> Vec<File> {
        let public = |name: String, text: String| File { name, content: text.into(), is_private: false };
        let has_secrets = self.files.iter().any(|file| file.is_private);
        let ignore = has_secrets.then(|| public(format!("{PRIVATE_FOLDER}/.gitignore"), "*\n".into()));
        ignore.into_iter().chain(self.files.clone()).chain([public(FILE_NAMES[0].into(), self.text())]).collect()
    }
}

/// One part of a path that every system accepts, that is not hidden, and that cannot lead out of its folder.
fn file_name(text: &str) -> String {
    let is_plain = |(at, c): (usize, char)| c.is_ascii_alphanumeric() || c == '-' || (c == '.' && at > 0);
    let name: String = text.chars().enumerate().map(|one| if is_plain(one) { one.1 } else { '_' }).collect();
    if name.is_empty() { "_".into() } else { name[name.len().saturating_sub(200)..].into() }
}

/// A name for an app, made from any text. Characters that a name cannot hold become dashes.
pub fn app_name(text: &str) -> String {
    let dash = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let dashed: String = text.chars().map(dash).take(63).collect();
    Some(dashed.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("app").into()
}

#[cfg(test)]
mod file_tests {
    use super::*;

    #[test]
    fn files_stay_in_their_folder_and_apart() {
        let mut import = Import::default();
        let names = ["a/../b", "a/../B", ".gitignore"].map(|name| import.add_private_file(name, "x"));
        assert_eq!(names, ["towline-secrets/a/_./b", "towline-secrets/a/_./2-B", "towline-secrets/_gitignore"]);
        let files = import.files();
        assert_eq!([&files[0].name, &files[4].name], ["towline-secrets/.gitignore", "towline.yaml"]);
    }
}
