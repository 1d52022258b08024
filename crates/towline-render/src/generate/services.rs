//! Services, and finding the pods and Services that a name stands for.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::{Draft, Generated, Generator, Owner, Pods, any, list, object, one_of, refuse};
use crate::budget;
use crate::description::decode::{At, Or};
use crate::description::keys::{self, ExtraService, Service};
use crate::description::ports::{self, Port};
use crate::description::scalars::{ExternalType, Labels, Protocol, ServiceType, Tags, check_cidr};
use crate::problems::suggest;
use crate::yaml::Mark;
use crate::{kinds, names};

impl Generator<'_> {
    /// `spec` holds fields that the caller has already set.
    pub(super) fn service(
        &mut self,
        owner: Owner,
        name: &str,
        keys: &Service,
        pods: &Pods,
        mut spec: Value,
    ) -> Generated {
        if keys.metadata.enabled == Some(false) {
            return Ok(());
        }
        names::service("Service name", name)?;
        let cluster = &self.app.cluster;
        let service_type = keys.r#type.unwrap_or(match cluster.external {
            _ if spec["externalName"].is_string() => ServiceType::ExternalName,
            _ if !keys.external => ServiceType::ClusterIp,
            Some(ExternalType::LoadBalancer) => ServiceType::LoadBalancer,
            _ => ServiceType::NodePort,
        });
        let mut ports = ports::of_service(keys.ports.as_ref(), &pods.ports)?;
        let is_published = matches!(service_type, ServiceType::NodePort | ServiceType::LoadBalancer);
        let (is_headless, is_alias) = (keys.headless == Some(true), service_type == ServiceType::ExternalName);
        match () {
            () if is_headless && service_type != ServiceType::ClusterIp => {
                return refuse("only a ClusterIP Service can be headless", "remove `headless` or `type`");
            }
            () if is_alias != spec["externalName"].is_string() => {
                return refuse(
                    "`type: ExternalName` and `externalName` go together",
                    "use both, under the top-level `services`",
                );
            }
            () if ports.is_empty() && !is_headless && !is_alias => {
                return refuse(format!("Service/{name} has no port"), "give it `ports`");
            }
            () if !is_published
                && keys.ports.is_some()
                && ports.iter().any(|port| port.options.node_port.is_some()) =>
            {
                return refuse("`nodePort` needs a NodePort or LoadBalancer Service", "set `type`");
            }
            () if is_published => {}
            // A workload's node port is meant for whichever of its Services is published.
            () => ports.iter_mut().for_each(|port| port.options.node_port = None),
        }
        let external_ips = match &keys.external_ips {
            Some(Or::Short(true)) if cluster.external_ips.is_empty() => {
                return refuse("`cluster.externalIps` is empty", "list the addresses there, or here");
            }
            Some(Or::Short(true)) => &cluster.external_ips[..],
            Some(Or::Full(addresses)) => addresses,
            _ => &[],
        };
        if let Some(address) = external_ips.iter().find(|address| address.parse::<IpAddr>().is_err()) {
            return Err(address
                .mark
                .error(format!("`{}` is not an IP address", address.value))
                .hint("write it like 203.0.113.7"));
        }
        keys.source_ranges.iter().try_for_each(check_cidr)?;
        let balances = service_type == ServiceType::LoadBalancer;
        if let Some(range) = keys.source_ranges.first().filter(|_| !balances) {
            if keys.r#type.is_some() || !keys.external || is_alias {
                return Err(range
                    .mark
                    .error("`sourceRanges` needs a LoadBalancer Service")
                    .hint("set `type`, or remove it"));
            }
            let error =
                range.mark.error(format!("Service/{name} is a NodePort here, which `sourceRanges` cannot limit"));
            return Err(error.hint(
                "set `cluster.external: LoadBalancer`; or, for a port that is open to all, `sourceRanges: null`",
            ));
        }
        if keys.traffic_policy.is_some() && !is_published && (external_ips.is_empty() || is_alias) {
            return refuse(
                "`trafficPolicy` is for traffic from outside, and this Service gets none",
                "remove it, or set `type`, `external` or `externalIps`",
            );
        }
        spec["type"] = json!(service_type);
        spec["selector"] = json!(pods.selector.any());
        spec["ports"] = list(ports.iter().map(Port::in_service).collect());
        spec["clusterIP"] = is_headless.then_some("None").into();
        spec["externalIPs"] = json!(any(external_ips));
        spec["externalTrafficPolicy"] = json!(keys.traffic_policy);
        spec["loadBalancerSourceRanges"] = json!(any(&keys.source_ranges));
        self.emit(owner, object("Service", name, None, super::fields([("spec", spec)])), Some(&keys.metadata)).map(drop)
    }

    pub(super) fn extra_service(&mut self, owner: Owner, keys: &ExtraService) -> Generated {
        let ExtraService { service, workload, component, selector, external_name } = keys;
        one_of(&[
            ("workload", workload.is_some()),
            ("component", component.is_some()),
            ("selector", selector.any().is_some()),
            ("externalName", external_name.is_some()),
        ])?;
        let pods = match workload.as_ref().or(component.as_ref()) {
            Some(name) => self
                .pods_named(name, &name.mark)
                .ok_or_else(|| name.mark.locate(self.unknown("workload or component", name, self.pods.keys())))?,
            None => Pods { selector: selector.clone(), ports: Vec::new() },
        };
        self.service(owner, owner.name, service, &pods, json!({"externalName": external_name}))
    }

    pub(super) fn unknown(
        &self,
        what: &str,
        name: &str,
        choices: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> crate::Diagnostic {
        if self.disabled.contains(name) {
            return crate::Diagnostic::new(format!("`{name}` is disabled")).hint("enable it, or disable what uses it");
        }
        crate::Diagnostic::new(format!("there is no {what} `{name}`")).hint(suggest(name, choices))
    }

    /// The pods of a workload or component, or of a workload in the manifests of the home namespace.
    pub(super) fn pods_named(&self, name: &str, mark: &Mark) -> Option<Pods> {
        if let Some(pods) = self.pods.get(name) {
            return Some(pods.clone());
        }
        let mut candidates = self.named(name).filter(|object| self.namespace_of(object) == self.home);
        let (object, template) = candidates
            .find_map(|object| Some((object, object.pointer(kinds::pod_template(kinds::built_in(object)?)?)?)))?;
        let selector =
            labels_of(&object["spec"]["selector"]["matchLabels"]).or(labels_of(&template["metadata"]["labels"]))?;
        let listed = |list: &str| template["spec"][list].as_array().into_iter().flatten();
        let sidecars = listed("initContainers").filter(|container| container["restartPolicy"] == "Always");
        let containers = listed("containers").chain(sidecars);
        let port = |port: &Value| {
            let text =
                format!("{}/{}", port["containerPort"], port["protocol"].as_str().unwrap_or(Protocol::Tcp.name()));
            Port::read(
                port["name"].as_str(),
                &At { value: Or::<_, keys::Port>::Short(text), mark: mark.clone(), is_valid: true },
            )
            .ok()
        };
        let ports = containers
            .flat_map(|container| container["ports"].as_array().into_iter().flatten())
            .filter_map(port)
            .collect();
        Some(Pods { selector, ports })
    }

    /// The Service of this name, or else the first that selects the pods of this name.
    pub(super) fn service_for(&self, name: &str, mark: &Mark) -> Option<&Value> {
        self.find("Service", self.home, name).or_else(|| {
            let selector = json!(self.pods_named(name, mark)?.selector);
            let found = budget::search(&self.drafts, |Draft { object, .. }| {
                object["kind"] == "Service"
                    && object["spec"]["selector"] == selector
                    && self.namespace_of(object) == self.home
            });
            found.map(|index| &self.drafts[index].object)
        })
    }

    pub(super) fn service_names(&self) -> impl Iterator<Item = &str> {
        let services = self.drafts.iter().filter(|draft| draft.object["kind"] == "Service");
        services.filter_map(|draft| draft.object["metadata"]["name"].as_str())
    }
}

/// `None` if there are none, since an empty selector would choose every pod.
pub(super) fn labels_of(map: &Value) -> Option<Labels> {
    let pairs = map.as_object()?.iter().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into())));
    Tags(pairs.collect()).any().cloned()
}
