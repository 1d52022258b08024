//! The streams of a pod: its logs, programs run in it, and its ports.

use std::time::Duration;

use futures::{Stream, TryStreamExt as _};
use http_body_util::BodyExt as _;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, Portforwarder};
use kube::client::Connection;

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
        let path = format!("{}/log{}", pods.object_path(name), super::api::query(parameters));
        let mut call = Call::get(format!("read the log of pod {name}"), path);
        (call.effect, call.accept) = (Effect::Optional, "*/*");
        if parameters.contains(&("follow", Some("true"))) {
            call.lane = Lane::Dedicated;
        }
        let body = self.stream(&call).await?.into_data_stream();
        Ok(body.map_err(|error| std::io::Error::other(cause_of(&error).to_string())))
    }

    /// Never sent twice, since the first may have started the program.
    pub async fn exec(
        &self,
        (namespace, name): (&str, &str),
        arguments: &[String],
        parameters: &AttachParams,
    ) -> Result<Connection> {
        let request = format!("run a program in pod {name}");
        let client = self.dedicated_client(&request).await?;
        let call = kube::core::Request::new(Collection::pods(Some(namespace)).path()).exec(name, arguments, parameters);
        self.upgrade(request, async { client.connect(call.map_err(kube::Error::BuildRequest)?).await }).await
    }

    pub async fn port_forward(&self, (namespace, name): (&str, &str), port: u16) -> Result<Portforwarder> {
        let request = format!("reach port {port} of pod {name}");
        let pods = kube::Api::<Pod>::namespaced(self.dedicated_client(&request).await?, namespace);
        self.upgrade(request, pods.portforward(name, &[port])).await
    }

    async fn dedicated_client(&self, request: &str) -> Result<kube::Client> {
        match self.cluster.client(Lane::Dedicated).await {
            Ok((client, _)) => Ok(client),
            Err(cause) => Err(RequestError { request: request.into(), cause: Cause::Credentials(cause) }),
        }
    }

    async fn upgrade<T>(&self, request: String, handshake: impl Future<Output = kube::Result<T>>) -> Result<T> {
        let cause = match tokio::time::timeout(HANDSHAKE, handshake).await {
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
