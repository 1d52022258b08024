//! Which imports suit a folder.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use crate::manifest::is_kustomization;
use crate::yaml::has_yaml_extension;

const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];
/// Enough for `deploy/overlays/production`, without searching a whole source tree.
const DEPTH: usize = 3;
const NOT_THE_USERS: [&str; 3] = ["node_modules", "target", "vendor"];
/// How much of a file is read to tell a manifest.
const HEAD_BYTES: u64 = 16 << 10;

/// Something in a folder that can be imported.
#[derive(Debug, PartialEq, Eq)]
pub enum Offer {
    /// A Compose file.
    Compose(PathBuf),
    /// Files or folders of manifests that belong together, or one kustomize folder.
    Manifests(Vec<PathBuf>),
    /// A Helm chart, of which a release may be running.
    Chart(PathBuf),
}

/// What is in the folder and a little below it. What cannot be read is not offered.
pub fn offers(folder: &Path) -> Vec<Offer> {
    let compose = COMPOSE_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file());
    let mut found = Vec::from_iter(compose.map(Offer::Compose));
    search(folder, 0, &mut found);
    found
}

fn search(folder: &Path, depth: usize, found: &mut Vec<Offer>) {
    if folder.join("Chart.yaml").is_file() {
        return found.push(Offer::Chart(folder.into()));
    }
    if is_kustomization(folder) {
        return found.push(Offer::Manifests(vec![folder.into()]));
    }
    let is_searched = |name: &str| !name.starts_with('.') && !NOT_THE_USERS.contains(&name);
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        entries.filter(|entry| is_searched(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    paths.sort();
    let manifests: Vec<_> = paths.iter().filter(|path| is_manifest(path)).cloned().collect();
    match (manifests.is_empty(), depth) {
        (true, _) => {}
        // The top folder holds much else, so its files are named one by one.
        (false, 0) => found.push(Offer::Manifests(manifests)),
        (false, _) => return found.push(Offer::Manifests(vec![folder.into()])),
    }
    paths.iter().filter(|path| depth < DEPTH && path.is_dir()).for_each(|path| search(path, depth + 1, found));
}

fn is_manifest(path: &Path) -> bool {
    let mut head = Vec::new();
    let mut read = || std::fs::File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head);
    let is_read = has_yaml_extension(path) && path.is_file() && read().is_ok();
    let head = String::from_utf8_lossy(&head);
    is_read && ["apiVersion:", "kind:"].iter().all(|key| head.lines().any(|line| line.starts_with(key)))
}

/// A path as one word of a command to paste.
pub fn shell_word(path: &Path) -> String {
    shell_escape::escape(path.to_string_lossy()).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Project;

    #[test]
    fn each_kind_of_input_is_found_once() {
        let object = "apiVersion: v1\nkind: Service\n";
        let project = Project::new(&[
            ("compose.yaml", "services: {}"),
            ("web.yaml", object),
            ("chart/Chart.yaml", ""),
            ("chart/templates/a.yaml", object),
            ("deploy/k8s/a.yaml", object),
            ("deploy/k8s/more/b.yaml", object),
            ("node_modules/a.yaml", object),
        ]);
        let at = |name| project.0.path().join(name);
        let manifests = |name| Offer::Manifests(vec![at(name)]);
        let expected = [
            Offer::Compose(at("compose.yaml")),
            manifests("web.yaml"),
            Offer::Chart(at("chart")),
            manifests("deploy/k8s"),
        ];
        assert_eq!(offers(project.0.path()), expected);
    }
}
