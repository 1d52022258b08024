//! Turns a Compose project into a description.
//!
//! Compose's own program has merged the files and filled in the variables. Its output without interpolation says where
//! each variable stands, and is believed only where it agrees with the resolved value.

mod addresses;
mod binds;
mod build;
mod configs;
pub(super) mod credentials;
mod environment;
mod health;
mod host_names;
mod keys;
mod networks;
mod paths;
mod pod;
mod reasons;
mod resources;
mod service;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod unused;
mod variables;
mod volumes;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::credentials::Credentials;
use self::host_names::HostNames;
use self::keys::{Key, Report};
use self::paths::Paths;
use self::variables::Variables;
use super::{Import, Tree, app_name};
use crate::{Diagnostic, Error};

/// What Compose's program says of a project.
#[derive(Default)]
pub struct Project {
    /// The output of `config --format json`, with the services of all profiles.
    pub resolved: Value,
    /// The same with `--no-interpolate`, or null if Compose cannot give that.
    pub written: Value,
    /// The variables of `.env` and of the environment.
    pub variables: BTreeMap<String, String>,
    /// The services whose profiles are not active.
    pub inactive: Vec<String>,
    /// The Compose files, of which the first is in the project's folder.
    pub files: Vec<PathBuf>,
}

struct Importer<'a> {
    project: &'a Project,
    root: Key<'a>,
    app: String,
    import: Import,
    paths: Paths,
    hosts: HostNames,
    credentials: Credentials,
    variables: Variables,
    data: Vec<volumes::DataMount<'a>>,
    /// The private copy of each secret file.
    copies: BTreeMap<String, String>,
    errors: Vec<Diagnostic>,
}

/// The description of a project, for the folder `out`. It reads the files that the services mount.
///
/// # Errors
///
/// If no service would run, an image has no name, or the file of a config or secret cannot be read.
pub fn import(project: &Project, app: Option<&str>, out: &Path) -> Result<Import, Error> {
    let report = Report::default();
    let root = Key::root(project, &report);
    let name = root.get("name").text().unwrap_or_default();
    let mut importer = Importer {
        project,
        app: app.map_or_else(|| app_name(&name), Into::into),
        import: Import::default(),
        paths: Paths::new(project.files.first().map_or(Path::new("compose.yaml"), PathBuf::as_path), out)?,
        hosts: HostNames::new(&root),
        credentials: Credentials::gather(project, &root),
        variables: Variables::default(),
        data: Vec::new(),
        copies: BTreeMap::new(),
        errors: Vec::new(),
        root,
    };
    let services = importer.root.get("services").children();
    if !services.iter().any(|service| importer.is_active(service.name())) {
        let hint = "name a file that has `services`; if all have `profiles`, choose some with COMPOSE_PROFILES";
        return Err(Diagnostic::new("the Compose project has no service that would run").hint(hint).into());
    }
    importer.import.description.set("app", importer.app.clone());
    if project.files.len() > 1 {
        let names = project.files.iter().map(|file| file.display().to_string());
        importer.root.note(&format!("Compose has merged {}", Vec::from_iter(names).join(" and ")));
    }
    importer.builds(&services);
    services.iter().for_each(|service| importer.service(service));
    importer.claims();
    importer.declare_variables();
    importer.hosts.report(&importer.root);
    importer.report_unused();
    if !importer.errors.is_empty() {
        return Err(importer.errors.into());
    }
    importer.import.remarks = report.remarks();
    Ok(importer.import)
}

impl Importer<'_> {
    fn is_active(&self, service: &str) -> bool {
        !self.project.inactive.iter().any(|name| name == service)
    }

    /// The entry of a service that has been converted.
    fn workload(&mut self, service: &str) -> &mut Tree {
        self.import.description.at("workloads").at(self.hosts.workload(service))
    }

    fn refuse(&mut self, key: &Key, problem: &str, hint: &str) {
        let error = Diagnostic::new(format!("{key}: {problem}")).hint(hint);
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}

/// `name`, or the first of `name-2`, `name-3` and so on that is free. It fits a name of 63 characters if `name` does.
fn free_name(name: &str, separator: char, is_taken: impl Fn(&str) -> bool) -> String {
    let stem: String = name.chars().take(58).collect();
    let numbered = (2..).map(|number| format!("{stem}{separator}{number}"));
    [name.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}
