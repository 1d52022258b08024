//! A marker in every place where a secret can enter, looked for in everything that comes out.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::harness::{Run, Scene};

const SOURCES: [&str; 17] = [
    "flag",
    "rotated",
    "inputs",
    "default",
    "inline",
    "dotenv",
    "file",
    "mount",
    "manifest",
    "chart",
    "existing",
    "outside",
    "edit",
    "undeclared",
    "variable",
    "line",
    "query",
];

const DESCRIPTION: &str = r#"
app: vault
health: {grace: 1s}
inputs:
  flag: {secret: true}
  filed: {secret: true}
  preset: {secret: true, default: marker-default}
  undeclared: marker-undeclared
  variable: {env: TOKEN}
  lines: {secret: true, default: "first\nmarker-line\n"}
  short: {secret: true, default: z!q}
  tag: {default: "1"}
existing: {theirs: {object: Secret/theirs}}
secrets:
  own:
    values: {flag: "${flag}", filed: "${filed}", more: "${undeclared} ${variable}", inline: marker-inline}
    from: own.env
    files: [key.pem]
manifests: [k8s]
charts: {db: {chart: chart, values: {password: "${filed}", query: "${lines}marker-query"}}}
commands: {say: {create: [printenv, HOME], run: [cat, key.pem], delete: [cat, own.env]}}
workloads:
  web:
    image: web:${tag}
    replicas: 1
    ports: [80]
    args: ["--token=${flag}"]
    env:
      URL: postgres://app:${preset}@db
      MORE: ${undeclared},${variable},${lines}
      PIN: pin${short}pin
      COPIED: ${existing.theirs.stringData.token}
      OUTSIDE: {secret: outside, key: token}
    files: {/etc/key: {content: marker-mount, secret: true}}
    podAnnotations:
      sandbox.towline/log: "${flag} ${existing.theirs.stringData.token}"
  once: {kind: Job, image: job, podAnnotations: {sandbox.towline/log: "${filed}"}}
"#;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: NAME}, stringData: {token: VALUE}}";

fn secret(name: &str, value: &str) -> String {
    SECRET.replace("NAME", name).replace("VALUE", value)
}

fn plant(app: &Scene) {
    app.write("towline.yaml", DESCRIPTION);
    app.write("inputs.yaml", "filed: marker-inputs");
    app.write("own.env", "DOTENV=marker-dotenv");
    app.write("key.pem", "marker-file\n");
    app.write("k8s/secret.yaml", &secret("plain", "marker-manifest"));
    app.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    app.write("chart/templates/secret.yaml", &secret("charted", "\"marker-chart {{ .Values.password }}\""));
    let config =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: charted}, data: {a: '{{ urlquery .Values.query }}'}}";
    app.write("chart/templates/config.yaml", config);
    app.create(&secret("theirs", "marker-existing"));
    app.create(&secret("outside", "marker-outside"));
}

