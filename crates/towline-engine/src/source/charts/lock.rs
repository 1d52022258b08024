//! `towline.lock`: the version and the digest that each remote chart resolved to.

use std::io::{self, Write as _};
use std::path::Path;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use towline_render::{Diagnostic, yaml};

const FORMAT: u64 = 1;
const HEADING: &str = "# Written by Towline. Commit it. Remove an entry to have it resolved again.\n";

/// A chart as the description asks for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Requested {
    pub chart: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Pin {
    #[serde(flatten)]
    pub wanted: Requested,
    pub version: String,
    /// Of the archive, as `sha256:HEX`.
    pub digest: String,
}

impl Pin {
    /// It becomes a file's name, so nothing else may pass.
    pub fn hex(&self) -> Option<&str> {
        self.digest.strip_prefix("sha256:").filter(|hex| hex.len() == 64 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<Pin>, Diagnostic> {
    let shown = path.display().to_string();
    let damaged = |why: &str| {
        Diagnostic::new(format!("{shown} cannot be used: {why}"))
            .hint("restore it from version control, or delete it to resolve every chart again")
    };
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        result => result.map_err(|error| damaged(&error.to_string()))?,
    };
    let file = yaml::parse(&text, &shown).map_err(|_| damaged("it is not valid YAML"))?.pop().unwrap_or_default();
    match file["format"].as_u64() {
        Some(FORMAT) => {}
        Some(format) => {
            let message = format!("{shown} has format {format}, and this Towline reads format {FORMAT}");
            return Err(Diagnostic::new(message).hint("upgrade Towline"));
        }
        None => return Err(damaged("it has no `format`")),
    }
    let pins = Option::<Vec<Pin>>::deserialize(&file["charts"]).map_err(|error| damaged(&error.to_string()))?;
    let pins = pins.unwrap_or_default();
    match pins.iter().find(|pin| pin.hex().is_none()) {
        Some(pin) => Err(damaged(&format!("the digest of {} is no SHA-256 sum", pin.wanted.chart))),
        None => Ok(pins),
    }
}

/// Other entries stay, since another environment may use them.
pub(super) fn add(path: &Path, pin: Pin) -> Result<(), String> {
    static WRITING: Mutex<()> = Mutex::new(());
    let _guard = WRITING.lock();
    let mut pins = read(path).map_err(|error| error.message)?;
    pins.retain(|other| other.wanted != pin.wanted);
    pins.push(pin);
    pins.sort();
    let text = format!("{HEADING}format: {FORMAT}\n{}", yaml::to_string(&json!({"charts": pins})));
    replace(path, text.as_bytes()).map_err(|error| error.to_string())
}

/// A reader sees the old file or the new one, never a part.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // Opened in the usual way, it gets the usual permissions.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users have committed such files, so the sample must never be changed to suit the code.
    #[test]
    fn the_first_format_is_still_read_and_written() {
        let sample = include_str!("format-1.lock").replace("\r\n", "\n");
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("towline.lock");
        std::fs::write(&path, &sample).unwrap();
        let pins = read(&path).unwrap();
        let fields = pins.iter().map(|Pin { wanted, version, digest }| {
            (
                wanted.chart.as_str(),
                wanted.repo.as_deref(),
                wanted.requested.as_deref(),
                version.as_str(),
                &digest[..11],
            )
        });
        let expected = [
            ("cache", Some("https://charts.example.com"), Some("^2.1"), "2.4.0", "sha256:5f0c"),
            ("oci://example.com/charts/queue", None, None, "0.9.3", "sha256:a1b2"),
        ];
        assert_eq!(fields.collect::<Vec<_>>(), expected);
        add(&path, pins[0].clone()).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), sample);
    }

    #[test]
    fn a_pin_is_read_back_and_a_strange_file_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("towline.lock");
        let wanted = Requested { chart: "db".into(), repo: None, requested: Some("1.10".into()) };
        let pin = Pin { wanted, version: "1.10.0".into(), digest: format!("sha256:{}", "a".repeat(64)) };
        add(&path, pin.clone()).unwrap();
        add(&path, pin.clone()).unwrap();
        assert_eq!(read(&path).unwrap(), [pin]);
        for (text, why) in [
            ("format: 2", "has format 2"),
            ("", "no `format`"),
            ("{format: 1, charts: [{chart: a, version: b, digest: 'sha256:../x'}]}", "no SHA-256 sum"),
        ] {
            std::fs::write(&path, text).unwrap();
            assert!(read(&path).unwrap_err().message.contains(why), "{text}");
        }
    }
}
