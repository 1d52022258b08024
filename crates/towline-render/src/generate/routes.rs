//! Gateways and their HTTP, TCP and UDP routes.

use serde_json::{Value, json};

use super::route_backends::RouteContext;
use super::{Generated, Generator, Owner, any, custom, list, missing, one_of, refuse};
use crate::description::decode::Or;
use crate::description::keys::{Gateway, Route, RouteRule};
use crate::description::scalars::{Protocol, RouteType, Seconds};
use crate::kinds::GATEWAY_GROUP;
use crate::names;

impl<'a> Generator<'a> {
    pub(super) fn gateway_version(&mut self, kind: &str) -> Generated<String> {
        let (versions, channel): (&[_], _) = match kind {
            "TCPRoute" | "UDPRoute" => (&["v1", "v1alpha2"], " (before its version 1.6, the experimental channel)"),
            "ReferenceGrant" => (&["v1beta1", "v1"], ""),
            _ => (&["v1", "v1beta1"], ""),
        };
        self.served_version(
            GATEWAY_GROUP,
            kind,
            versions,
            &format!("the Gateway API's CRDs{channel} and a controller (https://gateway-api.sigs.k8s.io)"),
        )
    }

    /// `None` for the home namespace, which the engine fills in.
    pub(super) fn unless_home<'n>(&self, namespace: &'n str) -> Option<&'n str> {
        Some(namespace).filter(|namespace| *namespace != self.home)
    }

    pub(super) fn route(&mut self, owner: Owner, keys: &'a Route) -> Generated {
        names::subdomain("route name", owner.name)?;
        let gateway = keys
            .gateway
            .as_ref()
            .or(self.app.gateway.as_ref())
            .ok_or_else(|| missing("gateway", "{class: traefik}"))?;
        one_of(&[("gateway.class", gateway.class.is_some()), ("gateway.name", gateway.name.is_some())])?;
        let route_type = shared_type(keys)?;
        let (kind, protocol) = match route_type {
            RouteType::Http => ("HTTPRoute", Protocol::Tcp),
            RouteType::Tcp => ("TCPRoute", Protocol::Tcp),
            RouteType::Udp => ("UDPRoute", Protocol::Udp),
        };
        let version = self.gateway_version(kind)?;
        let namespace = keys.namespace.as_ref().or(gateway.namespace.as_ref().filter(|_| gateway.name.is_none()));
        let namespace = namespace.map_or(self.home, |namespace| namespace.as_str());

        let mut context = RouteContext { owner, kind, namespace, protocol, foreign: Default::default() };
        let mut backends = Vec::new();
        for (index, rule) in keys.rules.iter().enumerate() {
            let each = |(position, backend)| self.backend(&mut context, &format!("{index}-{position}"), backend);
            backends.push(rule.to.iter().enumerate().map(each).collect::<Generated<Vec<_>>>()?);
        }
        self.grant_references(&context)?;
        let first_port = backends.iter().flatten().find_map(|backend| backend["port"].as_u64());
        let rules = match route_type {
            RouteType::Http => keys
                .rules
                .iter()
                .zip(backends)
                .map(|(rule, to)| http_rule(rule, to).map_err(|error| rule.mark.locate(error)))
                .collect::<Generated<_>>()?,
            _ if first_port.is_none() => {
                return refuse(format!("the route `{}` has no backend", owner.name), "give a rule `to`");
            }
            _ => vec![
                json!({"name": keys.rules.iter().find_map(|rule| rule.name.as_ref()), "backendRefs": backends.concat()}),
            ],
        };
        let parent = match &gateway.name {
            Some(_) if keys.certificate.is_some() => {
                return refuse(
                    "an existing Gateway holds its own certificates",
                    "remove `certificate`, or use `gateway.class`",
                );
            }
            Some(name) => {
                let namespace = gateway.namespace.as_deref().map_or(self.home, String::as_str);
                json!({"name": name, "namespace": namespace, "sectionName": gateway.listener, "port": keys.port})
            }
            None if gateway.listener.is_some() => {
                return refuse("`listener` is for an existing Gateway", "remove it, or use `gateway.name`");
            }
            None => self.own_gateway(&context, keys, gateway, route_type, first_port)?,
        };
        let spec = json!({"parentRefs": [parent], "hostnames": any(&keys.hosts), "rules": rules});
        self.emit(
            owner,
            custom(&version, kind, owner.name, self.unless_home(namespace), json!({"spec": spec})),
            Some(&keys.metadata),
        )
        .map(drop)
    }

    /// Makes the route's Gateway, and gives the reference to its listener.
    fn own_gateway(
        &mut self,
        context: &RouteContext,
        keys: &Route,
        gateway: &Gateway,
        route_type: RouteType,
        first_port: Option<u64>,
    ) -> Generated<Value> {
        let secret =
            keys.certificate.as_ref().map(|name| self.certificate_secret(name, context.namespace)).transpose()?;
        let (protocol, usual_port) = match route_type {
            RouteType::Http if secret.is_some() => {
                ("HTTPS", gateway.https_port.as_ref().map_or(443, |port| port.0.into()))
            }
            RouteType::Http => ("HTTP", gateway.http_port.as_ref().map_or(80, |port| port.0.into())),
            _ => (context.protocol.name(), first_port.unwrap_or_default()),
        };
        let port = keys.port.as_ref().map_or(usual_port, |port| port.0.into());
        let name = format!("{}-{port}", protocol.to_lowercase());
        let listener = json!({
            "name": name,
            "protocol": protocol,
            "port": port,
            // A listener has one host name at most. With none it admits all, and the route picks its own.
            "hostname": keys.hosts.first().filter(|_| keys.hosts.len() == 1),
            "tls": secret.map(|secret| json!({"mode": "Terminate", "certificateRefs": [{"name": secret}]})),
        });
        let spec = json!({"gatewayClassName": gateway.class, "listeners": [listener]});
        let body = json!({"metadata": {"annotations": gateway.annotations.any()}, "spec": spec});
        let object = custom(
            &self.gateway_version("Gateway")?,
            "Gateway",
            context.owner.name,
            self.unless_home(context.namespace),
            body,
        );
        self.emit(Owner { labels: Some(&keys.metadata.labels), ..context.owner }, object, None)?;
        Ok(json!({"name": context.owner.name, "sectionName": name}))
    }
}