/// Base64 has three spellings of a text, by where it starts within a longer one.
fn forms(marker: &str) -> Vec<String> {
    let shifted = (0..3).map(|skipped| STANDARD.encode(&marker[skipped..][..(marker.len() - skipped) / 3 * 3]));
    shifted.chain([marker.to_owned()]).collect()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn no_command_shows_or_stores_a_secret() {
    let app = Scene::new("markers");
    plant(&app);
    let [temporary, written] = ["tmp", "written"].map(|name| app.home().join(name));
    fs::create_dir(&temporary).and_then(|()| fs::create_dir(&written)).unwrap();
    let mut runs: Vec<Run> = Vec::new();
    let mut run = |line: &str, code: i32| {
        let line = format!("--inputs inputs.yaml --set flag=marker-flag {line}");
        let line = line.replace("WRITTEN", written.to_str().unwrap());
        let words: Vec<_> = line.split(' ').collect();
        runs.push(app.run(app.command(&words).env("TMPDIR", &temporary).env("TOKEN", "marker-variable")).exits(code));
    };

    for line in ["render", "render --explain web", "render --explain own", "render --explain db", "env", "plan -v"] {
        run(line, 0);
        run(&format!("{line} -o json"), 0);
    }
    run("render --out WRITTEN/objects", 2);
    run("render --out WRITTEN/objects --skip-secrets", 0);
    run("plan -o markdown", 0);
    run("plan --read-only -v", 0);
    run("plan --out WRITTEN/first.plan", 0);
    run("apply -y --debug --plan WRITTEN/first.plan", 0);

    app.edit("Secret/own", "kubectl-edit", json!({"stringData": {"inline": "marker-edit"}}));
    run("plan --set flag=marker-rotated --out WRITTEN/second.plan --thorough --debug", 0);
    run("plan --set flag=marker-rotated --conflicts stop", 1);
    run("apply -y --set flag=marker-rotated -o json", 0);
    run("apply -y --set tag=crash --rollback-on-failure --debug", 1);
    for line in ["status -v", "history", "list", "endpoints", "graph", "logs", "run once"] {
        run(&format!("{line} --debug"), 0);
        run(&format!("{line} -o json"), 0);
    }
    run("run say", 1);
    run("run say -o json", 0);
    run("rollback 1 -y -v", 0);
    assert!(app.towline(&["logs", "--show-secrets"]).stdout.contains("marker-flag"));

    // Both the files' own errors and the server's quote what they refuse.
    let mistakes = [
        ("replicas: 1", "replicas: ${flag}"),
        ("inline: marker-inline}", "inline: [marker-inline}"),
        ("replicas: 1", "labels: {token: '${flag} !'}"),
        ("replicas: 1", "podPatch: {spec: {dnsPolicy: '${flag}'}}"),
        ("chart: chart,", "chart: broken,"),
    ];
    app.write("broken/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    app.write("broken/templates/secret.yaml", "{{ fail .Values.password }}");
    for (right, wrong) in mistakes {
        app.write("towline.yaml", &DESCRIPTION.replace(right, wrong));
        run("plan --debug", 2);
        run("apply -y -o json", 2);
    }
    app.write("towline.yaml", DESCRIPTION);
    run("delete -y -v", 0);

    let files = files_under(&app.home());
    assert!(files.iter().any(|file| file.ends_with("second.plan")));
    for form in SOURCES.iter().flat_map(|source| forms(&format!("marker-{source}"))).chain(["z!q".into()]) {
        runs.iter().for_each(|run| drop(run.never_says(&form)));
        for file in &files {
            assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains(&form), "{form} is in {file:?}");
        }
    }
    // The markers do reach the objects, so their absence above means something.
    let mut render = app.command(&["render", "--show-secrets", "--inputs", "inputs.yaml", "--set", "flag=marker-flag"]);
    let shown = app.run(render.env("TOKEN", "marker-variable"));
    for source in SOURCES.iter().filter(|source| !["rotated", "outside", "edit"].contains(source)) {
        assert!(forms(&format!("marker-{source}")).iter().any(|form| shown.stdout.contains(form)), "{source}");
    }
}

#[test]
fn an_operation_hides_secrets_in_what_it_quotes_of_a_pod() {
    let app = Scene::new("markers-operate");
    app.write(
        "towline.yaml",
        "app: vault\nhealth: {grace: 1s}\nsecrets: {own: {values: {token: marker-inline}}}\n\
         workloads: {web: {image: web, replicas: 1, ports: [80], \
         podAnnotations: {sandbox.towline/log: using marker-inline, sandbox.towline/crash: '3'}}}",
    );
    app.towline(&["apply", "-y", "--no-wait"]).succeeds();
    for operation in [&["restart", "web"][..], &["scale", "web", "2"], &["status", "--wait"]] {
        app.towline(operation).exits(1).says("using (hidden)").never_says("marker-inline");
    }
}

#[test]
fn an_operation_hides_secrets_in_why_no_pod_is_ready() {
    let app = Scene::new("markers-unready");
    app.write(
        "towline.yaml",
        "app: vault\nsecrets: {own: {values: {token: marker-inline}}}\ncommands: {console: {in: web, run: [console]}}\n\
         workloads: {web: {image: web, replicas: 1, ports: [80], podPatch: {spec: {schedulerName: none}}}}",
    );
    app.towline(&["apply", "-y", "--no-wait"]).succeeds();
    app.wait_until("there is a pod", || !app.names("Pod").is_empty());
    let refusal = json!({"type": "PodScheduled", "status": "False", "message": "cannot use marker-inline"});
    app.set_status(&format!("Pod/{}", app.names("Pod")[0]), json!({"conditions": [refusal]}));
    for operation in [["logs", "web"], ["shell", "web"], ["forward", "web"], ["run", "console"]] {
        app.towline(&operation).exits(1).says("cannot use (hidden)").never_says("marker-inline");
    }
}
