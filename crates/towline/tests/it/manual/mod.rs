//! The README's and the manual's examples, run as they are written.

mod commands;
mod descriptions;
mod readme;

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::harness::{Run, Scene};
use crate::manifests::{config, yaml};

/// These need running containers or never end, and the tests of those commands cover them.
const NOT_RUN: [&str; 5] = ["towline shell", "towline exec", "towline forward", "--follow", "run console"];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join(format!("docs/{name}.md"))).unwrap()
}

/// The names of the pages that have a block in this language.
fn pages_with(language: &str) -> Vec<String> {
    let paths = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let names = paths.filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(".md")?.to_owned()));
    names.filter(|name| !blocks(&page(name), language).is_empty()).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// Each command of a `console` block, with what it is shown to print.
fn steps(block: &str) -> Vec<(String, String)> {
    let step = |text: &str| {
        let (line, shown) = text.split_once('\n').unwrap_or((text, ""));
        (line.to_owned(), shown.to_owned())
    };
    format!("\n{block}").split("\n$ ").skip(1).map(step).collect()
}

/// Runs a line in a shell. The scene's cluster is the sandbox, and its namespace stands in for the example's.
#[track_caller]
fn type_line(app: &Scene, line: &str) -> Run {
    let names = ["shop", "cache", "news", "data"];
    let line = names.iter().fold(line.to_owned(), |line, name| line.replace(&format!("-n {name}"), "-n $NS"));
    let line = line.replace("-f examples/", &format!("-n $NS -f {}/examples/", repository().display()));
    let script = format!("towline() {{ \"$0\" \"$@\"; }}; {line}");
    let mut shell = app.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_towline")]);
    app.run(shell.env("TOWLINE_YES", "true").env("TOWLINE_SANDBOX_DIR", app.sandbox_dir()))
}

/// Each command must print what the block shows, and exit as that says.
#[track_caller]
fn follow(app: &Scene, block: &str) {
    steps(block).iter().for_each(|(line, shown)| assert_prints(&type_line(app, line), shown));
}

/// Without the time that a run took, and the random end of a check's name.
fn comparable(line: &str) -> String {
    let is_time = |word: &&str| word.strip_suffix("s:").is_some_and(|number| number.parse::<f32>().is_ok());
    let words = line.split_whitespace().filter(|word| !is_time(word));
    Vec::from_iter(words.map(|word| word.split_once("-check-").map_or(word, |(job, _)| job))).join(" ")
}

#[track_caller]
fn assert_prints(run: &Run, shown: &str) {
    run.exits(if shown.contains(" is paused at ") { 4 } else { shown.contains("error: ").into() });
    let printed: Vec<_> = run.stdout.lines().chain(run.stderr.lines()).map(comparable).collect();
    for line in shown.lines().filter(|line| *line != "…" && !line.starts_with("Go ahead?")) {
        assert!(printed.contains(&comparable(line)), "the manual shows {line:?}\n{run}");
    }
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
    app.write("db.env", "PASSWORD=hunter2-hunter2");
    app.write("signing.key", "a key");
    let script = app.write("generate.sh", "#!/bin/sh\ncat k8s/flags.yaml\n");
    std::fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    app
}

#[test]
fn the_manual_has_each_hazard() {
    let text = page("plans");
    towline_engine::HazardName::ALL.iter().for_each(|name| assert!(text.contains(&format!("| `{name}` |")), "{name}"));
}
