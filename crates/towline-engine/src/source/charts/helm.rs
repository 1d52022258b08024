//! The `helm` program, in version 3 or 4.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::process::Command;
use towline_render::internal::spelling;
use towline_render::{ChartRequest, Diagnostic};

use super::definitions::api_names;
use super::overlay::Overlay;
use super::rendered::Rendered;
use super::unchecked;
use crate::cluster::{Api, Cluster, Relay, Resource, SharedKubeconfig, clear_cluster_variables};
use crate::object::each_scalar;
use crate::report::{Error, Redactor};
use crate::source::program::{self, Fault};

/// One render of a chart.
#[derive(Clone)]
pub(super) struct Template<'a> {
    pub request: &'a ChartRequest,
    pub path: &'a Path,
    pub is_upgrade: bool,
    pub version: String,
    pub apis: Vec<String>,
    /// What the chart's own `crds/` will add to those.
    pub pending_kinds: Vec<Resource>,
    pub with_crds: bool,
    pub may_look_up: bool,
}

pub(super) enum Helm {
    Offline,
    /// Through a kubeconfig that knows our cluster and user, and no other.
    Connected {
        kubeconfig: SharedKubeconfig,
        is_helm_3: bool,
        /// Where the kubeconfig leads, if the chart must see kinds that are not served yet.
        relay: Option<Relay>,
    },
    /// The cluster is reached through the caller's client, for which no kubeconfig can be written.
    Unconnectable,
}

pub(super) fn command(verb: &str) -> Command {
    let mut command = Command::new("helm");
    clear_cluster_variables(&mut command);
    command.env_remove("HELM_DEBUG").arg(verb);
    command
}

/// What `helm pull` or `helm package` has written to an empty folder.
pub(super) fn archive_in(folder: &Path) -> io::Result<PathBuf> {
    Ok(folder.read_dir()?.next().ok_or(io::ErrorKind::NotFound)??.path())
}

pub(super) fn explain(fault: Fault, message: String, hint: &str) -> Diagnostic {
    match fault {
        Fault::Absent => Diagnostic::new("charts need the `helm` program, and it is not on PATH")
            .hint("install Helm 4, or Helm 3.14 or later"),
        Fault::Failed(stderr) => {
            let mut error = Diagnostic::new(message).hint(hint);
            error.details = program::details(&stderr);
            error
        }
    }
}

impl Helm {
    pub async fn connected(cluster: &Cluster, namespace: &str) -> Result<Self, Diagnostic> {
        if cluster.server().is_none() {
            return Ok(Self::Unconnectable);
        }
        let kubeconfig = cluster.share_briefly(namespace).await.map_err(|error| {
            Diagnostic::new(format!("cannot write a kubeconfig for `helm`: {error}")).hint("check the temporary folder")
        })?;
        let mut version = command("version");
        version.arg("--short");
        let version = program::output(version, &[]).await;
        let version = version.map_err(|fault| explain(fault, "`helm` does not run".into(), "reinstall it"))?;
        Ok(Self::Connected { kubeconfig, is_helm_3: version.starts_with("v3."), relay: None })
    }

    /// Makes the cluster seem to serve these kinds too. No flag of Helm 4 adds APIs to those of a cluster.
    pub async fn show_kinds(&mut self, api: &Api, namespace: &str, pending: &[Resource]) -> Result<(), Diagnostic> {
        if let Self::Connected { kubeconfig, relay, .. } = self {
            let started = Relay::start(api, namespace, pending).await.map_err(|error| {
                Diagnostic::new(format!("cannot show `helm` the chart's own APIs: {error}"))
                    .hint("check the temporary folder, and that a port on 127.0.0.1 may be opened")
            })?;
            (*relay, *kubeconfig) = (Some(started.0), started.1);
        }
        Ok(())
    }

    /// The chart's output, and a warning if `helm` could not use a cluster that is there.
    pub async fn template(&self, template: &Template<'_>) -> Result<(String, Option<Diagnostic>), Diagnostic> {
        let name = &template.request.name;
        let explain = |fault| template.explain(fault).at(template.request.place.clone());
        let offline = async |warning: Option<String>| {
            Ok((template.run(Access::None).await.map_err(explain)?, warning.map(Diagnostic::new)))
        };
        let (kubeconfig, is_helm_3) = match self {
            Self::Connected { kubeconfig, is_helm_3, .. } => (kubeconfig, *is_helm_3),
            Self::Offline => return offline(None).await,
            Self::Unconnectable => {
                let warning =
                    format!("`lookup` found nothing in chart `{name}`, since `helm` cannot use the caller's client");
                return offline(template.may_look_up.then_some(warning)).await;
            }
        };
        let output = match template.run(Access::All { kubeconfig, is_helm_3 }).await {
            Err(Fault::Failed(stderr)) if stderr.contains("resource mapping not found") => {
                match (template.may_look_up, is_helm_3) {
                    (false, _) => return offline(None).await,
                    (true, true) => template.run(Access::Lookups(kubeconfig)).await,
                    (true, false) => {
                        template.run_unchecked(kubeconfig, &offline(None).await?.0).await.ok_or(Fault::Failed(stderr))
                    }
                }
            }
            Err(Fault::Failed(stderr)) if stderr.contains("cluster unreachable") && !template.may_look_up => {
                let warning =
                    format!("`helm` cannot reach the cluster, so chart `{name}` also sees APIs that are gone");
                return offline(Some(warning)).await;
            }
            result => result,
        };
        Ok((output.map_err(explain)?, None))
    }
}

