//! Finds secret values in text that has no fields: logs, events, messages and the output of programs.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::SecretTexts;
use super::stand_in::is_flag;
use crate::Diagnostic;

/// A shorter value turns up inside other words by chance, and hiding it there would show by the gaps what it is.
pub const SHORTEST: usize = 5;

/// No name of an object or an image is longer.
const LONGEST_NAME: usize = 512;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The secrets to look for, and the names to spare.
#[derive(Clone, Debug, Default)]
pub struct SecretSearch {
    /// Each secret in every form in which it may be quoted.
    forms: SecretTexts,
    /// The values of secret fields. Each counts whole only if no secret is found in it, since the rest is public.
    fields: SecretTexts,
    /// Names that the app publishes. A secret that is part of one is no secret there.
    names: BTreeSet<String>,
    beginnings: Beginnings,
}

/// The first two bytes of all that is looked for, one bit for each pair. They rule out most places in a long text at once.
#[derive(Clone, Debug, Default)]
struct Beginnings(Vec<u64>);

impl Beginnings {
    fn add(&mut self, word: &str) {
        self.0.resize(1 << 10, 0);
        let (first, seconds) = match *word.as_bytes() {
            [] => return,
            [first] => (first, 0..=u8::MAX),
            [first, second, ..] => (first, second..=second),
        };
        seconds.map(|second| Self::place(first, second)).for_each(|(index, bit)| self.0[index] |= bit);
    }

    fn may_begin(&self, text: &str) -> bool {
        let mut bytes = text.bytes();
        let (index, bit) = Self::place(bytes.next().unwrap_or_default(), bytes.next().unwrap_or_default());
        self.0.get(index).is_some_and(|bits| bits & bit != 0)
    }

    fn place(first: u8, second: u8) -> (usize, u64) {
        (usize::from(first) * 4 + usize::from(second / 64), 1 << (second % 64))
    }
}

impl SecretSearch {
    /// A search for these values.
    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        let mut search = Self::default();
        secrets.into_iter().for_each(|secret| search.learn(secret));
        search
    }

    /// Learns a value as it is, line by line, escaped, as part of a URL and in base64.
    pub fn learn(&mut self, secret: &str) {
        if secret.trim().is_empty() || is_flag(secret.trim()) {
            return;
        }
        let json = Value::from(secret).to_string();
        let in_url = in_url(secret);
        let whole = [secret.trim(), &json[1..json.len() - 1], &secret.escape_debug().to_string(), &in_url];
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST);
        let encoded = (secret.len() >= SHORTEST - 1).then(|| BASE64_STANDARD.encode(secret));
        let forms = whole.into_iter().chain(lines).map(String::from).chain([in_url.replace("%20", "+")]).chain(encoded);
        self.forms.extend(forms.inspect(|form| self.beginnings.add(form)));
    }

    /// Learns the value of a field that depends on a secret.
    pub fn learn_field(&mut self, text: &str) {
        let text = Some(text.trim()).filter(|text| !is_flag(text));
        self.fields.extend(text.inspect(|text| self.beginnings.add(text)).map(String::from));
    }

    /// Spares a name, such as that of an object or an image.
    pub fn publish(&mut self, name: &str) {
        if name.len() <= LONGEST_NAME && !self.names.contains(name) {
            self.names.insert(name.into());
        }
    }

    /// Whether the text quotes a secret.
    pub fn finds(&self, text: &str) -> bool {
        self.matches(text).next().is_some()
    }

    /// The text with each secret replaced.
    pub fn replace(&self, text: &str, placeholder: &str) -> String {
        let (mut out, mut done) = (String::new(), 0);
        // Matches may overlap, and no part of either may show.
        for found in self.matches(text) {
            if found.start >= done {
                out.extend([&text[done..found.start], placeholder]);
            }
            done = done.max(found.end);
        }
        out + &text[done..]
    }

    /// The longest secret at each place where one starts.
    fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        let starts = text.char_indices().take_while(|_| !self.forms.is_empty() || !self.fields.is_empty());
        let starts = starts.filter(|(start, _)| self.beginnings.may_begin(&text[*start..]));
        let holds_secret = |field: &str| {
            let found_at =
                |start| prefixes(self.forms.expose(), &field[start..]).map(move |form| start..start + form.len());
            field.char_indices().flat_map(|(start, _)| found_at(start)).any(|found| stands_out(field, &found))
        };
        starts.filter_map(move |(start, _)| {
            let fields = prefixes(self.fields.expose(), &text[start..]).filter(|field| !holds_secret(field));
            let forms = fields.chain(prefixes(self.forms.expose(), &text[start..]));
            let mut found = forms.map(|form| start..start + form.len());
            found.find(|found| stands_out(text, found) && !self.is_in_name(text, found))
        })
    }

    fn is_in_name(&self, text: &str, found: &Range<usize>) -> bool {
        let mut starts = (found.end.saturating_sub(LONGEST_NAME)..=found.start).filter(|at| text.is_char_boundary(*at));
        starts.any(|at| prefixes(&self.names, &text[at..]).next().is_some_and(|name| at + name.len() >= found.end))
    }

    /// For a message of our own, which may quote a value. Hints quote only our own words, so short secrets stay there.
    pub(crate) fn mask(&self, diagnostic: &mut Diagnostic) {
        let Diagnostic { message, excerpt, details, hint, .. } = diagnostic;
        let long_ones = |text: &String| self.matches(text).any(|found| found.len() >= SHORTEST);
        for text in [message].into_iter().chain(details).chain(hint.iter_mut().filter(|hint| long_ones(hint))) {
            *text = self.replace(text, "***");
        }
        excerpt.take_if(|line| {
            let mut words = line.split(|c: char| !c.is_alphanumeric());
            self.finds(line) || words.any(|word| self.forms.expose().contains(word))
        });
    }
}

pub(super) fn in_url(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The shorter a secret is, the more its surroundings must say that it is meant.
fn stands_out(text: &str, found: &Range<usize>) -> bool {
    match found.len() {
        SHORTEST.. => true,
        4 => is_word(text, found),
        _ => QUOTES.iter().any(|quote| text[..found.start].ends_with(*quote) && text[found.end..].starts_with(*quote)),
    }
}

pub(super) fn is_word(text: &str, found: &Range<usize>) -> bool {
    !text[..found.start].ends_with(char::is_alphanumeric) && !text[found.end..].starts_with(char::is_alphanumeric)
}

/// The words that a text starts with, the longest first.
///
/// A search of this kind needs no automaton, which would have to be built anew after each secret that is learnt.
pub(super) fn prefixes<'a>(words: &'a BTreeSet<String>, mut text: &'a str) -> impl Iterator<Item = &'a String> {
    std::iter::from_fn(move || {
        while !text.is_empty() {
            let below = words.range::<str, _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            let shared = below.bytes().zip(text.bytes()).take_while(|(one, other)| one == other).count();
            let is_prefix = shared == below.len() && shared > 0;
            text = &text[..text.floor_char_boundary(shared - usize::from(is_prefix))];
            if is_prefix {
                return Some(below);
            }
        }
        None
    })
}
