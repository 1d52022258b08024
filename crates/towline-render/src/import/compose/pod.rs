//! The settings of a service that are fields of its pod, or of its security context.

use std::net::IpAddr;

use indexmap::IndexMap;

use super::Importer;
use super::credentials::is_secret;
use super::health::seconds;
use super::keys::Key;
use super::template;
use crate::import::Tree;
use crate::names;

/// Every kubelet allows these.
const SAFE_SYSCTLS: &str = "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies \
    net.ipv4.ping_group_range net.ipv4.ip_unprivileged_port_start net.ipv4.ip_local_reserved_ports \
    net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes";

pub(super) fn convert(service: &Key, workload: &mut Tree) {
    workload.add("security", security(service));
    let grace = seconds(&service.get("stop_grace_period")).map(|seconds| format!("{seconds}s"));
    if grace.is_some() {
        // The usual pause before the signal would count against it.
        workload.add("rollout", Tree::default().with("grace", grace).with("preStop", "0s"));
    }
    let architecture = service.get("platform").read(|platform| {
        let name = platform.strip_prefix("linux/")?.split('/').next()?;
        names::label_value(name).ok().map(|()| name.replace("x86_64", "amd64").replace("aarch64", "arm64"))
    });
    workload.add("nodeSelector", Tree::default().with("kubernetes.io/arch", architecture));

    let patch = workload.at("podPatch");
    patch.add("hostAliases", host_aliases(service));
    patch.add("securityContext", pod_security(service));
    for (key, field) in [("tty", "tty"), ("stdin_open", "stdin")] {
        if service.get(key).is_true() {
            let path = format!("spec.template.spec.containers[0].{field}");
            let step = Tree::default().with("set", Tree::default().with("path", path).with("value", true));
            match workload.at("transforms") {
                Tree::List(transforms) => transforms.push(Tree::default().with("steps", step)),
                empty => *empty = Tree::list([Tree::default().with("steps", step)]),
            }
        }
    }
    // The pod's first process then reaps orphans, and the program gets signals as any other process does.
    workload.at("podPatch").add("shareProcessNamespace", service.get("init").is_true().then_some(true));
}

fn id(text: &str) -> Option<u32> {
    if text == "root" { Some(0) } else { text.parse().ok().filter(|id| i32::try_from(*id).is_ok()) }
}

fn security(service: &Key) -> Tree {
    let user = service.get("user").read(|text| match text.split_once(':') {
        Some((user, group)) => Some((id(user)?, Some(id(group)?))),
        None => Some((id(text)?, None)),
    });
    let capabilities = |key| {
        let names = service.get(key).texts();
        Tree::list(names.iter().map(|name| name.to_uppercase().trim_start_matches("CAP_").to_owned()))
    };
    let privileged = service.get("privileged").is_true();
    if privileged {
        service.get("privileged").to_do("the container has all the privileges of its node", "remove that if you can");
    }
    let added = capabilities("cap_add");
    // Kubernetes refuses to forbid what these imply.
    let may_forbid = !privileged && !matches!(&added, Tree::List(names) if names.contains(&"SYS_ADMIN".into()));
    let forbids = |option: &str| {
        (may_forbid && matches!(option.strip_prefix("no-new-privileges"), Some("" | ":true" | "=true")))
            .then_some(false)
    };
    let escalation = service.get("security_opt").children().iter().find_map(|option| option.read(forbids));
    Tree::default()
        .with("user", user.map(|(user, _)| user))
        .with("group", user.and_then(|(_, group)| group))
        .with("privileged", privileged.then_some(true))
        .with("escalation", escalation)
        .with("readOnlyRoot", service.get("read_only").is_true().then_some(true))
        .with("add", added)
        .with("drop", capabilities("cap_drop"))
}

fn pod_security(service: &Key) -> Tree {
    let groups = Tree::list(service.get("group_add").children().iter().filter_map(|group| group.read(id)));
    let sysctls = service.get("sysctls").children();
    let safe = sysctls.iter().filter(|key| SAFE_SYSCTLS.split(' ').any(|safe| safe == key.name()));
    let sysctls = Tree::list(safe.map(|key| Tree::default().with("name", key.name()).with("value", key.text())));
    Tree::default().with("supplementalGroups", groups).with("sysctls", sysctls)
}

fn host_aliases(service: &Key) -> Tree {
    let mut hosts = IndexMap::<IpAddr, Vec<String>>::new();
    for key in service.get("extra_hosts").children() {
        let entry = key.read(|entry| {
            let (name, address) = entry.split_once('=').or(entry.split_once(':'))?;
            let name = Some(name.to_lowercase()).filter(|name| names::subdomain("", name).is_ok())?;
            Some((address.trim_matches(['[', ']']).parse().ok()?, name))
        });
        entry.into_iter().for_each(|(address, name)| hosts.entry(address).or_default().push(name));
    }
    Tree::list(hosts.into_iter().map(|(ip, names)| Tree::default().with("ip", ip.to_string()).with("hostnames", names)))
}

impl Importer<'_> {
    /// Labels become annotations, whose values may be any text.
    pub(super) fn annotations(&mut self, service: &Key, workload: &mut Tree) {
        for list in [service.get("labels"), service.get("annotations")] {
            for key in list.children() {
                let (name, value) = (key.name(), key.text().unwrap_or_default());
                if name.starts_with("traefik.") || name.starts_with("caddy") {
                    list.to_do(
                        "those for Traefik and Caddy are left out, since a proxy reads them from Docker",
                        "give the workload an `ingress`",
                    );
                } else if names::qualified(name).is_err() || name.starts_with("towline/") {
                    key.leave_out("an annotation cannot have this name");
                } else {
                    let parts = self.parts(&key, &template::assignment(&list, name).unwrap_or_default(), &value);
                    let whole = Vec::from_iter(is_secret(name, &value).then_some(0..value.len()));
                    match self.plain(&key, &self.mark_secrets(parts, whole, name)) {
                        Some(value) => workload.at("podAnnotations").set(name, value),
                        None => key.leave_out("it holds a secret, and an annotation cannot be hidden"),
                    }
                }
            }
        }
    }
}
