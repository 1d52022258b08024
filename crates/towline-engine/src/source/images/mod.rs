//! Pins images to the digests that their tags have now.

mod credentials;
mod http;
mod reference;
mod registry;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::StreamExt as _;
use serde_json::Value;
use towline_render::{Bundle, Diagnostic, Object, Place};

use self::registry::Registries;
use crate::cluster::Digests;
use crate::object::kinds;
use crate::report::Error;

const AT_ONCE: usize = 16;

/// Adds its digest to each image that the app's settings ask it for. The tag stays, for people to read.
pub(crate) async fn pin(bundle: &mut Bundle, known: &Digests) -> Result<(), Error> {
    let patterns = &bundle.settings.pin_images;
    if patterns.is_empty() {
        return Ok(());
    }
    let (mut places, mut unused) = (BTreeMap::new(), patterns.clone());
    for entry in &bundle.entries {
        for (_, image) in entry.creation.iter().chain([&entry.object]).flat_map(images) {
            unused.retain(|pattern| !matches(pattern, &image));
            if !image.contains('@') && patterns.iter().any(|pattern| matches(pattern, &image)) {
                places.entry(image).or_insert_with(|| entry.origin.place.clone());
            }
        }
    }
    let unmatched = unused.iter().filter(|pattern| *pattern != "*").map(|pattern| {
        Diagnostic::new(format!("`{}` in `pinImages` matches no image", pattern.escape_debug()))
            .hint("write it as the containers do, with or without the tag, or leave it out of this environment")
    });
    Error::unless_any(unmatched.collect())?;
    // Held throughout, so that of several environments only the first asks for a tag.
    let mut digests = known.lock().await;
    let wanted = Vec::from_iter(places.keys().cloned());
    places.retain(|image, _| !digests.contains_key(image));
    if !places.is_empty() {
        resolve(places, &mut digests).await?;
    }
    set_digests(bundle, |image| digests.get(image).filter(|_| wanted.contains(image)).cloned())
}

async fn resolve(places: BTreeMap<String, Option<Place>>, digests: &mut HashMap<String, String>) -> Result<(), Error> {
    let registries = &Registries::new()?;
    let mut lookups = futures::stream::iter(places)
        .map(|(image, place)| async move { (registries.digest(&image).await, image, place) })
        .buffered(AT_ONCE);
    let mut problems = Vec::new();
    while let Some((digest, image, place)) = lookups.next().await {
        match digest {
            Ok(digest) => _ = digests.insert(image, digest),
            Err(mut error) => {
                error.message = format!("image {image} cannot be pinned: {}", error.message);
                problems.push(error.at(place));
            }
        }
    }
    Error::unless_any(problems)
}

/// Every image that the app's containers name, but for those of the charts' tests.
pub(crate) fn all_images(bundle: &Bundle) -> BTreeSet<String> {
    let entries = bundle.entries.iter().filter(|entry| !entry.is_test());
    let objects = entries.flat_map(|entry| entry.creation.iter().chain([&entry.object]));
    objects.flat_map(images).map(|(_, image)| image).collect()
}

pub(super) fn set_digests(bundle: &mut Bundle, digest: impl Fn(&String) -> Option<String>) -> Result<(), Error> {
    for object in bundle.entries.iter_mut().flat_map(|entry| entry.creation.iter_mut().chain([&mut entry.object])) {
        for (pointer, image) in images(object) {
            let mut json = object.json().clone();
            if let Some((slot, digest)) = json.pointer_mut(&pointer).zip(digest(&image)) {
                *slot = format!("{image}@{digest}").into();
                *object = Object::try_from(json)?;
            }
        }
    }
    Ok(())
}

fn matches(pattern: &str, image: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(stem) => image.starts_with(stem),
        // A colon with a slash after it starts a port, and no tag.
        None => image
            .strip_prefix(pattern)
            .is_some_and(|rest| rest.is_empty() || (rest.starts_with([':', '@']) && !rest.contains('/'))),
    }
}

/// Each container's image, with the pointer to it.
fn images(object: &Object) -> Vec<(String, String)> {
    let Some(keys) = kinds::template_keys(&object.id()) else { return Vec::new() };
    let template: String = keys.iter().map(|key| format!("/{key}")).collect();
    let mut found = Vec::new();
    for list in ["initContainers", "containers"].map(|list| format!("{template}/spec/{list}")) {
        let containers = object.json().pointer(&list).and_then(Value::as_array).into_iter().flatten().enumerate();
        let image = |(index, container): (usize, &Value)| {
            Some((format!("{list}/{index}/image"), container["image"].as_str()?.into()))
        };
        found.extend(containers.filter_map(image));
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_matches_every_tag_and_a_star_any_rest() {
        for (pattern, image, expected) in [
            ("example.com/web", "example.com/web:1", true),
            ("example.com/web:1", "example.com/web:1", true),
            ("example.com/*", "example.com/a/b:1", true),
            ("example.com/web", "example.com/webhook:1", false),
            ("example.com/web:1", "example.com/web:10", false),
            ("localhost", "localhost:5000/web", false),
        ] {
            assert_eq!(super::matches(pattern, image), expected, "{pattern} {image}");
        }
    }
}
