//! A description from Kubernetes objects.
//!
//! `propose` guesses keys for each object, and need not be right. `fit` renders the guess and adds a patch for the
//! rest. What cannot be made exact that way stays a manifest.

mod assemble;
mod contents;
mod defaults;
mod exported;
mod fit;
mod owners;
mod propose;
mod settings;
mod shorten;
mod templates;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub use exported::as_declared;
pub use owners::leave_out_owned;

use super::credentials::SecretInputs;
use super::json::{name, remove, text, title};
use super::{Import, PRIVATE_FOLDER, Remark, RemarkKind, Tree};
use crate::{Bundle, Diagnostic, Object, ObjectId, kinds};
use assemble::Assembly;
use defaults::{is_cluster_wide, without_defaults};
use trial::Trial;

const MANIFEST_FOLDER: &str = "towline-manifests";

/// Objects to be imported.
pub struct Objects {
    app: String,
    home: Option<String>,
    /// Without defaults.
    objects: Vec<Value>,
    /// Those that were encrypted in their files.
    decrypted: BTreeSet<ObjectId>,
    remarks: Vec<Remark>,
}

impl Objects {
    /// Without a `namespace`, the app's is the one that the objects state, if all do.
    ///
    /// # Errors
    ///
    /// If there are no objects. It then repeats the remarks, which say why.
    pub fn new(
        app: &str,
        namespace: Option<&str>,
        objects: Vec<Value>,
        remarks: Vec<Remark>,
    ) -> Result<Self, Diagnostic> {
        if objects.is_empty() {
            let mut error = Diagnostic::new("there is nothing to import");
            error.details = remarks.iter().map(|remark| format!("left out: {}", remark.diagnostic.message)).collect();
            let hint = remarks.into_iter().find_map(|remark| remark.diagnostic.hint);
            return Err(
                error.hint(hint.unwrap_or("check that this is the namespace, or the files, that you meant".into()))
            );
        }
        let home = namespace.or_else(|| stated_home(&objects)).map(String::from);
        let objects = objects.iter().map(|object| without_defaults(object, home.as_deref())).collect();
        let mut this = Self { app: app.into(), home, objects, decrypted: BTreeSet::new(), remarks };
        this.leave_counts_to_autoscalers();
        Ok(this)
    }

    /// The objects of plain manifests.
    ///
    /// # Errors
    ///
    /// If all of them have another owner.
    pub fn of_bundle(bundle: &Bundle) -> Result<Self, Diagnostic> {
        // Only an annotation seeds a manifest's fields, and it comes along.
        let whole = bundle.entries.iter().map(|entry| entry.creation.as_ref().unwrap_or(&entry.object).json().clone());
        let (objects, mut remarks) = leave_out_owned(whole.collect(), false);
        let warnings = bundle.warnings.iter().cloned();
        remarks.extend(warnings.map(|diagnostic| Remark { kind: RemarkKind::Note, diagnostic }));
        let mut this = Self::new(&bundle.header.app, bundle.header.namespace.as_deref(), objects, remarks)?;
        let decrypted = bundle.entries.iter().filter(|entry| entry.origin.decrypted);
        this.decrypted =
            decrypted.map(|entry| id(&without_defaults(entry.object.json(), this.home.as_deref()))).collect();
        Ok(this)
    }

    fn leave_counts_to_autoscalers(&mut self) {
        let scalers = self.objects.iter().filter(|object| kinds::built_in(object) == Some("HorizontalPodAutoscaler"));
        let targets: Vec<_> =
            scalers.map(|scaler| (scaler["spec"]["scaleTargetRef"].clone(), id(scaler).namespace)).collect();
        for object in self.objects.iter_mut().filter(|object| kinds::has_replicas(object)) {
            let is_it = |(target, namespace): &(Value, _)| {
                target["kind"] == object["kind"] && target["name"] == name(object) && *namespace == id(object).namespace
            };
            // At zero the autoscaler is switched off, and the count is the user's.
            if targets.iter().any(is_it) && object["spec"]["replicas"].as_u64().is_some_and(|count| count > 0) {
                remove(object, "spec", |key, _| key == "replicas");
                let diagnostic =
                    Diagnostic::new(format!("the replica count of {} is left to its autoscaler", title(object)));
                self.remarks.push(Remark { kind: RemarkKind::Note, diagnostic });
            }
        }
    }

