//! Ports on this machine that lead to whichever pod of a target is ready at the time.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{StreamExt as _, future};
use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use towline_render::{Diagnostic, Header};

use super::target::{Brood, Fit, Pod, ambiguous};
use crate::cluster::{Api, Watcher};
use crate::kinds::{self, Meta};
use crate::{Error, Session};

/// How long a connection waits for a ready pod, as during a rollout that stops the old ones first.
const WAIT_FOR_POD: Duration = Duration::from_secs(30);
/// The protocol cannot pass on that a client has finished sending, so the answer gets this long between two pieces.
const AFTER_CLIENT: Duration = Duration::from_secs(3);

const REACHABLE: Fit = Fit { what: "pods", test: |id| kinds::is_workload(id) || id.group_kind() == kinds::SERVICE };

/// A port to forward, read from `http`, `8080`, `3000:http` or `:http`, the last for any free local port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortSpec {
    local: Option<u16>,
    remote: String,
}

impl FromStr for PortSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (local, remote) = match text.split_once(':') {
            None => (Ok(None), text),
            Some(("", remote)) => (Ok(Some(0)), remote),
            Some((local, remote)) => (local.parse().map(Some), remote),
        };
        match local {
            Ok(local) if !remote.is_empty() => Ok(Self { local, remote: remote.into() }),
            _ => Err("write a port's name or number, with `LOCAL:` before it to choose the local port".into()),
        }
    }
}

/// One port that is being forwarded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Forwarded {
    /// Always on loopback.
    pub local: SocketAddr,
    /// As the Service or the container declares it.
    pub port: u16,
    pub port_name: Option<String>,
}

/// Ports that listen already. Connections wait until [`Forward::serve`] is called.
pub struct Forward {
    api: Api,
    cancel: CancellationToken,
    target: String,
    brood: Brood,
    routes: Vec<Route>,
}

struct Route {
    listener: TcpListener,
    forwarded: Forwarded,
    /// A number, or the name of a container's port.
    in_pod: Value,
    /// What the pods called that port at the start. It goes first, since a rollout may change the number.
    name: Option<String>,
}

/// A port that a Service or a container declares.
#[derive(Clone)]
struct Offer {
    name: Option<String>,
    number: u16,
    in_pod: Value,
}

impl Offer {
    fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.number.to_string())
    }
}

fn offers<'a>(ports: impl Iterator<Item = &'a Value>, number: &str, in_pod: &str) -> Vec<Offer> {
    let offer = |port: &Value| {
        Some(Offer {
            name: port["name"].as_str().map(Into::into),
            number: port[number].as_u64()?.try_into().ok()?,
            in_pod: port.get(in_pod).unwrap_or(&port[number]).clone(),
        })
    };
    ports.filter(|port| matches!(port["protocol"].text(), "" | "TCP")).filter_map(offer).collect()
}

fn of_containers(template: &Value) -> Vec<Offer> {
    offers(kinds::containers(template).flat_map(|container| container["ports"].items()), "containerPort", "name")
}

