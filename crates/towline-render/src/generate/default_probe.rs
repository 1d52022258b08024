//! The readiness probe of a workload that has ports and says nothing of probes.

use serde_json::{Value, json};

use super::components::{ComponentSpec, WorkloadSpec};
use super::probes::STARTUP;
use crate::description::decode::{is_off, switched};
use crate::description::ports;
use crate::description::scalars::{Protocol, RestartPolicy, WorkloadKind};
use crate::kinds;

/// Without a probe a pod is ready before it listens, and a rollout drops requests. This one opens a TCP connection.
#[derive(Clone, Copy)]
pub(crate) struct DefaultProbe {
    port: u16,
}

impl DefaultProbe {
    /// Only the main container gets one: a sidecar that is not ready would take the whole pod out of its Service.
    pub(super) fn of(workload: &WorkloadSpec) -> Option<Self> {
        let keys = workload.keys;
        let runs_to_its_end = matches!(keys.kind(), WorkloadKind::Job | WorkloadKind::CronJob)
            || keys.restart.as_deref().is_some_and(|restart| *restart != RestartPolicy::Always);
        let inherits = workload.components.iter().any(|component| switched(&component.keys.probe).is_some());
        if runs_to_its_end || keys.main.probe.is_some() || inherits {
            return None;
        }
        // A `probe: false` holds for the ports that came with it, also once `mono` has taken them over.
        let (opted_out, others): (Vec<_>, Vec<_>) =
            workload.replaces.iter().partition(|replaced| is_off(&replaced.keys.main.probe));
        let may_check = |component: &&ComponentSpec| {
            let mut excluded = opted_out.iter().flat_map(|replaced| &replaced.components);
            !is_off(&component.keys.probe) && !excluded.any(|other| other.name == component.name)
        };
        let own = [workload].into_iter().chain(others);
        own.flat_map(|workload| ports::read(workload.keys.main.ports.as_ref()).unwrap_or_default())
            .chain(workload.components.iter().filter(may_check).filter_map(|component| component.port.clone()))
            .find(|port| port.protocol == Protocol::Tcp)
            .map(|port| Self { port: port.target })
    }

    /// Call it after patches and transforms. A probe of theirs, merged into this one, would have two handlers.
    pub fn add_to(self, workload: &mut Value) {
        let path = kinds::pod_spec(workload).map(|spec| format!("{spec}/containers"));
        let containers = path.and_then(|path| workload.pointer_mut(&path)?.as_array_mut());
        let is_ours =
            |port: &Value| port["containerPort"] == self.port && port["protocol"].as_str().unwrap_or("TCP") == "TCP";
        let listens = |container: &&mut Value| container["ports"].as_array().into_iter().flatten().any(is_ours);
        let container = containers.into_iter().flatten().find(listens);
        if let Some(container) = container.filter(|container| container["readinessProbe"].is_null()) {
            // A run waits for a pod as long as its probe allows, so this allows what a startup probe would. It is not
            // one, since that would kill a slower container, which nobody has asked for.
            let (period, timeout, failures) = STARTUP;
            container["readinessProbe"] = json!({
                "tcpSocket": {"port": self.port},
                "periodSeconds": period,
                "timeoutSeconds": timeout,
                "failureThreshold": failures,
            });
        }
    }
}
