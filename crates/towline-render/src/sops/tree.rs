//! The values of an encrypted file, and the checksum over them.

use std::collections::BTreeSet;

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead as _, KeyInit as _, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{AesGcm, Nonce};
use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use ring::digest::{self, Context, SHA256, SHA512};

use crate::Diagnostic;
use crate::yaml::{Kind, Mark, Node};

pub(super) const CIPHERTEXT_PREFIX: &str = "ENC[AES256_GCM,";

/// The hint for every kind of damage.
pub(super) const RESTORE: &str = "restore the file, and change it only with `sops edit`";

/// What names an object, and so appears in every message about it, whether it was encrypted or not.
const IDENTITY: [&str; 5] = ["apiVersion:", "kind:", "type:", "metadata:name:", "metadata:namespace:"];

/// SOPS uses nonces of 32 bytes, which `ring` does not take.
pub(super) struct DataKey(AesGcm<Aes256, U32>);

impl DataKey {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        AesGcm::new_from_slice(bytes).ok().map(Self)
    }

    /// The plain bytes and the name of their type. `context` is the value's path, which AES-GCM authenticates.
    fn open<'a>(&self, ciphertext: &'a str, context: &str) -> Option<(Vec<u8>, &'a str)> {
        let mut fields = ciphertext.strip_prefix(CIPHERTEXT_PREFIX)?.strip_suffix(']')?.split(',');
        let mut field = |name: &str| BASE64_STANDARD.decode(fields.next()?.strip_prefix(name)?).ok();
        let (data, iv, tag) = (field("data:")?, field("iv:")?, field("tag:")?);
        let payload = Payload { msg: &[data, tag].concat(), aad: context.as_bytes() };
        let plain = self.0.decrypt(&Nonce::<U32>::try_from(&iv[..]).ok()?, payload).ok()?;
        Some((plain, fields.next()?.strip_prefix("type:")?))
    }
}

/// Which values of a file are encrypted.
enum EncryptionRule {
    /// Those under a key that matches, or else all but those.
    ByKey {
        pattern: Regex,
        is_encrypted: bool,
    },
    All,
    /// The rule depends on comments, which are not kept, so a value counts as encrypted if it starts with `ENC[`.
    ByPrefix,
}

impl EncryptionRule {
    fn of(metadata: &Node) -> Self {
        let rule = |name: &str| metadata.get(name).and_then(Node::spelling).filter(|rule| !rule.is_empty());
        let suffix = |name| rule(name).map(|suffix| format!("{}$", regex::escape(suffix)));
        let only = suffix("encrypted_suffix").or(rule("encrypted_regex").map(Into::into));
        let all_but = suffix("unencrypted_suffix").or(rule("unencrypted_regex").map(Into::into));
        match only.as_ref().or(all_but.as_ref()).map(|pattern| Regex::new(pattern)) {
            _ if rule("encrypted_comment_regex").or(rule("unencrypted_comment_regex")).is_some() => Self::ByPrefix,
            Some(Ok(pattern)) => Self::ByKey { pattern, is_encrypted: only.is_some() },
            Some(Err(_)) => Self::ByPrefix,
            None => Self::All,
        }
    }

    fn covers(&self, path: &[String], value: &Node) -> bool {
        match self {
            Self::ByKey { pattern, is_encrypted } => path.iter().any(|key| pattern.is_match(key)) == *is_encrypted,
            Self::All => true,
            Self::ByPrefix => value.as_str().is_some_and(|text| text.starts_with(CIPHERTEXT_PREFIX)),
        }
    }
}

/// Decrypts the documents in place, checks their MAC, and returns the texts that were encrypted.
pub(super) fn open(key: &DataKey, metadata: &Node, documents: &mut [Node]) -> Result<BTreeSet<String>, Diagnostic> {
    let (mut sum, sums_all) = start_mac(metadata);
    let texts = replace_values(&EncryptionRule::of(metadata), documents, &mut |node, context| {
        if let Some(context) = context.filter(|_| node.as_str() != Some("")) {
            let (plain, type_name) = open_value(key, node, context)?;
            let unusable = || node.mark.error("this value is binary, or no finite number").hint("store it as text");
            node.kind = typed(plain, type_name).ok_or_else(unusable)?;
        }
        if sums_all || context.is_some() {
            sum.update(mac_input(node).as_bytes());
        }
        Ok(())
    })?;
    check_mac(key, metadata, sum).map(|()| texts)
}

/// A file of any content, which SOPS stores as the one value `data`.
pub(super) fn open_binary(key: &DataKey, metadata: &Node, data: &Node) -> Result<Vec<u8>, Diagnostic> {
    let plain = if data.as_str() == Some("") { Vec::new() } else { open_value(key, data, "data:")?.0 };
    let (mut sum, _) = start_mac(metadata);
    sum.update(&plain);
    check_mac(key, metadata, sum).map(|()| plain)
}

/// As [`open`], with the values that the program has decrypted and checked. They keep their places in the file.
pub(super) fn fill(
    metadata: &Node,
    documents: &mut [Node],
    mut plain: Vec<Node>,
) -> Result<BTreeSet<String>, Diagnostic> {
    let mut values = Vec::new();
    for document in &mut plain {
        walk(document, &mut Vec::new(), &mut |node, _| {
            values.push(node.kind.clone());
            Ok(())
        })?;
    }
    let mut values = values.into_iter();
    let differs =
        || metadata.mark.error("sops read other values from this file than it has").hint("rewrite it with `sops edit`");
    let texts = replace_values(&EncryptionRule::of(metadata), documents, &mut |node, _| {
        node.kind = values.next().ok_or_else(differs)?;
        node.make_literal();
        Ok(())
    })?;
    if values.next().is_some() { Err(differs()) } else { Ok(texts) }
}

