//! What can be told from a chart's files without rendering it.

use std::io;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use serde_json::Value;
use towline_render::Diagnostic;
use towline_render::internal::{each_scalar, parse_output, spelling};

use super::archive::{self, Files};
use super::definitions::may_define_kinds;
use super::overlay::is_subchart;
use super::reach::{IgnoreRules, ReachableFiles};
use super::source::cannot;
use super::{capabilities, clock};
use crate::object::Meta;

const PARTS: [&str; 6] = ["Chart.yaml", "values.yaml", "templates", "charts", "crds", "files"];
/// Deeper than any chart, so that a loop of links ends.
const DEPTH: usize = 32;
/// How many archives may lie inside each other.
const NESTED_ARCHIVES: usize = 8;

#[derive(Default)]
pub(super) struct Package {
    pub digest: String,
    pub version: String,
    pub has_notes: bool,
    pub uses: Uses,
    /// The files, and archives of subcharts, that call `now` or ask for APIs.
    pub to_rewrite: Files,
    /// The files of `crds/` folders, and the archives of subcharts.
    pub defining_kinds: Files,
}

/// What any of a chart's templates may use.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    pub lookup: bool,
    /// A call of `lookup` names Secrets, or a kind that is not written out.
    pub lookup_of_secrets: bool,
    pub api_versions: bool,
    pub kube_version: bool,
    pub revision: bool,
    pub now: bool,
    pub encryption: bool,
}

impl Uses {
    /// Returns whether this text calls `now` or asks for APIs.
    fn scan(&mut self, text: &str) -> bool {
        self.lookup |= may_call_lookup(text);
        self.lookup_of_secrets |= text.split("lookup ").skip(1).any(looks_up_secret);
        let reads_apis = capabilities::reads_apis(text);
        self.api_versions |= reads_apis;
        self.kube_version |= text.contains("KubeVersion");
        self.revision |= [".Revision", "\"Revision\""].iter().any(|sign| text.contains(sign));
        self.encryption |= text.contains("encryptAES");
        let calls_now = clock::calls_now(text);
        self.now |= calls_now;
        calls_now || reads_apis
    }

    /// As [`Self::scan`], for a file that may be a subchart's archive. Helm reports one that is damaged.
    fn scan_file(&mut self, name: &str, content: &[u8], depth: usize) -> io::Result<bool> {
        if !is_subchart(name) {
            return Ok(self.scan(&String::from_utf8_lossy(content)));
        }
        if depth == NESTED_ARCHIVES {
            return Err(io::Error::other("its archives are nested too deeply"));
        }
        let files = archive::unpack(content).unwrap_or_default();
        files.iter().try_fold(false, |any, (name, content)| Ok(self.scan_file(name, content, depth + 1)? || any))
    }
}

impl Package {
    /// The given values count as templates, since a chart may pass them to `tpl`.
    pub fn read(path: &Path, values: &Value) -> Result<Self, Diagnostic> {
        let (digest, reachable) = (Context::new(&SHA256), ReachableFiles::default());
        let mut reader = Reader { root: path, digest, reachable, package: Self::default() };
        each_scalar(&mut values.clone(), &mut |value| {
            reader.package.uses.scan(value.text());
            reader.reachable.scan(value.text());
        });
        each_key(values, &mut |key| _ = reader.package.uses.scan(key));
        reader.read().map_err(|error| cannot("read the chart", path, &error))?;
        Ok(Self { digest: hex::encode(reader.digest.finish()), ..reader.package })
    }
}

fn each_key(value: &Value, visit: &mut impl FnMut(&str)) {
    value.items().iter().for_each(|item| each_key(item, visit));
    for (key, child) in value.entries() {
        visit(key);
        each_key(child, visit);
    }
}

struct Reader<'a> {
    root: &'a Path,
    digest: Context,
    reachable: ReachableFiles,
    /// What is known so far, without the digest.
    package: Package,
}