    /// The description and its files.
    pub fn describe(&self) -> Import {
        let is_private = |object: &Value| match kinds::built_in(object) {
            Some("Secret") => contents::repeats_its_data(object),
            _ => self.decrypted.contains(&id(object)),
        };
        let reserved = (0..self.objects.len()).filter(|index| is_private(&self.objects[*index])).collect();
        let shown: Vec<_> = self.objects.iter().map(contents::with_stand_ins).collect();
        let assembly = Assembly::new(&shown, &reserved, Trial { home: self.home.as_deref() });
        let mut description =
            assembly.description().with("app", self.app.as_str()).with("namespace", self.home.clone());
        let mut import = Import { remarks: self.remarks.clone(), ..Import::default() };
        let (mut paths, mut kept, mut credentials) = (BTreeSet::new(), Vec::new(), Vec::new());
        for (index, object) in self.objects.iter().enumerate() {
            let open = settings::open_credentials(object);
            if let Some(entry) = assembly.entry_of(index) {
                if let [section @ ("configs" | "secrets")] = entry.section {
                    contents::write(object, description.at(section).at(&entry.name), &mut import);
                }
                credentials.extend(open);
                continue;
            }
            let file = format!("{}-{}.yaml", text(&object["kind"]).to_lowercase(), name(object).replace('/', "-"));
            let yaml = Tree::from(object).to_plain_yaml();
            let path = match reserved.contains(&index) || object["kind"] == "Secret" || !open.is_empty() {
                true => import.add_private_file(&format!("manifests/{file}"), yaml),
                false => import.add_file(&format!("{MANIFEST_FOLDER}/{file}"), yaml),
            };
            paths.extend(path.rsplit_once('/').map(|(folder, _)| folder.to_owned()));
            kept.push(title(object) + if path.starts_with(PRIVATE_FOLDER) { " (private)" } else { "" });
        }
        let mut inputs = SecretInputs::default();
        settings::hide(&mut description, &credentials, &mut inputs);
        import.description = description.with("manifests", Tree::list(paths));
        inputs.add_to(&mut import);
        note(&mut import, "these stay manifests, since the keys do not suit them", &kept);
        let names = BTreeSet::from_iter(credentials.iter().map(|(name, _)| name.to_string()));
        note(&mut import, "these seem to be credentials, so their values are private too", &Vec::from_iter(names));
        if !self.decrypted.is_empty() {
            let diagnostic = Diagnostic::new("what was encrypted is now plain text in private files");
            import.remark(RemarkKind::ToDo, diagnostic.hint("encrypt them with SOPS to keep them in git again"));
        }
        import
    }

    /// Checks that a render of the written files has these objects and no others, but for the server's defaults.
    ///
    /// # Errors
    ///
    /// If it does not. The error names objects, and shows no value.
    pub fn check(&self, bundle: &Bundle) -> Result<(), Diagnostic> {
        let mut wanted: BTreeMap<_, _> = self.objects.iter().map(|object| (id(object), object)).collect();
        let mut wrong = Vec::new();
        for entry in &bundle.entries {
            let plain = |object: &Object| without_defaults(object.json(), self.home.as_deref());
            let declared = plain(&entry.object);
            let is_same = |object: &Value| {
                *object == declared || entry.creation.as_ref().is_some_and(|creation| *object == plain(creation))
            };
            if !wanted.remove(&id(&declared)).is_some_and(is_same) {
                wrong.push(title(&declared));
            }
        }
        wrong.extend(wanted.keys().map(ToString::to_string));
        let mut error = Diagnostic::new("the imported files would not give the same objects, so they were not kept");
        error.details = in_lines(&wrong);
        let hint = "import into an empty folder; if it happens there too, deliver these as manifests with -f";
        if wrong.is_empty() { Ok(()) } else { Err(error.hint(hint)) }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.objects.len()
    }
}

fn id(object: &Value) -> ObjectId {
    let group = text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    ObjectId::new(group, text(&object["kind"]), object["metadata"]["namespace"].as_str(), name(object))
}

/// The most usual namespace. If an object states none, naming one would move it, so there is none.
fn stated_home(objects: &[Value]) -> Option<&str> {
    let is_defined_cluster_wide = |object: &Value| {
        objects.iter().any(|crd| crd["spec"]["scope"] == "Cluster" && crd["spec"]["names"]["kind"] == object["kind"])
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for object in objects.iter().filter(|object| !is_cluster_wide(object)) {
        match object["metadata"]["namespace"].as_str() {
            Some(namespace) => *counts.entry(namespace).or_default() += 1,
            None if is_defined_cluster_wide(object) => {}
            None => return None,
        }
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(namespace, _)| namespace)
}

fn note(import: &mut Import, message: &str, names: &[String]) {
    if !names.is_empty() {
        import.remark(RemarkKind::Note, Diagnostic { details: in_lines(names), ..Diagnostic::new(message) });
    }
}

/// Names, as many on a line as a terminal has room for.
fn in_lines(names: &[String]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut().filter(|line| line.len() + name.len() < 100) {
            Some(line) => line.extend([", ", name]),
            None => lines.push(name.clone()),
        }
    }
    lines
}
