//! Encrypted dotenv files. To SOPS a line is all that precedes its first `=` and all that follows it, so `export`,
//! quotes and a carriage return are encrypted along with the rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::keys::Keys;
use super::{program, tree};
use crate::budget;
use crate::yaml::{Kind, Mark, Node, Source};
use crate::{Diagnostic, dotenv, text};

/// The file as it was, without comments, empty lines and a byte-order mark.
pub(super) fn whole(source: &Arc<Source>) -> Result<String, Diagnostic> {
    Ok(open(source)?.0.iter().map(line).collect())
}

/// What [`dotenv::read`] makes of the file as it was.
pub(super) fn values(source: &Arc<Source>) -> Result<IndexMap<String, Node>, Diagnostic> {
    let (lines, mut texts) = open(source)?;
    let (mut text, mut number, mut unencrypted) = (String::new(), 1, BTreeSet::new());
    for (name, node) in &lines {
        // Each line keeps its number, for errors.
        text.extend((number..node.mark.line).map(|_| '\n'));
        text.push_str(&line((name, node)));
        number = node.mark.line + 1;
        if node.as_str().is_some_and(|value| !texts.contains(value)) {
            unencrypted.insert(name.trim().trim_start_matches("export ").trim());
        }
    }
    let plain = source.with_plain_text(text.as_bytes())?;
    let values = dotenv::read(&plain)?;
    let encrypted = values.iter().filter(|(name, _)| !unencrypted.contains(name.as_str()));
    texts.extend(encrypted.flat_map(|(_, node)| tree::texts(node)));
    plain.set_decrypted(texts);
    Ok(values)
}

fn line((name, node): (&String, &Node)) -> String {
    format!("{name}={}\n", node.as_str().unwrap_or_default().replace('\n', "\\n"))
}

/// Also returns the texts that were encrypted.
fn open(source: &Arc<Source>) -> Result<(IndexMap<String, Node>, BTreeSet<String>), Diagnostic> {
    let (metadata, values): (IndexMap<_, _>, IndexMap<_, _>) =
        split(source, &source.text)?.into_iter().partition(|(name, _)| name.starts_with("sops_"));
    let map = |entries| Node::new(Kind::Map(Box::new(entries)), &Mark::start(source));
    let metadata = map(metadata.into_iter().map(|(name, node)| (name["sops_".len()..].into(), node)).collect());
    let mut documents = [map(values)];
    // SOPS reads a byte-order mark as part of the first name, and a value opens only under the name that it had.
    let first = documents[0].as_map().and_then(|map| map.first());
    let marked = first.filter(|(_, node)| source.has_utf8_bom && node.mark.line == 1).map(|(name, _)| name.clone());
    marked.iter().for_each(|name| rename_first(&mut documents[0], format!("{}{name}", text::BOM)));
    let texts = match Keys::find().open(source, &metadata)? {
        Some(key) => tree::open(&key, &metadata, &mut documents),
        None => program::decrypt(source, "dotenv").and_then(|plain| {
            let plain = split(source, &text::decode(&source.path, &plain)?)?;
            tree::fill(&metadata, &mut documents, vec![map(plain)])
        }),
    };
    let texts = texts.map_err(|error| if source.has_utf8_bom { with_bom_hint(error) } else { error })?;
    marked.into_iter().for_each(|name| rename_first(&mut documents[0], name));
    Ok((documents[0].as_map_mut().map(std::mem::take).unwrap_or_default(), texts))
}

/// Names the likely cause of damage on the first line of a file that starts with a byte-order mark.
fn with_bom_hint(error: Diagnostic) -> Diagnostic {
    if error.hint.as_deref() != Some(tree::RESTORE) || error.place.as_ref().is_none_or(|place| place.line != 1) {
        return error;
    }
    error
        .detail("the file starts with a byte-order mark, which SOPS reads as part of the first name")
        .hint(format!("if an editor added the mark, save the file as UTF-8 without it; otherwise {}", tree::RESTORE))
}

fn rename_first(document: &mut Node, name: String) {
    if let Some(map) = document.as_map_mut().filter(|map| !map.is_empty() && !map.contains_key(&name)) {
        _ = map.replace_index(0, name);
    }
}

/// The lines as SOPS reads them, which is what its checksum covers.
fn split(source: &Arc<Source>, text: &str) -> Result<IndexMap<String, Node>, Diagnostic> {
    budget::spend_on_lines(text, &Mark::start(source))?;
    let mut values = IndexMap::new();
    for (line, number) in text.split('\n').zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
        let mark = Mark { line: number, ..Mark::start(source) };
        let (name, value) = line.split_once('=').ok_or_else(|| tree::damaged(&mark, "this line has no `=`"))?;
        if values.insert(name.into(), Node::new(Kind::Literal(value.replace("\\n", "\n")), &mark)).is_some() {
            return Err(mark.error(format!("`{name}` is set twice")).hint("remove one with `sops edit`"));
        }
    }
    Ok(values)
}
