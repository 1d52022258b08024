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
mod secrets;
mod source;
mod unchecked;
mod whitespace;

use towline_render::internal::each_scalar;
use towline_render::{ChartOutput, ChartRequest, Diagnostic, Secret};

use self::archive::Files;
pub use self::export::export_helm;
use self::helm::{Helm, Template};
pub(crate) use self::helm_record::HelmRecord;
use self::live::LiveObjects;
pub(super) use self::namespaces::provide_namespaces;
use self::overlay::Overlay;
use self::package::{Package, Uses};
use self::rendered::Rendered;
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
    let ((release, is_repeat), uses) = (release::release(cluster, request, &package).await?, package.uses);
    let (mut helm, version) = connect(cluster, request, uses).await?;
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
    let mut renders = with_own_apis(cluster, &mut helm, &mut template, &package).await?;
    let mut timeless = None;
    if uses.now
        && let Some([one, other]) =
            at_other_time(&helm, &template, (&path, &package), added).await.map_err(not_copied)?
    {
        (renders.second, timeless) = (Some(one), Some(other.objects));
    }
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
        let others = random::Others { second: second.objects, timeless, may_encrypt: uses.encryption };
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
    let version: String = api.get_path("the server's version", "/version").await?["gitVersion"].text().into();
    if !(uses.lookup || uses.api_versions || (uses.kube_version && version.contains(['-', '+']))) {
        return Ok((Helm::Offline, version));
    }
    let helm = Helm::connected(&api.cluster, &request.namespace).await;
    Ok((helm.map_err(|error| error.at(request.place.clone()))?, version))
}

/// Helm installs a chart's `crds/` before it renders, so the chart is shown their kinds if they are missing.
async fn with_own_apis(
    cluster: Option<(&Api, &Baseline)>,
    helm: &mut Helm,
    template: &mut Template<'_>,
    Package { uses, defining_kinds, .. }: &Package,
) -> Result<Renders, Error> {
    let mut renders = Renders::of(helm, template).await;
    let may_ask = template.with_crds && (uses.api_versions || uses.lookup);
    let Some((api, baseline)) = cluster.filter(|_| may_ask) else { return renders };
    if renders.is_err() {
        // It may have failed for want of them, and only a render tells which subcharts are enabled.
        let possible = definitions::possible_kinds(&baseline.discovery, defining_kinds);
        renders = render_with(possible, api, helm, template).await.unwrap_or(renders);
    }
    let renders = renders?;
    let pending = definitions::pending_kinds(&baseline.discovery, &renders.first.objects, helm, template).await?;
    render_with(pending, api, helm, template).await.unwrap_or(Ok(renders))
}

/// `None` if these are the kinds that the chart has been shown already.
async fn render_with(
    mut pending: Vec<Resource>,
    api: &Api,
    helm: &mut Helm,
    template: &mut Template<'_>,
) -> Option<Result<Renders, Error>> {
    pending.sort();
    pending.dedup();
    if pending == template.pending_kinds {
        return None;
    }
    template.pending_kinds = pending;
    Some(match helm.show_kinds(api, &template.request.namespace, &template.pending_kinds).await {
        Ok(()) => Renders::of(helm, template).await,
        Err(error) => Err(error.at(template.request.place.clone()).into()),
    })
}

/// Two renders of the same inputs. The second only shows what is random, and nothing of it is delivered.
struct Renders {
    /// The first as it was printed.
    text: String,
    first: Rendered,
    /// `None` if it is the same.
    second: Option<Rendered>,
    helm_warning: Option<Diagnostic>,
}

impl Renders {
    async fn of(helm: &Helm, template: &Template<'_>) -> Result<Self, Error> {
        let (first, second) = futures::join!(helm.template(template), helm.template(template));
        let ((text, helm_warning), (second, _)) = (first?, second?);
        let second = (second != text).then(|| template.parse(&second)).transpose()?;
        Ok(Self { first: template.parse(&text)?, text, second, helm_warning })
    }
}

/// Two renders at one and the same other time, unless the chart refuses that time.
async fn at_other_time(
    helm: &Helm,
    template: &Template<'_>,
    (path, package): (&std::path::Path, &Package),
    mut files: Files,
) -> std::io::Result<Option<[Rendered; 2]>> {
    let (time, mut request) = (clock::other_time(), template.request.clone());
    files.extend(overlay::at_time(package, &time)?);
    let (overlay, mut values) = (Overlay::new(path, files)?, request.values.expose().clone());
    each_scalar(&mut values, &mut |value| {
        if let Some(text) = value.as_str() {
            *value = clock::with_time(text, &time).into();
        }
    });
    request.values = Secret::new(values);
    let template = Template { request: &request, path: &overlay.path, ..template.clone() };
    // Where the expression is printed, it was in text that the chart only passes on.
    let render = async || template.parse(&helm.template(&template).await.ok()?.0.replace(&time, "now")).ok();
    let (one, other) = futures::join!(render(), render());
    Ok(one.zip(other).map(Into::into))
}
