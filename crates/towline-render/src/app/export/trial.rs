//! Renders of one app under other values.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::chart_secrets;
use super::placeholders::Completed;
use super::variable::{NAMESPACE, Source, Variable, place_at};
use crate::app::Pass;
use crate::app::resolved::Resolved;
use crate::description::inputs::DeclaredInput;
use crate::description::scalars::InputType;
use crate::problems::Problems;
use crate::yaml::{Kind, Node};
use crate::{App, Bundle, ChartRequest, Entry, Error, Facts, Role, kinds};

/// Values by the index of their variable. The others keep their own.
pub(super) type Assignment = BTreeMap<usize, Value>;

pub(super) struct Trials<'a> {
    pub export: &'a Completed,
    pub facts: &'a Facts,
    /// The app under its own values.
    pub bundle: Bundle,
    pub resolved: Resolved,
    /// Derived ones come last.
    pub variables: Vec<Variable>,
    /// The description's charts without their secret values, and the paths of those.
    pub charts: Vec<(ChartRequest, Vec<Vec<String>>)>,
}

impl<'a> Trials<'a> {
    pub fn new(export: &'a Completed, facts: &'a Facts) -> Result<Self, Error> {
        let app = &export.app;
        let traced = app.render_traced(facts).map_err(|mut error| {
            for error in error.diagnostics.iter_mut().filter(|error| error.lacks_cluster) {
                error.hint =
                    Some("a chart cannot read this from the cluster: write it out, or make it an input".into());
            }
            error
        })?;
        let Pass { bundle, resolved, .. } = traced.real;
        let mut variables =
            vec![Variable { path: vec![NAMESPACE.into()], base: app.home(facts).into(), ..Variable::default() }];
        for (name, slot) in &app.files.inputs {
            let Some(input) = bundle.inputs.get(name) else { continue };
            let is_derived = slot.choose(name, None).is_ok_and(|(node, _)| has_reference(&node));
            let source = match () {
                () if slot.is_secret() || (input.secret && !is_derived) => Source::Secret,
                () if export.missing.contains(name) => Source::Missing,
                () if is_derived => Source::Derived,
                () => Source::Default,
            };
            let takes_fractions = slot.declaration.r#type == Some(InputType::Number);
            let (about, choices) = (slot.declaration.about.clone(), choices(name, slot));
            let whole = Variable {
                path: vec![name.clone()],
                base: input.value.expose().clone(),
                about,
                choices,
                source,
                takes_fractions,
                ..Variable::default()
            };
            split_maps(whole, &mut variables);
        }
        variables.sort_by_key(|variable| variable.source == Source::Derived);
        let without_secrets = |mut request: ChartRequest| {
            let paths = chart_secrets::paths(&request);
            chart_secrets::clear(&mut request.values, &paths);
            (request, paths)
        };
        let charts = app.chart_requests(facts).into_iter().map(without_secrets).collect();
        Ok(Self { export, facts, bundle, resolved, variables, charts })
    }

    /// The entries of the app's own objects, in the order of the rendered `objects`.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.bundle.entries.iter().filter(|entry| is_templated(entry))
    }

    /// The `objects`, and the derived `inputs`. `None` if the app does not take these values.
    ///
    /// Helm cannot template a dependency's values, so a render that changes them gives null, which matches no model.
    pub fn render(&self, assignment: &Assignment) -> Option<Value> {
        let app = self.app_with(assignment)?;
        let bundle = app.render(self.facts).ok()?;
        if !self.charts.is_empty() && !self.has_same_charts(&app) {
            return Some(Value::Null);
        }
        let derived = self.variables.iter().filter(|variable| variable.source == Source::Derived);
        let inputs = derived.filter_map(|variable| bundle.inputs.get_key_value(&variable.path[0]));
        let objects = bundle.entries.iter().filter(|entry| is_templated(entry));
        Some(json!({
            "objects": objects.map(|entry| decode(entry.creation.as_ref().unwrap_or(&entry.object).json())).collect::<Value>(),
            "inputs": inputs.map(|(name, input)| (name.clone(), input.value.expose().clone())).collect::<Value>(),
        }))
    }

    fn has_same_charts(&self, app: &App) -> bool {
        let mut requests = app.chart_requests(self.facts);
        requests.len() == self.charts.len()
            && requests.iter_mut().zip(&self.charts).all(|(request, (own, secret_paths))| {
                chart_secrets::clear(&mut request.values, secret_paths);
                (&request.source, &request.release, &request.values, request.crds)
                    == (&own.source, &own.release, &own.values, own.crds)
            })
    }

    fn app_with(&self, assignment: &Assignment) -> Option<App> {
        let mut given = json!({});
        for (index, variable) in self.variables.iter().enumerate() {
            let own = Some(&variable.base).filter(|_| variable.source != Source::Derived);
            if let Some(value) = assignment.get(&index).or(own) {
                *place_at(&mut given, &variable.path) = value.clone();
            }
        }
        let Completed { load, app, .. } = self.export;
        let mut files = app.files.as_ref().clone();
        for (name, slot) in &mut files.inputs {
            given.get(name).inspect(|value| slot.force(value));
        }
        let (mut load, mut problems) = (load.clone(), Problems::default());
        load.namespace = given[NAMESPACE].as_str().map(Into::into);
        files.header = load.identify(&files.layered, &files.inputs, &mut problems);
        problems.errors.is_empty().then(|| App { files: files.into(), ..app.clone() })
    }
}

fn is_templated(entry: &Entry) -> bool {
    entry.policy.role == Role::Own && entry.policy.release.is_none()
}

/// Moves a Secret's text to `stringData`, where inputs can be seen in it. No rendered object has that key.
fn decode(object: &Value) -> Value {
    let mut object = object.clone();
    if kinds::built_in(&object) == Some("Secret")
        && let Some(Value::Object(data)) = object.get_mut("data")
    {
        let text = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
        let texts: BTreeMap<_, _> = data.iter().filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect();
        data.retain(|key, _| !texts.contains_key(key));
        object["stringData"] = json!(texts);
    }
    object
}

fn has_reference(node: &Node) -> bool {
    matches!(&node.kind, Kind::Text(text) if text.contains("${"))
        || node.as_list().into_iter().flatten().chain(node.entries().map(|(_, child)| child)).any(has_reference)
}

fn choices(name: &str, slot: &DeclaredInput) -> Vec<Value> {
    let typed = |text: &String| slot.convert(name, Node::new(Kind::Literal(text.clone()), &slot.mark)).ok();
    let mut listed = BTreeSet::new();
    slot.declaration
        .choices
        .iter()
        .filter(|text| listed.insert(*text))
        .filter_map(typed)
        .map(|node| node.to_json())
        .collect()
}

/// Helm merges a map with its default, where an input replaces it. With the keys fixed, the two agree.
fn split_maps(variable: Variable, variables: &mut Vec<Variable>) {
    match &variable.base {
        Value::Object(map) if !map.is_empty() && variable.source != Source::Derived => {
            for (key, base) in map {
                let path = [&variable.path[..], std::slice::from_ref(key)].concat();
                split_maps(Variable { path, base: base.clone(), ..variable.clone() }, variables);
            }
        }
        _ => variables.push(variable),
    }
}
