//! Writes variables as inputs, and secret values as keys of a Secret.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::keys::Key;
use super::template::{self, Values, Variable};
use super::text::{Part, Source, has_secret, joined};
use super::{Importer, free_name};
use crate::description::inputs::RESERVED;
use crate::import::{Tree, app_name, escape};

/// Each value by the name that it wants and the value itself, since a variable may have another default in each place.
type Named = IndexMap<(String, String), String>;

#[derive(Default)]
pub(super) struct Variables {
    inputs: Named,
    secrets: Named,
    /// The variables that became an input or a secret, each with the key that it stands in.
    pub followed: BTreeSet<(Vec<String>, String)>,
    unset: BTreeSet<String>,
    /// The values of each `env_file`, by the name of their Secret.
    pub files: IndexMap<String, Tree>,
}

impl Variables {
    /// For a key that another one stands in for.
    pub fn follow_all(&mut self, key: &Key) {
        let pieces = template::all_pieces(key.written);
        self.followed.extend(template::variables(&pieces).iter().map(|one| (key.path.clone(), one.name.clone())));
    }

    pub fn follow(&mut self, key: &Key, variable: &Variable, text: &str, values: &Values) {
        self.followed.insert((key.path.clone(), variable.name.clone()));
        if text.is_empty() && !variable.has_default() && !values.contains_key(&variable.name) {
            self.unset.insert(variable.name.clone());
        }
    }
}

fn name_for(named: &mut Named, wanted: &str, value: &str, reserved: &[&str]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let wanted = String::from_iter(wanted.chars().take(200).map(|c| if is_plain(c) { c } else { '_' }));
    let free = free_name(&wanted, '_', |name| reserved.contains(&name) || named.values().any(|taken| taken == name));
    named.entry((wanted, value.into())).or_insert(free).clone()
}

/// Kubernetes reads `$(NAME)` and `$$` in variables, commands and probes. A last `$` might join what follows.
fn without_expansion(text: &str, is_followed: bool) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some(at) = rest.find('$') {
        let after = rest[at..].trim_start_matches('$');
        let run = &rest[at..rest.len() - after.len()];
        let is_read = run.len() > 1 || after.starts_with('(') || (after.is_empty() && is_followed);
        out.extend([&rest[..at], run, if is_read { run } else { "" }]);
        rest = after;
    }
    out + rest
}

