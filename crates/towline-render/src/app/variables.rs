//! The variables of an app, to run a part of it locally.

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::resolved::Resolved;
use super::{App, Pass, targets};
use crate::description::keys::Env;
use crate::problems::suggest;
use crate::secrecy::Probe;
use crate::{Bundle, Diagnostic, Entry, Error, Facts, generate, kinds};

/// One variable of a container. It has no `Debug`, since its value may be secret.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Variable {
    /// The variable's name. For a whole Secret or ConfigMap that the app does not declare, it is the prefix and `*`.
    pub name: String,
    /// `None` where only the cluster knows it, or after [`Variable::conceal`].
    pub value: Option<String>,
    /// Where the container gets the value from.
    pub source: VariableSource,
    /// Whether the value is from a Secret or a secret input.
    pub secret: bool,
    /// The target that gave it.
    pub target: String,
    /// Other chosen targets that give this name another value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differs_in: Vec<String>,
}

/// Where a variable's value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase", tag = "type")]
#[non_exhaustive]
pub enum VariableSource {
    /// Written in the container's own `env`.
    Value,
    /// A key of a Secret, through `valueFrom` or `envFrom`.
    #[non_exhaustive]
    Secret {
        /// The Secret's name.
        name: String,
        /// The key in its data, or `*` if only the cluster knows its keys.
        key: String,
    },
    /// A key of a ConfigMap, through `valueFrom` or `envFrom`.
    #[non_exhaustive]
    Config {
        /// The ConfigMap's name.
        name: String,
        /// The key in its data, or `*` if only the cluster knows its keys.
        key: String,
    },
    /// A field of the pod, or a resource of the container.
    #[non_exhaustive]
    Field {
        /// Such as `metadata.name` or `limits.cpu`.
        path: String,
    },
}

impl Variable {
    /// Forgets the value if it is secret.
    pub fn conceal(&mut self) {
        self.value.take_if(|_| self.secret);
    }

    /// A line of a `.env` file, or a comment where there is no value to show.
    pub fn to_dotenv(&self) -> String {
        self.line("", dotenv_quoted)
    }

    /// A line for a POSIX shell to evaluate, or a comment where there is no value to show.
    pub fn to_shell(&self) -> String {
        let is_identifier = self.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && self.name.starts_with(|c: char| !c.is_ascii_digit());
        if !is_identifier && self.value.is_some() {
            return format!("# {}: a shell cannot name it", self.name.escape_debug());
        }
        self.line("export ", |value| shell_escape::unix::escape(value.into()).into())
    }

    fn line(&self, prefix: &str, quote: impl Fn(&str) -> String) -> String {
        let name = self.name.escape_debug();
        let origin = match (&self.value, &self.source) {
            (Some(value), _) => return format!("{prefix}{name}={}", quote(value)),
            (_, VariableSource::Secret { name, key }) => format!("key {key} of Secret/{name}"),
            (_, VariableSource::Config { name, key }) => format!("key {key} of ConfigMap/{name}"),
            (_, VariableSource::Field { path }) => format!("the pod's {path}"),
            (_, VariableSource::Value) => "a secret".into(),
        };
        format!("# {name} comes from {}", origin.replace(char::is_control, " "))
    }
}

/// Shell quoting does not serve here: readers of `.env` files do not join quoted parts, as in `'it'\''s'`.
fn dotenv_quoted(value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@,+%".contains(c)) {
        return value.into();
    }
    if !value.contains(['\'', '\\', '\n', '\r']) {
        return format!("'{value}'");
    }
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
    format!("\"{}\"", escaped.replace('\n', "\\n").replace('\r', "\\r"))
}

impl App {
    /// The variables of workloads, components, groups of components, stacks or `Kind/name`; with no target, of all.
    ///
    /// The first of a name wins. Secret values are included: call [`Variable::conceal`] unless they were asked for.
    ///
    /// # Errors
    ///
    /// Those of [`App::render`], and one if a target names nothing that has a container.
    pub fn variables(&self, targets: &[String], facts: &Facts) -> Result<Vec<Variable>, Error> {
        self.variables_of(Some(targets), facts)
    }

    /// As [`App::variables`], for those that the app's own `env` gives to every workload.
    ///
    /// # Errors
    ///
    /// Those of [`App::render`].
    pub fn shared_variables(&self, facts: &Facts) -> Result<Vec<Variable>, Error> {
        self.variables_of(None, facts)
    }

    fn variables_of(&self, targets: Option<&[String]>, facts: &Facts) -> Result<Vec<Variable>, Error> {
        let traced = self.render_traced(facts)?;
        let mut variables = traced.real.variables(targets)?;
        for (probe, other) in &traced.probes {
            let others = other.variables(targets).unwrap_or_default();
            for (name, variable) in &mut variables {
                let other = others.get(name).filter(|other| other.target == variable.target);
                variable.secret |= other.map_or(*probe == Probe::Texts, |other| other.value != variable.value);
            }
        }
        Ok(variables.into_values().collect())
    }
}

