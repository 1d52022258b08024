//! The keys of one container.

use std::ops::Deref;

use crate::Diagnostic;
use crate::description::decode::*;
use crate::description::scalars::*;
use crate::quantity::Quantity;
use crate::yaml::Node;

pub type Env = Named<Or<String, EnvSource>>;
pub type Ports = Or<Vec<At<Or<String, Port>>>, Named<Or<String, Port>>>;

keys! {
    struct Container {
        /// The image. It is the only required key.
        image: Option<Image>,
        /// When the image is pulled.
        pull_policy: Option<PullPolicy>,
        /// Replaces the image's entry point.
        command: Vec<String>,
        /// Replaces the image's arguments.
        args: Vec<String>,
        /// The working folder.
        working_dir: Option<String>,
        /// Variables. `null` removes one that the app or a template sets.
        env: OwnEnv,
        /// Whole ConfigMaps and Secrets as variables.
        env_from: Vec<At<EnvFrom>>,
        /// Ports by name or as a list, each `8080`, `53/udp` or a map. They give the workload a Service.
        ports: Option<Ports>,
        /// A startup and a readiness probe, or `false` for none. Default, for a workload's main container unless it runs to its end: a readiness probe of the first TCP port.
        probe: Switch<Probe>,
        /// Requests and limits.
        resources: Option<At<Resources>>,
        /// Read-only files by their path in the container.
        files: Named<MountedFile>,
        /// Volumes by their path in the container.
        mounts: Named<Mount>,
        /// Security settings. A workload's hold for all of its containers.
        security: Option<At<Security>>,
    }

    /// A further container of the pod.
    struct ExtraContainer [main: Container] {
        /// `false` drops this container.
        enabled: Option<bool>,
    }

    /// Where a variable's value comes from.
    struct EnvSource {
        /// A Secret.
        secret: Option<Name>,
        /// A ConfigMap.
        config: Option<Name>,
        /// The key in it. Default: the variable's name.
        key: Option<String>,
        /// Start even if it is missing.
        optional: Option<bool>,
        /// A field of the pod, such as `status.podIP`.
        field: Option<String>,
        /// A resource of the container, such as `limits.memory`.
        resource: Option<String>,
        /// The unit of `resource`.
        divisor: Option<Amount>,
    }

    /// A whole ConfigMap or Secret as variables.
    struct EnvFrom {
        /// A Secret.
        secret: Option<Name>,
        /// A ConfigMap.
        config: Option<Name>,
        /// Put in front of every name.
        prefix: Option<String>,
        /// Start even if it is missing.
        optional: Option<bool>,
    }

    /// A port of a container and of its Service.
    struct Port {
        /// The Service's port.
        port: Option<PortNumber>,
        /// The container's port. Default: `port`.
        target: Option<PortNumber>,
        /// Default: `tcp`.
        protocol: Option<Protocol>,
        /// A fixed port on every node, for a NodePort or LoadBalancer Service.
        node_port: Option<PortNumber>,
        /// A port on the pod's own node.
        host_port: Option<PortNumber>,
        /// The application protocol, such as `kubernetes.io/h2c`.
        app_protocol: Option<String>,
        /// `false` keeps the port out of the Service.
        expose: Option<bool>,
        /// `false` leaves the container's port unnamed. A name over 15 characters does too.
        named: Option<bool>,
    }

    /// One probe. What it leaves out is taken from `probe`.
    struct Check {
        /// Request this path by HTTP. With no `path`, `grpc` or `exec`, the check opens a TCP connection.
        path: Option<UrlPath>,
        /// A port's name, or a number. Default: the first TCP port.
        port: Option<At<String>>,
        /// Headers of the request for `path`.
        headers: Named<String>,
        /// Request `path` by HTTPS.
        https: Option<bool>,
        /// Use gRPC health checking: `true`, or the name of a service.
        grpc: Option<Or<bool, String>>,
        /// Run this program.
        exec: Vec<String>,
        /// The wait before the first check. Set on `probe`, it holds for the startup probe if there is one.
        delay: Option<Seconds>,
        /// Default: 2s, and 10s for liveness.
        period: Option<Timeout>,
        /// Default: 3s.
        timeout: Option<Timeout>,
        /// Failures in a row that count. Default: 5 for readiness, 3 for liveness. Startup gets as many as fill 5m, unless it has its own.
        failures: Option<u32>,
    }

    /// How a container is checked.
    struct Probe [check: Check] {
        /// Changes to the startup probe, or `false`.
        startup: Switch<Check>,
        /// Changes to the readiness probe, or `false`.
        readiness: Switch<Check>,
        /// `true` or a map adds a liveness probe.
        liveness: Switch<Check>,
    }

    /// Each amount is `[request, limit]`, of which either may be null, or one value for both.
    struct Resources {
        /// Processors.
        cpu: Option<At<Bounds<Cores>>>,
        /// Memory.
        memory: Option<At<Bounds<Bytes>>>,
        /// Local scratch space.
        ephemeral_storage: Option<At<Bounds<Bytes>>>,
        /// Others by name, such as `nvidia.com/gpu`.
        extended: Named<Bounds<Amount>>,
    }

    /// A read-only file in a container.
    struct MountedFile {
        /// A file to read, relative to the file that names it. It is not interpolated.
        from: Option<At<String>>,
        /// The text itself.
        content: Option<String>,
        /// Default: 0644.
        mode: Option<Mode>,
        /// Keep it in a Secret, not a ConfigMap.
        secret: bool,
    }

    /// A volume in a container. It takes exactly one source.
    struct Mount {
        /// A PersistentVolumeClaim.
        claim: Option<Name>,
        /// An entry of the workload's `storage`.
        storage: Option<Label>,
        /// A ConfigMap.
        config: Option<Name>,
        /// A Secret.
        secret: Option<Name>,
        /// The Secret of a certificate.
        certificate: Option<At<String>>,
        /// Scratch space, shared by containers that use the same path or `name`.
        empty: Option<Scratch>,
        /// A path on the node.
        host: Option<String>,
        /// Any other source, as in a pod's `volumes`.
        volume: Option<Fields>,
        /// The volume's name. Default: made from the source or the path.
        name: Option<Label>,
        /// Mount only this part.
        sub_path: Option<String>,
        /// Default: true for ConfigMaps, Secrets and certificates.
        read_only: Option<bool>,
        /// The mode of the files of a ConfigMap, Secret or certificate.
        mode: Option<Mode>,
    }

    /// Scratch space.
    struct Scratch {
        /// Keep it in memory.
        memory: bool,
        /// The most that it may hold.
        size: Option<Bytes>,
    }

    /// Security settings.
    struct Security {
        /// Meet the restricted Pod Security level: no root, no escalation, no capabilities, default seccomp.
        restricted: bool,
        /// The user id.
        user: Option<u32>,
        /// The group id.
        group: Option<u32>,
        /// The group that owns the pod's volumes.
        fs_group: Option<u32>,
        /// Refuse to run as root.
        non_root: Option<bool>,
        /// Make the image's file system read-only.
        read_only_root: Option<bool>,
        /// Run with all of the node's privileges.
        privileged: Option<bool>,
        /// Let a process gain privileges.
        escalation: Option<bool>,
        /// Capabilities to add.
        add: Many<String>,
        /// Capabilities to drop.
        drop: Many<String>,
    }
}

