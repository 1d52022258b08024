//! Finds the fields of a chart's output that depend on a secret, however the templates have changed it.
//!
//! The chart is rendered again with stand-ins for its secret values, and every field that differs depends on one.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use towline_render::internal::{
    ChartSecrets, Probe, SHORTEST, SecretFields, Suspects, Swap, is_secret_object, scramble, secret_data,
};
use towline_render::{ChartOutput, ChartRequest, Secret};

use super::helm::{Helm, Template};
use super::live::identity;
use super::notes;
use super::rendered::Rendered;

/// How many renders may be refused before all of the chart is hidden.
const REFUSALS: usize = 24;

pub(super) struct Tracer<'a> {
    helm: &'a Helm,
    template: &'a Template<'a>,
    /// As they were rendered, before any took a live value.
    objects: &'a [Value],
    fields: Vec<SecretFields>,
    found: ChartSecrets,
    notes: Vec<String>,
}

impl<'a> Tracer<'a> {
    pub fn new(helm: &'a Helm, template: &'a Template<'a>, Rendered { objects, notes, .. }: &'a Rendered) -> Self {
        let fields = vec![SecretFields::default(); objects.len()];
        Self { helm, template, objects, fields, found: ChartSecrets::default(), notes: notes.clone() }
    }

    /// Follows the values that the chart was given. It takes no render if none is secret.
    pub async fn follow_values(&mut self) {
        let swaps = &self.template.request.swaps;
        let mut texts: Vec<_> = swaps.texts.iter().collect();
        let known: BTreeSet<_> = texts.iter().map(|swap| &swap.pointer).collect();
        self.found.inputs = self.inputs_in_secrets().await;
        texts.extend(self.swaps_of(&self.found.inputs).filter(|swap| !known.contains(&swap.pointer)));
        self.found.examined = texts.iter().map(|swap| swap.pointer.clone()).collect();
        self.follow_texts(texts).await;
        if let Some(others) = self.render(&swaps.flags.iter().collect::<Vec<_>>()).await {
            self.compare(&others, Probe::Flags);
        }
    }

