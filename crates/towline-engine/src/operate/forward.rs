//! Ports on this machine that lead to whichever pod of a target is ready at the time.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{StreamExt as _, future};
use serde::Serialize;
use serde_json::Value;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use towline_render::Diagnostic;

use super::ports::{DeclaredPort, PortSpec, choose, declared_ports, of_containers};
use crate::cluster::{Api, PodQuery, Watcher};
use crate::object::{Meta, kinds};
use crate::record::{Deployed, KindFilter, ambiguous};
use crate::report::{Error, Pod};

/// How long a connection waits for a ready pod, as during a rollout that stops the old ones first.
const WAIT_FOR_POD: Duration = Duration::from_secs(30);
/// The protocol cannot pass on that a client has finished sending, so the pod may then be silent for this long.
const HALF_CLOSED_TIMEOUT: Duration = Duration::from_secs(3);

const REACHABLE: KindFilter =
    KindFilter { what: "pods", test: |id| kinds::is_workload(id) || id.group_kind() == kinds::SERVICE };

/// One port that is being forwarded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Forwarded {
    /// Always on loopback.
    pub local: SocketAddr,
    /// As the Service or the container declares it.
    pub port: u16,
    /// That port's name, if it has one.
    pub port_name: Option<String>,
}

/// Ports that listen already. Connections wait until [`Forward::serve`] is called.
pub struct Forward {
    api: Api,
    target: String,
    query: PodQuery,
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

pub(crate) async fn forward(app: &Deployed, target: &str, ports: &[PortSpec]) -> Result<Forward, Error> {
    let api = &app.api;
    let find = async {
        let (workloads, services): (Vec<_>, Vec<_>) =
            app.select(&[target.into()], REACHABLE)?.into_iter().partition(|item| kinds::is_workload(&item.id));
        let parent = if workloads.is_empty() { &services } else { &workloads };
        let [parent] = parent[..] else { return Err(ambiguous(target, parent).into()) };
        let query = future::try_join(app.queries(&[parent]), app.read_revision()).await?.0.remove(0);
        let pods = query.list(api).await?;
        Pod::ready_among(&Vec::from_iter(pods.iter().map(|pod| Pod::new(pod, &api.events.redactor))), target)?;
        let mut of_services = Vec::new();
        for service in services {
            let service = app.find(service).await?.unwrap_or_default();
            of_services.extend(declared_ports(service["spec"]["ports"].items().iter(), "port", "targetPort"));
        }
        let of_pod = pods.first().map(of_containers).unwrap_or_default();
        Ok((query, choose(target, ports, of_services, of_pod.clone())?, of_pod))
    };
    let (query, chosen, of_pod) = api.unless_cancelled(find).await?;
    let mut routes = Vec::new();
    for (local, DeclaredPort { name: port_name, number, in_pod }) in chosen {
        let failed = |error| Error::system(format!("cannot listen on port {}: {error}", local.unwrap_or_default()));
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, local.unwrap_or(number))).await {
            Err(_) if local.is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
            result => result,
        };
        let listener = listener.map_err(failed)?;
        let forwarded = Forwarded { local: listener.local_addr().map_err(failed)?, port: number, port_name };
        let declared = of_pod.iter().find(|port| in_pod == port.number || in_pod == port.in_pod);
        routes.push(Route { listener, forwarded, name: declared.and_then(|port| port.name.clone()), in_pod });
    }
    Ok(Forward { api: api.clone(), target: target.into(), query, routes })
}

impl Forward {
    /// Where each port listens, in the order asked for.
    pub fn ports(&self) -> impl Iterator<Item = &Forwarded> {
        self.routes.iter().map(|route| &route.forwarded)
    }

    /// Serves until the session is cancelled or its timeout passes. A connection that fails is a warning.
    pub async fn serve(self) {
        let routes = future::join_all(self.routes.iter().map(|route| self.accept(route)));
        self.api.cancel.run_until_cancelled(timeout_at(self.api.deadline.at(), routes)).await;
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
        let mut changes = Watcher::new(&self.api, self.query.collection.clone(), self.query.filter.clone());
        let is_ready = |pod: &Value| Pod::new(pod, &self.api.events.redactor).ready;
        let wait = async {
            loop {
                if let Some(pod) = self.query.list(&self.api).await?.into_iter().find(is_ready) {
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
        let named = of_containers(&pod).into_iter().find(|declared| name.is_some() && declared.name.as_deref() == name);
        let port = named.map(|declared| declared.number).or_else(|| route.in_pod.as_u64()?.try_into().ok());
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
                    sleep(HALF_CLOSED_TIMEOUT).await;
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
