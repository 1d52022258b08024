//! Reads the keys of a project, and keeps account of them: one that is neither read nor remarked on is reported.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::Project;
use crate::Diagnostic;
use crate::import::{Remark, RemarkKind};

/// With its hint.
type Reason = (String, Option<String>);
/// Each by its path.
type Keys = IndexSet<Vec<String>>;

/// A key that more services have is named once for all of them.
const MOST_REPEATS: usize = 3;

#[derive(Default)]
pub(super) struct Report {
    accounted: RefCell<BTreeSet<Vec<String>>>,
    /// Keys with the same reason share a remark.
    remarks: RefCell<IndexMap<Reason, (RemarkKind, Keys)>>,
}

impl Report {
    pub fn remarks(&self) -> Vec<Remark> {
        let remark = |((reason, hint), (kind, keys)): ((String, _), (_, Keys))| {
            let keys = listed(keys);
            let message = if keys.is_empty() { reason } else { format!("{keys}: {reason}") };
            let message = message.replace(char::is_control, "\u{fffd}");
            Remark { kind, diagnostic: Diagnostic { hint, ..Diagnostic::new(message) } }
        };
        let mut remarks = Vec::from_iter(self.remarks.take().into_iter().map(remark));
        remarks.sort_by_key(|remark| remark.kind);
        remarks
    }
}

/// A place in the project, which need not exist.
#[derive(Clone)]
pub(super) struct Key<'a> {
    pub path: Vec<String>,
    /// Reading this directly does not count as a use.
    pub value: &'a Value,
    /// The value before interpolation. Null within a list.
    pub written: &'a Value,
    report: &'a Report,
}

impl<'a> Key<'a> {
    pub fn root(project: &'a Project, report: &'a Report) -> Self {
        Self { path: Vec::new(), value: &project.resolved, written: &project.written, report }
    }

    fn child(&self, name: String, value: &'a Value, written: &'a Value) -> Self {
        Self { path: [&self.path[..], &[name]].concat(), value, written, report: self.report }
    }

    pub fn get(&self, name: &str) -> Self {
        self.child(name.into(), &self.value[name], &self.written[name])
    }

    /// The entries of a map, or the items of a list. An item goes by its `target`, which the user can find in the file.
    pub fn children(&self) -> Vec<Self> {
        let item = |(index, item): (usize, &'a Value)| {
            let name = spelling(&item["target"]).or(spelling(&item["source"])).unwrap_or(index.to_string());
            self.child(format!("[{name}]"), item, &Value::Null)
        };
        match self.value {
            Value::Object(map) => map.keys().map(|name| self.get(name)).collect(),
            Value::Array(items) => items.iter().enumerate().map(item).collect(),
            _ => Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    pub fn exists(&self) -> bool {
        !self.value.is_null()
    }

    /// Counts the key, and all below it, as used.
    pub fn accept(&self) {
        self.report.accounted.borrow_mut().insert(self.path.clone());
    }

    pub fn is_accounted_for(&self) -> bool {
        self.report.accounted.borrow().contains(&self.path)
    }

    pub fn is_partly_accounted_for(&self) -> bool {
        let accounted = self.report.accounted.borrow();
        accounted.range(self.path.clone()..).next().is_some_and(|path| path.starts_with(&self.path))
    }

    /// The value as `read` understands it. If it does not, the key stays unused.
    pub fn read<T>(&self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        read(&spelling(self.value)?).inspect(|_| self.accept())
    }

    pub fn text(&self) -> Option<String> {
        self.read(|text| Some(text.into()))
    }

    pub fn number(&self) -> Option<u64> {
        self.read(|text| text.parse().ok())
    }

    pub fn is_true(&self) -> bool {
        self.read(|text| text.parse().ok()).unwrap_or(false)
    }

    pub fn texts(&self) -> Vec<String> {
        self.children().iter().filter_map(Self::text).collect()
    }

    fn remark(&self, kind: RemarkKind, reason: &str, hint: Option<&str>) {
        let mut remarks = self.report.remarks.borrow_mut();
        let entry = remarks.entry((reason.into(), hint.map(Into::into))).or_insert((kind, IndexSet::new()));
        entry.1.insert(self.path.clone());
    }

    pub fn note(&self, reason: &str) {
        self.remark(RemarkKind::Note, reason, None);
    }

    pub fn to_do(&self, reason: &str, hint: &str) {
        self.remark(RemarkKind::ToDo, reason, Some(hint));
    }

    pub fn leave_out(&self, reason: &str) {
        self.accept();
        self.remark(RemarkKind::LeftOut, reason, None);
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&dotted(&self.path))
    }
}

fn dotted(path: &[String]) -> String {
    let parts =
        path.iter().enumerate().map(|(index, name)| [if index == 0 || name.starts_with('[') { "" } else { "." }, name]);
    parts.flatten().collect()
}

/// Such as `volumes.old, services.{a, b, c, d}.logging`.
fn listed(paths: Keys) -> String {
    let mut groups = IndexMap::<Vec<String>, Vec<String>>::new();
    for mut path in paths {
        let name = path.get_mut(1).map(std::mem::take);
        groups.entry(path).or_default().push(name.unwrap_or_default());
    }
    let spell = |(mut path, names): (Vec<String>, Vec<String>)| {
        let names = if names.len() > MOST_REPEATS { vec![format!("{{{}}}", names.join(", "))] } else { names };
        names.into_iter().map(move |name| {
            path.iter_mut().skip(1).take(1).for_each(|slot| slot.clone_from(&name));
            dotted(&path)
        })
    };
    Vec::from_iter(groups.into_iter().flat_map(spell)).join(", ")
}

/// A resolved scalar as text. Compose doubles each `$` in what it prints, so that it can read that again.
pub(super) fn spelling(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.replace("$$", "$")),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
