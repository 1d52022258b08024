//! The keys of Services, Ingresses, routes, certificates and network policy.

use super::*;
use crate::description::decode::*;
use crate::description::scalars::*;

keys! {
    /// The Service of a workload or component.
    struct Service [metadata: Metadata] {
        /// Default: `ClusterIP`.
        r#type: Option<ServiceType>,
        /// Use the type that `cluster.external` names, unless `type` is given.
        external: bool,
        /// Give it no address of its own. Default: true for a StatefulSet's.
        headless: Option<bool>,
        /// Addresses that reach it from outside, or `true` for `cluster.externalIps`.
        external_ips: Option<Or<bool, Vec<At<String>>>>,
        /// For traffic from outside: `Local` keeps the client's address.
        traffic_policy: Option<TrafficPolicy>,
        /// The only networks that a load balancer admits.
        source_ranges: Only<At<String>>,
        /// Its ports. Default: those of the workload.
        ports: Option<Ports>,
    }

    /// A further Service. It takes one of `workload`, `component`, `selector` and `externalName`.
    struct ExtraService [service: Service] {
        /// A workload, generated or from `manifests`.
        workload: Option<At<String>>,
        /// A component.
        component: Option<At<String>>,
        /// Pods by their labels.
        selector: Labels,
        /// A host name that this Service is another name for.
        external_name: Option<Name>,
    }

    /// An Ingress.
    struct Ingress [metadata: Metadata] {
        /// Host names, which may start with `*.`.
        hosts: Many<Host>,
        /// Add a rule without a host, which takes all other requests.
        default: bool,
        /// The IngressClass.
        class: Option<Name>,
        /// The paths that go to this Service. Default: `/`, or a component's `path`.
        paths: Many<UrlPath>,
        /// Default: `Prefix`.
        path_type: Option<PathType>,
        /// A port's name or number. Default: the first TCP port.
        port: Option<String>,
        /// Serve TLS with this certificate.
        certificate: Option<At<String>>,
        /// Serve TLS with this Secret, or with `true` the controller's default certificate.
        tls: Option<Or<bool, Name>>,
    }

    /// With `class`, each route gets a Gateway of its own. With `name`, routes attach to that one.
    struct Gateway {
        /// The GatewayClass.
        class: Option<Name>,
        /// An existing Gateway.
        name: Option<Name>,
        /// The namespace of the existing Gateway, or of routes and their own Gateways. Default: the home namespace.
        namespace: Option<Label>,
        /// The listener of the existing Gateway.
        listener: Option<Name>,
        /// Default: 80.
        http_port: Option<PortNumber>,
        /// Default: 443.
        https_port: Option<PortNumber>,
        /// Annotations of generated Gateways.
        annotations: Annotations,
    }

    /// An HTTPRoute, TCPRoute or UDPRoute.
    struct Route [metadata: Metadata] {
        /// Default: the home namespace.
        namespace: Option<Label>,
        /// Replaces the top-level `gateway`.
        gateway: Option<Gateway>,
        /// HTTP: host names, which may start with `*.`. Default: all.
        hosts: Only<Host>,
        /// HTTP: serve TLS with this certificate.
        certificate: Option<At<String>>,
        /// The listener's port. Default: the gateway's for HTTP, otherwise the first backend's.
        port: Option<PortNumber>,
        /// At least one, all of one type.
        rules: Vec<At<RouteRule>>,
    }

    /// Which traffic goes where.
    struct RouteRule {
        /// Default: `http`.
        r#type: Option<RouteType>,
        /// The rule's name.
        name: Option<Name>,
        /// HTTP: path prefixes, or matches as in an HTTPRoute. Default: `/`.
        paths: Only<Or<UrlPath, Fields>>,
        /// The backends. A bare name is a workload, a component, a Service or an `existing` entry.
        to: Many<At<Or<String, Backend>>>,
        /// HTTP: as in an HTTPRoute.
        filters: Vec<Fields>,
        /// HTTP: time limits.
        timeouts: Option<RouteTimeouts>,
    }

    /// Time limits of a rule.
    struct RouteTimeouts {
        /// For the whole request.
        request: Option<Seconds>,
        /// For one attempt at a backend.
        backend_request: Option<Seconds>,
    }

    /// Where traffic goes. It takes one of the first five keys.
    struct Backend {
        /// A workload.
        workload: Option<String>,
        /// A component.
        component: Option<String>,
        /// A Service. One that is not the app's needs `port` as a number.
        service: Option<Name>,
        /// An `existing` entry that is a Service.
        existing: Option<String>,
        /// Outside the cluster: one `host:port`, or any number of `IP:port`.
        endpoints: Many<At<String>>,
        /// The namespace of `service`.
        namespace: Option<Label>,
        /// A port's name, number or target. Default: the first of the route's protocol.
        port: Option<String>,
        /// Its share of the traffic. Default: 1.
        weight: Option<u32>,
    }

    /// A cert-manager Certificate.
    struct Certificate [metadata: Metadata] {
        /// Default: the namespace of each thing that uses it.
        namespace: Option<Label>,
        /// Required.
        issuer: Option<Name>,
        /// Default: `ClusterIssuer`.
        issuer_kind: Option<IssuerKind>,
        /// The names that it is valid for.
        dns_names: Many<Host>,
        /// The common name.
        common_name: Option<String>,
        /// The Secret that it is kept in. Default: `NAME-tls`.
        secret: Option<Name>,
        /// How long it is valid.
        duration: Option<Timeout>,
        /// How long before its end it is renewed.
        renew_before: Option<Timeout>,
    }

    /// Each direction that is given is closed to all but its peers. A peer is a name from the app, a CIDR, a map,
    /// or one of `anywhere`, `cluster`, `namespace`, `dns` and `apiServer`.
    struct Network {
        /// Who may connect to the pods.
        from: Option<Vec<At<Or<String, Peer>>>>,
        /// What the pods may connect to.
        to: Option<Vec<At<Or<String, Peer>>>>,
        /// Close both directions, given or not.
        isolate: bool,
        /// The policy's description.
        about: Option<String>,
    }

    /// The other end of a connection.
    struct Peer {
        /// A name or word, as in the short form.
        name: Option<String>,
        /// A workload.
        workload: Option<String>,
        /// Pods by their labels, in the home namespace unless namespaces are given.
        pods: Option<Labels>,
        /// Namespaces by name.
        namespace: Only<Label>,
        /// Namespaces by their labels.
        namespace_labels: Option<Labels>,
        /// A network, such as `10.0.0.0/8`.
        cidr: Option<At<String>>,
        /// Networks inside `cidr` to leave out.
        except: Many<At<String>>,
        /// `IP:port` or `host:port`, with an optional `/udp`.
        endpoint: Option<At<String>>,
        /// A host name. It needs `cluster.networkPolicy: cilium`, or `anyPublicAddress`.
        host: Option<Host>,
        /// Stand in for the host name by opening its ports to every public address.
        any_public_address: bool,
        /// Only these: `443`, `53/udp` or `8000-8100`. Default: all, or towards a named peer its own.
        ports: Only<At<String>>,
    }
}
