//! A blank in a description is an error, since as a `null` it would remove a restriction or a secret.

use crate::problems::Problems;
use crate::yaml::{Kind, Node};

/// Reports the blanks of one file, and leaves them pending so that they cause no further errors.
pub fn refuse(file: &mut Node, problems: &mut Problems) {
    for (key, section) in file.as_map_mut().into_iter().flatten() {
        match section.as_map_mut() {
            // A name alone declares a required input, which picks no default.
            Some(inputs) if key == "inputs" => {
                let declarations = inputs.iter_mut().filter(|(_, declaration)| !declaration.is_blank());
                declarations.for_each(|(name, declaration)| refuse_below(name, declaration, problems));
            }
            _ => refuse_below(key, section, problems),
        }
    }
}

fn refuse_below(key: &str, node: &mut Node, problems: &mut Problems) {
    match &mut node.kind {
        Kind::Blank => {
            let instead = "write `[]` or `{}` for an empty one, or `null` to remove it";
            problems.error(node.blank_error(key, if key.is_empty() { "remove its `-`" } else { instead }));
            // These two are read before anything can be pending.
            node.kind = if matches!(key, "include" | "extends") { Kind::Null } else { Kind::Pending };
        }
        Kind::List(items) => items.iter_mut().for_each(|item| refuse_below("", item, problems)),
        Kind::Map(map) => map.iter_mut().for_each(|(key, child)| refuse_below(key, child, problems)),
        _ => {}
    }
}
