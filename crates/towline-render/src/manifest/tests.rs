use serde_json::json;

use crate::testing::{Project, assert_mentions, entry, ids, object, yaml};
use crate::{Bundle, Error, Method, ReadyRule, Update};

fn render(text: &str) -> Result<Bundle, Error> {
    Project::new(&[("a.yaml", text)]).render()
}

fn config(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
}

fn pod(container: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:\n  containers:\n  - name: web\n    {container}\n")
}

fn annotated(annotations: &str) -> Result<Bundle, Error> {
    render(&format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n  annotations: {annotations}\n\
         spec: {{replicas: 3, paused: true, template: {{spec: {{containers: [{{name: web, image: 'web:1'}}]}}}}}}"
    ))
}

#[test]
fn folders_are_read_in_order_and_other_files_are_left_out() {
    let files = [
        ("b.yml", config("b")),
        ("a/z.yaml", config("a")),
        (".git/x.yaml", config("x")),
        ("README.md", "# hello".into()),
        ("package.json", "{\"name\": \"x\"}".into()),
    ];
    let bundle = Project::new(&files.each_ref().map(|(name, text)| (*name, text.as_str()))).render().unwrap();
    assert_eq!(ids(&bundle), ["ConfigMap/a", "ConfigMap/b"]);
    assert_mentions(&bundle.warnings[0], &["package.json", "skipped"]);
}

#[test]
fn lists_are_flattened_but_a_kind_that_only_ends_in_list_is_an_object() {
    let text = format!(
        "{{apiVersion: v1, kind: List, items: [{}]}}\n---\n{{apiVersion: v1, kind: List, items: []}}\n---\n\
         {{apiVersion: v1, kind: ConfigMapList, items: [{{metadata: {{name: b}}}}]}}\n---\n\
         {{apiVersion: x.io/v1, kind: AllowList, metadata: {{name: c}}}}",
        config("a")
    );
    assert_eq!(ids(&render(&text).unwrap()), ["ConfigMap/a", "ConfigMap/b", "AllowList/c"]);
}

#[test]
fn bad_input_is_reported_with_its_place() {
    assert_mentions(render("# nothing\n").unwrap_err(), &["no objects"]);
    let error = render("apiVersion: v1\nmetadata: {name: a}\n---\napiVersion: v1\nkind: Pod\n").unwrap_err();
    assert_mentions(
        error,
        &["a.yaml:1:1: this object has no `kind`", "a.yaml:4:1: this object has no `metadata.name`"],
    );
    let error = render(&format!("{0}\n---\n{0}", config("a"))).unwrap_err();
    assert_mentions(error, &["a.yaml:3:1: ConfigMap/a is declared twice", "a.yaml:1:1"]);
    let error = render(&pod("args: [on, 80]")).unwrap_err();
    assert_mentions(
        error,
        &["a.yaml:7:12: Pod/p: `spec.containers.0.args.0` must be text, but is a boolean", "a number"],
    );
}

#[test]
fn what_needs_another_program_is_refused() {
    for name in ["inner/kustomization.yaml", "inner/Chart.yaml"] {
        assert_mentions(Project::new(&[(name, "")]).render().unwrap_err(), &["no folder of plain manifests"]);
    }
    {
        let (name, text) = ("s.yaml", "{kind: Secret, sops: {mac: x}}");
        assert_mentions(Project::new(&[(name, text)]).render().unwrap_err(), &["no key at hand opens it"]);
    }
}

#[test]
fn an_exported_object_loses_what_the_server_wrote() {
    let bundle = render(
        "{apiVersion: v1, kind: Service, status: {}, spec: {clusterIP: 10.0.0.1, type: null, ports: [{port: 1, nodePort: 0}]},
          metadata: {name: s, uid: u, resourceVersion: '1', generation: 1, creationTimestamp: null, managedFields: [],
                     labels: {a: }}}",
    );
    let expected = "{apiVersion: v1, kind: Service, metadata: {name: s, labels: {a: ''}}, spec: {ports: [{port: 1}]}}";
    assert_eq!(object(&bundle.unwrap(), "Service/s"), &yaml(expected));
}

