//! ConfigMaps and Secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::{Generated, Generator, Owner, object, refuse};
use crate::description::decode::{At, Or};
use crate::description::inputs::read_values;
use crate::description::keys::Data;
use crate::files_read::unless_secret;
use crate::yaml::Source;
use crate::{Diagnostic, limits, names, sops};

type Contents = BTreeMap<String, Vec<u8>>;

impl Generator<'_> {
    pub(super) fn data(&mut self, kind: &str, owner: Owner, keys: &Data) -> Generated {
        names::subdomain("name", owner.name)?;
        let mut contents = Contents::new();
        let mut reader = Reader::default();
        let is_secret = kind == "Secret";
        for from in &keys.from.0 {
            contents.extend(
                keyed(&from.mark.folder().join(&from.value), is_secret, &mut reader)
                    .map_err(|error| from.mark.locate(error))?,
            );
        }
        let files: Vec<_> = match &keys.files {
            Some(Or::Short(paths)) => paths.iter().map(|path| (file_name(Path::new(&path.value)), path)).collect(),
            Some(Or::Full(named)) => named.iter().map(|(key, path)| (key.clone(), path)).collect(),
            None => Vec::new(),
        };
        let mut seen = BTreeSet::new();
        for (key, path) in &files {
            if keys.values.contains_key(key) || !seen.insert(key) {
                return Err(path
                    .mark
                    .error(format!("the key `{key}` is given twice"))
                    .hint("write `files` as a map, with a key for each"));
            }
            contents.insert(key.clone(), reader.named(path, is_secret)?);
        }
        contents.extend(keys.values.iter().map(|(key, text)| (key.clone(), text.value.clone().into())));
        let mut body = body(kind, contents)?;
        body["immutable"] = keys.immutable.into();
        match &keys.r#type {
            Some(name) if kind == "Secret" => body["type"] = json!(name),
            Some(name) => return Err(name.mark.error("only a Secret has a `type`").hint("remove it")),
            None => {}
        }
        let draft = self.emit(owner, object(kind, owner.name, keys.namespace.as_ref(), body), Some(&keys.metadata))?;
        draft.decrypted = reader.decrypted.into();
        Ok(())
    }
}

/// Reads files, and keeps the text of those that it decrypted, so that it can be masked in output.
#[derive(Default)]
pub(super) struct Reader {
    pub decrypted: BTreeSet<String>,
}

impl Reader {
    /// The bytes of a file, named relative to the file that names it.
    pub fn named(&mut self, path: &At<String>, is_secret: bool) -> Generated<Vec<u8>> {
        self.whole(&path.mark.folder().join(&path.value), is_secret).map_err(|error| path.mark.locate(error))
    }

    /// Only a file for a Secret is decrypted. In a ConfigMap, it is meant for the container to decrypt.
    fn whole(&mut self, path: &Path, is_secret: bool) -> Generated<Vec<u8>> {
        let (bytes, was_encrypted) =
            if is_secret { unless_secret(true, || sops::read_whole(path))? } else { (Source::bytes(path)?, false) };
        if bytes.is_empty() {
            let instead = "if that is meant, give `\"\"` under `values` or `content` in its place";
            return Err(Source::empty_error(&path.display().to_string(), instead));
        }
        self.decrypted.extend(was_encrypted.then(|| String::from_utf8_lossy(&bytes).into()));
        Ok(bytes)
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The files of a folder by name, or the values of a file by key.
fn keyed(path: &Path, is_secret: bool, reader: &mut Reader) -> Generated<Contents> {
    if !path.is_dir() {
        let values = read_values(&unless_secret(is_secret, || Source::open(path))?)
            .map_err(|mut error| error.diagnostics.swap_remove(0))?;
        values.first().inspect(|(_, node)| reader.decrypted.extend(node.mark.source.decrypted().iter().cloned()));
        let text = |(key, node): (String, crate::yaml::Node)| match node.spelling() {
            Some(text) => Ok((key, text.into())),
            None => Err(node
                .key_mark
                .error(format!("`{key}` is {}, not text", node.type_name()))
                .hint("to take the whole file as one value, list it under `files`")),
        };
        return values.into_iter().map(text).collect();
    }
    let unreadable =
        |error| Diagnostic::new(format!("cannot read {}: {error}", path.display())).hint("check its permissions");
    let (mut contents, mut size) = (Contents::new(), 0);
    for entry in path.read_dir().map_err(unreadable)? {
        let file = entry.map_err(unreadable)?.path();
        match file_name(&file) {
            name if name.starts_with('.') => {}
            _ if file.is_dir() => {
                return refuse(
                    format!("{} is a folder, and keys cannot nest", file.display()),
                    "move it out, or list `files` one by one",
                );
            }
            name => size += contents.entry(name).or_insert(reader.whole(&file, is_secret)?).len(),
        }
        check_size(size)?;
    }
    if contents.is_empty() {
        return refuse(format!("{} holds no files", path.display()), "restore them, or remove it from `from`");
    }
    Ok(contents)
}

fn check_size(bytes: usize) -> Generated {
    if bytes > limits::DATA_BYTES {
        return refuse(
            "this is more than the 1 MiB that a ConfigMap or Secret holds",
            "split it, or put it in the image",
        );
    }
    Ok(())
}

/// The data fields of a ConfigMap or a Secret.
pub(super) fn body(kind: &str, contents: Contents) -> Generated<Value> {
    check_size(contents.values().map(Vec::len).sum())?;
    let (mut text, mut binary) = (Map::new(), Map::new());
    for (key, bytes) in contents {
        names::data_key(&key)?;
        match str::from_utf8(&bytes) {
            Ok(value) if kind == "ConfigMap" && !value.contains('\0') => text.insert(key, value.into()),
            _ => binary.insert(key, BASE64_STANDARD.encode(bytes).into()),
        };
    }
    let [text, binary] = [text, binary].map(|map| Some(map).filter(|map| !map.is_empty()));
    Ok(if kind == "Secret" {
        json!({"type": "Opaque", "data": binary})
    } else {
        json!({"data": text, "binaryData": binary})
    })
}