impl Session {
    /// Listens for these ports of a workload or a Service. No ports means all that it declares.
    pub async fn forward(&self, header: &Header, target: &str, ports: &[PortSpec]) -> Result<Forward, Error> {
        let api = self.begin_open_ended();
        let find = async {
            let deployed = self.deployed(&api, header).await?;
            let site = deployed.site(&api);
            let (workloads, services): (Vec<_>, Vec<_>) =
                site.select(&[target.into()], REACHABLE)?.into_iter().partition(|item| kinds::is_workload(&item.id));
            let parent = if workloads.is_empty() { &services } else { &workloads };
            let [parent] = parent[..] else { return Err(ambiguous(target, parent).into()) };
            let brood = future::try_join(site.broods(&[parent]), site.read_revision()).await?.0.remove(0);
            let pods = brood.list(&api).await?;
            let states: Vec<_> = pods.iter().map(|pod| Pod::new(pod, &api.events.redactor)).collect();
            Pod::ready_among(&states, target)?;
            let mut offered = Vec::new();
            for service in services {
                let service = site.find(service).await?.unwrap_or_default();
                offered.extend(offers(service["spec"]["ports"].items().iter(), "port", "targetPort"));
            }
            let of_pod = pods.first().map(of_containers).unwrap_or_default();
            Ok((brood, choose(target, ports, offered, of_pod.clone())?, of_pod))
        };
        let (brood, chosen, of_pod) = self.unless_cancelled(find).await?;
        let mut routes = Vec::new();
        for (local, offer) in chosen {
            let failed = |error| Error::system(format!("cannot listen on port {}: {error}", local.unwrap_or_default()));
            let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, local.unwrap_or(offer.number))).await {
                Err(_) if local.is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
                result => result,
            };
            let listener = listener.map_err(failed)?;
            let local = listener.local_addr().map_err(failed)?;
            let forwarded = Forwarded { local, port: offer.number, port_name: offer.name };
            let declared = of_pod.iter().find(|port| offer.in_pod == port.number || offer.in_pod == port.in_pod);
            let name = declared.and_then(|port| port.name.clone());
            routes.push(Route { listener, forwarded, in_pod: offer.in_pod, name });
        }
        Ok(Forward { api, cancel: self.cancel.clone(), target: target.into(), brood, routes })
    }
}

fn choose(
    target: &str,
    wanted: &[PortSpec],
    of_services: Vec<Offer>,
    of_pod: Vec<Offer>,
) -> Result<Vec<(Option<u16>, Offer)>, Diagnostic> {
    let all = [of_services.clone(), of_pod.clone()].concat();
    if wanted.is_empty() {
        let mut chosen = if of_services.is_empty() { of_pod } else { of_services };
        let mut seen = BTreeSet::new();
        chosen.retain(|offer| seen.insert(offer.in_pod.to_string()));
        if chosen.is_empty() {
            return Err(Diagnostic::new(format!("`{target}` declares no TCP port")).hint("name one by its number"));
        }
        return Ok(chosen.into_iter().map(|offer| (None, offer)).collect());
    }
    let one = |PortSpec { local, remote }: &PortSpec| {
        let number = remote.parse::<u16>().ok().filter(|number| *number > 0);
        let declared = all.iter().find(|offer| offer.name.as_ref() == Some(remote) || Some(offer.number) == number);
        let undeclared = number.map(|number| Offer { name: None, number, in_pod: number.into() });
        declared.cloned().or(undeclared).map(|offer| (*local, offer)).ok_or_else(|| {
            let labels: BTreeSet<_> = all.iter().map(Offer::label).collect();
            let choices: String = labels.iter().map(|label| format!("{label}, ")).collect();
            Diagnostic::new(format!("`{target}` has no TCP port `{remote}`"))
                .hint(format!("choose from: {choices}any number"))
        })
    };
    wanted.iter().map(one).collect()
}

impl Forward {
    /// Where each port listens, in the order asked for.
    pub fn ports(&self) -> impl Iterator<Item = &Forwarded> {
        self.routes.iter().map(|route| &route.forwarded)
    }

    /// Serves until the session is cancelled or its timeout passes. A connection that fails is a warning.
    pub async fn serve(self) {
        let mut routes = Vec::new();
        for route in &self.routes {
            routes.push(self.accept(route));
        }
        self.cancel.run_until_cancelled(timeout_at(self.api.deadline.at(), future::join_all(routes))).await;
    }

