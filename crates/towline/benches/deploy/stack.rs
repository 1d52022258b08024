//! A folder as people publish them: a chart against Helm, or manifests against kubectl. Nobody waits for health.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use towline_sandbox::Program;

use crate::measure::{self, Measured};
use crate::report::{COLUMNS, Sample};
use crate::stage::Stage;
use crate::tools::{Step, Tool};
use crate::workload::Scenario;

const NAMESPACE: &str = "bench";

pub struct Stack {
    folder: PathBuf,
    peer: Tool,
}

impl Stack {
    pub fn new(folder: &Path) -> Self {
        let peer = if folder.join("Chart.yaml").is_file() { Tool::Helm } else { Tool::Kubectl };
        Self { folder: folder.canonicalize().unwrap(), peer }
    }

    /// Returns a table.
    pub fn compare(&self, towline: &Path, tools: &[Tool], rtt: u64, runs: u16) -> String {
        let name = self.folder.file_name().unwrap().display();
        let mut samples: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for tool in (0..runs).flat_map(|_| [Tool::Towline, self.peer]).filter(|tool| tools.contains(tool)) {
            let trial = Trial::prepare(self, towline, rtt);
            for step in [Step::Install, Step::Unchanged] {
                let sample = trial.time(tool, step);
                eprintln!("{name}, {}, {}: {sample}", tool.name(), step.title());
                samples.entry((step, tool)).or_default().push(sample);
            }
        }
        let mut table = format!("\n### {name}, {rtt} ms round trip\n\n{COLUMNS}");
        for (&(step, tool), all) in &samples {
            let ours = samples.get(&(step, Tool::Towline)).filter(|_| tool != Tool::Towline);
            let cells = Sample::median(all).cells(ours.map(|ours| Sample::median(ours)));
            writeln!(table, "| {} | {} | {cells} |", step.title(), tool.name()).unwrap();
        }
        table
    }
}

/// One tool on a control plane of its own, since CRDs belong to no namespace.
struct Trial<'a> {
    stack: &'a Stack,
    towline: &'a Path,
    stage: Stage,
    dir: PathBuf,
}

impl<'a> Trial<'a> {
    fn prepare(stack: &'a Stack, towline: &'a Path, rtt: u64) -> Self {
        let stage = Stage::start(Scenario::Services);
        stage.create_namespaces(&BTreeSet::from([NAMESPACE]));
        let dir = stage.folder().join("stack");
        fs::create_dir(&dir).unwrap();
        fs::write(dir.join("kubeconfig"), stage.kubeconfig(Duration::from_millis(rtt), NAMESPACE)).unwrap();
        fs::write(dir.join("nearby"), stage.kubeconfig(Duration::ZERO, NAMESPACE)).unwrap();
        let trial = Self { stack, towline, stage, dir };
        // These also load the programs from disk, and fill the discovery cache that a daily user would have.
        trial.run(Tool::Kubectl, "get deployments");
        trial.run(Tool::Towline, "--version");
        if stack.peer == Tool::Helm {
            trial.run(Tool::Helm, "template bench FOLDER --no-hooks --include-crds --output-dir objects");
        } else {
            trial.write_for_kubectl();
        }
        trial
    }

    /// kubectl must be given namespaces and CRDs ahead of what needs them.
    fn write_for_kubectl(&self) {
        let objects: Vec<Value> = files_in(&self.stack.folder)
            .iter()
            .filter(|file| file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"))
            .flat_map(|file| towline_render::yaml::parse(&fs::read_to_string(file).unwrap(), "a manifest").unwrap())
            .collect();
        let is_first = |object: &&Value| object["kind"] == "Namespace" || object["kind"] == "CustomResourceDefinition";
        let (first, rest): (Vec<_>, Vec<_>) = objects.iter().partition(is_first);
        fs::create_dir(self.dir.join("objects")).unwrap();
        for (name, objects) in [("first", first), ("rest", rest)].into_iter().filter(|(_, some)| !some.is_empty()) {
            let documents = Vec::from_iter(objects.into_iter().map(towline_render::yaml::to_string));
            fs::write(self.dir.join(format!("objects/{name}.yaml")), documents.join("---\n")).unwrap();
        }
    }

    fn time(&self, tool: Tool, step: Step) -> Sample {
        // Pods of a public stack may never run here, so there is no state to wait for.
        std::thread::sleep(Duration::from_secs(5));
        let (measured, traffic) = self.stage.count(|| match tool {
            Tool::Helm => self.run(tool, "upgrade --install bench FOLDER"),
            Tool::Kubectl if step == Step::Install && self.dir.join("objects/first.yaml").exists() => {
                let mut total = self.run(tool, "apply --server-side -f objects/first.yaml");
                total.add(&self.run(tool, "apply --server-side -f objects/rest.yaml"));
                total
            }
            Tool::Kubectl => self.run(tool, "apply --server-side -f objects"),
            _ => self.run(tool, "apply -f FOLDER --app bench --yes --no-wait"),
        });
        // A tool that leaves something out must not pass for a fast one.
        self.run(Tool::Kubectl, "get --kubeconfig nearby --recursive -f objects -o name");
        if (tool, step) == (Tool::Towline, Step::Unchanged) {
            self.run(tool, "plan --kubeconfig nearby -f FOLDER --app bench --check --thorough");
        }
        Sample::new(&measured, traffic)
    }

    /// It must succeed.
    fn run(&self, tool: Tool, arguments: &str) -> Measured {
        let find = |program| self.stage.programs.find(program, &mut |step| eprintln!("{step}")).unwrap();
        let helm = (self.stack.peer == Tool::Helm).then(|| find(Program::Helm));
        let mut command = Command::new(match (tool, &helm) {
            (Tool::Helm, Some(helm)) => helm.clone(),
            (Tool::Kubectl, _) => find(Program::Kubectl),
            _ => self.towline.to_owned(),
        });
        let folder = self.stack.folder.as_os_str();
        command.args(arguments.split(' ').map(|word| if word == "FOLDER" { folder } else { word.as_ref() }));
        command.current_dir(&self.dir).env("HOME", &self.dir).env("KUBECONFIG", self.dir.join("kubeconfig"));
        // Towline renders with the Helm that it is compared with.
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path =
            helm.iter().filter_map(|helm| Some(helm.parent()?.to_owned())).chain(std::env::split_paths(&inherited));
        let measured = measure::run(command.env("PATH", std::env::join_paths(path).unwrap()));
        assert_eq!(measured.code, Some(0), "{} {arguments}: {}", tool.name(), measured.output);
        measured
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = BTreeSet::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    entries.into_iter().flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}