#[test]
fn nulls_stay_in_custom_kinds() {
    let bundle = render("{apiVersion: x.io/v1, kind: X, metadata: {name: x}, spec: {a: null}}").unwrap();
    assert_eq!(object(&bundle, "X/x")["spec"], json!({"a": null}));
}

#[test]
fn string_data_is_folded_into_data() {
    let secret = |rest| render(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, {rest}}}"));
    let bundle = secret("data: {a: eA==, b: eA==}, stringData: {b: hi}").unwrap();
    assert_eq!(object(&bundle, "Secret/s")["data"], json!({"a": "eA==", "b": "aGk="}));
    assert!(object(&bundle, "Secret/s").get("stringData").is_none());
    let error = secret("data: {a: 'hush!'}").unwrap_err();
    assert!(error.to_string().contains("not base64") && !format!("{error:?}").contains("hush"));
}

#[test]
fn a_repeated_variable_keeps_its_last_value_and_its_readers_their_meaning() {
    let env = "env: [{name: A, value: '1'}, {name: B, value: '$(A) $$(A)'}, {name: A, value: '$(A)2'}, {name: C, value: $(A)}]";
    let bundle = render(&pod(env)).unwrap();
    let expected = "[{name: B, value: '1 $$(A)'}, {name: A, value: '12'}, {name: C, value: $(A)}]";
    assert_eq!(object(&bundle, "Pod/p")["spec"]["containers"][0]["env"], yaml(expected));
    assert_mentions(&bundle.warnings[0], &["container `web` sets the variable `A` twice"]);
    let error = render(&pod("env: [{name: A, valueFrom: {}}, {name: A, value: $(A)}]")).unwrap_err();
    assert_mentions(error, &["reads the first"]);
}

#[test]
fn a_repeated_port_is_an_error_unless_the_protocols_differ() {
    let error = render(&pod("ports: [{containerPort: 53}, {containerPort: 53, protocol: TCP}]")).unwrap_err();
    assert_mentions(error, &["a.yaml:7:", "container `web` lists port 53/TCP twice"]);
    assert!(render(&pod("ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]")).is_ok());
}

#[test]
fn annotations_set_the_policy() {
    let bundle = annotated(
        "{towline/method: client, towline/update: never, helm.sh/resource-policy: keep, towline/timeout: 1.5m, \
          towline/ready: condition=Synced, towline/needs: 'Job/a, Job/b', towline/drain: 'false'}",
    )
    .unwrap();
    let crate::Entry { policy, needs, .. } = entry(&bundle, "Deployment/web");
    assert_eq!((policy.method, policy.update, policy.keep, policy.drain), (Method::Client, Update::Never, true, false));
    assert_eq!(policy.timeout_seconds, Some(90));
    assert_eq!(policy.ready, Some(ReadyRule::Condition { r#type: "Synced".into(), status: "True".into() }));
    assert_eq!(needs, &["Job/a", "Job/b"]);
}

#[test]
fn a_mistyped_policy_is_an_error() {
    let error = annotated("{towline/update: recreat, towline/kep: 'true', towline/seed: imag}").unwrap_err();
    assert_mentions(error, &["a.yaml:5:", "did you mean `recreate`", "did you mean `keep`", "did you mean `image`"]);
}

#[test]
fn seeded_fields_are_only_in_the_creation_payload() {
    let bundle = annotated("{towline/seed: 'image, replicas, spec.paused'}").unwrap();
    let entry = entry(&bundle, "Deployment/web");
    assert_eq!(entry.object.json()["spec"], yaml("template: {spec: {containers: [{name: web}]}}"));
    assert_eq!(entry.creation.as_ref().unwrap().json()["spec"]["replicas"], 3);
    assert_mentions(annotated("{towline/seed: spec.pased}").unwrap_err(), &["no such field"]);
}
