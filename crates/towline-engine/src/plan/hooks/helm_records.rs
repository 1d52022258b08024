//! Helm's own record of a release whose objects the app takes over.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::internal::parse_output;
use towline_render::{Diagnostic, ObjectId, Policy};

use crate::cluster::{Api, Collection};
use crate::object::{HELM_NAMESPACE, HELM_RELEASE, Meta};
use crate::plan::prune::{Fate, Removal};
use crate::plan::read::Desired;
use crate::record::Item;
use crate::report::{Action, Result};
use crate::source::HelmRecord;

/// The records to delete if `retire` is set, and otherwise a warning for each release that is being adopted.
///
/// `objects` are those of the run with their live state, and `declared` all of the app.
pub(crate) async fn find_helm_records(
    api: &Api,
    objects: &[(&Desired, Option<Value>)],
    declared: &BTreeSet<ObjectId>,
    retire: bool,
) -> Result<(Vec<Removal>, Vec<Diagnostic>)> {
    let mut releases = BTreeSet::new();
    for (desired, live) in objects {
        let marked = live.as_ref().and_then(|live| live.annotation(HELM_NAMESPACE).zip(live.annotation(HELM_RELEASE)));
        let rendered = desired.policy.release.as_ref().map(|release| (&*release.namespace, &*release.name));
        releases.extend(marked.into_iter().chain(rendered.filter(|_| retire)));
    }
    // They go into a path and a selector.
    let is_name =
        |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b));
    let (mut records, mut warnings) = (Vec::new(), Vec::new());
    for (namespace, name) in releases.into_iter().filter(|(namespace, name)| is_name(namespace) && is_name(name)) {
        let (secrets, found) = (Collection::secrets(Some(namespace)), HelmRecord::find(api, namespace, name).await?);
        let is_installed = found.revision().is_some();
        if !retire {
            let message = format!("Helm still has release `{name}`, so `helm uninstall` would delete these objects");
            let warning = Diagnostic::new(message).hint("add --retire-helm to delete Helm's record of it");
            warnings.extend(is_installed.then_some(warning));
            continue;
        }
        let newest = if is_installed { found.read_newest(api).await? } else { Value::Null };
        let manifest = parse_output(newest["manifest"].text(), "").map(|output| output.documents).unwrap_or_default();
        let is_declared =
            |object: &&Value| declared.iter().any(|id| object["kind"] == *id.kind && object.name() == id.name);
        let left: Vec<_> = manifest.iter().filter(|object| !is_declared(object)).collect();
        if !left.is_empty() {
            let mut warning = Diagnostic::new(format!("these objects of Helm's release `{name}` will be nobody's"));
            warning.details =
                left.iter().map(|object| format!("{}/{}", object["kind"].text(), object.name())).collect();
            warnings.push(warning.hint("add them to the app, or delete them by hand"));
        }
        records.extend(found.0.iter().map(|secret| {
            let item = Item::new(secrets.id(secret.name()), "v1".into(), Policy::default());
            Removal::new(item, Fate::RetireHelm(secret.uid().into()), Action::Delete)
                .with_remark(Some(format!("Helm's record of release `{name}`")))
        }));
    }
    Ok((records, warnings))
}
