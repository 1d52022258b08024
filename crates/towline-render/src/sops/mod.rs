//! Files that SOPS has encrypted, decrypted in memory.
//!
//! An age key opens them here. Every other kind of key is left to the `sops` program.

mod keys;
mod program;
mod tree;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use self::keys::Keys;
use crate::yaml::{self, Dialect, Kind, Mark, Node, Source};
use crate::{Diagnostic, Error, dotenv};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Yaml,
    Json,
    Dotenv,
}

/// As [`yaml::read`], and decrypted if need be.
pub(crate) fn read_yaml(source: &Arc<Source>, dialect: Dialect) -> Result<Vec<Node>, Error> {
    let mut documents = yaml::read(source, dialect)?;
    let mut metadata = None;
    let sealed = documents.iter().filter(|document| is_sealed(document)).count();
    if let Some(plain) = documents.iter().find(|document| sealed > 0 && !is_sealed(document)) {
        let error = plain.mark.error("this document is not encrypted, and others in its file are");
        return Err(error.hint("move it to a file of its own, or add it with `sops edit`").into());
    }
    for document in documents.iter_mut().take(sealed) {
        metadata = metadata.or(document.take("sops"));
    }
    if let Some(metadata) = metadata {
        let format = if source.text.trim_start().starts_with('{') { Format::Json } else { Format::Yaml };
        decrypt(source, format, &metadata, &mut documents)?;
    } else if source.text.contains(tree::SEALED) {
        documents.iter().filter(|document| !is_for_operator(document)).try_for_each(check_not_orphaned)?;
    }
    Ok(documents)
}

/// As [`dotenv::read`], and decrypted if need be.
pub(crate) fn read_dotenv(source: &Arc<Source>) -> Result<IndexMap<String, Node>, Diagnostic> {
    if !is_sealed_dotenv(&source.text) {
        let values = dotenv::read(source)?;
        return values.values().try_for_each(check_not_orphaned).map(|()| values);
    }
    let as_plain_file = |(name, mut node): (String, Node)| {
        // SOPS takes `export` as part of the name and quotes as part of the value.
        let text = node.as_str().unwrap_or_default();
        let unquoted = ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote));
        node.kind = Kind::Literal(unquoted.unwrap_or(text).into());
        (name.trim().trim_start_matches("export ").to_owned(), node)
    };
    Ok(open_dotenv(source)?.into_iter().map(as_plain_file).collect())
}

/// The content of a file, decrypted if need be, and whether it was. Comments do not survive decryption.
pub(crate) fn read_whole(path: &Path) -> Result<(Vec<u8>, bool), Diagnostic> {
    let bytes = Source::bytes(path)?;
    let text = str::from_utf8(&bytes).unwrap_or_default();
    if !text.contains(tree::SEALED) {
        return Ok((bytes, false));
    }
    let source = Source::decode(&path.display().to_string(), &bytes)?;
    source.conceal_all();
    if is_sealed_dotenv(text) {
        let line = |(name, node): (String, Node)| {
            format!("{name}={}\n", node.as_str().unwrap_or_default().replace('\n', "\\n"))
        };
        return Ok((open_dotenv(&source)?.into_iter().map(line).collect::<String>().into(), true));
    }
    if text.lines().any(|line| line.trim() == "[sops]") {
        return Ok((program::decrypt(&source, "ini")?, true));
    }
    if !yaml::read(&source, Dialect::Description).is_ok_and(|documents| documents.iter().any(is_sealed)) {
        return Ok((bytes, false));
    }

    let documents = yaml::read(&source, Dialect::Description).map_err(first)?;
    if let [document] = &documents[..]
        && !yaml::is_named_so(path)
        && let (Some(data), Some(metadata), 2) =
            (document.get("data"), document.get("sops"), document.entries().count())
    {
        let key = Keys::find().open(&source, metadata)?;
        let opened = key.map(|key| tree::open_binary(&key, metadata, data));
        return Ok((opened.unwrap_or_else(|| program::decrypt(&source, "binary"))?, true));
    }
    let print = |document: &Node| match document.to_json() {
        json if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) => format!("{json:#}\n"),
        json => yaml::to_string(&json),
    };
    let documents = read_yaml(&source, Dialect::Description).map_err(first)?;
    Ok((documents.iter().map(print).collect::<Vec<_>>().join("---\n").into(), true))
}

