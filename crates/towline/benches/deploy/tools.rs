//! How each tool is asked to take each step.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use towline_sandbox::Program;

use crate::measure::{self, Measured};
use crate::report::Sample;
use crate::stage::Stage;
use crate::workload::{Scenario, is_rolled_out};

const MANIFESTS: &str = "chart/templates/app.yaml";
const POLL: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Tool {
    Towline,
    Kubectl,
    Helm,
    Floor,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Towline => "Towline",
            Self::Kubectl => "kubectl",
            Self::Helm => "Helm",
            Self::Floor => "Floor",
        }
    }

    /// Helm needs a plugin for a diff.
    pub fn can(self, step: Step) -> bool {
        step != Step::Plan || matches!(self, Self::Towline | Self::Kubectl)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Install,
    Unchanged,
    Plan,
    Change,
}

impl Step {
    pub const ALL: [Self; 4] = [Self::Install, Self::Unchanged, Self::Plan, Self::Change];

    pub fn title(self) -> &'static str {
        match self {
            Self::Install => "First install",
            Self::Unchanged => "Apply, nothing changed",
            Self::Plan => "Plan, one change",
            Self::Change => "Apply, one change",
        }
    }
}

/// One tool taking one app through the steps, in a namespace of its own.
pub struct Trial<'a> {
    stage: &'a Stage,
    tool: Tool,
    program: PathBuf,
    dir: PathBuf,
    /// Before and after the change.
    versions: [Vec<Value>; 2],
}

impl<'a> Trial<'a> {
    pub fn prepare(
        stage: &'a Stage,
        tool: Tool,
        towline: &Path,
        scenario: Scenario,
        size: usize,
        rtt: u64,
        name: &str,
    ) -> Self {
        let find = |program| stage.programs.find(program, &mut |step| eprintln!("{step}")).unwrap();
        let program = match tool {
            Tool::Towline => towline.to_owned(),
            Tool::Kubectl => find(Program::Kubectl),
            Tool::Helm => find(Program::Helm),
            Tool::Floor => std::env::current_exe().unwrap(),
        };
        let versions = [1, 2].map(|version| scenario.app(size, name, version));
        let named = versions[0].iter().filter_map(|object| object["metadata"]["namespace"].as_str());
        stage.create_namespaces(&named.chain([name]).collect::<BTreeSet<_>>());
        stage.create(&scenario.neighbours(size, name));

        let dir = stage.folder().join(name);
        fs::create_dir_all(dir.join("chart/templates")).unwrap();
        fs::write(dir.join("chart/Chart.yaml"), "apiVersion: v2\nname: bench\nversion: 1.0.0\n").unwrap();
        fs::write(dir.join("kubeconfig"), stage.kubeconfig(Duration::from_millis(rtt), name)).unwrap();
        let trial = Self { stage, tool, program, dir, versions };
        // Loads the program from disk, and fills the discovery cache that a daily user of kubectl would have.
        match tool {
            Tool::Towline => drop(trial.run("--version")),
            Tool::Kubectl => drop(trial.run("get deployments")),
            Tool::Helm => drop(trial.run("list")),
            Tool::Floor => {}
        }
        trial
    }

    pub fn time(&self, step: Step) -> Result<Sample, String> {
        let app = &self.versions[usize::from(step >= Step::Plan)];
        self.write(app, step);
        self.stage.settle();
        let (measured, traffic) = self.stage.count(|| self.take(step, app));

        // kubectl diff exits with 1 when it finds a difference.
        let expected = i32::from((self.tool, step) == (Tool::Kubectl, Step::Plan));
        if measured.code != Some(expected) {
            let lines: Vec<_> = measured.output.lines().collect();
            return Err(format!(
                "exit code {:?}:\n{}",
                measured.code,
                lines[lines.len().saturating_sub(20)..].join("\n")
            ));
        }
        let shows_change =
            ["service-0:2", "version 2", "1 described anew"].iter().any(|new| measured.output.contains(new));
        match step {
            Step::Plan if !shows_change => return Err(format!("the plan misses the change:\n{}", measured.output)),
            Step::Plan => {}
            _ => self
                .stage
                .first_unfinished(app)
                .map_or(Ok(()), |object| Err(format!("it returned before {object} was done")))?,
        }
        Ok(Sample::new(&measured, traffic))
    }

    fn write(&self, app: &[Value], step: Step) {
        if self.tool == Tool::Floor {
            // The floor is told what changed; the others must find out.
            let is_sent = |(object, before): &(&Value, &Value)| step != Step::Change || object != before;
            let sent: Vec<_> = app.iter().zip(&self.versions[0]).filter(is_sent).map(|(object, _)| object).collect();
            fs::write(self.dir.join("app.json"), serde_json::to_vec(&sent).unwrap()).unwrap();
        } else {
            let documents: Vec<_> = app.iter().map(towline_render::yaml::to_string).collect();
            fs::write(self.dir.join(MANIFESTS), documents.join("---\n")).unwrap();
        }
    }

    fn take(&self, step: Step, app: &[Value]) -> Measured {
        match (self.tool, step) {
            (Tool::Towline, Step::Plan) => self.run(&format!("plan -f {MANIFESTS} --app bench")),
            (Tool::Towline, _) => self.run(&format!("apply -f {MANIFESTS} --app bench --yes")),
            (Tool::Kubectl, Step::Plan) => self.run(&format!("diff --server-side -f {MANIFESTS}")),
            (Tool::Kubectl, _) => self.kubectl_apply(app),
            (Tool::Helm, _) => self.run("upgrade --install bench chart --wait --timeout 15m"),
            (Tool::Floor, Step::Unchanged) => self.run("floor list app.json"),
            (Tool::Floor, _) => self.run("floor apply app.json"),
        }
    }

    /// Waits by listing, which is far quicker than `kubectl rollout status` for each Deployment.
    fn kubectl_apply(&self, app: &[Value]) -> Measured {
        let namespace = app[0]["metadata"]["namespace"].as_str().unwrap();
        let mut total =
            self.run(&format!("apply --server-side --prune --applyset bench -n {namespace} -f {MANIFESTS}"));
        while total.code == Some(0) && total.time < PATIENCE {
            let poll = self.run(&format!("get --raw /apis/apps/v1/namespaces/{namespace}/deployments"));
            total.add(&poll);
            let list: Value = serde_json::from_str(&poll.output).unwrap_or_default();
            let is_done =
                |wanted| list["items"].as_array().into_iter().flatten().any(|live| is_rolled_out(wanted, live));
            if app.iter().filter(|object| object["kind"] == "Deployment").all(is_done) {
                break;
            }
            std::thread::sleep(POLL);
            total.time += POLL;
        }
        total
    }

    fn run(&self, arguments: &str) -> Measured {
        let mut command = Command::new(&self.program);
        command.args(arguments.split(' ')).current_dir(&self.dir);
        command.env("HOME", &self.dir).env("KUBECONFIG", self.dir.join("kubeconfig")).env("KUBECTL_APPLYSET", "true");
        measure::run(command.env("PATH", std::env::var_os("PATH").unwrap_or_default()))
    }
}
