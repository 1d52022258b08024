//! The sandboxes that the tests share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use towline_sandbox::{Error, Options, Program, Programs, Sandbox, Started, Status};

use super::client::{Access, Client};
use super::discovery::Discovery;

pub const TOWLINE: &str = env!("CARGO_BIN_EXE_towline");

pub struct Cluster {
    pub client: Client,
    pub discovery: Discovery,
    /// Goes when the sandbox does, with whatever the tests left in it.
    pub folder: PathBuf,
    /// Has kubectl, helm, kustomize and sops first, and the control plane's programs for tests that start their own.
    pub path: OsString,
    /// The sandbox lives until this is closed, which the system does when the process ends.
    _tether: Option<Started>,
}

impl Cluster {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Result<Cluster, Error>> =
            LazyLock::new(|| match std::env::var_os("TOWLINE_TEST_SANDBOX") {
                Some(dir) => Cluster::reuse(Path::new(&dir)),
                None => Cluster::start(false),
            });
        SHARED.as_ref().unwrap_or_else(|error| panic!("the tests have no sandbox: {error:#?}"))
    }

    pub fn bare() -> &'static Self {
        static BARE: LazyLock<Result<Cluster, Error>> = LazyLock::new(|| Cluster::start(true));
        BARE.as_ref().unwrap_or_else(|error| panic!("the tests have no bare sandbox: {error:#?}"))
    }

    /// For doing the same in two clusters.
    pub fn second_bare() -> &'static Self {
        static BARE: LazyLock<Result<Cluster, Error>> = LazyLock::new(|| Cluster::start(true));
        BARE.as_ref().unwrap_or_else(|error| panic!("the tests have no second bare sandbox: {error:#?}"))
    }

    fn start(bare: bool) -> Result<Self, Error> {
        let mut options = Options::default();
        (options.bare, options.tethered) = (bare, true);
        let mut supervisor = Command::new(TOWLINE);
        supervisor.args(["sandbox", "serve"]);
        let dir = tempfile::Builder::new().prefix("towline-test-").tempdir().unwrap().keep();
        let started = Sandbox::at(&dir)?.up(&options, &programs()?, supervisor, &mut |step| eprintln!("{step}"))?;
        Self::connect(&started.cluster.clone(), Some(started))
    }

    fn reuse(dir: &Path) -> Result<Self, Error> {
        match Sandbox::at(dir)?.status()? {
            Status::Running(cluster) => Self::connect(&cluster, None),
            status => panic!("TOWLINE_TEST_SANDBOX is {}, where no sandbox runs: {status:?}", dir.display()),
        }
    }

    fn connect(cluster: &towline_sandbox::Cluster, tether: Option<Started>) -> Result<Self, Error> {
        use Program::{ApiServer, ControllerManager, Etcd, Helm, Kubectl, Kustomize, Scheduler, Sops};
        let programs = programs()?;
        let bin = tempfile::tempdir_in(&cluster.folder).unwrap().keep();
        for program in [Kubectl, Helm, Kustomize, Sops, Etcd, ApiServer, ControllerManager, Scheduler] {
            let found = programs.find(program, &mut |step| eprintln!("{step}"))?;
            std::os::unix::fs::symlink(found, bin.join(program.file_name())).unwrap();
        }
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([bin].into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let client = Client::new(Access::read(&cluster.kubeconfig));
        let discovery = Discovery::new(client.clone());
        Ok(Self { client, discovery, folder: cluster.folder.clone(), path, _tether: tether })
    }
}

/// Naming the version keeps a kubectl of another one, which may be on `PATH`, out of the tests.
fn programs() -> Result<Programs, Error> {
    let programs = Programs::from_env()?;
    let version = programs.kubernetes_version().to_owned();
    programs.kubernetes(&version)
}
