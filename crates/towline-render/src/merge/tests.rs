use serde_json::{Value, json};

use super::*;
use crate::testing::{assert_mentions, yaml};

fn deployment(spec: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": yaml(spec)})
}

fn with_env(names: &str) -> Value {
    let env: Vec<_> = names.chars().map(|name| json!({"name": name})).collect();
    deployment(&json!({"template": {"spec": {"containers": [{"name": "web", "env": env}]}}}).to_string())
}

#[test]
fn strategic_merge_gives_what_kubectl_gave() {
    let table = yaml(include_str!("kubectl_results.yaml"));
    for case in table["cases"].as_array().unwrap() {
        let mut object = table["objects"][case["object"].as_str().unwrap()].clone();
        strategic(&mut object, &case["patch"]).unwrap();
        assert_eq!(object.pointer(case["at"].as_str().unwrap()), Some(&case["result"]), "{}", case["patch"]);
    }
}

#[test]
fn a_custom_kind_has_its_lists_replaced() {
    let mut base = yaml("{apiVersion: x.io/v1, kind: Service, spec: {ports: [{port: 1}], a: 1, b: 2}}");
    strategic(&mut base, &yaml("spec: {ports: [{port: 2}], a: null}")).unwrap();
    assert_eq!(base["spec"], yaml("{ports: [{port: 2}], b: 2}"));
}

#[test]
fn an_entry_without_its_key_is_refused_and_changes_nothing() {
    let mut base = with_env("a");
    let error = strategic(&mut base, &yaml("spec: {template: {spec: {containers: [{image: x}]}}}")).unwrap_err();
    assert_mentions(error, &["spec.template.spec.containers", "no `name`"]);
    assert_eq!(base, with_env("a"));
}

#[test]
fn three_way_drops_what_was_applied_and_keeps_what_others_added() {
    assert_eq!(three_way(&with_env("abc"), &with_env("ca"), &with_env("axbc")), with_env("xca"));
    assert_eq!(three_way(&Value::Null, &with_env("na"), &with_env("xay")), with_env("nxay"));
    let merged = three_way(&deployment("paused: true"), &deployment("{}"), &deployment("{paused: true, replicas: 3}"));
    assert_eq!(merged, deployment("replicas: 3"));
}

#[test]
fn three_way_clears_the_other_members_of_a_union() {
    let live =
        "{strategy: {type: RollingUpdate, rollingUpdate: {}}, template: {spec: {volumes: [{name: a, emptyDir: {}}]}}}";
    let declared = deployment("{strategy: {type: Recreate}, template: {spec: {volumes: [{name: a, secret: {}}]}}}");
    assert_eq!(three_way(&Value::Null, &declared, &deployment(live)), declared);
}

#[test]
fn three_way_tells_a_tcp_port_from_its_udp_twin() {
    let service = |ports| json!({"apiVersion": "v1", "kind": "Service", "spec": {"ports": yaml(ports)}});
    let declared = service("[{port: 53}, {port: 53, protocol: UDP}]");
    let live = service("[{port: 53, protocol: TCP, nodePort: 1}, {port: 53, protocol: UDP, nodePort: 2}]");
    assert_eq!(three_way(&declared, &declared, &live), live);
}
