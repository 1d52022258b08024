//! The `helm` program, in version 3 or 4.

use std::path::Path;

use serde_json::Value;
use tokio::process::Command;
use towline_render::{ChartRequest, Diagnostic};

use crate::cluster::{Cluster, SharedKubeconfig, clear_cluster_variables};
use crate::report::Redactor;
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
    pub coming_apis: Vec<String>,
    pub with_crds: bool,
    pub may_look_up: bool,
}

pub(super) enum Helm {
    Offline,
    /// Through a kubeconfig that knows our cluster and user, and no other.
    Connected {
        kubeconfig: SharedKubeconfig,
        is_helm_3: bool,
    },
    /// The cluster was reached in a way that cannot be handed on.
    Unconnectable,
}

pub(super) fn command(verb: &str) -> Command {
    let mut command = Command::new("helm");
    clear_cluster_variables(&mut command);
    command.env_remove("HELM_DEBUG").arg(verb);
    command
}

pub(super) fn explain(fault: Fault, message: String, hint: &str) -> Diagnostic {
    match fault {
        Fault::Absent => Diagnostic::new("charts need the `helm` program, and it is not on PATH")
            .hint("install Helm 4, or Helm 3.14 or later"),
        Fault::Failed(said) => {
            let mut error = Diagnostic::new(message).hint(hint);
            error.details = program::details(&said);
            error
        }
    }
}

impl Helm {
    pub async fn connected(cluster: &Cluster, namespace: &str) -> Result<Self, Diagnostic> {
        if cluster.server().is_none() {
            return Ok(Self::Unconnectable);
        }
        let kubeconfig = cluster.share(namespace).map_err(|error| {
            Diagnostic::new(format!("cannot write a kubeconfig for `helm`: {error}")).hint("check the temporary folder")
        })?;
        let mut version = command("version");
        version.arg("--short");
        let version = program::output(version, &[]).await;
        let version = version.map_err(|fault| explain(fault, "`helm` does not run".into(), "reinstall it"))?;
        Ok(Self::Connected { kubeconfig, is_helm_3: version.starts_with("v3.") })
    }

    /// Connected, Helm 4 knows just the cluster's APIs. Otherwise Helm adds the given ones to all that it was built
    /// with, served or not.
    pub fn ignores_given_apis(&self) -> bool {
        matches!(self, Self::Connected { is_helm_3: false, .. })
    }

    /// The chart's output, and a warning if `lookup` could find nothing in a cluster that is there.
    pub async fn template(&self, template: &Template<'_>) -> Result<(String, Option<Diagnostic>), Diagnostic> {
        let name = &template.request.name;
        let blind = |why: &str| Diagnostic::new(format!("`lookup` found nothing in chart `{name}`, since {why}"));
        let too_early = || {
            let warning = blind("Helm 4 gives a cluster to no chart that uses a kind which is not served yet");
            Some(warning.hint("the next plan looks up as usual"))
        };
        let explain = |fault| template.explain(fault).at(template.request.place.clone());
        let (result, warning) = match self {
            Self::Offline => (template.run(None).await, None),
            Self::Unconnectable => (template.run(None).await, Some(blind("`helm` cannot use the caller's client"))),
            Self::Connected { is_helm_3: true, .. } if !template.may_look_up => (template.run(None).await, None),
            _ if self.ignores_given_apis() && !template.coming_apis.is_empty() => {
                (template.run(None).await, too_early())
            }
            Self::Connected { kubeconfig, is_helm_3 } => match template.run(Some((kubeconfig, *is_helm_3))).await {
                Err(Fault::Failed(said)) if said.contains("resource mapping not found") => {
                    (template.run(None).await, too_early())
                }
                // Helm 4 reads every object, also those that a run on other targets has no right to.
                Err(Fault::Failed(said)) if said.contains(" is forbidden: ") && !template.may_look_up => {
                    (template.run(None).await, None)
                }
                Err(Fault::Failed(said)) if said.contains("cluster unreachable") && !template.may_look_up => {
                    let text = template.run(None).await.map_err(explain)?;
                    let message = format!(
                        "`helm` cannot reach the cluster, so chart `{}` also sees APIs that are gone",
                        template.request.name
                    );
                    return Ok((text, Some(Diagnostic::new(message))));
                }
                result => (result, None),
            },
        };
        let text = result.map_err(explain)?;
        Ok((text, warning.filter(|_| template.may_look_up)))
    }
}

impl Template<'_> {
    async fn run(&self, cluster: Option<(&SharedKubeconfig, bool)>) -> Result<String, Fault> {
        let ChartRequest { release, namespace, values, .. } = self.request;
        let mut helm = command("template");
        helm.args(["--values", "-", "--namespace", namespace, "--kube-version", &self.version]);
        helm.args(self.with_crds.then_some("--include-crds"));
        helm.args(self.is_upgrade.then_some("--is-upgrade"));
        if let Some((kubeconfig, is_helm_3)) = cluster {
            helm.arg("--dry-run=server").arg("--kubeconfig").arg(kubeconfig.path());
            // Helm 4 also checks the objects as an install would, which is the plan's job.
            helm.args(["--take-ownership", "--disable-openapi-validation"].iter().filter(|_| !is_helm_3));
        }
        for some in self.apis.chunks(200).chain(self.coming_apis.chunks(200)) {
            helm.arg("--api-versions").arg(some.join(","));
        }
        helm.arg("--").arg(release).arg(self.path);
        // Helm 4.0 to 4.2 drop a last line without a line end if it fills their buffer of 4,096 bytes exactly.
        program::output(helm, format!("{values}\n").as_bytes()).await
    }

    /// Templates and schemas quote values in their errors, and there is no telling which are secret.
    fn explain(&self, fault: Fault) -> Diagnostic {
        fn learn(value: &Value, redactor: &Redactor) {
            match value {
                Value::String(text) => redactor.learn(text.as_bytes()),
                Value::Number(number) => redactor.learn(number.to_string().as_bytes()),
                Value::Array(items) => items.iter().for_each(|item| learn(item, redactor)),
                Value::Object(map) => map.values().for_each(|item| learn(item, redactor)),
                _ => {}
            }
        }
        let redactor = Redactor::default();
        learn(&self.request.values, &redactor);
        let (fault, hint) = match fault {
            Fault::Failed(said) if said.contains("missing in charts/ directory") => {
                (Fault::Failed(said), "run `helm dependency build` in the chart's folder")
            }
            Fault::Failed(said) => (Fault::Failed(redactor.scrub(&said)), "correct the chart or its values"),
            absent => (absent, ""),
        };
        explain(fault, format!("chart `{}` cannot be rendered", self.request.name), hint)
    }
}
