//! A service as a workload: its kind, image and order.

use super::Importer;
use super::keys::Key;
use super::text::{Part, joined};
use super::{pod, resources};
use crate::import::Tree;

const COMPLETED: &str = "service_completed_successfully";

impl<'a> Importer<'a> {
    pub(super) fn service(&mut self, service: &Key<'a>) {
        if service.get("provider").exists() {
            return service.leave_out("a provider is a program that Compose runs, and no container");
        }
        let mut workload = Tree::default();
        let is_job = self.kind(service, &mut workload);
        self.image(service, &mut workload);
        self.environment(service, &mut workload);
        self.commands(service, &mut workload);
        if !is_job {
            self.health_check(service, &mut workload);
        } else if service.get("healthcheck").exists() {
            service.get("healthcheck").leave_out("a Job is judged by its exit code");
        }
        let folder = service.get("working_dir");
        workload.add("workingDir", self.scalar(&folder).map(|parts| self.public(&folder, &parts)));
        self.addresses(service, &mut workload);
        self.networks(service, &mut workload);
        self.mounts(service, &mut workload);
        self.needs(service, &mut workload);
        self.annotations(service, &mut workload);
        resources::convert(service, &mut workload);
        pod::convert(service, &mut workload);
        let profiles = service.get("profiles");
        profiles.accept();
        if !self.is_active(service.name()) {
            workload.set("enabled", false);
            profiles.note("none of them is active, so the workload has `enabled: false`");
        }
        let filled = workload.entries().filter(|(_, value)| !value.is_empty());
        *self.workload(service.name()) = filled.map(|(key, value)| (key, value.clone())).collect();
    }

    /// Says whether it is a Job.
    fn kind(&mut self, service: &Key, workload: &mut Tree) -> bool {
        let (deploy, restart) = (service.get("deploy"), service.get("restart"));
        let known = |mode: &str| ["replicated", "replicated-job", "global"].contains(&mode).then(|| mode.to_owned());
        let mode = deploy.get("mode").read(known).unwrap_or_default();
        let waits_for_it = |other: &Key| other.value["depends_on"][service.name()]["condition"] == COMPLETED;
        let is_job = mode == "replicated-job" || self.root.get("services").children().iter().any(waits_for_it);
        let policy = deploy.get("restart_policy");
        let condition = policy.get("condition");
        let when = condition.text().or(restart.text());
        restart.accept();
        if mode == "global" && !is_job {
            workload.set("kind", "DaemonSet");
            return false;
        }
        let replicas = self.count(&deploy.get("replicas"));
        let replicas = self.count(&service.get("scale")).or(replicas);
        if !is_job {
            workload.set("replicas", replicas.unwrap_or(1u64.into()));
            if when.is_some_and(|when| !["always", "unless-stopped", "any"].contains(&when.as_str())) {
                let key = if condition.exists() { condition } else { restart };
                key.note(
                    "a Deployment always restarts; if this runs to an end, write `kind: Job` in place of `replicas`",
                );
            }
            return false;
        }
        workload.set("kind", "Job");
        let replicas = replicas.filter(|count| *count != 1u64.into());
        workload.add("completions", replicas.clone());
        workload.add("parallelism", replicas);
        let retries = match when.as_deref() {
            None | Some("no" | "none") => Some(0),
            Some(when) => when.split_once(':').and_then(|(_, count)| count.parse().ok()),
        };
        workload.add("retries", policy.get("max_attempts").number().or(retries));
        true
    }

    fn image(&mut self, service: &Key, workload: &mut Tree) {
        let key = service.get("image");
        let image = self.built_image(service).or_else(|| self.image_name(&key));
        if !key.exists() && image.is_none() {
            self.refuse(service, "it has no image", "give it `image` or `build`");
        }
        workload.add("image", image);
        let policy = service.get("pull_policy").read(|policy| match policy {
            "always" => Some("Always"),

            "missing" | "if_not_present" => Some("IfNotPresent"),
            _ => None,
        });
        workload.add("pullPolicy", policy);
    }

    pub(super) fn image_name(&mut self, key: &Key) -> Option<Tree> {
        let parts = self.scalar(key)?;
        if joined(&parts).split(['/', ':', '@']).any(str::is_empty) {
            let hint = "if a variable stands there, set it in `.env` or in the environment";
            self.refuse(key, "a part of the image's name is empty", hint);
        }
        Some(self.public(key, &parts))
    }

    /// The text of a field that cannot come from a Secret.
    pub(super) fn public(&mut self, key: &Key, parts: &[Part]) -> Tree {
        self.plain(key, parts).unwrap_or_else(|| {
            let problem = "it uses a variable that is taken for a secret, and this field cannot be hidden";
            self.refuse(key, problem, "write the value itself there, or use a variable of another name");
            Tree::NULL
        })
    }

    fn needs(&self, service: &Key, workload: &mut Tree) {
        let mut needs = Vec::new();
        for key in service.get("depends_on").children() {
            let other = self.root.get("services").get(key.name());
            if !other.exists() || other.get("provider").exists() {
                key.leave_out("that service is not imported");
                continue;
            }
            key.get("required").accept();
            // Compose sets it for these of its own accord.
            if ["links", "volumes_from", "network_mode"].iter().any(|implied| service.get(implied).exists()) {
                key.get("restart").accept();
            }
            let condition = key.get("condition").text();
            if condition.as_deref() == Some("service_healthy") && !other.get("healthcheck").get("test").exists() {
                key.to_do(
                    "the health check is the image's, which Kubernetes does not run",
                    "give that workload a `probe`",
                );
            }
            needs.push(self.hosts.workload(key.name()).to_owned());
        }
        workload.add("needs", needs);
    }
}
