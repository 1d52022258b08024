//! What only one object can have at a time, read from an object or taken out of it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use towline_render::ObjectId;

use crate::object::Meta;
use crate::object::kinds::{self, HostPort, protocol};

/// The replicas of a StatefulSet whose claims are looked at.
const MOST_REPLICAS: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Thing {
    /// That of a health check too, which comes from the same range.
    NodePort(u64),
    ClusterIp(String),
    Route {
        host: String,
        path: String,
    },
    HostPort {
        port: u64,
        protocol: String,
    },
    /// Exclusive only under some access modes.
    Claim(ObjectId),
}

pub(super) type Things = BTreeSet<Thing>;

impl Thing {
    pub fn describe(&self, may_be_secret: bool) -> String {
        let (kind, value) = match self {
            Self::NodePort(port) => ("node port", port.to_string()),
            Self::ClusterIp(address) => ("cluster IP", address.clone()),
            Self::Route { host, path } => ("route", format!("{host}{path}")),
            Self::HostPort { port, .. } => ("host port", port.to_string()),
            Self::Claim(claim) => ("claim", claim.name.clone()),
        };
        if may_be_secret { format!("a {kind}") } else { format!("{kind} {value}") }
    }
}

pub(super) fn can_hold(id: &ObjectId) -> bool {
    matches!(id.group_kind(), kinds::SERVICE | kinds::INGRESS) || kinds::is_workload(id)
}

/// What a live object has, or a declared one asks for.
pub(super) fn held_by(id: &ObjectId, object: &Value) -> Things {
    let spec = &object["spec"];
    match id.group_kind() {
        kinds::SERVICE => of_service(spec),
        kinds::INGRESS => {
            let routes = |rule| paths(rule).iter().map(move |path| route(rule, path));
            spec["rules"].items().iter().flat_map(routes).collect()
        }
        _ if let Some(template) = kinds::pod_template(id, object).filter(|_| has_pods(id, object)) => {
            host_ports(template).map(|(port, _)| port).chain(claims(id, spec, template)).collect()
        }
        _ => Things::new(),
    }
}

fn has_node_ports(spec: &Value) -> bool {
    matches!(spec["type"].text(), "NodePort" | "LoadBalancer")
}

fn has_health_check(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer" && spec["externalTrafficPolicy"] == "Local"
}

fn node_port(field: &Value) -> Option<Thing> {
    field.as_u64().filter(|port| *port != 0).map(Thing::NodePort)
}

fn cluster_ips(spec: &Value) -> impl Iterator<Item = Thing> {
    let addresses = spec["clusterIPs"].items().iter().chain([&spec["clusterIP"]]).map(Meta::text);
    addresses.filter(|address| !["", "None"].contains(address)).map(|address| Thing::ClusterIp(address.into()))
}

fn of_service(spec: &Value) -> Things {
    let ports = spec["ports"].items().iter().filter(|_| has_node_ports(spec)).map(|port| &port["nodePort"]);
    let ports = ports.chain(has_health_check(spec).then(|| &spec["healthCheckNodePort"]));
    ports.filter_map(node_port).chain(cluster_ips(spec)).collect()
}

fn paths(rule: &Value) -> &[Value] {
    rule["http"]["paths"].items()
}

fn route(rule: &Value, path: &Value) -> Thing {
    let path = path["path"].as_str().filter(|path| !path.is_empty()).unwrap_or("/");
    Thing::Route { host: rule["host"].text().into(), path: path.into() }
}

fn has_pods(id: &ObjectId, object: &Value) -> bool {
    match id.group_kind() {
        kinds::CRON_JOB => false,
        kinds::POD => !kinds::has_ended(object),
        kinds::JOB => {
            object["spec"]["suspend"] != true && object.holds("Complete").or(object.holds("Failed")).is_none()
        }
        _ => object["spec"]["replicas"] != 0,
    }
}

