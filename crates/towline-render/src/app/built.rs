//! An app made in code. It becomes the same tree as a `towline.yaml`, and so has the same defaults and checks.

use indexmap::IndexMap;
use serde_json::Value;

use crate::description::layers;
use crate::file_names::FILE_NAMES;
use crate::manifest::{self, Manifest};
use crate::problems::Problems;
use crate::yaml::{self, Dialect, Kind, Mark, Node, Source};
use crate::{Diagnostic, Error, Object};

/// Errors are placed by this many keys, as in `workloads.web.image`.
const PLACE_DEPTH: usize = 3;

/// What a builder has been told.
#[derive(Clone)]
pub(crate) struct Built {
    pub(super) settings: Vec<Setting>,
    pub(super) objects: Vec<Object>,
    /// A whole description, in place of the settings.
    pub(super) text: Option<String>,
}

/// One value of the description. They are kept as a list, since the order of ports and variables matters.
#[derive(Clone)]
pub(super) struct Setting {
    pub keys: Vec<String>,
    value: Value,
    has_references: bool,
}

impl Setting {
    pub fn literal(keys: &[&str], value: impl Into<Value>) -> Self {
        Self { keys: keys.iter().map(|key| (*key).into()).collect(), value: value.into(), has_references: false }
    }

    pub fn described(key: &str, value: Value) -> Self {
        Self { has_references: true, ..Self::literal(&[key], value) }
    }
}

impl Built {
    pub fn description(&self) -> Result<Node, Error> {
        if let Some(text) = &self.text {
            let source = Source::decode(FILE_NAMES[0], text.as_bytes())?;
            return Ok(layers::single_map(yaml::read(&source, Dialect::Description)?, &source)?);
        }
        let mut root = Node::new(Kind::Map(Box::default()), &mark(&["app".into()])?);
        for Setting { keys, value, has_references } in &self.settings {
            let mut node = Node::from_json(value, &mark(keys)?);
            if *has_references {
                allow_references(&mut node);
            }
            insert(&mut root, keys, 0, node)?;
        }
        Ok(root)
    }

    pub fn manifests(&self, problems: &mut Problems) -> Result<Vec<Manifest>, Diagnostic> {
        let mut manifests = Vec::new();
        for (index, object) in self.objects.iter().enumerate() {
            let source = Source::decode(&format!("objects[{index}]"), yaml::to_string(object.json()).as_bytes())?;
            manifests.extend(manifest::from_source(&source, problems));
        }
        Ok(manifests)
    }
}

fn mark(keys: &[String]) -> Result<Mark, Diagnostic> {
    // Without a slash it has no folder, so relative paths start at the working one.
    let name = keys[..keys.len().min(PLACE_DEPTH)].join(".").replace(['/', '\\'], "_");
    Ok(Mark { source: Source::decode(&name, b"")?, line: 0, column: 0 })
}

fn insert(parent: &mut Node, keys: &[String], depth: usize, node: Node) -> Result<(), Diagnostic> {
    let Some(key) = keys.get(depth) else {
        *parent = node;
        return Ok(());
    };
    let mut map = match std::mem::replace(&mut parent.kind, Kind::Null) {
        Kind::Map(map) => map,
        Kind::Null => Box::new(IndexMap::new()),
        _ => return Err(parent.mark.error(format!("`{key}` cannot be added to a value that is not a map"))),
    };
    let empty = Node::new(Kind::Null, &mark(&keys[..=depth])?);
    insert(map.entry(key.clone()).or_insert(empty), keys, depth + 1, node)?;
    parent.kind = Kind::Map(map);
    Ok(())
}

fn allow_references(node: &mut Node) {
    match &mut node.kind {
        Kind::Literal(text) => node.kind = Kind::Text(std::mem::take(text)),
        Kind::List(items) => items.iter_mut().for_each(allow_references),
        Kind::Map(map) => map.values_mut().for_each(allow_references),
        _ => {}
    }
}
