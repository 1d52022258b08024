//! The Secrets in which Helm keeps a release, one for each revision.

use std::io::Read as _;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::cluster::{Api, Collection, Filter};
use crate::object::Meta;
use crate::report::Result;

/// The metadata of a release's Secrets, oldest first.
pub(crate) struct HelmRecord(pub Vec<Value>);

impl HelmRecord {
    /// An account that may not list Secrets cannot have used Helm here either.
    pub async fn find(api: &Api, namespace: &str, release: &str) -> Result<Self> {
        let filter = Filter::labels(format!("owner=helm,name={release}")).metadata();
        let mut secrets = match api.list(&Collection::secrets(Some(namespace)), &filter).await {
            Err(error) if error.is_forbidden() => Vec::new(),
            result => result?,
        };
        secrets.sort_by_key(number);
        Ok(Self(secrets))
    }

    /// The newest revision, unless the release has been uninstalled and only its history is kept.
    pub fn revision(&self) -> Option<u64> {
        self.0.last().filter(|newest| newest.label("status") != Some("uninstalled")).map(number)
    }

    /// The newest revision in full, or null. Helm stores gzipped JSON in base64, which the Secret encodes once more.
    pub async fn read_newest(&self, api: &Api) -> Result<Value> {
        let Some(newest) = self.0.last() else { return Ok(Value::Null) };
        let secret = api.get(&Collection::secrets(Some(newest.meta("namespace"))), newest.name()).await?;
        let decode = |secret: Value| {
            let zipped = STANDARD.decode(STANDARD.decode(secret["data"]["release"].as_str()?).ok()?).ok()?;
            let json = std::io::BufReader::new(flate2::read::GzDecoder::new(&zipped[..]).take(256 << 20));
            serde_json::from_reader(json).ok()
        };
        Ok(secret.and_then(decode).unwrap_or_default())
    }
}

fn number(secret: &Value) -> u64 {
    secret.label("version").and_then(|number| number.parse().ok()).unwrap_or(1)
}