/// Whether any part of a value came out of an encrypted one.
pub(crate) fn was_encrypted(node: &Node) -> bool {
    node.spelling().is_some_and(|text| node.mark.source.decrypted().contains(text))
        || node.as_list().into_iter().flatten().any(was_encrypted)
        || node.entries().any(|(_, child)| was_encrypted(child))
}

/// An encrypted value that nothing opens would be delivered in place of the secret.
fn check_not_orphaned(node: &Node) -> Result<(), Diagnostic> {
    if node.as_str().is_some_and(|text| text.starts_with(tree::SEALED)) {
        return Err(tree::damaged(&node.mark, "this value is encrypted, and its file has lost its `sops` section"));
    }
    node.as_list().into_iter().flatten().chain(node.entries().map(|(_, child)| child)).try_for_each(check_not_orphaned)
}

/// A SopsSecret is meant to reach the cluster encrypted, where its operator opens it.
fn is_for_operator(document: &Node) -> bool {
    document.get("kind").and_then(Node::as_str) == Some("SopsSecret")
}

fn is_sealed(document: &Node) -> bool {
    let is_metadata = |node: &Node| node.get("mac").is_some() || node.get("lastmodified").is_some();
    !is_for_operator(document) && document.get("sops").is_some_and(is_metadata)
}

fn is_sealed_dotenv(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("sops_mac=") || line.starts_with("sops_lastmodified="))
}

fn open_dotenv(source: &Arc<Source>) -> Result<IndexMap<String, Node>, Diagnostic> {
    let (metadata, values): (IndexMap<_, _>, IndexMap<_, _>) =
        dotenv_lines(source)?.into_iter().partition(|(name, _)| name.starts_with("sops_"));
    let map = |entries| Node::new(Kind::Map(Box::new(entries)), &Mark::start(source));
    let metadata = map(metadata.into_iter().map(|(name, node)| (name["sops_".len()..].into(), node)).collect());
    let mut documents = [map(values)];
    decrypt(source, Format::Dotenv, &metadata, &mut documents)?;
    Ok(documents[0].as_map_mut().map(std::mem::take).unwrap_or_default())
}

/// The lines as SOPS reads them, which is what its checksum covers.
fn dotenv_lines(source: &Arc<Source>) -> Result<IndexMap<String, Node>, Diagnostic> {
    let mut values = IndexMap::new();
    for (line, number) in source.text.lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
        let mark = Mark { line: number, ..Mark::start(source) };
        let (name, value) = line.split_once('=').ok_or_else(|| tree::damaged(&mark, "this line has no `=`"))?;
        if values.insert(name.into(), Node::new(Kind::Literal(value.replace("\\n", "\n")), &mark)).is_some() {
            return Err(mark.error(format!("`{name}` is set twice")).hint("remove one with `sops edit`"));
        }
    }
    Ok(values)
}

fn decrypt(source: &Arc<Source>, format: Format, metadata: &Node, documents: &mut [Node]) -> Result<(), Diagnostic> {
    let texts = match Keys::find().open(source, metadata)? {
        Some(key) => tree::open(&key, metadata, documents)?,
        None => tree::fill(metadata, documents, through_program(source, format)?)?,
    };
    source.set_decrypted(texts);
    Ok(())
}

fn through_program(source: &Arc<Source>, format: Format) -> Result<Vec<Node>, Diagnostic> {
    let name = match format {
        Format::Yaml => "yaml",
        Format::Json => "json",
        Format::Dotenv => "dotenv",
    };
    let plain = Source::decode(&source.path, &program::decrypt(source, name)?)?;
    plain.conceal_all();
    match format {
        Format::Dotenv => Ok(vec![Node::new(Kind::Map(Box::new(dotenv_lines(&plain)?)), &Mark::start(&plain))]),
        _ => yaml::read(&plain, Dialect::Description).map_err(first),
    }
}

fn first(mut error: Error) -> Diagnostic {
    error.diagnostics.swap_remove(0)
}
