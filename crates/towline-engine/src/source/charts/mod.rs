//! From a chart and its values to objects: find it, render it with `helm`, and keep its random values stable.

mod archive;
mod capabilities;
mod checksums;
mod clock;
mod definitions;
mod export;
mod helm;
mod helm_record;
mod live;
mod lock;
mod namespaces;
mod notes;
mod overlay;
mod package;
mod passwords;
mod random;
mod reach;
mod release;
mod rendered;
mod renders;
mod secrets;
mod source;
mod unchecked;
mod whitespace;

use towline_render::{ChartOutput, ChartRequest, Diagnostic, Release};

pub use self::export::export_helm;
use self::helm::{Helm, Template};
pub(crate) use self::helm_record::HelmRecord;
use self::live::LiveObjects;
pub(super) use self::namespaces::provide_namespaces;
use self::overlay::Overlay;
use self::package::Package;
use self::renders::{OtherTime, Renders};
use self::secrets::Tracer;
use crate::cluster::{Api, Discovery, Resource};
use crate::object::Meta;
use crate::record::Baseline;
use crate::report::Error;

/// What charts are told where there is no cluster to ask.
const ASSUMED_VERSION: &str = "v1.34.0";

pub(crate) async fn render(cluster: Option<(&Api, &Baseline)>, request: &ChartRequest) -> Result<ChartOutput, Error> {
    let placed = |error: Diagnostic| error.at(request.place.clone());
    let mut warnings = Vec::new();
    let path = source::locate(&request.source, &mut warnings).await.map_err(placed)?;
    let package = Package::read(&path, request.values.expose()).map_err(placed)?;
    let uses = package.uses;
    let ((release, is_repeat), version) =
        futures::try_join!(release::release(cluster, request, &package), server_version(cluster))?;
    // Some versions of `helm` cut a provider's suffix off a version that they are given.
    let needs_cluster = uses.lookup || (uses.kube_version && version.contains(['-', '+']));
    let mut template = Template {
        request,
        path: &path,
        is_upgrade: release.is_upgrade,
        version,
        apis: cluster.map(|(_, baseline)| definitions::served_names(&baseline.discovery)).unwrap_or_default(),
        pending_kinds: Vec::new(),
        with_crds: request.crds,
        may_look_up: uses.lookup,
    };
    let offline = match cluster.filter(|_| uses.api_versions && !needs_cluster) {
        Some((_, baseline)) => render_answered(&baseline.discovery, &template, &package, &release).await,
        None => None,
    };
    let mut helm = match cluster.filter(|_| offline.is_none() && (needs_cluster || uses.api_versions)) {
        Some((api, _)) => Helm::connected(&api.cluster, &request.namespace).await.map_err(placed)?,
        None => Helm::Offline,
    };
    let is_connected = matches!(helm, Helm::Connected { .. });
    let added = overlay::added_templates(&package, &release, is_connected);
    let not_copied = |error| placed(source::cannot("make a temporary copy of", &path, &error));
    let overlay = Overlay::new(&path, added.clone()).map_err(not_copied)?;
    template.path = &overlay.path;
    let renders = match offline {
        Some(renders) => renders,
        None => {
            let other_time = uses.now.then(|| OtherTime::new(request, &path, &package, added));
            let other_time = other_time.transpose().map_err(not_copied)?;
            with_own_apis(cluster, &mut helm, &mut template, &package, other_time.as_ref()).await?
        }
    };
    // A key that the chart would have kept by `lookup` must not be made anew.
    let keeps_random = is_repeat || (uses.lookup && renders.helm_warning.is_some());
    warnings.extend(renders.helm_warning);
    let mut tracer = Tracer::new(&helm, &template, &renders.first);
    tracer.follow_values().await;
    if uses.lookup_of_secrets && is_connected {
        tracer.follow_lookups().await;
    }
    let mut output = ChartOutput::new(release, renders.first.objects.clone(), warnings);
    output.templates.clone_from(&renders.first.templates);
    let live = cluster.map(|(api, baseline)| LiveObjects { api, baseline, namespace: &request.namespace });
    if let Some(second) = renders.second {
        tracer.follow_random_values(&second);
        let others =
            random::Others { second: second.objects, timeless: renders.timeless, may_encrypt: uses.encryption };
        random::stabilize(live, &request.name, keeps_random, &mut output, others).await?;
    }
    if let Some(live) = live {
        whitespace::keep(live, &mut output.objects, &renders.text).await?;
        if is_repeat && uses.lookup && is_connected {
            checksums::keep(live, &mut output.objects, template.clone()).await?;
        }
    }
    tracer.conclude(&mut output);
    output.warnings = output.warnings.into_iter().map(placed).chain(renders.first.warnings).collect();
    Ok(output)
}

async fn server_version(cluster: Option<(&Api, &Baseline)>) -> Result<String, Error> {
    let Some((api, _)) = cluster else { return Ok(ASSUMED_VERSION.into()) };
    Ok(api.get_path("the server's version", "/version").await?["gitVersion"].text().to_owned())
}

/// For a chart that only asks whether APIs are served. `None` if `helm` must be given the cluster after all.
async fn render_answered(
    discovery: &Discovery,
    template: &Template<'_>,
    package: &Package,
    release: &Release,
) -> Option<Renders> {
    // What Helm makes of a group that is down is for Helm to say.
    discovery.down().is_empty().then_some(())?;
    let added = overlay::added_templates(package, release, false);
    let overlay = Overlay::new(template.path, added.clone()).ok()?;
    let answered = OtherTime::with_apis(template.request, template.path, package, added, &template.apis).ok()?;
    let renders = Renders::if_same_offline(&Template { path: &overlay.path, ..template.clone() }, &answered).await?;
    (!definitions::may_have_pending_kinds(discovery, &renders)).then_some(renders)
}

/// Helm installs a chart's `crds/` before it renders, so the chart is shown their kinds if they are missing.
async fn with_own_apis(
    cluster: Option<(&Api, &Baseline)>,
    helm: &mut Helm,
    template: &mut Template<'_>,
    Package { uses, defining_kinds, .. }: &Package,
    other_time: Option<&OtherTime>,
) -> Result<Renders, Error> {
    let mut renders = Renders::of(helm, template, other_time).await;
    let may_ask = template.with_crds && (uses.api_versions || uses.lookup);
    let Some((api, baseline)) = cluster.filter(|_| may_ask) else { return renders };
    if renders.is_err() {
        // It may have failed for want of them, and only a render tells which subcharts are enabled.
        let possible = definitions::possible_kinds(&baseline.discovery, defining_kinds);
        renders = render_with(possible, api, helm, template, other_time).await.unwrap_or(renders);
    }
    let renders = renders?;
    let pending = definitions::pending_kinds(&baseline.discovery, &renders, helm, template).await?;
    render_with(pending, api, helm, template, other_time).await.unwrap_or(Ok(renders))
}

/// `None` if these are the kinds that the chart has been shown already.
async fn render_with(
    mut pending: Vec<Resource>,
    api: &Api,
    helm: &mut Helm,
    template: &mut Template<'_>,
    other_time: Option<&OtherTime>,
) -> Option<Result<Renders, Error>> {
    pending.sort();
    pending.dedup();
    if pending == template.pending_kinds {
        return None;
    }
    template.pending_kinds = pending;
    Some(match helm.show_kinds(api, &template.request.namespace, &template.pending_kinds).await {
        Ok(()) => Renders::of(helm, template, other_time).await,
        Err(error) => Err(error.at(template.request.place.clone()).into()),
    })
}
