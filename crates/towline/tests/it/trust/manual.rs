//! The README's and the manual's examples, run as they are written.

use serde_json::json;
use towline_render::{App, Load};

use crate::harness::{Run, Scene};
use crate::manifests::{config, yaml};

const README: &str = include_str!("../../../../../README.md");
const PAGE: &str = include_str!("../../../../../docs/getting-started.md");

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// Without the time that a run took.
fn timeless(line: &str) -> String {
    let is_time = |word: &&str| word.strip_suffix("s:").is_some_and(|number| number.parse::<f32>().is_ok());
    line.split_whitespace().filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_prints(run: &Run, shown: &str) {
    let printed: Vec<_> = run.stdout.lines().chain(run.stderr.lines()).map(timeless).collect();
    for line in shown.lines().filter(|line| *line != "…" && !line.starts_with("Go ahead?")) {
        assert!(printed.contains(&timeless(line)), "the manual shows {line:?}\n{run}");
    }
}

#[test]
fn the_readme_prints_what_it_shows() {
    let app = Scene::new("readme");
    let shop = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop");
    let apply = |tag| app.towline(&["apply", "-y", "-f", shop, "-n", "$NS", "--set", tag]).succeeds();
    apply("tag=1.0");
    assert_prints(&apply("tag=1.1"), blocks(README, "console")[0].split_once('\n').unwrap().1);

    app.write("towline.yaml", blocks(README, "yaml")[0]);
    let objects = app.towline(&["render", "-o", "json"]).succeeds().json();
    let kinds: Vec<_> = objects.as_array().unwrap().iter().map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["Deployment", "Service", "Job"]);
}

#[test]
fn getting_started_prints_what_it_shows() {
    let app = Scene::without_namespace("manual");
    app.write("towline.yaml", &blocks(PAGE, "yaml")[0].replace("namespace: notes", "namespace: $NS"));
    let steps: Vec<_> =
        blocks(PAGE, "console").into_iter().flat_map(|block| block.split("$ towline ").skip(1)).collect();
    assert!(steps.len() > 5);
    for step in steps {
        let (line, shown) = step.split_once('\n').unwrap();
        let mut command = app.command(&line.split(' ').collect::<Vec<_>>());
        let run = app.run(command.env("TOWLINE_SANDBOX_DIR", app.sandbox_dir()));
        run.exits(i32::from(shown.contains("error: ")));
        assert_prints(&run, shown);
    }
}

const SHOP: &str = "
app: shop
inputs: {tag: {default: '1.4'}}
workloads:
  web: {image: 'example.com/web:${tag}', ports: {http: 8080}}
  migrate: {kind: Job, image: example.com/migrate:1}
commands: {build: {run: [echo, '${tag}']}}
environments: {production: {default: true}}
";

/// These need running containers or never end, and the tests of those commands cover them.
const NOT_RUN: [&str; 5] = ["towline shell", "towline exec", "towline forward", "--follow", "run console"];

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The files that the manual's examples speak of.
fn furnished(name: &str) -> Scene {
    let app = Scene::new(&format!("manual-{name}"));
    let flags = yaml(&[&config("flags", json!({}))]);
    for path in ["k8s/flags.yaml", "overlays/prod/flags.yaml", "charts/cache/templates/flags.yaml"] {
        app.write(path, &flags);
    }
    app.write("overlays/prod/kustomization.yaml", "resources: [flags.yaml]");
    app.write("charts/cache/Chart.yaml", "{apiVersion: v2, name: cache, version: 1.0.0}");
    for path in ["values.yaml", "db.values.yaml"] {
        app.write(path, "replicas: 1");
    }
    let script = app.write("generate.sh", "#!/bin/sh\ncat k8s/flags.yaml\n");
    std::fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    app
}

#[test]
fn the_command_lines_of_the_other_pages_succeed() {
    for name in ["coming-from", "export", "helm", "install", "json", "manifests", "operating", "ownership"] {
        let (app, text) = (furnished(name), page(name));
        if name != "install" {
            app.write("towline.yaml", SHOP);
        }
        if name == "operating" {
            app.towline(&["apply", "-y"]).succeeds();
        }
        let lines = [blocks(&text, "console"), blocks(&text, "sh")].concat().into_iter().flat_map(str::lines);
        let lines: Vec<_> = lines
            .map(|line| line.trim_start_matches("$ "))
            .filter(|line| line.starts_with("towline ") || line.contains("| towline "))
            .filter(|line| !line.contains("sandbox") && !NOT_RUN.iter().any(|sign| line.contains(sign)))
            .collect();
        assert!(!lines.is_empty(), "{name}");
        for line in lines {
            // What is piped or sent elsewhere is the shell's business.
            let line = [" | jq", " > "].iter().fold(line, |line, end| line.split(end).next().unwrap());
            let line = line.replace("-n shop", "-n $NS").replace("-n cache", "-n $NS");
            let script = format!("towline() {{ \"$0\" \"$@\"; }}; {line}");
            app.run(app.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_towline")]).env("TOWLINE_YES", "true"))
                .succeeds();
        }
    }
}

#[test]
fn the_descriptions_of_the_other_pages_load() {
    let app = furnished("descriptions");
    for name in ["checks", "concepts", "health", "helm", "images", "operating", "ownership"] {
        let text = page(name);
        for block in blocks(&text, "yaml").into_iter().filter(|block| !block.starts_with("format:")) {
            let web = if block.contains("workloads:") { "" } else { "workloads: {web: {image: example.com/web:1}}\n" };
            let has = |key: &str| block.lines().any(|line| line.starts_with(key));
            let start = [("app:", "app: shop\n"), ("inputs:", "inputs: {tag: {default: a}}\n")];
            let start = String::from_iter(start.into_iter().filter(|(key, _)| !has(key)).map(|(_, line)| line));
            let mut load = Load::default();
            load.paths.push(app.write("towline.yaml", &format!("{start}{web}{block}")));
            App::load(&load).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}

#[test]
fn the_manual_has_each_hazard() {
    let text = page("plans");
    towline_engine::HazardName::ALL.iter().for_each(|name| assert!(text.contains(&format!("| `{name}` |")), "{name}"));
}
