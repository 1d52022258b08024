use serde_json::{Value, json};

use crate::testing::*;
use crate::{App, Bundle, Facts, Workload};

/// The readiness probes of all containers of the workload with this name.
fn probes(bundle: &Bundle, name: &str) -> Vec<Value> {
    let objects = bundle.objects().filter(|object| object.name() == name).map(|object| object.json());
    let pod = objects.filter_map(|object| object.pointer(&crate::kinds::pod_spec(object)?)).next().unwrap();
    let containers = ["containers", "initContainers"].into_iter().filter_map(|key| pod[key].as_array()).flatten();
    containers.filter_map(|container| container.get("readinessProbe").cloned()).collect()
}

fn web(keys: &str) -> Bundle {
    describe(&format!("workloads: {{web: {{image: w, {keys}}}}}")).unwrap()
}

fn tcp(port: u16) -> Value {
    json!({"tcpSocket": {"port": port}, "periodSeconds": 2, "timeoutSeconds": 3, "failureThreshold": 150})
}

#[test]
fn the_first_tcp_port_of_a_main_container_that_goes_on_running_is_checked() {
    for (keys, port) in [
        ("ports: {z: 81, a: 80}", Some(81)),
        ("ports: {http: {port: 80, target: 8080}}", Some(8080)),
        ("ports: [53/udp, 54]", Some(54)),
        ("ports: [80], probe: null", Some(80)),
        ("ports: [80], kind: StatefulSet", Some(80)),
        ("ports: [80], kind: DaemonSet", Some(80)),
        ("ports: [80], kind: Pod", Some(80)),
        ("ports: [80], sidecars: {s: {image: s, ports: [81]}}", Some(80)),
        ("sidecars: {s: {image: s, ports: [81]}}", None),
        ("ports: [53/udp]", None),
        ("ports: [80], probe: false", None),
        ("ports: [80], probe: {readiness: false}", None),
        ("ports: [80], kind: Job", None),
        ("ports: [80], kind: CronJob, schedule: '@daily'", None),
        ("ports: [80], kind: Pod, restart: Never", None),
    ] {
        assert_eq!(probes(&web(keys), "web"), Vec::from_iter(port.map(tcp)), "{keys}");
    }
    assert_fields(&web("ports: [80]"), "Deployment/web", &[("main.startupProbe", "null")]);
}

#[test]
fn a_probe_from_a_patch_or_a_transform_is_left_as_it_is() {
    let pod = "{containers: [{name: web, readinessProbe: {exec: {command: [ok]}}}]}";
    let object = format!("{{spec: {{template: {{spec: {pod}}}}}}}");
    for keys in [
        format!("podPatch: {pod}"),
        format!("patch: {object}"),
        format!("transforms: [{{steps: [{{merge: {object}}}]}}]"),
    ] {
        assert_eq!(probes(&web(&format!("ports: [80], {keys}")), "web"), [json!({"exec": {"command": ["ok"]}})]);
    }
}

#[test]
fn the_ports_of_components_and_replaced_workloads_count_unless_they_opt_out() {
    for (first, keys, port) in [
        ("", "", Some(1)),
        ("probe: false", "", Some(2)),
        ("", "ports: [3]", Some(3)),
        ("", "ports: [3], probe: false", None),
    ] {
        let text = format!(
            "components: {{a: {{port: 1, {first}}}, b: {{port: 2}}}}\n\
             workloads: {{web: {{image: w, components: [a, b], {keys}}}}}"
        );
        for (name, more) in [("web", ""), ("mono", "\nmono: {image: all}")] {
            let bundle = describe(&format!("{text}{more}")).unwrap();
            assert_eq!(probes(&bundle, name), Vec::from_iter(port.map(tcp)), "{text}{more}");
        }
    }
}

#[test]
fn a_workload_made_in_code_has_the_same_default() {
    let web = || Workload::new("w").port("http", 80);
    let app = App::builder("shop").workload("web", web()).workload("bare", web().without_probe()).build().unwrap();
    let bundle = app.render(&Facts::default()).unwrap();
    assert_eq!((probes(&bundle, "web"), probes(&bundle, "bare")), (vec![tcp(80)], vec![]));
}
