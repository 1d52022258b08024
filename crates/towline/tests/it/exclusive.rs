//! What only one object can have passes from its holder to a successor within one run.
//!
//! Node ports, addresses and host ports are the whole cluster's, so each test has its own, from where none is given out.

use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::{With as _, claim, deployment, job, object, service, uid, yaml};

const GAP: &str = "which lets go first: there will be a gap";

fn exposed(name: &str, port: u64) -> Value {
    service(name).with("spec/type", "NodePort").with("spec/ports/0/nodePort", port)
}

fn at(name: &str, address: &str) -> Value {
    service(name).with("spec/clusterIP", address)
}

fn checked(name: &str, port: u64) -> Value {
    let balancer = service(name).with("spec/type", "LoadBalancer").with("spec/externalTrafficPolicy", "Local");
    balancer.with("spec/healthCheckNodePort", port)
}

fn node_port(app: &Scene, name: &str) -> u64 {
    let port = &app.get(&format!("Service/{name}"))["spec"]["ports"][0];
    assert_eq!(port["name"], "http");
    port["nodePort"].as_u64().unwrap_or_default()
}

fn all(objects: &[Value]) -> Vec<&Value> {
    objects.iter().collect()
}

#[test]
fn ports_and_addresses_pass_between_services_by_a_saved_plan_and_back_by_a_rollback() {
    let app = Scene::new("ports");
    let by_client = |service: Value| service.annotated("towline/method", "client");
    let before = [
        exposed("renamed", 30041),
        checked("balancer", 30042),
        at("fixed", "127.96.0.141"),
        exposed("closes", 30043),
        exposed("drops", 30044),
        exposed("left", 30045),
        by_client(exposed("right", 30046)),
        service("opens"),
        service("unrelated"),
    ];
    let after = [
        exposed("new", 30041),
        checked("new-balancer", 30042),
        at("new-fixed", "127.96.0.141"),
        service("closes"),
        exposed("opens", 30043),
        service("drops").with("spec/type", "NodePort"),
        exposed("takes", 30044),
        exposed("left", 30046),
        by_client(exposed("right", 30045)),
    ];
    app.apply(&yaml(&all(&before))).succeeds();
    let left = app.get("Service/left");
    let plan = app.plan_with(&yaml(&all(&after)), &["--out", "plan.json"]).succeeds();
    plan.says(&format!("takes node port 30041 from Service/renamed, {GAP}"));
    assert_eq!(
        (plan.stdout.matches(GAP).count(), plan.stdout.matches("goes before the prune").count()),
        (7, 3),
        "{plan}"
    );
    app.towline(&["apply", "--plan", "plan.json", "-y"]).succeeds();
    let ports = |names: [&str; 5]| names.map(|name| node_port(&app, name));
    assert_eq!(ports(["new", "opens", "takes", "right", "left"]), [30041, 30043, 30044, 30045, 30046]);
    assert_eq!(app.get("Service/new-balancer")["spec"]["healthCheckNodePort"], 30042);
    assert_eq!(app.get("Service/new-fixed")["spec"]["clusterIP"], "127.96.0.141");
    assert_ne!(node_port(&app, "drops"), 0);
    assert_eq!((app.names("Service").len(), uid(&app.get("Service/left"))), (after.len(), uid(&left)));
    app.plan_with(&yaml(&all(&after)), &["--check", "--thorough"]).succeeds();

    app.on_app(&["rollback", "-y", "--no-wait"]).succeeds().says(GAP);
    assert_eq!(ports(["renamed", "closes", "drops", "left", "right"]), [30041, 30043, 30044, 30045, 30046]);
    app.plan_with(&yaml(&all(&before)), &["--check", "--thorough"]).succeeds();
}

