//! Moves what several workloads share into templates.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use crate::import::{Tree, escape};

/// These are shared whole or not at all. In most, the order of entries reaches the pod, and a merge would change it.
const WHOLE: [&str; 9] = ["env", "ports", "mounts", "storage", "init", "sidecars", "files", "selector", "autoscale"];
/// In characters: the least that a template must take out of each workload, and out of the file.
const LEAST_SIZE: usize = 50;
const LEAST_SAVING: usize = 150;

/// A key of a workload, or one key below that, with the workloads that have this value there.
struct Setting {
    path: Vec<String>,
    value: Tree,
    size: usize,
    users: BTreeSet<usize>,
}

pub(super) fn with_templates(description: &Tree) -> Tree {
    let mut workloads: Vec<_> = description
        .get("workloads")
        .into_iter()
        .flat_map(Tree::entries)
        .map(|(name, keys)| (name.clone(), keys.clone()))
        .collect();
    let (mut settings, mut result) = (shared_settings(&workloads), description.clone());
    let mut parents = vec![Vec::new(); workloads.len()];
    while let Some(users) = best_group(&settings) {
        let mut template = Tree::default();
        let shared: Vec<_> = settings.iter().filter(|one| one.users.is_superset(&users)).collect();
        for Setting { path, value, .. } in &shared {
            *path.iter().fold(&mut template, |tree, key| tree.at(key)) = value.clone();
            users.iter().for_each(|user| remove(&mut workloads[*user].1, path));
        }
        // This also retires the other spelling of each.
        let paths: BTreeSet<_> = shared.into_iter().map(|one| one.path.clone()).collect();
        settings.iter_mut().filter(|one| paths.contains(&one.path)).for_each(|one| one.users = &one.users - &users);
        let names: Vec<_> = workloads.iter().map(|(name, _)| name.as_str()).collect();
        let name = name_for(&template, (&names, &users), result.at("templates"));
        users.iter().for_each(|user| parents[*user].push(name.clone()));
        result.at("templates").set(&name, template);
    }
    for ((name, keys), parents) in workloads.into_iter().zip(parents) {
        result.at("workloads").set(&name, keys.with("extends", parents));
    }
    result
}

fn shared_settings(workloads: &[(String, Tree)]) -> Vec<Setting> {
    let mut all = IndexMap::new();
    for (index, (name, keys)) in workloads.iter().enumerate() {
        // A reader looks for the kind in the workload itself.
        for (key, value) in keys.entries().filter(|(key, _)| *key != "kind") {
            let parts: Vec<_> = match value.entries().next() {
                Some(_) if !WHOLE.contains(&key.as_str()) => {
                    value.entries().map(|(inner, value)| (vec![key.clone(), inner.clone()], value)).collect()
                }
                _ => vec![(vec![key.clone()], value)],
            };
            for (path, value) in parts {
                // Both spellings are on offer, since `app: web` may be the workload's name or the app's.
                for value in [by_own_name(value, name, key == "image"), value.clone()] {
                    let text = value.to_plain_yaml();
                    let size = text.len() + path.last().map_or(0, String::len);
                    let setting = || Setting { path: path.clone(), value, size, users: BTreeSet::new() };
                    all.entry((path.clone(), text)).or_insert_with(setting).users.insert(index);
                }
            }
        }
    }
    all.into_values().filter(|setting| setting.users.len() > 1).collect()
}

/// The most workloads that are worth one more template. Wide ones come first, so that no value is in two of them.
fn best_group(settings: &[Setting]) -> Option<BTreeSet<usize>> {
    let mut sizes = HashMap::<_, usize>::new();
    settings.iter().filter(|one| one.users.len() > 1).for_each(|one| *sizes.entry(&one.users).or_default() += one.size);
    let shared = |group: &BTreeSet<usize>| -> usize {
        sizes.iter().filter(|(users, _)| users.is_superset(group)).map(|(_, size)| size).sum()
    };
    let groups = sizes.keys().map(|group| (group.len(), shared(group), *group));
    let best = groups.filter(|(count, size, _)| *size >= LEAST_SIZE && size * (count - 1) >= LEAST_SAVING).max()?;
    Some(best.2.clone())
}

fn by_own_name(value: &Tree, name: &str, is_image: bool) -> Tree {
    const OWN: &str = "${self.name}";
    match value {
        Tree::Scalar(text) if text == name => Tree::References(OWN.into()),
        Tree::Scalar(text) if is_image => match text.as_str().and_then(|text| text.rsplit_once(&format!("/{name}:"))) {
            Some((registry, tag)) => Tree::References(format!("{}/{OWN}:{}", escape(registry), escape(tag))),
            None => value.clone(),
        },
        Tree::List(items) => Tree::list(items.iter().map(|item| by_own_name(item, name, false))),
        Tree::Map(map) => map.iter().map(|(key, item)| (key, by_own_name(item, name, false))).collect(),
        _ => value.clone(),
    }
}

fn remove(keys: &mut Tree, path: &[String]) {
    if let [key, inner] = path {
        keys.at(key).remove(inner);
    }
    if let Some(key) = path.first().filter(|key| path.len() == 1 || keys.get(key).is_some_and(Tree::is_empty)) {
        keys.remove(key);
    }
}

/// `base` for one that all use. Otherwise a word that only its users have in their names, or else its largest key.
fn name_for(template: &Tree, (names, users): (&[&str], &BTreeSet<usize>), known: &Tree) -> String {
    let has = |index: usize, word: &str| names[index].split('-').any(|own| own == word);
    let mut words = users.iter().take(1).flat_map(|user| names[*user].split('-'));
    let word = words.find(|word| (0..names.len()).all(|index| has(index, word) == users.contains(&index)));
    let largest = template.entries().max_by_key(|(_, value)| value.to_plain_yaml().len()).map(|(key, _)| key.as_str());
    let stem = word.or(largest).filter(|_| users.len() < names.len()).unwrap_or("base");
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    [stem.to_owned()].into_iter().chain(numbered).find(|name| known.get(name).is_none()).unwrap_or_default()
}
