//! Markdown, read-only plans, graphs, completions, man pages and variables.

use std::fs;

use crate::harness::Scene;

fn config(name: &str, value: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: {value:?}}}}}\n")
}

#[test]
fn a_markdown_plan_folds_diffs_and_keeps_text_inside_them() {
    let scene = Scene::new("markdown");
    scene.apply(&(config("changed", "old") + &config("dropped", "x"))).succeeds();
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter22}}";
    let app = config("changed", "```\n</details>@everyone") + secret;
    let run = scene.plan_with(&app, &["-o", "markdown", "--check"]).exits(3).never_says("hunter22");
    run.says("**Plan: 1 to create, 1 to update, 1 to delete.**")
        .says("<details><summary><b>update</b> <code>ConfigMap/changed</code></summary>\n\n````diff\n@@ data\n")
        .says("-  value: old\n");
    assert!(run.stdout.find("<b>delete</b>").unwrap() < run.stdout.find("<b>update</b>").unwrap(), "{run}");
    scene.apply_with(&app, &["-o", "markdown"]).exits(2).says("only `towline plan` can print Markdown");
    assert!(scene.find("Secret/db").is_none());
}

#[test]
fn a_large_markdown_plan_fits_a_comment_and_names_every_object() {
    let scene = Scene::new("markdown-large");
    let app: String = (0..30).map(|n| config(&format!("c{n}"), &"a line of some length\n".repeat(400))).collect();
    let run = scene.plan_with(&app, &["-o", "markdown", "--read-only"]).succeeds().says("more lines");
    assert!((15_000..65_536).contains(&run.stdout.len()), "{}", run.stdout.len());
    assert_eq!(run.stdout.matches("</details>").count(), 30);
    let app: String = (0..400).map(|n| config(&format!("{}{n}", "c".repeat(200)), "x")).collect();
    let run = scene.plan_with(&app, &["-o", "markdown", "--read-only"]).says("400 to create").says("more objects");
    assert!(run.stdout.len() < 65_536);
}

#[test]
fn an_account_that_may_only_read_gets_an_approximate_plan() {
    let scene = Scene::new("read-only");
    scene.apply(&(config("changed", "old") + &config("same", "x") + &config("dropped", "x"))).succeeds();
    scene.create(
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}\n---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
 rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]}\n---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader},
 subjects: [{kind: ServiceAccount, name: reader, namespace: $NS}]}",
    );
    let kubeconfig = scene.kubeconfig_for("reader");
    let reader = ["--kubeconfig", kubeconfig.to_str().unwrap()];
    scene.wait_until("the binding counts", || scene.kubectl(&[&reader[..], &["get", "configmaps"]].concat()).code == 0);
    let app = config("changed", "new") + &config("same", "x") + &config("added", "x");
    scene.plan_with(&app, &reader).exits(1).says("forbidden");
    let run = scene.plan_with(&app, &[&reader[..], &["--read-only", "--check"]].concat()).exits(3);
    run.says("1 to create, 1 to update, 1 to delete, 1 unchanged. Approximate").says("value: old").says("value: new");
}

#[test]
fn the_graph_needs_no_cluster() {
    let scene = Scene::without_namespace("graph");
    let others = "---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {volumes: [{name: v, configMap: {name: flags}}]}}\n---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ws.a.io},
 spec: {group: a.io, names: {kind: W, plural: ws}}}\n---
{apiVersion: a.io/v1, kind: W, metadata: {name: w}}";
    scene.write("app.yaml", &(config("flags", "x") + others));
    let graph = |flags: &[&str]| {
        let mut command = scene.command(&[&["graph", "-f", "app.yaml", "--app", "test"], flags].concat());
        scene.run(command.env_remove("KUBECONFIG")).succeeds()
    };
    let expected = r#"flowchart LR
  n0["ConfigMap/flags"]
  n1["Pod/web"]
  n2["CustomResourceDefinition/ws.a.io"]
  n3["W/w"]
  n0 --> n1
  n2 ==>|healthy| n3
"#;
    assert_eq!(graph(&[]).stdout, expected);
    graph(&["--format", "dot"]).says("n0 -> n1;\n  n2 -> n3 [label=healthy, style=bold];\n}");
}

#[test]
fn bash_completes_commands_and_each_command_has_a_man_page() {
    let scene = Scene::without_namespace("shell");
    scene.write("completions", &scene.towline(&["completions", "bash"]).succeeds().stdout);
    let script =
        ". ./completions; COMP_WORDS=(towline rollb); COMP_CWORD=1; _towline towline rollb towline; echo $COMPREPLY";
    assert_eq!(scene.run(&mut scene.program("bash", &["-c", script])).succeeds().stdout, "rollback\n");
    scene.towline(&["man", "man1"]).succeeds();
    let page = |name: &str| fs::read_to_string(scene.dir().join("man1").join(name)).unwrap();
    assert!(page("towline-apply.1").contains(r"\-\-rollback\-on\-failure") && page("towline.1").contains("Exit codes"));
}

#[test]
fn variables_stand_in_for_flags_and_flags_beat_them() {
    let scene = Scene::new("variables");
    scene.write("app.yaml", &config("flags", "x"));
    let variables = [("FILE", "app.yaml"), ("APP", "ignored"), ("YES", "1"), ("OUTPUT", "json")];
    let mut command = scene.command(&["apply", "--app", "shop"]);
    command.envs(variables.map(|(name, value)| (format!("TOWLINE_{name}"), value)));
    assert_eq!(scene.run(&mut command).succeeds().json_lines().last().unwrap()["result"], "succeeded");
    assert_eq!(scene.get("ConfigMap/flags")["metadata"]["labels"]["towline/app"], "shop");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_fails_the_command_unless_its_reader_has_left() {
    use std::process::Stdio;

    let scene = Scene::new("full-disk");
    let web = "{image: web, replicas: 1, podAnnotations: {sandbox.towline/log: hello}}";
    scene.write("towline.yaml", &format!("app: test\nworkloads: {{web: {web}}}"));
    let run = |line: &str, stdout: Stdio| {
        let output = scene.command(&line.split(' ').collect::<Vec<_>>()).stdout(stdout).output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stderr).contains("cannot write to standard output"))
    };
    for line in ["render", "apply -y", "plan -o json", "logs", "logs --follow -o json --timeout 60s"] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        assert_eq!(run(line, full.into()), (Some(1), true), "{line}");
        let (_, unread) = std::io::pipe().unwrap();
        assert_eq!(run(line, unread.into()), (Some(0), false), "{line}");
    }
}
