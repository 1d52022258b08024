//! Which kinds the server has, under which plural and scope.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join};
use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2 as AGGREGATED;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::resource::{Resource, split_api_version, version_path};
use super::run::Api;
use super::transport::{Call, Effect};
use crate::report::{Error, RequestError};

#[derive(Clone, Default)]
pub(crate) struct Discovery {
    /// By group and kind, the preferred version first.
    kinds: BTreeMap<(String, String), Vec<Arc<Resource>>>,
    /// Groups with a version that could not be read, such as an aggregated API without a backend.
    broken: BTreeSet<String>,
    /// Each `GROUP/VERSION`, also one without kinds, and `GROUP/VERSION/Kind` for subresources, such as `apps/v1/Scale`.
    other_apis: BTreeSet<String>,
}

pub(crate) enum Lookup {
    Served(Arc<Resource>),
    /// The kind is served, but not in the version that was asked for.
    OtherVersion(Arc<Resource>),
    /// The group could not be read, so nothing is known.
    Broken,
    NotServed,
}

impl Discovery {
    /// Two requests, where the server aggregates; otherwise one more for each group version.
    pub async fn read(api: &Api) -> Result<Self, RequestError> {
        let root = |path: &str| Call { accept: AGGREGATED, ..Call::get("discover the API".into(), path.into()) };
        let (core, groups): (Root, Root) = try_join(api.json(&root("/api")), api.json(&root("/apis"))).await?;
        let mut discovery = Self::default();
        for group in core.items.into_iter().chain(groups.items) {
            for version in group.versions {
                if version.freshness == "Stale" {
                    discovery.broken.insert(group.metadata.name.clone());
                    continue;
                }
                let subresources = version.resources.iter().flat_map(|served| &served.subresources);
                let kinds = subresources.filter_map(|sub| Some(&sub.response_kind.as_ref()?.kind));
                discovery.add_other_apis(&group.metadata.name, &version.version, kinds);
                for served in version.resources {
                    discovery.add(Resource {
                        group: group.metadata.name.clone(),
                        version: version.version.clone(),
                        kind: served.response_kind.unwrap_or_default().kind,
                        plural: served.resource,
                        namespaced: served.scope == "Namespaced",
                        has_status: served.subresources.iter().any(|sub| sub.subresource == "status"),
                    });
                }
            }
        }
        let mut unread: Vec<_> = core.versions.into_iter().map(|version| (String::new(), version)).collect();
        for group in groups.groups {
            unread.extend(group.versions.into_iter().map(|version| (group.name.clone(), version.version)));
        }
        discovery.refresh(api, unread).await;
        Ok(discovery)
    }

    /// Asks these group versions themselves. The aggregated document lags behind a CRD that has just been created.
    async fn refresh(&mut self, api: &Api, versions: impl IntoIterator<Item = (String, String)>) {
        let reads = versions.into_iter().map(|(group, version)| async move {
            let call = Call::get(format!("discover {group}/{version}"), version_path(&group, &version));
            (group, version, api.json::<ResourceList>(&Call { effect: Effect::Optional, ..call }).await)
        });
        for (group, version, reply) in join_all(reads).await {
            match reply {
                Ok(ResourceList { resources }) => {
                    self.add_other_apis(&group, &version, resources.iter().map(|served| &served.kind));
                    for served in resources.iter().filter(|served| !served.name.contains('/')) {
                        self.add(Resource {
                            group: group.clone(),
                            version: version.clone(),
                            kind: served.kind.clone(),
                            plural: served.name.clone(),
                            namespaced: served.namespaced,
                            has_status: resources.iter().any(|sub| sub.name == format!("{}/status", served.name)),
                        });
                    }
                }
                Err(error) if error.code() == Some(404) => {}
                Err(_) => {
                    self.broken.insert(group);
                }
            }
        }
    }

