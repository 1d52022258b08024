//! The names of files: that of a description, and that of an object which is written out.

use std::collections::HashSet;

use crate::ObjectId;

/// What a description may be called, the usual name first.
pub const FILE_NAMES: [&str; 2] = ["towline.yaml", "towline.yml"];

const LONGEST_STEM: usize = 200;

/// Names such as `deployment-web.yaml` that are safe and distinct on every file system.
pub fn file_names(ids: impl Iterator<Item = ObjectId>) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |id: ObjectId| {
        let namespace = id.namespace.map(|namespace| format!("_{namespace}")).unwrap_or_default();
        let safe = |c: char| if c.is_ascii_alphanumeric() || "._".contains(c) { c.to_ascii_lowercase() } else { '-' };
        let stem: String = format!("{}-{}{namespace}", id.kind, id.name).chars().map(safe).take(LONGEST_STEM).collect();
        let stem = stem.trim_start_matches(['.', '_', '-']);
        let mut candidates = [format!("{stem}.yaml")].into_iter().chain((2..).map(|n| format!("{stem}_{n}.yaml")));
        candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    ids.map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_stay_in_the_folder_and_differ_in_more_than_case() {
        let ids = [("Role", "../../x"), ("Role", "a:B"), ("Role", "a:b"), ("../..", "c")];
        let names = file_names(ids.into_iter().map(|(kind, name)| ObjectId::new("", kind, None, name)));
        assert_eq!(names, ["role-..-..-x.yaml", "role-a-b.yaml", "role-a-b_2.yaml", "c.yaml"]);
    }
}