impl Reader<'_> {
    /// A folder also holds what must not count as a new chart, such as a README or a log, so beyond Helm's own names
    /// only those count that a template can reach.
    fn read(&mut self) -> io::Result<()> {
        if !self.root.is_dir() {
            return self.file(self.root);
        }
        let (mut to_read, mut rest): (Vec<_>, Vec<_>) =
            children(self.root)?.into_iter().partition(|part| PARTS.contains(&&*self.name(part)));
        let ignored = IgnoreRules::read(self.root);
        while !to_read.is_empty() {
            to_read.iter().try_for_each(|part| self.walk(part, 0, &ignored))?;
            to_read = rest.extract_if(.., |part| self.reachable.covers(&self.name(part))).collect();
        }
        Ok(())
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(self.root).unwrap_or(path).to_string_lossy().replace('\\', "/")
    }

    fn walk(&mut self, path: &Path, depth: usize, ignored: &IgnoreRules) -> io::Result<()> {
        if ignored.matches(&self.name(path), path.is_dir()) {
            return Ok(());
        }
        if !path.is_dir() {
            // Helm reports a broken link or a pipe itself.
            return if path.is_file() { self.file(path) } else { Ok(()) };
        }
        if depth == DEPTH {
            return Err(io::Error::other("its folders are nested too deeply"));
        }
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        for child in children(path)? {
            if !is_hidden(&child) {
                self.walk(&child, depth + 1, ignored)?;
            } else if child.is_file() && !ignored.matches(&self.name(&child), false) {
                // Editors leave such files, so it is no part of the digest. But a template may pass it to `tpl`.
                self.package.uses.scan(&String::from_utf8_lossy(&std::fs::read(&child).unwrap_or_default()));
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> io::Result<()> {
        let bytes = std::fs::read(path)?;
        if is_saved_plan(&bytes) {
            return Ok(());
        }
        self.digest.update(format!("{}\0{}\0", self.name(path), bytes.len()).as_bytes());
        self.digest.update(&bytes);
        if path != self.root {
            return self.scan(self.name(path), bytes);
        }
        archive::unpack(&bytes).unwrap_or_default().into_iter().try_for_each(|(name, bytes)| self.scan(name, bytes))
    }

    fn scan(&mut self, name: String, bytes: Vec<u8>) -> io::Result<()> {
        let text = String::from_utf8_lossy(&bytes);
        // A subchart reaches only its own files, which all count.
        if !name.starts_with("charts/") {
            self.reachable.scan(&text);
        }
        if name == "Chart.yaml" {
            let chart = parse_output(&text, &name).ok().and_then(|mut output| output.documents.pop());
            self.package.version = spelling(&chart.unwrap_or_default()["version"]);
        }
        self.package.has_notes |= name == "templates/NOTES.txt";
        if may_define_kinds(&name) {
            self.package.defining_kinds.insert(name.clone(), bytes.clone());
        }
        if self.package.uses.scan_file(&name, &bytes, 0)? {
            self.package.to_rewrite.insert(name, bytes);
        }
        Ok(())
    }
}

/// In doubt it does. But schemas describe "a lookup of" things, and init containers run `nslookup`.
fn may_call_lookup(text: &str) -> bool {
    text.match_indices("lookup").any(|(at, word)| {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        let next = after.strip_prefix(' ').unwrap_or(after);
        !before.ends_with("ns") && !next.starts_with(|c: char| c.is_ascii_alphabetic())
    })
}

/// `arguments` follow the word `lookup`, which may also be prose.
fn looks_up_secret(arguments: &str) -> bool {
    let mut arguments = arguments.split_whitespace();
    let is_expression = |word: &str| word.starts_with(['$', '.', '(']);
    arguments.next().is_some_and(|version| version == "\"v1\"" || is_expression(version))
        && arguments.next().is_some_and(|kind| kind == "\"Secret\"" || is_expression(kind))
}

/// A plan that is saved in the folder must not make itself stale.
fn is_saved_plan(bytes: &[u8]) -> bool {
    bytes.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"towlinePlan\""))
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    Ok(children)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_counts_unless_it_cannot_be_a_call() {
        let calls =
            [r#"{{lookup "v1""#, "(lookup $v", "lookup .a", "lookup (print", "lookup\n `v1`", "| lookup}}", "lookup"];
        for text in calls {
            assert!(may_call_lookup(&format!("a lookup of {text}")), "{text}");
        }
        for text in ["during lookup stages", "DNS lookups", "until nslookup $host", "lookupPolicy: {}"] {
            assert!(!may_call_lookup(text), "{text}");
        }
    }

    #[test]
    fn only_files_that_a_render_may_read_make_a_new_chart() {
        let folder = tempfile::tempdir().unwrap();
        let after_writing = |name: &str, text: &str| {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
            Package::read(folder.path(), &Value::Null).unwrap()
        };
        let first = after_writing("templates/a.yaml", r#"{{ .Files.Get "sql/up.sql" }}"#);
        // Records hold this, so another way to compute it would start the upgrade hooks of every installed chart.
        assert_eq!(first.digest, "63ad3795f45d36439d9e43c84c6fee2cc271c56c2c88f1d9fae2062b02e9aa6a");
        let with_readme = after_writing("README.md", "lookup");
        assert_eq!((&with_readme.digest, with_readme.uses.lookup), (&first.digest, false));
        assert_ne!(after_writing("sql/up.sql", "select 1").digest, first.digest);
        assert!(after_writing("charts/db/templates/b.yaml", "{{ lookup }} {{ .Files.Get .Values.any }}").uses.lookup);

        let unread = after_writing("1.sql", "").digest;
        assert_eq!(after_writing("1.sql", "select 1").digest, unread);
        after_writing(".helmignore", "*.log");
        let globbed = after_writing("templates/a.yaml", r#"{{ .Files.Glob "*.sql" }}"#).digest;
        for (name, text) in [("README.md", ""), ("apply.log", ""), ("sql/plan", r#"{ "towlinePlan": 1}"#)] {
            assert_eq!(after_writing(name, text).digest, globbed, "{name}");
        }
        assert_ne!(after_writing("2.sql", "select 2").digest, globbed);
    }
}