impl Importer<'_> {
    fn secret_name(&self) -> String {
        app_name(&format!("{:.50}-secrets", self.app))
    }

    /// Declares an input, and gives the reference to it.
    pub(super) fn input(&mut self, wanted: &str, value: &str, declaration: Tree) -> String {
        let name = name_for(&mut self.variables.inputs, wanted, value, RESERVED);
        self.import.description.at("inputs").set(&name, declaration);
        format!("${{{name}}}")
    }

    /// Where a container's variable gets a secret value from.
    pub(super) fn secret_source(&mut self, variable: &str, wanted: &str, value: &str) -> Tree {
        let key = name_for(&mut self.variables.secrets, wanted, value, &[]);
        Tree::default().with("secret", self.secret_name()).with("key", (key != variable).then_some(key))
    }

    /// The variable of a container that holds a secret. It is added to `env` if none does.
    pub(super) fn secret_variable(&mut self, wanted: &str, value: &str, env: &mut Tree) -> String {
        let key = name_for(&mut self.variables.secrets, wanted, value, &[]);
        let is_for_shells = !key.starts_with(|c: char| c.is_ascii_digit());
        if is_for_shells && env.get(&key) == Some(&self.secret_source(&key, wanted, value)) {
            return key;
        }
        // Under its own name, it might mean something to the program.
        let source = self.secret_source("", wanted, value);
        let name = free_name(&format!("SECRET_{key}"), '_', |name| env.get(name).is_some_and(|other| *other != source));
        env.set(&name, source);
        name
    }

    /// For a field that is taken as it is. `None` if the text has a secret.
    pub(super) fn plain(&mut self, key: &Key, parts: &[Part]) -> Option<Tree> {
        (!has_secret(parts)).then(|| self.spell(key, parts, None))
    }

    /// For a field that Kubernetes expands. Secrets get there through variables, which are added to `env`.
    pub(super) fn expanded(&mut self, key: &Key, parts: &[Part], env: &mut Tree) -> Tree {
        self.spell(key, parts, Some(env))
    }

    fn spell(&mut self, key: &Key, parts: &[Part], mut env: Option<&mut Tree>) -> Tree {
        let is_expanded = env.is_some();
        let literal = |text: &str, is_followed| match is_expanded {
            true => escape(&without_expansion(text, is_followed)),
            false => escape(text),
        };
        let (mut out, mut pending) = (String::new(), String::new());
        for Part { text, source } in parts {
            let reference = match (source, &mut env) {
                (Source::Secret(name), Some(env)) => format!("$({})", self.secret_variable(name, text, env)),
                (Source::Variable(name), _) => {
                    if pending.ends_with('$') || (is_expanded && without_expansion(text, true) != *text) {
                        self.variables.followed.remove(&(key.path.clone(), name.clone()));
                        pending += text;
                        continue;
                    }
                    self.input(name, text, Tree::default().with("default", text.as_str()))
                }
                _ => {
                    pending += text;
                    continue;
                }
            };
            out.extend([literal(&std::mem::take(&mut pending), true), reference]);
        }
        Tree::References(out + &literal(&pending, false))
    }

    /// A whole number, which stays an input if it is one variable.
    pub(super) fn count(&mut self, key: &Key) -> Option<Tree> {
        let number = key.number()?;
        let parts = self.scalar(key)?;
        let [Part { source: Source::Variable(name), .. }] = &parts[..] else {
            self.variables.followed.retain(|(path, _)| *path != key.path);
            return Some(number.into());
        };
        let text = joined(&parts);
        Some(Tree::References(self.input(name, &text, Tree::default().with("default", text.as_str()))))
    }

    /// Writes the private files, and says what has become of variables where that is not plain to see.
    pub(super) fn declare_variables(&mut self) {
        let Variables { inputs, secrets, unset, files, .. } = &self.variables;
        let values: Tree = secrets.iter().map(|((_, value), key)| (key, value.as_str())).collect();
        let own = Some((self.secret_name(), values)).filter(|(_, values)| !values.is_empty());
        for (name, values) in own.into_iter().chain(files.clone()) {
            let path = self.import.add_private_file(&format!("{name}.yaml"), values.to_plain_yaml());
            self.import.description.at("secrets").at(&name).set("from", path);
        }
        let remark = |names: BTreeSet<&str>, say: &dyn Fn(String)| {
            if !names.is_empty() {
                say(Vec::from_iter(names).join(", "));
            }
        };
        remark(secrets.values().map(String::as_str).collect(), &|names| {
            self.root.note(&format!("these are taken for secrets, and are keys of the private file: {names}"));
        });
        let is_given = |(name, value): &&(String, String)| self.project.variables.get(name) == Some(value);
        remark(inputs.keys().filter(is_given).map(|(name, _)| name.as_str()).collect(), &|names| {
            let hint = "check that none is secret before you commit the description";
            self.root.to_do(&format!("these inputs have their default from `.env` or the environment: {names}"), hint);
        });
        remark(unset.iter().map(String::as_str).collect(), &|names| {
            let hint = "give them values under `inputs` or in the private file";
            self.root.to_do(&format!("these variables are not set, and so are empty, as in Compose: {names}"), hint);
        });
        for ((wanted, _), name) in inputs.iter().filter(|((wanted, _), name)| wanted != *name) {
            let reason = if RESERVED.contains(&wanted.as_str()) { "its name is taken" } else { "it has another value" };
            self.root.note(&format!("the variable {wanted} is the input {name} where {reason}"));
        }
    }
}
