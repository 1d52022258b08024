//! Renders a description that is not written yet.

use serde_json::Value;

use super::defaults::without_defaults;
use crate::import::{Tree, write};
use crate::{App, Error, Facts, Object};

/// Stands for the namespace of an app that names none, so that no object can match it by chance.
const UNKNOWN_HOME: &str = "unknown-until-delivered";

#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub home: Option<&'a str>,
}

/// One object of a render, without defaults.
#[derive(PartialEq)]
pub(super) struct Rendered {
    pub declared: Value,
    pub creation: Option<Value>,
}

impl Trial<'_> {
    pub fn text(self, description: &Tree) -> String {
        write::description(&description.clone().with("app", "trial").with("namespace", self.home))
    }

    pub fn render(self, description: &Tree, manifests: &[&Value]) -> Result<Vec<Rendered>, Error> {
        let manifests = manifests.iter().map(|json| Object::try_from((*json).clone())).collect::<Result<_, _>>()?;
        let facts = Facts { default_namespace: Some(UNKNOWN_HOME.into()), ..Facts::default() };
        let bundle = App::from_text(self.text(description), manifests)?.render(&facts)?;
        let plain = |object: &Object| without_defaults(object.json(), self.home);
        let rendered = |entry: &crate::Entry| Rendered {
            declared: plain(&entry.object),
            creation: entry.creation.as_ref().map(plain),
        };
        Ok(bundle.entries.iter().map(rendered).collect())
    }
}
