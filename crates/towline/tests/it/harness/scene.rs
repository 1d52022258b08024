//! One test's own corner: a namespace, a working directory, and the programs to run in them.

use std::ffi::OsStr;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::client::{Access, JSON};
use super::cluster::{Cluster, TOWLINE};
use super::{Fault, Objects, Proxy, Run, Running, Seen};

/// Dereferences to [`Objects`], for `namespace` and for direct access to the cluster.
pub struct Scene {
    objects: Objects,
    /// Holds the working directory, and beside it whatever the product should not come across there.
    root: TempDir,
    dir: PathBuf,
    kubeconfig: PathBuf,
}

impl Scene {
    pub fn new(name: &str) -> Self {
        Self::without_namespace(name).with_namespace()
    }

    /// The namespace is named, but left for the product to create.
    pub fn without_namespace(name: &str) -> Self {
        Self::on(Cluster::shared(), name)
    }

    /// On a second sandbox, which has no stand-ins for the Gateway API and cert-manager.
    pub fn bare(name: &str) -> Self {
        Self::on(Cluster::bare(), name).with_namespace()
    }

    /// The same namespace on two bare sandboxes.
    pub fn twins(name: &str) -> [Self; 2] {
        let first = Self::bare(name);
        let second = Self::within(Cluster::second_bare(), first.namespace.clone()).with_namespace();
        [first, second]
    }

    fn on(cluster: &'static Cluster, name: &str) -> Self {
        let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(6).collect();
        Self::within(cluster, format!("{name}-{suffix}"))
    }

    fn within(cluster: &'static Cluster, namespace: String) -> Self {
        let objects = Objects { namespace, cluster };
        let root = tempfile::Builder::new().prefix("scene-").tempdir_in(&cluster.folder).unwrap();
        let [dir, home, kubeconfig] = ["work", "home", "kubeconfig"].map(|name| root.path().join(name));
        fs::create_dir(&dir).and_then(|()| fs::create_dir(home)).unwrap();
        fs::write(&kubeconfig, cluster.client.access.kubeconfig(&objects.namespace)).unwrap();
        Self { objects, root, dir, kubeconfig }
    }

    fn with_namespace(self) -> Self {
        self.create("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}");
        self.wait_until("the namespace admits pods", || self.find("ServiceAccount/default").is_some());
        self
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The `TOWLINE_SANDBOX_DIR` under which `--sandbox` means this scene's cluster.
    pub fn sandbox_dir(&self) -> &Path {
        self.cluster.folder.parent().unwrap()
    }

    /// What `HOME` is for the programs.
    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// What `KUBECONFIG` is for the programs: an administrator, with this namespace as the default.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Writes a file under the working directory, with `$NS` replaced by the namespace.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, self.expand(text))).unwrap();
        path
    }

    #[track_caller]
    pub fn towline(&self, arguments: &[&str]) -> Run {
        self.spawn(arguments).finish()
    }

    #[track_caller]
    pub fn towline_with_stdin(&self, arguments: &[&str], input: &str) -> Run {
        let input = fs::File::open(self.set_aside(&self.expand(input))).unwrap();
        self.run(self.command(arguments).stdin(input))
    }

    #[track_caller]
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        self.start(&mut self.command(arguments))
    }

    /// Towline in a cleared environment, to adjust and hand to [`Scene::run`] or [`Scene::start`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(TOWLINE, arguments)
    }

    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Run {
        self.start(command).finish()
    }

    #[track_caller]
    pub fn start(&self, command: &mut Command) -> Running {
        Running::start(command, self.root.path())
    }

    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Run {
        self.apply_with(yaml, &[])
    }

    #[track_caller]
    pub fn apply_with(&self, yaml: &str, flags: &[&str]) -> Run {
        self.write("app.yaml", yaml);
        self.towline(&[&["apply", "-f", "app.yaml", "--app", "test", "-y"], flags].concat())
    }

    #[track_caller]
    pub fn plan(&self, yaml: &str) -> Run {
        self.plan_with(yaml, &[])
    }

    #[track_caller]
    pub fn plan_with(&self, yaml: &str, flags: &[&str]) -> Run {
        self.write("app.yaml", yaml);
        self.towline(&[&["plan", "-f", "app.yaml", "--app", "test"], flags].concat())
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        self.run(&mut self.program("kubectl", arguments))
    }

    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> Run {
        self.run(&mut self.program("helm", arguments))
    }

    /// Any program, set up as Towline is. `$NS` in an argument stands for the namespace.
    pub fn program(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments.iter().map(|argument| self.expand(argument)))
            .current_dir(&self.dir)
            .stdin(Stdio::null());
        command.env_clear().env("PATH", &self.cluster.path).env("HOME", self.home()).env("NO_COLOR", "1");
        // Most manifests here have no probe, and waiting to see their pods stay up would double the time of the tests.
        command.env("KUBECONFIG", &self.kubeconfig).env("TOWLINE_STEADY", "0s");
        command
    }

    /// A kubeconfig with the rights of a ServiceAccount, which must exist.
    #[track_caller]
    pub fn kubeconfig_for(&self, service_account: &str) -> PathBuf {
        let access = Access { token: self.token_for(service_account), ..self.cluster.client.access.clone() };
        self.set_aside(&access.kubeconfig(&self.namespace))
    }

    /// A proxy to the API server that asks `decide` about each request.
    ///
    /// The request waits while `decide` runs, and others go on. So it may block, or change the cluster through
    /// [`Objects::objects`], to stage a race.
    pub fn proxy(&self, decide: impl Fn(&Seen) -> Fault + Send + Sync + 'static) -> Proxy {
        Proxy::start(self.cluster.client.clone(), &self.namespace, self.root.path(), decide)
    }

    fn set_aside(&self, text: &str) -> PathBuf {
        let (_, path) = tempfile::NamedTempFile::new_in(self.root.path()).unwrap().keep().unwrap();
        fs::write(&path, text).unwrap();
        path
    }
}

impl Deref for Scene {
    type Target = Objects;

    fn deref(&self) -> &Objects {
        &self.objects
    }
}

/// What keeps the control plane busy, or holds one of the cluster's ports.
const ACTIVE_KINDS: [(&str, &str); 8] = [
    ("apis/autoscaling/v2", "horizontalpodautoscalers"),
    ("apis/batch/v1", "cronjobs"),
    ("apis/batch/v1", "jobs"),
    ("apis/apps/v1", "deployments"),
    ("apis/apps/v1", "statefulsets"),
    ("apis/apps/v1", "daemonsets"),
    ("api/v1", "services"),
    ("api/v1", "pods"),
];

impl Drop for Scene {
    /// The namespace stays, since deleting one costs several requests for every kind that the cluster has.
    fn drop(&mut self) {
        let (client, namespace) = (self.cluster.client.clone(), self.namespace.clone());
        // In a task, so that a server that has died cannot cause a second panic during a test's first.
        let deletion = super::client::RUNTIME.spawn(async move {
            for (api, plural) in ACTIVE_KINDS {
                let path = format!("/{api}/namespaces/{namespace}/{plural}?propagationPolicy=Background");
                let _ = client.exchange("DELETE", &path, JSON, None).await;
            }
        });
        let _ = super::client::RUNTIME.block_on(deletion);
    }
}
