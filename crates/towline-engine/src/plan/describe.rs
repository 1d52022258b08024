//! What the history will say of a run.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::internal::spelling;
use towline_render::{InputOrigin, Role};

use super::read::Input;
use crate::object::{Key, Meta, kinds};
use crate::record::{KnownInput, Record};
use crate::report::{Description, Effect, ImageChange, InputChange, Promotion, masked};

const LONGEST_VALUE: usize = 100;
const LONGEST_MESSAGE: usize = 500;
const MOST_IMAGES: usize = 50;

#[derive(Clone)]
pub(crate) struct Described {
    pub about: Description,
    /// For the record, once the run has ended well.
    pub inputs: BTreeMap<String, KnownInput>,
}

fn cut(text: &str, length: usize) -> String {
    text.char_indices().nth(length).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

impl Described {
    /// Before the entries leave the bundle.
    pub(super) fn new(input: &Input<'_>, promoted_from: Option<Promotion>) -> Self {
        let Input { api, base, bundle, rules, options, .. } = input;
        let shown = |text: &str, length| cut(&api.events.redactor.scrub(text), length);
        let known = |(name, one): (&String, &towline_render::Input)| {
            let text = one.shown().map(|value| shown(&spelling(value), LONGEST_VALUE));
            (name.clone(), KnownInput { digest: base.key.digest([one.value.expose()]), text })
        };
        let inputs = if rules.declares_app { bundle.inputs.iter().map(known).collect() } else { base.inputs.clone() };
        let change = |(name, new): (&String, &KnownInput)| {
            let old = base.inputs.get(name);
            let is_secret = new.text.is_none() || old.is_some_and(|old| old.text.is_none());
            let [from, to] = [old, Some(new)].map(|one| one.and_then(|one| one.text.clone()).filter(|_| !is_secret));
            // What the record does not know yet is news only if somebody has given it.
            let is_given = bundle
                .inputs
                .get(name)
                .is_some_and(|one| !is_secret && matches!(one.origin, InputOrigin::Flag | InputOrigin::Promoted(_)));
            old.map_or(is_given, |old| old.digest != new.digest).then(|| InputChange { name: name.clone(), from, to })
        };
        let continued = base.current().filter(|_| rules.continues).map(|revision| &revision.about);
        let subject = options.checkout.as_ref().and_then(|checkout| checkout.subject.as_ref());
        let message = api.author.message.as_ref().or(subject).or(continued.and_then(|about| about.message.as_ref()));
        let about = Description {
            message: message.map(|text| shown(text, LONGEST_MESSAGE)),
            link: api.author.link.as_ref().map(|text| shown(text, LONGEST_MESSAGE)),
            version: version(input, &inputs).map(|text| shown(&text, LONGEST_VALUE)),
            images: Vec::new(),
            inputs: inputs.iter().filter_map(change).collect(),
            promoted_from: promoted_from.or(continued.and_then(|about| about.promoted_from.clone())),
        };
        Self { about, inputs }
    }

    pub(super) fn add_images(&mut self, effects: &[Effect]) {
        for change in effects.iter().flat_map(|effect| &effect.images) {
            let is_same = |known: &ImageChange| (&known.from, &known.to) == (&change.from, &change.to);
            if self.about.images.len() < MOST_IMAGES && !self.about.images.iter().any(is_same) {
                self.about.images.push(change.clone());
            }
        }
    }

    /// An input that has become secret must not stay in the lines of earlier revisions.
    pub(super) fn hide_secret_inputs(&self, record: &mut Record) {
        let is_secret = |name: &String| self.inputs.get(name).is_some_and(|input| input.text.is_none());
        let mut texts = Vec::from_iter(
            record.inputs.iter_mut().filter(|(name, _)| is_secret(name)).filter_map(|(_, one)| one.text.take()),
        );
        for change in record
            .revisions
            .iter_mut()
            .flat_map(|revision| &mut revision.about.inputs)
            .filter(|one| is_secret(&one.name))
        {
            texts.extend(change.from.take().into_iter().chain(change.to.take()));
        }
        for about in record.revisions.iter_mut().map(|revision| &mut revision.about) {
            let has_one = |text: &String| texts.iter().any(|secret| text.contains(secret));
            about.version.take_if(|version| has_one(version));
            about.images.retain(|change| !change.from.iter().chain([&change.to]).any(has_one));
        }
    }
}

/// Environments that run the same have the same.
fn version(
    Input { bundle, rules, base, options, .. }: &Input<'_>,
    inputs: &BTreeMap<String, KnownInput>,
) -> Option<String> {
    if !rules.declares_app {
        let earlier = base.current()?.about.version.as_ref().filter(|_| !rules.removes_on_request)?;
        return Some(format!("{}, in part", earlier.trim_end_matches(", in part")));
    }
    let mut images = BTreeSet::new();
    for entry in
        bundle.entries.iter().filter(|entry| entry.policy.role == Role::Own && kinds::is_workload(&entry.object.id()))
    {
        let fields = &entry.origin.secret_fields;
        let hidden = (!fields.is_empty()).then(|| masked(entry.object.json().clone(), fields));
        let template = kinds::pod_template(&entry.object.id(), hidden.as_ref().unwrap_or(entry.object.json()))?;
        images.extend(kinds::containers(template).map(|container| container["image"].text().to_owned()));
    }
    let travels = |(_, one): &(&String, &towline_render::Input)| {
        one.remember && !matches!(one.origin, InputOrigin::Environment(_))
    };
    let remembered =
        bundle.inputs.iter().filter(travels).filter_map(|(name, _)| Some((name, inputs.get(name)?.text.as_ref()?)));
    let tag = |image: &'_ String| Some(image.split('@').next()?.rsplit('/').next()?.split_once(':')?.1.to_owned());
    let tags = Vec::from_iter(BTreeSet::from_iter(images.iter().filter_map(tag)));
    let name = match (&Vec::from_iter(remembered)[..], &tags[..]) {
        ([(_, value)], _) => (*value).clone(),
        ([], []) => String::new(),
        ([], [_] | [_, _]) => tags.join(", "),
        ([], _) => format!("{} tags {:.7}", tags.len(), Key::public().digest([&Value::from(tags.clone())]).as_str()),
        (several, _) => Vec::from_iter(several.iter().map(|(name, value)| format!("{name}={value}"))).join(" "),
    };
    let digests =
        Vec::from_iter(BTreeSet::from_iter(images.iter().filter_map(|image| Some(image.split_once("@sha256:")?.1))));
    let version = match digests[..] {
        [] => name,
        [digest] => format!("{name}@{digest:.7}"),
        _ => format!("{name}@{:.7}", Key::public().digest([&Value::from(digests)]).as_str()),
    };
    let is_whole =
        options.targets.is_empty() || base.current().is_some_and(|one| one.about.version.as_ref() == Some(&version));
    (!version.is_empty()).then(|| if is_whole { version } else { format!("{version}, in part") })
}
