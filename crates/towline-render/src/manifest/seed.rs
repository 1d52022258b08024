//! Fields that are set at creation and left out of the ongoing declaration.

use std::str::FromStr;

use serde_json::Value;

use crate::budget::{self, Cost};
use crate::field_path::FieldPath;
use crate::problems::suggest;
use crate::{Diagnostic, Entry, Object, kinds};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seed {
    /// This field of every container, init containers included.
    Containers(&'static str),
    Replicas,
    Field(FieldPath),
}

impl FromStr for Seed {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match text {
            "image" => Ok(Self::Containers("image")),
            "resources" => Ok(Self::Containers("resources")),
            "replicas" => Ok(Self::Replicas),
            "metadata.name" | "metadata.namespace" => {
                Err(Diagnostic::new(format!("`{text}` cannot be seeded")).hint("it says which object this is"))
            }
            _ if text.contains(['.', '[']) => text.parse().map(Self::Field),
            _ => Err(Diagnostic::new(format!("`{}` cannot be seeded", text.escape_debug())).hint(format!(
                "{}, or a field path such as spec.suspend",
                suggest(text, ["image", "replicas", "resources"])
            ))),
        }
    }
}

/// Keeps the full object as the creation payload, and takes the seeds out of the declaration.
pub(super) fn split(entry: &mut Entry, seeds: &[Seed]) -> Result<(), Diagnostic> {
    if seeds.is_empty() {
        return Ok(());
    }
    let creation = entry.creation.take().unwrap_or_else(|| entry.object.clone());
    let mut declared = entry.object.json().clone();
    for seed in seeds {
        budget::spend_at(Cost::of(&declared).visited(), || entry.origin.place.clone())?;
        match seed {
            Seed::Replicas => {
                _ = declared.get_mut("spec").and_then(Value::as_object_mut).map(|spec| spec.remove("replicas"))
            }
            Seed::Containers(field) => {
                let spec = kinds::pod_spec(&declared).ok_or_else(|| {
                    Diagnostic::new(format!("cannot seed `{field}`: this kind has no containers"))
                        .hint("name the field by its path, such as spec.image")
                })?;
                for list in kinds::CONTAINER_LISTS {
                    let containers = declared.pointer_mut(&format!("{spec}/{list}")).and_then(Value::as_array_mut);
                    for container in containers.into_iter().flatten().filter_map(Value::as_object_mut) {
                        container.remove(*field);
                    }
                }
            }
            Seed::Field(path) => {
                if path.remove(&mut declared).is_none() && path.get(creation.json()).is_none() {
                    return Err(Diagnostic::new(format!("cannot seed `{path}`: the object has no such field"))
                        .hint("give the field its first value, or correct the path"));
                }
            }
        }
    }
    entry.object = Object::try_from(declared)?;
    entry.creation = Some(creation).filter(|creation| *creation != entry.object);
    Ok(())
}
