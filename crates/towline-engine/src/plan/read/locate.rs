//! What only discovery can tell: whether a kind exists, whether it is namespaced, and so what is a duplicate.

use std::collections::{BTreeSet, HashMap};

use towline_render::{Diagnostic, Entry};

use crate::cluster::{Api, Collection, Discovery, Lookup, Resource};
use crate::object::kinds;
use crate::record::Item;
use crate::report::{Error, RequestError};

/// Gives each entry its final namespace, and returns where each lives. `recorded` are objects that will be read too.
pub(crate) async fn locate(
    api: &Api,
    discovery: &mut Discovery,
    entries: &mut [Entry],
    recorded: &[Item],
    home: &str,
) -> Result<Vec<Collection>, Error> {
    let declared = entries.iter().map(|entry| (entry.object.api_version(), entry.object.kind()));
    let used: BTreeSet<_> = declared.chain(recorded.iter().map(|item| (&*item.api_version, &*item.id.kind))).collect();
    discovery.confirm(api, used.into_iter()).await;
    // What will be served once the entries' own CRDs are established.
    let mut discovery = discovery.clone();
    let definitions = entries.iter().filter(|entry| (entry.object.group(), entry.object.kind()) == kinds::CRD);
    definitions.flat_map(|crd| Resource::defined_by(crd.object.json())).for_each(|resource| discovery.add(resource));

    let (mut collections, mut problems, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    for entry in entries {
        let (api_version, kind, place) = (entry.object.api_version(), entry.object.kind(), entry.origin.place.clone());
        let mut refuse = |problem: Diagnostic| problems.push(problem.at(place.clone()));
        let resource = match discovery.find(api_version, kind) {
            Lookup::Served(resource) => resource,
            Lookup::Broken => {
                let request = format!("plan {}", entry.object.id());
                return Err(RequestError::group_is_down(request, entry.object.group()).into());
            }
            other => {
                refuse(unknown_kind(api_version, kind, &other, &discovery));
                continue;
            }
        };
        let collection = resource.within(entry.object.namespace().or(Some(home)));
        set_namespace(entry, collection.namespace.as_deref());
        let id = entry.object.id();
        if [".", ".."].contains(&id.name.as_str()) || id.name.contains(['/', '%']) {
            let message = format!("{:?} cannot be the name of an object", id.name);
            refuse(Diagnostic::new(message).hint("leave out `/` and `%`"));
        }
        if id.group_kind() == kinds::SECRET && id.name.starts_with("towline.") {
            let message = format!("{id} has a name that release records use");
            refuse(Diagnostic::new(message).hint("choose a name that does not begin with `towline.`"));
        }
        let earlier = places.insert(id.clone(), (place.clone(), &entry.policy));
        if let Some((first, _)) = earlier.filter(|(_, policy)| !policy.may_share_name(&entry.policy)) {
            let first = first.map_or_else(String::new, |first| format!("; it is also at {first}"));
            refuse(Diagnostic::new(format!("{id} is declared twice{first}")).hint("remove or rename one of them"));
        }
        collections.push(collection);
    }
    Error::unless_any(problems).map(|()| collections)
}

pub(crate) fn set_namespace(entry: &mut Entry, namespace: Option<&str>) {
    entry.creation.iter_mut().chain([&mut entry.object]).for_each(|object| object.set_namespace(namespace));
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
