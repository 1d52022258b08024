//! Every reason not to delete an object. Prunes, replacements, hooks and deletes without a record all ask here.

mod cascade;
mod consent;
mod definitions;
mod replica_claims;
mod survivors;
mod tenants;

use serde_json::Value;
use towline_render::{ObjectId, Policy};

use self::cascade::Cascade;
pub use self::consent::Consent;
pub(crate) use self::definitions::lost_by_narrowing;
pub(crate) use self::replica_claims::{claims_of, lost_by_scaling};
pub(crate) use self::survivors::{Related, for_survivors};
use self::tenants::held_for_others;
use crate::cluster::Api;
use crate::object::{AppId, Meta, kinds};
use crate::report::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Guard {
    pub reason: String,
    /// Allowing data loss lifts it.
    pub needs_consent: bool,
}

impl Guard {
    pub fn firm(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), needs_consent: false }
    }

    pub fn owner_of(dependent: &ObjectId) -> Self {
        Self::firm(format!("{dependent} would be deleted with it, unless its owner reference is removed"))
    }

    fn liftable(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), needs_consent: true }
    }
}

fn is_marked_keep(live: &Value) -> bool {
    live.annotation("towline/keep") == Some("true")
        || live.annotation("helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

pub(crate) fn marked_keep(policy: &Policy, live: &Value) -> Option<Guard> {
    (policy.keep || is_marked_keep(live)).then(|| Guard::firm("it is marked to be kept"))
}

/// What can be told from the object alone.
fn own_data(id: &ObjectId, live: &Value) -> Option<Guard> {
    let deletes_claims = live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        && !live["spec"]["volumeClaimTemplates"].items().is_empty();
    match id.group_kind() {
        kinds::NAMESPACE => Some(Guard::liftable("everything in it would be deleted")),
        kinds::CRD => Some(Guard::liftable("every object of its kind would be deleted")),
        kinds::STATEFUL_SET if deletes_claims => Some(Guard::liftable("its claims would be deleted with it")),
        _ => kinds::holds_data(id).then(|| Guard::liftable("its data would be lost")),
    }
}

/// Every reason why `app` may not delete the object for good.
pub(crate) async fn against_deletion(
    api: &Api,
    app: Option<&AppId>,
    id: &ObjectId,
    policy: &Policy,
    live: &Value,
    consent: &Consent,
) -> Result<Option<Guard>> {
    match against_loss(api, id, policy, live, consent).await? {
        None => held_for_others(api, app, id, live).await,
        guard => Ok(guard),
    }
}

/// The keep mark, and data that would be lost with the object or with what it owns.
pub(crate) async fn against_loss(
    api: &Api,
    id: &ObjectId,
    policy: &Policy,
    live: &Value,
    consent: &Consent,
) -> Result<Option<Guard>> {
    if let Some(guard) = marked_keep(policy, live) {
        return Ok(Some(guard));
    }
    if consent.covers(id) {
        return Ok(None);
    }
    if kinds::is_built_in(&id.group) {
        return Ok(own_data(id, live));
    }
    let reason = match cascade::trace(api, id, live.uid()).await {
        Ok(Cascade::Harmless) => return Ok(None),
        Ok(Cascade::Takes(data)) => format!("{data} would be deleted with it"),
        Ok(Cascade::Unknown(kind)) => format!("it may own claims through a {kind}, and those cannot be listed"),
        Err(error) if error.is_forbidden() => format!("it may own claims, and this account cannot {}", error.request),
        Err(error) => return Err(error),
    };
    Ok(Some(Guard::liftable(reason)))
}

/// Whether a guard can arise while the object itself stays as it is.
pub(crate) fn depends_on_others(id: &ObjectId) -> bool {
    kinds::is_container(id) || !kinds::is_built_in(&id.group)
}

/// Whether deleting `container` deletes `object` too.
pub(crate) fn contains(container: (&ObjectId, &Value), object: &ObjectId) -> bool {
    match container.0.group_kind() {
        kinds::NAMESPACE => object.namespace.as_ref() == Some(&container.0.name),
        kinds::CRD => object.group_kind() == kinds::defined_kind(container.1),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_holds_data_needs_consent() {
        let cascading = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}, "volumeClaimTemplates": [{}]}});
        let rows = [
            (kinds::CLAIM, json!({}), true),
            (kinds::VOLUME, json!({}), true),
            (kinds::NAMESPACE, json!({}), true),
            (kinds::CRD, json!({}), true),
            (kinds::STATEFUL_SET, cascading, true),
            (kinds::STATEFUL_SET, json!({"spec": {"volumeClaimTemplates": [{}]}}), false),
            (kinds::DEPLOYMENT, json!({}), false),
        ];
        for ((group, kind), live, is_guarded) in rows {
            let guard = own_data(&ObjectId::new(group, kind, None, "x"), &live);
            assert_eq!(guard.is_some_and(|guard| guard.needs_consent), is_guarded, "{kind}");
        }
    }
}