/// What one run of `helm` learns from the cluster. Short of all, it adds the given APIs to those that it was built
/// with, served or not, and some versions of it cut a provider's suffix off the given version.
enum Access<'a> {
    None,
    /// Only Helm 3 has this.
    Lookups(&'a SharedKubeconfig),
    /// It then refuses a chart that has a kind which is not served.
    All {
        kubeconfig: &'a SharedKubeconfig,
        is_helm_3: bool,
    },
}

/// JSON is YAML, but for these characters, which YAML takes for line ends or refuses.
fn as_yaml(values: &Value) -> String {
    let mut text = String::new();
    for c in values.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                text += &format!("\\u{:04x}", u32::from(c));
            }
            _ => text.push(c),
        }
    }
    // Helm 4.0 to 4.2 drop a last line without a line end if it fills their buffer of 4,096 bytes exactly.
    text + "\n"
}

impl Template<'_> {
    pub fn parse(&self, output: &str) -> Result<Rendered, Error> {
        Rendered::parse(self.request, output)
    }

    /// `None` if the chart refuses.
    pub async fn try_render(&self, helm: &Helm) -> Option<Rendered> {
        self.parse(&helm.template(self).await.ok()?.0).ok()
    }

    async fn run(&self, access: Access<'_>) -> Result<String, Fault> {
        program::output(self.command(access), as_yaml(self.request.values.expose()).as_bytes()).await
    }

    async fn run_unchecked(&self, kubeconfig: &SharedKubeconfig, offline: &str) -> Option<String> {
        let overlay = Overlay::new(self.path, unchecked::invalid_template()).ok()?;
        let mut helm =
            Template { path: &overlay.path, ..self.clone() }.command(Access::All { kubeconfig, is_helm_3: false });
        helm.env("HELM_DEBUG", "true");
        match program::output_with_errors_on_stdout(helm, as_yaml(self.request.values.expose()).as_bytes()).await {
            Err(Fault::Failed(printed)) => unchecked::as_output(&printed, offline),
            _ => None,
        }
    }

    fn command(&self, access: Access<'_>) -> Command {
        let ChartRequest { release, namespace, values, integers, .. } = self.request;
        let mut helm = command("template");
        helm.args(["--values", "-", "--namespace", namespace, "--kube-version", &self.version]);
        helm.args(self.with_crds.then_some("--include-crds"));
        let number = |pointer| values.expose().pointer(pointer)?.as_i64();
        helm.args(integers.iter().filter_map(|one| Some(format!("--set={}={}", one.path, number(&one.pointer)?))));
        helm.args((self.is_upgrade || matches!(access, Access::All { .. })).then_some("--is-upgrade"));
        if let Access::Lookups(kubeconfig) | Access::All { kubeconfig, .. } = access {
            helm.args(["--dry-run=server", "--disable-openapi-validation", "--kubeconfig"]).arg(kubeconfig.path());
            helm.args(matches!(access, Access::All { is_helm_3: true, .. }).then_some("--validate"));
            if !self.pending_kinds.is_empty() {
                // A relay takes a request for each API, and Helm would cache the replies under a one-off address.
                helm.arg("--burst-limit=5000").env("KUBECACHEDIR", kubeconfig.path().with_file_name("cache"));
            }
        }
        for some in self.apis.chunks(200).chain(api_names(self.pending_kinds.iter()).chunks(200)) {
            helm.arg("--api-versions").arg(some.join(","));
        }
        helm.arg("--").arg(release).arg(self.path);
        helm
    }

    /// Templates and schemas quote values in their errors, and without a render it is not known which end in a Secret.
    fn explain(&self, fault: Fault) -> Diagnostic {
        let (redactor, mut texts) = (Redactor::default(), Vec::new());
        each_scalar(&mut self.request.values.expose().clone(), &mut |value| {
            texts.push(spelling(value));
        });
        redactor.learn(&texts);
        let (fault, hint) = match fault {
            Fault::Failed(stderr) if stderr.contains("missing in charts/ directory") => {
                (Fault::Failed(stderr), "run `helm dependency build` in the chart's folder")
            }
            Fault::Failed(stderr) => (Fault::Failed(redactor.scrub(&stderr)), "correct the chart or its values"),
            absent => (absent, ""),
        };
        explain(fault, format!("chart `{}` cannot be rendered", self.request.name), hint)
    }
}
