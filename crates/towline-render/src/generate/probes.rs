//! Startup, readiness and liveness probes.

use serde_json::{Value, json};

use super::{Generated, refuse};
use crate::description::decode::{Or, is_off, switched};
use crate::description::keys::{Check, Probe};
use crate::description::ports::Port;
use crate::description::scalars::{Protocol, port_number};
use crate::problems::suggest;

/// Period, timeout and failures.
type Timing = (u64, u64, u64);
type Field = (&'static str, Value);

pub(super) const STARTUP: Timing = (2, 3, 150);
/// How long a container may take to start, however often it is checked.
const STARTUP_SECONDS: u64 = STARTUP.0 * STARTUP.2;
const READINESS: Timing = (2, 3, 5);
const LIVENESS: Timing = (10, 3, 3);
/// Kubernetes' own defaults, which are left out of the object.
const IMPLIED: Timing = (10, 1, 3);

/// The probe fields of a container, and the port that they check.
pub(super) fn probes(probe: &Probe, ports: &[Port], is_main: bool) -> Generated<(Vec<Field>, Option<u16>)> {
    // A sidecar's startup probe delays the main container, and deadlocks if the check is proxied to it.
    let has_startup = if is_main { !is_off(&probe.startup) } else { switched(&probe.startup).is_some() };
    let kinds = [
        ("startupProbe", has_startup, &probe.startup, STARTUP),
        ("readinessProbe", !is_off(&probe.readiness), &probe.readiness, READINESS),
        ("livenessProbe", switched(&probe.liveness).is_some(), &probe.liveness, LIVENESS),
    ];
    let (mut fields, mut checked) = (Vec::<Field>::new(), None);
    for (field, _, own, timing) in kinds.into_iter().filter(|(_, wanted, ..)| *wanted) {
        let (own, shared) = (switched(own).map(|own| own.value).unwrap_or_default(), &probe.check);
        let (mut json, port) = handler(&own, shared, ports)?;
        checked = checked.or(port);
        check_http_keys(&own, json.get("httpGet").is_some())?;
        let period = own.period.as_ref().or(shared.period.as_ref()).map(|period| period.0);
        let failures = match field {
            "startupProbe" => period.map(|period| STARTUP_SECONDS.div_ceil(period.max(1))),
            _ => shared.failures.map(Into::into),
        };
        let delay = own.delay.as_ref().or(shared.delay.as_ref().filter(|_| field == "startupProbe" || !has_startup));
        let numbers = [
            ("initialDelaySeconds", delay.map(|delay| delay.0), 0, 0),
            ("periodSeconds", period, timing.0, IMPLIED.0),
            ("timeoutSeconds", own.timeout.or(shared.timeout.clone()).map(|timeout| timeout.0), timing.1, IMPLIED.1),
            ("failureThreshold", own.failures.map(Into::into).or(failures), timing.2, IMPLIED.2),
        ];
        for (key, given, default, implied) in numbers {
            json[key] = Some(given.unwrap_or(default)).filter(|number| *number != implied).into();
        }
        fields.push((field, json));
    }
    check_http_keys(
        &probe.check,
        probe.check.path.is_some() || fields.iter().any(|(_, json)| json.get("httpGet").is_some()),
    )?;
    Ok((fields, checked))
}

fn check_http_keys(check: &Check, is_http: bool) -> Generated {
    if !is_http && (check.https == Some(true) || !check.headers.is_empty()) {
        return refuse(
            "`https` and `headers` go with `path`",
            "add `path`, or remove them; set an inherited one to null",
        );
    }
    Ok(())
}

fn handler(own: &Check, shared: &Check, ports: &[Port]) -> Generated<(Value, Option<u16>)> {
    let grpc = |check: &Check| check.grpc.clone().filter(|grpc| !matches!(grpc, Or::Short(false)));
    let ways = |check: &Check| {
        [check.path.is_some(), grpc(check).is_some(), !check.exec.is_empty()].iter().filter(|given| **given).count()
    };
    let way = if ways(own) > 0 || own.grpc.is_some() { own } else { shared };
    if ways(way) > 1 {
        return refuse(
            "a probe takes only one of `path`, `grpc` and `exec`",
            "remove the others; set an inherited one to null",
        );
    }
    if !way.exec.is_empty() {
        return Ok((json!({"exec": {"command": way.exec}}), None));
    }
    let port = match own.port.as_ref().or(shared.port.as_ref()) {
        Some(text) if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            port_number(text).map_err(|error| text.mark.locate(error))?
        }
        Some(name) => ports.iter().find(|port| port.name == name.value).map(|port| port.target).ok_or_else(|| {
            name.mark
                .error(format!("there is no port `{}`", name.value))
                .hint(suggest(name, ports.iter().map(|port| &port.name)))
        })?,
        None => match ports.iter().find(|port| port.protocol == Protocol::Tcp) {
            Some(port) => port.target,
            None => return refuse("this probe has no port to check", "give it `port`, or the container `ports`"),
        },
    };
    let json = match (&way.path, grpc(way)) {
        (Some(path), _) => {
            let headers =
                shared.headers.iter().filter(|(name, _)| !own.headers.contains_key(*name)).chain(&own.headers);
            let headers = super::list(headers.map(|(name, value)| json!({"name": name, "value": value})).collect());
            let scheme = (own.https.or(shared.https) == Some(true)).then_some("HTTPS");
            json!({"httpGet": {"path": path, "port": port, "scheme": scheme, "httpHeaders": headers}})
        }
        (_, Some(Or::Full(service))) => json!({"grpc": {"port": port, "service": service}}),
        (_, Some(_)) => json!({"grpc": {"port": port}}),
        _ => json!({"tcpSocket": {"port": port}}),
    };
    Ok((json, Some(port)))
}
