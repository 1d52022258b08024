//! Encrypted dotenv files. To SOPS a line is all that precedes its first `=` and all that follows it, so `export`,
//! quotes and a carriage return are encrypted along with the rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::keys::Keys;
use super::{concealed, program, tree};
use crate::yaml::{Kind, Mark, Node, Source};
use crate::{Diagnostic, dotenv};

const BOM: char = '\u{feff}';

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
    let plain = concealed(source, text.as_bytes())?;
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
    let texts = match Keys::find().open(source, &metadata)? {
        Some(key) => {
            // To SOPS a byte-order mark is part of the first name, and `source` has dropped it.
            let first = documents[0].entries().next();
            let marked = first.filter(|(name, node)| key.opens(node, &format!("{BOM}{name}:")));
            let name = marked.map(|(name, _)| name.to_string());
            name.iter().for_each(|name| rename_first(&mut documents[0], format!("{BOM}{name}")));
            let texts = tree::open(&key, &metadata, &mut documents)?;
            name.into_iter().for_each(|name| rename_first(&mut documents[0], name));
            texts
        }
        None => {
            let plain = split(source, &String::from_utf8_lossy(&program::decrypt(source, "dotenv")?))?;
            tree::fill(&metadata, &mut documents, vec![map(plain)])?
        }
    };
    Ok((documents[0].as_map_mut().map(std::mem::take).unwrap_or_default(), texts))
}

fn rename_first(document: &mut Node, name: String) {
    if let Some(map) = document.as_map_mut().filter(|map| !map.is_empty() && !map.contains_key(&name)) {
        _ = map.replace_index(0, name);
    }
}

/// The lines as SOPS reads them, which is what its checksum covers.
fn split(source: &Arc<Source>, text: &str) -> Result<IndexMap<String, Node>, Diagnostic> {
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
