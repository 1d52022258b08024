//! The key `<<`, which gives a map the keys that it lacks.

use indexmap::IndexMap;

use super::{Kind, Node};

impl Node {
    /// Resolves every `<<` that [`read_unmerged`](super::read_unmerged) has left.
    pub fn merge_keys(&mut self) {
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().for_each(Self::merge_keys),
            Kind::Map(map) => {
                map.values_mut().for_each(Self::merge_keys);
                if map.get("<<").is_some_and(Self::is_mergeable)
                    && let Some(value) = map.shift_remove("<<")
                {
                    value.merge_into(map);
                }
            }
            _ => {}
        }
    }

    pub(super) fn is_mergeable(&self) -> bool {
        self.as_map().is_some() || self.as_list().is_some_and(|items| items.iter().all(Self::is_mergeable))
    }

    pub(super) fn merge_into(self, map: &mut IndexMap<String, Node>) {
        match self.kind {
            Kind::Map(other) => other.into_iter().for_each(|(key, node)| _ = map.entry(key).or_insert(node)),
            Kind::List(items) => items.into_iter().for_each(|item| item.merge_into(map)),
            _ => {}
        }
    }
}