/// The texts of documents that were encrypted as a whole.
pub(super) fn all_texts(documents: &mut [Node]) -> Result<BTreeSet<String>, Diagnostic> {
    replace_values(&EncryptionRule::All, documents, &mut |_, _| Ok(()))
}

/// The forms in which a secret value may turn up.
pub(super) fn texts(node: &Node) -> Vec<String> {
    match &node.kind {
        Kind::Number(number, spelling) => vec![number.to_string(), spelling.to_string()],
        _ => node.spelling().filter(|text| !text.is_empty()).map(Into::into).into_iter().collect(),
    }
}

/// `replace` gets each value, and if it is encrypted, the path that authenticates it.
fn replace_values(
    rule: &EncryptionRule,
    documents: &mut [Node],
    replace: &mut impl FnMut(&mut Node, Option<&str>) -> Result<(), Diagnostic>,
) -> Result<BTreeSet<String>, Diagnostic> {
    let mut encrypted = BTreeSet::new();
    for document in documents {
        let is_object = document.get("apiVersion").is_some() && document.get("kind").is_some();
        walk(document, &mut Vec::new(), &mut |node, path| {
            let context = rule.covers(path, node).then(|| path.join(":") + ":");
            replace(node, context.as_deref())?;
            if context.is_some_and(|context| !is_object || !IDENTITY.contains(&context.replace("<<:", "").as_str())) {
                encrypted.extend(texts(node));
            }
            Ok(())
        })?;
    }
    Ok(encrypted)
}

/// Visits every value but nulls in the order of the file, and drops the comments that SOPS stores as list items.
fn walk(
    node: &mut Node,
    path: &mut Vec<String>,
    visit: &mut impl FnMut(&mut Node, &[String]) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let is_comment = |text: &str| text.starts_with(CIPHERTEXT_PREFIX) && text.ends_with(",type:comment]");
    match &mut node.kind {
        Kind::Null | Kind::Blank => Ok(()),
        Kind::List(items) => {
            items.retain(|item| !item.as_str().is_some_and(is_comment));
            items.iter_mut().try_for_each(|item| walk(item, path, visit))
        }
        Kind::Map(map) => map.iter_mut().try_for_each(|(key, child)| {
            path.push(key.clone());
            walk(child, path, visit).map(|()| drop(path.pop()))
        }),
        _ => visit(node, path),
    }
}

fn open_value<'a>(key: &DataKey, node: &'a Node, context: &str) -> Result<(Vec<u8>, &'a str), Diagnostic> {
    let ciphertext = node.as_str().filter(|text| text.starts_with(CIPHERTEXT_PREFIX));
    let ciphertext = ciphertext.ok_or_else(|| damaged(&node.mark, "this value should be encrypted, and is not"))?;
    key.open(ciphertext, context).ok_or_else(|| damaged(&node.mark, "this encrypted value has been changed or moved"))
}

fn typed(plain: Vec<u8>, type_name: &str) -> Option<Kind> {
    let text = String::from_utf8(plain).ok()?;
    match type_name {
        "str" | "bytes" | "time" => Some(Kind::Literal(text)),
        "int" | "float" => Some(Kind::Number(text.parse().ok()?, text.into())),
        "bool" => text.to_lowercase().parse().ok().map(Kind::Bool),
        _ => None,
    }
}

fn mac_input(node: &Node) -> String {
    match &node.kind {
        Kind::Bool(value) => if *value { "True" } else { "False" }.into(),
        Kind::Number(number, _) => {
            number.as_f64().filter(|_| number.is_f64()).map_or(number.to_string(), |float| float.to_string())
        }
        _ => node.as_str().unwrap_or_default().into(),
    }
}

/// Also says whether values that are not encrypted count.
fn start_mac(metadata: &Node) -> (Context, bool) {
    let mut sum = Context::new(&SHA512);
    let only_encrypted = metadata.get("mac_only_encrypted").and_then(Node::spelling) == Some("true");
    if only_encrypted {
        sum.update(digest::digest(&SHA256, b"sops").as_ref());
    }
    (sum, !only_encrypted)
}

fn check_mac(key: &DataKey, metadata: &Node, sum: Context) -> Result<(), Diagnostic> {
    let field = |name| metadata.get(name).and_then(Node::as_str).unwrap_or_default();
    let actual: String = sum.finish().as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
    match key.open(field("mac"), field("lastmodified")) {
        Some((stated, _)) if stated == actual.as_bytes() => Ok(()),
        _ => Err(mac_mismatch(&Mark::start(&metadata.mark.source))),
    }
}

pub(super) fn mac_mismatch(mark: &Mark) -> Diagnostic {
    damaged(mark, "this file has been changed since SOPS encrypted it: its MAC does not match")
}

/// The line is not quoted, since it may be a secret that somebody added by hand.
pub(super) fn damaged(mark: &Mark, message: &str) -> Diagnostic {
    Diagnostic::new(message).at(mark.place()).hint(RESTORE)
}
