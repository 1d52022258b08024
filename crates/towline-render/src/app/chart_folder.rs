//! A chart's folder, given in place of a description.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::charts::{overlay, read_values};
use crate::yaml::{self, Dialect, Mark, Node, Source};
use crate::{Diagnostic, Error};

/// The description that a chart's folder stands for: `--inputs` are values files, and `--set` gives values.
pub(super) fn describe(
    folder: &Path,
    app: Option<&str>,
    files: &[Arc<Source>],
    set: &[(String, String)],
) -> Result<Node, Error> {
    let source = Source::open(&folder.join("Chart.yaml"))?;
    let chart = yaml::read(&source, Dialect::Manifest)?.pop();
    let name = app.or_else(|| chart.as_ref()?.get("name")?.as_str());
    let name = name.ok_or_else(|| Mark::start(&source).error("the chart has no name").hint("add `name: NAME`"))?;
    let (mut values, mut decrypted) = (json!({}), BTreeSet::new());
    for file in files {
        overlay(&mut values, read_values(file, &mut decrypted)?);
    }
    source.set_decrypted(decrypted);
    for (path, text) in set {
        if path.split('.').any(str::is_empty) || path.contains(['[', '\\']) {
            let error = Diagnostic::new(format!("`{}` is no path of a value", path.escape_debug()));
            return Err(error
                .hint("write it like `image.tag`; lists and keys with dots go in a file for --inputs")
                .into());
        }
        // Helm's own `--set` reads only booleans, null and integers as typed values.
        let value = match text.parse::<Value>() {
            Ok(typed @ (Value::Bool(_) | Value::Null)) => typed,
            Ok(Value::Number(number)) if number.is_i64() => number.into(),
            _ => text.as_str().into(),
        };
        overlay(&mut values, path.rsplit('.').fold(value, |value, key| json!({key: value})));
    }
    let description = json!({"app": name, "charts": {name: {"chart": ".", "values": values}}});
    Ok(Node::from_json(&description, &Mark::start(&source)))
}
