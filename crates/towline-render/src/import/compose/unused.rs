//! Reports the keys that nothing has used, and the variables that did not become inputs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::keys::Key;
use super::reasons::reason;
use super::{Importer, template};

const SECTIONS: [&str; 6] = ["services", "volumes", "networks", "configs", "secrets", "models"];

/// Compose adds empty maps of its own, such as `ipam` and `placement`.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

fn report(key: &Key) {
    if key.is_accounted_for() || is_empty(key.value) {
        return;
    }
    // The keys below `deploy` have reasons of their own.
    if key.path.len() < 2 && !key.name().starts_with("x-") || key.name() == "deploy" || key.is_partly_accounted_for() {
        let children = key.children();
        if !children.is_empty() {
            return children.iter().for_each(report);
        }
    }
    key.leave_out(reason(&key.path));
}

impl Importer<'_> {
    pub(super) fn report_unused(&self) {
        // Compose drops these before it prints a project.
        let mut texts = self.project.files.iter().filter_map(|file| std::fs::read_to_string(file).ok());
        if texts.any(|text| text.lines().any(|line| line.starts_with("version:"))) {
            self.root.get("version").leave_out("Compose ignores it too");
        }
        for section in SECTIONS.map(|name| self.root.get(name)) {
            for entry in section.written.as_object().into_iter().flatten().map(|(name, _)| section.get(name)) {
                let extensions =
                    entry.written.as_object().into_iter().flatten().filter(|(name, _)| name.starts_with("x-"));
                match section.name() {
                    _ if section.value.get(entry.name()).is_some() => {
                        extensions.map(|(name, _)| entry.get(name)).for_each(|key| key.leave_out(reason(&key.path)));
                        self.report_fixed_variables(&entry);
                    }
                    "services" => entry.leave_out("its profile is not active, and Compose cannot resolve it"),
                    _ if entry.name() == "default" => {}
                    _ => entry.leave_out("no service uses it"),
                }
            }
        }
        if self.project.written.is_null() {
            self.root.to_do(
                "Compose cannot print this project without interpolation, so no variable became an input",
                "each `environment` is in a private file; move what is not secret to `env`",
            );
        }
        report(&self.root);
    }

    fn report_fixed_variables(&self, entry: &Key) {
        for key in entry.written.as_object().into_iter().flatten().map(|(name, _)| entry.get(name)) {
            let by_entry = key.name() == "environment";
            for key in if by_entry { key.children() } else { vec![key.clone()] }.iter().filter(|key| key.exists()) {
                let pieces = match by_entry {
                    true => template::assignment(&entry.get("environment"), key.name()).unwrap_or_default(),
                    false => template::all_pieces(key.written),
                };
                let followed = self.variables.followed.range((key.path.clone(), String::new())..);
                let followed = followed.take_while(|(path, _)| path.starts_with(&key.path)).map(|(_, name)| name);
                let names =
                    BTreeSet::from_iter(template::variables(&pieces).into_iter().map(|variable| &variable.name));
                let fixed = Vec::from_iter(names.difference(&followed.collect()).map(|name| name.as_str()));
                if !fixed.is_empty() && key.is_partly_accounted_for() {
                    let mut named = key.clone();
                    named.path.push(format!("[{}]", fixed.join(", ")));
                    named.note("these variables are no inputs here, and count with their present values");
                }
            }
        }
    }
}