impl Pass {
    fn variables(&self, targets: Option<&[String]>) -> Result<IndexMap<String, Variable>, Diagnostic> {
        let Self { bundle, resolved, .. } = self;
        let mut containers = Vec::new();
        match targets {
            Some([]) => containers.extend(bundle.entries.iter().filter_map(main_container)),
            Some(_) => {}
            None => {
                let variables = generate::variables(&resolved.description.env, &[], &Env::new())?;
                containers.push((bundle.header.app.clone(), json!({"env": variables})));
            }
        }
        for target in targets.unwrap_or_default() {
            containers.extend(containers_of(target, bundle, resolved)?);
        }
        let mut all = IndexMap::<String, Variable>::new();
        for (target, container) in &containers {
            for variable in read(target, container, bundle) {
                let first = all.entry(variable.name.clone()).or_insert_with(|| variable.clone());
                if (&first.value, &first.source) != (&variable.value, &variable.source)
                    && !first.differs_in.contains(target)
                {
                    first.differs_in.push(target.clone());
                }
            }
        }
        Ok(all)
    }
}

fn main_container(entry: &Entry) -> Option<(String, Value)> {
    let object = entry.object.json();
    let container = object.pointer(&kinds::pod_spec(object)?)?["containers"].get(0)?;
    Some((entry.object.name().into(), container.clone()))
}

fn containers_of(target: &str, bundle: &Bundle, resolved: &Resolved) -> Result<Vec<(String, Value)>, Diagnostic> {
    let app = &resolved.description;
    for name in [target.to_owned(), target.to_lowercase().replace('.', "-")] {
        let is_named =
            |(component, keys): &(&String, &crate::description::decode::At<crate::description::keys::Component>)| {
                **component == name || keys.group.as_deref() == Some(&name)
            };
        let mut found = Vec::new();
        for (component, keys) in app.components.iter().filter(is_named) {
            found.push((
                component.clone(),
                json!({"env": generate::variables(&app.env, &[(component, &keys.env)], &Env::new())?}),
            ));
        }
        let mut names = if found.is_empty() { targets::members(&bundle.stacks, &name) } else { Default::default() };
        names.insert(&name);
        let is_chosen = |entry: &&Entry| {
            let id = entry.object.id().to_string();
            [entry.origin.name.as_deref().unwrap_or(entry.object.name()), &id].iter().any(|name| names.contains(name))
        };
        found.extend(bundle.entries.iter().filter(is_chosen).filter_map(main_container));
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let workloads = bundle.entries.iter().filter_map(main_container).map(|(name, _)| name);
    let groups = app.components.values().filter_map(|keys| keys.group.as_deref());
    let choices: std::collections::BTreeSet<_> =
        workloads.chain(app.components.keys().chain(groups).cloned()).collect();
    Err(Diagnostic::new(format!("there is no workload, component or group `{target}`")).hint(suggest(target, choices)))
}

/// The variables as the container would see them: `env` beats `envFrom`, and `$(NAME)` is expanded.
fn read(target: &str, container: &Value, bundle: &Bundle) -> Vec<Variable> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let data = |kind: &str, name: &Value| {
        let holder = bundle.entries.iter().find(|entry| entry.object.kind() == kind && *name == entry.object.name());
        holder.and_then(|entry| entry.object.json()["data"].as_object())
    };
    let stored = |kind: &str, holder: &Value, key: String| {
        let value = data(kind, holder).and_then(|data| data.get(&key)?.as_str());
        match kind {
            "Secret" => (
                value.and_then(|value| String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()),
                VariableSource::Secret { name: text(holder), key },
            ),
            _ => (value.map(String::from), VariableSource::Config { name: text(holder), key }),
        }
    };
    let make = |name: String, (value, source): (Option<String>, VariableSource), tainted: bool| {
        let secret = tainted || matches!(source, VariableSource::Secret { .. });
        (name.clone(), Variable { name, value, source, secret, target: target.into(), differs_in: Vec::new() })
    };
    let mut all = IndexMap::new();
    for whole in container["envFrom"].as_array().into_iter().flatten() {
        let (kind, holder) =
            whole.get("secretRef").map_or(("ConfigMap", &whole["configMapRef"]), |holder| ("Secret", holder));
        let keys = data(kind, &holder["name"]).map_or(vec!["*".to_owned()], |data| data.keys().cloned().collect());
        all.extend(
            keys.into_iter().map(|key| make(text(&whole["prefix"]) + &key, stored(kind, &holder["name"], key), false)),
        );
    }
    for entry in container["env"].as_array().into_iter().flatten() {
        let (from, mut tainted) = (&entry["valueFrom"], false);
        let found = if let Some(reference) = from.get("secretKeyRef") {
            stored("Secret", &reference["name"], text(&reference["key"]))
        } else if let Some(reference) = from.get("configMapKeyRef") {
            stored("ConfigMap", &reference["name"], text(&reference["key"]))
        } else if from.is_object() {
            (
                None,
                VariableSource::Field {
                    path: text(&from["fieldRef"]["fieldPath"]) + &text(&from["resourceFieldRef"]["resource"]),
                },
            )
        } else {
            (Some(expand(&text(&entry["value"]), &all, &mut tainted)), VariableSource::Value)
        };
        all.extend([make(text(&entry["name"]), found, tainted)]);
    }
    all.into_values().collect()
}

/// A reference to a variable with no known value stays as it is.
fn expand(text: &str, earlier: &IndexMap<String, Variable>, tainted: &mut bool) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$').filter(|_| out.len() < crate::limits::DATA_BYTES) {
        let reference = after.strip_prefix('(').and_then(|inside| inside.split_once(')'));
        let known = reference.and_then(|(name, tail)| {
            earlier.get(name).and_then(|variable| Some((variable.value.as_deref()?, variable.secret, tail)))
        });
        let (value, secret, tail) = known.unwrap_or(("$", false, after.strip_prefix('$').unwrap_or(after)));
        out.extend([before, value]);
        *tainted |= secret;
        rest = tail;
    }
    out + rest
}
