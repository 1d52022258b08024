//! Whose a live object is. Every write and every delete asks here.

use serde_json::Value;
use towline_render::Role;

use super::item::Item;
use crate::object::{AppId, CREATED_FOR, Meta, kinds};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// It carries the app's labels, or is the home namespace that Towline made for it.
    Ours,
    /// A StatefulSet's claim that the record lists in order to delete it. Those never carry labels.
    ReplicaClaim,
    /// The very object that we wrote, whose labels a hand edit has removed. It may be written, and not deleted.
    Unlabelled,
    OtherApp(AppId),
    Nobody,
}

impl Ownership {
    /// `item` is what the record knows under the object's name.
    pub fn of(app: &AppId, item: Option<&Item>, live: &Value) -> Self {
        let is_recorded =
            |item: &&Item| item.policy.role == Role::Own && item.written.uid.as_deref() == Some(live.uid());
        let is_home = live["kind"] == kinds::NAMESPACE.1 && live.name() == app.namespace;
        match (AppId::of(live), item.filter(is_recorded)) {
            (Some(owner), _) if owner == *app => Self::Ours,
            (Some(owner), _) => Self::OtherApp(owner),
            _ if is_home && live.annotation(CREATED_FOR) == Some(&app.name) => Self::Ours,
            (_, Some(item)) if item.id.group_kind() == kinds::CLAIM && item.written.managers.is_empty() => {
                Self::ReplicaClaim
            }
            (_, Some(_)) => Self::Unlabelled,
            (_, None) => Self::Nobody,
        }
    }

    pub fn allows_deletion(&self) -> bool {
        matches!(self, Self::Ours | Self::ReplicaClaim)
    }
}