fn shared_type(keys: &Route) -> Generated<RouteType> {
    let type_of = |rule: &RouteRule| rule.r#type.unwrap_or(RouteType::Http);
    let first = type_of(keys.rules.first().ok_or_else(|| missing("rules", "[{to: web}]"))?);
    if let Some(rule) = keys.rules.iter().find(|rule| type_of(rule) != first) {
        return Err(rule
            .mark
            .error("all rules of a route must have one type")
            .hint("move this rule to a route of its own"));
    }
    let is_for_http = |rule: &RouteRule| !rule.paths.is_empty() || !rule.filters.is_empty() || rule.timeouts.is_some();
    if first != RouteType::Http
        && (!keys.hosts.is_empty() || keys.certificate.is_some() || keys.rules.iter().any(|rule| is_for_http(rule)))
    {
        return refuse(
            "`hosts`, `certificate`, `paths`, `filters` and `timeouts` are for HTTP routes",
            "remove them from this route",
        );
    }
    Ok(first)
}

fn http_rule(rule: &RouteRule, backends: Vec<Value>) -> Generated<Value> {
    if backends.is_empty() && rule.filters.is_empty() {
        return Err(missing("to", "[web]"));
    }
    let prefix = |path: &str| json!({"path": {"type": "PathPrefix", "value": path}});
    let matches = rule.paths.iter().map(|path| match path {
        Or::Short(path) => prefix(path),
        Or::Full(fields) => fields.clone().into(),
    });
    let matches: Vec<_> = matches.chain(rule.paths.is_empty().then(|| prefix("/"))).collect();
    // The Gateway API allows five digits per unit. `jiff` leaves out the `0s` of `28h0s`, which would change
    // delivered objects.
    let time = |time: &Seconds| {
        if time.0 < 100_000 { format!("{}s", time.0) } else { format!("{}h{}s", time.0 / 3600, time.0 % 3600) }
    };
    let timeouts = rule.timeouts.as_ref().map(|keys| json!({"request": keys.request.as_ref().map(time), "backendRequest": keys.backend_request.as_ref().map(time)}));
    Ok(
        json!({"name": rule.name, "matches": matches, "filters": any(&rule.filters), "timeouts": timeouts, "backendRefs": list(backends)}),
    )
}
