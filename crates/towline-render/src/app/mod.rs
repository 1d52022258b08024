//! An app as loaded from its files, and the way from there to a [`Bundle`].

mod assemble;
#[cfg(test)]
mod boutique_tests;
mod builder;
mod built;
mod canary;
mod chart_folder;
mod chart_settings;
mod charts;
mod checks;
mod explain;
pub(crate) mod export;
mod given_files;
mod images;
mod imports;
mod load;
mod promotion;
mod resolved;
mod rules;
mod targets;
#[cfg(test)]
mod tests;
mod trace;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use builder::{AppBuilder, Workload};
pub use explain::Explained;
pub use load::{Load, is_undescribed};
pub use promotion::Proved;
pub use variables::{Variable, VariableSource};

use crate::budget::{self, Cost};
use crate::description::existing::FactLookup;
use crate::description::references::Stage;
use crate::generate::{Draft, Generator};
use crate::problems::Problems;
use crate::secrecy::{Probe, StandIns};
use crate::{Bundle, ChartRequest, Diagnostic, Error, Facts, Header, Need, Pipeline, Scenario, files_read};
use load::{Files, Purpose};
use resolved::Resolved;
use trace::Traced;

/// One render, with the real values or with stand-ins, and whatever went wrong in it.
struct Pass {
    bundle: Bundle,
    resolved: Resolved,
    problems: Problems,
}

/// An app whose files have been read and checked.
#[derive(Clone)]
pub struct App {
    files: Arc<Files>,
    imports: Arc<imports::Imports>,
    /// What the files and imports have taken of each render's budget.
    spent: Cost,
    /// The files that loading has read.
    read: BTreeSet<PathBuf>,
    images: Vec<(String, String)>,
    warnings: Vec<Diagnostic>,
    steps: BTreeMap<String, Pipeline>,
    transforms: Vec<(Option<Scenario>, Pipeline)>,
}

impl App {
    /// Reads the files and checks them, as far as that is possible without a cluster.
    ///
    /// # Errors
    ///
    /// All problems at once: files that cannot be read, decoded, decrypted or parsed; unknown keys and wrong values; an
    /// unknown environment; and inputs that are undeclared or have no value.
    pub fn load(load: &Load) -> Result<Self, Error> {
        Self::load_with_steps(load, BTreeMap::new())
    }

    /// Like [`App::load`], with further steps that the description's transforms may name.
    ///
    /// # Errors
    ///
    /// Those of [`App::load`]. The name of a step is checked by [`App::render`].
    pub fn load_with_steps(load: &Load, steps: BTreeMap<String, Pipeline>) -> Result<Self, Error> {
        let (app, mut read) = files_read::during(|| budget::within(Cost::default(), || Self::read(load, steps)));
        read.retain(|path| !load.input_files.contains(path));
        Ok(Self { read, ..app? })
    }

    /// A description that is in no file, with plain manifests beside it.
    pub(crate) fn from_text(text: String, objects: Vec<crate::Object>) -> Result<Self, Error> {
        let built = built::Built { settings: Vec::new(), objects, text: Some(text) };
        Self::load(&Load { built: Some(built), ..Load::default() })
    }

    fn read(load: &Load, steps: BTreeMap<String, Pipeline>) -> Result<Self, Error> {
        let mut problems = Problems::default();
        let files = Arc::new(load.read(Purpose::Render, &mut problems)?);
        let facts = Facts::default();
        let (mut resolved, resolving) =
            budget::measure(|| Resolved::new(&files, &facts, Stage::Early, &StandIns::default(), &mut problems));
        let imports = imports::read(&resolved.description, &mut problems).into();
        // Each render resolves the description anew.
        let spent = budget::spent() - resolving;
        let (read, images, warnings, transforms) = (BTreeSet::new(), load.images.clone(), Vec::new(), Vec::new());
        let mut app = Self { files, imports, spent, read, images, warnings, steps, transforms };
        // A render would find further errors, which should not have to wait for a second attempt.
        if !problems.errors.is_empty() && budget::remains() {
            let mut more = Problems::default();
            let generator = app.generate(&resolved, &facts, None, &mut more);
            targets::Targets::new(&resolved, &generator).check_drafts(&generator.drafts, &mut more);
            problems.errors.extend(more.errors.into_iter().filter(|error| !error.lacks_cluster));
            let suspected = app.suspects(&resolved).0.in_secrets(generator.drafts.iter().map(|draft| &draft.object));
            resolved.hide_in_messages(&suspected);
        }
        app.warnings = resolved.finish(problems)?;
        Ok(app)
    }

    /// Adds a transform that runs on each of the app's own objects, after those of the description.
    /// `None` stands for both scenarios.
    #[must_use]
    pub fn with_transform(mut self, scenario: Option<Scenario>, pipeline: Pipeline) -> Self {
        self.transforms.push((scenario, pipeline));
        self
    }

    /// The app's name, namespace and environment, which are all that commands such as `status` need of it.
    pub fn header(&self) -> &Header {
        &self.files.header
    }

    /// Checks that an environment is chosen where one is needed. Call it before reaching a cluster.
    ///
    /// # Errors
    ///
    /// If the description has environments, and none is chosen or marked as the default.
    pub fn require_environment(&self) -> Result<(), Error> {
        self.files.layered.require_environment()
    }

