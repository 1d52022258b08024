//! A workload, with the objects that its keys make beside it.

use serde_json::Value;

use super::container::{container, security};
use super::{Indexed, Input, Proposal, data, labels_beyond, names, ports, rollout, routes, scaling, services};
use crate::import::Tree;
use crate::import::json::{entries, items, name, pod, text};
use crate::import::objects::fit::Remainder;
use crate::kinds;

#[derive(Clone, Copy, Default, PartialEq)]
struct Companions<'a> {
    service: Option<Indexed<'a>>,
    ingress: Option<Indexed<'a>>,
    scaler: Option<Indexed<'a>>,
    budget: Option<Indexed<'a>>,
}

/// With all of its companions first, and with fewer in case one of them does not fit.
pub(super) fn workloads(this @ (_, object): Indexed, input: &Input) -> Vec<Proposal> {
    let (own, labels) = (name(object), &pod(object)["metadata"]["labels"]);
    let selects =
        |selector: &Value| selector.is_object() && entries(selector).all(|(key, value)| labels[key] == *value);
    let service = input.free("Service", |service| name(service) == own && selects(&service["spec"]["selector"]));
    let all = Companions {
        service,
        ingress: service.and_then(|_| input.free("Ingress", |ingress| routes::leads_only_to(ingress, own))),
        scaler: input.free("HorizontalPodAutoscaler", |scaler| {
            let target = &scaler["spec"]["scaleTargetRef"];
            scaler["apiVersion"] == "autoscaling/v2" && target["kind"] == object["kind"] && target["name"] == own
        }),
        budget: input.free("PodDisruptionBudget", |budget| {
            budget["apiVersion"] == "policy/v1" && budget["spec"]["selector"]["matchLabels"] == *selector(object)
        }),
    };
    let none = Companions::default();
    let mut choices = vec![all, Companions { ingress: None, ..all }, Companions { service, ..none }, none];
    choices.dedup();
    choices.into_iter().map(|companions| workload(this, companions, input)).collect()
}

/// Kinds without a selector still get its labels on their pods.
fn selector(object: &Value) -> &Value {
    object["spec"]["selector"].get("matchLabels").unwrap_or(&pod(object)["metadata"]["labels"])
}

fn workload(this @ (_, object): Indexed, with: Companions, input: &Input) -> Proposal {
    let (template, kind) = (pod(object), text(&object["kind"]));
    let (spec, selector) = (&template["spec"], selector(object));
    // `labels` go on all of its objects and on its pods.
    let others = [with.service, with.ingress, with.scaler, with.budget].into_iter().flatten().map(|(_, other)| other);
    let carriers: Vec<_> = others.chain([object]).map(|other| &other["metadata"]["labels"]).collect();
    let is_inherited = |(key, value): &(&String, &Value)| {
        selector[key] == **value || carriers.iter().all(|labels| labels[key] == **value)
    };
    let inherited: Value = entries(&template["metadata"]["labels"])
        .filter(is_inherited)
        .map(|(key, value)| (key, value.clone()))
        .collect();

    let account = input.named("ServiceAccount", &spec["serviceAccountName"]);
    let has_own_account = account.is_some_and(|(_, account)| name(account) == name(object));
    let mut keys = containers(object, with.service.map(|(_, service)| service))
        .with("kind", (kind != "Deployment").then_some(kind))
        .with("selector", selector)
        .with("labels", labels_beyond(&inherited, selector))
        .with("annotations", &object["metadata"]["annotations"])
        .with("podLabels", labels_beyond(&template["metadata"]["labels"], &inherited))
        .with("podAnnotations", (kind != "Pod").then_some(&template["metadata"]["annotations"]))
        .with("serviceAccount", if has_own_account { true.into() } else { Tree::from(&spec["serviceAccountName"]) })
        .with("token", &spec["automountServiceAccountToken"])
        .with("pullSecrets", names(&spec["imagePullSecrets"]))
        .with("nodeSelector", &spec["nodeSelector"])
        .with("tolerations", Tree::list(items(&spec["tolerations"]).iter().map(rollout::toleration)))
        .with("priorityClass", &spec["priorityClassName"])
        .with("restart", &spec["restartPolicy"])
        .with("spread", rollout::spread(object))
        .with("rollout", rollout::rollout(object))
        .with("autoscale", with.scaler.map(|(_, scaler)| scaling::autoscale(scaler)))
        .with("budget", with.budget.map(|(_, budget)| scaling::budget(budget)));
    rollout::job(object).entries().for_each(|(key, value)| keys.set(key, value.clone()));
    if kinds::has_replicas(object) && with.scaler.is_none() {
        // Without a count, the object starts with one pod and leaves scaling to others.
        let count = object["spec"]["replicas"].as_u64();
        keys = keys.with("replicas", count.unwrap_or(1)).with("seed", count.is_none().then_some("replicas"));
    }

    let mut proposal = Proposal::new(&["workloads"], this, keys);
    let claims = items(&spec["volumes"]).iter().map(|volume| &volume["persistentVolumeClaim"]["claimName"]);
    let claims = claims.filter_map(|claim| input.named("PersistentVolumeClaim", claim));
    proposal.reads = claims.chain(account).map(|(index, _)| index).collect();
    add_traffic(&mut proposal, object, with, &inherited);
    let patched = [(with.service, "service"), (with.ingress, "ingress")];
    proposal.objects.extend(patched.iter().filter_map(|(other, key)| Some(((*other)?.0, Remainder::PatchOf(key)))));
    proposal
        .objects
        .extend([with.scaler, with.budget].into_iter().flatten().map(|(index, _)| (index, Remainder::Transform)));
    proposal
}

