//! Divides a value into plain text, variables and secrets.

use std::ops::Range;

use super::Importer;
use super::credentials::by_context;
use super::keys::Key;
use super::template::{self, Piece};

#[derive(Clone)]
pub(super) struct Part {
    pub text: String,
    pub source: Source,
}

#[derive(Clone, PartialEq)]
pub(super) enum Source {
    Literal,
    Variable(String),
    /// With the name that it would like in the Secret.
    Secret(String),
}

pub(super) fn joined(parts: &[Part]) -> String {
    parts.iter().map(|part| part.text.as_str()).collect()
}

pub(super) fn has_secret(parts: &[Part]) -> bool {
    parts.iter().any(|part| matches!(part.source, Source::Secret(_)))
}

impl Importer<'_> {
    /// The parts of a value that is written as `pieces`. Only variables are marked as secret yet.
    pub(super) fn parts(&mut self, key: &Key, pieces: &[Piece], resolved: &str) -> Vec<Part> {
        let values = &self.project.variables;
        let is_secret = |variable: &&template::Variable| {
            !variable.is_switch() && self.credentials.is_secret_variable(&variable.name, &variable.value(values))
        };
        let Some(texts) = template::align(pieces, resolved, values) else {
            let secret = template::variables(pieces).into_iter().find(is_secret);
            let source = secret.map_or(Source::Literal, |variable| Source::Secret(variable.name.clone()));
            return vec![Part { text: resolved.into(), source }];
        };
        let mut parts = Vec::new();
        for (piece, text) in pieces.iter().zip(texts) {
            let holds_secret = template::variables(std::slice::from_ref(piece)).iter().skip(1).any(is_secret);
            let source = match piece {
                Piece::Variable(variable) if holds_secret => Source::Secret(variable.name.clone()),
                Piece::Variable(variable) if !variable.is_switch() => {
                    self.variables.follow(key, variable, &text, values);
                    match self.credentials.is_secret_variable(&variable.name, &text) {
                        true => Source::Secret(variable.name.clone()),
                        false => Source::Variable(variable.name.clone()),
                    }
                }
                _ => Source::Literal,
            };
            parts.push(Part { text, source });
        }
        parts
    }

    /// The parts of a scalar outside any list, with only its variables marked as secret.
    pub(super) fn scalar(&mut self, key: &Key) -> Option<Vec<Part>> {
        let text = key.text()?;
        Some(self.parts(key, &template::all_pieces(key.written), &text))
    }

    /// The parts of each word of a command, with host names changed and all secrets marked.
    pub(super) fn command(&mut self, key: &Key, words: &[String], written: &[Vec<Piece>]) -> Vec<Vec<Part>> {
        let mut command = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let pieces = written.get(index).filter(|_| written.len() == words.len());
            let mut parts = self.parts(key, pieces.map_or(&[], Vec::as_slice), word);
            self.hosts.rewrite(key, index.checked_sub(1).map_or("", |before| &words[before]), &mut parts);
            command.push(parts);
        }
        // A flag tells that the next word is secret, so the words are searched as one line.
        let texts = Vec::from_iter(command.iter().map(|parts| joined(parts)));
        let (in_line, mut start) = (by_context(&texts.join(" ")), 0);
        let name = format!("{}_PASSWORD", key.path.get(1).map_or("", String::as_str).to_uppercase());
        let mut marked = Vec::new();
        for (parts, text) in command.into_iter().zip(&texts) {
            let end = start + text.len();
            let inside = in_line.iter().filter(|range| (start..end).contains(&range.start));
            // Without a shell, a secret that starts a word or follows its flag reaches to the word's end.
            let ranges = inside.map(|range| match range.start - start {
                at if at == 0 || (text.starts_with('-') && !text[..at].contains([' ', ':'])) => at..text.len(),
                at => at..range.end.min(end) - start,
            });
            marked.push(self.mark_secrets(parts, ranges.collect(), &name));
            start = end + 1;
        }
        marked
    }

    /// Marks `ranges`, and whatever else is secret. `name` is for a secret that has none yet.
    pub(super) fn mark_secrets(&self, parts: Vec<Part>, mut ranges: Vec<Range<usize>>, name: &str) -> Vec<Part> {
        let whole = joined(&parts);
        let mut is_secret = vec![false; whole.len()];
        ranges.extend(self.credentials.find(&whole));
        ranges.into_iter().for_each(|range| is_secret[range].fill(true));
        let (mut marked, mut rest) = (Vec::new(), &is_secret[..]);
        for part in parts {
            let flags;
            (flags, rest) = rest.split_at(part.text.len());
            match part.source {
                Source::Variable(name) if flags.contains(&true) => {
                    marked.push(Part { text: part.text, source: Source::Secret(name) });
                }
                Source::Literal => {
                    let mut remaining = part.text.as_str();
                    for run in flags.chunk_by(|one, other| one == other) {
                        let text;
                        (text, remaining) = remaining.split_at(run.len());
                        let secret = || Source::Secret(self.credentials.name_of(text).unwrap_or(name).into());
                        marked
                            .push(Part { text: text.into(), source: if run[0] { secret() } else { Source::Literal } });
                    }
                }
                _ => marked.push(part),
            }
        }
        marked
    }
}
