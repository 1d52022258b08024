//! Builds [`Node`]s from the parser's events, within the limits.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::scalar::{self, Dialect};
use super::{Kind, Mark, Node, Source};
use crate::budget::{self, Cost};
use crate::{Diagnostic, Error, limits};

/// Every document that is not empty.
pub(crate) fn read(source: &Arc<Source>, dialect: Dialect) -> Result<Vec<Node>, Error> {
    read_with(source, dialect, Keys::Merged)
}

/// As [`read`], with `<<` as a key like any other, until [`Node::merge_keys`].
pub(crate) fn read_unmerged(source: &Arc<Source>, dialect: Dialect) -> Result<Vec<Node>, Error> {
    read_with(source, dialect, Keys::AsWritten)
}

/// The keys that a map has more than once, each where it is repeated.
type Repeats = Vec<(String, Mark)>;

/// As [`read`], and as Helm reads: of a repeated key, the last value wins.
pub(crate) fn read_with_repeats(source: &Arc<Source>) -> Result<(Vec<Node>, Repeats), Error> {
    let mut repeats = Vec::new();
    Ok((read_with(source, Dialect::Manifest, Keys::Repeatable(&mut repeats))?, repeats))
}

/// What becomes of the keys of a map.
enum Keys<'a> {
    Merged,
    AsWritten,
    /// Merged, and a repeated key is noted here instead of being an error. Its last value wins.
    Repeatable(&'a mut Repeats),
}

fn read_with(source: &Arc<Source>, dialect: Dialect, keys: Keys) -> Result<Vec<Node>, Error> {
    super::json::refuse_comments(source)?;
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(&source.text, options),
        source,
        dialect,
        anchors: HashMap::new(),
        line: 1,
        holds_secret: false,
        secret_lines: Vec::new(),
        errors: Vec::new(),
        keys,
    };
    let documents = match reader.documents() {
        Ok(documents) => {
            source.conceal(reader.secret_lines);
            documents
        }
        Err(error) => {
            // Without a tree, there is no telling which lines are secret.
            let risky =
                ["Secret", "secrets", "secret: true", "stringData"].iter().any(|word| source.text.contains(word));
            if risky {
                source.conceal_all()
            } else {
                source.conceal(Vec::new())
            }
            match (reader.errors.is_empty() && budget::remains()).then(|| json_stream(source)).flatten() {
                Some(documents) => return Ok(documents?),
                None => reader.errors.push(error),
            }
            Vec::new()
        }
    };
    if reader.errors.is_empty() {
        return Ok(documents);
    }
    Err(reader.errors.into_iter().map(|error| error.0.locate(error.1)).collect::<Vec<_>>().into())
}

/// JSON objects one after another, as `jq` prints them, are not YAML.
fn json_stream(source: &Arc<Source>) -> Option<Result<Vec<Node>, Diagnostic>> {
    let mut skimmed = serde_json::Deserializer::from_str(&source.text).into_iter::<IgnoredAny>();
    skimmed.try_fold(0, |count, document| document.ok().map(|_| count + 1)).filter(|count| *count > 1)?;
    // A document is parsed whole before its values can be counted, so its punctuation serves as a bound.
    let count = |signs: &[u8]| source.text.bytes().filter(|byte| signs.contains(byte)).count();
    let bound = Cost::values(count(b",:[")) + Cost::MAP * count(b"{") + Cost::bytes(source.text.len());
    let mut mark = Mark::start(source);
    if let Err(refusal) = budget::spend(bound * 2, &mark) {
        return Some(Err(refusal));
    }
    // One of the two copies goes with each document.
    budget::refund(bound);
    let mut stream = serde_json::Deserializer::from_str(&source.text).into_iter::<Value>();
    let (mut documents, mut counted) = (Vec::new(), 0);
    loop {
        let start = source.text.len() - source.text[stream.byte_offset()..].trim_start().len();
        let Some(json) = stream.next() else { return Some(Ok(documents)) };
        mark.line += source.text[counted..start].matches('\n').count() as u32;
        counted = start;
        documents.push(Node::from_json(&json.ok().filter(Value::is_object)?, &mark));
    }
}

/// An error gets its place and excerpt only after parsing, when it is known which lines hold secrets.
type UnlocatedError = Box<(Mark, Diagnostic)>;

