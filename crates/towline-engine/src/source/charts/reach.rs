//! Which files of a chart's folder its templates can get at through `.Files`.

use std::collections::BTreeSet;
use std::path::Path;

/// In doubt a file counts as reachable: a change to one that is missed would alter a hook without running it.
#[derive(Default)]
pub(super) struct ReachableFiles {
    /// The files and folders with which literal paths and patterns begin.
    names: BTreeSet<String>,
    /// Some path is computed, or begins with a wildcard.
    may_be_any: bool,
}

impl ReachableFiles {
    pub fn scan(&mut self, template: &str) {
        for rest in template.split(".Files").skip(1).filter(|rest| !rest.starts_with(char::is_alphanumeric)) {
            match first_name(rest) {
                Some(name) => _ = self.names.insert(name.into()),
                None => self.may_be_any = true,
            }
        }
    }

    /// For an entry at the top of the folder.
    pub fn covers(&self, name: &str) -> bool {
        let is_beside_chart = name.starts_with('.')
            || ["towline.", "readme", "changelog"].iter().any(|start| name.to_lowercase().starts_with(start));
        self.names.contains(name) || (self.may_be_any && !is_beside_chart)
    }
}

/// `sql` of `.Glob "sql/*"`, and of `.Get (printf "sql/%s" $name)`.
fn first_name(call: &str) -> Option<&str> {
    let (_method, argument) = call.strip_prefix('.')?.split_once(|c: char| !c.is_ascii_alphabetic())?;
    let argument = argument.trim_start();
    let format = argument.strip_prefix("(printf ");
    let path = format.unwrap_or(argument).strip_prefix(['"', '`'])?;
    let name = &path[..path.find(['/', '"', '`'])?];
    Some(name).filter(|name| !name.is_empty() && !name.contains(['*', '?', '[', '{', '%', '\\']))
}

/// The rules of a `.helmignore`, as far as they are made of text, `*`, `?` and `[a-z]`. Any other matches nothing.
pub(super) struct IgnoreRules(String);

impl IgnoreRules {
    pub fn read(folder: &Path) -> Self {
        Self(std::fs::read_to_string(folder.join(".helmignore")).unwrap_or_default())
    }

    /// `path` starts from the chart's folder.
    pub fn matches(&self, path: &str, is_folder: bool) -> bool {
        let rules = self.0.lines().map(str::trim).filter(|rule| !rule.is_empty() && !rule.starts_with(['#', '!']));
        rules.filter(|rule| is_folder || !rule.ends_with('/')).map(|rule| rule.trim_end_matches('/')).any(|rule| {
            let path = if rule.contains('/') { path } else { path.rsplit('/').next().unwrap_or(path) };
            let (patterns, names) = (rule.trim_start_matches('/').split('/'), path.split('/'));
            patterns.clone().count() == names.clone().count()
                && patterns.zip(names).all(|(one, name)| glob_matches(one, name))
        })
    }
}

fn glob_matches(pattern: &str, name: &str) -> bool {
    let differs_in_go = ["\\", "[!", "[^", "**"].iter().any(|sign| pattern.contains(sign));
    !differs_in_go && glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_reaches_its_own_folder_and_anything_else_all() {
        let reached = |template: &str| {
            let mut reach = ReachableFiles::default();
            reach.scan(template);
            ["sql", "up.sql", "README.md", "towline.lock"]
                .into_iter()
                .filter(|name| reach.covers(name))
                .collect::<Vec<_>>()
        };
        for template in [r#".Files.Glob "sql/*""#, "$.Files.Get `sql/a`", r#".Files.Lines (printf "sql/%s" .a)"#] {
            assert_eq!(reached(template), ["sql"], "{template}");
        }
        for template in [
            r#".Files.Glob "**.sql""#,
            r#".Files.Glob "{a,sql}/*""#,
            ".Files.Get .Values.path",
            r#".Files.Get (printf "%s.sql" .a)"#,
            r#""up.sql" | .Files.Get }}"#,
            "range $path, $_ := .Files }}",
        ] {
            assert_eq!(reached(template), ["sql", "up.sql"], "{template}");
        }
        assert_eq!(reached(r#".Files.Get "README.md" .Values.Filesystem"#), ["README.md"]);
    }

    #[test]
    fn ignore_rules_match_names_or_whole_paths() {
        let ignored = IgnoreRules("# a\n*.log\nout/\n/top?\nsql/*.bak\n".into());
        for path in ["a.log", "sql/a.b.log", "top1", "sql/a.bak"] {
            assert!(ignored.matches(path, false), "{path}");
        }
        for path in ["a.logs", "out", "sql/top1", "top", "a.bak", "sql/old/a.bak"] {
            assert!(!ignored.matches(path, false), "{path}");
        }
        assert!(ignored.matches("sql/out", true));
    }

    #[test]
    fn a_rule_never_matches_what_helm_would_keep() {
        let has = |rule: &str, path| IgnoreRules(rule.into()).matches(path, false);
        assert!(has("*.sw[a-p]", ".a.swp") && !has("*.sw[a-p]", "a.swz"));
        for (rule, path) in [("[!a]", "b"), ("[^a]", "a"), ("\\*", "\\a"), ("**", "a"), ("[", "["), ("A", "a")] {
            assert!(!has(rule, path), "{rule}");
        }
    }
}