#[test]
fn a_holder_stays_unless_its_successor_can_follow() {
    let app = Scene::new("holders");
    app.create(&yaml(&[&exposed("theirs", 30051), &checked("their-balancer", 30052), &at("their-ip", "127.96.0.151")]));
    let kept = exposed("kept", 30053).annotated("towline/keep", "true");
    let before = [kept, exposed("old", 30054), exposed("other", 30055), at("fixed", "127.96.0.152")];
    app.apply(&yaml(&all(&before))).succeeds();

    let second = json!({"name": "admin", "port": 81, "nodePort": 30051});
    let mut greedy = exposed("greedy", 30054);
    greedy["spec"]["ports"].as_array_mut().unwrap().push(second);
    let refused = [
        exposed("heir", 30053),
        greedy,
        exposed("invalid", 30055).with("spec/sessionAffinity", "Sticky"),
        checked("balancer", 30052),
        at("squatter", "127.96.0.151"),
    ];
    let run = app.apply(&yaml(&all(&refused)));
    assert_ne!(run.code, 0, "{run}");
    run.says("Service/heir needs node port 30053, which Service/kept holds").says("it is marked to be kept");
    run.says("30051: provided port is already allocated").says("Sticky").says("HealthCheck NodePort 30052");
    run.says("Service/squatter needs cluster IP 127.96.0.151, which Service/their-ip in namespace");

    let rivals = yaml(&[&exposed("one", 30054), &exposed("two", 30054)]);
    app.apply(&rivals).exits(2).says("both Service/one and Service/two ask for node port 30054");

    let new = yaml(&[&exposed("new", 30054), &deployment("new", "missing")]);
    app.apply_with(&new, &["Service/new"]).says("30054: provided port is already allocated").never_says(GAP);
    // Its pods never start, so the old Service goes on serving.
    let waiting = deployment("new", "web").annotated("towline/needs", "Job/setup");
    app.apply(&yaml(&[&exposed("new", 30054), &waiting, &job("setup", "crash")])).exits(1).says(GAP);
    assert_eq!(node_port(&app, "old"), 30054);

    // The refusal of the port hides that the address cannot be changed.
    let moved = yaml(&[&exposed("fixed", 30054).with("spec/clusterIP", "127.96.0.153")]);
    app.apply(&moved).says("has to be replaced");
    assert_eq!(app.results().len(), 2);
    app.apply_with(&moved, &["--allow-replace"]).succeeds();
    assert_eq!(node_port(&app, "fixed"), 30054);
}

#[test]
fn a_holder_does_not_go_ahead_of_a_hook_or_command_that_precedes_its_deletion() {
    let app = Scene::new("programs");
    let hook = object("v1", "ConfigMap", "farewell").annotated("helm.sh/hook", "pre-delete");
    app.write("demo/Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}");
    app.write("demo/templates/all.yaml", &yaml(&[&exposed("charted", 30061), &hook]));
    app.write("services.yaml", &yaml(&[&exposed("plain", 30062)]));
    let (common, command) = ("app: test\nmanifests: [services.yaml]\n", "{delete: ['true'], needs: [Service/plain]}");
    app.write("towline.yaml", &format!("{common}charts: {{demo: {{chart: demo}}}}\ncommands: {{backup: {command}}}\n"));
    app.towline(&["apply", "-y"]).succeeds();

    app.write("towline.yaml", common);
    app.write("services.yaml", &yaml(&[&exposed("one", 30061), &exposed("two", 30062)]));
    let run = app.towline(&["apply", "-y"]);
    run.says("only after ConfigMap/farewell has run").says("only after Command/backup has run");
    assert_eq!(app.names("Service"), ["charted", "plain"]);
    app.towline(&["apply", "-y", "--no-hooks", "--skip-delete-commands"]).succeeds();
    assert_eq!(app.names("Service"), ["one", "two"]);
}

