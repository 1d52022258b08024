//! The white space at the end of each document, which Helm 3 cuts off and Helm 4 keeps.
//!
//! It is part of a config file that ends its ConfigMap, so switching versions would restart the pods that read it.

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
    for text in output.split(SEPARATOR).filter(|text| text.contains("ConfigMap") || text.contains("stringData")) {
        let whole = parse_output(&format!("{text}\n"), "").ok().and_then(|mut output| output.documents.pop());
        let whole = whole.unwrap_or_default();
        let Some(object) = objects.iter_mut().find(|object| identity(object) == identity(&whole)) else { continue };
        let is_secret = whole["kind"] == "Secret";
        let section = if is_secret { "stringData" } else { "data" };
        // `helm template` cuts the last document short in every version, so there only the block's header tells.
        let keeps_blank_lines = text.contains("|+") || text.contains(">+");
        let Some((key, _)) = whole[section].entries().find(|(key, value)| {
            let last_line = value.text().trim_end().lines().last();
            last_line.is_some_and(|line| text.trim_end().ends_with(line))
                && (keeps_blank_lines || object[section][*key] != **value)
        }) else {
            continue;
        };
        let live = cluster.read(object).await?;
        let live =
            live["data"][key].as_str().and_then(|text| if is_secret { decoded(text) } else { Some(text.into()) });
        if let Some(live) = live.filter(|live| live.trim_end() == object[section][key].text().trim_end()) {
            object.put(&[section, key], live);
        }
    }
    Ok(())
}
