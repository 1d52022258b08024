//! Which value each input has, and where that came from.

use std::env::VarError;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::decode::Decoder;
use super::keys::InputDeclaration;
use super::layers::{self, Layered};
use super::scalars::InputType;
use crate::budget::{self, Cost};
use crate::problems::{Problems, suggest};
use crate::yaml::{self, Dialect, Kind, Mark, Node, Source};
use crate::{Diagnostic, Error, InputOrigin, sops};

/// Names that references use for other things.
pub const RESERVED: &[&str] = &["app", "namespace", "environment", "self", "workloads", "components", "existing"];

#[derive(Clone)]
pub struct DeclaredInput {
    pub declaration: InputDeclaration,
    pub mark: Mark,
    given: Option<(Node, InputOrigin)>,
    pub default: Option<Node>,
}

pub type Inputs = IndexMap<String, DeclaredInput>;

/// The declared inputs, with the values of the environment, then of `files`, then of `set`. The last one wins.
pub fn gather(layered: &Layered, files: &[Arc<Source>], set: &[(String, String)], problems: &mut Problems) -> Inputs {
    let mut inputs = Inputs::new();
    for (name, node) in layered.declared_inputs.iter().flat_map(Node::as_map).flatten() {
        let is_word = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if !is_word || RESERVED.contains(&name.as_str()) {
            let hint = format!("use letters, digits, `_` and `-`, and none of: {}", RESERVED.join(", "));
            problems.error(node.key_mark.error(format!("`{name}` cannot name an input")).hint(hint));
        }
        let default =
            if node.as_map().is_some() { node.get("default") } else { Some(node).filter(|node| !node.is_null()) };
        let declaration = Decoder::unresolved(problems).keys(node);
        inputs.insert(
            name.clone(),
            DeclaredInput { declaration, mark: node.key_mark.clone(), given: None, default: default.cloned() },
        );
    }
    let mut given = Vec::new();
    for (name, (environment, node)) in &layered.environment_inputs {
        given.push((name.clone(), node.clone(), InputOrigin::Environment(environment.clone())));
    }
    for file in files {
        let values = problems.take(read_values(file)).into_iter().flatten();
        given.extend(values.map(|(name, node)| (name, node, InputOrigin::File(file.path.clone()))));
    }
    for (name, text) in set {
        let mark = problems.take(Source::decode("--set", b"")).map(|source| Mark::start(&source));
        given.extend(mark.map(|mark| (name.clone(), Node::new(Kind::Literal(text.clone()), &mark), InputOrigin::Flag)));
    }
    for (name, node, origin) in given.into_iter().take_while(|_| budget::remains()) {
        match inputs.get_mut(&name) {
            Some(slot) => slot.given = Some((node, origin)),
            None => {
                let error = Diagnostic::new(format!("`{}` is not a declared input", name.escape_debug()));
                _ = budget::spend(Cost::DIAGNOSTIC, &node.key_mark);
                let place = (origin != InputOrigin::Flag).then(|| node.key_mark.place());
                problems.error(error.at(place).hint(suggest(&name, inputs.keys())));
            }
        }
    }
    inputs.values_mut().for_each(|slot| _ = problems.take(slot.read_variable(|name| std::env::var(name))));
    inputs
}

/// The keys and values of a `.env`, YAML or JSON file, in which `${` means nothing. No error quotes it.
pub fn read_values(source: &Arc<Source>) -> Result<IndexMap<String, Node>, Error> {
    source.conceal_all();
    let mut node = match sops::read_values(source)? {
        sops::Values::Documents(documents) => layers::single_map(documents, source)?,
        sops::Values::Dotenv(values) if values.is_empty() => {
            return Err(Source::empty_error(&source.path, "do not name it, if that is meant").into());
        }
        sops::Values::Dotenv(values) => return Ok(values),
    };
    // A written null is no better than a blank here, since SOPS and jq write one in place of a blank.
    let nulls = node.as_map().into_iter().flatten().filter(|(_, value)| value.is_null());
    let nulls = nulls.map(|(key, value)| value.blank_error(key, "write `\"\"` for empty text, or remove the key"));
    let inner = node.blanks().into_iter().filter(|(keys, _)| keys.len() > 1);
    let inner = inner.map(|(keys, blank)| blank.blank_error(keys[keys.len() - 1], "write `null`"));
    let errors: Vec<_> = nulls.chain(inner).collect();
    if !errors.is_empty() {
        return Err(errors.into());
    }
    node.make_literal();
    Ok(node.as_map_mut().map(std::mem::take).unwrap_or_default())
}