#[test]
fn pods_get_a_host_port_or_a_claim_once_the_old_ones_are_gone() {
    let app = Scene::new("pods");
    let with_mode = |name, mode| claim(name, "1Gi").with("spec/accessModes/0", mode);
    let claims = [
        with_mode("once", "ReadWriteOnce"),
        with_mode("alone", "ReadWriteOncePod"),
        with_mode("many", "ReadWriteMany"),
    ];
    let mounts = |name: &str, claim: &str| {
        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
        deployment(name, "web").with("spec/template/spec/volumes", volumes)
    };
    let binds = |name| deployment(name, "web").container("ports", json!([{"containerPort": 80, "hostPort": 18441}]));
    let before = [binds("a"), mounts("b", "once"), mounts("c", "alone"), mounts("d", "many")];
    let after = [binds("e"), mounts("f", "once"), deployment("c", "web"), mounts("g", "alone"), mounts("h", "many")];
    app.apply(&yaml(&[all(&claims), all(&before)].concat())).succeeds();

    let (mut cyclic, pods) = (after.clone(), app.watch("Pod"));
    cyclic[2] = deployment("c", "web").annotated("towline/needs", "Deployment/g");
    let run = app.plan(&yaml(&[all(&claims), all(&cyclic)].concat()));
    run.says("Deployment/g needs something that Deployment/c holds, and Deployment/c waits for it");
    let run = app.apply(&yaml(&[all(&claims), all(&after)].concat())).succeeds();
    run.says("takes host port 18441 from Deployment/a").says("takes claim once from Deployment/b");
    run.says("takes claim alone from Deployment/c").never_says("takes claim many");

    let pods = pods.stop();
    let first = |name: &str| pods.iter().position(|pod| pod["metadata"]["labels"]["app"] == name).unwrap();
    let last = |name: &str| pods.iter().rposition(|pod| uid(pod) == uid(&pods[first(name)])).unwrap();
    let is_handed_over = [("a", "e"), ("b", "f"), ("c", "g"), ("d", "h")].map(|(old, new)| last(old) < first(new));
    assert_eq!(is_handed_over, [true, true, true, false]);
}

/// Refuses a route that another Ingress of the namespace has, in the words of ingress-nginx.
const UNIQUE_ROUTES: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  paramKind: {apiVersion: networking.k8s.io/v1, kind: Ingress}
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}]
  validations:
  - expression: >-
      object.metadata.name == params.metadata.name || !object.spec.rules.exists(one, has(one.host)
      && params.spec.rules.exists(other, has(other.host) && other.host == one.host))
    messageExpression: "'this host is already defined in ingress $NS/' + params.metadata.name"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny], paramRef: {selector: {}, parameterNotFoundAction: Allow}}
"#;

fn ingress(name: &str, hosts: &[&str]) -> Value {
    let path =
        json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}});
    let rules = Vec::from_iter(hosts.iter().map(|host| json!({"host": host, "http": {"paths": [path]}})));
    object("networking.k8s.io/v1", "Ingress", name).with("spec/rules", rules)
}

#[test]
fn a_route_is_handed_over_only_where_it_is_refused_twice() {
    let app = Scene::new("routes");
    let before = [ingress("old", &["a.test"]), ingress("left", &["b.test"]), ingress("right", &["c.test"])];
    let after = [ingress("new", &["a.test"]), ingress("left", &["c.test"]), ingress("right", &["b.test"])];
    app.create(&yaml(&[&ingress("theirs", &["d.test"])]));
    app.apply(&yaml(&all(&before))).succeeds();
    app.plan_with(&yaml(&all(&after)), &["--out", "plan.json"]).succeeds().never_says(GAP);

    app.create(UNIQUE_ROUTES);
    let greedy = yaml(&[&ingress("new", &["a.test", "d.test"])]);
    app.wait_until("the policy is enforced", || app.plan(&greedy).code != 0);
    app.apply(&greedy).says("already defined in ingress").says("/theirs");
    // Nobody has reviewed a gap.
    app.towline(&["apply", "--plan", "plan.json", "-y"]).says("changed in the cluster after it was made");
    assert_eq!(app.results().len(), 1);

    app.converge(&all(&after), &[]).says(&format!("takes route a.test/ from Ingress/old, {GAP}"));
    assert_eq!(app.names("Ingress"), ["left", "new", "right", "theirs"]);
}
