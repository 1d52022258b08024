//! A plan's changes as the entries that a person reads: by chart, with objects that change alike folded into one.

use std::collections::BTreeMap;

use towline_engine::{Action, Change, Note, Plan};

use super::{Ui, counted};

const FEWEST_FOLDED: usize = 3;
const MOST_NAMED: usize = 8;
const LONGEST_LINE: usize = 200;

/// One object, or several that have something in common.
pub struct Entry<'a> {
    pub changes: Vec<&'a Change>,
    pub notes: Vec<&'a Note>,
    /// Changes in words, which stand for a part of the diff.
    pub lines: Vec<&'a str>,
    pub diff: &'a str,
    /// How many of the objects have an entry of their own too.
    with_more: usize,
}

/// How many lines of a diff are shown.
#[derive(Clone, Copy)]
pub struct Room {
    pub new: usize,
    pub changed: usize,
    /// For what a review is about: workloads, rights and traffic.
    pub important: usize,
}

impl Room {
    pub const ALL: Self = Self { new: usize::MAX, changed: usize::MAX, important: usize::MAX };
    pub const NONE: Self = Self { new: 0, changed: 0, important: 0 };

    /// From most to least, each giving up what matters least.
    pub fn steps() -> impl Iterator<Item = Self> {
        let all = usize::MAX;
        let limits = [(80, all), (20, all), (0, all), (0, 60), (0, 30), (0, 15), (0, 8), (0, 0)];
        limits.into_iter().map(move |(new, changed)| Self { new, changed, important: all })
    }
}

impl<'a> Entry<'a> {
    fn of(change: &'a Change) -> Self {
        Self {
            changes: vec![change],
            notes: change.notes.iter().collect(),
            lines: Vec::new(),
            diff: &change.diff,
            with_more: 0,
        }
    }

    pub fn first(&self) -> &'a Change {
        self.changes[0]
    }

    pub fn is_new(&self) -> bool {
        self.first().action == Action::Create || self.diff.starts_with('+')
    }

    /// The lines that fit, and the number of those that do not.
    pub fn diff_within(&self, room: Room) -> (Vec<&'a str>, usize) {
        const IMPORTANT: [&str; 10] =
            ["Deployment", "Set", "Rollout", "Job", "Role", "Binding", "Policy", "Service", "Ingress", "Route"];
        let limit = match self.is_new() {
            true => room.new,
            false if IMPORTANT.iter().any(|end| self.first().object.kind.ends_with(end)) => room.important,
            false => room.changed,
        };
        (self.diff.lines().take(limit).collect(), self.diff.lines().count().saturating_sub(limit))
    }
}

impl Ui {
    pub fn entries<'a>(&self, plan: &'a Plan) -> Vec<Entry<'a>> {
        let is_notable = |note: &Note| {
            self.verbose() || matches!(note, Note::HandAdded { .. } | Note::Autoscaled { .. } | Note::Remark { .. })
        };
        let changes = plan.changes().filter(|one| one.action != Action::Unchanged || one.notes.iter().any(is_notable));
        let mut entries = match self.verbose() {
            true => changes.map(Entry::of).collect(),
            false => fold_equal_diffs(fold_shared_lines(changes)),
        };
        entries.sort_by_key(|entry| &entry.first().chart);
        entries
    }

    pub fn title(&self, entry: &Entry<'_>) -> String {
        match (entry.changes.len(), entry.with_more) {
            (1, _) => self.name(&entry.first().object),
            (count, 0) => counted(count, "object"),
            (count, more) => format!("{}, {more} of them with more below", counted(count, "object")),
        }
    }

    /// Which objects an entry of several is about. Those that share only labels are counted by kind if they are many.
    pub fn members(&self, entry: &Entry<'_>) -> Option<String> {
        let mut kinds = BTreeMap::<_, usize>::new();
        entry.changes.iter().for_each(|change| *kinds.entry(&change.object.kind).or_default() += 1);
        let names: Vec<_> = match entry.changes.len() {
            1 => return None,
            count if count <= MOST_NAMED || !entry.diff.is_empty() => {
                entry.changes.iter().map(|one| self.name(&one.object)).collect()
            }
            _ => kinds.into_iter().map(|(kind, count)| format!("{kind} ({count})")).collect(),
        };
        Some(names.join(", "))
    }

    /// Cuts long lines, each where it begins to differ from the line that it replaces or is replaced by.
    pub fn shortened(&self, lines: &[&str]) -> Vec<String> {
        let shorten = |(index, line): (usize, &&str)| {
            if self.verbose() || line.chars().count() <= LONGEST_LINE {
                return (*line).to_owned();
            }
            let other =
                if line.starts_with('-') { lines.get(index + 1) } else { index.checked_sub(1).map(|at| &lines[at]) };
            let other = other
                .filter(|other| !line.starts_with(' ') && other.starts_with(['+', '-']) && other[..1] != line[..1]);
            let common = other.map_or(0, |other| {
                line.chars().zip(other.chars()).skip(1).take_while(|(one, other)| one == other).count()
            });
            let skipped = common.saturating_sub(LONGEST_LINE / 4);
            let (mut characters, start) = (line.chars(), if skipped > 0 { "…" } else { "" });
            let sign = characters.next().unwrap_or(' ');
            let shown = String::from_iter(characters.by_ref().skip(skipped).take(LONGEST_LINE / 2));
            format!("{sign}{start}{shown}{}", if characters.next().is_some() { "… (-v shows all)" } else { "" })
        };
        lines.iter().enumerate().map(shorten).collect()
    }
}

