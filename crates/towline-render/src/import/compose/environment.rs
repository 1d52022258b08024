//! The variables and the command of a container.

use serde_json::Value;

use super::credentials::is_secret;
use super::keys::Key;
use super::template::{self, Piece};
use super::text::{Part, Source, joined};
use super::{Importer, free_name};
use crate::import::Tree;
use crate::names;

impl Importer<'_> {
    pub(super) fn environment(&mut self, service: &Key, workload: &mut Tree) {
        let list = service.get("environment");
        let (mut env, mut from_files, mut composed) = (Tree::default(), Tree::default(), Vec::new());
        for key in list.children() {
            let name = key.name();
            let Some(value) = key.text() else {
                key.leave_out("it has no value, so Compose does not set it either");
                continue;
            };
            if names::variable(name).and(names::data_key(name)).is_err() {
                key.leave_out("Kubernetes allows no variable of this name");
                continue;
            }
            let pieces = template::assignment(&list, name);
            let mut parts = self.parts(&key, pieces.as_deref().unwrap_or_default(), &value);
            self.hosts.rewrite(&key, name, &mut parts);
            let value = joined(&parts);
            // What the Compose file does not state comes from an `env_file`, which is private as a whole.
            if pieces.is_none() {
                from_files.set(name, value);
                continue;
            }
            let has_variable = parts.iter().any(|part| part.source != Source::Literal);
            if is_secret(name, &value) && !has_variable {
                env.set(name, self.secret_source(name, name, &value));
                continue;
            }
            let whole = Vec::from_iter(is_secret(name, &value).then_some(0..value.len()));
            match &self.mark_secrets(parts, whole, &format!("{name}_SECRET"))[..] {
                [Part { text, source: Source::Secret(wanted) }] => {
                    env.set(name, self.secret_source(name, wanted, text))
                }
                parts => {
                    env.set(name, Tree::NULL);
                    composed.push((key.clone(), parts.to_vec()));
                }
            }
        }
        // These come last, so that they can read the variables that hold a secret anyway.
        for (key, parts) in composed {
            let value = self.expanded(&key, &parts, &mut env);
            env.set(key.name(), value);
        }
        workload.set("env", env);
        if !from_files.is_empty() {
            let files = &mut self.variables.files;
            let same = files.iter().find(|(_, values)| **values == from_files).map(|(name, _)| name.clone());
            let wanted = format!("{}-env", self.hosts.workload(service.name()));
            let name = same.unwrap_or_else(|| free_name(&wanted, '-', |name| files.contains_key(name)));
            files.insert(name.clone(), from_files);
            workload.set("envFrom", vec![Tree::default().with("secret", name)]);
        }
    }

    pub(super) fn commands(&mut self, service: &Key, workload: &mut Tree) {
        let (entrypoint, command) = (service.get("entrypoint"), service.get("command"));
        let [mut program, mut arguments] = [&entrypoint, &command].map(|key| {
            key.accept();
            let written = self.written_words(key.written);
            let words = self.command(key, &key.texts(), &written);
            Vec::from_iter(words.iter().map(|parts| self.expanded(key, parts, workload.at("env"))))
        });
        // Kubernetes takes an empty list for an absent one, and then uses the image's.
        if entrypoint.exists() && program.is_empty() {
            program = std::mem::take(&mut arguments);
            if program.is_empty() {
                entrypoint.leave_out("Kubernetes cannot clear the image's entry point without a `command`");
            }
        } else if command.exists() && arguments.is_empty() && program.is_empty() {
            command.leave_out("Kubernetes cannot clear the image's arguments without a `command`");
        }
        workload.add("command", program);
        workload.add("args", arguments);
    }

    fn written_words(&self, written: &Value) -> Vec<Vec<Piece>> {
        match written {
            Value::Array(words) => words.iter().map(template::all_pieces).collect(),
            line => template::words(&template::all_pieces(line), &self.project.variables),
        }
    }
}
