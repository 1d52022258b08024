//! A declaration as it is sent to one live object: without what has become others', and with what they have added.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use towline_render::{Diagnostic, Role};

use super::conflicts::is_editor;
use super::decide::{Claim, Decision, Planner};
use super::diff::show_value;
use super::{additions, blocks, one_way, placeholders};
use crate::object::{Digest, FieldPath, Key, ListKeys, Meta, Owner, is_blank, owners};
use crate::plan::read::Desired;
use crate::record::{DeclaredField, DeclaredFields};

/// A larger value is recorded as its digest, which still tells whether it has changed.
const LONGEST_RECORDED: usize = 4096;

/// One live object, and who holds which of its fields.
pub(super) struct Holders<'a> {
    pub planner: Planner<'a>,
    pub live: &'a Value,
    pub claim: &'a Claim,
    /// The managers whose fields are about to be ours.
    pub folded: BTreeSet<String>,
    fields: OnceLock<BTreeMap<FieldPath, Vec<Owner<'a>>>>,
}

impl<'a> Holders<'a> {
    pub fn new(planner: Planner<'a>, live: &'a Value, claim: &'a Claim) -> Self {
        Self { planner, live, claim, folded: planner.managers_to_fold(live, claim), fields: OnceLock::new() }
    }

    pub fn fields(&self) -> &BTreeMap<FieldPath, Vec<Owner<'a>>> {
        self.fields.get_or_init(|| {
            let mut fields: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for owner in owners(self.live) {
                owner.fields().into_iter().for_each(|path| fields.entry(path).or_default().push(owner));
            }
            fields
        })
    }

    pub fn of(&self, path: &FieldPath) -> impl Iterator<Item = Owner<'a>> {
        self.fields().get(path).into_iter().flatten().copied()
    }

    /// The owned fields beneath `outer`.
    pub fn inside(&self, outer: &FieldPath) -> impl Iterator<Item = (&FieldPath, &Vec<Owner<'a>>)> {
        let from = self.fields().range(outer.clone()..).skip_while(move |(path, _)| *path == outer);
        from.take_while(|(path, _)| path.is_within(outer))
    }

    pub fn is_ours(&self, owner: Owner<'_>) -> bool {
        owner.manager() == self.planner.desired.manager || self.folded.contains(owner.manager())
    }

    pub fn is_editor(&self, owner: Owner<'_>) -> bool {
        !self.is_ours(owner) && is_editor(self.planner.terms, owner.manager())
    }

    pub fn is_controller(&self, owner: Owner<'_>) -> bool {
        !self.is_ours(owner) && !self.is_editor(owner)
    }

    /// What the record knows of our fields, if it knows the object.
    pub fn recorded(&self) -> Option<&'a DeclaredFields> {
        self.planner.desired.item.as_ref()?.written.fields.as_ref()
    }

    pub fn record_of(&self, path: &FieldPath) -> Option<&'a DeclaredField> {
        self.recorded().filter(|fields| !fields.is_empty())?.get(&path.to_string())
    }

    /// Whether we have sent this field with another value than we declared.
    pub fn was_kept(&self, path: &FieldPath) -> bool {
        self.record_of(path).is_some_and(|field| field.kept.is_some())
    }

    /// Whether the live value is the very one that a write of ours has left in place of `declared`.
    pub fn is_still_kept(&self, path: &FieldPath, declared: &Value) -> bool {
        let live = path.get(self.live).map(|value| self.digest(value));
        self.record_of(path)
            .is_some_and(|field| live.is_some() && field.kept == live && field.declared.contains(declared))
    }

    pub fn has_kept(&self) -> bool {
        self.recorded().is_some_and(|fields| fields.values().any(|field| field.kept.is_some()))
    }

    pub fn digest(&self, value: &Value) -> Digest {
        self.planner.terms.key.digest([value])
    }

    pub fn show(&self, path: &FieldPath, object: &Value) -> String {
        show_value(self.planner, path, object)
    }
}