    fn add_other_apis<'a>(&mut self, group: &str, version: &str, kinds: impl Iterator<Item = &'a String>) {
        let name = if group.is_empty() { version.into() } else { format!("{group}/{version}") };
        self.other_apis.extend(kinds.map(|kind| format!("{name}/{kind}")));
        self.other_apis.insert(name);
    }

    pub fn other_apis(&self) -> impl Iterator<Item = &String> {
        self.other_apis.iter()
    }

    pub fn add(&mut self, resource: Resource) {
        let versions = self.kinds.entry((resource.group.clone(), resource.kind.clone())).or_default();
        match versions.iter_mut().find(|known| known.version == resource.version) {
            Some(known) => *known = Arc::new(resource),
            None => versions.push(Arc::new(resource)),
        }
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Lookup {
        let (group, version) = split_api_version(api_version);
        let versions = self.kinds.get(&(group.into(), kind.into())).map_or(&[][..], Vec::as_slice);
        match (versions.iter().find(|known| known.version == version), versions.first()) {
            (Some(exact), _) => Lookup::Served(exact.clone()),
            (None, Some(preferred)) => Lookup::OtherVersion(preferred.clone()),
            (None, None) if self.broken.contains(group) => Lookup::Broken,
            (None, None) => Lookup::NotServed,
        }
    }

    pub fn down(&self) -> Vec<String> {
        self.broken.iter().cloned().collect()
    }

    pub fn is_down(&self, group: &str) -> bool {
        self.broken.contains(group)
    }

    pub fn serves(&self, api_version: &str, kind: &str) -> bool {
        matches!(self.find(api_version, kind), Lookup::Served(_))
    }

    /// Asks the groups themselves about each of these kinds that is unknown, so that "not served" is certain.
    pub async fn confirm<'a>(&mut self, api: &Api, kinds: impl Iterator<Item = (&'a str, &'a str)>) {
        let unknown = kinds.filter(|(api_version, kind)| !self.serves(api_version, kind));
        let versions = unknown.map(|(api_version, _)| split_api_version(api_version));
        let versions: BTreeSet<_> = versions.map(|(group, version)| (group.into(), version.into())).collect();
        self.refresh(api, versions).await;
    }

    /// The kind in this version if it is served, else in the preferred one.
    pub fn any_version(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        match self.find(api_version, kind) {
            Lookup::Served(resource) | Lookup::OtherVersion(resource) => Some(resource),
            Lookup::Broken | Lookup::NotServed => None,
        }
    }

    /// The preferred version of `Kind` or `Kind.group`, in any case. The core group comes first.
    pub fn named(&self, text: &str) -> Option<&Arc<Resource>> {
        let (kind, group) = text.split_once('.').map_or((text, None), |(kind, group)| (kind, Some(group)));
        self.resources()
            .find(|known| known.kind.eq_ignore_ascii_case(kind) && group.is_none_or(|group| group == known.group))
    }

    /// Each kind once.
    pub fn preferred(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.kinds.values().filter_map(|versions| versions.first())
    }

    pub fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.kinds.values().flatten()
    }
}

/// Repeats work that starts from discovery, for as long as discovery may still list a kind whose CRD has just gone.
///
/// Such a kind answers with a bare 404. So does a version that is no longer served, so that alone is never "absent".
pub(crate) async fn once_discovery_agrees<T, F>(api: &Api, work: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    for pause in [100, 400, 1500, 3000].map(Duration::from_millis) {
        // Running into the deadline would hide the cause.
        let has_time = || Instant::now() + pause + Duration::from_secs(2) < api.deadline.at();
        match work().await {
            Err(Error::Request(error)) if error.code() == Some(404) && !error.is_absent() && has_time() => {
                sleep(pause).await;
            }
            result => return result,
        }
    }
    work().await
}

/// `/api` or `/apis`, in the aggregated form (`items`) or the older one (`versions`, `groups`).
///
/// `kube`'s types for these would refuse a reply with `"verbs": null`, a field that is not needed here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Root {
    items: Vec<Group>,
    versions: Vec<String>,
    groups: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    name: String,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Served>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Served {
    resource: String,
    scope: String,
    response_kind: Option<Named>,
    subresource: String,
    subresources: Vec<Served>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    kind: String,
    namespaced: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceList {
    resources: Vec<Named>,
}
