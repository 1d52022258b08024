//! The payloads of a canary's own objects, and whether the server would take them.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use towline_render::{Diagnostic, ObjectId};

use super::Planned;
use super::traffic::{GRANT, Neighbours};
use super::workloads::policy_selects;
use crate::canary::{Site, copy_id, copy_of};
use crate::cluster::{Collection, Commit, Expect};
use crate::object::{CANARY_TRACK, Meta, TRACK_LABEL, kinds};
use crate::record::{CanaryRecord, Copied, Footprint};
use crate::report::{Blocker, Error, Obstacle};

/// These tell a gateway how to reach the pods. Others would give the copy a DNS name or a load balancer.
const SERVICE_ANNOTATIONS: [&str; 6] = [
    "traefik.",
    "projectcontour.io/",
    "konghq.com/",
    "cloud.google.com/app-protocols",
    "config.linkerd.io/",
    "haproxy.org/",
];

pub(super) fn copied(original: &ObjectId, Collection { resource, .. }: &Collection) -> Copied {
    let (api_version, plural) = (resource.api_version(), resource.plural.clone());
    Copied { id: copy_id(original), api_version, plural, original: original.clone() }
}

/// Of all copies but those of Jobs, which are made when their turn comes.
pub(super) fn payloads(
    planned: Planned<'_>,
    footprint: &Footprint,
    neighbours: &Neighbours<'_>,
) -> Vec<(Collection, Value)> {
    let app = planned.input.app();
    let originals = footprint.copies.iter().map(|copy| &copy.original);
    let deployments = originals.filter(|id| id.group_kind() == kinds::DEPLOYMENT).filter_map(|id| planned.result(id));
    let deployments = Vec::from_iter(deployments);
    let is_descriptive = |label: &str| label.starts_with("app.kubernetes.io/");
    let payload = |Copied { original: id, api_version, .. }: &Copied| {
        let mut copy;
        match id.group_kind() {
            kinds::JOB => return None,
            kinds::DEPLOYMENT => {
                let result = planned.result(id)?;
                copy = copy_of(app, id, &result, |_| true);
                take(
                    &mut copy["spec"],
                    &result["spec"],
                    &["selector", "template", "minReadySeconds", "progressDeadlineSeconds"],
                );
                copy.put(&["spec", "selector", "matchLabels", TRACK_LABEL], CANARY_TRACK);
                copy.put(&["spec", "template", "metadata", "labels", TRACK_LABEL], CANARY_TRACK);
                // A restart of stable must not replace the canary's pods, and with them the evidence against it.
                for restart in ["towline/restarted-at", "kubectl.kubernetes.io/restartedAt"] {
                    copy.pluck(&["spec", "template", "metadata", "annotations", restart]);
                }
                kinds::redirect_config(&mut copy, |config| Some(footprint.copy_of(config)?.name.clone()));
            }
            kinds::CONFIG_MAP | kinds::SECRET => {
                let result = planned.result(id)?;
                copy = copy_of(app, id, &result, is_descriptive);
                take(&mut copy, &result, &["data", "binaryData", "type"]);
            }
            kinds::NETWORK_POLICY => {
                let result = planned.result(id)?;
                copy = copy_of(app, id, &result, is_descriptive);
                take(&mut copy, &result, &["spec"]);
                let mut stables = footprint.copies.iter().filter(|copy| copy.id.group_kind() == kinds::DEPLOYMENT);
                if stables
                    .any(|copy| planned.live(&copy.original).is_some_and(|stable| policy_selects(&result, &stable)))
                {
                    copy.put(&["spec", "podSelector", "matchLabels", TRACK_LABEL], CANARY_TRACK);
                }
            }
            kinds::SERVICE => {
                let live = &neighbours.get(id)?.live;
                // A monitor that finds Services by their labels must see each pod once.
                copy = copy_of(app, id, live, |_| footprint.alters(id));
                copy.put(&["spec"], service_spec(planned, id, live, &Vec::from_iter(&deployments))?);
                let annotations = live["metadata"]["annotations"].entries();
                for (key, value) in
                    annotations.filter(|(key, _)| SERVICE_ANNOTATIONS.iter().any(|start| key.starts_with(start)))
                {
                    copy.put(&["metadata", "annotations", key], value.clone());
                }
            }
            (kinds::GATEWAY_API, GRANT) => {
                let namespaces = BTreeSet::from_iter(footprint.routes.iter().map(|route| &route.id.namespace));
                let from = |namespace| json!({"group": id.group, "kind": kinds::HTTP_ROUTE.1, "namespace": namespace});
                let to = json!({"group": "", "kind": kinds::SERVICE.1, "name": copy_id(id).name});
                copy = copy_of(app, id, &json!({"apiVersion": api_version, "kind": GRANT}), is_descriptive);
                copy.put(&["spec"], json!({"from": Value::from_iter(namespaces.into_iter().map(from)), "to": [to]}));
            }
            _ => {
                let policy = neighbours.get(id)?;
                let targets =
                    policy.targets().filter(|(service, _)| footprint.alters(service)).map(|(service, target)| {
                        let mut target = target.clone();
                        target.put(&["name"], copy_id(&service).name);
                        target
                    });
                let targets = Vec::from_iter(targets);
                copy = copy_of(app, id, &policy.live, is_descriptive);
                take(&mut copy, &policy.live, &["spec"]);
                match copy.pluck(&["spec", "targetRefs"]) {
                    Some(_) => copy.put(&["spec", "targetRefs"], targets),
                    None => copy.put(&["spec", "targetRef"], targets.first()?.clone()),
                }
            }
        }
        Some(copy)
    };
    footprint.copies.iter().filter_map(|copy| Some((copy.collection(), payload(copy)?))).collect()
}

