//! Reads what is needed to say where an app's objects can be reached.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use towline_render::endpoints::{self, Endpoint, Surroundings};
use towline_render::{ObjectId, Role};

use crate::cluster::{Api, Filter, Resource};
use crate::object::{AppId, Meta, kinds};
use crate::plan::{Plan, Terms, Write};
use crate::report::{ClusterInfo, RequestError};

pub(crate) async fn read_endpoints<'a>(
    api: &Api,
    terms: &Terms,
    cluster: &ClusterInfo,
    declared: impl Iterator<Item = &'a Write>,
) -> Result<Vec<Endpoint>, RequestError> {
    let declared = Vec::from_iter(declared);
    let objects = read_declared(api, &terms.app, declared.iter().copied(), kinds::has_endpoints).await?;
    Ok(of_app(api, terms, cluster, &declared, objects).await)
}

/// The endpoints of the objects as the plan found them.
pub(crate) async fn planned_endpoints(api: &Api, plan: &Plan) -> Vec<Endpoint> {
    let declared = Vec::from_iter(plan.writes().map(|(_, write)| write));
    let objects = declared.iter().filter_map(|Write { desired, .. }| {
        let live = plan.with_endpoints.get(&desired.id)?;
        Some((desired.id.clone(), live.parse_without_owners(&desired.collection.resource)))
    });
    let objects = objects.collect();
    of_app(api, &plan.terms, &plan.summary.cluster, &declared, objects).await
}

async fn of_app(
    api: &Api,
    terms: &Terms,
    cluster: &ClusterInfo,
    declared: &[&Write],
    objects: BTreeMap<ObjectId, Value>,
) -> Vec<Endpoint> {
    let mut found = endpoints_of(api, cluster, Some(&terms.settings.cluster_domain), objects.values()).await;
    // A webhook's path may be its password.
    let with_secrets = declared.iter().map(|write| &write.desired).filter(|one| !one.origin.secret_fields.is_empty());
    let with_secrets: BTreeSet<_> = with_secrets.map(|desired| &desired.id).collect();
    for endpoint in found.iter_mut().filter(|endpoint| with_secrets.contains(&endpoint.object)) {
        endpoint.url.iter_mut().chain([&mut endpoint.host]).for_each(|text| *text = api.events.redactor.scrub(text));
    }
    found
}

/// Those of an app's objects that pass the test and exist, less `managedFields`, with one list for each kind and namespace.
pub(super) async fn read_declared<'a>(
    api: &Api,
    app: &AppId,
    declared: impl Iterator<Item = &'a Write>,
    test: fn(&ObjectId) -> bool,
) -> Result<BTreeMap<ObjectId, Value>, RequestError> {
    let wanted: Vec<_> = declared.map(|write| &write.desired).filter(|desired| test(&desired.id)).collect();
    let lists: BTreeSet<_> =
        wanted.iter().map(|one| (&one.collection, (one.policy.role != Role::Own).then_some(&one.id.name))).collect();
    let mut reads = Vec::new();
    for (collection, name) in lists {
        let filter = name.map_or_else(|| Filter::labels(app.selector()), |name| Filter::name(name));
        reads.push(async move {
            let (objects, _) = api.list_unparsed(collection, &filter).await?;
            let objects = objects.into_iter().map(|object| object.parse_without_owners(&collection.resource));
            Ok(objects.map(|object| (collection.id(object.name()), object)).collect::<Vec<_>>())
        });
    }
    let ids: BTreeSet<_> = wanted.iter().map(|desired| &desired.id).collect();
    let lists: Result<_, RequestError> = try_join_all(reads).await;
    Ok(lists?.into_iter().flatten().filter(|(id, _)| ids.contains(id)).collect())
}

/// Nodes and Gateways that this account may not read only make the list shorter.
pub(crate) async fn endpoints_of<'a>(
    api: &Api,
    cluster: &ClusterInfo,
    domain: Option<&str>,
    objects: impl Iterator<Item = &'a Value>,
) -> Vec<Endpoint> {
    let objects: Vec<_> = objects.collect();
    let mut ports = objects.iter().flat_map(|object| object["spec"]["ports"].items());
    let has_node_port = ports.any(|port| port["nodePort"].is_u64());
    let nodes = async {
        let nodes = Resource::built_in("v1", "Node", "nodes", false).within(None);
        if has_node_port { api.list_if_possible(&nodes, &Filter::default()).await } else { None }
    };
    let parents: BTreeSet<_> = objects.iter().flat_map(|object| endpoints::gateways_of(object)).collect();
    let (nodes, gateways) = futures::join!(nodes, join_all(parents.into_iter().map(|id| gateway(api, id))));
    let mut surroundings = Surroundings::default();
    surroundings.cluster_domain = domain.map(Into::into);
    (surroundings.cluster_id, surroundings.cluster_name) = (cluster.id.clone(), cluster.context.clone());
    surroundings.nodes = nodes.unwrap_or_default();
    surroundings.gateways = gateways.into_iter().flatten().flatten().collect();
    objects.iter().flat_map(|object| endpoints::of(object, &surroundings)).collect()
}

async fn gateway(api: &Api, id: ObjectId) -> Option<Vec<Value>> {
    let resource = Resource::built_in(&format!("{}/v1", kinds::GATEWAY_API), "Gateway", "gateways", true);
    api.list_if_possible(&resource.within(id.namespace.as_deref()), &Filter::name(&id.name)).await
}
