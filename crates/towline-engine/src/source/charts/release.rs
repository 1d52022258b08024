//! What a chart is told of its release: whether it is an upgrade, and which revision.

use serde_json::{Value, json};
use towline_render::{ChartRequest, Release};

use super::helm_record::HelmRecord;
use super::package::Package;
use crate::cluster::Api;
use crate::object::{Key, Meta, release_of};
use crate::record::{Baseline, Item, Standing};
use crate::report::Error;

/// Also says whether the cluster already has what these very inputs render to, from us or from Helm.
pub(super) async fn release(
    cluster: Option<(&Api, &Baseline)>,
    request: &ChartRequest,
    package: &Package,
) -> Result<(Release, bool), Error> {
    let inputs = json!([package.digest, request.values.expose(), request.release, request.namespace]);
    let digest = |key: &Key| key.digest([&inputs]).as_str().to_owned();
    let mut release = Release::default();
    (release.name, release.namespace) = (request.release.clone(), request.namespace.clone());
    // Before the first revision there is no key.
    release.inputs = digest(&Key::public());
    let Some((api, baseline)) = cluster else { return Ok((release, false)) };
    let record = baseline.record();
    let items = record.into_iter().flat_map(|record| &record.inventory);
    let id = Some((release.namespace.clone(), release.name.clone()));
    let items = items.filter(|item| release_of(&item.policy) == id);
    let newest = items.clone().filter_map(|item| Some(item.policy.release.as_ref()?.revision)).max().unwrap_or(1);
    let items: Vec<_> = items.filter(|item| item.standing != Standing::Kept).collect();
    if let Some(record) = record {
        let keyed = digest(&record.key);
        // What an older render has left behind says nothing about the present one.
        let is_current =
            |item: &&&Item| item.standing == Standing::Declared && (item.policy.hook.is_none() || item.hook.is_some());
        let mut earlier = items.iter().filter(is_current).filter_map(|item| item.policy.release.as_ref());
        // An install is rendered as one for as long as its inputs stay, or it would not plan clean.
        if let Some(same) = earlier.find(|earlier| [&keyed, &release.inputs].contains(&&earlier.inputs)) {
            let has_ended_well = record.current().is_some_and(|current| current.result.is_success());
            return Ok((same.clone(), has_ended_well && items.iter().all(|item| !item.unproven)));
        }
        release.inputs = keyed;
    }
    if !items.is_empty() {
        release.is_upgrade = items.iter().any(|item| item.written.uid.is_some() && item.follows_chart());
        release.revision = newest.saturating_add(1);
        return Ok((release, false));
    }
    let helms = HelmRecord::find(api, &release.namespace, &release.name).await?;
    let Some(revision) = helms.revision() else { return Ok((release, false)) };
    // A takeover alone must not run the Jobs or roll the pods that are named after the revision.
    let has_changed = package.uses.revision && !is_same(&helms.read_newest(api).await?, request, package);
    (release.is_upgrade, release.revision) = (true, revision.saturating_add(has_changed.into()));
    Ok((release, true))
}

/// Whether Helm has delivered this version of the chart with these values.
fn is_same(helms: &Value, request: &ChartRequest, package: &Package) -> bool {
    let values = if helms["config"].is_null() { &json!({}) } else { &helms["config"] };
    helms["info"]["status"] == "deployed"
        && helms["chart"]["metadata"]["version"].text() == package.version
        && values == request.values.expose()
}
