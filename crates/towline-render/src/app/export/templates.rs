//! The objects as Go templates.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::dependencies::Dependency;
use super::model::{Model, Piece, Substitution};
use super::variable::{Source, Variable, fresh_word};
use crate::file_names::file_names;
use crate::{Entry, kinds, yaml};

/// Helm deletes this from whatever a template gives.
const NO_VALUE: &str = "<no value>";

/// How the templates read variables, by index.
#[derive(Default)]
pub(super) struct Uses {
    pub all: BTreeSet<usize>,
    pub as_integer: BTreeSet<usize>,
    pub as_boolean: BTreeSet<usize>,
}

struct Writer<'a> {
    /// The name of the template that prints a value as text.
    printer: String,
    model: &'a Model,
    uses: Uses,
}

pub(super) fn write(
    app: &str,
    model: &Model,
    entries: &[(usize, &Entry)],
    dependencies: &[Dependency],
    files: &mut BTreeMap<String, Vec<u8>>,
) -> Uses {
    let mut writer = Writer { printer: quoted(&format!("{app}.text")), model, uses: Uses::default() };
    for ((index, entry), name) in entries.iter().zip(file_names(entries.iter().map(|(_, entry)| entry.object.id()))) {
        let (object, pointer) = (&model.tree["objects"][index], format!("/objects/{index}"));
        // Helm knows a kind that the chart itself uses only from `crds/`, whose files are no templates.
        let defines = |(_, other): &(usize, &Entry)| object["spec"]["names"]["kind"] == other.object.kind();
        let is_used_definition =
            kinds::built_in(object) == Some("CustomResourceDefinition") && entries.iter().any(defines);
        if is_used_definition && model.substitute(object, &pointer, &mut |_| Value::Null) == *object {
            files.insert(format!("crds/{name}"), yaml::to_string(object).into());
        } else {
            files.insert(format!("templates/{name}"), writer.object(object, &pointer, entry.policy.keep).into());
        }
    }
    let checks = writer.checks(dependencies);
    if !checks.is_empty() {
        files.insert("templates/checks.yaml".into(), checks.into());
    }
    let printer = format!(
        "{{{{/* A value as text. Printed directly, a large number would get an exponent. */}}}}\n\
         {{{{- define {} }}}}{{{{ if kindIs \"string\" . }}}}{{{{ . }}}}{{{{ else }}}}{{{{ toJson . }}}}{{{{ end }}}}{{{{ end }}}}\n",
        writer.printer
    );
    files.insert("templates/_text.tpl".into(), printer.into());
    writer.uses
}

