//! Fixtures for this crate's tests.

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::{App, Bundle, Entry, Error, Facts, Load};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn yaml(text: &str) -> Value {
    crate::yaml::parse(text, "expected").unwrap().remove(0)
}

/// A temporary folder of files.
pub struct Project(pub tempfile::TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Self(folder)
    }

    pub fn load(&self) -> Load {
        Load { paths: vec![self.0.path().into()], app: Some("shop".into()), ..Load::default() }
    }

    pub fn render(&self) -> Result<Bundle, Error> {
        App::load(&self.load())?.render(&Facts::default())
    }
}

pub fn entry<'a>(bundle: &'a Bundle, id: &str) -> &'a Entry {
    let found = bundle.entries.iter().find(|entry| entry.object.id().to_string() == id);
    found.unwrap_or_else(|| panic!("no {id} among {:?}", ids(bundle)))
}

pub fn object<'a>(bundle: &'a Bundle, id: &str) -> &'a Value {
    entry(bundle, id).object.json()
}

pub fn ids(bundle: &Bundle) -> Vec<String> {
    bundle.entries.iter().map(|entry| entry.object.id().to_string()).collect()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
