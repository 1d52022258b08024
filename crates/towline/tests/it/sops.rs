//! Files that the real `sops` has encrypted, with keys made for the test.

mod formats;
mod leaks;
mod refusals;

use std::fs;
use std::ops::Deref;
use std::process::Command;

use age::secrecy::ExposeSecret as _;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use crate::harness::{Run, Scene};

/// A secret key and its recipient.
#[allow(deprecated, reason = "these are the keys that SOPS files have")]
fn age_key() -> (String, String) {
    let key = age::x25519::Identity::generate();
    (key.to_string().expose_secret().into(), key.to_public().to_string())
}

/// A scene whose programs find an age key where SOPS looks by default.
pub struct Keyed {
    scene: Scene,
    key: String,
    recipient: String,
}

impl Keyed {
    pub fn new(scene: Scene) -> Self {
        let (key, recipient) = age_key();
        let folder = scene.home().join(".config/sops/age");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("keys.txt"), format!("# public key: {recipient}\n{key}\n")).unwrap();
        Self { scene, key, recipient }
    }

    /// Writes the file and encrypts it in place.
    #[track_caller]
    pub fn encrypt(&self, name: &str, text: &str, flags: &[&str]) -> String {
        let path = self.write(name, text);
        let arguments = [&["encrypt", "--in-place", "--age", &self.recipient], flags, &[name]].concat();
        self.run(&mut self.program("sops", &arguments)).succeeds();
        fs::read_to_string(path).unwrap()
    }

    /// Towline with no key but those that the test adds.
    fn keyless(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.env("HOME", self.dir());
        command
    }

    /// Towline with no `sops` program.
    #[track_caller]
    fn natively(&self, arguments: &[&str]) -> Run {
        self.run(self.command(arguments).env("PATH", ""))
    }

    /// Towline with a key that only the program can get at.
    #[track_caller]
    fn through_program(&self, arguments: &[&str]) -> Run {
        let path = self.home().join(".config/sops/age/keys.txt");
        self.run(self.keyless(arguments).env("SOPS_AGE_KEY_CMD", format!("/bin/cat '{}'", path.display())))
    }
}

impl Deref for Keyed {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

const SHOW: [&str; 4] = ["render", "--show-secrets", "-o", "json"];

fn decoded(secret: &Value) -> Value {
    let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap();
    secret["data"].as_object().unwrap().iter().map(|(key, value)| (key.clone(), decode(value))).collect()
}