#[derive(Clone, schemars::JsonSchema)]
#[schemars(inline, with = "Or<Amount, Vec<Amount>>")]
pub struct Bounds<T> {
    request: Option<T>,
    limit: Option<T>,
}

impl<T: Deref<Target = String>> Bounds<T> {
    /// The request and the limit.
    pub fn both(&self) -> [Option<&String>; 2] {
        [self.request.as_deref(), self.limit.as_deref()]
    }
}

impl<T: Decode + Deref<Target = String>> Decode for Bounds<T> {
    fn expected() -> String {
        "a quantity or [request, limit]".into()
    }

    fn fits(node: &Node) -> bool {
        node.spelling().is_some() || node.as_list().is_some_and(|pair| pair.len() == 2)
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let mut read =
            |node: Option<&Node>| node.filter(|node| !node.is_null()).and_then(|node| decoder.read::<T>(node));
        let (request, limit) = (read(node.items().first()), read(node.items().last()));
        if let Some((request, limit)) = request.as_deref().zip(limit.as_deref())
            && request.parse::<Quantity>().ok() > limit.parse().ok()
        {
            let error = Diagnostic::new(format!("the request {request} is more than the limit {limit}"));
            return decoder.check(&node.mark, Err(error.hint("the order is [request, limit]")));
        }
        Some(Self { request, limit })
    }
}

/// Variables, and the names that a `null` takes away.
#[derive(Clone, Default, schemars::JsonSchema)]
#[schemars(inline, with = "Env")]
pub struct OwnEnv {
    pub set: Env,
    pub unset: Vec<String>,
}

impl Decode for OwnEnv {
    fn expected() -> String {
        Env::expected()
    }

    fn fits(node: &Node) -> bool {
        Env::fits(node)
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let unset = node.as_map()?.iter().filter(|(_, value)| value.is_null()).map(|(name, _)| name.clone()).collect();
        Some(Self { set: Env::decode(node, decoder)?, unset })
    }
}
