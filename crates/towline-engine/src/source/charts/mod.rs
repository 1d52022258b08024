//! From a chart and its values to objects: find it, render it with `helm`, and keep its random values stable.

mod archive;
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

use towline_render::{ChartOutput, ChartRequest, Diagnostic};

pub use self::export::export_helm;
use self::helm::{Helm, Template};
pub(crate) use self::helm_record::HelmRecord;
use self::live::LiveObjects;
pub(super) use self::namespaces::provide_namespaces;
use self::overlay::Overlay;
use self::package::{Package, Uses};
use self::renders::{OtherTime, Renders};
use self::secrets::Tracer;
use crate::cluster::{Api, Resource};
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
    let ((release, is_repeat), (mut helm, version)) =
        futures::try_join!(release::release(cluster, request, &package), connect(cluster, request, uses))?;
    let is_connected = matches!(helm, Helm::Connected { .. });
    let added = overlay::added_templates(&package, &release, is_connected);
    let not_copied = |error| placed(source::cannot("make a temporary copy of", &path, &error));
    let overlay = Overlay::new(&path, added.clone()).map_err(not_copied)?;
    let resources = cluster.iter().flat_map(|(_, baseline)| baseline.discovery.resources());
    let mut template = Template {
        request,
        path: &overlay.path,
        is_upgrade: release.is_upgrade,
        version,
        apis: definitions::api_names(resources.map(|resource| &**resource)),
        pending_kinds: Vec::new(),
        with_crds: request.crds,
        may_look_up: uses.lookup,
    };
    let other_time =
        uses.now.then(|| OtherTime::new(request, &path, &package, added)).transpose().map_err(not_copied)?;
    let renders = with_own_apis(cluster, &mut helm, &mut template, &package, other_time.as_ref()).await?;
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

/// `helm` is slower with a cluster, so it gets one only if the chart may want it. Also returns the server's version.
async fn connect(
    cluster: Option<(&Api, &Baseline)>,
    request: &ChartRequest,
    uses: Uses,
) -> Result<(Helm, String), Error> {
    let Some((api, _)) = cluster else { return Ok((Helm::Offline, ASSUMED_VERSION.into())) };
    let version = async { Ok(api.get_path("the server's version", "/version").await?["gitVersion"].text().to_owned()) };
    let connected = async {
        let helm = Helm::connected(&api.cluster, &request.namespace).await;
        helm.map_err(|error| Error::from(error.at(request.place.clone())))
    };
    if uses.lookup || uses.api_versions {
        return futures::try_join!(connected, version);
    }
    let version = version.await?;
    Ok((if uses.kube_version && version.contains(['-', '+']) { connected.await? } else { Helm::Offline }, version))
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
