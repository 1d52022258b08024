//! Objects and keys that a run removes while others, of this app or not, go on using them.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::ObjectId;

use super::fetch::Kind;
use super::references::{has, is_pull_secret, required};
use super::transition::{Object, Transition};
use crate::object::{Meta, Reference, kinds};
use crate::plan::write::{config_keys, is_config};
use crate::report::{Certainty, Hazard, HazardName};

const WORKLOADS: [Kind; 5] = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET, kinds::CRON_JOB, kinds::POD];
const WEBHOOKS: [Kind; 2] =
    [(kinds::ADMISSION, "ValidatingWebhookConfiguration"), (kinds::ADMISSION, "MutatingWebhookConfiguration")];

/// The kinds that may use an object, each with the namespace to look in.
fn users_of(source: Object<'_>) -> Vec<(Kind, Option<&str>)> {
    let here = |kinds: &[Kind]| Vec::from_iter(kinds.iter().map(|kind| (*kind, source.namespace())));
    match source.id.group_kind() {
        kinds::SECRET => [here(&WORKLOADS), here(&[kinds::INGRESS])].concat(),
        kinds::CONFIG_MAP | kinds::SERVICE_ACCOUNT | kinds::CLAIM => here(&WORKLOADS),
        ("scheduling.k8s.io", "PriorityClass") | ("node.k8s.io", "RuntimeClass") => here(&WORKLOADS[..4]),
        kinds::STORAGE_CLASS => here(&[kinds::STATEFUL_SET]),
        kinds::INGRESS_CLASS => here(&[kinds::INGRESS]),
        kinds::SERVICE => WEBHOOKS.into_iter().chain([kinds::API_SERVICE]).map(|kind| (kind, None)).collect(),
        (kinds::RBAC, "Role") => here(&[(kinds::RBAC, "RoleBinding")]),
        (kinds::RBAC, "ClusterRole") => here(&[(kinds::RBAC, "RoleBinding"), (kinds::RBAC, "ClusterRoleBinding")]),
        (kinds::GATEWAY_API, "Gateway") => vec![(kinds::HTTP_ROUTE, None)],
        _ => Vec::new(),
    }
}

fn uses(user: Object<'_>) -> Vec<Reference> {
    let (spec, mut more) = (&user.after["spec"], Vec::new());
    let mut add = |(group, kind): Kind, namespace: Option<&str>, name: &Value| {
        let target = ObjectId::new(group, kind, namespace, name.text());
        more.push(Reference { target, key: None, optional: false, read_by_containers: false });
    };
    match user.id.group_kind() {
        _ if kinds::is_workload(user.id) => return required(user.id, user.after),
        kinds::INGRESS => {
            add(kinds::INGRESS_CLASS, None, &spec["ingressClassName"]);
            spec["tls"].items().iter().for_each(|tls| add(kinds::SECRET, user.namespace(), &tls["secretName"]));
        }
        _ => {
            let webhooks = user.after["webhooks"].items().iter().filter(|one| one["failurePolicy"] != "Ignore");
            for service in webhooks.map(|one| &one["clientConfig"]["service"]).chain([&spec["service"]]) {
                add(kinds::SERVICE, service["namespace"].as_str(), &service["name"]);
            }
        }
    }
    [kinds::references(user.id, user.after), more].concat()
}

pub(super) fn still_used(transition: &Transition) -> Vec<Hazard> {
    let loses_keys = |one: Object<'_>| is_config(one.id) && !config_keys(one.before).is_subset(&config_keys(one.after));
    let sources =
        transition.changed().filter(|one| (one.is_removed() || loses_keys(*one)) && !transition.is_made(one.id));
    let sources = Vec::from_iter(sources);
    let places = BTreeSet::from_iter(sources.iter().flat_map(|source| users_of(*source)));
    let users = places.into_iter().flat_map(|(kind, namespace)| transition.known(kind, namespace));
    let users = users.filter(|user| goes_on(transition, *user)).map(|user| (user, uses(user)));
    let users = Vec::from_iter(users);
    let of_source = |source: Object<'_>| {
        let is_lost = |one: &&Reference| one.target == *source.id && has(source.before, one) && !has(source.after, one);
        let mut harmed =
            Vec::from_iter(users.iter().filter_map(|(user, uses)| Some((*user, uses.iter().find(is_lost)?))));
        harmed.sort_by_key(|(user, reference)| (certainty(transition, *user, reference), user.id));
        harmed.dedup_by_key(|(user, _)| user.id);
        let &(first, reference) = harmed.first()?;
        let what = match &reference.key {
            Some(key) if source.stays() => format!("key `{key}` of {}", source.id),
            _ => source.id.to_string(),
        };
        let more = if harmed.len() > 1 { format!(" and {} more", harmed.len() - 1) } else { String::new() };
        let (name, outcome) = (first.name_beside(source), outcome(first, reference));
        let consequence = format!("this run removes {what}, which {name}{more} will still use: {outcome}");
        let (objects, certainty) = (harmed.iter().map(|(user, _)| user.id), certainty(transition, first, reference));
        let way_out = "keep it in the app, mark it with `towline/keep`, or change what uses it first";
        Some(Hazard::new((HazardName::StillUsed, certainty), objects.chain([source.id]), consequence, way_out))
    };
    sources.iter().copied().filter_map(of_source).collect()
}

/// Whether it outlives the run as it is. One that starts pods is judged by its references, and a pod by its workload.
fn goes_on(transition: &Transition, user: Object<'_>) -> bool {
    let owners = user.after["metadata"]["ownerReferences"].items();
    let takes_it_along = |changed: Object<'_>| {
        let holds_it = changed.is(kinds::NAMESPACE) && Some(&*changed.id.name) == user.namespace();
        (holds_it && changed.is_removed()) || owners.iter().any(|owner| owner["uid"] == changed.before.uid())
    };
    user.stays()
        && !user.starts_pods()
        && !(user.is(kinds::POD) && (user.after.controller().is_some() || kinds::has_ended(user.after)))
        && !transition.changed().any(takes_it_along)
}

fn certainty(transition: &Transition, user: Object<'_>, reference: &Reference) -> Certainty {
    let may_not_matter = match user.id.group_kind() {
        _ if kinds::is_workload(user.id) => {
            let is_idle = user.new_replicas() == 0 || user.after["spec"]["suspend"] == true || user.is(kinds::POD);
            is_idle || is_pull_secret(reference) || reference.target.group_kind() == kinds::STORAGE_CLASS
        }
        (kinds::RBAC, _) => true,
        _ => false,
    };
    let is_meant = transition.removes_on_request && transition.is_own(user);
    // Its operator may follow the change.
    Certainty::certain_if(!may_not_matter && !is_meant && user.after.controller().is_none())
}

fn outcome(user: Object<'_>, reference: &Reference) -> &'static str {
    match user.id.group_kind() {
        _ if kinds::is_workload(user.id) && is_pull_secret(reference) => "images are then pulled without it",
        _ if reference.target.group_kind() == kinds::STORAGE_CLASS => "no further replica gets a volume",
        _ if kinds::is_workload(user.id) => "pods that run go on, but none can start",
        (kinds::ADMISSION, _) => "every write that its webhook checks then fails",
        kinds::API_SERVICE => "its API then fails",
        (kinds::RBAC, _) => "its subjects lose those rights",
        _ if reference.target.group_kind() == kinds::SECRET => "its hosts lose their certificate",
        _ => "it then gets no traffic",
    }
}
