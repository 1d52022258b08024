//! One app in many environments, against a shell loop of kubectl.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use towline_sandbox::Program;

use crate::measure;
use crate::report::Sample;
use crate::stage::Stage;
use crate::workload::Scenario;

/// Each has four objects.
const SERVICES: usize = 5;

/// Each environment has a context, and so a connection, of its own. Returns a table.
pub fn run(towline: &Path, environments: usize, rtt: u64, runs: u16) -> String {
    let stage = Stage::start(Scenario::Services);
    let names = Vec::from_iter((0..environments).map(|index| format!("site-{index}")));
    stage.create_namespaces(&BTreeSet::from_iter(names.iter().map(String::as_str)));
    let dir = stage.folder().join("fleet");
    fs::create_dir(&dir).unwrap();

    let mut kubeconfig: Value = serde_json::from_str(&stage.kubeconfig(Duration::from_millis(rtt), "default")).unwrap();
    let (cluster, context) = (
        kubeconfig["clusters"][0]["cluster"].take(),
        |name| json!({"cluster": name, "user": "test", "namespace": name}),
    );
    kubeconfig["clusters"] = names.iter().map(|name| json!({"name": name, "cluster": cluster})).collect();
    kubeconfig["contexts"] = names.iter().map(|name| json!({"name": name, "context": context(name)})).collect();
    kubeconfig["current-context"] = names[0].as_str().into();
    fs::write(dir.join("kubeconfig"), towline_render::yaml::to_string(&kubeconfig)).unwrap();

    let mut objects = Scenario::Services.app(SERVICES, "", 1);
    objects.iter_mut().for_each(|object| _ = object["metadata"].as_object_mut().unwrap().remove("namespace"));
    fs::write(dir.join("app.yaml"), Vec::from_iter(objects.iter().map(towline_render::yaml::to_string)).join("---\n"))
        .unwrap();
    let each = Value::from_iter(names.iter().map(|name| (name.clone(), json!({"cluster": {"context": name}}))));
    let fleet = json!({"waves": [["site-0"], ["site-1*"], ["*"]], "parallel": 10});
    let description =
        json!({"app": "bench", "manifests": "app.yaml", "environments": each, "fleets": {"world": fleet}});
    fs::write(dir.join("towline.yaml"), towline_render::yaml::to_string(&description)).unwrap();

    let time = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&dir).env("HOME", &dir).env("KUBECONFIG", dir.join("kubeconfig"));
        let measured = measure::run(&command);
        assert_eq!(measured.code, Some(0), "{}", measured.output);
        measured
    };
    let kubectl = stage.programs.find(Program::Kubectl, &mut |step| eprintln!("{step}")).unwrap();
    let looped = |verb| format!("for site in {}; do \"$0\" --context $site {verb} || exit; done", names.join(" "));
    time(towline, &["apply", "-e", "world", "-y"]);
    // Fills the discovery cache that a daily user of kubectl would have.
    time(&kubectl, &["get", "deployments"]);
    stage.settle();

    let mut table = format!("| {environments} environments, {rtt} ms | Towline | A loop of kubectl |\n|---|---|---|\n");
    for (title, ours, theirs) in [
        ("Status", &["status", "-e", "world"][..], looped("get deployments,services,configmaps,serviceaccounts")),
        ("Apply, nothing changed", &["apply", "-e", "world", "-y"], looped("apply --server-side -f app.yaml")),
    ] {
        let median = |program: &Path, arguments: &[&str], runs| {
            let mut all = Vec::from_iter((0..runs).map(|_| stage.count(|| time(program, arguments))));
            all.sort_by_key(|(measured, _)| measured.time);
            let (measured, traffic) = all.swap_remove(all.len() / 2);
            (Sample::new(&measured, traffic).to_string(), measured.output)
        };
        let (ours, output) = median(towline, ours, runs);
        assert_eq!(output.matches(" healthy").count(), environments, "{output}");
        assert!(!output.contains("Revision"), "{output}");
        let (theirs, _) = median(Path::new("/bin/sh"), &["-c", &theirs, kubectl.to_str().unwrap()], 1);
        eprintln!("{title}: Towline {ours}; kubectl {theirs}");
        writeln!(table, "| {title} | {ours} | {theirs} |").unwrap();
    }
    table
}