/// What objects share goes into an entry ahead of the rest, and an object that has nothing more gets no other.
fn fold_shared_lines<'a>(changes: impl Iterator<Item = &'a Change>) -> Vec<Entry<'a>> {
    let changes = Vec::from_iter(changes);
    let key = |change: &'a Change| {
        let shared = &change.brief.as_ref().filter(|brief| !brief.shared.is_empty())?.shared;
        Some((&change.chart, shared, Vec::from_iter(change.notes.iter().map(Note::to_string))))
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    changes
        .iter()
        .filter_map(|change| Some((key(change)?, *change)))
        .for_each(|(key, one)| groups.entry(key).or_default().push(one));
    groups.retain(|_, members| members.len() > 1);
    let has_more =
        |change: &Change| change.brief.as_ref().is_some_and(|one| !one.diff.is_empty() || !one.schemas.is_empty());
    let mut entries = Vec::from_iter(groups.iter().map(|((_, shared, _), members)| Entry {
        lines: shared.iter().map(String::as_str).collect(),
        diff: "",
        with_more: members.iter().filter(|change| has_more(change)).count(),
        changes: members.clone(),
        ..Entry::of(members[0])
    }));
    for change in changes {
        let mut entry = Entry::of(change);
        if let Some(brief) = &change.brief {
            let is_folded = key(change).is_some_and(|key| groups.contains_key(&key));
            if is_folded && !has_more(change) {
                continue;
            }
            entry.notes.retain(|_| !is_folded);
            entry.lines =
                brief.shared.iter().filter(|_| !is_folded).chain(&brief.schemas).map(String::as_str).collect();
            entry.diff = &brief.diff;
        }
        entries.push(entry);
    }
    entries
}

/// Updates that add and remove the same lines in the same places are shown by the first of them. Hidden values
/// only look alike.
fn fold_equal_diffs(entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (index, entry) in entries.iter().enumerate() {
        let first = entry.first();
        if first.action == Action::Update && entry.diff.starts_with('@') && !entry.diff.contains("(hidden") {
            let edits = Vec::from_iter(entry.diff.lines().filter(|line| !line.starts_with(' ')));
            let notes = Vec::from_iter(entry.notes.iter().map(ToString::to_string));
            groups
                .entry((&first.chart, &first.object.kind, edits, entry.lines.clone(), notes))
                .or_default()
                .push(index);
        }
    }
    let groups = Vec::from_iter(groups.into_values().filter(|members| members.len() >= FEWEST_FOLDED));
    let mut entries = Vec::from_iter(entries.into_iter().map(Some));
    for members in groups {
        let others =
            Vec::from_iter(members[1..].iter().filter_map(|index| entries[*index].take()).map(|one| one.first()));
        entries[members[0]].iter_mut().for_each(|entry| entry.changes.extend(&others));
    }
    entries.into_iter().flatten().collect()
}