#[derive(Clone)]
pub(super) struct Adapted {
    /// What is planned in place of the declaration.
    pub desired: Desired,
    /// Fields that we write whoever holds them, since nothing of theirs is lost.
    pub shared: Vec<FieldPath>,
    /// Fields that are left with another value than is declared.
    pub kept: Vec<FieldPath>,
    /// Fields that go whoever holds them.
    pub dropped: Vec<FieldPath>,
    pub remarks: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Adapted {
    pub fn unchanged(desired: &Desired) -> Self {
        let (shared, kept, dropped) = Default::default();
        Self { desired: desired.clone(), shared, kept, dropped, remarks: Vec::new(), warnings: Vec::new() }
    }

    pub fn new(holders: &Holders<'_>) -> Self {
        let mut adapted = Self::unchanged(holders.planner.desired);
        // An amendment says what a field of somebody else's object is to be, and lets go of it as a whole.
        if adapted.desired.policy.role == Role::Own {
            placeholders::cede_filled(holders, &mut adapted);
            one_way::keep_known(holders, &mut adapted);
            additions::keep(holders, &mut adapted);
            additions::empty_dropped_lists(holders, &mut adapted);
            blocks::drop_removed(holders, &mut adapted);
        }
        adapted
    }

    /// Leaves a declared field to others, as a seeded one is.
    pub fn cede(&mut self, path: FieldPath) {
        let desired = &mut self.desired;
        desired.creation.get_or_insert_with(|| desired.payload.clone());
        path.remove(Arc::make_mut(&mut desired.payload));
        desired.ceded.push(path.clone());
        self.kept.push(path);
    }

    /// Sends this value in place of the declared one.
    pub fn keep(&mut self, path: &FieldPath, value: &Value) {
        let desired = &mut self.desired;
        for payload in desired.creation.iter_mut().chain([&mut desired.payload]) {
            path.set(Arc::make_mut(payload), value.clone());
        }
        self.shared.push(path.clone());
        self.kept.push(path.clone());
    }

    /// Whether the field is neither ceded, as a whole or in part, nor dealt with already.
    pub fn is_open(&self, path: &FieldPath) -> bool {
        let mut settled = self.desired.ceded.iter().chain(&self.shared).chain(&self.dropped);
        !settled.any(|other| path.is_within(other) || other.is_within(path))
    }

    pub fn report(&self, decision: &mut Decision) {
        self.remarks.iter().for_each(|remark| decision.change.remark(remark));
        decision.warnings.clone_from(&self.warnings);
        decision.kept.clone_from(&self.kept);
    }
}

impl Planner<'_> {
    /// Says of an object that needs no write what a write would have said.
    pub(super) fn report_adaptations(self, live: &Value, decision: &mut Decision) {
        let holders = Holders::new(self, live, &Claim::Ours);
        if holders.has_kept() || owners(live).any(|owner| !holders.is_ours(owner)) {
            Adapted::new(&holders).report(decision);
        }
    }
}

/// What the record needs to tell our part of a field from that of others, once `object` is as declared.
pub(crate) fn declared_fields(key: &Key, desired: &Desired, object: &Value, kept: &[FieldPath]) -> DeclaredFields {
    let (keys, payload) = (ListKeys::learn(object), &*desired.payload);
    let is_declared = |path: &FieldPath| path.get(payload).is_some_and(|value| !is_blank(value));
    let whole = keys.atomic().filter(|path| {
        path.get(payload)
            .is_some_and(|value| value.is_array() || (value.is_object() && additions::may_grow(desired, path)))
    });
    let paths = whole.cloned().chain(one_way::known_field(desired)).filter(is_declared).chain(kept.iter().cloned());
    let field = |path: FieldPath| {
        let value = path.get(payload).unwrap_or(&Value::Null);
        let is_long = value.text().is_empty() && value.to_string().len() > LONGEST_RECORDED;
        let declared = vec![if is_long { key.digest([value]).as_str().into() } else { value.clone() }];
        let kept = path.get(object).filter(|_| kept.contains(&path)).map(|value| key.digest([value]));
        (path.to_string(), DeclaredField { declared, kept })
    };
    paths.map(field).collect()
}
