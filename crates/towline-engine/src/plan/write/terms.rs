//! What all objects of one plan are decided under.

use std::collections::{BTreeMap, BTreeSet};

use towline_render::{ObjectId, Settings};

use super::versions::Served;
use crate::cluster::Listed;
use crate::object::{AppId, Key};
use crate::plan::intent::PlanOptions;
use crate::plan::read::{Desired, Home, Input, Live};
use crate::plan::rules::Rules;

pub(crate) struct Terms {
    pub app: AppId,
    pub key: Key,
    pub rules: Rules,
    pub settings: Settings,
    pub options: PlanOptions,
    /// Declared objects that do not exist yet, and the home namespace if it does not.
    pub arriving: BTreeSet<ObjectId>,
    /// By the uid of an owner, one of the app's objects that stays and has no other.
    pub dependents: BTreeMap<String, ObjectId>,
    pub served: Served,
}

impl Terms {
    /// `hooks` are created by the run as well, and `deleted` is what it prunes.
    pub fn new<'a>(
        input: &Input<'_>,
        live: &Live,
        declared: &'a [Desired],
        hooks: impl Iterator<Item = &'a ObjectId>,
        deleted: &BTreeSet<ObjectId>,
    ) -> Self {
        let absent =
            declared.iter().map(|one| &one.id).filter(|id| live.objects.get(id).is_none_or(Listed::is_terminating));
        let home = (live.home != Home::Present).then(|| input.app().home());
        let staying = live.objects.iter().filter(|(id, _)| !deleted.contains(id));
        let owned = staying.filter_map(|(id, object)| Some((<[String; 1]>::try_from(object.owner_uids()).ok()?, id)));
        Self {
            app: input.app().clone(),
            key: input.base.key.clone(),
            rules: input.rules.clone(),
            settings: input.bundle.settings.clone(),
            options: input.options.clone(),
            arriving: absent.chain(hooks).cloned().chain(home).collect(),
            // Sorted, so that one plan names the same object as the next.
            dependents: BTreeSet::from_iter(owned).into_iter().map(|([owner], id)| (owner, id.clone())).collect(),
            served: Served::new(&input.baseline.discovery, declared),
        }
    }
}
