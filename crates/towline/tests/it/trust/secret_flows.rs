//! Secrets that nobody has declared, that have been replaced or that were set by hand, and public text that looks like one.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;

use serde_json::{Value, json};

use crate::harness::{Run, Scene};

fn run(app: &Scene, line: &str) -> Run {
    app.towline(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn an_input_that_goes_into_a_secret_is_not_shown_among_the_inputs() {
    let app = Scene::new("undeclared");
    app.write("towline.yaml", "app: vault\ninputs: {pw: {}, tag: hunter22}\nsecrets: {db: {values: {pw: '${pw}'}}}");
    for line in ["plan", "plan -o json", "plan -o markdown", "plan --out saved", "apply -y --plan saved"] {
        run(&app, &format!("{line} --set pw=marker-pw")).succeeds().never_says("marker-pw").says("hunter22");
    }
    assert!(!fs::read_to_string(app.dir().join("saved")).unwrap().contains("marker-pw"));
}

#[test]
fn an_input_is_read_from_its_variable_after_flags_and_files() {
    let app = Scene::new("variable");
    app.write(
        "towline.yaml",
        "app: vault\ninputs: {token: {secret: true, env: TOKEN, default: dev}}\nconfigs: {c: {values: {token: '${token}'}}}",
    );
    app.write("in.yaml", "token: from-file");
    let with = |value: &str, words: &[&str]| app.run(app.command(words).env("TOKEN", value));
    let render = |more: &[&str]| with("${not-a-reference}", &[&["render", "--show-secrets"], more].concat()).succeeds();
    render(&[]).says("token: ${not-a-reference}");
    render(&["--inputs", "in.yaml"]).says("token: from-file");
    render(&["--set", "token=from-flag"]).says("token: from-flag");
    with("marker-token", &["plan", "-v"]).succeeds().says("from variable TOKEN").never_says("marker-token");
    with("", &["plan"]).exits(2).says("the variable TOKEN is set and empty").says("towline.yaml:2");
    run(&app, "render --show-secrets").succeeds().says("token: dev");
}

#[test]
fn public_text_is_never_hidden() {
    let app = Scene::new("public");
    let description = "app: blog\nhealth: {grace: 1s}\ninputs: {tag: '6', user: {secret: true, default: wordpress}}\n\
        secrets: {db: {values: {DB_USER: '${user}', DB_NAME: wordpress, PORT: '6'}}}\n\
        workloads: {web: {image: 'wordpress:${tag}', replicas: 1, ports: [80], env: {THEME: 'wordpress-${tag}'}}}";
    app.write("towline.yaml", description);
    run(&app, "apply -y -v").succeeds().says("image: wordpress:6").says("value: wordpress-6");
    let hides_only_the_input =
        |run: Run| assert_eq!([&*run.stdout, &run.stderr].concat().matches("(hidden").count(), 1);
    hides_only_the_input(run(&app, "apply -y --set tag=6-missing").exits(1).says("\"wordpress:6-missing\""));
    for line in ["plan --set tag=7", "rollback -y"] {
        hides_only_the_input(run(&app, line).succeeds().says("image: wordpress:6-missing").says("wordpress-6-missing"));
    }
    run(&app, "status").succeeds().says("wordpress:6").never_says("(hidden");
}

#[test]
fn delete_hides_the_secrets_that_its_command_prints() {
    let app = Scene::new("delete-prints");
    app.write("pw.txt", "marker-printed");
    app.write(
        "towline.yaml",
        "app: vault\nsecrets: {db: {files: [pw.txt]}}\ncommands: {db: {create: ['true'], delete: [cat, pw.txt]}}",
    );
    run(&app, "apply -y").succeeds();
    run(&app, "delete -y").succeeds().says("(hidden)").never_says("marker-printed");
}

#[test]
fn logs_hide_values_that_were_rotated_removed_or_set_by_hand() {
    let app = Scene::new("rotated");
    app.create("{apiVersion: v1, kind: Secret, metadata: {name: outside}, stringData: {k: marker-outside}}");
    let write = |values: &str, image: &str| {
        let workload = format!(
            "{{image: '{image}', replicas: 1, ports: [80], envFrom: [{{secret: db}}, {{secret: outside}}], podAnnotations: \
             {{sandbox.towline/log: 'got marker-old marker-gone marker-hand marker-outside and public'}}}}"
        );
        app.write("towline.yaml", &format!("app: vault\nhealth: {{grace: 1s}}\nsecrets: {{db: {{values: {values}}}}}\nworkloads: {{web: {workload}}}"));
    };
    let logs = || run(&app, "logs").succeeds().says("got (hidden) (hidden) (hidden) (hidden) and public");
    write("{pw: marker-old, other: marker-gone, third: any}", "web:1");
    run(&app, "apply -y").succeeds();
    app.edit("Secret/db", "kubectl-edit", json!({"stringData": {"third": "marker-hand"}}));
    logs();
    for (password, image) in [("new-one", "web:2-missing"), ("newer-one", "web:3-missing")] {
        write(&format!("{{pw: {password}, third: any}}"), image);
        run(&app, "apply -y").exits(1);
        logs();
    }
}

#[test]
fn a_piped_task_hides_each_line_of_a_secret_and_keeps_other_bytes() {
    let app = Scene::new("task-piped");
    app.write("key.txt", "alpha\nbravo-two\n");
    let script = r"cat key.txt; printf 'a\\377b\\r\\n'; cat key.txt >&2; cat; exit 3";
    app.write(
        "towline.yaml",
        &format!(
            "app: vault\nsecrets: {{db: {{files: [key.txt]}}}}\ncommands: {{say: {{run: [sh, -c, \"{script}\"]}}}}"
        ),
    );
    let output = |more: &[&str]| {
        let input = fs::File::open(app.write("input", "no line end")).unwrap();
        app.command(&[&["run", "say"], more].concat()).stdin(input).output().unwrap()
    };
    let hidden = output(&[]);
    assert_eq!(
        (hidden.status.code(), &hidden.stdout[..]),
        (Some(3), &b"(hidden)\n(hidden)\na\xffb\r\nno line end"[..])
    );
    let said = String::from_utf8_lossy(&hidden.stderr);
    assert!(said.contains("--show-secrets") && !said.contains("alpha") && !said.contains("bravo"), "{said}");
    assert_eq!(output(&["--show-secrets"]).stdout, b"alpha\nbravo-two\na\xffb\r\nno line end");
}

#[test]
fn a_stored_output_that_had_to_be_changed_fails_the_run() {
    let app = Scene::new("task-stored");
    app.write(
        "towline.yaml",
        "app: vault\nsecrets: {db: {values: {pw: marker-pw}}}\ncommands: {say: {run: [printenv]}}",
    );
    for (line, code) in [("A > dump", 1), ("B > dump", 0), ("A > dump 2>&1", 0), ("A | cat > dump", 1)] {
        let script = format!("set -o pipefail; '{}' run say -- {line}", env!("CARGO_BIN_EXE_towline"));
        let run =
            app.run(app.program("bash", &["-c", &script]).envs([("A", "marker-pw"), ("B", "public")])).exits(code);
        assert_eq!(run.to_string().contains("pass --show-secrets for an exact copy"), code == 1, "{run}");
        assert!(!fs::read_to_string(app.dir().join("dump")).unwrap().contains("marker-pw"));
    }
}

#[test]
fn all_of_a_secret_but_its_metadata_and_type_is_hidden() {
    let app = Scene::new("misspelt");
    let head = "apiVersion: v1\nmetadata: {name: db, labels: {team: ops}}\ntype: Opaque";
    for body in [
        "kind: Secret\nstringdata: {k: marker-value}",
        "kind: Secret\npassword: marker-value",
        "kind: secret\nstringData: {k: marker-value}",
    ] {
        app.write("app.yaml", &format!("{head}\n{body}"));
        run(&app, "render -f app.yaml --app test")
            .succeeds()
            .says("team: ops")
            .says("Opaque")
            .never_says("marker-value");
        for line in ["plan -v", "plan -v --read-only", "apply -y -v"] {
            run(&app, &format!("{line} -f app.yaml --app test")).never_says("marker-value");
        }
    }
}

#[test]
fn any_value_of_a_secret_field_is_hidden() {
    let app = Scene::new("hand-set");
    let write = |env: &str| {
        let inputs = "inputs: {pw: {secret: true, default: marker-first}}";
        app.write(
            "towline.yaml",
            &format!("app: vault\n{inputs}\nworkloads: {{web: {{image: web, replicas: 0, env: {env}}}}}"),
        );
    };
    let set_by_hand = |env: &str| {
        app.kubectl(&["set", "env", "deployment/web", env]).succeeds();
    };
    let plan = |flags: &str| run(&app, &format!("plan -v --drop-added{flags}")).never_says("marker-");
    write("{PW: '${pw}', MODE: open}");
    run(&app, "apply -y").succeeds();
    set_by_hand("PW=marker-hand");
    set_by_hand("COPY=again marker-first");
    plan("").succeeds().says("value: (hidden");
    plan(" --conflicts stop").exits(1).says("(hidden)");
    write("{MODE: open}");
    plan("").succeeds().says("name: PW");
    write("{PW: '${pw}', MODE: open}");
    set_by_hand("COPY-");
    app.delete("Secret/towline.vault");
    plan(" --set pw=marker-second").says("value: (hidden");
}

#[test]
fn a_plan_saved_before_the_first_install_confirms_no_guess() {
    let app = Scene::new("first-plan");
    app.write("db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    app.write(
        "db/templates/a.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {k: '{{ .Values.pw }}'}}",
    );
    app.write(
        "towline.yaml",
        "app: vault\ninputs: {pw: {secret: true}}\ncharts: {db: {chart: db, values: {pw: '${pw}'}}}",
    );
    let save = |password: &str, flags: &str| {
        run(&app, &format!("plan --out saved --set pw={password}{flags}")).succeeds();
        let mut plan: Value = serde_json::from_slice(&fs::read(app.dir().join("saved")).unwrap()).unwrap();
        (plan["salt"], plan["sealed"]) = (Value::Null, Value::Null);
        plan
    };
    assert_eq!(save("wrong", ""), save("right", ""), "only the keyed digests may depend on the secret");
    assert_eq!(fs::metadata(app.dir().join("saved")).unwrap().permissions().mode() & 0o777, 0o600);
    run(&app, "apply -y --plan saved --set pw=wrong").exits(1).says("which holds a secret, has changed");
    // With the file's salt alone, as a holder of the file would try it, not even the right value matches.
    let text = fs::read_to_string(app.dir().join("saved")).unwrap();
    app.write("alone", &text.replace("\"keyedBy\": \"namespace\"", "\"keyedBy\": \"record\""));
    run(&app, "apply -y --plan alone --set pw=right").exits(1).says("which holds a secret, has changed");

    app.kubectl(&["create", "role", "all", "--verb", "*", "--resource", "secrets,leases.coordination.k8s.io"])
        .succeeds();
    app.kubectl(&["create", "rolebinding", "ci", "--role", "all", "--user", "ci"]).succeeds();
    assert_eq!(save("wrong", " --as ci")["keyedBy"], "nothing");
    run(&app, "apply -y --plan saved --set pw=right --as ci").succeeds();
    run(&app, "plan --check --set pw=right").succeeds();
}
