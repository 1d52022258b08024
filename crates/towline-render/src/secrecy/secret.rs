//! The type that holds a secret value.

use std::collections::BTreeSet;
use std::fmt;

/// A value that must not be shown. It has no `Display` and no `Serialize`, and its `Debug` tells nothing.
///
/// ```compile_fail
/// let password = towline_render::Secret::new("hunter2");
/// println!("{password}");
/// ```
///
/// ```compile_fail
/// let password = towline_render::Secret::new("hunter2");
/// serde_json::to_string(&password);
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret<T>(T);

/// Secret values as text.
pub type SecretTexts = Secret<BTreeSet<String>>;

impl<T> Secret<T> {
    /// Takes the value in.
    pub fn new(value: T) -> Self {
        Self(value)
    }

    /// The value in the clear.
    pub fn expose(&self) -> &T {
        &self.0
    }
}

impl SecretTexts {
    /// Whether it holds no text.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Extend<String> for SecretTexts {
    fn extend<I: IntoIterator<Item = String>>(&mut self, texts: I) {
        self.0.extend(texts);
    }
}

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// For `#[serde(with)]` on a field of the release record, which is itself kept in Secrets.
pub mod exposed {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Secret;

    /// # Errors
    /// Only those of the serializer.
    pub fn serialize<T: Serialize, S: Serializer>(secret: &Secret<T>, serializer: S) -> Result<S::Ok, S::Error> {
        secret.0.serialize(serializer)
    }

    /// # Errors
    /// Only those of the deserializer.
    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Secret<T>, D::Error> {
        T::deserialize(from).map(Secret)
    }
}
