//! Which files an app is made from, so that a caller can tell whether one commit holds them all.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

thread_local! {
    static READ: RefCell<Option<BTreeSet<PathBuf>>> = const { RefCell::new(None) };
}

/// Also returns the files and folders that `work` has noted.
pub(crate) fn during<T>(work: impl FnOnce() -> T) -> (T, BTreeSet<PathBuf>) {
    let outer = READ.replace(Some(BTreeSet::new()));
    let result = work();
    (result, READ.replace(outer).unwrap_or_default())
}

/// Notes nothing for a file of secrets, which belongs in no commit.
pub(crate) fn unless_secret<T>(is_secret: bool, work: impl FnOnce() -> T) -> T {
    if is_secret { during(work).0 } else { work() }
}

pub(crate) fn note(path: &Path) {
    READ.with_borrow_mut(|read| read.as_mut().map(|read| read.insert(path.into())));
}
