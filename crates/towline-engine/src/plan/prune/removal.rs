//! What becomes of one object that is no longer declared.

use crate::cluster::{Collection, Propagation};
use crate::guard::Guard;
use crate::object::Successor;
use crate::plan::write::Seen;
use crate::record::{Item, Standing};
use crate::report::{Action, Change, Note};

#[derive(Clone)]
pub(crate) struct Removal {
    pub item: Item,
    pub fate: Fate,
    /// `None` for an object that only leaves the record.
    pub change: Option<Change>,
}

#[derive(Clone)]
pub(crate) enum Fate {
    Delete {
        collection: Collection,
        seen: Seen,
        propagation: Propagation,
    },
    /// Give up our fields on someone else's object.
    Release(Collection),
    /// Stay in the cluster, as this tool's.
    Disown(Collection, Successor),
    /// Stay in the cluster and in the record.
    Stay(Standing),
    /// It is gone, or no longer ours.
    Forget,
    /// Delete the Secret with this uid, in which Helm keeps a release that the app has taken over.
    RetireHelm(String),
}

impl Removal {
    pub fn new(item: Item, fate: Fate, action: Action) -> Self {
        let chart = item.policy.release.as_ref().map(|release| release.name.clone());
        Self { change: Some(Change { chart, ..Change::new(&item.id, item.origin.as_deref(), action) }), item, fate }
    }

    pub fn keep(item: Item, standing: Standing, Guard { reason, needs_consent }: Guard) -> Self {
        let mut removal = Self::new(item, Fate::Stay(standing), Action::Keep);
        removal
            .change
            .iter_mut()
            .for_each(|change| change.notes = vec![Note::Kept { reason: reason.clone(), needs_consent }]);
        removal
    }

    pub fn with_remark(mut self, text: Option<String>) -> Self {
        self.change.iter_mut().zip(text).for_each(|(change, text)| change.remark(text));
        self
    }

    pub fn deletes(&self) -> bool {
        matches!(self.fate, Fate::Delete { .. })
    }

    /// Its entry in the record before any write.
    pub fn pending_item(&self) -> Option<Item> {
        let (standing, unproven) = match self.fate {
            Fate::Delete { .. } | Fate::Release(_) | Fate::Disown(..) => (Standing::Retired, true),
            Fate::Stay(standing) => (standing, false),
            Fate::Forget | Fate::RetireHelm(_) => return None,
        };
        Some(Item { standing, unproven, ..self.item.clone() })
    }
}
