//! Keys and list entries with nothing after them.
//!
//! YAML reads them as null. But nobody has written one: it is what is left when a list's last entry is commented out,
//! a template's variable is unset, or a password starts with `#`.

use super::{Kind, Node};
use crate::Diagnostic;

impl Node {
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, Kind::Blank)
    }

    /// Each blank below this node, with the keys that lead to it. A list's entry has the empty key.
    pub fn blanks(&self) -> Vec<(Vec<&str>, &Node)> {
        fn visit<'a>(node: &'a Node, keys: &mut Vec<&'a str>, found: &mut Vec<(Vec<&'a str>, &'a Node)>) {
            let items = node.as_list().into_iter().flatten().map(|item| ("", item));
            let entries = node.as_map().into_iter().flatten().map(|(key, child)| (key.as_str(), child));
            for (key, child) in items.chain(entries) {
                keys.push(key);
                found.extend(child.is_blank().then(|| (keys.clone(), child)));
                visit(child, keys, found);
                keys.pop();
            }
        }
        let mut found = Vec::new();
        visit(self, &mut Vec::new(), &mut found);
        found
    }

    /// The error for a blank under `key`. `instead` says what else to write.
    pub fn blank_error(&self, key: &str, instead: &str) -> Diagnostic {
        let error = self.key_mark.error(match key {
            "" => "this list entry has no value".into(),
            key => format!("`{}` has no value", key.escape_debug()),
        });
        error.hint(format!("give it one, in quotes if it starts with `#`; or {instead}"))
    }
}
