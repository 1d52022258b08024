//! Which pods a check is about.

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::Role;
use towline_render::internal::{CHECK_PODS, Check};

use crate::cluster::{Collection, Filter, PodQuery};
use crate::object::{CANARY_TRACK, Meta, TRACK_LABEL, kinds};
use crate::record::{Deployed, Item, Standing, WITH_PODS};
use crate::report::Error;

pub(super) struct Judged {
    pods: Vec<Value>,
    is_one_workload: bool,
}

/// Those that are on their way out are the old version's.
pub(super) async fn running(app: &Deployed, queries: &[PodQuery]) -> Result<Vec<Value>, Error> {
    let pods = try_join_all(queries.iter().map(|query| query.list(&app.api))).await?.into_iter().flatten();
    Ok(pods.filter(|pod| !pod.is_terminating() && !kinds::has_ended(pod)).collect())
}

impl Judged {
    pub async fn read(app: &Deployed, check: &Check) -> Result<Self, Error> {
        let keeps_running = |item: &&Item| {
            let is_own =
                item.standing == Standing::Declared && item.policy.role == Role::Own && item.policy.hook.is_none();
            is_own && (kinds::has_replicas(&item.id) || kinds::rolls_out(&item.id))
        };
        let items = match &check.judges[..] {
            [] if let Some(canary) = &app.canary => {
                canary.progress.workloads.iter().filter_map(|workload| app.record.item(&workload.stable)).collect()
            }
            [] => app.record.inventory.iter().filter(keeps_running).collect(),
            targets => app.select(targets, WITH_PODS)?,
        };
        let queries = if items.is_empty() { Vec::new() } else { app.queries(&items).await? };
        let mut pods = running(app, &queries).await?;
        pods.sort_by(|one, other| one.name().cmp(other.name()));
        Ok(Self { pods, is_one_workload: items.len() == 1 })
    }

    /// Puts in a regular expression for exactly these pods. `None` if there are none, since an empty one matches what
    /// has no such label at all.
    pub fn fill(&self, text: &str) -> Option<String> {
        // A name has no other special character, and this form needs no backslash in any kind of quotes.
        let names = Vec::from_iter(self.pods.iter().map(|pod| pod.name().replace('.', "[.]")));
        (!names.is_empty() || !text.contains(CHECK_PODS)).then(|| text.replace(CHECK_PODS, &names.join("|")))
    }

    pub async fn variables(&self, app: &Deployed) -> Vec<(String, String)> {
        let namespace = self.pods.first().map_or(app.app.namespace.as_str(), |pod| pod.meta("namespace"));
        let pods = Vec::from_iter(self.pods.iter().map(Meta::name)).join(" ");
        let address = self.address(app).await.map(|address| ("ADDRESS", address));
        let all = [("PODS", pods), ("NAMESPACE", namespace.into())].into_iter().chain(address);
        all.map(|(name, value)| (format!("TOWLINE_CHECK_{name}"), value)).collect()
    }

    /// That of the app's Service in front of them, within the cluster.
    async fn address(&self, app: &Deployed) -> Option<String> {
        let pod = self.pods.first().filter(|_| self.is_one_workload)?;
        let namespace = pod.meta("namespace");
        let collection = Collection::of(&towline_render::ObjectId::new("", kinds::SERVICE.1, Some(namespace), ""));
        let services = app.api.list_if_possible(&collection, &Filter::default()).await?;
        let is_declared = |one: &Value| {
            let id = collection.id(one.name());
            match app.canary.as_ref().filter(|_| pod.label(TRACK_LABEL) == Some(CANARY_TRACK)) {
                Some(canary) => canary.footprint.copies.iter().any(|copy| copy.id == id),
                None => app.record.item(&id).is_some_and(|item| item.standing == Standing::Declared),
            }
        };
        let fitting = services.iter().filter(|service| is_declared(service) && kinds::service_selects(service, pod));
        let service = fitting.min_by_key(|service| service["spec"]["clusterIP"] == "None")?;
        let port = &service["spec"]["ports"][0];
        // Nothing translates the port of a headless Service.
        let direct = port["targetPort"].as_u64().filter(|_| service["spec"]["clusterIP"] == "None");
        Some(format!("{}.{namespace}.svc:{}", service.name(), direct.or(port["port"].as_u64())?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_stay_text_and_no_pods_are_no_pattern() {
        let of = |names: &[&str]| Judged {
            pods: names.iter().map(|name| json!({"metadata": {"name": name}})).collect(),
            is_one_workload: true,
        };
        assert_eq!(of(&["a.b-1", "c"]).fill("up{pod=~'${check.pods}'}").unwrap(), "up{pod=~'a[.]b-1|c'}");
        assert_eq!((of(&[]).fill("up{pod=~'${check.pods}'}"), of(&[]).fill("up")), (None, Some("up".into())));
    }
}
