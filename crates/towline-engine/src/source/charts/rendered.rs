//! The objects in what `helm` has printed, as Helm would install them.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use towline_render::internal::{Output, parse_output};
use towline_render::{ChartRequest, ChartSource, Diagnostic, Hook, ObjectId};

use super::{notes, whitespace};
use crate::object::{Meta, kinds, runs_to_an_end};
use crate::report::Error;

const HOOK: &str = "helm.sh/hook";

#[derive(Default)]
pub(super) struct Rendered {
    pub objects: Vec<Value>,
    /// The path of each object's template.
    pub templates: Vec<Option<String>>,
    /// The lines of its notes.
    pub notes: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Rendered {
    pub fn parse(request: &ChartRequest, output: &str) -> Result<Self, Error> {
        let Output { documents, templates, warnings } =
            parse_output(&whitespace::trim(output), &format!("the output of chart `{}`", request.name))?;
        let (mut rendered, mut all) = (Self { warnings, ..Self::default() }, Vec::new());
        for (document, template) in documents.into_iter().zip(templates) {
            match notes::lines_in(&document) {
                Some(lines) => rendered.notes = lines,
                None => all.extend(items(document).into_iter().map(|item| (item, template.clone()))),
            }
        }
        let id = |object: &Value| {
            let namespace = Some(object.meta("namespace")).filter(|own| !own.is_empty()).unwrap_or(&request.namespace);
            let group = kinds::group_of(object["apiVersion"].text());
            ObjectId::new(group, object["kind"].text(), Some(namespace), object.name())
        };
        let lasting = all.iter().filter(|(object, _)| object.annotation(HOOK).is_none());
        let (lasting, mut positions) = (HashSet::<_>::from_iter(lasting.map(|(object, _)| id(object))), HashMap::new());
        for (mut object, template) in all {
            // Helm leaves out a hook for an event that it does not know.
            let is_templated = template.as_ref().is_some_and(|template| template.contains("/templates/"));
            if is_templated && object.annotation(HOOK).is_some() && Hook::of(&object).is_none() {
                continue;
            }
            let template = template.map(|template| as_path(request, &template));
            let hook = object
                .annotation(HOOK)
                .map(|events| [events, object.annotation("helm.sh/hook-weight").unwrap_or_default()].map(String::from));
            let id = id(&object);
            match hook.is_some() && lasting.contains(&id) {
                // It is there before any hook in any case.
                true if kinds::is_container(&id) => continue,
                // Unlike other objects, one that runs cannot be changed into a hook and back.
                true if runs_to_an_end(&id) => object.put(&["metadata", "name"], format!("{}-hook", id.name)),
                _ => {}
            }
            let next = rendered.objects.len();
            let position = if id.name.is_empty() { next } else { *positions.entry((id, hook)).or_insert(next) };
            rendered.put(position, object, template);
        }
        Ok(rendered)
    }

    /// Helm applies an object that is repeated twice, and so the last one stays.
    fn put(&mut self, position: usize, object: Value, template: Option<String>) {
        let Some((earlier, of_earlier)) = self.objects.get_mut(position).zip(self.templates.get_mut(position)) else {
            self.objects.push(object);
            return self.templates.push(template);
        };
        if *earlier != object {
            let message = format!("the chart has {}/{} twice; the last wins", object["kind"].text(), object.name());
            let mut warning = Diagnostic::new(message);
            warning.details = [&*of_earlier, &template].into_iter().flatten().cloned().collect();
            self.warnings.push(warning);
        }
        (*earlier, *of_earlier) = (object, template);
    }
}

/// Helm reads its annotations from a whole document, so those of a list are for each item.
fn items(mut document: Value) -> Vec<Value> {
    let kind = document["kind"].text().strip_suffix("List").map(String::from);
    let Some((kind, Value::Array(list))) =
        kind.filter(|_| document["items"].is_array()).map(|kind| (kind, document["items"].take()))
    else {
        return vec![document];
    };
    let item = |mut item: Value| {
        if item.is_object() && item["kind"].is_null() && !kind.is_empty() {
            item.put(&["apiVersion"], document["apiVersion"].clone());
            item.put(&["kind"], kind.as_str());
        }
        for (key, value) in document["metadata"]["annotations"].entries().filter(|(key, _)| key.starts_with("helm.sh/"))
        {
            item.put(&["metadata", "annotations", key], value.clone());
        }
        items(item)
    };
    list.into_iter().flat_map(item).collect()
}

/// Helm begins a template's path with the chart's name, and a user finds it sooner from the chart's folder.
fn as_path(request: &ChartRequest, template: &str) -> String {
    match (&request.source, template.split_once('/')) {
        (ChartSource::Local(folder), Some((_, inner))) if folder.is_dir() => {
            folder.join(inner).components().collect::<std::path::PathBuf>().display().to_string()
        }
        _ => template.into(),
    }
}
