//! Objects that name an account, a class, a claim or config which will not be there.

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId};

use super::transition::{Object, Transition};
use crate::object::{Meta, Reference, kinds};
use crate::plan::write::{config_keys, is_config};
use crate::report::{Blocker, Certainty, Hazard, HazardName, Obstacle};

/// What a pod, a claim or a route cannot do without. Kubernetes puts two objects into every namespace itself.
pub(super) fn required(id: &ObjectId, object: &Value) -> Vec<Reference> {
    const KINDS: [&str; 8] = [
        "ConfigMap",
        "GatewayClass",
        "PersistentVolumeClaim",
        "PriorityClass",
        "RuntimeClass",
        "Secret",
        "ServiceAccount",
        "StorageClass",
    ];
    let mut references = kinds::references(id, object);
    references.retain(|Reference { target, optional, .. }| {
        let is_given =
            matches!((&*target.kind, &*target.name), ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"));
        KINDS.contains(&&*target.kind) && !optional && !is_given
    });
    references
}

/// The kubelet goes on without one.
pub(super) fn is_pull_secret(reference: &Reference) -> bool {
    reference.target.group_kind() == kinds::SECRET && !reference.read_by_containers
}

pub(super) fn has(object: &Value, Reference { key, .. }: &Reference) -> bool {
    !object.is_null() && key.as_ref().is_none_or(|key| config_keys(object).contains(key))
}

pub(super) fn describe(Reference { target, key, .. }: &Reference, source: Object<'_>) -> String {
    match key {
        Some(key) if source.stays() => format!("key `{key}` of {target}"),
        _ if source.is_removed() => format!("{target}, which this run deletes"),
        _ => target.to_string(),
    }
}

/// The references of an object that the run sets going, each with the target that does not satisfy it.
fn missing<'a>(transition: &'a Transition, user: Object<'_>) -> Vec<(Reference, Object<'a>)> {
    let starts = transition.starts_new_pods(user) || (user.is_new() && !kinds::is_workload(user.id));
    let references = if starts { required(user.id, user.after) } else { Vec::new() };
    let unsatisfied = |reference: Reference| {
        let lacks = |source: &Object<'_>| !has(source.after, &reference) && !transition.is_made(source.id);
        transition.get(&reference.target).filter(lacks)?;
        let source = transition.get_live(&reference.target).filter(lacks)?;
        let is_filled_by_others = source.after["type"] == "kubernetes.io/service-account-token";
        (!is_filled_by_others && !names_static_volumes(transition, user, source)).then_some((reference, source))
    };
    references.into_iter().filter_map(unsatisfied).collect()
}

/// A class that only matches claims with volumes needs no object. Nor do claims that are there already.
fn names_static_volumes(transition: &Transition, user: Object<'_>, class: Object<'_>) -> bool {
    let is_of_class = |one: &Object<'_>| one.after["spec"]["storageClassName"] == *class.id.name;
    class.is(kinds::STORAGE_CLASS)
        && ((!user.is_new() && !user.is_recreated() && user.new_replicas() <= user.old_replicas())
            || transition.all(kinds::VOLUME, None).is_none_or(|volumes| volumes.iter().any(is_of_class)))
}

fn is_in_description(user: Object<'_>, reference: &Reference) -> bool {
    user.write.is_some_and(|write| write.desired.origin.generated) && is_config(&reference.target)
}

/// A description says where its config comes from, so there a missing one is a mistake in the input.
pub(super) fn missing_from_description(transition: &Transition) -> Vec<Blocker> {
    let of_workload = |user: Object<'_>| {
        let desired = &user.write.filter(|write| write.desired.origin.generated)?.desired;
        let mut missing = missing(transition, user);
        missing.retain(|(reference, _)| is_in_description(user, reference));
        let mut diagnostic =
            Diagnostic::new(format!("{} needs what is neither in the cluster nor in the app", user.id));
        diagnostic.details = missing.iter().map(|(reference, source)| describe(reference, *source)).collect();
        diagnostic.details.dedup();
        (!missing.is_empty()).then(|| desired.blocker(Obstacle::Missing, diagnostic.hint(WAY_OUT)))
    };
    transition.starting().filter_map(of_workload).collect()
}

const WAY_OUT: &str = "add it to the app, create it first, or mark the reference as optional";

pub(super) fn missing_reference(transition: &Transition) -> Vec<Hazard> {
    let of_user = |user: Object<'_>| {
        let (mut missing, old) = (missing(transition, user), required(user.id, user.before));
        let was_missing =
            |reference: &Reference, source: Object<'_>| old.contains(reference) && !has(source.before, reference);
        missing.retain(|(reference, source)| {
            let is_spare = is_pull_secret(reference) && was_missing(reference, *source);
            !is_in_description(user, reference) && !is_spare && !may_be_created(transition, *source)
        });
        let is_certain = |(reference, source): &(Reference, Object<'_>)| {
            // A new workload can wait for its config, and takes nothing down meanwhile.
            let may_wait = user.ready_pods() == 0 && (is_config(source.id) || was_missing(reference, *source));
            !is_pull_secret(reference) && (has(source.before, reference) || !(may_wait || transition.may_create_more()))
        };
        let name = (HazardName::MissingReference, Certainty::certain_if(missing.iter().any(is_certain)));
        let outcome = match kinds::is_workload(user.id) {
            _ if missing.iter().all(|(reference, _)| is_pull_secret(reference)) => "its images are pulled without it",
            true => "its new pods wait until it exists",
            false => "it waits until that exists",
        };
        let consequence = format!("{} needs what is neither in the cluster nor in the app, so {outcome}", user.id);
        let mut hazard = Hazard::new(name, [user.id], consequence, WAY_OUT);
        hazard.diagnostic.details = missing.iter().map(|(reference, source)| describe(reference, *source)).collect();
        hazard.diagnostic.details.dedup();
        (!missing.is_empty()).then_some(hazard)
    };
    let of_ingress = |ingress: Object<'_>| {
        let name = ingress.after["spec"]["ingressClassName"].as_str();
        let name = name.filter(|_| ingress.is(kinds::INGRESS) && ingress.differs_at("/spec/ingressClassName"))?;
        let class = ObjectId::new(kinds::INGRESS_CLASS.0, kinds::INGRESS_CLASS.1, None, name);
        transition.get(&class).filter(|class| !class.stays())?;
        let consequence =
            format!("{} names {class}, which does not exist, so most controllers will ignore it", ingress.id);
        let name = (HazardName::MissingReference, Certainty::Likely);
        Some(Hazard::new(name, [ingress.id], consequence, "name a class that `kubectl get ingressclasses` lists"))
    };
    transition.changed().filter_map(|object| of_user(object).or_else(|| of_ingress(object))).collect()
}

/// Whether the app seems to make this config itself: it starts a program, and grants the right to write such objects.
fn may_be_created(transition: &Transition, source: Object<'_>) -> bool {
    let plural = format!("{}s", source.id.kind.to_lowercase());
    let lists = |list: &Value, words: &[&str]| list.items().iter().any(|one| one == "*" || words.contains(&one.text()));
    let grants =
        |rule: &Value| lists(&rule["resources"], &[&plural]) && lists(&rule["verbs"], &["create", "update", "patch"]);
    let roles = transition.own().filter(|one| one.id.group == kinds::RBAC).map(|role| role.after);
    let is_granted = || roles.chain(transition.hooks()).any(|role| role["rules"].items().iter().any(grants));
    let starts_another = transition.may_create_more() || transition.starting().nth(1).is_some();
    is_config(source.id) && !source.is_removed() && starts_another && is_granted()
}
