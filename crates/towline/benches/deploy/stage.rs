//! The cluster that the tools are timed on, and what is read from it between timings.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use towline_sandbox::{Options, Programs, Sandbox, Started};

use crate::client::{Access, Client, JSON, RUNTIME};
use crate::workload::{Scenario, collection, is_rolled_out};
use crate::{delay, floor};

pub const ROLE: &str = "serve";

pub struct Stage {
    pub programs: Programs,
    client: Client,
    /// What the timed tools present.
    token: String,
    sandbox: Started,
}

/// Requests as the API server's audit log has them.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub requests: u64,
    /// Dry runs are not among them.
    pub writes: u64,
}

impl Stage {
    pub fn start(scenario: Scenario) -> Self {
        let programs = Programs::from_env().unwrap();
        let programs = programs.clone().kubernetes(programs.kubernetes_version()).unwrap();
        let mut options = Options::default();
        (options.bare, options.audit, options.tethered, options.linger) = (true, true, true, Duration::from_secs(1));
        let mut supervisor = Command::new(std::env::current_exe().unwrap());
        supervisor.arg(ROLE);
        let dir = tempfile::Builder::new().prefix("towline-bench-").tempdir().unwrap().keep();
        let sandbox =
            Sandbox::at(&dir).unwrap().up(&options, &programs, supervisor, &mut |step| eprintln!("{step}")).unwrap();

        let client = Client::new(Access::read(&sandbox.cluster.kubeconfig));
        let mut stage = Self { programs, token: client.access.token.clone(), client, sandbox };
        if scenario == Scenario::Throttled {
            stage.token = stage.throttled_account();
        }
        stage
    }

    /// Goes when the sandbox does.
    pub fn folder(&self) -> &Path {
        &self.sandbox.cluster.folder
    }

    pub fn kubeconfig(&self, rtt: Duration, namespace: &str) -> String {
        let server = self.client.access.server.trim_start_matches("https://").parse().unwrap();
        let server = format!("https://{}", delay::relay(server, rtt));
        Access { server, token: self.token.clone(), ..self.client.access.clone() }.kubeconfig(namespace)
    }

    pub fn create_namespaces(&self, names: &BTreeSet<&str>) {
        let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        self.create(&names.iter().map(namespace).collect::<Vec<_>>());
        for name in names {
            let path = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
            wait_until("a namespace admits pods", || self.client.attempt("GET", &path, JSON, None).0.is_success());
        }
    }

    pub fn create(&self, objects: &[Value]) {
        RUNTIME.block_on(floor::apply(&self.client, objects));
    }

    /// Lets the controllers finish what the last step began, so that the next is not charged for it.
    pub fn settle(&self) {
        let any = |query: &str| {
            let list = self.client.call("GET", &format!("/api/v1/pods?limit=1&fieldSelector={query}"), JSON, None);
            list["items"][0].is_object()
        };
        wait_until("every pod runs", || !any("status.phase!%3DRunning"));
        // Longer than a deleted pod lingers.
        std::thread::sleep(Duration::from_millis(1500));
    }

    /// The first object that is not as declared. A tool that returns early must not pass for a fast one.
    pub fn first_unfinished(&self, app: &[Value]) -> Option<String> {
        let mut live: HashMap<String, HashMap<String, Value>> = HashMap::new();
        app.iter().find_map(|wanted| {
            let by_name = live.entry(collection(wanted)).or_insert_with_key(|path| {
                let items: Vec<Value> =
                    serde_json::from_value(self.client.call("GET", path, JSON, None)["items"].take()).unwrap();
                items.into_iter().map(|item| (item["metadata"]["name"].to_string(), item)).collect()
            });
            let name = wanted["metadata"]["name"].to_string();
            let is_done = by_name.get(&name).is_some_and(|live| is_rolled_out(wanted, live));
            (!is_done).then(|| format!("{} {name}", wanted["kind"]))
        })
    }

    /// Counts the requests made while `work` runs.
    pub fn count<T>(&self, work: impl FnOnce() -> T) -> (T, Traffic) {
        let path: &PathBuf = self.sandbox.cluster.audit_log.as_ref().unwrap();
        let mut log = std::fs::File::open(path).unwrap();
        log.seek(SeekFrom::End(0)).unwrap();
        let outcome = work();
        let mut traffic = Traffic::default();
        for line in BufReader::new(log).lines() {
            let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
            let is_read = matches!(request["verb"].as_str(), Some("get" | "list" | "watch"));
            traffic.requests += 1;
            traffic.writes += u64::from(!is_read && !request["requestURI"].to_string().contains("dryRun="));
        }
        (outcome, traffic)
    }

    /// The API server never throttles an administrator, so this is a ServiceAccount with an administrator's rights.
    fn throttled_account(&self) -> String {
        const FLOW: &str = "flowcontrol.apiserver.k8s.io/v1";
        let (metadata, all) = (json!({"name": "throttled"}), json!(["*"]));
        let account = json!({"name": "default", "namespace": "default"});
        let limited =
            json!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
        let rule = json!({
            "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
            "resourceRules": [{"verbs": all, "apiGroups": all, "resources": all, "namespaces": all, "clusterScope": true}],
            "nonResourceRules": [{"verbs": all, "nonResourceURLs": all}],
        });
        let flow = json!({"matchingPrecedence": 50, "priorityLevelConfiguration": metadata, "rules": [rule]});
        let level = json!({"type": "Limited", "limited": limited});
        self.create(&[
            json!({"apiVersion": FLOW, "kind": "PriorityLevelConfiguration", "metadata": metadata, "spec": level}),
            json!({"apiVersion": FLOW, "kind": "FlowSchema", "metadata": metadata, "spec": flow}),
            json!({
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "ClusterRoleBinding",
                "metadata": metadata,
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "default"}],
            }),
        ]);
        let request = json!({"spec": {"expirationSeconds": 86400}});
        let reply =
            self.client.call("POST", "/api/v1/namespaces/default/serviceaccounts/default/token", JSON, Some(&request));
        let token = reply["status"]["token"].as_str().unwrap().to_owned();

        let client = Client::new(Access { token: token.clone(), ..self.client.access.clone() });
        wait_until("the server throttles", || {
            let burst = (0..32).map(|_| client.exchange("GET", "/api/v1/namespaces", JSON, None));
            RUNTIME.block_on(futures::future::join_all(burst)).iter().any(|(status, _)| *status == 429)
        });
        token
    }
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(600), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(250));
    }
}
