//! An app on the real cluster, with a namespace and a folder of its own.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Namespace, Pod, ServiceAccount};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::harness::{Run, Running};

/// An emulated node on a busy machine takes minutes to start a pod.
pub const PATIENCE: Duration = Duration::from_secs(400);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn kubeconfig() -> PathBuf {
    std::path::absolute(std::env::var_os("TOWLINE_TEST_KUBECONFIG").expect("TOWLINE_TEST_KUBECONFIG is not set"))
        .unwrap()
}

pub fn image() -> String {
    std::env::var("TOWLINE_TEST_IMAGE").unwrap_or_else(|_| "busybox:1.37".into())
}

pub struct Stage {
    app: &'static str,
    client: Client,
    pub namespace: String,
    folder: TempDir,
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ =
            RUNTIME.block_on(Api::<Namespace>::all(self.client.clone()).delete(&self.namespace, &Default::default()));
    }
}

impl Stage {
    pub fn new(app: &'static str) -> Self {
        let file = Kubeconfig::read_from(kubeconfig()).unwrap();
        let namespace = format!("towline-test-{:08x}", fastrand::u32(..));
        let client = RUNTIME.block_on(async {
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            let client = Client::try_from(config).unwrap();
            let object = serde_json::from_value(json!({"metadata": {"name": namespace}})).unwrap();
            Api::<Namespace>::all(client.clone()).create(&Default::default(), &object).await.unwrap();
            client
        });
        let accounts = Api::<ServiceAccount>::namespaced(client.clone(), &namespace);
        wait_until("the namespace admits pods", || RUNTIME.block_on(accounts.get("default")).is_ok());
        Self { app, client, namespace, folder: TempDir::new().unwrap() }
    }

    /// `$IMAGE` stands for BusyBox.
    #[track_caller]
    pub fn apply(&self, description: &str) -> Run {
        let (app, namespace, description) = (self.app, &self.namespace, description.replace("$IMAGE", &image()));
        self.write("towline.yaml", format!("app: {app}\nnamespace: {namespace}\n{description}"));
        self.towline(&["apply", "-y"])
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// The environment stays, since the kubeconfig may need a credential plugin.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_towline"));
        command.args(arguments).current_dir(&self.folder).stdin(Stdio::null());
        command.env("KUBECONFIG", kubeconfig()).env("NO_COLOR", "1");
        command
    }

    #[track_caller]
    pub fn start(&self, command: &mut Command) -> Running {
        Running::start(command, self.folder.path()).within(PATIENCE)
    }

    #[track_caller]
    pub fn towline(&self, arguments: &[&str]) -> Run {
        self.start(&mut self.command(arguments)).finish()
    }

    #[track_caller]
    pub fn towline_with_stdin(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        let input = std::fs::File::open(self.write(&format!("input-{}", fastrand::u64(..)), input)).unwrap();
        self.start(self.command(arguments).stdin(input)).finish()
    }

    pub fn delete_pod(&self, name: &str) {
        RUNTIME
            .block_on(Api::<Pod>::namespaced(self.client.clone(), &self.namespace).delete(name, &Default::default()))
            .unwrap();
    }

    /// The names of a workload's pods, terminating ones too.
    pub fn pods(&self, workload: &str) -> Vec<String> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &self.namespace);
        let selector = kube::api::ListParams::default().labels(&format!("app.kubernetes.io/name={workload}"));
        RUNTIME.block_on(pods.list(&selector)).unwrap().into_iter().filter_map(|pod| pod.metadata.name).collect()
    }
}
