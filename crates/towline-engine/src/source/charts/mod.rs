//! From a chart and its values to objects: find it, render it with `helm`, and keep its random values stable.

mod checksums;
mod definitions;
mod export;
mod helm;
mod live;
mod lock;
mod package;
mod random;
mod reach;
mod secrets;
mod source;
mod whitespace;

use serde_json::{Value, json};
use towline_render::{ChartOutput, ChartRequest, Diagnostic, Release};

pub use self::export::export_helm;
use self::helm::{Helm, Template};
use self::live::LiveObjects;
pub(crate) use self::live::helm_release_secrets;
use self::package::Package;
use self::secrets::Tracer;
use crate::cluster::Api;
use crate::object::{Key, Meta, kinds, release_of};
use crate::record::{Baseline, Item, Standing};
use crate::report::Error;

/// What charts are told where there is no cluster to ask.
const ASSUMED_VERSION: &str = "v1.34.0";

pub(crate) async fn render(cluster: Option<(&Api, &Baseline)>, request: &ChartRequest) -> Result<ChartOutput, Error> {
    let placed = |error: Diagnostic| error.at(request.place.clone());
    let mut warnings = Vec::new();
    let path = source::locate(&request.source, &mut warnings).await.map_err(placed)?;
    let package = Package::read(&path, request.values.expose()).map_err(placed)?;
    let (release, is_repeat) = release(cluster, request, &package).await?;
    let mut template = Template {
        request,
        path: &path,
        is_upgrade: release.is_upgrade,
        version: ASSUMED_VERSION.into(),
        apis: Vec::new(),
        pending_apis: Vec::new(),
        with_crds: request.crds,
        may_look_up: package.may_look_up,
    };
    let mut helm = Helm::Offline;
    if let Some((api, baseline)) = cluster {
        template.version = api.get_path("the server's version", "/version").await?["gitVersion"].text().into();
        template.apis = definitions::api_names(baseline.discovery.resources().map(|resource| &**resource));
        // With a cluster, Helm 4 reads each object in turn, so it gets one only if the chart may want it.
        if package.may_look_up || package.may_ask_for_apis {
            helm = Helm::connected(&api.cluster, &request.namespace).await.map_err(placed)?;
        }
    }
    let mut renders = Renders::of(&helm, &template).await?;
    if let Some((_, baseline)) = cluster.filter(|_| package.may_ask_for_apis && request.crds) {
        template.pending_apis =
            definitions::pending_apis(&baseline.discovery, &renders.objects, &helm, &template).await?;
        if !template.pending_apis.is_empty() {
            renders = match Renders::of(&helm, &template).await {
                // It may not render without what it looks up. The next plan has both.
                Err(_) if package.may_look_up && helm.ignores_given_apis() => renders,
                again => again?,
            };
        }
    }
    // A key that the chart would have kept by `lookup` must not be made anew.
    let keeps_random = is_repeat || (package.may_look_up && renders.helm_warning.is_some());
    warnings.extend(renders.helm_warning);
    let mut tracer = Tracer::new(&helm, &template, &renders.objects);
    tracer.follow_values().await;
    if package.may_look_up_secrets && matches!(helm, Helm::Connected { .. }) {
        tracer.follow_lookups().await;
    }
    let mut output = ChartOutput::new(release, renders.objects.clone(), warnings);
    let live = cluster.map(|(api, baseline)| LiveObjects {
        api,
        discovery: &baseline.discovery,
        namespace: &request.namespace,
    });
    if renders.first != renders.second {
        let (others, _) = objects_of(&template, &renders.second)?;
        tracer.follow_random_values(&others);
        random::stabilize(live, &request.name, keeps_random, &mut output, others).await?;
    }
    if let Some(live) = live {
        whitespace::keep(live, &mut output.objects, &renders.first).await?;
        if is_repeat && package.may_look_up && matches!(helm, Helm::Connected { .. }) {
            checksums::keep(live, &mut output.objects, template.clone()).await?;
        }
    }
    output.secrets = tracer.conclude(&output.objects);
    output.warnings = output.warnings.into_iter().map(placed).chain(renders.parse_warnings).collect();
    Ok(output)
}

/// Two renders of the same inputs. The second only shows what is random, and nothing of it is delivered.
struct Renders {
    first: String,
    second: String,
    objects: Vec<Value>,
    parse_warnings: Vec<Diagnostic>,
    helm_warning: Option<Diagnostic>,
}

impl Renders {
    async fn of(helm: &Helm, template: &Template<'_>) -> Result<Self, Error> {
        let (first, second) = futures::join!(helm.template(template), helm.template(template));
        let ((first, helm_warning), (second, _)) = (first?, second?);
        let (objects, parse_warnings) = objects_of(template, &first)?;
        Ok(Self { first, second, objects, parse_warnings, helm_warning })
    }
}

fn objects_of(template: &Template<'_>, output: &str) -> Result<(Vec<Value>, Vec<Diagnostic>), Error> {
    let (parsed, warnings) = template.parse(&whitespace::trim(output))?;
    let mut objects = Vec::new();
    for object in parsed {
        // Two subcharts may each bring the same definition in `crds/`, which Helm creates once.
        if object["kind"] != kinds::CRD.1 || !objects.contains(&object) {
            objects.push(object);
        }
    }
    Ok((objects, warnings))
}

/// Also says whether the cluster already has what these very inputs render to, from us or from Helm.
async fn release(
    cluster: Option<(&Api, &Baseline)>,
    request: &ChartRequest,
    package: &Package,
) -> Result<(Release, bool), Error> {
    let inputs = json!([package.digest, request.values.expose(), request.release, request.namespace]);
    let digest = |key: &Key| key.digest([&inputs]).as_str().to_owned();
    let mut release = Release::default();
    (release.name, release.namespace) = (request.release.clone(), request.namespace.clone());
    // Before the first revision there is no key.
    release.inputs = digest(&Key::public());
    let Some((api, baseline)) = cluster else { return Ok((release, false)) };
    let record = baseline.record();
    let items = record.into_iter().flat_map(|record| &record.inventory);
    let id = Some((release.namespace.clone(), release.name.clone()));
    let items: Vec<_> =
        items.filter(|item| item.standing != Standing::Kept && release_of(&item.policy) == id).collect();
    if let Some(record) = record {
        let keyed = digest(&record.key);
        // What an older render has left behind says nothing about the present one.
        let is_current =
            |item: &&&Item| item.standing == Standing::Declared && (item.policy.hook.is_none() || item.hook.is_some());
        let mut earlier = items.iter().filter(is_current).filter_map(|item| item.policy.release.as_ref());
        // An install is rendered as one for as long as its inputs stay, or it would not plan clean.
        if let Some(same) = earlier.find(|earlier| [&keyed, &release.inputs].contains(&&earlier.inputs)) {
            let has_ended_well = record.current().is_some_and(|current| current.result.is_success());
            return Ok((same.clone(), has_ended_well && items.iter().all(|item| !item.unproven)));
        }
        release.inputs = keyed;
    }
    let is_from_helm =
        items.is_empty() && !helm_release_secrets(api, &release.namespace, &release.name).await?.is_empty();
    release.is_upgrade = is_from_helm || items.iter().any(|item| item.written.uid.is_some() && item.follows_chart());
    Ok((release, is_from_helm))
}
