//! The age keys in the places where SOPS looks for them.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use age::x25519::Identity;

use super::tree::DataKey;
use crate::yaml::{Mark, Node, Source};
use crate::{Diagnostic, text};

const OTHER_SERVICES: [&str; 7] = ["pgp", "kms", "gcp_kms", "azure_kv", "hc_vault", "hckms", "key_groups"];

#[derive(Default)]
pub(super) struct Keys {
    identities: Vec<Identity>,
    /// What each place held, for the error.
    searched: Vec<String>,
    /// There is a key that only the program can use: a plugin's, an encrypted one, or a command's.
    has_others: bool,
}

impl Keys {
    pub fn find() -> Self {
        let has_others = ["SOPS_AGE_KEY_CMD", "SOPS_KEYSERVICE"].iter().any(|name| env::var_os(name).is_some());
        let mut keys = Self { has_others, ..Self::default() };
        match env::var("SOPS_AGE_KEY") {
            Ok(text) => keys.add("SOPS_AGE_KEY", text.as_bytes()),
            Err(_) => keys.searched.push("SOPS_AGE_KEY: not set".into()),
        }
        // The variable's value is not shown, since people put the key itself there by mistake.
        let named = ("SOPS_AGE_KEY_FILE".to_owned(), setting("SOPS_AGE_KEY_FILE"));
        let usual = config_folder().map(|folder| folder.join("sops").join("age").join("keys.txt"));
        for (place, path) in [named].into_iter().chain(usual.map(|path| (path.display().to_string(), Some(path)))) {
            match path.map(std::fs::read) {
                Some(Ok(bytes)) => keys.add(&place, &bytes),
                Some(Err(error)) => keys.searched.push(format!("{place}: {error}")),
                None => keys.searched.push(format!("{place}: not set")),
            }
        }
        keys
    }

    fn add(&mut self, place: &str, bytes: &[u8]) {
        // A key file with a passphrase is binary, unless it is armored.
        self.has_others |= bytes.starts_with(b"age-encryption.org/");
        let text = match text::decode(place, bytes) {
            Ok(text) => text,
            Err(error) => return self.searched.push(format!("{place}: {}; save it as UTF-8", error.message)),
        };
        let words = text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
        let known = self.identities.len();
        self.identities.extend(words.filter_map(|word| word.parse::<Identity>().ok()));
        self.has_others |=
            ["AGE-PLUGIN-", "AGE ENCRYPTED FILE", "age-encryption.org/"].iter().any(|sign| text.contains(sign));
        let found = if self.identities.len() == known { "no valid age key" } else { "other keys" };
        self.searched.push(format!("{place}: {found}"));
    }

    /// The key of the file's values. `None` leaves the file to the program.
    pub fn open(self, source: &Arc<Source>, metadata: &Node) -> Result<Option<DataKey>, Diagnostic> {
        let messages = age_field(metadata, "enc");
        let opened = messages.iter().find_map(|message| {
            self.identities.iter().find_map(|identity| age::decrypt(identity, message.trim().as_bytes()).ok())
        });
        if let Some(key) = opened.and_then(|key| DataKey::new(&key)) {
            return Ok(Some(key));
        }
        let recipients = age_field(metadata, "recipient");
        // Plugins and post-quantum keys have a longer prefix, which ends in a second `1`.
        let is_x25519 = |recipient: &&str| recipient.rfind('1') == Some("age".len()) && recipient.starts_with("age");
        let is_other_service = |(name, node): (&String, &Node)| {
            OTHER_SERVICES.contains(&name.split("__").next().unwrap_or_default()) && !node.items().is_empty()
        };
        if self.has_others || !recipients.iter().all(is_x25519) || metadata.entries().any(is_other_service) {
            return Ok(None);
        }
        let mut error = Diagnostic::new("this file is encrypted with SOPS, and no key at hand opens it")
            .at(Mark::start(source).place())
            .detail(format!("it is encrypted for: {}", recipients.join(", ")));
        error.details.extend(self.searched);
        Err(error.hint("put one of its keys in SOPS_AGE_KEY, or name the file that holds it in SOPS_AGE_KEY_FILE"))
    }
}

/// One field of each age entry. A dotenv file has them flattened, as `age__list_0__map_enc`.
fn age_field<'a>(metadata: &'a Node, field: &str) -> Vec<&'a str> {
    let nested = metadata.get("age").into_iter().flat_map(Node::items).filter_map(|entry| entry.get(field));
    let is_field = |name: &str| name.starts_with("age__list_") && name.ends_with(&format!("__map_{field}"));
    let flat = metadata.entries().filter(|(name, _)| is_field(name)).map(|(_, node)| node);
    nested.chain(flat).filter_map(Node::as_str).collect()
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

fn config_folder() -> Option<PathBuf> {
    if cfg!(windows) {
        return setting("AppData");
    }
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    setting("XDG_CONFIG_HOME").or_else(|| Some(setting("HOME")?.join(usual)))
}
