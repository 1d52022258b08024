//! A plan's changes as the entries that a person reads: by chart, with objects that change alike folded into one.

use std::collections::BTreeMap;

use towline_engine::{Action, Change, Note};

use super::{Ui, counted};

const FEWEST_FOLDED: usize = 3;
const MOST_NAMED: usize = 8;
const LONGEST_LINE: usize = 200;

/// One object, or several that have something in common.
pub struct Entry<'a> {
    pub changes: Vec<&'a Change>,
    pub notes: Vec<&'a Note>,
    /// Changes in words, which stand for a part of the diff.
    pub lines: Vec<String>,
    pub diff: &'a str,
    /// How many of the objects have an entry of their own too.
    with_more: usize,
}

/// How many lines of a diff are shown.
#[derive(Clone, Copy)]
pub struct Room {
    pub new: usize,
    pub changed: usize,
    /// For what a review is about: images, workloads, rights and traffic.
    pub important: usize,
    /// The unchanged lines around a change are among them.
    pub has_context: bool,
}

impl Room {
    pub const ALL: Self = Self { new: usize::MAX, changed: usize::MAX, important: usize::MAX, has_context: true };
    pub const NONE: Self = Self { new: 0, changed: 0, important: 0, has_context: false };

    /// From most to least, each giving up what matters least.
    pub fn steps() -> impl Iterator<Item = Self> {
        let with_context = [80, 20, 0].map(|new| Self { new, ..Self::ALL });
        let without =
            [usize::MAX, 60, 30, 15, 8, 0].map(|changed| Self { changed, important: usize::MAX, ..Self::NONE });
        with_context.into_iter().chain(without)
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
        // The start of a list's item stays, since it names the variable or the port that changes.
        let following = self.diff.lines().skip(1).chain([""]);
        let is_shown = |(line, next): &(&str, &str)| {
            room.has_context
                || !line.starts_with(' ')
                || (line.trim_start().starts_with("- name:") && next.starts_with(['+', '-']))
        };
        let mut lines = Vec::from_iter(self.diff.lines().zip(following).filter(is_shown).map(|(line, _)| line));
        let has_image = || self.diff.lines().any(|line| line.starts_with('+') && line.contains(" image: "));
        let is_important = IMPORTANT.iter().any(|end| self.first().object.kind.ends_with(end)) || has_image();
        let limit = match self.is_new() {
            true => room.new,
            false if is_important => room.important,
            false => room.changed,
        };
        let hidden = lines.len().saturating_sub(limit);
        lines.truncate(limit);
        (lines, hidden)
    }
}

impl Ui {
    pub fn entries<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Vec<Entry<'a>> {
        let is_notable = |note: &Note| {
            self.verbose() || matches!(note, Note::HandAdded { .. } | Note::Autoscaled { .. } | Note::Remark { .. })
        };
        let changes =
            changes.into_iter().filter(|one| one.action != Action::Unchanged || one.notes.iter().any(is_notable));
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
            (count, more) if more == count => format!("{}, each with more below", counted(count, "object")),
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
            _ => kinds.into_iter().map(|(kind, count)| format!("{count}×{kind}")).collect(),
        };
        Some(names.join(", "))
    }

    /// Cuts long lines, each where it begins to differ from the line that it replaces or is replaced by.
    pub fn shortened(&self, lines: &[&str]) -> Vec<String> {
        let shorten = |(index, line): (usize, &&str)| {
            if self.verbose() || line.chars().count() <= LONGEST_LINE {
                return (*line).to_owned();
            }
            let nearby = lines.iter().skip(index.saturating_sub(10)).take(21);
            let others = nearby.filter(|other| {
                matches!((line.get(..1), other.get(..1)), (Some("-"), Some("+")) | (Some("+"), Some("-")))
            });
            let in_common =
                |other: &&str| line.chars().zip(other.chars()).skip(1).take_while(|(one, other)| one == other).count();
            let nearest = others.copied().max_by_key(in_common);
            let common = nearest.map_or(0, |other| in_common(&other));
            let skipped = common.saturating_sub(LONGEST_LINE / 4);
            let (mut characters, start) = (line.chars(), if skipped > 0 { "…" } else { "" });
            let sign = characters.next().unwrap_or(' ');
            let shown = String::from_iter(characters.by_ref().skip(skipped).take(LONGEST_LINE / 2));
            let end = match String::from_iter(characters) {
                rest if rest.is_empty() => "",
                rest if nearest.is_some_and(|other| !other.ends_with(&rest)) => "… (more differs; -v shows all)",
                _ => "… (-v shows all)",
            };
            format!("{sign}{start}{shown}{end}")
        };
        lines.iter().enumerate().map(shorten).collect()
    }
}

/// The lines of an object that others may have too.
fn common_lines(change: &Change) -> Vec<String> {
    let shared = change.brief.iter().flat_map(|brief| brief.shared.clone());
    let notes = change.notes.iter().filter(|note| matches!(note, Note::Adopted { .. } | Note::Unchecked { .. }));
    let has_any = change.brief.as_ref().is_some_and(|brief| !brief.shared.is_empty());
    notes.filter(|_| has_any).map(Note::to_string).chain(shared).collect()
}

/// Lines that the same objects of a chart have go into one entry, ahead of the rest. An object with nothing more gets no other.
fn fold_shared_lines<'a>(changes: impl Iterator<Item = &'a Change>) -> Vec<Entry<'a>> {
    let (changes, mut members) = (Vec::from_iter(changes), BTreeMap::<_, Vec<usize>>::new());
    for (index, change) in changes.iter().enumerate() {
        common_lines(change).into_iter().for_each(|line| members.entry((&change.chart, line)).or_default().push(index));
    }
    members.retain(|_, members| members.len() > 1);
    let rest = |change: &&'a Change| {
        let mut entry = Entry::of(change);
        let Some(brief) = &change.brief else { return Some(entry) };
        let is_folded = |line: String| members.contains_key(&(&change.chart, line));
        entry.notes.retain(|note| brief.shared.is_empty() || !is_folded(note.to_string()));
        entry.lines =
            brief.shared.iter().filter(|line| !is_folded((*line).clone())).chain(&brief.schemas).cloned().collect();
        entry.diff = &brief.diff;
        let is_empty = entry.notes.is_empty() && entry.lines.is_empty() && entry.diff.is_empty();
        (brief.shared.is_empty() || !is_empty).then_some(entry)
    };
    let (rests, mut groups) = (Vec::from_iter(changes.iter().map(rest)), BTreeMap::<_, Vec<String>>::new());
    members.iter().for_each(|((_, line), members)| groups.entry(members).or_default().push(line.clone()));
    let mut entries = Vec::from_iter(groups.into_iter().map(|(members, lines)| Entry {
        changes: members.iter().map(|index| changes[*index]).collect(),
        notes: Vec::new(),
        lines,
        diff: "",
        with_more: members.iter().filter(|index| rests[**index].is_some()).count(),
    }));
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.changes.len()));
    entries.into_iter().chain(rests.into_iter().flatten()).collect()
}

/// Updates with the same diff are shown by the first of them. Its unchanged lines count, since they say what is changed. Hidden values
/// only look alike.
fn fold_equal_diffs(entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (index, entry) in entries.iter().enumerate() {
        let first = entry.first();
        if first.action == Action::Update && entry.diff.starts_with('@') && !entry.diff.contains("(hidden") {
            let notes = Vec::from_iter(entry.notes.iter().map(ToString::to_string));
            groups
                .entry((&first.chart, &first.object.kind, entry.diff, entry.lines.clone(), notes))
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
