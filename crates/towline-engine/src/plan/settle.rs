//! What only discovery can settle: whether a kind exists, whether it is namespaced, and so what is a duplicate.

use std::collections::{BTreeSet, HashMap};

use towline_render::{Diagnostic, Entry};

use crate::app::AppId;
use crate::cluster::{Api, Collection, Discovery, Lookup, Resource};
use crate::{Error, kinds};

/// Asks the groups themselves about every kind that `discovery` lacks, so that "not served" is known for certain.
pub(crate) async fn confirm_unknown<'a>(
    api: &Api,
    discovery: &mut Discovery,
    kinds: impl Iterator<Item = (&'a str, &'a str)>,
) {
    let unknown = kinds.filter(|(api_version, kind)| !matches!(discovery.find(api_version, kind), Lookup::Served(_)));
    let versions: BTreeSet<_> =
        unknown.map(|(api_version, _)| api_version.split_once('/').unwrap_or(("", api_version))).collect();
    discovery.refresh(api, versions.into_iter().map(|(group, version)| (group.into(), version.into()))).await;
}

/// All of this file's steps, for objects that are written without a plan.
pub(crate) async fn locate(api: &Api, entries: &mut [Entry], app: &AppId) -> Result<Vec<Collection>, Error> {
    let mut discovery = Discovery::read(api).await?;
    let used: BTreeSet<_> = entries.iter().map(|entry| (entry.object.api_version(), entry.object.kind())).collect();
    confirm_unknown(api, &mut discovery, used.into_iter()).await;
    settle(entries, &with_definitions(&discovery, entries), app)
}

/// What will be served once the bundle's own CRDs are established.
pub(super) fn with_definitions(discovery: &Discovery, entries: &[Entry]) -> Discovery {
    let mut discovery = discovery.clone();
    let definitions =
        entries.iter().map(|entry| &entry.object).filter(|object| (object.group(), object.kind()) == kinds::CRD);
    definitions.flat_map(|crd| Resource::defined_by(crd.json())).for_each(|resource| discovery.add(resource));
    discovery
}

/// Gives each entry its final namespace, and returns where each lives.
pub(super) fn settle(entries: &mut [Entry], discovery: &Discovery, app: &AppId) -> Result<Vec<Collection>, Error> {
    let (mut collections, mut problems) = (Vec::new(), Vec::new());
    let mut places = HashMap::new();
    for entry in entries {
        let (api_version, kind) = (entry.object.api_version(), entry.object.kind());
        let place = entry.origin.place.clone();
        let resource = match discovery.find(api_version, kind) {
            Lookup::Served(resource) => resource,
            Lookup::Broken => {
                let cause = format!("its API group {} does not answer", entry.object.group());
                let request = format!("plan {}", entry.object.id());
                return Err(crate::RequestError { request, cause: crate::Cause::Network(cause) }.into());
            }
            other => {
                problems.push(unknown_kind(api_version, kind, &other, discovery).at(place));
                continue;
            }
        };
        let collection = resource.within(entry.object.namespace().or(Some(&app.namespace)));
        for object in entry.creation.iter_mut().chain([&mut entry.object]) {
            object.set_namespace(collection.namespace.as_deref());
        }
        let id = entry.object.id();
        if [".", ".."].contains(&id.name.as_str()) || id.name.contains(['/', '%']) {
            problems.push(
                Diagnostic::new(format!("{:?} cannot be the name of an object", id.name))
                    .at(place.clone())
                    .hint("leave out `/` and `%`"),
            );
        }
        if id.group_kind() == kinds::SECRET && id.name.starts_with("towline.") {
            problems.push(
                Diagnostic::new(format!("{id} has a name that release records use"))
                    .at(place.clone())
                    .hint("choose a name that does not begin with `towline.`"),
            );
        }
        if let Some(first) = places.insert(id.clone(), place.clone()) {
            let first = first.map_or_else(String::new, |first| format!("; it is also at {first}"));
            problems.push(
                Diagnostic::new(format!("{id} is declared twice{first}"))
                    .at(place)
                    .hint("remove or rename one of them"),
            );
        }
        collections.push(collection);
    }
    if problems.is_empty() { Ok(collections) } else { Err(Error::Input(problems.into())) }
}

fn unknown_kind(api_version: &str, kind: &str, lookup: &Lookup, discovery: &Discovery) -> Diagnostic {
    let group = kinds::group_of(api_version);
    let likeness =
        |resource: &Resource| strsim::damerau_levenshtein(&resource.kind.to_lowercase(), &kind.to_lowercase());
    let alike = discovery.resources().filter(|resource| {
        likeness(resource) <= 2 && (resource.group == group || kinds::is_built_in(group) || group == "extensions")
    });
    let hint = match (lookup, alike.min_by_key(|resource| (likeness(resource), resource.group != group)), group) {
        (Lookup::OtherVersion(served), ..) => format!("it serves {kind} as {}", served.api_version()),
        (_, _, kinds::GATEWAY_API) => {
            "install the Gateway API's CRDs, in a release that has this kind, and a controller for them".into()
        }
        (_, _, "cert-manager.io") => "install cert-manager with its CRDs".into(),
        (_, Some(near), _) => format!("did you mean {} in {}?", near.kind, near.api_version()),
        _ => "install its CRD first, or add the CRD to the app".into(),
    };
    Diagnostic::new(format!("the cluster has no kind {kind} in {api_version}")).hint(hint)
}
