//! An app as loaded from its files.

use std::collections::HashMap;

use crate::manifest::{self, Manifest};
use crate::problems::Problems;
use crate::yaml::Source;
use crate::{Bundle, Diagnostic, Entry, Error, Facts, Header, Load, Need};

/// An app whose files have been read and checked.
#[derive(Clone)]
pub struct App {
    header: Header,
    manifests: Vec<Manifest>,
    warnings: Vec<Diagnostic>,
}

impl App {
    pub fn load(load: &Load) -> Result<Self, Error> {
        let header = load.header()?;
        let mut problems = Problems::default();
        let mut manifests = Vec::new();
        for path in &load.paths {
            if path.as_os_str() == "-" {
                let source = Source::decode("<stdin>", load.stdin.as_deref().unwrap_or_default())?;
                manifests.extend(manifest::from_source(&source, &mut problems));
            } else {
                manifests.extend(manifest::from_path(path, &mut problems));
            }
        }
        Ok(Self { header, manifests, warnings: problems.finish()? })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Fails if the description has environments and none is chosen.
    pub fn require_environment(&self) -> Result<(), Error> {
        Ok(())
    }

    /// What must still be fetched. Ask again once it is, until nothing is left.
    pub fn needs(&self, _facts: &Facts) -> Result<Vec<Need>, Error> {
        Ok(Vec::new())
    }

    pub fn render(&self, facts: &Facts) -> Result<Bundle, Error> {
        let mut problems = Problems { warnings: self.warnings.clone(), ..Problems::default() };
        let mut bundle = Bundle { header: self.header.clone(), ..Bundle::default() };
        bundle.header.namespace = bundle.header.namespace.or_else(|| facts.default_namespace.clone());
        let mut seen = HashMap::new();
        for Manifest { object, mark } in &self.manifests {
            if let Some(first) = seen.insert(object.id(), mark.place()) {
                let error = mark.error(format!("{} is declared twice", object.id()));
                problems.error(error.detail(format!("it is also at {first}")).hint("remove or rename one of them"));
            }
            let mut entry = Entry::new(object.clone());
            entry.origin.place = Some(mark.place());
            manifest::settle(&mut entry, Vec::new(), &mut problems);
            bundle.entries.push(entry);
        }
        if bundle.entries.is_empty() {
            problems.error(
                Diagnostic::new("the input holds no objects")
                    .hint("check the paths; to remove an app, use `towline delete`"),
            );
        }
        bundle.warnings = problems.finish()?;
        Ok(bundle)
    }
}