    fn swaps_of(&self, inputs: &BTreeSet<String>) -> impl Iterator<Item = &'a Swap> {
        let all = self.template.request.swaps.suspects.iter();
        all.filter(|(_, suspects)| suspects.iter().any(|one| inputs.contains(&one.input))).map(|(swap, _)| swap)
    }

    async fn inputs_in_secrets(&self) -> BTreeSet<String> {
        let suspects = Suspects::for_chart(self.template.request.swaps.suspects.iter().flat_map(|(_, all)| all));
        let suspected = Vec::from_iter(suspects.in_secrets(self.objects));
        let (mut open, mut found, mut refusals) = (vec![&suspected[..]], BTreeSet::new(), 0);
        while let Some(some) = open.pop().filter(|some| !some.is_empty()) {
            let others = self.render(&self.swaps_of(&some.iter().cloned().collect()).collect::<Vec<_>>()).await;
            refusals += usize::from(others.is_none());
            match others {
                Some(Rendered { objects: others, .. }) => {
                    found
                        .extend(&suspects.confirmed(self.objects, &others) - &suspects.in_names(self.objects, &others));
                }
                None if some.len() == 1 || refusals > REFUSALS => found.extend(some.iter().cloned()),
                None => open.extend(some.chunks(some.len().div_ceil(2))),
            }
        }
        found
    }

    /// A chart may refuse a stand-in, as where it expects one of a few words. That value is then found by halving, and
    /// left to the chart's default.
    async fn follow_texts(&mut self, swaps: Vec<&Swap>) {
        let (mut open, mut refusals) = (vec![&swaps[..]], 0);
        while let Some(some) = open.pop().filter(|some| !some.is_empty()) {
            let mut others = self.render(some).await;
            refusals += usize::from(others.is_none());
            if let (None, [swap]) = (&others, some) {
                others = self.render(&[&Swap { stand_in: Value::Null, ..Swap::clone(swap) }]).await;
            }
            match others {
                Some(others) => self.compare(&others, Probe::Texts),
                None if some.len() == 1 || refusals > REFUSALS => {
                    return self.compare(&Rendered::default(), Probe::Texts);
                }
                None => open.extend(some.chunks(some.len().div_ceil(2))),
            }
        }
    }

    /// Follows what the chart has read from the cluster's Secrets, by a render in which `lookup` finds nothing.
    pub async fn follow_lookups(&mut self) {
        // A chart may refuse to render an upgrade without its passwords.
        let install = Template { is_upgrade: false, ..self.template.clone() };
        let others = match self.template.try_render(&Helm::Offline).await {
            None if self.template.is_upgrade => install.try_render(&Helm::Offline).await,
            others => others,
        };
        self.compare(&others.unwrap_or_default(), Probe::Texts);
    }

    /// Follows the passwords that the chart makes up for its Secrets. `second` is another render of the same values.
    pub fn follow_random_values(&mut self, second: &Rendered) {
        let data =
            |objects: &[Value]| objects.iter().flat_map(secret_data).map(|(_, text)| text).collect::<BTreeSet<_>>();
        if data(self.objects) != data(&second.objects) {
            self.compare(second, Probe::Texts);
        }
    }

    /// `None` if there is nothing to swap, or the chart refuses.
    async fn render(&self, swaps: &[&Swap]) -> Option<Rendered> {
        let mut values = swaps.first().map(|_| self.template.request.values.expose().clone())?;
        for swap in swaps {
            values.pointer_mut(&swap.pointer)?.clone_from(&swap.stand_in);
            // A null would also remove the chart's default.
            if let Some((parent, _)) = swap.pointer.rsplit_once('/').filter(|_| swap.stand_in.is_null()) {
                let own = self.template.request.values.expose().pointer(parent)?;
                let siblings = values.pointer_mut(parent)?.as_object_mut();
                siblings.into_iter().for_each(|map| map.retain(|key, value| !value.is_null() || own[key].is_null()));
            }
        }
        let mut request = ChartRequest::clone(self.template.request);
        request.values = Secret::new(values);
        Template { request: &request, ..self.template.clone() }.try_render(self.helm).await
    }

    fn compare(&mut self, Rendered { objects: others, notes, .. }: &Rendered, probe: Probe) {
        notes::hide_differences(&mut self.notes, notes);
        let by_identity: HashMap<_, _> = others.iter().map(|other| (identity(other), other)).collect();
        for (index, (object, fields)) in self.objects.iter().zip(&mut self.fields).enumerate() {
            // Helm keeps the order of objects whose names have changed.
            let in_place =
                others.get(index).filter(|other| others.len() == self.objects.len() && other["kind"] == object["kind"]);
            let Some(other) = by_identity.get(&identity(object)).copied().or(in_place) else {
                fields.add(&if probe == Probe::Texts { SecretFields::all(object) } else { SecretFields::default() });
                continue;
            };
            fields.add(&SecretFields::differing(object, other, probe));
            if probe == Probe::Texts {
                self.found.texts.extend(changed_parts(object, other));
            }
        }
    }

    /// Notes what was found in the output, whose objects are as they are delivered.
    pub fn conclude(mut self, output: &mut ChartOutput) {
        if self.fields.iter().any(|fields| !fields.is_empty()) {
            let mut objects = output.objects.clone();
            for (object, fields) in objects.iter_mut().zip(&self.fields) {
                fields.each(object, &mut |value| scramble(value, 0));
            }
            self.found.objects = Some(objects);
        }
        (output.secrets, output.notes) = (self.found, notes::text_of(&self.notes));
    }
}

/// The parts of an object's lines that a stand-in has changed: secret values, in the form that the chart has given them.
fn changed_parts(value: &Value, other: &Value) -> Vec<String> {
    match (value, other) {
        _ if value == other || is_secret_object(value) => Vec::new(),
        (Value::Object(map), _) => map.iter().flat_map(|(key, child)| changed_parts(child, &other[key])).collect(),
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter().zip(others).flat_map(|(item, other)| changed_parts(item, other)).collect()
        }
        (Value::String(text), Value::String(other)) if text.lines().count() == other.lines().count() => {
            text.lines().zip(other.lines()).filter_map(|(line, other)| changed_part(line, other)).collect()
        }
        _ => Vec::new(),
    }
}

fn changed_part(line: &str, other: &str) -> Option<String> {
    let start = line.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    let end = line.bytes().rev().zip(other.bytes().rev()).take_while(|(one, other)| one == other).count();
    let part = line.get(line.floor_char_boundary(start)..line.ceil_char_boundary(line.len() - end))?;
    (part.len() >= SHORTEST).then(|| part.into())
}
