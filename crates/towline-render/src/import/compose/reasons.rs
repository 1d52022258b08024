//! Why a key has no counterpart.

/// Each reason after the keys that it is for.
const REASONS: &[(&str, &str)] = &[
    ("logging", "the node keeps the logs, and `towline logs` shows them"),
    ("develop attach", "it is for developing with Compose itself"),
    ("ulimits pids_limit pids", "Kubernetes sets these for a whole node"),
    ("sysctls", "a node allows it only if it is set up to; if yours is, add it under `podPatch`"),
    ("user group_add", "Kubernetes takes only numbers; write them under `security`, or the image's own user is used"),
    ("uid gid", "a mounted file belongs to root"),
    ("security_opt", "profiles and labels are the node's; if yours has them, add them under `podPatch`"),
    ("pid ipc uts cgroup userns_mode", "a pod shares none of its namespaces with its node or with other pods"),
    ("devices device_cgroup_rules gpus generic_resources", "a cluster hands out devices through `resources.extended`"),
    ("dns dns_search dns_opt domainname", "the pod uses the cluster's DNS, which knows the names of the services"),
    ("extra_hosts", "a pod's hosts file takes only host names with IP addresses, and there is no Docker host"),
    ("external_links volumes_from", "it names a container outside the project"),
    ("stop_signal", "Kubernetes sends the signal that the image names with STOPSIGNAL"),
    ("post_start pre_start pre_stop", "Compose runs it; use `init`, `rollout.preStop`, or `commands` with `in`"),
    ("ipv4_address ipv6_address link_local_ips mac_address ipam enable_ipv6", "the cluster chooses the addresses"),
    ("internal", "the pods may connect outwards; `network.to` forbids that"),
    ("external", "what is outside the project is not in the cluster"),
    ("driver driver_opts", "it sets up Docker's own networks and volumes; a claim has a `class` instead"),
    ("placement", "the cluster's nodes have other names and labels; use `nodeSelector`"),
    ("update_config rollback_config", "it is for Swarm; use `rollout`"),
    ("restart_policy", "Kubernetes has its own pauses between restarts"),
    ("endpoint_mode", "each name leads to the pods themselves"),
    ("restart", "a workload restarts only when it or its config changes"),
    ("pull_policy", "a node has none of this machine's images, so it pulls what it lacks"),
    ("platform runtime isolation credential_spec", "it depends on the node; use `nodeSelector` or `podPatch`"),
    ("labels", "only the labels of containers are carried over"),
    ("models", "models are run by Docker"),
    ("use_api_socket", "a pod has no Docker to talk to"),
    (
        "cpu_shares cpu_quota cpu_period cpu_count cpu_percent cpuset cpu_rt_runtime cpu_rt_period memswap_limit \
         mem_swappiness oom_kill_disable oom_score_adj blkio_config storage_opt cgroup_parent",
        "Kubernetes derives such settings from `resources`",
    ),
    ("ports expose", "only the number and protocol of a port are carried over"),
    ("volumes", "a mount has no such option here"),
    ("networks", "all pods are in one network"),
];

/// The reason of the innermost key that has one. The name of a service or a volume is no key.
pub(super) fn reason(path: &[String]) -> &'static str {
    let keys = || path.iter().enumerate().filter(|(index, _)| *index != 1).map(|(_, name)| name.as_str());
    let known = |name| REASONS.iter().find(|(keys, _)| keys.split(' ').any(|key| key == name));
    match path {
        _ if keys().any(|name| name.starts_with("x-")) => {
            "it is an extension, which counts only where an anchor uses it"
        }
        [_, _, key, ..] if key == "build" => "the task has no flag for it; add one to its `docker build`",
        _ => keys().rev().find_map(known).map_or("Towline knows no counterpart in Kubernetes", |(_, reason)| reason),
    }
}