    /// What must still be fetched into `facts`. Ask again once it is, until nothing is left.
    ///
    /// # Errors
    ///
    /// If the app is too large to render. Other problems are left to [`App::render`].
    pub fn needs(&self, facts: &Facts) -> Result<Vec<Need>, Error> {
        budget::within(self.spent, || {
            let mut needs = budget::apart(|| {
                let unreported = &mut Problems::default();
                let resolved = Resolved::new(&self.files, facts, Stage::Final, &StandIns::default(), unreported);
                self.generate(&resolved, facts, None, unreported).lookup.needs
            });
            let waiting: Vec<_> = needs.extract_if(.., |need| matches!(need, Need::Chart(_))).collect();
            if waiting.is_empty() && facts.charts.is_empty() {
                return Ok(needs);
            }
            // A chart is rendered again if another has shown that one of its values is secret.
            let is_due = |request: &ChartRequest| match facts.charts.get(&request.name) {
                Some(output) => request.swaps.texts.iter().any(|swap| !output.secrets.examined.contains(&swap.pointer)),
                None => waiting.iter().any(|need| matches!(need, Need::Chart(one) if one.name == request.name)),
            };
            let charts = self.chart_requests(facts).into_iter().filter(is_due);
            Ok(needs.into_iter().chain(charts.map(|request| Need::Chart(request.into()))).collect())
        })
    }

    /// The objects with their policy. The same files and facts always give the same bundle.
    ///
    /// # Errors
    ///
    /// All problems at once: references that have no value, facts that are needed and missing, keys that contradict
    /// each other, transforms that fail, an object that is declared twice, and an app without objects.
    /// Or else the one problem that the app is too large.
    pub fn render(&self, facts: &Facts) -> Result<Bundle, Error> {
        let (traced, read) = files_read::during(|| self.render_traced(facts));
        let mut bundle = traced?.real.bundle;
        let files = |are_secrets: bool| {
            let entries = bundle.entries.iter().filter(|entry| (entry.object.kind() == "Secret") == are_secrets);
            let manifests =
                entries.filter(|entry| !are_secrets || (!entry.origin.generated && entry.policy.release.is_none()));
            BTreeSet::from_iter(manifests.filter_map(|entry| Some(Path::new(&entry.origin.place.as_ref()?.path))))
        };
        let only_secrets = &files(true) - &files(false);
        let files = read.union(&self.read).filter(|path| !only_secrets.contains(path.as_path())).cloned().collect();
        bundle.files = files;
        Ok(bundle)
    }

    fn render_traced(&self, facts: &Facts) -> Result<Traced, Error> {
        budget::within(self.spent, || {
            let mut traced = self.trace(facts);
            traced.real.bundle.warnings = traced.finish()?;
            Ok(traced)
        })
    }

    /// Each pass has the whole budget, since an app with secrets may be as large as one without.
    fn pass(&self, facts: &Facts, stand_ins: &StandIns) -> Pass {
        budget::apart(|| self.assemble(facts, stand_ins))
    }

    fn assemble(&self, facts: &Facts, stand_ins: &StandIns) -> Pass {
        let mut problems = Problems { warnings: self.warnings.clone(), ..Problems::default() };
        let resolved = Resolved::new(&self.files, facts, Stage::Final, stand_ins, &mut problems);
        let mut generator = self.generate(&resolved, facts, stand_ins.probe, &mut problems);
        if stand_ins.probe == Some(Probe::Texts) {
            generator.drafts.iter_mut().for_each(Draft::replace_decrypted);
        }
        let mut bundle = assemble::bundle(self, &resolved, generator, self.home(facts), &mut problems);
        bundle.header = self.header().clone();
        for (name, output) in &facts.charts {
            bundle.notes.extend(output.notes.clone().map(|notes| (name.clone(), notes)));
            bundle.generated.extend(output.generated.iter().cloned());
            bundle.secrets.extend(output.secrets.texts.expose().iter().cloned());
        }
        bundle.header.namespace = bundle.header.namespace.or_else(|| facts.default_namespace.clone());
        Pass { bundle, resolved, problems }
    }

    fn lock_file(&self) -> PathBuf {
        self.files.layered.tree.mark.folder().join("towline.lock")
    }

    fn home<'a>(&'a self, facts: &'a Facts) -> &'a str {
        self.header().namespace.as_deref().or(facts.default_namespace.as_deref()).unwrap_or("default")
    }

    fn generate<'a>(
        &'a self,
        resolved: &'a Resolved,
        facts: &'a Facts,
        probe: Option<Probe>,
        problems: &mut Problems,
    ) -> Generator<'a> {
        let (description, home) = (&resolved.description, self.home(facts));
        let mut lookup = FactLookup { facts, needs: resolved.needs.clone() };
        let of_charts = charts::drafts(description, (home, &self.lock_file()), &mut lookup, probe, problems);
        let (imported, without_objects) =
            imports::drafts(&self.files, &self.imports, description, (home, &mut lookup), problems);
        let mut generator = Generator::new(description, &self.header().app, home, &resolved.disabled, lookup);
        generator.files_without_objects = without_objects;
        for draft in imported.into_iter().chain(of_charts) {
            generator.push(draft);
        }
        generator.run();
        crate::description::mono::check(&resolved.tree, problems);
        problems.errors.append(&mut generator.problems.errors);
        problems.warnings.append(&mut generator.problems.warnings);
        generator
    }
}

/// A first `towline.yaml` for an app. Its namespace is named as the app, unless one is given.
///
/// # Errors
///
/// If the app's name or the namespace is not an RFC 1123 label.
pub fn starter(app: &str, namespace: Option<&str>) -> Result<String, Diagnostic> {
    let scalar = |what, name: &str| crate::names::label(what, name).map(|()| crate::yaml::to_string(&name.into()));
    let (name, home) = (scalar("app name", app)?, scalar("namespace", namespace.unwrap_or(app))?);
    Ok(include_str!("starter.yaml").replace("NAME\n", &name).replace("HOME\n", &home))
}
