//! The streams of a pod: its logs, programs run in it, and its ports.

use std::time::Duration;

use futures::{Stream, TryStreamExt as _};
use http_body_util::BodyExt as _;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::{AttachParams, Portforwarder};
use kube::client::Connection;

use super::api::query;
use super::client::{Lane, cause_of};
use super::resource::Collection;
use super::run::Api;
use super::transport::{Call, Effect};
use crate::report::{Cause, Refusal, RequestError, Result};

const HANDSHAKE: Duration = Duration::from_secs(30);

impl Api {
    /// A container's log, as it arrives. A node that does not answer is given up after a few attempts.
    pub async fn log_stream(
        &self,
        (pods, name): (&Collection, &str),
        parameters: &[(&str, Option<&str>)],
    ) -> Result<impl Stream<Item = std::io::Result<bytes::Bytes>> + Send + use<>> {
        let mut call = log_call(pods, name, parameters);
        if parameters.contains(&("follow", Some("true"))) {
            call.lane = Lane::Dedicated;
        }
        let body = self.stream(&call).await?.into_data_stream();
        Ok(body.map_err(|error| std::io::Error::other(cause_of(&error).to_string())))
    }

    /// The last lines of a container's log, if they can be had.
    pub async fn log_tail(
        &self,
        (pods, name): (&Collection, &str),
        container: &str,
        previous: bool,
        lines: usize,
    ) -> Option<String> {
        let lines = lines.to_string();
        let parameters = [
            ("container", Some(container)),
            ("previous", previous.then_some("true")),
            ("tailLines", Some(&lines)),
            ("limitBytes", Some("16384")),
        ];
        let bytes = self.bytes(&log_call(pods, name, &parameters)).await.ok()?;
        Some(self.events.redactor.scrub(&String::from_utf8_lossy(&bytes)))
    }

    /// Never sent twice, since the first may have started the program.
    pub async fn exec(
        &self,
        (namespace, name): (&str, &str),
        arguments: &[String],
        parameters: &AttachParams,
    ) -> Result<Connection> {
        let call = kube::core::Request::new(Collection::pods(Some(namespace)).path()).exec(name, arguments, parameters);
        let handshake = |client: Client| async move { client.connect(call.map_err(kube::Error::BuildRequest)?).await };
        self.upgrade(format!("run a program in pod {name}"), handshake).await
    }

    pub async fn port_forward(&self, (namespace, name): (&str, &str), port: u16) -> Result<Portforwarder> {
        let handshake =
            |client| async move { kube::Api::<Pod>::namespaced(client, namespace).portforward(name, &[port]).await };
        self.upgrade(format!("reach port {port} of pod {name}"), handshake).await
    }

    /// Opens a WebSocket on a connection of its own.
    async fn upgrade<T, F>(&self, request: String, handshake: impl FnOnce(Client) -> F) -> Result<T>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let client = match self.cluster.client(Lane::Dedicated).await {
            Ok((client, _)) => client,
            Err(cause) => return Err(RequestError { request, cause: Cause::Credentials(cause) }),
        };
        let cause = match tokio::time::timeout(HANDSHAKE, handshake(client)).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(kube::Error::Api(status))) => {
                let scrub = |text: &str| self.events.redactor.scrub(text);
                Cause::Refused(Box::new(Refusal::parse(status.code, &serde_json::json!(status), scrub)))
            }
            Ok(Err(error)) => cause_of(&error),
            Err(_) => Cause::Network(format!("no answer for {} s", HANDSHAKE.as_secs())),
        };
        Err(RequestError { request, cause })
    }
}

fn log_call(pods: &Collection, name: &str, parameters: &[(&str, Option<&str>)]) -> Call {
    let path = format!("{}/log{}", pods.object_path(name), query(parameters));
    Call { effect: Effect::Optional, accept: "*/*", ..Call::get(format!("read the log of pod {name}"), path) }
}
