//! Stand-ins for the Gateway API and cert-manager: loose definitions, and controllers that only report.
//!
//! They are not those projects' own definitions, validate next to nothing, and carry no traffic.

mod certificates;
mod conditions;
mod definitions;
mod gateways;
mod routes;

use serde_json::json;
use tokio::task::JoinSet;

use crate::api::Api;
use crate::error::{Context, Result};
use crate::mirror::{self, Detail, Mirror};
use definitions::{CLUSTER_ISSUER, GATEWAY_CLASS, STAND_IN};

pub(crate) async fn start(api: &Api, tasks: &mut JoinSet<()>) -> Result<()> {
    definitions::install(api).await.cannot("define the stand-ins")?;
    for (kind, spec) in
        [(GATEWAY_CLASS, json!({"controllerName": gateways::CONTROLLER})), (CLUSTER_ISSUER, json!({"selfSigned": {}}))]
    {
        let metadata = json!({"name": "sandbox", "labels": {STAND_IN: "true"}});
        let object = json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": metadata, "spec": spec});
        api.ensure(&kind.collection(), &object).await.cannot(format_args!("create the {}", kind.name))?;
    }
    let secrets = Mirror::start(api, "/api/v1/secrets", Detail::Metadata, tasks);
    let gateways = gateways::Gateways::start(api, secrets.clone(), tasks);
    let certificates = certificates::Certificates::start(api, secrets, tasks)?;
    tasks.spawn(mirror::run(gateways));
    tasks.spawn(mirror::run(certificates));
    Ok(())
}
