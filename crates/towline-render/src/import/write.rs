//! Prints YAML as a person would: what fits on a line goes on one, and the rest in blocks.

use super::{Tree, escape, order};
use crate::yaml::write::{SIMPLE_KEY_BYTES, inline, literal, needs_escape, pad, quoted, suits_literal};

const WIDTH: usize = 120;
/// Brackets inside more brackets than this are hard to match by eye.
const FLOW_DEPTH: usize = 4;

struct Writer {
    out: String,
    /// Whether the reader of this file fills in `${...}`.
    has_references: bool,
}

pub(super) fn description(root: &Tree) -> String {
    let mut writer = Writer { out: String::new(), has_references: true };
    for (key, value) in order::description(root).entries() {
        let is_section = value.entries().any(|(_, entry)| matches!(entry, Tree::Map(_)));
        writer.entry(key, value, 0, !is_section);
    }
    writer.out
}

impl Tree {
    /// The text of a file in which `${` means nothing, such as a manifest or a file of values.
    pub fn to_plain_yaml(&self) -> String {
        let (mut writer, mut tree) = (Writer { out: String::new(), has_references: false }, self.clone());
        if tree.get("apiVersion").is_some() {
            order::manifest(&mut tree);
        }
        writer.block(&tree, 0);
        writer.out
    }
}

impl Writer {
    fn text(&self, value: &Tree) -> Option<String> {
        match value {
            Tree::References(text) => Some(text.clone()),
            Tree::Scalar(value) => {
                value.as_str().map(|text| if self.has_references { escape(text) } else { text.into() })
            }
            _ => None,
        }
    }

    fn column(&self) -> usize {
        self.out.rsplit('\n').next().unwrap_or_default().chars().count()
    }

    fn entry(&mut self, key: &str, value: &Tree, indent: usize, may_flow: bool) {
        let start = self.out.len();
        inline(&mut self.out, key);
        if self.out.len() - start > SIMPLE_KEY_BYTES {
            self.out.insert_str(start, "? ");
            self.out.push('\n');
            pad(&mut self.out, indent);
        }
        self.out.push_str(": ");
        if may_flow && self.on_one_line(value) {
            return;
        }
        if matches!(value, Tree::Map(_) | Tree::List(_)) && !value.is_empty() {
            self.out.pop();
            self.out.push('\n');
            pad(&mut self.out, indent + 2);
        }
        self.block(value, indent + 2);
    }

    /// Writes a value whose first line is already indented.
    fn block(&mut self, value: &Tree, indent: usize) {
        match value {
            Tree::Map(map) if !map.is_empty() => {
                for (index, (key, value)) in map.iter().enumerate() {
                    pad(&mut self.out, if index == 0 { 0 } else { indent });
                    self.entry(key, value, indent, true);
                }
            }
            Tree::List(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    pad(&mut self.out, if index == 0 { 0 } else { indent });
                    self.out.push_str("- ");
                    if !self.on_one_line(item) {
                        self.block(item, indent + 2);
                    }
                }
            }
            _ => match self.text(value) {
                Some(text) => self.scalar(&text, indent),
                None => {
                    let line = self.flow(value, 0, usize::MAX).unwrap_or_default();
                    self.out.extend([&line, "\n"]);
                }
            },
        }
    }

    fn scalar(&mut self, text: &str, indent: usize) {
        if suits_literal(text) {
            return literal(&mut self.out, text, indent);
        }
        // A folded block turns each line break back into one space, and so suits only words with one between them.
        let can_fold = text.contains(' ') && !text.split(' ').any(str::is_empty) && !text.contains(needs_escape);
        if !can_fold || self.column() + text.chars().count() + "\"\"".len() <= WIDTH {
            inline(&mut self.out, text);
            return self.out.push('\n');
        }
        self.out.push_str(">-");
        let mut column = WIDTH;
        for word in text.split(' ') {
            let length = word.chars().count();
            if column + 1 + length > WIDTH {
                self.out.push('\n');
                pad(&mut self.out, indent);
                column = indent + length;
            } else {
                self.out.push(' ');
                column += 1 + length;
            }
            self.out.push_str(word);
        }
        self.out.push('\n');
    }

    /// Writes a map or list in brackets, if the line has room for it.
    fn on_one_line(&mut self, value: &Tree) -> bool {
        let room = WIDTH.saturating_sub(self.column());
        let line = matches!(value, Tree::Map(_) | Tree::List(_)).then(|| self.flow(value, 0, room)).flatten();
        line.map(|line| self.out.extend([&line, "\n"])).is_some()
    }

    fn flow(&self, value: &Tree, depth: usize, room: usize) -> Option<String> {
        let joined = |parts: &mut dyn Iterator<Item = (Option<&String>, &Tree)>| {
            let mut line = String::new();
            for (key, item) in parts {
                line.extend((!line.is_empty()).then_some(", "));
                line.extend(key.map(|key| in_brackets(key) + ": "));
                line += &self.flow(item, depth + 1, room.checked_sub(line.len())?).filter(|_| depth < FLOW_DEPTH)?;
            }
            Some(line)
        };
        let line = match (value, self.text(value)) {
            (_, Some(text)) if suits_literal(&text) => return None,
            (_, Some(text)) => in_brackets(&text),
            (Tree::Map(map), _) => format!("{{{}}}", joined(&mut map.iter().map(|(key, item)| (Some(key), item)))?),
            (Tree::List(items), _) => format!("[{}]", joined(&mut items.iter().map(|item| (None, item)))?),
            (Tree::Scalar(value), _) => value.to_string(),
            (Tree::References(text), _) => in_brackets(text),
        };
        (line.len() <= room).then_some(line)
    }
}

fn in_brackets(text: &str) -> String {
    let mut out = String::new();
    if text.contains([',', '[', ']', '{', '}', ':', '?', '#']) {
        quoted(&mut out, text)
    } else {
        inline(&mut out, text)
    }
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{describe, field, seeded};

    #[test]
    fn keys_come_in_the_usual_order_and_text_stays_text() {
        let env = Tree::default().with("Z", "${HOME} $${x}").with("A", Tree::References("${app}".into()));
        let web = Tree::default().with("env", env).with("image", "web:1").with("args", vec!["x".repeat(60); 2]);
        let text = description(&Tree::default().with("workloads", Tree::default().with("web", web)).with("app", "a"));
        let (arg, env) = ("x".repeat(60), r#"{Z: "$${HOME} $$${x}", A: "${app}"}"#);
        let web = format!("    image: web:1\n    args:\n      - {arg}\n      - {arg}\n    env: {env}\n");
        assert_eq!(text, format!("app: a\nworkloads:\n  web:\n{web}"));
        let env = field(&describe(&text).unwrap(), "Deployment/web", "spec.template.spec.containers[0].env");
        assert_eq!(env, json!([{"name": "Z", "value": "${HOME} $${x}"}, {"name": "A", "value": "shop"}]));
    }

    proptest! {
        #![proptest_config(seeded(300))]
        #[test]
        fn any_text_reads_back(key in "[ -~]{0,6}", text in "([ -~é\n\t]{0,9}|[a-z#:-]{1,9}( [a-z#:-]{1,9}){20,40})") {
            let value = json!({"a": {&key: text, "b": [text, {"c": [[text]]}]}, "d": [key]});
            let written = Tree::from(&value).to_plain_yaml();
            prop_assert_eq!(crate::yaml::parse(&written, "written").unwrap(), [value], "{}", written);
        }
    }
}