    async fn accept(&self, route: &Route) {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = route.listener.accept() => match accepted {
                    Ok((client, _)) => connections.push(self.connect(route, client)),
                    Err(error) => {
                        self.api.events.warn(&format!("cannot accept a connection: {error}"));
                        sleep(Duration::from_millis(100)).await;
                    }
                },
                Some(result) = connections.next() => if let Err(error) = result {
                    self.api.events.warn(&error.to_string());
                },
            }
        }
    }

    /// Asked for each connection, which is what lets the port outlive a rollout.
    async fn ready_pod(&self) -> Result<Value, Error> {
        let mut changes = Watcher::new(&self.api, self.brood.collection.clone(), self.brood.filter.clone());
        let is_ready = |pod: &Value| Pod::new(pod, &self.api.events.redactor).ready;
        let wait = async {
            loop {
                if let Some(pod) = self.brood.list(&self.api).await?.into_iter().find(is_ready) {
                    return Ok(pod);
                }
                changes.next().await?;
            }
        };
        let none = || Error::Unavailable(Diagnostic::new(format!("`{}` has no ready pod", self.target)));
        timeout(WAIT_FOR_POD, wait).await.unwrap_or_else(|_| Err(none()))
    }

    async fn connect(&self, route: &Route, mut client: TcpStream) -> Result<(), Error> {
        let pod = self.ready_pod().await?;
        let failed = |why: &str| {
            Error::Unavailable(Diagnostic::new(format!("port {} of pod {}: {why}", route.forwarded.port, pod.name())))
        };
        let name = route.name.as_deref().or(route.in_pod.as_str());
        let named = of_containers(&pod).into_iter().find(|offer| name.is_some() && offer.name.as_deref() == name);
        let port = named.map(|offer| offer.number).or_else(|| route.in_pod.as_u64()?.try_into().ok());
        let port = port.ok_or_else(|| failed("no container has it"))?;
        let mut tunnel = self.api.port_forward((pod.meta("namespace"), pod.name()), port).await?;
        let (stream, refusal) =
            tunnel.take_stream(port).zip(tunnel.take_error(port)).ok_or_else(|| failed("no stream"))?;
        let _ = client.set_nodelay(true);
        let ((mut from_client, mut to_client), (mut from_pod, mut to_pod)) = (client.split(), tokio::io::split(stream));
        let client_done = CancellationToken::new();
        let up = async {
            let _ = tokio::io::copy(&mut from_client, &mut to_pod).await;
            client_done.cancel();
        };
        let down = async {
            let mut buffer = vec![0; 64 * 1024];
            loop {
                let given_up = async {
                    client_done.cancelled().await;
                    sleep(AFTER_CLIENT).await;
                };
                let length = tokio::select! {
                    read = from_pod.read(&mut buffer) => read.unwrap_or_default(),
                    () = given_up => 0,
                };
                if length == 0 || to_client.write_all(&buffer[..length]).await.is_err() {
                    return;
                }
            }
        };
        tokio::select! {
            () = down => {}
            ((), never) = future::join(up, future::pending()) => never,
        }
        tunnel.abort();
        refusal.await.map_or(Ok(()), |why| Err(failed(&why)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chosen(wanted: &[&str]) -> Result<Vec<(Option<u16>, Value)>, String> {
        let service = [json!({"name": "http", "port": 80, "targetPort": 8080}), json!({"port": 53, "protocol": "UDP"})];
        let pod = json!({"spec": {"containers": [{"ports": [{"name": "debug", "containerPort": 6060}]}]}});
        let wanted: Vec<_> = wanted.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let chosen = choose("web", &wanted, offers(service.iter(), "port", "targetPort"), of_containers(&pod));
        Ok(chosen.map_err(|error| error.to_string())?.into_iter().map(|(local, offer)| (local, offer.in_pod)).collect())
    }

    #[test]
    fn a_port_is_found_in_the_service_then_in_the_pod_and_else_taken_as_it_is() {
        assert_eq!(chosen(&[]), Ok(vec![(None, json!(8080))]));
        assert_eq!(chosen(&["3000:http", "80"]), Ok(vec![(Some(3000), json!(8080)), (None, json!(8080))]));
        assert_eq!(chosen(&[":debug", "9000"]), Ok(vec![(Some(0), json!("debug")), (None, json!(9000))]));
        assert!(chosen(&["grpc"]).unwrap_err().contains("choose from: debug, http, any number"));
        assert!(chosen(&["70000:http"]).is_err() && chosen(&["80:"]).is_err());
    }
}
