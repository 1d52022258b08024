//! The part of age (age-encryption.org/v1) that SOPS needs: opening one short armoured message with an X25519 key.
//!
//! The `age` crate would do this too, at the price of some eighty further crates.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use ring::{aead, hkdf, hmac};
use x25519_dalek::{X25519_BASEPOINT_BYTES, x25519};

pub(super) struct Identity([u8; 32]);

impl Identity {
    /// Reads `AGE-SECRET-KEY-1...`.
    pub fn parse(text: &str) -> Option<Self> {
        let (prefix, bytes) = bech32::decode(text).ok()?;
        bytes.try_into().ok().filter(|_| prefix.to_lowercase() == "age-secret-key-").map(Self)
    }

    /// `None` if the message is for other keys, or damaged.
    pub fn open(&self, armoured: &str) -> Option<Vec<u8>> {
        let body = armoured.trim().strip_prefix("-----BEGIN AGE ENCRYPTED FILE-----")?;
        let body: String = body.strip_suffix("-----END AGE ENCRYPTED FILE-----")?.split_whitespace().collect();
        let message = BASE64_STANDARD.decode(body).ok()?;
        let header_length = message.windows(5).position(|window| window == b"\n--- ")? + "\n---".len();
        let (header, rest) = message.split_at(header_length);
        let (mac, payload) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
        let stanzas = str::from_utf8(header).ok()?.strip_prefix("age-encryption.org/v1\n")?;
        let mut pairs = stanzas.lines().zip(stanzas.lines().skip(1));
        let file_key = pairs.find_map(|(line, body)| self.unwrap_file_key(line.strip_prefix("-> X25519 ")?, body))?;

        let mac_key = hmac::Key::new(hmac::HMAC_SHA256, &derive(&file_key, b"", "header")?);
        hmac::verify(&mac_key, header, &BASE64_STANDARD_NO_PAD.decode(mac.trim_ascii()).ok()?).ok()?;
        let (salt, chunk) = payload[1..].split_at_checked(16)?;
        // The nonce is the chunk's number, then a byte that marks the last chunk.
        let only_chunk = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1];
        unseal(&derive(&file_key, salt, "payload")?, only_chunk, chunk.into())
    }

    fn unwrap_file_key(&self, share: &str, body: &str) -> Option<Vec<u8>> {
        let share: [u8; 32] = BASE64_STANDARD_NO_PAD.decode(share).ok()?.try_into().ok()?;
        let shared = Some(x25519(self.0, share)).filter(|shared| *shared != [0; 32])?;
        let salt = [share, x25519(self.0, X25519_BASEPOINT_BYTES)].concat();
        let key = derive(&shared, &salt, "age-encryption.org/v1/X25519")?;
        unseal(&key, [0; 12], BASE64_STANDARD_NO_PAD.decode(body).ok()?).filter(|file_key| file_key.len() == 16)
    }
}

fn derive(secret: &[u8], salt: &[u8], purpose: &str) -> Option<[u8; 32]> {
    let mut key = [0; 32];
    let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(secret);
    extracted.expand(&[purpose.as_bytes()], hkdf::HKDF_SHA256).ok()?.fill(&mut key).ok()?;
    Some(key)
}

fn unseal(key: &[u8; 32], nonce: [u8; 12], mut sealed: Vec<u8>) -> Option<Vec<u8>> {
    let key = aead::LessSafeKey::new(aead::UnboundKey::new(&aead::CHACHA20_POLY1305, key).ok()?);
    Some(key.open_in_place(aead::Nonce::assume_unique_for_key(nonce), aead::Aad::empty(), &mut sealed).ok()?.into())
}
