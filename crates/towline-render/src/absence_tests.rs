//! A blank, an empty file or a setting that cannot be honoured opens no access and picks no default.

use serde_json::json;

use crate::testing::*;
use crate::{App, Bundle, Error, Facts, Load, Need};

const WEB: &str = "workloads:\n  web:\n    image: w\n    ports: [80]\n";

#[track_caller]
fn assert_one_error(result: Result<Bundle, Error>, part: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.diagnostics.len(), 1, "{error}");
    assert_mentions(error, &[part, "hint: "]);
}

#[test]
fn a_blank_in_a_description_is_an_error_at_its_key() {
    for (more, error) in [
        ("    network:\n      from:\n        # - api", ":6:7: `from`"),
        ("    service:\n      type: LoadBalancer\n      sourceRanges:\n      # - 10.0.0.0/8", ":7:7: `sourceRanges`"),
        ("    permissions: [{resources: secrets, verbs: get, resourceNames: }]", ":5:52: `resourceNames`"),
        ("secrets:\n  db:\n    values:\n      password: #x7-Kq", ":8:7: `password`"),
        ("    args:\n    -\n    - b", "this list entry"),
        ("    env: {A}", "`A`"),
        ("    extends:", ":5:5: `extends`"),
        ("include:", ":5:1: `include`"),
        ("cluster:\n  context:", ":6:3: `context`"),
        ("inputs: {pw: {secret: }}", "`secret`"),
        ("templates:\n  unused:\n    security:", ":7:5: `security`"),
        ("environments:\n  unused:\n    workloads:\n      web:", ":8:7: `web`"),
        ("inputs: {pw: dev}\nenvironments: {prod: {default: true, inputs: {pw: }}}", "`pw`"),
        ("charts: {c: {chart: 'oci://example.com/c', values: {password: }}}", "`password`"),
        ("    network: &none\n    security: *none", "`"),
    ] {
        let found = describe(&format!("{WEB}{more}")).unwrap_err();
        assert!(found.diagnostics.iter().all(|one| one.message.ends_with("has no value")), "{found}");
        assert_mentions(&found, &[error]);
        assert!(!format!("{found:?}").contains("x7-Kq"), "{found:?}");
    }
}

#[test]
fn a_blank_is_refused_in_an_included_file_and_when_the_app_is_only_identified() {
    let project = Project::new(&[("towline.yaml", "include: more.yaml"), ("more.yaml", "namespace:\n")]);
    assert_mentions(project.load().header().unwrap_err(), &["more.yaml:1:1: `namespace` has no value"]);
}

#[test]
fn a_written_null_still_removes() {
    for null in ["null", "~"] {
        let text = format!(
            "{WEB}    network: {{from: []}}\nenvironments: {{dev: {{default: true, workloads: {{web: {{network: {null}}}}}}}}}"
        );
        assert_eq!(ids(&describe(&text).unwrap()), ["Deployment/web", "Service/web"]);
    }
}

