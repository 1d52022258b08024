//! Plain text goes to the cluster and nowhere else.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{Keyed, decoded};
use crate::harness::Scene;

const DESCRIPTION: &str = "app: test
inputs: {token: {}, pin: {}, count: {type: integer}}
secrets: {db: {from: db.yaml}}
configs: {links: {values: {url: 'https://${token}@example.com', pin: '${pin}'}}}
manifests: [quota.yaml]
workloads: {job: {kind: CronJob, schedule: '@daily', image: a, patch: {spec: {startingDeadlineSeconds: '${count}'}}}}";

/// Each value ends in `round`, so that those of two rounds differ. Returns them.
fn write_round(scene: &Keyed, round: u8) -> Vec<String> {
    let values = ["hunter2", "tok-en-", "zq", "987654", "wv"].map(|stem| format!("{stem}{round}"));
    let [password, token, pin, count, short] = &values;
    scene.encrypt("db.yaml", &format!("password: {password}"), &[]);
    scene.encrypt("in.yaml", &format!("{{token: {token}, pin: {pin}, count: {count}}}"), &[]);
    let manifest = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: own}}\ndata: {{short: {short}}}");
    scene.encrypt("quota.yaml", &manifest, &["--encrypted-regex", "^data$"]);
    [BASE64_STANDARD.encode(password)].into_iter().chain(values).collect()
}

#[test]
fn no_output_and_no_file_holds_a_value_old_or_new() {
    let scene = Keyed::new(Scene::new("sops-leaks"));
    scene.write("towline.yaml", DESCRIPTION);
    let mut secrets = write_round(&scene, 1);
    let run = |words: &str, secrets: &[String]| {
        let run = scene.towline(&words.split(' ').chain(["--inputs", "in.yaml"]).collect::<Vec<_>>());
        // The namespace's random letters cannot spell one, since each ends in a digit.
        secrets.iter().fold(run, |run, secret| run.never_says(secret))
    };
    run("apply -y -v --debug", &secrets).succeeds();
    secrets.extend(write_round(&scene, 2));
    for words in ["plan -v", "plan -o json", "plan -o markdown", "plan --read-only", "render", "status", "history"] {
        run(words, &secrets).succeeds();
    }
    run("plan --out saved", &secrets).succeeds().says("4 to update").says("-   url: (hidden");
    run("render --out out --show-secrets", &secrets).exits(2).says("never go to disk");
    run("render --out out --skip-secrets", &secrets).succeeds();
    let saved: serde_json::Value = serde_json::from_slice(&fs::read(scene.dir().join("saved")).unwrap()).unwrap();
    assert!(secrets.iter().all(|secret| !saved["bundle"].to_string().contains(secret)), "{saved}");
    assert_eq!(fs::read_dir(scene.dir().join("out")).unwrap().count(), 1, "only the index");

    let applied = scene.towline(&["apply", "--plan", "saved", "-y"]).succeeds();
    secrets.iter().fold(applied, |run, secret| run.never_says(secret));
    assert_eq!(decoded(&scene.get("Secret/db"))["password"], "hunter22");
    assert_eq!(scene.get("ConfigMap/links")["data"]["url"], "https://tok-en-2@example.com");
    assert_eq!(scene.get("ConfigMap/own")["data"]["short"], "wv2");

    scene.write("towline.yaml", "{app: test, configs: {links: {values: {url: none}}, own: {}}}");
    secrets
        .iter()
        .fold(scene.towline(&["plan"]).succeeds().says("+   url: none"), |run, secret| run.never_says(secret));
}

#[test]
fn neither_our_errors_nor_the_servers_quote_a_value() {
    let scene = Keyed::new(Scene::new("sops-errors"));
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {type: hunter22, ports: [{port: 80}]}";
    scene.encrypt("app.yaml", service, &[]);
    scene.towline(&["plan", "-f", "app.yaml", "--app", "test"]).exits(2).says("spec.type").never_says("hunter22");
    scene.encrypt("in.json", r#"{"port": "hunter22"}"#, &[]);
    scene.write("towline.yaml", "{app: test, inputs: {port: {}}, workloads: {web: {image: a, ports: ['${port}']}}}");
    scene.towline(&["plan", "--inputs", "in.json"]).exits(2).says("is not a port").never_says("hunter22");
}

#[test]
fn a_charts_values_reach_helm_through_a_pipe_and_are_hidden_in_its_objects() {
    let scene = Keyed::new(Scene::new("sops-chart"));
    scene.write("store/Chart.yaml", "{apiVersion: v2, name: test, version: 1.0.0}");
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: store}, data: {a: 'x{{ .Values.password }}', b: open}}";
    scene.write("store/templates/config.yaml", template);
    scene.write("towline.yaml", "{app: test, charts: {test: {chart: store, valuesFiles: values.yaml}}}");
    // Notes the arguments, the environment and the temporary files that the real program is started with.
    let spy = "#!/bin/sh\n{ echo \"$@\"; /usr/bin/env; /bin/grep -r '' \"$TMPDIR\"; } >> seen\nPATH=$REAL_PATH exec helm \"$@\"";
    fs::set_permissions(scene.write("bin/helm", spy), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    fs::create_dir(scene.dir().join("tmp")).unwrap();
    let real_path = scene.run(&mut scene.program("/bin/sh", &["-c", "printf %s \"$PATH\""])).stdout;
    for (password, flags) in [("hunter21", &[][..]), ("hunter22", &["-f", "store", "--inputs", "values.yaml"])] {
        scene.encrypt("values.yaml", &format!("password: {password}"), &[]);
        let mut command = scene.command(&[&["apply", "-y", "-v", "--debug"], flags].concat());
        command
            .env("REAL_PATH", &real_path)
            .env("PATH", scene.dir().join("bin"))
            .env("TMPDIR", scene.dir().join("tmp"));
        scene.run(&mut command).succeeds().says("b: open").never_says("hunter2");
        assert_eq!(scene.get("ConfigMap/store")["data"]["a"], format!("x{password}"));
    }
    let seen = fs::read_to_string(scene.dir().join("seen")).unwrap();
    assert!(seen.contains("template") && !seen.contains("hunter2"), "{seen}");
}
