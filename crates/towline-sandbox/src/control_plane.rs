//! The four real programs, as children of the supervisor.

use std::cell::RefCell;
use std::fs::File;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::credentials::ADMIN;
use crate::error::{Context, Error, Result};
use crate::folder::Folder;
use crate::order::{Order, PROCESSES_FILE, SUPERVISOR};
use crate::process::Process;

/// A Unix socket in the private folder keeps other users out of etcd. TLS would too, but the API server opens a
/// connection for each kind, and those handshakes would double the time to start. etcd wants a port in the name.
pub(crate) const ETCD_SOCKET: &str = "etcd.socket:0";

pub(crate) struct Ports {
    pub api_server: u16,
    etcd_peer: u16,
}

impl Ports {
    pub fn free() -> Result<Self> {
        // Each stays bound until all are chosen, so that they differ.
        let mut held = Vec::new();
        let mut next = || {
            let listener = TcpListener::bind("127.0.0.1:0").cannot("find a free port")?;
            let port = listener.local_addr().cannot("find a free port")?.port();
            held.push(listener);
            Ok::<_, Error>(port)
        };
        Ok(Self { api_server: next()?, etcd_peer: next()? })
    }
}

/// The programs run in the sandbox's folder, which is why their flags name files without a path.
pub(crate) struct Children {
    folder: Folder,
    running: RefCell<Vec<(&'static str, Child)>>,
}

impl Children {
    pub fn new(folder: Folder) -> Result<Self> {
        let children = Self { folder, running: RefCell::default() };
        children.record()?;
        Ok(children)
    }

    pub fn start_etcd(&self, order: &Order, ports: &Ports) -> Result<()> {
        let peer = ports.etcd_peer;
        // The data is throwaway, so it is never synced.
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=10 --election-timeout=100
             --logger=zap --log-level=error --enable-grpc-gateway=false
             --listen-client-urls=unix://{ETCD_SOCKET} --advertise-client-urls=unix://{ETCD_SOCKET}
             --listen-peer-urls=https://127.0.0.1:{peer} --initial-advertise-peer-urls=https://127.0.0.1:{peer}
             --initial-cluster=default=https://127.0.0.1:{peer}
             --peer-cert-file=server.crt --peer-key-file=server.key --peer-trusted-ca-file=ca.crt
             --peer-client-cert-auth"
        );
        self.spawn("etcd", &order.etcd, &flags)
    }

    pub fn start_api_server(&self, order: &Order, ports: &Ports) -> Result<()> {
        // Service addresses are on loopback, so that a webhook or an APIService is never dialled on another machine.
        let mut flags = format!(
            "--etcd-servers=unix://{ETCD_SOCKET}
             --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={}
             --endpoint-reconciler-type=none --service-cluster-ip-range=127.96.0.0/16
             --tls-cert-file=server.crt --tls-private-key-file=server.key
             --token-auth-file=tokens.csv --client-ca-file=ca.crt --authorization-mode=RBAC
             --service-account-issuer=https://kubernetes.default.svc
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
             --kubelet-preferred-address-types=InternalIP --kubelet-certificate-authority=ca.crt
             --kubelet-client-certificate=server.crt --kubelet-client-key=server.key
             --disable-admission-plugins=TaintNodesByCondition --allow-privileged --profiling=false",
            ports.api_server
        );
        if order.options.audit {
            let policy = json!({
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "omitStages": ["ResponseStarted", "ResponseComplete"],
                "rules": [{"level": "Metadata", "users": [ADMIN]}, {"level": "Metadata", "userGroups": ["system:serviceaccounts"]}, {"level": "None"}],
            });
            self.folder.write_json("audit.json", &policy)?;
            flags.push_str(" --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=4000");
        }
        self.spawn("kube-apiserver", &order.api_server, &flags)
    }

    pub fn start_controllers(&self, order: &Order) -> Result<()> {
        let client = "--kubeconfig=components.kubeconfig --leader-elect=false --secure-port=0
                      --kube-api-qps=1000 --kube-api-burst=2000";
        // With nothing judging the node's health, it needs no heartbeat and survives a laptop's sleep.
        let flags = format!(
            "{client} --controllers=*,-nodelifecycle --service-account-private-key-file=accounts.key
             --root-ca-file=ca.crt --pvclaimbinder-sync-period=2s --flex-volume-plugin-dir=volume-plugins"
        );
        self.spawn("kube-controller-manager", &order.controller_manager, &flags)?;
        self.spawn("kube-scheduler", &order.scheduler, client)
    }

    /// Resolves when a program ends, which none should.
    pub async fn first_exit(&self, interval: Duration) -> Error {
        loop {
            for (name, child) in self.running.borrow_mut().iter_mut() {
                if let Ok(Some(exit)) = child.try_wait() {
                    return self.with_log(name, format!("the sandbox's {name} ended ({exit})"));
                }
            }
            tokio::time::sleep(interval).await;
        }
    }

    pub fn too_slow(&self, deadline: Duration) -> Error {
        let last = self.running.borrow().last().map_or(SUPERVISOR, |(name, _)| name);
        self.with_log(last, format!("the sandbox was not ready after {} s, last starting {last}", deadline.as_secs()))
    }

    pub fn end_all(&self) {
        for (_, mut child) in self.running.take().into_iter().rev() {
            // Both fail only for a child that is gone already.
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    fn with_log(&self, name: &str, message: String) -> Error {
        Error::new(message).quoting(&std::fs::read(self.folder.log(name)).unwrap_or_default())
    }

    fn spawn(&self, name: &'static str, program: &Path, flags: &str) -> Result<()> {
        let path = self.folder.log(name);
        let log = File::create(&path).cannot_at("create", &path)?;
        let mut command = Command::new(program);
        // Proxy settings and ETCD_* variables of the user's must not reach the programs.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // Trades some memory for less time spent collecting garbage.
        command.env("GOGC", "200");
        // The API server cannot ask an etcd before 3.4.31 how far it has got, and would then fail a watch that names no
        // version. Frequent notices make up for that. Unlike a flag, a variable does no harm where it is unknown.
        command.env("ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL", "1s");
        if cfg!(target_arch = "aarch64") {
            // etcd before 3.5 refuses to start without this.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        command.args(flags.split_whitespace()).current_dir(self.folder.path()).stdin(Stdio::null());
        command.stdout(log.try_clone().cannot_at("open", &path)?).stderr(log);
        self.running.borrow_mut().push((name, command.spawn().cannot_at("run", program)?));
        self.record()
    }

    /// Lets `down` end the children even after the supervisor was killed.
    fn record(&self) -> Result<()> {
        let running = self.running.borrow();
        let children = running.iter().map(|(name, child)| (*name, child.id()));
        let all = std::iter::once((SUPERVISOR, std::process::id())).chain(children);
        let processes: Vec<_> = all.filter_map(|(name, pid)| Process::identify(name, pid)).collect();
        self.folder.write_json(PROCESSES_FILE, &processes)
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        self.end_all();
    }
}