#[test]
fn a_blank_in_a_manifest_is_refused_where_it_lifts_a_restriction_or_erases_a_secret() {
    let render = |kind: &str, body: &str| {
        Project::new(&[("a.yaml", &format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: a}}\n{body}"))]).render()
    };
    for (kind, body, error) in [
        ("NetworkPolicy", "spec:\n  ingress:\n  - from:\n    # - podSelector: {}", "a.yaml:6:5: `from` has no"),
        ("NetworkPolicy", "spec: {ingress: [{from: [{podSelector: {matchLabels: }}]}]}", "`matchLabels` has no"),
        ("NetworkPolicy", "spec: {egress: }", "`egress` has no"),
        ("Role", "rules: [{resourceNames: }]", "`resourceNames` has no"),
        ("Service", "spec: {loadBalancerSourceRanges: }", "`loadBalancerSourceRanges` has no"),
        ("Secret", "stringData:\n  password: #x7-Kq", "a.yaml:5:3: `password` has no"),
    ] {
        assert_one_error(render(kind, body), error);
    }
    for (kind, body) in [
        ("NetworkPolicy", "spec: {policyTypes: [Ingress, Egress], ingress: , egress: }"),
        ("Role", "rules: [{resourceNames: null}]"),
        ("Service", "spec: {ports: }"),
        ("Secret", "data:"),
        ("ConfigMap", "data: {a: }"),
    ] {
        assert_eq!(render(kind, body).unwrap().entries.len(), 1);
    }
}

fn with_inputs(name: &str, text: &str) -> Result<Bundle, Error> {
    let description = "inputs: {pw: dev, net: {type: map, default: {}}}\nconfigs: {c: {values: {pw: '${pw}'}}}";
    let project = Project::new(&[("towline.yaml", description), (name, text)]);
    App::load(&Load { input_files: vec![project.0.path().join(name)], ..project.load() })?.render(&Facts::default())
}

#[test]
fn an_input_never_falls_back_on_its_default_because_its_value_is_absent() {
    for (name, text, error) in [
        ("in.yaml", "", "in.yaml:1:1: this file holds nothing"),
        ("in.json", "\n", "holds nothing"),
        ("in.env", "# generated\n", "holds nothing"),
        ("in.yaml", "pw:\n", "in.yaml:1:1: `pw` has no value"),
        ("in.json", r#"{"pw": null}"#, "`pw` has no value"),
        ("in.yaml", "net:\n  from:\n", "in.yaml:2:3: `from` has no value"),
    ] {
        assert_one_error(with_inputs(name, text), error);
    }
    for (name, text, value) in [("in.yaml", "{}", "dev"), ("in.yaml", "pw: ''", ""), ("63", "pw: a=b", "a=b")] {
        assert_eq!(field(&with_inputs(name, text).unwrap(), "ConfigMap/c", "data.pw"), value);
    }
}

#[test]
fn a_file_or_folder_that_is_named_must_hold_something() {
    for description in [
        "secrets: {s: {from: empty.env}}",
        "secrets: {s: {from: empty.yaml}}",
        "secrets: {s: {files: [empty.env]}}",
        "configs: {c: {from: some}}",
        "workloads: {w: {image: w, files: {/a: {from: empty.env}}}}",
        "include: empty.yaml\nconfigs: {c: {}}",
        "charts: {c: {chart: 'oci://example.com/c', valuesFiles: empty.yaml}}",
        "manifests: empty.yaml\nconfigs: {c: {}}",
        "manifests: none\nconfigs: {c: {}}",
        "configs: {c: {from: none}}",
    ] {
        let files = [("empty.env", ""), ("empty.yaml", ""), ("some/a", "a"), ("some/b", ""), ("none/.keep", "")];
        assert_one_error(Project::new(&[&files[..], &[("towline.yaml", description)]].concat()).render(), " holds no");
    }
    let project = Project::new(&[("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"), ("b.yaml", "")]);
    let paths = ["a.yaml", "b.yaml"].map(|name| project.0.path().join(name)).into();
    assert_mentions(App::load(&Load { paths, ..project.load() }).err().unwrap(), &["b.yaml holds no objects"]);
}

#[test]
fn only_a_charts_own_values_file_may_have_blanks() {
    let values = |file: &str, text: &str| {
        let description = format!("charts: {{c: {{chart: chart, valuesFiles: {file}}}}}");
        let project = Project::new(&[("towline.yaml", &description), ("chart/Chart.yaml", "name: c"), (file, text)]);
        let app = App::load(&project.load()).unwrap();
        match &app.needs(&Facts::default()).unwrap()[..] {
            [Need::Chart(request)] => Ok(request.values.clone()),
            _ => Err(app.render(&Facts::default()).unwrap_err()),
        }
    };
    assert_mentions(values("v.yaml", "auth:\n  password: #x7").unwrap_err(), &["v.yaml:2:3: `password` has no value"]);
    assert_eq!(values("v.yaml", "a: null").unwrap().expose(), &json!({"a": null}));
    assert_eq!(values("chart/ci/v.yaml", "a:").unwrap().expose(), &json!({"a": null}));
}

#[test]
fn a_unit_must_suit_what_it_measures() {
    let web = |keys: &str| format!("workloads: {{web: {{image: w, {keys}}}}}");
    for (keys, cause) in [
        ("resources: {memory: 128m}", "thousandths of a byte"),
        ("resources: {memory: [512, 1Gi]}", "it counts bytes"),
        ("resources: {ephemeralStorage: 500m}", "thousandths of a byte"),
        ("storage: {data: {size: 10}}", "it counts bytes"),
        ("mounts: {/tmp: {empty: {size: 64m}}}", "thousandths of a byte"),
        ("resources: {cpu: 100M}", "as 100m or 0.1"),
        ("transforms: [{steps: {setResources: {cpu: 1Gi}}}]", "as 100m or 0.1"),
    ] {
        assert_one_error(describe(&web(keys)), cause);
    }
    let bundle = describe(&web("resources: {cpu: [100m, 2], memory: [0, 1288490188800m], extended: {a.b/gpu: 1}}"));
    let limits = "{cpu: '2', memory: 1288490188800m, a.b/gpu: '1'}";
    assert_fields(&bundle.unwrap(), "Deployment/web", &[("main.resources.limits", limits)]);
}

#[test]
fn a_file_of_another_sort_is_called_by_its_name() {
    let load = |name: &str, text: &str| {
        let project = Project::new(&[(name, text)]);
        App::load(&Load { paths: vec![project.0.path().join(name)], ..project.load() })?.render(&Facts::default())
    };
    let config = r#""apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}"#;
    for (name, text, error) in [
        ("a.json", format!("// note\n{{{config}}}"), "a.json:1:1: JSON has no comments"),
        ("a.json", format!("{{{config},\n  // note\n  \"data\": {{}}}}"), "a.json:2:3: JSON has no comments"),
        ("a.json", format!("{{{config},\n\"é\": 1 /* note */}}"), "a.json:2:8: JSON has no comments"),
        ("compose.yaml", "services:\n  web:\n    image: w\nvolumes:\n  data:\n".into(), "a Docker Compose file"),
        ("towline.yaml", "env:\n\tA: ${app}".into(), "indent with spaces"),
        ("Chart.yaml", "apiVersion: v2\nname: c".into(), "part of a Helm chart"),
        ("kustomization.yaml", "resources: [a.yaml]".into(), "part of a kustomization"),
    ] {
        assert_one_error(load(name, &text), error);
    }
    let bundle = load("a.json", &format!(r#"{{{config}, "data": {{"a": "http://a /* b"}}}}"#)).unwrap();
    assert_eq!(field(&bundle, "ConfigMap/a", "data.a"), "http://a /* b");
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_of_inputs_serves_every_load() {
    use std::io::Write as _;
    use std::os::fd::AsRawFd as _;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"a: b\n").unwrap();
    drop(writer);
    let project = Project::new(&[("towline.yaml", "inputs: {a: default}\nconfigs: {c: {}}")]);
    let load = Load { input_files: vec![format!("/dev/fd/{}", reader.as_raw_fd()).into()], ..project.load() };
    for load in [load.clone(), load] {
        assert_eq!(App::load(&load).unwrap().render(&Facts::default()).unwrap().inputs["a"].value.expose(), "b");
    }
}
