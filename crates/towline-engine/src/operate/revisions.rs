//! Stored revisions as they may be shown.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use towline_render::internal::{SecretFields, is_secret_object, spelling};
use towline_render::{Bundle, Diagnostic, Entry, Object, ObjectId, Secret, yaml};

use crate::object::each_scalar;
use crate::plan::unified;
use crate::record::{Deployed, Store};
use crate::report::{Action, Change, Error, HIDDEN, InputChange, mask_secret};

/// What changed from one revision to another. It holds no secret.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The revision that the diffs start from.
    pub from: u64,
    /// The one that they lead to.
    pub to: u64,
    /// Those that differ.
    pub inputs: Vec<InputChange>,
    /// The objects that differ, as they were declared.
    pub changes: Vec<Change>,
}

/// What any revision knows to be secret is hidden in each, since an earlier one may not have known.
struct Hiding<'a> {
    app: &'a Deployed,
    fields: BTreeMap<ObjectId, SecretFields>,
    inputs: BTreeSet<String>,
}

impl<'a> Hiding<'a> {
    async fn read<const N: usize>(app: &'a Deployed, numbers: [u64; N]) -> Result<(Self, Vec<Bundle>), Error> {
        let (store, mut bundles) = (Store::new(&app.api, &app.app), Vec::new());
        for number in numbers {
            let stored =
                Vec::from_iter(app.record.revisions.iter().map(|revision| revision.number.to_string())).join(", ");
            let unknown = Diagnostic::new(format!("the app has no revision {number}"))
                .hint(format!("its stored revisions are: {stored}"));
            bundles.push(store.read_bundle(app.record.revision(number).ok_or(unknown)?).await?);
        }
        let mut hiding = Self { app, fields: BTreeMap::new(), inputs: BTreeSet::new() };
        let later =
            app.record.revisions.iter().filter(|revision| !revision.lost && !numbers.contains(&revision.number));
        for revision in Vec::from_iter(later) {
            store.read_bundle(revision).await.iter().for_each(|bundle| hiding.learn(bundle));
        }
        bundles.iter().for_each(|bundle| hiding.learn(bundle));
        Ok((hiding, bundles))
    }

    fn learn(&mut self, bundle: &Bundle) {
        self.app.api.events.redactor.learn_app(bundle);
        self.inputs.extend(bundle.inputs.iter().filter(|(_, input)| input.secret).map(|(name, _)| name.clone()));
        for entry in bundle.entries.iter().filter(|entry| !entry.origin.secret_fields.is_empty()) {
            self.fields.entry(entry.object.id()).or_default().add(&entry.origin.secret_fields);
        }
    }

    /// All but the data of a Secret.
    fn hide(&self, object: &Object, placeholder: impl Fn(&Value) -> String) -> Value {
        let mut json = object.json().clone();
        self.fields
            .get(&object.id())
            .inspect(|fields| fields.each(&mut json, &mut |value| *value = placeholder(value).into()));
        if !is_secret_object(&json) {
            let sections = json
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(key, _)| !["apiVersion", "kind"].contains(&key.as_str()));
            for (_, section) in sections {
                each_scalar(section, &mut |value| {
                    if value
                        .as_str()
                        .is_some_and(|text| text != object.name() && self.app.api.events.redactor.finds(text))
                    {
                        *value = placeholder(value).into();
                    }
                });
            }
        }
        json
    }
}

/// It cannot be delivered: its secrets are replaced, and its checks are left out.
pub(crate) async fn read_hidden(app: &Deployed, number: u64) -> Result<Bundle, Error> {
    let (hiding, mut bundles) = Hiding::read(app, [number]).await?;
    let mut bundle = bundles.pop().unwrap_or_default();
    for object in bundle.entries.iter_mut().flat_map(|entry| entry.creation.iter_mut().chain([&mut entry.object])) {
        let mut json = hiding.hide(object, |_| HIDDEN.into());
        if is_secret_object(&json) {
            mask_secret(None, &mut json);
        }
        *object = Object::try_from(json)?;
    }
    for (_, input) in bundle.inputs.iter_mut().filter(|(name, _)| hiding.inputs.contains(*name)) {
        (input.value, input.secret) = (Secret::new(HIDDEN.into()), true);
    }
    (bundle.secrets, bundle.checks) = Default::default();
    Ok(bundle)
}

pub(crate) async fn compare(app: &Deployed, from: u64, to: u64) -> Result<Comparison, Error> {
    let (hiding, bundles) = Hiding::read(app, [from, to]).await?;
    let [before, after] = [0, 1].map(|index| &bundles[index]);
    let mut pairs: BTreeMap<_, [Option<&Entry>; 2]> = BTreeMap::new();
    for (side, bundle) in [before, after].into_iter().enumerate() {
        bundle
            .entries
            .iter()
            .filter(|entry| !entry.is_test())
            .for_each(|entry| pairs.entry(entry.key()).or_default()[side] = Some(entry));
    }
    // A keyed tag shows whether a hidden value changes, and nothing else about it.
    let placeholder = |value: &Value| format!("(hidden {:.6})", app.record.key.digest([value]).as_str());
    let change = |pair: &[Option<&Entry>; 2]| {
        let (entry, objects) =
            (pair[1].or(pair[0])?, pair.map(|entry| entry.map(|one| one.creation.as_ref().unwrap_or(&one.object))));
        if objects[0] == objects[1] {
            return None;
        }
        let [mut old, mut new] = objects.map(|object| object.map(|object| hiding.hide(object, placeholder)));
        if let Some(new) = new.as_mut().filter(|new| is_secret_object(new)) {
            mask_secret(old.as_mut(), new);
        }
        let (action, diff) = match (old, new) {
            (Some(old), Some(new)) => (Action::Update, unified(&yaml::to_string(&old), &yaml::to_string(&new))),
            (None, Some(new)) => {
                (Action::Create, yaml::to_string(&new).lines().flat_map(|line| ["+", line, "\n"]).collect())
            }
            (_, None) => (Action::Delete, String::new()),
        };
        let chart = entry.policy.release.as_ref().map(|release| release.name.clone());
        Some(Change { diff, chart, ..Change::new(&entry.object.id(), entry.origin.name.as_deref(), action) })
    };
    let input = |name: &String| {
        let values = [before, after].map(|bundle| bundle.inputs.get(name).map(|input| input.value.expose()));
        let shown = |value: &Value| app.api.events.redactor.scrub(&spelling(value));
        let [from, to] = values.map(|value| value.filter(|_| !hiding.inputs.contains(name)).map(shown));
        (values[0] != values[1]).then(|| InputChange { name: name.clone(), from, to })
    };
    let inputs =
        BTreeSet::from_iter(before.inputs.keys().chain(after.inputs.keys())).into_iter().filter_map(input).collect();
    Ok(Comparison { from, to, inputs, changes: pairs.values().filter_map(change).collect() })
}