fn take(copy: &mut Value, original: &Value, keys: &[&str]) {
    keys.iter().filter(|key| !original[**key].is_null()).for_each(|key| copy.put(&[key], original[*key].clone()));
}

/// Of a Service's copy: the ports that routes name now, leading to where the new pods listen.
///
/// `None` if the Service selects the new pods of none of these Deployments, neither now nor after the run.
pub(super) fn service_spec(planned: Planned<'_>, id: &ObjectId, live: &Value, deployments: &[&Value]) -> Option<Value> {
    let result = planned.result(id).unwrap_or_default();
    let selects =
        |service: &&Value| deployments.iter().any(|one| kinds::service_selects(service, &one["spec"]["template"]));
    let selecting = [&result, live].into_iter().find(selects)?;
    let mut spec = json!({"selector": selecting["spec"]["selector"]});
    spec.put(&["selector", TRACK_LABEL], CANARY_TRACK);
    let port = |old: &Value| {
        let same = |key| {
            result["spec"]["ports"]
                .items()
                .iter()
                .find(|new| !new[key].is_null() && new[key] == old[key] && kinds::protocol(new) == kinds::protocol(old))
        };
        let (mut port, new) = (old.clone(), same("port").or_else(|| same("name")).unwrap_or(old));
        port.pluck(&["nodePort"]);
        take(&mut port, new, &["targetPort", "appProtocol"]);
        port
    };
    spec.put(&["ports"], Value::from_iter(live["spec"]["ports"].items().iter().map(port)));
    take(&mut spec, &live["spec"], &["sessionAffinity", "sessionAffinityConfig", "ipFamilies", "ipFamilyPolicy"]);
    if live["spec"]["clusterIP"] == "None" {
        spec.put(&["clusterIP"], "None");
    }
    Some(spec)
}

/// Why the copies cannot be created, or the routes not be split.
pub(super) async fn check(
    planned: Planned<'_>,
    record: &CanaryRecord,
    copies: &[(Collection, Value)],
) -> Result<Vec<Blocker>, Error> {
    let Planned { input, .. } = planned;
    let (api, settings) = (input.api, &input.bundle.settings);
    let blocker = |object: &ObjectId, obstacle, message: String, hint: &str| {
        let place = input.bundle.canary.as_ref().and_then(|canary| canary.place.clone());
        Blocker { object: object.clone(), obstacle, diagnostic: Diagnostic::new(message).hint(hint).at(place) }
    };
    let refused = |id: &ObjectId, error: Error| match error {
        Error::Request(error) if error.refusal().is_some_and(|refusal| refusal.code < 500) => Ok(blocker(
            id,
            Obstacle::Refused,
            format!("for the canary, Towline {error}"),
            "deal with that, or pass --no-canary",
        )),
        error => Err(error),
    };
    let (mut blockers, mut names) = (Vec::new(), BTreeSet::new());
    for (collection, copy) in copies {
        let id = collection.id(copy.name());
        let live = api.get(collection, &id.name).await?;
        let is_declared = planned.write(&id).is_some() || input.base.item(&id).is_some();
        if is_declared
            || !names.insert(id.clone())
            || live.as_ref().is_some_and(|live| !input.app().owns_as_canary(live))
        {
            let message = format!("the canary needs the name {id}, which is taken");
            blockers.push(blocker(&id, Obstacle::Refused, message, "rename that object, or pass --no-canary"));
        } else if live.is_none() && !input.options.read_only {
            let dry_run =
                api.apply(collection, (copy, Expect::Anything), (&settings.field_manager, true), Commit::DryRun);
            blockers.extend(dry_run.await.err().map(|error| refused(&id, error.into())).transpose()?);
        }
    }
    // The routes of an earlier canary name its copies, which this one may not know.
    let site = Site { api, app: input.app(), settings, canary: record };
    for route in record.footprint.routes.iter().filter(|_| !input.options.read_only && input.base.canary.is_none()) {
        let dry_run = site.weigh(route, Some(50), Commit::DryRun).await;
        blockers.extend(dry_run.err().map(|error| refused(&route.id, error)).transpose()?);
    }
    Ok(blockers)
}
