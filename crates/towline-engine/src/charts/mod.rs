//! From a chart and its values to objects: find it, render it with `helm`, and steady what it makes up at random.

mod checksums;
mod definitions;
mod endings;
mod export;
mod helm;
mod live;
mod lock;
mod package;
mod reach;
mod retire;
mod source;
mod steady;

use serde_json::{Value, json};
use towline_render::internal::parse_output;
use towline_render::{ChartOutput, ChartRequest, Diagnostic, ObjectId, Policy, Release};

pub use self::export::export_helm;
use self::helm::{Helm, Template};
use self::package::Package;
pub(crate) use self::retire::{HelmRecord, helm_records};
use crate::Error;
use crate::cluster::Api;
use crate::digest::Key;
use crate::kinds::{self, Meta};
use crate::plan::Ground;
use crate::record::{Item, Standing};

/// What charts are told where there is no cluster to ask.
const ASSUMED_VERSION: &str = "v1.34.0";

/// The cluster that a chart is rendered for.
pub(crate) type Site<'a> = Option<(&'a Api, &'a Ground)>;

pub(crate) async fn render(site: Site<'_>, request: &ChartRequest) -> Result<ChartOutput, Error> {
    let placed = |error: Diagnostic| error.at(request.place.clone());
    let mut warnings = Vec::new();
    let path = source::locate(&request.source, &mut warnings).await.map_err(placed)?;
    let package = Package::read(&path, &request.values).map_err(placed)?;
    let (release, is_repeat) = release(site, request, &package).await?;
    let mut template = Template {
        request,
        path: &path,
        is_upgrade: release.is_upgrade,
        version: ASSUMED_VERSION.into(),
        apis: Vec::new(),
        coming_apis: Vec::new(),
        with_crds: request.crds,
        may_look_up: package.may_look_up,
    };
    let mut helm = Helm::Offline;
    if let Some((api, ground)) = site {
        template.version = api.get_path("the server's version", "/version").await?["gitVersion"].text().into();
        template.apis = definitions::api_names(ground.discovery.resources().map(|resource| &**resource));
        // With a cluster, Helm 4 reads each object in turn, so it gets one only if the chart may want it.
        if package.may_look_up || package.may_ask_for_apis {
            helm = Helm::connected(&api.cluster, &request.namespace).await.map_err(placed)?;
        }
    }
    let name = format!("the output of chart `{}`", request.name);
    let mut renders = Renders::of(&helm, &template, &name).await?;
    if let Some((_, ground)) = site.filter(|_| package.may_ask_for_apis && request.crds) {
        template.coming_apis =
            definitions::coming(&ground.discovery, &renders.objects, (&helm, &template), &name).await?;
        if !template.coming_apis.is_empty() {
            renders = match Renders::of(&helm, &template, &name).await {
                // It may not render without what it looks up. The next plan has both.
                Err(_) if package.may_look_up && helm.ignores_given_apis() => renders,
                again => again?,
            };
        }
    }
    let Renders { first, second, mut objects, repeats, blind } = renders;
    warnings.extend(blind);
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
    if let Some(site) = site.filter(|_| is_repeat && package.may_look_up && matches!(helm, Helm::Connected { .. })) {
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

/// Two renders of the same inputs. The second only shows what is random, and nothing of it is delivered.
struct Renders {
    first: String,
    second: String,
    objects: Vec<Value>,
    repeats: Vec<Diagnostic>,
    blind: Option<Diagnostic>,
}

impl Renders {
    async fn of(helm: &Helm, template: &Template<'_>, name: &str) -> Result<Self, Error> {
        let (first, second) = futures::join!(helm.template(template), helm.template(template));
        let ((first, blind), (second, _)) = (first?, second?);
        let (mut objects, repeats) = parse_output(&endings::trim(&first), name)?;
        drop_copies(&mut objects);
        Ok(Self { first, second, objects, repeats, blind })
    }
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
    let id = Some((release.namespace.clone(), release.name.clone()));
    let items: Vec<_> =
        items.filter(|item| item.standing != Standing::Kept && release_of(&item.policy) == id).collect();
    if let Some(record) = record {
        let keyed = digest(&record.key);
        // What an older render has left behind says nothing about the present one.
        let is_current =
            |item: &&&Item| item.standing == Standing::Declared && (item.policy.hook.is_none() || item.cue.is_some());
        let mut earlier = items.iter().filter(is_current).filter_map(|item| item.policy.release.as_ref());
        // An install is rendered as one for as long as its inputs stay, or it would not plan clean.
        if let Some(same) = earlier.find(|earlier| [&keyed, &release.inputs].contains(&&earlier.inputs)) {
            let has_ended_well = record.current().is_some_and(|current| current.result.is_success());
            return Ok((same.clone(), has_ended_well && items.iter().all(|item| !item.unproven)));
        }
        release.inputs = keyed;
    }
    let is_helms = items.is_empty() && !retire::stored(api, &release.namespace, &release.name).await?.is_empty();
    release.is_upgrade = is_helms || items.iter().any(|item| item.uid.is_some() && is_substance(item));
    Ok((release, is_helms))
}

/// A release's namespace and name.
pub(crate) type ReleaseId = (String, String);

pub(crate) fn release_of(policy: &Policy) -> Option<ReleaseId> {
    policy.release.as_ref().map(|release| (release.namespace.clone(), release.name.clone()))
}

/// What even the first hook may need. It comes before its chart's other objects, and stays longer.
pub(crate) fn is_foundation(id: &ObjectId) -> bool {
    matches!(id.group_kind(), kinds::CRD | kinds::NAMESPACE)
}

/// Whether the object comes and goes with its chart.
pub(crate) fn is_substance(item: &Item) -> bool {
    item.policy.hook.is_none() && !is_foundation(&item.id)
}

fn is_hook(object: &Value) -> bool {
    object.annotation("helm.sh/hook").is_some()
}
