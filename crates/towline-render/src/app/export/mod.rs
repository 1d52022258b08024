//! An app as a Helm chart.
//!
//! The generators know nothing of templates. Instead the app is rendered with recognisable values for its inputs, to
//! see where each lands, and then with other values, to check that filling those places gives what a render gives.
//! An input that fails the check affects more than those places, so the chart fixes it at its present value.

mod chart_secrets;
mod dependencies;
mod infer;
mod leaks;
mod limitations;
mod model;
mod placeholders;
mod templates;
mod trial;
mod values;
mod variable;
mod withhold;

use std::collections::BTreeMap;

use serde_json::json;

pub use self::dependencies::ChartArchive;
use self::placeholders::Completed;
use self::trial::Trials;
use super::{App, Load};
use crate::problems::Problems;
use crate::{Diagnostic, Error, Facts, yaml};

/// An app that is ready to be written as a chart. Its inputs need no values.
pub struct HelmExport(Completed);

/// The files of a chart. None holds a secret input or a decrypted value.
#[non_exhaustive]
pub struct HelmChart {
    /// The name in `Chart.yaml`, which is the app's.
    pub name: String,
    /// The namespace that the app names, to be given to `helm`.
    pub namespace: Option<String>,
    /// By relative path, with `/` between its parts.
    pub files: BTreeMap<String, Vec<u8>>,
    /// What the chart cannot express.
    pub warnings: Vec<Diagnostic>,
}

impl HelmExport {
    /// Reads the app, with placeholders for the inputs that have no value.
    ///
    /// # Errors
    ///
    /// Those of [`App::load`], except for an input without a value.
    pub fn load(load: &Load) -> Result<Self, Error> {
        placeholders::complete(load).map(Self)
    }

    /// The app, to ask what it [needs](App::needs).
    pub fn app(&self) -> &App {
        &self.0.app
    }

    /// Makes the chart's files. `archives` has each of the description's charts by its name there, and `version` is the
    /// new chart's own.
    ///
    /// # Errors
    ///
    /// Those of [`App::render`]; and if `version` is not a semantic version, an archive is missing, a secret or missing
    /// input cannot become a value of the chart, or a secret would be in one of the files.
    pub fn chart(
        &self,
        facts: &Facts,
        archives: &BTreeMap<String, ChartArchive>,
        version: &str,
    ) -> Result<HelmChart, Error> {
        check_version(version)?;
        let trials = Trials::new(&self.0, facts)?;
        let mut problems = Problems { warnings: trials.bundle.warnings.clone(), ..Problems::default() };
        let mut model = infer::infer(&trials);
        limitations::of_inputs(&trials, &model, &mut problems);
        limitations::of_delivery(&trials, &mut problems);
        let entries = withhold::decrypted_values(&trials, &mut model, &mut problems);

        let name = trials.bundle.header.app.clone();
        let mut files = BTreeMap::new();
        let dependencies = dependencies::gather(&trials, archives, &mut files, &mut problems);
        let used = templates::write(&name, &model, &entries, &dependencies, &mut files);
        problems.take(values::write(&model, &used, &dependencies, &mut files));
        let mut chart = json!({
            "apiVersion": "v2", "type": "application", "name": name, "version": version, "appVersion": version,
            "description": trials.resolved.description.about.clone().unwrap_or_else(|| format!("The app {name}, exported by Towline")),
        });
        if !dependencies.is_empty() {
            chart["dependencies"] = dependencies.iter().map(|dependency| dependency.declaration.clone()).collect();
        }
        files.insert("Chart.yaml".into(), yaml::to_string(&chart).into());
        if problems.errors.is_empty() {
            leaks::check(&trials, &files, &mut problems);
        }
        let warnings = trials.resolved.finish(problems)?;
        Ok(HelmChart { name, namespace: self.app().header().namespace.clone(), files, warnings })
    }
}

fn check_version(version: &str) -> Result<(), Diagnostic> {
    let (core, rest) = version.split_once(['-', '+']).unwrap_or((version, "0"));
    let is_number = |part: &str| part.parse::<u64>().is_ok_and(|number| number.to_string() == part);
    let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if core.split('.').count() == 3 && core.split('.').all(is_number) && rest.split(['.', '+']).all(is_word) {
        return Ok(());
    }
    Err(Diagnostic::new(format!("`{}` cannot be a chart's version", version.escape_debug()))
        .hint("write it like 1.2.0 or 1.2.0-rc.1"))
}
