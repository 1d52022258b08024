//! The `images` key and `--image`: other names, tags or digests for the containers of any object.

use serde_json::Value;

use crate::description::decode::{Named, Or};
use crate::description::keys::ImageChange;
use crate::problems::{Problems, suggest};
use crate::yaml::Mark;
use crate::{Diagnostic, Entry, Object, kinds};

/// An image, or those of its parts that are to change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Parts<'a> {
    name: Option<&'a str>,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

struct Rule<'a> {
    from: &'a str,
    to: Parts<'a>,
    /// `None` for a flag.
    mark: Option<&'a Mark>,
    has_matched: bool,
}

impl<'a> Parts<'a> {
    fn of(image: &'a str) -> Self {
        let (rest, digest) = image.split_once('@').map_or((image, None), |(rest, digest)| (rest, Some(digest)));
        // A colon with a slash after it starts a port, and no tag.
        let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((rest, None), |(name, tag)| (name, Some(tag)));
        Self { name: Some(name), tag, digest }
    }

    /// A single word is a tag, since that is what changes most often.
    fn of_change(text: &'a str) -> Self {
        match Self::of(text) {
            Self { name: Some("sha256" | "sha512"), digest: None, .. } => {
                Self { digest: Some(text), ..Self::default() }
            }
            Self { name: Some(""), tag: None, digest: digest @ Some(_) } => Self { digest, ..Self::default() },
            Self { name: Some(word), tag: None, digest } if !word.contains('/') => {
                Self { name: None, tag: Some(word), digest }
            }
            whole => whole,
        }
    }

    fn is_valid(self) -> bool {
        let only = |text: &str, others: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let is_digest = |text: &str| text.split_once(':').is_some_and(|(kind, sum)| only(kind, "") && only(sum, ""));
        self != Self::default()
            && self.name.is_none_or(|name| only(name, "._-/:[]") && Self::of(name).tag.is_none())
            && self.tag.is_none_or(|tag| only(tag, "._-") && tag.len() <= 128)
            && self.digest.is_none_or(is_digest)
    }

    fn matches(self, image: Parts<'_>) -> bool {
        self.name == image.name
            && self.tag.is_none_or(|tag| image.tag == Some(tag))
            && self.digest.is_none_or(|digest| image.digest == Some(digest))
    }

    /// An old digest would win over a new tag, and an old tag would misname a new digest.
    fn over(self, old: Self) -> Self {
        let version = if self.tag.or(self.digest).is_some() { self } else { old };
        Self { name: self.name.or(old.name), ..version }
    }

    fn text(self) -> String {
        let part = |sign, part: Option<&str>| part.map(|part| format!("{sign}{part}")).unwrap_or_default();
        part("", self.name) + &part(":", self.tag) + &part("@", self.digest)
    }
}

impl Rule<'_> {
    fn error(&self, what: &str) -> Diagnostic {
        let from = self.from.escape_debug();
        match self.mark {
            Some(mark) => mark.error(format!("`{from}` in `images` {what}")),
            None => Diagnostic::new(format!("`{from}` in --image {what}")),
        }
    }
}

/// A flag comes after the keys, and may name an image as it was before them or after.
pub(super) fn replace(
    keys: &Named<Or<String, ImageChange>>,
    flags: &[(String, String)],
    entries: &mut [Entry],
    problems: &mut Problems,
) {
    let of_keys = keys.iter().map(|(from, keys)| {
        let to = match &keys.value {
            Or::Short(text) => Parts::of_change(text),
            Or::Full(ImageChange { name, tag, digest }) => {
                Parts { name: name.as_deref(), tag: tag.as_deref(), digest: digest.as_deref() }
            }
        };
        (from, to, Some(&keys.mark))
    });
    let rules = of_keys.chain(flags.iter().map(|(from, to)| (from, Parts::of_change(to), None)));
    let mut rules = Vec::from_iter(rules.map(|(from, to, mark)| Rule { from, to, mark, has_matched: false }));
    if rules.is_empty() {
        return;
    }
    for rule in rules.iter().filter(|rule| !rule.to.is_valid()) {
        let hint = "give a tag such as 1.2, a digest such as sha256:…, or a whole image such as example.com/web:1.2";
        problems.error(rule.error("has no valid new image").hint(hint));
    }
    let mut names = std::collections::BTreeSet::new();
    let objects = entries.iter_mut().flat_map(|entry| entry.creation.iter_mut().chain([&mut entry.object]));
    for object in objects.filter(|object| object.kind() != "CustomResourceDefinition") {
        let mut json = object.json().clone();
        each_image(&mut json, &mut |image| {
            let (old, mut new) = (Parts::of(image), None);
            names.extend(old.name.map(String::from));
            for rule in &mut rules {
                let from = Parts::of(rule.from);
                if from.matches(old) || (rule.mark.is_none() && new.is_some_and(|new| from.matches(new))) {
                    (new, rule.has_matched) = (Some(rule.to.over(new.unwrap_or(old))), true);
                }
            }
            new.map(Parts::text)
        });
        if json != *object.json()
            && let Some(changed) = problems.take(Object::try_from(json))
        {
            *object = changed;
        }
    }
    for rule in rules.iter().filter(|rule| !rule.has_matched) {
        problems.error(rule.error("matches no image").hint(suggest(rule.from, &names)));
    }
}

/// Custom resources have their pod templates in places of their own, so lists of containers are looked for anywhere.
fn each_image(value: &mut Value, change: &mut impl FnMut(&str) -> Option<String>) {
    value.as_array_mut().into_iter().flatten().for_each(|item| each_image(item, change));
    for (key, child) in value.as_object_mut().into_iter().flatten() {
        match child.as_array_mut().filter(|_| kinds::CONTAINER_LISTS.contains(&key.as_str())) {
            Some(containers) => {
                for image in containers.iter_mut().filter_map(|container| container.get_mut("image")) {
                    image.as_str().and_then(&mut *change).into_iter().for_each(|new| *image = new.into());
                }
            }
            None => each_image(child, change),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_replaces_only_the_parts_that_it_names() {
        for (change, expected) in [
            ("2", "host:5000/web:2"),
            ("sha256:bb", "host:5000/web@sha256:bb"),
            ("@sha256:bb", "host:5000/web@sha256:bb"),
            ("2@sha256:bb", "host:5000/web:2@sha256:bb"),
            ("mirror:443/web", "mirror:443/web:1@sha256:aa"),
            ("nginx:2", "nginx:2"),
        ] {
            assert!(Parts::of_change(change).is_valid(), "{change}");
            assert_eq!(Parts::of_change(change).over(Parts::of("host:5000/web:1@sha256:aa")).text(), expected);
        }
        for change in ["", "web:", ":2", "2@", "a b", "2@bb", "1.0+build"] {
            assert!(!Parts::of_change(change).is_valid(), "{change}");
        }
    }
}
