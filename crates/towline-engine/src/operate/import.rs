//! Reads what runs without Towline, for an import.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use towline_render::import::{Objects, Remark, RemarkKind, as_declared, leave_out_owned};
use towline_render::{Diagnostic, Error as InputError};

use crate::cluster::{Api, Collection, Discovery, Filter, Resource};
use crate::object::Meta;
use crate::report::Error;
use crate::source::HelmRecord;

/// These only report on other objects.
fn is_report(resource: &Resource) -> bool {
    matches!((&*resource.group, &*resource.kind), ("" | "events.k8s.io", "Event") | ("metrics.k8s.io", _))
}

pub(crate) async fn read_namespace(api: &Api, app: &str, namespace: &str) -> Result<Objects, Error> {
    match api.get(&Collection::namespaces(), namespace).await {
        Ok(None) => {
            let error = Diagnostic::new(format!("there is no namespace `{namespace}`"));
            return Err(error.hint("check -n and the context").into());
        }
        Err(error) if !error.is_forbidden() => return Err(error.into()),
        _ => {}
    }
    let discovery = Discovery::read(api).await?;
    let kinds = discovery.preferred().filter(|resource| resource.namespaced && !is_report(resource));
    let (endpoints, others): (Vec<_>, _) =
        kinds.partition(|resource| resource.group.is_empty() && resource.kind == "Endpoints");
    let mut forbidden = Vec::new();
    let mut live = list(api, &others, namespace, &mut forbidden).await?;
    // The server warns of this kind, and only a Service without a selector has any that a person wrote.
    if live.iter().any(|object| object["kind"] == "Service" && object["spec"]["selector"].is_null()) {
        live.extend(list(api, &endpoints, namespace, &mut forbidden).await?);
    }
    live.sort_by(|a, b| (a["kind"].text(), a.name()).cmp(&(b["kind"].text(), b.name())));
    let (own, mut remarks) = leave_out_owned(live, true);
    let unread = [("kinds that you may not list", forbidden), ("API groups that do not answer", discovery.down())];
    for (what, names) in unread.into_iter().filter(|(_, names)| !names.is_empty()) {
        let diagnostic = Diagnostic::new(format!("the objects of {what} are missing")).detail(names.join(", "));
        remarks.push(Remark { kind: RemarkKind::ToDo, diagnostic: diagnostic.hint("add those that the app has") });
    }
    let declared = own.iter().map(|object| Ok(as_declared(object)?.into_json())).collect::<Result<_, InputError>>()?;
    Ok(Objects::new(app, Some(namespace), declared, remarks)?)
}

/// The objects of these kinds. Those that may not be listed are added to `forbidden`.
async fn list(
    api: &Api,
    kinds: &[&Arc<Resource>],
    namespace: &str,
    forbidden: &mut Vec<String>,
) -> Result<Vec<Value>, Error> {
    // These can only be created, and being forbidden to list them says nothing.
    let kinds = kinds
        .iter()
        .filter(|kind| !matches!((&*kind.group, &*kind.kind), ("authorization.k8s.io", _) | ("", "Binding")));
    let collections: Vec<_> = kinds.map(|kind| kind.within(Some(namespace))).collect();
    let (all, mut live) = (Filter::default(), Vec::new());
    let lists = join_all(collections.iter().map(|collection| api.list(collection, &all))).await;
    for (collection, listed) in collections.iter().zip(lists) {
        match listed {
            Ok(objects) => live.extend(objects),
            Err(error) if matches!(error.code(), Some(404 | 405)) => {}
            Err(error) if error.is_forbidden() => forbidden.push(collection.resource.kind.clone()),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(live)
}

/// The newest revision of a release, as Helm stores it.
pub(crate) async fn read_helm_release(api: &Api, namespace: &str, release: &str) -> Result<Value, Error> {
    // It goes into a selector.
    if release.is_empty() || !release.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte)) {
        let error = Diagnostic::new(format!("`{}` cannot name a release", release.escape_debug()));
        return Err(error.hint("`helm list -A` shows all releases").into());
    }
    let record = HelmRecord::find(api, namespace, release).await?;
    if record.revision().is_none() {
        // This also tells a missing right from a missing release.
        let all = api
            .list(&Collection::secrets(Some(namespace)), &Filter::labels("owner=helm,status=deployed").metadata())
            .await?;
        let mut error = Diagnostic::new(format!("Helm has no release `{release}` in namespace {namespace}"));
        error.details.extend(all.iter().filter_map(|secret| Some(format!("it has `{}`", secret.label("name")?))));
        return Err(error.hint("check the name, -n and the context; `helm list -A` shows all releases").into());
    }
    let newest = record.read_newest(api).await?;
    if newest["name"] != release || !newest["chart"]["metadata"].is_object() {
        let error = Diagnostic::new(format!("Helm's record of release `{release}` cannot be read"));
        return Err(Error::Unavailable(error.hint("see what `helm get all` makes of it")));
    }
    Ok(newest)
}
