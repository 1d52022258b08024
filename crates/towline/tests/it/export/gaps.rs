//! What a chart cannot express.

use super::{assert_same, export, template};
use crate::harness::Scene;

#[test]
fn each_gap_is_reported_with_its_place() {
    let scene = Scene::without_namespace("export-gaps");
    scene.write(
        "towline.yaml",
        "app: test
inputs: {extra: {type: boolean, default: false}, grace: 30s}
workloads:
  web: {image: web, seed: [image], rollout: {grace: '${grace}'}}
  extra: {image: web, enabled: '${extra}'}
  late: {image: web, needs: [web]}
commands:
  warm: {create: [echo]}",
    );
    let run = export(&scene, &[]);
    for (message, place) in [
        ("cannot seed fields", "4:3"),
        ("the input `grace` decides structure, is converted", "4:53"),
        ("the input `extra` decides structure", "5:32"),
        ("does not hold `late` back", "6:3"),
        ("the command `warm` is left out", "8:3"),
    ] {
        let after = run.stderr.split_once(message).unwrap_or_else(|| panic!("no {message:?} in {run}")).1;
        assert!(after.lines().nth(1).unwrap().ends_with(&format!("towline.yaml:{place}")), "{message}: {run}");
    }
    assert_same(&scene, &["--set", "extra=false"], &[]);
    template(&scene, &["--set", "extra=true"]).exits(1).says("schema");
    export(&scene, &["--set", "extra=true"]);
    assert_same(&scene, &[], &["--set", "extra=true"]);
}

#[test]
fn helm_keeps_what_the_app_keeps() {
    let scene = Scene::new("export-keep");
    scene.write("towline.yaml", "app: test\nconfigs: {a: {}, b: {}}\ndelivery: [{match: {name: a}, keep: true}]");
    export(&scene, &[]);
    scene.helm(&["install", "test", "chart"]).succeeds();
    scene.helm(&["uninstall", "test"]).succeeds();
    assert_eq!(scene.names("ConfigMap"), ["a"]);
}

#[test]
fn nothing_is_written_where_the_chart_would_be_wrong() {
    let scene = Scene::without_namespace("export-refused");
    let switched = "configs: {a: {}, b: {enabled: '${x}'}}";
    for (rest, flag, message) in [
        (format!("inputs: {{x: {{}}}}\n{switched}"), "-v", "needs its value now"),
        (format!("inputs: {{x: {{secret: true}}}}\n{switched}"), "--set=x=true", "though it is secret"),
        (
            "existing: {q: {object: Service/q}}\nconfigs: {a: {values: {a: '${existing.q.port}'}}}".into(),
            "-v",
            "make it an input",
        ),
        ("configs: {a: {}}".into(), "--chart-version=1.0/../x", "cannot be a chart's version"),
    ] {
        scene.write("towline.yaml", &format!("app: test\n{rest}"));
        scene.towline(&["export", "helm", "chart", flag]).exits(2).says(message);
        assert!(!scene.dir().join("chart").exists());
    }
    scene.write("chart/values.yaml", "mine");
    scene.towline(&["export", "helm", "chart"]).exits(2).says("Towline did not write it");
}

#[test]
fn a_list_that_is_read_by_item_keeps_its_value_and_a_secret_one_is_refused() {
    let scene = Scene::without_namespace("export-items");
    let write = |keys: &str| {
        let inputs = format!("inputs: {{keys: {{type: list, default: [hunter22], {keys}}}}}");
        scene.write("towline.yaml", &format!("app: test\n{inputs}\nconfigs: {{a: {{values: {{a: '${{keys[0]}}'}}}}}}"));
    };
    write("secret: true");
    scene.towline(&["export", "helm", "chart"]).exits(2).says("though it is secret");
    assert!(!scene.dir().join("chart").exists());
    write("");
    export(&scene, &[]).says("`keys` is read item by item");
    template(&scene, &["--set", "keys={other}"]).exits(1).says("schema");
}

#[test]
fn a_list_that_narrows_cannot_be_emptied() {
    let scene = Scene::without_namespace("export-narrow");
    scene.write(
        "towline.yaml",
        "app: test\ninputs: {names: {type: list, default: [a]}}
access: {roles: {r: {rules: [{resources: secrets, resourceNames: '${names}', verbs: get}]}}}",
    );
    export(&scene, &[]);
    assert_same(&scene, &["--set", "names={b}"], &["--set", "names=[b]"]);
    template(&scene, &["--set-json", "names=[]"]).exits(1).says("schema");
}

#[test]
fn no_chart_is_written_that_holds_the_text_of_a_secret_input() {
    let scene = Scene::without_namespace("export-leak");
    scene.write(
        "towline.yaml",
        "app: test\ninputs: {key: {secret: true}}
workloads: {db: {image: postgres, env: {KEY: '${key}', COPY: hunter22}}}",
    );
    scene.towline(&["export", "helm", "chart", "--set", "key=hunter22"]).exits(2).says("templates/deployment-db.yaml");
    assert!(!scene.dir().join("chart").exists());
    export(&scene, &["--set", "key=postgres"]);
}
