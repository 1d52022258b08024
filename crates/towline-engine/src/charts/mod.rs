//! From a chart and its values to objects: find it, render it with `helm`, and steady what it makes up at random.

mod checksums;
mod endings;
mod export;
mod helm;
mod lock;
mod package;
mod retire;
mod source;
mod steady;

use serde_json::{Value, json};
use towline_render::internal::parse_output;
use towline_render::{ChartOutput, ChartRequest, Diagnostic, Release};

pub use self::export::export_helm;
use self::helm::{Helm, Template};
use self::package::Package;
pub(crate) use self::retire::{HelmRecord, helm_records};
use crate::Error;
use crate::cluster::Api;
use crate::digest::Key;
use crate::kinds::{self, Meta};
use crate::plan::Ground;
use crate::record::{Item, RevisionResult, Standing};

/// What charts are told where there is no cluster to ask.
const ASSUMED_VERSION: &str = "v1.34.0";

/// The cluster that a chart is rendered for.
pub(crate) type Site<'a> = Option<(&'a Api, &'a Ground)>;

pub(crate) async fn render(site: Site<'_>, request: &ChartRequest) -> Result<ChartOutput, Error> {
    let placed = |error: Diagnostic| error.at(request.place.clone());
    let mut warnings = Vec::new();
    let path = source::locate(&request.source, &mut warnings).await.map_err(placed)?;
    let package = Package::read(&path).map_err(placed)?;
    let (release, is_repeat) = release(site, request, &package).await?;
    let mut template = Template {
        request,
        path: &path,
        is_upgrade: release.is_upgrade,
        version: ASSUMED_VERSION.into(),
        apis: Vec::new(),
    };
    let mut helm = Helm::Offline;
    if let Some((api, ground)) = site {
        template.version = api.get_path("the server's version", "/version").await?["gitVersion"].text().into();
        let apis = ground.discovery.resources().map(|kind| (kind.api_version(), &kind.kind));
        template.apis = apis.flat_map(|(version, kind)| [format!("{version}/{kind}"), version]).collect();
        template.apis.sort();
        template.apis.dedup();
        // With a cluster, Helm 4 reads each object in turn, so it gets one only if the chart may want it.
        if package.may_look_up || request.values.to_string().contains("lookup") {
            helm = Helm::connected(&api.cluster, &request.namespace).await.map_err(placed)?;
        }
    }
    // The second render only shows what is random. Nothing of it is delivered.
    let (first, second) = futures::join!(helm.template(&template), helm.template(&template));
    let ((first, blind), (second, _)) = (first.map_err(placed)?, second.map_err(placed)?);
    warnings.extend(blind);
    let name = format!("the output of chart `{}`", request.name);
    let (mut objects, repeats) = parse_output(&endings::trim(&first), &name)?;
    drop_copies(&mut objects);
    let mut generated = Vec::new();
    if first != second {
        let (mut others, _) = parse_output(&endings::trim(&second), &name)?;
        drop_copies(&mut others);
        let steadied = steady::steady(site, (request, &release), is_repeat, &mut objects, others).await?;
        warnings.extend(steadied.warning);
        generated = steadied.generated;
    }
    if let Some(site) = site {
        endings::keep(site, &request.namespace, &mut objects, &first).await?;
    }
    if let Some(site) = site.filter(|_| is_repeat && matches!(helm, Helm::Connected { .. })) {
        // A chart may refuse to render an upgrade without its passwords.
        let install = Template { is_upgrade: false, ..template };
        let blind = async || Some(parse_output(&Helm::Offline.template(&install).await.ok()?.0, &name).ok()?.0);
        let both = async {
            let (one, other) = futures::join!(blind(), blind());
            Some([one?, other?])
        };
        checksums::keep(site, &request.namespace, &mut objects, both).await?;
    }
    let warnings = warnings.into_iter().map(placed).chain(repeats).collect();
    let mut output = ChartOutput::new(release, objects, warnings);
    output.generated = generated;
    Ok(output)
}

/// Two subcharts may each bring the same definition in `crds/`, which Helm creates once.
fn drop_copies(objects: &mut Vec<Value>) {
    for object in std::mem::take(objects) {
        if object["kind"] != kinds::CRD.1 || !objects.contains(&object) {
            objects.push(object);
        }
    }
}

/// Also says whether the cluster already has what these very inputs render to, from us or from Helm.
async fn release(site: Site<'_>, request: &ChartRequest, package: &Package) -> Result<(Release, bool), Error> {
    let inputs = json!([package.digest, request.values, request.release, request.namespace]);
    let digest = |key: &Key| key.digest([&inputs]).as_str().to_owned();
    let mut release = Release::default();
    (release.name, release.namespace) = (request.release.clone(), request.namespace.clone());
    // Before the first revision there is no key.
    release.inputs = digest(&Key::public());
    let Some((api, ground)) = site else { return Ok((release, false)) };
    let record = ground.stored.as_ref().map(|stored| &stored.record);
    let items = record.into_iter().flat_map(|record| &record.inventory);
    let items: Vec<_> = items.filter(|item| item.standing != Standing::Kept && is_of(item, &release)).collect();
    if let Some(record) = record {
        let keyed = digest(&record.key);
        // What an older render has left behind says nothing about the present one.
        let is_current =
            |item: &&&Item| item.standing == Standing::Declared && (item.policy.hook.is_none() || item.cue.is_some());
        let mut earlier = items.iter().filter(is_current).filter_map(|item| item.policy.release.as_ref());
        // An install is rendered as one for as long as its inputs stay, or it would not plan clean.
        if let Some(same) = earlier.find(|earlier| [&keyed, &release.inputs].contains(&&earlier.inputs)) {
            let is_delivered = record.current().is_some_and(|current| {
                matches!(current.result, RevisionResult::Succeeded | RevisionResult::Unverified)
            });
            return Ok((same.clone(), is_delivered));
        }
        release.inputs = keyed;
    }
    let is_helms = items.is_empty() && !retire::stored(api, &release.namespace, &release.name).await?.is_empty();
    release.is_upgrade = is_helms || items.iter().any(|item| item.uid.is_some() && is_substance(item));
    Ok((release, is_helms))
}

/// Whether the item came from this release, in any of its renders.
fn is_of(item: &Item, release: &Release) -> bool {
    item.policy.release.as_ref().is_some_and(|own| (&own.name, &own.namespace) == (&release.name, &release.namespace))
}

/// Whether the object comes and goes with its chart. Definitions and namespaces come earlier and stay longer.
pub(crate) fn is_substance(item: &Item) -> bool {
    item.policy.hook.is_none() && !matches!(item.id.group_kind(), kinds::CRD | kinds::NAMESPACE)
}

fn is_hook(object: &Value) -> bool {
    object.annotation("helm.sh/hook").is_some()
}
