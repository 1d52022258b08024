//! The streams of a pod: its logs, programs run in it, and its ports.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, AttachedProcess};

use super::connect::{Lane, describe_client_error};
use super::reply::{Cause, Refusal, RequestError, Result};
use super::transport::Api;

const HANDSHAKE: Duration = Duration::from_secs(30);

impl Api {
    /// Never sent twice, since the first may have started the program.
    pub async fn exec(
        &self,
        (namespace, name): (&str, &str),
        arguments: Vec<String>,
        parameters: &AttachParams,
    ) -> Result<AttachedProcess> {
        let request = format!("run a program in pod {name}");
        let pods = self.typed_pods(namespace, &request).await?;
        self.upgrade(request, pods.exec(name, arguments, parameters)).await
    }

    async fn typed_pods(&self, namespace: &str, request: &str) -> Result<kube::Api<Pod>> {
        match self.cluster.client(Lane::Dedicated).await {
            Ok((client, _)) => Ok(kube::Api::namespaced(client, namespace)),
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
            Ok(Err(error)) => Cause::Network(describe_client_error(&error)),
            Err(_) => Cause::Network(format!("no answer for {} s", HANDSHAKE.as_secs())),
        };
        Err(RequestError { request, cause })
    }
}
