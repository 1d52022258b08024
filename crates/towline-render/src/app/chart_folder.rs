//! A chart's folder, given in place of a description.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::chart_settings;
use super::charts::{overlay, read_values};
use crate::chart::Integer;
use crate::yaml::{self, Dialect, Mark, Node, Source};
use crate::{Diagnostic, Error};

/// The description that a chart's folder stands for: `--inputs` are values files, and `--set` gives values.
///
/// Also returns what [`chart_settings::assign`] does.
pub(super) fn describe(
    folder: &Path,
    app: Option<&str>,
    files: &[Arc<Source>],
    set: &[(String, String)],
    warnings: &mut Vec<Diagnostic>,
) -> Result<(Node, Vec<Integer>), Error> {
    let source = Source::open(&folder.join("Chart.yaml"))?;
    let chart = yaml::read(&source, Dialect::Manifest)?.pop();
    let name = app.or_else(|| chart.as_ref()?.get("name")?.as_str());
    let name = name.ok_or_else(|| Mark::start(&source).error("the chart has no name").hint("add `name: NAME`"))?;
    let (mut values, mut decrypted) = (json!({}), BTreeSet::new());
    for file in files {
        overlay(&mut values, read_values(file, &mut decrypted, warnings)?);
    }
    source.set_decrypted(decrypted);
    let integers = chart_settings::assign(&mut values, set)?;
    let description = json!({"app": name, "charts": {name: {"chart": ".", "values": values}}});
    Ok((Node::from_json(&description, &Mark::start(&source)), integers))
}