impl DeclaredInput {
    fn read_variable(&mut self, read: impl Fn(&str) -> Result<String, VarError>) -> Result<(), Diagnostic> {
        let is_given = matches!(self.given, Some((_, InputOrigin::Flag | InputOrigin::File(_))));
        let Some(variable) = self.declaration.env.as_ref().filter(|_| !is_given) else { return Ok(()) };
        let wrong = |what| variable.mark.error(format!("the variable {} {what}", variable.escape_debug()));
        match read(variable) {
            Err(VarError::NotPresent) => {}
            Err(VarError::NotUnicode(_)) => return Err(wrong("is not UTF-8").hint("give binary data as a file")),
            // CI systems expand a secret that a job may not read to nothing, and a default must not take its place.
            Ok(text) if text.is_empty() => {
                return Err(wrong("is set and empty").hint("give it its value, or unset it to use the input's default"));
            }
            Ok(text) => {
                let node = Node::new(Kind::Literal(text), &variable.mark);
                self.given = Some((node, InputOrigin::Variable(variable.value.clone())));
            }
        }
        Ok(())
    }

    pub fn is_secret(&self) -> bool {
        self.declaration.secret == Some(true) || self.is_decrypted()
    }

    /// Gives it this value, whatever its choices are.
    pub fn force(&mut self, value: &Value) {
        self.declaration.choices.clear();
        self.given = Some((Node::from_json(value, &self.mark), InputOrigin::Flag));
    }

    /// Gives it the value that `environment` has proved. A value from outside would be one that nothing has.
    pub fn promote(&mut self, name: &str, value: &Value, environment: &str) -> Result<(), Diagnostic> {
        let is_other = |given: &Node| self.convert(name, given.clone()).is_ok_and(|given| given.to_json() != *value);
        if self.given.as_ref().is_some_and(|(given, _)| is_other(given)) {
            let error =
                Diagnostic::new(format!("the input `{name}` is given, and {environment} has proved another value"));
            return Err(error.hint("leave it out, or deliver it with `towline apply`"));
        }
        self.given = Some((Node::from_json(value, &self.mark), InputOrigin::Promoted(environment.into())));
        Ok(())
    }

    pub fn is_decrypted(&self) -> bool {
        self.given.as_ref().is_some_and(|(node, _)| sops::was_encrypted(node))
    }

    /// Whether its value depends on the release record.
    pub fn awaits_record(&self) -> bool {
        self.declaration.remember && self.given.is_none()
    }

    pub fn choose(&self, name: &str, remembered: Option<&Value>) -> Result<(Node, InputOrigin), Diagnostic> {
        let remembered = remembered.filter(|_| self.declaration.remember);
        (self.given.clone())
            .or_else(|| remembered.map(|value| (Node::from_json(value, &self.mark), InputOrigin::Remembered)))
            .or_else(|| self.default.clone().map(|node| (node, InputOrigin::Default)))
            .ok_or_else(|| {
                let mut error = self.mark.error(format!("the input `{name}` has no value"));
                error.details.extend(self.declaration.about.clone());
                error.details.extend(self.choices());
                error
                    .details
                    .extend(self.declaration.remember.then(|| "no earlier revision is at hand to take it from".into()));
                error.hint(match &self.declaration.env {
                    Some(variable) => format!("set the variable {}, or use `--inputs FILE`", variable.escape_debug()),
                    None => format!("give it with `--set {name}=VALUE` or `--inputs FILE`"),
                })
            })
    }

    fn choices(&self) -> Option<String> {
        let choices = &self.declaration.choices;
        (!choices.is_empty() && !self.is_secret()).then(|| format!("the choices are: {}", choices.join(", ")))
    }

    /// Gives a value the declared type.
    pub fn convert(&self, name: &str, node: Node) -> Result<Node, Diagnostic> {
        let wanted = self.declaration.r#type.unwrap_or(InputType::Text);
        let spelling = node.spelling().map(String::from);
        let choices = &self.declaration.choices;
        if !choices.is_empty() && !spelling.as_ref().is_some_and(|spelling| choices.contains(spelling)) {
            let error = self.mark.error(format!("the input `{name}` has a value that is not allowed"));
            return Err(error.hint(self.choices().unwrap_or_else(|| "see its `choices`".into())));
        }
        let kind = match spelling {
            Some(text) if wanted == InputType::Text => Some(Kind::Literal(text)),
            Some(text) => Source::decode(name, text.as_bytes())
                .ok()
                .and_then(|source| yaml::read(&source, Dialect::Description).ok()?.pop())
                .filter(|parsed| parsed.blanks().is_empty())
                .map(|parsed| Node::from_json(&parsed.to_json(), &node.mark).kind),
            None => Some(node.kind),
        };
        let (fits, words) = match wanted {
            InputType::Text => (matches!(kind, Some(Kind::Literal(_))), "text"),
            InputType::Integer => {
                (matches!(&kind, Some(Kind::Number(number, _)) if !number.is_f64()), "a whole number")
            }
            InputType::Number => (matches!(kind, Some(Kind::Number(..))), "a number"),
            InputType::Boolean => (matches!(kind, Some(Kind::Bool(_))), "true or false"),
            InputType::List => (matches!(kind, Some(Kind::List(_))), "a list, such as [a, b]"),
            InputType::Map => (matches!(kind, Some(Kind::Map(_))), "a map, such as {a: b}"),
        };
        kind.filter(|_| fits).map(|kind| Node::new(kind, &node.mark)).ok_or_else(|| {
            self.mark
                .error(format!("the input `{name}` must be {words}"))
                .hint("change the value, or the input's `type`")
        })
    }
}
