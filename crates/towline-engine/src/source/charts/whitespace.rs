//! The white space at the end of each document, which Helm 3 cuts off and Helm 4 keeps.
//!
//! It is part of a config file that ends its ConfigMap, so switching versions would restart the pods that read it.

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::internal::parse_output;

use super::live::{LiveObjects, decoded, identity};
use crate::object::Meta;
use crate::report::Result;

const SEPARATOR: &str = "\n---\n";

/// The output as Helm 3 would have printed it.
pub(super) fn trim(output: &str) -> String {
    output.split(SEPARATOR).map(str::trim_end).collect::<Vec<_>>().join(SEPARATOR) + "\n"
}

/// Lets the value that ends a document keep the ending that it has in the cluster.
pub(super) async fn keep(cluster: LiveObjects<'_>, objects: &mut [Value], output: &str) -> Result<()> {
    let endings = Vec::from_iter(output.split(SEPARATOR).filter_map(|text| Ending::of(text, objects)));
    let live_objects = try_join_all(endings.iter().map(|ending| cluster.read(&objects[ending.object]))).await?;
    for (Ending { object, section, key }, live) in endings.into_iter().zip(live_objects) {
        let (object, live) = (&mut objects[object], live["data"][&key].as_str());
        let live = live.and_then(|text| if section == "stringData" { decoded(text) } else { Some(text.into()) });
        if let Some(live) = live.filter(|live| live.trim_end() == object[section][&key].text().trim_end()) {
            object.put(&[section, &key], live);
        }
    }
    Ok(())
}

/// A value whose end depends on Helm's version.
struct Ending {
    object: usize,
    section: &'static str,
    key: String,
}

impl Ending {
    fn of(text: &str, objects: &[Value]) -> Option<Self> {
        // Definitions mention both words, and are by far the longest documents to parse.
        let is_definition = text.contains("\nkind: CustomResourceDefinition\n") && !text.contains("\n---");
        if is_definition || !(text.contains("ConfigMap") || text.contains("stringData")) {
            return None;
        }
        let whole = parse_output(&format!("{text}\n"), "").ok()?.documents.pop()?;
        let object = objects.iter().position(|object| identity(object) == identity(&whole))?;
        let section = if whole["kind"] == "Secret" { "stringData" } else { "data" };
        // `helm template` cuts the last document short in every version, so there only the block's header tells.
        let keeps_blank_lines = text.contains("|+") || text.contains(">+");
        let (key, _) = whole[section].entries().find(|(key, value)| {
            let last_line = value.text().trim_end().lines().last();
            last_line.is_some_and(|line| text.trim_end().ends_with(line))
                && (keeps_blank_lines || objects[object][section][*key] != **value)
        })?;
        Some(Self { object, section, key: key.clone() })
    }
}
