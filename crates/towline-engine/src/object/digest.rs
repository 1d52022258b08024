//! Keyed digests. Under a secret key, a digest that others can read tells them nothing about the content.

use ring::hmac;
use ring::rand::{SecureRandom as _, SystemRandom};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Digest(String);

impl Digest {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Key(String);

impl Key {
    pub fn generate() -> Result<Self, ring::error::Unspecified> {
        let mut bytes = [0; 32];
        SystemRandom::new().fill(&mut bytes)?;
        Ok(Self(hex::encode(bytes)))
    }

    /// For a digest that is needed before there is a record to hold a key.
    pub fn public() -> Self {
        Self(String::new())
    }

    /// A key that only a holder of both can compute.
    pub fn with(&self, other: &Key) -> Key {
        Key(format!("{}{}", self.0, other.0))
    }

    pub fn digest<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Digest {
        let mut canonical = Vec::with_capacity(2048);
        for value in values {
            write_canonical(value, &mut canonical);
        }
        self.sign(&canonical)
    }

    /// That of one map with these entries, which need not be copied into one.
    pub fn digest_of_map<'a>(&self, entries: impl Iterator<Item = (&'a String, &'a Value)>) -> Digest {
        let mut canonical = Vec::with_capacity(2048);
        write_map(entries, &mut canonical);
        self.sign(&canonical)
    }

    fn sign(&self, canonical: &[u8]) -> Digest {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes()), canonical);
        Digest(hex::encode(&tag.as_ref()[..16]))
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

/// Stored digests depend on this encoding, so it must never change. It sorts keys itself, since another crate in
/// the same program may make `serde_json` keep their order.
fn write_canonical(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => write_text(b's', text, out),
        Value::Array(items) => {
            out.push(b'[');
            items.iter().for_each(|item| write_canonical(item, out));
            out.push(b']');
        }
        Value::Object(map) => write_map(map.iter(), out),
        scalar => write_text(b'v', &scalar.to_string(), out),
    }
}

fn write_map<'a>(entries: impl Iterator<Item = (&'a String, &'a Value)>, out: &mut Vec<u8>) {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|(key, _)| *key);
    out.push(b'{');
    for (key, value) in entries {
        write_text(b'k', key, out);
        write_canonical(value, out);
    }
    out.push(b'}');
}

fn write_text(tag: u8, text: &str, out: &mut Vec<u8>) {
    out.push(tag);
    out.extend((text.len() as u64).to_le_bytes());
    out.extend(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_encoding_is_that_of_stored_digests() {
        let value = json!({"b": [1, -2, 0.5, 1e21, true, null], "a": {"é": "x"}, "": {}});
        assert_eq!(Key("key".into()).digest([&value, &json!("")]).as_str(), "016e78e04ca1879c03cba0eafcd2e666");
    }

    #[test]
    fn digests_differ_by_key_and_by_structure() {
        let (one, other) = (Key("a".into()), Key("b".into()));
        assert_eq!(one.digest([&json!({"a": 1, "b": 2})]), one.digest([&json!({"b": 2, "a": 1})]));
        assert_ne!(one.digest([&json!("x")]), other.digest([&json!("x")]));
        assert_ne!(one.digest([&json!(["ab", "c"])]), one.digest([&json!(["a", "bc"])]));
        assert_ne!(one.digest([&json!("1")]), one.digest([&json!(1)]));
    }
}
