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

/// Renders a description of the app `shop` in the namespace `home`.
pub fn describe(text: &str) -> Result<Bundle, Error> {
    describe_with(text, |_| {}, &Facts::default())
}

pub fn describe_with(text: &str, choose: impl FnOnce(&mut Load), facts: &Facts) -> Result<Bundle, Error> {
    let project = Project::new(&[("towline.yaml", text)]);
    let mut load = Load { namespace: Some("home".into()), ..project.load() };
    choose(&mut load);
    App::load(&load)?.render(facts)
}

/// The field of an object at a path such as `spec.containers[0].env`, or null.
pub fn field(bundle: &Bundle, id: &str, path: &str) -> Value {
    path.parse::<crate::field_path::FieldPath>().unwrap().get(object(bundle, id)).cloned().unwrap_or_default()
}

/// Checks fields of an object. A path that starts with `pod.` is in the pod spec, and `main.` in its first container.
#[track_caller]
pub fn assert_fields(bundle: &Bundle, id: &str, expected: &[(&str, &str)]) {
    for (path, value) in expected {
        let full = path.replace("main.", "pod.containers[0].").replace("pod.", "spec.template.spec.");
        assert_eq!(field(bundle, id, &full), yaml(&format!("[{value}]"))[0], "{id} {path}");
    }
}

#[track_caller]
pub fn assert_refused(text: &str, parts: &[&str]) {
    match describe(text) {
        Ok(_) => panic!("accepted: {text}"),
        Err(error) => assert_mentions(error, parts),
    }
}

pub fn repository() -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn example(name: &str, environment: Option<&str>) -> Load {
    Load {
        paths: vec![repository().join("examples").join(name)],
        environment: environment.map(Into::into),
        ..Load::default()
    }
}