fn unlocated(mark: &Mark, message: impl Into<String>, hint: &str) -> UnlocatedError {
    // A file may have an error in each value, and they pile up before any is located.
    _ = budget::spend(Cost::DIAGNOSTIC, mark);
    Box::new((mark.clone(), Diagnostic::new(message).hint(hint)))
}

fn check_limits((cost, depth): (Cost, usize), mark: &Mark) -> Result<(), UnlocatedError> {
    if depth > limits::NESTING {
        return Err(unlocated(mark, format!("this is nested more than {} deep", limits::NESTING), "flatten it"));
    }
    budget::spend(cost, mark).map_err(|refusal| Box::new((mark.clone(), refusal)))
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    source: &'a Arc<Source>,
    dialect: Dialect,
    anchors: HashMap<usize, Node>,
    /// The last line that a scalar reached.
    line: u32,
    holds_secret: bool,
    secret_lines: Vec<RangeInclusive<u32>>,
    errors: Vec<UnlocatedError>,
    keys: Keys<'a>,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<Vec<Node>, UnlocatedError> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(documents),
                (Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. }, _) => {}
                (event, mark) => {
                    let document = self.node(event, mark, 0)?;
                    self.anchors.clear();
                    if std::mem::take(&mut self.holds_secret) {
                        self.secret_lines.push(document.mark.line..=self.line);
                    }
                    documents.extend(Some(document).filter(|document| !document.is_null()));
                }
            }
        }
    }

    fn mark(&self, marker: &Marker) -> Mark {
        Mark { source: self.source.clone(), line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Mark), UnlocatedError> {
        match self.parser.next_event() {
            Some(Ok((mut event, span))) => {
                // The parser makes up a `~` where no value is written.
                if let Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } = &mut event
                    && value == "~"
                    && span.slice(&self.source.text) != Some("~")
                {
                    *value = "".into();
                }
                if let Event::Scalar { .. } | Event::Alias { .. } = event {
                    self.line = span.end.line() as u32;
                }
                Ok((event, self.mark(&span.start)))
            }
            Some(Err(error)) => {
                let mark = self.mark(error.marker());
                let line = self.source.text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
                let has_hard_space =
                    |line: &str| line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}');
                let hint = match line {
                    _ if self.source.text.lines().any(|line| line.starts_with("```")) => {
                        "remove the ``` lines of Markdown"
                    }
                    _ if self.source.text.lines().take(error.marker().line()).any(has_hard_space) => {
                        "replace the no-break spaces here or above, as a web page leaves them, by plain ones"
                    }
                    _ if line.trim_start_matches(' ').starts_with('\t') => "indent with spaces, not tabs",
                    _ if line.contains("{{") => "if this is a template, render it first; otherwise quote the `{{`",
                    _ if line.contains("${") => "inside `[ ]` and `{ }`, put quotes around text that holds `${...}`",
                    _ => "check the indentation, brackets and quotes here and just above",
                };
                Err(unlocated(&mark, format!("this is not valid YAML: {}", error.info()), hint))
            }
            None => Err(unlocated(&Mark::start(self.source), "this file ends early", "check its brackets and quotes")),
        }
    }

    fn node(&mut self, event: Event<'a>, mark: Mark, depth: usize) -> Result<Node, UnlocatedError> {
        let cost = match event {
            Event::MappingStart { .. } => Cost::MAP,
            _ => Cost::text(event.scalar().map_or("", |(text, _)| text)),
        };
        check_limits((cost + Cost::PARSING, depth), &mark)?;
        let (kind, anchor, tag) = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, &mark, depth),
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (self.scalar(&value, style, tag.as_deref(), &mark), anchor_id, tag)
            }
            Event::SequenceStart { anchor_id, tag, .. } => (self.list(depth + 1)?, anchor_id, tag),
            Event::MappingStart { anchor_id, tag, .. } => (self.map(depth + 1)?, anchor_id, tag),
            _ => return Err(unlocated(&mark, "a value is missing here", "check the indentation")),
        };
        let mut node = Node::new(kind, &mark);
        match tag.filter(|tag| tag.core_suffix().is_none()).map(|tag| tag.original()).as_deref() {
            None | Some("!" | "!!binary" | "!!timestamp" | "!!merge") => {}
            Some("!literal") if self.dialect == Dialect::Description => node.make_literal(),
            // The tag is not named: it may be a password that starts with `!`.
            Some(_) => {
                self.errors.push(unlocated(&mark, "this value has an unknown tag", "quote text that starts with `!`"))
            }
        }
        if anchor != 0 {
            check_limits(node.size(), &mark)?;
            // An anchored value may be used under a secret key elsewhere.
            if self.dialect == Dialect::Description {
                self.secret_lines.push(mark.line..=self.line);
            }
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, mark: &Mark, depth: usize) -> Result<Node, UnlocatedError> {
        let circular = || unlocated(mark, "this alias is inside the value that it names", "move it out");
        let (cost, below) = self.anchors.get(&anchor).ok_or_else(circular)?.size();
        check_limits((cost, depth + below), mark)?;
        self.anchors.get(&anchor).cloned().ok_or_else(circular)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, mark: &Mark) -> Kind {
        let name = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
        match name.as_deref() {
            Some("binary") => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
                let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
                if decoded.is_none() {
                    self.errors.push(unlocated(mark, "this `!!binary` value is not text in base64", "drop the tag"));
                }
                return Kind::Literal(decoded.unwrap_or_default());
            }
            Some("int" | "float" | "bool" | "null") => {}
            _ if tag.is_some() || !matches!(style, ScalarStyle::Plain { .. }) => return Kind::Text(text.into()),
            _ => {}
        }
        if scalar::is_non_finite(text) {
            self.errors.push(unlocated(mark, "JSON has no infinite or undefined number", "quote it to make it text"));
        }
        scalar::resolve(text, self.dialect).unwrap_or_else(|| Kind::Text(text.into()))
    }

    fn list(&mut self, depth: usize) -> Result<Kind, UnlocatedError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Kind::List(items)),
                (event, mark) => items.push(self.node(event, mark, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Kind, UnlocatedError> {
        let mut map = IndexMap::<String, Node>::new();
        let mut merged = Vec::new();
        loop {
            let (event, key_mark) = self.next()?;
            if let Event::MappingEnd { .. } = event {
                break;
            }
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.node(event, key_mark.clone(), depth)?;
            let (event, mark) = self.next()?;
            let mut value = self.node(event, mark, depth)?;
            value.key_mark = key_mark.clone();
            if merges && !matches!(self.keys, Keys::AsWritten) {
                merged.push(value);
                continue;
            }
            let Some(key) = self.key(key) else { continue };
            match key.as_str() {
                "secrets" | "inputs" | "stringData" | "content" => self.secret_lines.push(key_mark.line..=self.line),
                "kind" | "object" => self.holds_secret |= value.as_str().is_some_and(|kind| kind.starts_with("Secret")),
                _ => {}
            }
            if let Keys::Repeatable(repeats) = &mut self.keys {
                repeats.extend(map.contains_key(&key).then(|| (key.clone(), key_mark.clone())));
            } else if let Some(first) = map.get(&key) {
                let message =
                    format!("the key `{key}` appears twice, on lines {} and {}", first.key_mark.line, key_mark.line);
                self.errors.push(unlocated(
                    &key_mark,
                    message,
                    "keep one of them; between two objects, put a line with `---`",
                ));
            }
            map.insert(key, value);
        }
        for value in merged {
            if !value.is_mergeable() {
                self.errors.push(unlocated(
                    &value.key_mark,
                    "`<<` takes a map or a list of maps",
                    "give it an alias of a map",
                ));
            }
            value.merge_into(&mut map);
        }
        Ok(Kind::Map(Box::new(map)))
    }

    fn key(&mut self, key: Node) -> Option<String> {
        match key.kind {
            Kind::Text(text) | Kind::Literal(text) => Some(text),
            Kind::Bool(value) => Some(value.to_string()),
            Kind::Number(number, _) if self.dialect == Dialect::Manifest => Some(number.to_string()),
            Kind::Number(_, spelling) => Some(spelling.into()),
            _ => {
                let message = format!("a key must be text, but this is {}", key.type_name());
                self.errors.push(unlocated(&key.mark, message, "quote it; if this is a template, render it first"));
                None
            }
        }
    }
}
