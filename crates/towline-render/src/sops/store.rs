//! The forms in which SOPS stores a file, told apart by their content.

use std::path::Path;
use std::sync::Arc;

use super::keys::Keys;
use super::{program, tree};
use crate::Diagnostic;
use crate::yaml::{self, Dialect, Node, Source};

pub(super) enum Store {
    Tree(Tree),
    Binary(Binary),
    Dotenv,
    Ini,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Yaml,
    Json,
}

/// Documents whose values are encrypted one by one.
pub(super) struct Tree {
    pub format: Format,
    metadata: Node,
    /// With `<<` as a key, which it is to SOPS: a value's path is authenticated, and the MAC follows the file's order.
    documents: Vec<Node>,
}

/// A file that SOPS has not parsed, as one value.
pub(super) struct Binary {
    metadata: Node,
    data: Node,
}

impl Store {
    /// `None` for a file that is plain, or too damaged to tell.
    pub fn of(source: &Arc<Source>, dialect: Dialect) -> Result<Option<Self>, Diagnostic> {
        let text = &source.text;
        // Avoids parsing most plain files twice.
        if !text.contains("sops") {
            return Ok(None);
        }
        if text.lines().any(|line| line.starts_with("sops_mac=") || line.starts_with("sops_lastmodified=")) {
            return Ok(Some(Self::Dotenv));
        }
        if text.contains(tree::CIPHERTEXT_PREFIX) && text.lines().any(|line| line.trim_end() == "[sops]") {
            return Ok(Some(Self::Ini));
        }
        let mut documents = yaml::read_unmerged(source, dialect).unwrap_or_default();
        if !documents.iter().any(is_encrypted) {
            return Ok(None);
        }
        if let Some(plain) = documents.iter().find(|document| !is_encrypted(document)) {
            let error = plain.mark.error("this document is not encrypted, and others in its file are");
            return Err(error.hint("move it to a file of its own, or add it with `sops edit`"));
        }
        let metadata = documents.iter_mut().fold(None, |first, document| first.or(document.take("sops")));
        let Some(metadata) = metadata else { return Ok(None) };
        let format = if text.trim_start().starts_with('{') { Format::Json } else { Format::Yaml };
        // JSON with only the key `data` is stored just as a binary file is.
        let is_named_json = Path::new(&source.path).extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        if let ([document], Format::Json, false) = (&mut documents[..], format, is_named_json)
            && document.as_map().is_some_and(|map| map.len() == 1)
            && document.get("data").and_then(Node::as_str).is_some()
            && let Some(data) = document.take("data")
        {
            return Ok(Some(Self::Binary(Binary { metadata, data })));
        }
        Ok(Some(Self::Tree(Tree { format, metadata, documents })))
    }
}

impl Tree {
    pub fn open(self, source: &Arc<Source>) -> Result<Vec<Node>, Diagnostic> {
        let Self { format, metadata, mut documents } = self;
        let texts = match Keys::find().open(source, &metadata)? {
            Some(key) => tree::open(&key, &metadata, &mut documents)?,
            None => {
                let plain = program::decrypt(source, if format == Format::Json { "json" } else { "yaml" })?;
                let plain = yaml::read_unmerged(&source.with_plain_text(&plain)?, Dialect::Description);
                tree::fill(&metadata, &mut documents, plain.map_err(|mut error| error.diagnostics.swap_remove(0))?)?
            }
        };
        source.set_decrypted(texts);
        if format == Format::Yaml {
            documents.iter_mut().for_each(Node::merge_keys);
            // SOPS gives its section also to a document that held nothing, or only comments.
            documents.retain(|document| document.as_map().is_none_or(|map| !map.is_empty()));
        }
        Ok(documents)
    }
}

impl Binary {
    pub fn open(self, source: &Arc<Source>) -> Result<Vec<u8>, Diagnostic> {
        match Keys::find().open(source, &self.metadata)? {
            Some(key) => tree::open_binary(&key, &self.metadata, &self.data),
            None => program::decrypt(source, "binary"),
        }
    }
}

/// A SopsSecret is meant to reach the cluster encrypted, where its operator opens it.
pub(super) fn is_for_operator(document: &Node) -> bool {
    document.get("kind").and_then(Node::as_str) == Some("SopsSecret")
}

fn is_encrypted(document: &Node) -> bool {
    let is_metadata = |node: &Node| node.get("mac").is_some() || node.get("lastmodified").is_some();
    !is_for_operator(document) && document.get("sops").is_some_and(is_metadata)
}
