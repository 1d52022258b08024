//! Runs on parts of an app, and changes that must not replace what runs.

use super::deliver;
use crate::harness::Scene;
use crate::manifests::{deployment, uid, yaml};

#[test]
fn a_run_on_a_stack_brings_what_it_needs_and_prunes_only_within() {
    let app = Scene::new("stacks");
    let describe = |ports: &str, extra: &str| {
        let workloads =
            format!("db: {{image: db}}, web: {{image: web, needs: [db], {ports}}}, other: {{image: o, {ports}}}");
        let stacks = "front: {members: [web], requires: [ConfigMap/licence]}, all: [front, other]";
        app.write("towline.yaml", &format!("app: shop\nworkloads: {{{workloads}}}\nstacks: {{{stacks}}}\n{extra}"));
    };
    describe("ports: [80]", "configs: {old: {values: {k: v}}}");
    deliver(&app, &["apply", "front"]).exits(2).says("stack `front` requires ConfigMap/licence");
    app.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: licence}}");
    deliver(&app, &["apply", "front"]).succeeds();
    assert_eq!(app.names("Deployment"), ["db", "web"]);

    deliver(&app, &["apply"]).succeeds();
    describe("replicas: 2", "");
    deliver(&app, &["apply", "front"]).succeeds();
    assert_eq!(
        (app.names("Service"), app.names("ConfigMap")),
        (vec!["other".into()], vec!["licence".into(), "old".into()])
    );
    deliver(&app, &["apply", "fornt"]).exits(2).says("front");
}

#[test]
fn many_objects_that_need_a_large_stack_wait_for_all_of_it() {
    let app = Scene::new("large-stack");
    let each = |pattern: &str| (0..40).map(|index| pattern.replace('#', &index.to_string())).collect::<String>();
    let describe = |ready: &str| {
        let stacks = format!("stacks: {{base: [{}]}}", each("base-#,"));
        let configs = each("  base-#: {values: {a: b}}\n  top-#: {needs: [base]}\n");
        let delivery = format!("delivery: [{{match: {{name: base-7}}, ready: {ready}, timeout: 2s}}]");
        app.write("towline.yaml", &format!("app: shop\n{stacks}\n{delivery}\nconfigs:\n{configs}"));
    };
    let tops = || app.names("ConfigMap").iter().filter(|name| name.starts_with("top-")).count();
    describe("data.a=never");
    app.towline(&["graph"]).succeeds().says("Group/base");
    deliver(&app, &["apply", "--no-wait", "--timeout", "1m"]).exits(1).says("ConfigMap/base-7");
    assert_eq!(tops(), 0);
    describe("data.a=b");
    deliver(&app, &["apply"]).succeeds();
    assert_eq!(tops(), 40);
    deliver(&app, &["delete"]).succeeds();
    assert!(app.find("ConfigMap/base-7").is_none() && tops() == 0);
}

#[test]
fn a_binding_whose_role_changes_is_replaced() {
    let app = Scene::new("role-ref");
    let bind_to = |role: &str| {
        let bindings = format!("support: {{clusterRole: {role}, subjects: [{{group: support}}]}}");
        app.write("towline.yaml", &format!("app: shop\naccess: {{bindings: {{{bindings}}}}}"));
        deliver(&app, &["apply"]).succeeds()
    };
    bind_to("view");
    bind_to("edit").says("1 replaced");
    assert_eq!(app.get("RoleBinding/support")["roleRef"]["name"], "edit");
}

#[test]
fn a_running_deployment_moves_into_a_description_in_place() {
    let app = Scene::new("move-in");
    app.write("old.yaml", &yaml(&[&deployment("web", "web:1")]));
    app.kubectl(&["apply", "-f", "old.yaml"]).succeeds();
    let before = uid(&app.get("Deployment/web"));
    app.write("towline.yaml", "app: shop\nworkloads: {web: {image: 'web:1'}}");
    deliver(&app, &["apply", "--adopt"]).exits(1).says("spec.selector");
    app.write("towline.yaml", "app: shop\nworkloads: {web: {image: 'web:1', selector: {app: web}, container: main}}");
    deliver(&app, &["apply", "--adopt"]).succeeds();
    let after = app.get("Deployment/web");
    assert_eq!((uid(&after), after["spec"]["template"]["spec"]["containers"].as_array().unwrap().len()), (before, 1));
}

#[test]
fn a_component_moves_between_workloads_behind_the_same_service() {
    let app = Scene::new("component");
    let host_in = |one: &str, two: &str| {
        let workloads = format!("one: {{image: a, components: [{one}]}}, two: {{image: a, components: [{two}]}}");
        let components = "a: {port: 81}, b: {port: 82}, c: {port: 83}";
        app.write("towline.yaml", &format!("app: shop\ncomponents: {{{components}}}\nworkloads: {{{workloads}}}"));
        deliver(&app, &["apply"]).succeeds().never_says("replace");
        let pods = app.list("Pod", "component.towline/b");
        pods.iter().map(|pod| pod["metadata"]["labels"]["app.kubernetes.io/name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(host_in("a, b", "c"), ["one", "one"]);
    let service = uid(&app.get("Service/b"));
    assert_eq!(host_in("a", "b, c"), ["two", "two"]);
    assert_eq!(uid(&app.get("Service/b")), service);
}
