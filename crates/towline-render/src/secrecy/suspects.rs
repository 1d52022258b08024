//! Finds the inputs that flow into a Secret, though nobody has declared them secret.
//!
//! An input is a suspect if a Secret holds its text. That may be chance, so it counts only if a render with a stand-in
//! for it has the stand-in in the same place.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::search::{SHORTEST, in_url, is_word, prefixes};
use super::stand_in::is_flag;
use super::{Secret, Swap, is_secret_object, scramble, secret_data};
use crate::scalars::{each_scalar, spelling};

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

    /// Each scalar as an input of its own, which goes by its pointer.
    pub(crate) fn each_value(values: &Value) -> Vec<(Swap, Vec<Suspect>)> {
        let whole = String::new();
        let (_, mut stand_ins) = Self::among([(&whole, values)].into_iter());
        let swaps = Swap::between(values, &stand_ins.remove(&whole).unwrap_or_default());
        let with_suspect = |swap: Swap| {
            let text = Secret::new(values.pointer(&swap.pointer).map(spelling).unwrap_or_default());
            let suspect = Suspect { input: swap.pointer.clone(), text, stand_in: spelling(&swap.stand_in) };
            (swap, vec![suspect])
        };
        swaps.into_iter().map(with_suspect).collect()
    }

    /// The suspects among the values of a chart, in the forms that templates commonly give them.
    pub fn for_chart<'a>(suspects: impl IntoIterator<Item = &'a Suspect>) -> Self {
        let mut all = Self { short_ones_must_be_words: true, ..Self::default() };
        for Suspect { input, text, stand_in } in suspects {
            for (text, stand_in) in BTreeSet::from_iter(forms(text.expose()).into_iter().zip(forms(stand_in))) {
                all.add(Suspect { input: input.clone(), text: Secret::new(text), stand_in });
            }
        }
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
        let (mut found, mut open) = (Vec::new(), HashMap::new());
        for (start, _) in text.char_indices().take_while(|_| !self.texts.is_empty()) {
            for word in prefixes(&self.texts, &text[start..]) {
                let at = start..start + word.len();
                let open =
                    open.entry(word).or_insert_with(|| Vec::from_iter(self.by_text.get(word).into_iter().flatten()));
                if counts(text, &at)
                    && other.is_none_or(|other| other.get(at.clone()) != Some(word) || other.len() != text.len())
                {
                    found.extend(open.extract_if(.., |suspect| is_replaced(suspect, &at)));
                }
            }
        }
        found
    }

    /// The inputs whose text is in these objects' Secrets.
    pub fn in_secrets<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
        let found = objects.into_iter().flat_map(values).flat_map(|(_, text)| self.in_text(&text, None));
        found.map(|suspect| suspect.input.clone()).collect()
    }

    /// Where nothing can be rendered: the inputs that stand out in a Secret, and are in no image's or host's name.
    pub(crate) fn by_text_alone<'a>(self, objects: impl Iterator<Item = &'a Value> + Clone) -> BTreeSet<String> {
        let all = Self { short_ones_must_be_words: true, ..self };
        let in_names = objects.clone().flat_map(names).flat_map(|name| all.in_text(name, None));
        &all.in_secrets(objects) - &in_names.map(|suspect| suspect.input.clone()).collect()
    }

    /// Those of them whose stand-in has taken their place in `others`.
    pub fn confirmed<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Value>,
        others: impl IntoIterator<Item = &'a Value>,
    ) -> BTreeSet<String> {
        let secrets = |objects: Vec<&'a Value>| objects.into_iter().filter(|object| is_secret_object(object));
        let others = Vec::from_iter(secrets(Vec::from_iter(others)));
        let by_name: HashMap<_, _> = others.iter().map(|other| (identity(other), *other)).collect();
        let mut found = BTreeSet::new();
        for (index, object) in secrets(Vec::from_iter(objects)).enumerate() {
            // Its name may depend on an input too.
            let other = by_name.get(&identity(object)).or(others.get(index));
            let other: HashMap<_, _> = other.into_iter().flat_map(|other| values(other)).collect();
            for (text, other) in values(object).filter_map(|(key, text)| Some((text, other.get(&key)?))) {
                found.extend(self.in_text(&text, Some(other)).into_iter().map(|suspect| suspect.input.clone()));
            }
        }
        found
    }

    /// The inputs that are part of an image's or a host's name. They are public, though a Secret may repeat them.
    pub fn in_names<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Value>,
        others: impl IntoIterator<Item = &'a Value>,
    ) -> BTreeSet<String> {
        let others: HashMap<_, _> = others.into_iter().map(|other| (identity(other), other)).collect();
        let pairs = objects.into_iter().filter_map(|object| Some((object, *others.get(&identity(object))?)));
        let names = pairs.flat_map(|(object, other)| names(object).into_iter().zip(names(other)));
        names.flat_map(|(name, other)| self.in_text(name, Some(other))).map(|suspect| suspect.input.clone()).collect()
    }
}

/// A Secret's values, and what each holds in base64, as a pull secret holds `user:password`.
fn values(object: &Value) -> impl Iterator<Item = (String, String)> {
    secret_data(object).flat_map(|(key, text)| {
        let words =
            text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)).filter(|word| word.len() >= 8);
        let decoded = words.filter_map(|word| String::from_utf8(BASE64_STANDARD.decode(word).ok()?).ok());
        [(format!("within/{key}"), Vec::from_iter(decoded).join("\n")), (key, text)]
    })
}

fn identity(object: &Value) -> [&Value; 3] {
    [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
}

/// As it is, and as `urlquery` and `toJson` leave it.
fn forms(text: &str) -> [String; 3] {
    let json = Value::from(text).to_string().replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    [text.into(), in_url(text).replace("%20", "+"), json[1..json.len() - 1].into()]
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