/// Each with how it is bound, since a `Thing` leaves out the node's address.
pub(super) fn host_ports(template: &Value) -> impl Iterator<Item = (Thing, HostPort<'_>)> {
    kinds::host_ports(template).map(|one| (Thing::HostPort { port: one.port, protocol: one.protocol.into() }, one))
}

fn claims(id: &ObjectId, spec: &Value, template: &Value) -> impl Iterator<Item = Thing> {
    let volumes = template["spec"]["volumes"].items().iter();
    let named = volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str().map(String::from));
    let (first, count) = (spec["ordinals"]["start"].count(), spec["replicas"].as_u64().unwrap_or(1));
    let ordinals = (first..=u64::MAX).take(usize::try_from(count.min(MOST_REPLICAS)).unwrap_or_default());
    let of_replicas = spec["volumeClaimTemplates"]
        .items()
        .iter()
        .flat_map(move |claim| ordinals.clone().map(move |ordinal| format!("{}-{}-{ordinal}", claim.name(), id.name)));
    named.chain(of_replicas).map(|name| Thing::Claim(ObjectId::new("", kinds::CLAIM.1, id.namespace.as_deref(), &name)))
}

/// What the server carries over from a live Service into an update that says nothing about it.
pub(super) fn carried_over(live: &Value, update: &Value) -> Things {
    let (live, spec) = (&live["spec"], &update["spec"]);
    let goes_on = |old: &&Value| {
        let is_same = |new: &Value| {
            new["name"].text() == old["name"].text() || (new["port"] == old["port"] && protocol(new) == protocol(old))
        };
        has_node_ports(spec) && spec["ports"].items().iter().any(|new| new["nodePort"].count() == 0 && is_same(new))
    };
    let ports = live["ports"].items().iter().filter(goes_on).map(|port| &port["nodePort"]);
    let ports = ports.chain(has_health_check(spec).then(|| &live["healthCheckNodePort"]));
    ports.filter_map(node_port).chain(cluster_ips(live).filter(|_| spec["type"] != "ExternalName")).collect()
}

/// Makes a Service or an Ingress ask for none of these. What `live` could not change stays, for the server to say so.
pub(super) fn leave_out(object: &mut Value, things: &Things, live: &Value) {
    let is_among = |field: &Value| node_port(field).is_some_and(|port| things.contains(&port));
    for port in list_mut(object, "/spec/ports").filter(|port| is_among(&port["nodePort"])) {
        port.pluck(&["nodePort"]);
    }
    if is_among(&object["spec"]["healthCheckNodePort"]) && !has_health_check(&live["spec"]) {
        object.pluck(&["spec", "healthCheckNodePort"]);
    }
    if cluster_ips(&object["spec"]).any(|address| things.contains(&address)) && live["spec"]["clusterIP"].is_null() {
        object.pluck(&["spec", "clusterIP"]);
        object.pluck(&["spec", "clusterIPs"]);
    }
    for rule in list_mut(object, "/spec/rules") {
        let rest: Vec<_> = paths(rule).iter().filter(|path| !things.contains(&route(rule, path))).cloned().collect();
        match rest.len() {
            count if count == paths(rule).len() => {}
            // An Ingress needs a rule, and a rule needs nothing.
            0 => *rule = json!({}),
            _ => rule.put(&["http", "paths"], rest),
        }
    }
}

/// The server gives a port the node port that one of its name had. So it must go by another name to lose one of these.
pub(super) fn rename_ports(service: &mut Value, things: &Things, live: &Value) {
    let ports = live["spec"]["ports"].items().iter();
    for old in ports.filter(|old| node_port(&old["nodePort"]).is_some_and(|port| things.contains(&port))) {
        for new in list_mut(service, "/spec/ports") {
            if new["nodePort"].count() == 0 && new["name"].text() == old["name"].text() {
                new.put(&["name"], format!("was-{}-{}", old["nodePort"], protocol(old).to_lowercase()));
            }
        }
    }
}

fn list_mut<'a>(object: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}