fn add_traffic(proposal: &mut Proposal, object: &Value, with: Companions, inherited: &Value) {
    let Some((_, service)) = with.service else { return proposal.keys.set("service", false) };
    let mut keys = services::settings(service);
    if object["kind"] == "StatefulSet" && keys.get("headless").is_none() {
        keys.set("headless", false);
    }
    let is_shared = ports::shared(&pod(object)["spec"]["containers"][0], service).is_some();
    let keys = keys
        .with("ports", (!is_shared).then(|| ports::of_service(service, &services::pod_ports(object))))
        .with("labels", labels_beyond(&service["metadata"]["labels"], inherited))
        .with("annotations", &service["metadata"]["annotations"]);
    proposal.keys.add("service", keys);
    if let Some((_, ingress)) = with.ingress {
        routes::add_ingress(proposal, ingress, service, inherited);
    }
}

/// The first container is the main one. `sidecars` would turn further ones into init containers, which restarts the
/// pods, so those are left to the patch.
fn containers(object: &Value, service: Option<&Value>) -> Tree {
    let spec = &pod(object)["spec"];
    let main = &spec["containers"][0];
    let claims = items(&object["spec"]["volumeClaimTemplates"]).iter();
    let mut storage: Tree = claims.map(|claim| (name(claim), data::capacity(&claim["spec"]))).collect();
    let shared_security = security(&spec["securityContext"], &main["securityContext"]);
    let mut keys = container(main, spec, &storage, true)
        .with("container", Some(&main["name"]).filter(|own| *own != name(object)))
        .with(
            "ports",
            service.and_then(|service| ports::shared(main, service)).unwrap_or_else(|| ports::of_container(main, true)),
        )
        .with("security", shared_security.clone());
    for extra in items(&spec["initContainers"]) {
        let own = security(&extra["securityContext"], &extra["securityContext"]);
        let own: Tree = own
            .entries()
            .filter(|(key, value)| shared_security.get(key) != Some(value))
            .map(|(key, value)| (key, value.clone()))
            .collect();
        let entry = container(extra, spec, &storage, false)
            .with("ports", ports::of_container(extra, false))
            .with("security", own);
        keys.at(if extra["restartPolicy"] == "Always" { "sidecars" } else { "init" }).set(text(&extra["name"]), entry);
    }
    // The `path` of a storage is mounted after all else, so only the last mount can be written that way.
    if let Some(last) = items(&main["volumeMounts"]).last().filter(|last| storage.get(text(&last["name"])).is_some()) {
        let mut mounts = keys.remove("mounts").unwrap_or_default();
        mounts.remove(text(&last["mountPath"]));
        keys.add("mounts", mounts);
        storage.at(text(&last["name"])).add("path", &last["mountPath"]);
        storage.at(text(&last["name"])).add("subPath", &last["subPath"]);
    }
    keys.with("storage", storage)
}
