//! The plain manifests that a description lists.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::load::Files;
use crate::budget::{self, Cost};
use crate::description::decode::{At, Or};
use crate::description::existing::FactLookup;
use crate::description::keys::{Description, Manifests};
use crate::generate::Draft;
use crate::manifest::{self, Listing, Manifest};
use crate::problems::{Problems, suggest};
use crate::transform::Subject;
use crate::yaml::Source;
use crate::{Diagnostic, FileWithoutObjects, Need, Place};

/// Read once, however often the app is rendered.
pub(super) type Imports = HashMap<PathBuf, Listing>;

fn listed(description: &Description, problems: &mut Problems) -> Vec<(PathBuf, At<String>, Manifests)> {
    let mut listed = Vec::new();
    for entry in description.manifests.iter().filter(|entry| entry.is_valid) {
        let keys = match &entry.value {
            Or::Short(path) => Manifests {
                path: Some(At { value: path.clone(), mark: entry.mark.clone(), is_valid: true }),
                ..Manifests::default()
            },
            Or::Full(keys) => keys.clone(),
        };
        match keys.path.clone() {
            _ if keys.enabled == Some(false) => {}
            Some(path) => listed.push((path.mark.folder().join(&path.value), path, keys)),
            None => problems.error(entry.mark.error("`path` is missing").hint("add it, like `path: k8s/`")),
        }
    }
    listed
}

fn read_one(path: &std::path::Path, written: &At<String>, problems: &mut Problems) -> Listing {
    let known = problems.errors.len();
    let manifests = manifest::from_path(path, problems);
    problems.errors[known..].iter_mut().for_each(|error| *error = written.mark.locate(error.clone()));
    manifests
}

/// `None` until kustomize has been run on the folder.
fn built(folder: &std::path::Path, lookup: &mut FactLookup, problems: &mut Problems) -> Option<Vec<Manifest>> {
    crate::files_read::note(folder);
    let name = format!("the output of kustomization {}", folder.display());
    let Some(text) = lookup.facts.kustomizations.get(folder) else {
        problems.error(Diagnostic::without_cluster(&name));
        lookup.needs.push(Need::Kustomization(folder.into()));
        return None;
    };
    if text.trim().is_empty() {
        problems.error(Diagnostic::new(format!("{name} holds no objects")).hint("check its `resources`"));
    }
    budget::spend_at(Cost::text(text), || Some(Place::new(&name, 0, 0))).ok()?;
    let source = problems.take(Source::decode(&name, text.as_bytes()))?;
    Some(manifest::from_source(&source, problems))
}

pub(super) fn read(description: &Description, problems: &mut Problems) -> Imports {
    let listed = listed(description, problems);
    let plain = listed.into_iter().filter(|(path, ..)| !manifest::is_kustomization(path));
    let mut imports = Imports::new();
    for (path, written, _) in plain {
        imports.entry(path).or_insert_with_key(|path| read_one(path, &written, problems));
    }
    imports
}

pub(super) fn drafts(
    given: &Files,
    imports: &Imports,
    description: &Description,
    (home, lookup): (&str, &mut FactLookup),
    problems: &mut Problems,
) -> (Vec<Draft>, Vec<FileWithoutObjects>) {
    let draft = |manifest: Manifest, name| Draft {
        generated: false,
        file: manifest.file,
        ..Draft::new(manifest.object.into_json(), name, &manifest.mark)
    };
    let mut without_objects = given.manifests.without_objects.clone();
    let mut drafts: Vec<_> =
        given.manifests.unpack(problems).into_iter().map(|manifest| draft(manifest, None)).collect();
    for folder in &given.kustomizations {
        drafts.extend(built(folder, lookup, problems).into_iter().flatten().map(|manifest| draft(manifest, None)));
    }
    let listed = listed(description, problems);
    let mut used = HashSet::new();
    for (path, written, keys) in &listed {
        // Reading has paid for one copy.
        let again = imports.get(path).filter(|_| !used.insert(path)).into_iter().flat_map(|listing| &listing.objects);
        let again = again.filter_map(|manifest| manifest.unpack(problems));
        if budget::spend(again.map(|manifest| Cost::of(manifest.object.json())).sum(), &written.mark).is_err() {
            break;
        }
        let manifests = match manifest::is_kustomization(path) {
            true => built(path, lookup, problems),
            false => {
                let listing = imports.get(path).cloned().unwrap_or_else(|| read_one(path, written, problems));
                without_objects.extend_from_slice(&listing.without_objects);
                Some(listing.unpack(problems))
            }
        };
        let Some(mut manifests) = manifests else { continue };
        let namespace = keys.namespace.as_deref().map(String::as_str);
        manifests
            .iter_mut()
            .filter(|manifest| manifest.object.namespace().is_none())
            .for_each(|manifest| manifest.object.set_namespace(namespace));
        let tests = Cost::values(keys.pick.len() + keys.drop.len()).visited();
        let needs: Cost = keys.needs.iter().map(|need| Cost::text(need)).sum();
        if budget::spend((tests + needs) * manifests.len(), &written.mark).is_err() {
            break;
        }
        let is = |manifest: &Manifest, choice: &At<_>| Subject { object: manifest.object.json(), home }.is(choice);
        for choice in keys
            .pick
            .iter()
            .chain(keys.drop.iter())
            .filter(|choice| !manifests.iter().any(|manifest| is(manifest, choice)))
        {
            let hint = suggest("", manifests.iter().map(|manifest| manifest.object.id().to_string()));
            problems.error(choice.mark.error(format!("no object in {} matches this", path.display())).hint(hint));
        }
        manifests.retain(|manifest| keys.pick.is_empty() || keys.pick.iter().any(|choice| is(manifest, choice)));
        manifests.retain(|manifest| !keys.drop.iter().any(|choice| is(manifest, choice)));
        let name = keys.name.as_deref().map(String::as_str);
        drafts.extend(
            manifests.into_iter().map(|manifest| Draft { needs: keys.needs.0.clone(), ..draft(manifest, name) }),
        );
    }
    (drafts, without_objects)
}
