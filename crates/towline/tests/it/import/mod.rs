//! `towline import` of manifests, namespaces and Helm releases.

mod files;
mod helm;
mod namespace;

use crate::harness::Scene;

const PASSWORD: &str = "hunter2-hunter2";

fn read(app: &Scene, name: &str) -> String {
    std::fs::read_to_string(app.dir().join(name)).unwrap()
}

/// All that `git add` would pick up of a folder.
fn seen_by_git(app: &Scene, folder: &str) -> String {
    app.run(&mut app.program("git", &["init", "-q"])).succeeds();
    let listed = app.program("git", &["ls-files", "--others", "--exclude-standard", folder]).output().unwrap();
    String::from_utf8(listed.stdout).unwrap().lines().map(|name| read(app, name)).collect()
}
