//! The small app that histories deliver, and its files.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::*;

/// `Kind/name`.
pub type Target = &'static str;

/// Reads `SETTINGS`, and needs `MIGRATE` where that is declared.
pub const WEB: Target = "Deployment/web";
pub const WORKER: Target = "Deployment/worker";
pub const SETTINGS: Target = "ConfigMap/settings";
pub const EXTRA: Target = "ConfigMap/extra";
pub const KEPT: Target = "ConfigMap/kept";
pub const CLAIM: Target = "PersistentVolumeClaim/data";
pub const MIGRATE: Target = "Job/migrate";
/// Only in a chart.
pub const HOOK: Target = "Job/hook";
pub const ALL: [Target; 8] = [WEB, WORKER, SETTINGS, EXTRA, KEPT, CLAIM, MIGRATE, HOOK];

/// The objects that an app declares.
pub type State = BTreeMap<Target, Version>;

/// What an object holds: its image, or its one value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    Good(u8),
    Crashing(u8),
    Unpullable(u8),
}

impl Version {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Good(_))
    }
}

/// The sandbox's node acts on these names.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Good(number) => write!(f, "good:{number}"),
            Self::Crashing(number) => write!(f, "crash:{number}"),
            Self::Unpullable(number) => write!(f, "missing:{number}"),
        }
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub fn is_job(target: &str) -> bool {
    target.starts_with("Job/")
}

pub fn is_deployment(target: &str) -> bool {
    target.starts_with("Deployment/")
}

pub fn is_kept(target: &str) -> bool {
    [KEPT, CLAIM].contains(&target)
}

/// A state with a hook is written as a chart.
pub fn write(scene: &Scene, state: &State) {
    let objects: Vec<_> = state.keys().map(|target| manifest(target, state)).collect();
    let objects = yaml(&objects.iter().collect::<Vec<_>>());
    let source = if state.contains_key(HOOK) {
        scene.write("demo/Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n");
        scene.write("demo/templates/objects.yaml", &objects);
        "charts: {demo: {chart: demo}}"
    } else {
        scene.write("objects.yaml", &objects);
        "manifests: [objects.yaml]"
    };
    scene.write("towline.yaml", &format!("app: test\nhealth: {{grace: 1s}}\n{source}\n"));
}

fn manifest(target: Target, state: &State) -> Value {
    let (name, version) = (target.split_once('/').unwrap().1, state[target].to_string());
    let quick = |workload: Value| {
        workload
            .container("readinessProbe", json!({"tcpSocket": {"port": 80}, "periodSeconds": 1}))
            .with("spec/template/spec/terminationGracePeriodSeconds", 0)
    };
    match target {
        WEB => {
            let web =
                quick(deployment(name, &version)).container("envFrom", json!([{"configMapRef": {"name": "settings"}}]));
            if state.contains_key(MIGRATE) { web.annotated("towline/needs", MIGRATE) } else { web }
        }
        WORKER => quick(deployment(name, &version)),
        // Long enough for the other actor to suspend it.
        MIGRATE => quick(job(name, &version)).pods("run-for", "500ms"),
        HOOK => quick(job(name, &version)).annotated("helm.sh/hook", "pre-install,pre-upgrade,pre-rollback"),
        CLAIM => claim(name, "1Gi"),
        KEPT => config(name, json!({"value": version})).annotated("towline/keep", "true"),
        _ => config(name, json!({"value": version})),
    }
}