impl Writer<'_> {
    /// A template action is not valid YAML, so the object is printed with placeholders, which are then replaced.
    fn object(&mut self, object: &Value, pointer: &str, is_kept: bool) -> String {
        let (stem, mut parts) = (fresh_word(&object.to_string()), Vec::new());
        let mut word_for = |part: String| {
            parts.push(part);
            Value::from(format!("{stem}{}w", parts.len() - 1))
        };
        let (model, mut object) = (self.model, object.clone());
        let is_secret = kinds::built_in(&object) == Some("Secret");
        let texts = object.as_object_mut().filter(|_| is_secret).and_then(|fields| fields.remove("stringData"));
        let mut object =
            model.substitute(&object, pointer, &mut |substitution| word_for(self.action(substitution, "")));
        for (key, text) in texts.iter().flat_map(Value::as_object).flatten() {
            object["data"][key] = match model
                .substitution(text, &crate::manifest::child_pointer(&format!("{pointer}/stringData"), key))
            {
                Some(substitution) => word_for(self.action(substitution, " | b64enc")),
                None => BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into(),
            };
        }
        if is_kept {
            json_patch::merge(&mut object, &json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
        }
        quote_fragile_text(&mut object, &mut word_for);
        let printed = escape(&yaml::to_string(&object));
        parts.iter().enumerate().fold(printed, |text, (index, part)| text.replace(&format!("{stem}{index}w"), part))
    }

    fn action(&mut self, substitution: Substitution, filter: &str) -> String {
        let pipeline = match substitution {
            Substitution::Text(pieces) => {
                let is_fragile =
                    pieces.iter().any(|piece| matches!(piece, Piece::Literal(text) if text.contains(NO_VALUE)));
                let guard = if is_fragile { r#" | replace "<" "\\u003c""# } else { "" };
                format!("{}{filter} | quote{guard}", self.text(&pieces))
            }
            Substitution::Whole(index) => {
                self.uses.all.insert(index);
                format!("toJson {}", access(&self.model.variables[index].path))
            }
            Substitution::Integer(index) => {
                self.uses.as_integer.insert(index);
                format!("{} | int64", self.variable(index))
            }
            Substitution::Boolean(index) => {
                self.uses.as_boolean.insert(index);
                format!("{} | eq \"true\"", self.variable(index))
            }
        };
        format!("{{{{ {pipeline} }}}}")
    }

    fn text(&mut self, pieces: &[Piece]) -> String {
        let operand = |piece: &Piece| match piece {
            Piece::Literal(text) => quoted(text),
            Piece::Variable(index) if pieces.len() == 1 => self.variable(*index),
            Piece::Variable(index) => format!("({})", self.variable(*index)),
        };
        let operands = pieces.iter().map(operand).collect::<Vec<_>>().join(" ");
        if pieces.len() == 1 { operands } else { format!("print {operands}") }
    }

    /// A command that gives the variable as text.
    fn variable(&mut self, index: usize) -> String {
        let model = self.model;
        let variable = &model.variables[index];
        if variable.is_namespace() {
            return ".Release.Namespace".into();
        }
        self.uses.all.insert(index);
        let value = access(&variable.path);
        let given = format!("include {} {value}", self.printer);
        match model.fallbacks.get(&index) {
            Some(pieces) => format!("ternary ({}) ({given}) (kindIs \"invalid\" {value})", self.text(pieces)),
            None => given,
        }
    }

    /// Checks for required values. The schema cannot have them, since `helm lint` validates the defaults against it.
    fn checks(&self, dependencies: &[Dependency]) -> String {
        let mut text = String::new();
        let require = |path: &[String]| {
            format!(
                "{{{{- $_ := required {} {} }}}}",
                quoted(&format!("the value {} is required", path.join("."))),
                access(path)
            )
        };
        let is_required = |variable: &&Variable| matches!(variable.source, Source::Missing | Source::Secret);
        for Variable { path, .. } in self.uses.all.iter().map(|index| &self.model.variables[*index]).filter(is_required)
        {
            let _ = writeln!(text, "{{{{- if kindIs \"invalid\" {} }}}}{}{{{{- end }}}}", access(path), require(path));
        }
        for Dependency { key, withheld, .. } in dependencies {
            withheld
                .iter()
                .for_each(|path| _ = writeln!(text, "{}", require(&[std::slice::from_ref(key), path].concat())));
        }
        if let Some(namespace) = self.model.variables.iter().find(|one| one.is_namespace() && one.is_fixed) {
            let name = namespace.base.as_str().unwrap_or_default();
            let message = quoted(&format!("this chart works only in the namespace {name}"));
            let _ = writeln!(
                text,
                "{{{{- if ne .Release.Namespace {} }}}}{{{{- fail {message} }}}}{{{{- end }}}}",
                quoted(name)
            );
        }
        text
    }
}

fn access(path: &[String]) -> String {
    let is_identifier = |key: &String| {
        key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if path.iter().all(is_identifier) {
        return format!(".Values.{}", path.join("."));
    }
    format!("(index .Values {})", path.iter().map(|key| quoted(key)).collect::<Vec<_>>().join(" "))
}

fn escape(text: &str) -> String {
    text.replace("{{", "{{ \"{{\" }}")
}

/// A literal that Go and YAML both read as this text.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        ' '..='~' if c != '<' => c.into(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Helm also trims each document, which would change a block of text at its end.
fn quote_fragile_text(value: &mut Value, word_for: &mut impl FnMut(String) -> Value) {
    match value {
        Value::String(text) => {
            let last_line = text.strip_suffix('\n').unwrap_or(text);
            if text.contains(NO_VALUE) || last_line.ends_with(char::is_whitespace) {
                *value = word_for(escape(&quoted(text)));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| quote_fragile_text(item, word_for)),
        Value::Object(map) => map.values_mut().for_each(|item| quote_fragile_text(item, word_for)),
        _ => {}
    }
}
