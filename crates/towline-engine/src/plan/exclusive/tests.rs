use serde_json::{Value, json};
use towline_render::ObjectId;

use super::parties::{Party, blames, demands, in_two_writes};
use super::room::{is_short, share_address};
use super::things::{Thing, Things, held_by, leave_out, rename_ports};
use crate::object::kinds;

fn id((group, kind): (&str, &str), name: &str) -> ObjectId {
    ObjectId::new(group, kind, Some("shop"), name)
}

fn described(things: &Things) -> String {
    Vec::from_iter(things.iter().map(|thing| thing.describe(false))).join(", ")
}

fn service(node_port: Option<u64>) -> Value {
    json!({"spec": {"type": "NodePort", "ports": [{"name": "http", "port": 80, "nodePort": node_port}]}})
}

fn pods(replicas: u64, spec: Value) -> Value {
    json!({"spec": {"replicas": replicas, "template": {"spec": spec}}})
}

fn mounting(claim: &str) -> Value {
    pods(1, json!({"volumes": [{"persistentVolumeClaim": {"claimName": claim}}]}))
}

#[test]
fn an_object_holds_what_the_server_or_its_pods_would_take() {
    let balancer = json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "healthCheckNodePort": 30001});
    let rules = json!([{"host": "a.test", "http": {"paths": [{}, {"path": "/api"}]}}, {"host": "b.test"}]);
    let ports = json!([{"ports": [{"containerPort": 80}, {"containerPort": 81, "hostPort": 81}]}]);
    let set =
        json!({"replicas": 2, "ordinals": {"start": 4}, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    let mut finished = mounting("data");
    finished["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    for (kind, object, expected) in [
        (kinds::SERVICE, service(Some(30000)), "node port 30000"),
        (kinds::SERVICE, json!({"spec": balancer}), "node port 30001"),
        (kinds::SERVICE, json!({"spec": {"clusterIP": "10.0.0.9", "ports": [{"nodePort": 1}]}}), "cluster IP 10.0.0.9"),
        (kinds::SERVICE, json!({"spec": {"clusterIP": "None"}}), ""),
        (kinds::INGRESS, json!({"spec": {"rules": rules}}), "route a.test/, route a.test/api"),
        (kinds::DEPLOYMENT, pods(1, json!({"containers": ports})), "host port 81"),
        (kinds::DEPLOYMENT, pods(1, json!({"hostNetwork": true, "containers": ports})), "host port 80, host port 81"),
        (kinds::DEPLOYMENT, pods(0, json!({"containers": ports})), ""),
        (kinds::STATEFUL_SET, json!({"spec": set}), "claim data-x-4, claim data-x-5"),
        (kinds::JOB, mounting("data"), "claim data"),
        (kinds::JOB, finished, ""),
        (kinds::DEPLOYMENT, Value::Null, ""),
    ] {
        assert_eq!(described(&held_by(&id(kind, "x"), &object)), expected, "{object}");
    }
}

/// A Service whose port was set by `manager`.
fn updated(name: &str, (from, manager): (u64, &str), to: Value) -> Party {
    let mut live = service(Some(from));
    live["spec"]["ports"][0]["protocol"] = "TCP".into();
    let fields = json!({"f:spec": {"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {"f:nodePort": {}}}}});
    live["metadata"] = json!({"managedFields": [{"manager": manager, "operation": "Apply", "fieldsV1": fields}]});
    Party::updated(&id(kinds::SERVICE, name), live, &to, &["towline".into()])
}

#[test]
fn only_what_its_holder_gives_up_is_passed_on() {
    let new = || Party::new(&id(kinds::SERVICE, "new"), Value::Null, &service(Some(1)));
    let old = |manager, to| updated("old", (1, manager), to);
    let workload = |name, live, next| Party::new(&id(kinds::DEPLOYMENT, name), live, &next);
    let (store, pruned) =
        (|| workload("new", Value::Null, mounting("a")), || workload("old", mounting("a"), Value::Null));
    let rows = [
        (vec![new(), Party::new(&id(kinds::SERVICE, "old"), service(Some(1)), &Value::Null)], "new<old"),
        (vec![new(), old("towline", service(Some(2)))], "new<old"),
        (vec![new(), old("towline", json!({"spec": {"ports": [{"name": "http", "port": 80}]}}))], "new<old"),
        (vec![new(), old("towline", service(None))], "new<old old:twice"),
        (vec![new(), old("towline", service(Some(1)))], ""),
        (vec![new(), old("kubectl-edit", service(None))], ""),
        (
            vec![updated("new", (2, "towline"), service(Some(1))), old("towline", service(Some(2)))],
            "new<old old<new new:twice",
        ),
        (vec![store(), pruned()], "new<old"),
        (vec![store(), pruned(), workload("stays", mounting("a"), mounting("a"))], ""),
        (vec![workload("new", mounting("a"), mounting("a")), pruned()], ""),
        (
            vec![workload("new", mounting("b"), mounting("a")), workload("old", mounting("a"), mounting("b"))],
            "new<old old<new",
        ),
    ];
    for (row, (parties, expected)) in rows.into_iter().enumerate() {
        let (demands, name) = (demands(&parties), |position: usize| parties[position].id.name.clone());
        let pairs = demands.iter().flat_map(|one| one.holders.iter().map(|holder| (one.successor, *holder)));
        let pairs = pairs.map(|(successor, holder)| format!("{}<{}", name(successor), name(holder)));
        let twice = in_two_writes(&parties, &demands).into_iter().map(|holder| format!("{}:twice", name(holder)));
        assert_eq!(Vec::from_iter(pairs.chain(twice)).join(" "), expected, "row {row}");
    }
}

#[test]
fn an_object_can_be_made_to_ask_for_less() {
    let route = |path: &str| Thing::Route { host: "a.test".into(), path: path.into() };
    let things =
        Things::from([route("/"), Thing::NodePort(1), Thing::NodePort(2), Thing::ClusterIp("10.0.0.9".into())]);
    let rule = |paths: &[&str]| json!({"host": "a.test", "http": {"paths": Vec::from_iter(paths.iter().map(|path| json!({"path": path})))}});
    let mut ingress = json!({"spec": {"rules": [rule(&["/"]), rule(&["/", "/api"])]}});
    leave_out(&mut ingress, &things, &Value::Null);
    assert_eq!(ingress["spec"]["rules"], json!([{}, rule(&["/api"])]));

    let spec = json!({"clusterIP": "10.0.0.9", "ports": [{"name": "http", "nodePort": 1}, {"nodePort": 3}]});
    let (mut created, mut changed) = (json!({"spec": spec}), json!({"spec": spec}));
    leave_out(&mut created, &things, &Value::Null);
    assert_eq!(created["spec"], json!({"ports": [{"name": "http"}, {"nodePort": 3}]}));
    let live = json!({"spec": {"clusterIP": "10.0.0.1", "ports": [{"name": "http", "nodePort": 2}]}});
    leave_out(&mut changed, &things, &live);
    rename_ports(&mut changed, &things, &live);
    assert_eq!(changed["spec"], json!({"clusterIP": "10.0.0.9", "ports": [{"name": "was-2-tcp"}, {"nodePort": 3}]}));
}

#[test]
fn a_refusal_of_an_ingress_counts_only_if_it_is_about_a_duplicate_of_ours() {
    for (why, expected) in [
        (r#"host "a.test" and path "/" is already defined in ingress shop/old"#, true),
        (r#"host "a.test" and path "/" is already defined in ingress shop/older"#, false),
        (r#"host "a.test" and path "/" is already defined in ingress other/old"#, false),
        ("ingress host conflicts with an existing ingress <a.test>", true),
        ("hosts must end in .example.com", false),
    ] {
        let refusal = format!("admission webhook \"unique.example.com\" denied the request: {why}");
        assert_eq!(blames(&refusal, [id(kinds::INGRESS, "old")].iter()), expected, "{why}");
    }
}

#[test]
fn a_host_port_is_in_the_way_only_if_no_other_node_has_room() {
    let node = |zone: &str, taints: Value| json!({"metadata": {"labels": {"zone": zone}}, "spec": {"taints": taints}});
    let nodes =
        [node("a", json!([])), node("b", json!([])), node("b", json!([{"key": "gpu", "effect": "NoSchedule"}]))];
    let (deployment, daemons) = (id(kinds::DEPLOYMENT, "x"), id(kinds::DAEMON_SET, "x"));
    let (any, in_zone) = (|| json!({}), |zone| json!({"nodeSelector": {"zone": zone}}));
    let terms =
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}]});
    let drawn = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}});
    for (new, old, expected) in [
        ((&deployment, pods(1, any())), (&deployment, pods(1, any())), false),
        ((&deployment, pods(2, any())), (&deployment, pods(1, any())), true),
        (
            (&deployment, pods(2, json!({"tolerations": [{"operator": "Exists"}]}))),
            (&deployment, pods(1, any())),
            false,
        ),
        ((&deployment, pods(1, drawn)), (&deployment, pods(1, any())), true),
        ((&deployment, pods(1, any())), (&daemons, pods(1, any())), true),
        ((&daemons, pods(1, any())), (&deployment, pods(1, any())), true),
        ((&daemons, pods(1, in_zone("a"))), (&daemons, pods(1, in_zone("b"))), false),
    ] {
        assert_eq!(is_short(&nodes, (new.0, &new.1), &[(old.0, &old.1)]), expected, "{new:?} {old:?}");
    }
    let bound = |address| pods(1, json!({"containers": [{"ports": [{"hostPort": 53, "hostIP": address}]}]}));
    let port = Thing::HostPort { port: 53, protocol: "TCP".into() };
    for (other, expected) in [("10.0.0.1", true), ("10.0.0.2", false), ("0.0.0.0", true)] {
        assert_eq!(share_address(&port, (&daemons, &bound("10.0.0.1")), (&daemons, &bound(other))), expected);
    }
}
