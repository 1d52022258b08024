//! Finds the inputs that flow into a Secret, though nobody has declared them secret.
//!
//! An input is a suspect if a Secret holds its text. That may be chance, so it counts only if a render with a stand-in
//! for it has the stand-in in the same place.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use serde_json::Value;

use super::search::{SHORTEST, is_word, prefixes};
use super::stand_in::{each_scalar, is_flag, spelling};
use super::{Secret, scramble, secret_data};

/// One scalar of an input.
#[derive(Clone, PartialEq, Eq)]
pub struct Suspect {
    pub input: String,
    text: Secret<String>,
    stand_in: String,
}

/// The inputs that may flow into a Secret, by their text.
#[derive(Default)]
pub struct Suspects {
    texts: BTreeSet<String>,
    by_text: HashMap<String, Vec<Suspect>>,
    /// A chart's Secrets may be random, and then hold a short text, and even its stand-in, by chance.
    short_ones_must_be_words: bool,
}

impl Suspects {
    /// Also returns each input with its stand-in.
    pub(crate) fn among<'a>(inputs: impl Iterator<Item = (&'a String, &'a Value)>) -> (Self, BTreeMap<String, Value>) {
        let mut suspects = Self::default();
        let with_stand_in = |(variant, (name, value)): (usize, (&String, &Value))| {
            let mut value = value.clone();
            each_scalar(&mut value, &mut |value| {
                let text = spelling(value);
                if !is_flag(&text) && !text.is_empty() {
                    scramble(value, variant);
                    suspects.add(Suspect { input: name.clone(), text: Secret::new(text), stand_in: spelling(value) });
                }
            });
            (name.clone(), value)
        };
        let stand_ins = inputs.enumerate().map(with_stand_in).collect();
        (suspects, stand_ins)
    }

    /// The suspects among the values of a chart.
    pub fn for_chart<'a>(suspects: impl IntoIterator<Item = &'a Suspect>) -> Self {
        let mut all = Self { short_ones_must_be_words: true, ..Self::default() };
        suspects.into_iter().for_each(|suspect| all.add(suspect.clone()));
        all
    }

    fn add(&mut self, suspect: Suspect) {
        self.texts.insert(suspect.text.expose().clone());
        self.by_text.entry(suspect.text.expose().clone()).or_default().push(suspect);
    }

    /// The suspects that are in a text. With `other`, only those whose stand-in has taken their place there.
    pub(crate) fn in_text(&self, text: &str, other: Option<&str>) -> Vec<&Suspect> {
        let counts =
            |text: &str, at: &Range<usize>| at.len() >= SHORTEST || !self.short_ones_must_be_words || is_word(text, at);
        let is_replaced = |suspect: &Suspect, at: &Range<usize>| match other {
            Some(other) if other.len() == text.len() => {
                other.get(at.clone()) == Some(&suspect.stand_in) && counts(other, at)
            }
            Some(other) => other.contains(&suspect.stand_in),
            None => true,
        };
        let mut found = Vec::new();
        for (start, _) in text.char_indices().take_while(|_| !self.texts.is_empty()) {
            for word in prefixes(&self.texts, &text[start..]) {
                let at = start..start + word.len();
                let suspects = self.by_text.get(word).filter(|_| counts(text, &at)).into_iter().flatten();
                found.extend(suspects.filter(|suspect| is_replaced(suspect, &at)));
            }
        }
        found
    }

    /// The inputs that are in these objects' Secrets. `others` are the objects under stand-ins; where they lack a
    /// Secret, the suspicion stands.
    pub fn in_secrets<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Value>,
        others: impl IntoIterator<Item = &'a Value>,
    ) -> BTreeSet<String> {
        let keyed = |object: &'a Value| {
            let [namespace, name] = ["namespace", "name"].map(|key| object["metadata"][key].as_str());
            secret_data(object).map(move |(key, text)| ((namespace, name, key), text))
        };
        let others: HashMap<_, _> = others.into_iter().flat_map(keyed).collect();
        let values = objects.into_iter().flat_map(keyed);
        let found = values.flat_map(|(key, text)| self.in_text(&text, others.get(&key).map(String::as_str)));
        found.map(|suspect| suspect.input.clone()).collect()
    }

    /// The inputs that are part of an image's or a host's name. They are public, though a Secret may repeat them.
    pub fn in_names<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Value>,
        others: impl IntoIterator<Item = &'a Value>,
    ) -> BTreeSet<String> {
        let id = |object: &'a Value| [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        let others: HashMap<_, _> = others.into_iter().map(|other| (id(other), other)).collect();
        let pairs = objects.into_iter().filter_map(|object| Some((object, *others.get(&id(object))?)));
        let names = pairs.flat_map(|(object, other)| names(object).into_iter().zip(names(other)));
        names.flat_map(|(name, other)| self.in_text(name, Some(other))).map(|suspect| suspect.input.clone()).collect()
    }
}

fn names(value: &Value) -> Vec<&str> {
    let mut found: Vec<_> = value.as_array().into_iter().flatten().flat_map(names).collect();
    for (key, child) in value.as_object().into_iter().flatten() {
        match (key.as_str(), child) {
            ("data" | "stringData", _) => {}
            ("image" | "host" | "hostname", Value::String(name)) => found.push(name),
            ("hostnames" | "dnsNames", Value::Array(all)) => found.extend(all.iter().filter_map(Value::as_str)),
            _ => found.extend(names(child)),
        }
    }
    found
}
