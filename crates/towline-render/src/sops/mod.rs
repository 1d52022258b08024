//! Files that SOPS has encrypted, decrypted in memory.
//!
//! An age key opens them here. Every other kind of key is left to the `sops` program.

mod keys;
mod lines;
mod program;
mod store;
mod tree;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use regex::bytes::Regex;

use self::store::{Format, Store, is_for_operator};
use crate::yaml::{self, Dialect, Mark, Node, Source};
use crate::{Diagnostic, Error, dotenv};

/// An encrypted value, whole or cut off, as opposed to text that only mentions the prefix.
static CIPHERTEXT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)ENC\[AES256_GCM,data:[A-Za-z0-9+/=]+(,iv:[A-Za-z0-9+/=]{16}|\s*$)").ok());

/// The start of an encrypted value in UTF-16 or UTF-32.
static WIDE_CIPHERTEXT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"E\x00+N\x00+C\x00+\[\x00+A\x00+E\x00+S\x00+2\x00+5\x00+6").ok());

/// As [`yaml::read`], and decrypted if need be.
pub(crate) fn read_yaml(source: &Arc<Source>, dialect: Dialect) -> Result<Vec<Node>, Error> {
    documents(source, Store::of(source, dialect)?, dialect)
}

/// As [`read_yaml`], for a chart's values. In a plain file, a repeated key is a warning and its last value wins.
pub(crate) fn read_yaml_with_repeats(source: &Arc<Source>, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Node>, Error> {
    if source.text.contains(tree::CIPHERTEXT_PREFIX) {
        return read_yaml(source, Dialect::Manifest);
    }
    if let store @ Some(_) = Store::of(source, Dialect::Manifest)? {
        return documents(source, store, Dialect::Manifest);
    }
    let (documents, repeats) = yaml::read_with_repeats(source)?;
    let warning = |(key, mark): (String, Mark)| {
        mark.error(format!("the key `{}` appears twice; the last wins", key.escape_debug())).hint("remove one of them")
    };
    warnings.extend(repeats.into_iter().map(warning));
    Ok(documents)
}

/// What a file of keys and values holds.
pub(crate) enum Values {
    Documents(Vec<Node>),
    Dotenv(IndexMap<String, Node>),
}

/// Decrypted if need be.
pub(crate) fn read_values(source: &Arc<Source>) -> Result<Values, Error> {
    Ok(match Store::of(source, Dialect::Description)? {
        Some(Store::Dotenv) => Values::Dotenv(lines::values(source)?),
        Some(Store::Binary(binary)) => {
            let plain = source.with_plain_text(&binary.open(source)?)?;
            if !dotenv::is_dotenv(&plain) {
                return Ok(Values::Documents(decrypted_documents(source, &plain, Dialect::Description)?));
            }
            let values = dotenv::read(&plain)?;
            plain.set_decrypted(values.values().flat_map(tree::texts).collect());
            Values::Dotenv(values)
        }
        None | Some(Store::Ini) if dotenv::is_dotenv(source) => {
            let values = dotenv::read(source)?;
            values.values().try_for_each(check_not_ciphertext)?;
            Values::Dotenv(values)
        }
        store => Values::Documents(documents(source, store, Dialect::Description)?),
    })
}

/// The content of a file, decrypted if need be, and whether it was. Comments do not survive decryption.
pub(crate) fn read_whole(path: &Path) -> Result<(Vec<u8>, bool), Diagnostic> {
    let (name, bytes) = (path.display().to_string(), Source::bytes(path)?);
    let source = match Source::decode(&name, &bytes) {
        Ok(source) if source.text.contains(tree::CIPHERTEXT_PREFIX) => source,
        // Taken for a binary file, it would be delivered in place of the secret.
        Err(error) if holds_ciphertext(&bytes) => {
            let causes = "it is in another encoding, is damaged or has lost its `sops` section";
            return Err(error.detail(format!("it holds encrypted values, and cannot be decrypted: {causes}")));
        }
        _ => return Ok((bytes, false)),
    };
    source.conceal_all();
    let plain = match Store::of(&source, Dialect::Description)? {
        None => return check_no_ciphertext(&source).map(|()| (bytes, false)),
        Some(Store::Dotenv) => lines::whole(&source)?.into(),
        Some(Store::Ini) => program::decrypt(&source, "ini")?,
        Some(Store::Binary(binary)) => binary.open(&source)?,
        Some(Store::Tree(tree)) => {
            let format = tree.format;
            let print = |document: &Node| match document.to_json() {
                json if format == Format::Json => format!("{json:#}\n"),
                json => yaml::to_string(&json),
            };
            tree.open(&source)?.iter().map(print).collect::<Vec<_>>().join("---\n").into()
        }
    };
    Ok((plain, true))
}

/// Whether bytes that are not valid text are an encrypted file all the same.
fn holds_ciphertext(bytes: &[u8]) -> bool {
    let holds = |pattern: &Option<Regex>| pattern.as_ref().is_some_and(|pattern| pattern.is_match(bytes));
    // An archive, which has NULs, may hold encrypted files and is none itself.
    if bytes.contains(&0) { holds(&WIDE_CIPHERTEXT) } else { holds(&CIPHERTEXT) }
}

/// Whether any part of a value came out of an encrypted one.
pub(crate) fn was_encrypted(node: &Node) -> bool {
    node.spelling().is_some_and(|text| node.mark.source.decrypted().contains(text))
        || node.as_list().into_iter().flatten().any(was_encrypted)
        || node.entries().any(|(_, child)| was_encrypted(child))
}

fn documents(source: &Arc<Source>, store: Option<Store>, dialect: Dialect) -> Result<Vec<Node>, Error> {
    match store {
        Some(Store::Tree(tree)) => Ok(tree.open(source)?),
        Some(Store::Binary(binary)) => {
            decrypted_documents(source, &source.with_plain_text(&binary.open(source)?)?, dialect)
        }
        _ => {
            let documents = yaml::read(source, dialect)?;
            if source.text.contains(tree::CIPHERTEXT_PREFIX) {
                documents.iter().filter(|document| !is_for_operator(document)).try_for_each(check_not_ciphertext)?;
            }
            Ok(documents)
        }
    }
}

/// The documents of a file that was encrypted as a whole.
fn decrypted_documents(source: &Source, plain: &Arc<Source>, dialect: Dialect) -> Result<Vec<Node>, Error> {
    let mut documents = yaml::read(plain, dialect)?;
    let texts = tree::all_texts(&mut documents)?;
    plain.set_decrypted(texts.clone());
    source.set_decrypted(texts);
    Ok(documents)
}

/// An encrypted value in a file without a `sops` section would be delivered in place of the secret.
fn check_not_ciphertext(node: &Node) -> Result<(), Diagnostic> {
    if node.as_str().is_some_and(|text| text.starts_with(tree::CIPHERTEXT_PREFIX)) {
        return Err(tree::damaged(&node.mark, "this value is encrypted, and its file has lost its `sops` section"));
    }
    node.as_list()
        .into_iter()
        .flatten()
        .chain(node.entries().map(|(_, child)| child))
        .try_for_each(check_not_ciphertext)
}

/// The same for a file of any format, which may not even parse.
fn check_no_ciphertext(source: &Arc<Source>) -> Result<(), Diagnostic> {
    let Some(found) = CIPHERTEXT.as_ref().and_then(|pattern| pattern.find(source.text.as_bytes())) else {
        return Ok(());
    };
    if yaml::read(source, Dialect::Description).is_ok_and(|documents| documents.iter().any(is_for_operator)) {
        return Ok(());
    }
    let mark = Mark { line: source.text[..found.end()].trim_end().lines().count() as u32, ..Mark::start(source) };
    Err(tree::damaged(&mark, "this value is encrypted, and its file is damaged or has lost its `sops` section"))
}
