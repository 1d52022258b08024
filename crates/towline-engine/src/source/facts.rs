//! Fetches what a render needs from outside, and renders.

use std::path::PathBuf;

use futures::future::Either;
use futures::{StreamExt as _, TryStreamExt as _, stream};
use towline_render::internal::Outputs;
use towline_render::{App, Bundle, ChartOutput, ChartRequest, Diagnostic, Facts, Need};

use super::{charts, images, kustomize};
use crate::cluster::{Api, Discovery, Lookup};
use crate::object::Meta;
use crate::record::Baseline;
use crate::report::{Error, RequestError};

/// How many charts and kustomizations are built at a time. Their output counts against the budget only once it is whole.
const AT_ONCE: usize = 8;

enum Built {
    Chart(Box<ChartRequest>, Box<ChartOutput>),
    Kustomization(PathBuf, String),
}

pub(crate) async fn gather(api: &Api, baseline: &Baseline, app: &App) -> Result<Facts, Error> {
    let mut facts = Facts::default();
    facts.default_namespace = Some(baseline.app.namespace.clone());
    facts.remembered = baseline.record().map(|record| record.remembered.clone()).unwrap_or_default();
    facts.remembered_secrets = baseline.record().map(|record| record.secret_inputs()).unwrap_or_default();
    facts.served = Some(
        baseline
            .discovery
            .resources()
            .map(|resource| format!("{}/{}", resource.api_version(), resource.kind))
            .collect(),
    );
    loop {
        let needs = app.needs(&facts)?;
        if needs.is_empty() {
            return Ok(facts);
        }
        for need in run_programs(Some((api, baseline)), needs, &mut facts).await? {
            fetch(api, &baseline.discovery, need, &mut facts).await?;
        }
    }
}

/// The objects, for the newest Kubernetes and with no `lookup`. `None` if the app reads from a cluster.
///
/// Charts and kustomizations are built, and images are pinned if the app asks for that.
///
/// # Errors
/// [`Error::Input`] if the app, a chart or a kustomization is wrong, or an image cannot be pinned.
pub async fn render_offline(app: &App) -> Result<Option<Bundle>, Error> {
    match facts_offline(app).await? {
        Some(facts) => {
            let mut bundle = app.render(&facts)?;
            images::pin(&mut bundle, &Default::default()).await.map(|()| Some(bundle))
        }
        None => Ok(None),
    }
}

/// What [`render_offline`] renders with, for [`App::explain`] and [`App::variables`].
///
/// # Errors
/// [`Error::Input`] if the app, a chart or a kustomization is wrong.
pub async fn facts_offline(app: &App) -> Result<Option<Facts>, Error> {
    let mut facts = Facts::default();
    loop {
        let mut needs = app.needs(&facts)?;
        needs.retain(|need| *need != Need::ServerVersion);
        if needs.is_empty() {
            return Ok(Some(facts));
        }
        if !needs.iter().all(|need| matches!(need, Need::Chart(_) | Need::Kustomization(_))) {
            return Ok(None);
        }
        run_programs(None, needs, &mut facts).await?;
    }
}

/// Builds the charts and kustomizations side by side, and returns the other needs.
pub(crate) async fn run_programs(
    cluster: Option<(&Api, &Baseline)>,
    needs: Vec<Need>,
    facts: &mut Facts,
) -> Result<Vec<Need>, Error> {
    let (mut builds, mut others) = (Vec::new(), Vec::new());
    for need in needs {
        match need {
            Need::Chart(request) => builds.push(Either::Left(async move {
                Box::pin(charts::render(cluster, &request)).await.map(|output| Built::Chart(request, output.into()))
            })),
            Need::Kustomization(folder) => builds.push(Either::Right(async move {
                kustomize::build(&folder).await.map(|text| Built::Kustomization(folder, text)).map_err(Error::from)
            })),
            other => others.push(other),
        }
    }
    let all = async {
        let (mut builds, mut outputs) = (stream::iter(builds).buffer_unordered(AT_ONCE), Outputs::default());
        while let Some(built) = builds.try_next().await? {
            match built {
                Built::Chart(request, mut output) => {
                    outputs.add_chart(&output, request.place)?;
                    // A second render is told that these inputs are secret, and so does not find them again.
                    let first = facts.charts.remove(&request.name);
                    output.secrets.inputs.extend(first.into_iter().flat_map(|first| first.secrets.inputs));
                    facts.charts.insert(request.name, *output);
                }
                Built::Kustomization(folder, text) => {
                    outputs.add_kustomization(&text, &folder)?;
                    facts.kustomizations.insert(folder, text);
                }
            }
        }
        Ok(others)
    };
    match cluster {
        Some((api, _)) => tokio::time::timeout_at(api.deadline.at(), all)
            .await
            .map_err(|_| Error::system("the deadline passed while `helm` or `kustomize` was running"))?,
        None => all.await,
    }
}

async fn fetch(api: &Api, discovery: &Discovery, need: Need, facts: &mut Facts) -> Result<(), Error> {
    match need {
        Need::ServerVersion => {
            let version = api.get_path("the server's version", "/version").await?;
            // Managed clusters report a minor version such as `34+`.
            let digits = version["minor"].text().trim_end_matches(|c: char| !c.is_ascii_digit());
            facts.minor_version = Some(digits.parse().unwrap_or(u32::MAX));
        }
        Need::Object(wanted) => {
            let object = match discovery.find(&wanted.api_version, &wanted.kind) {
                Lookup::Served(resource) => api.get(&resource.within(Some(&wanted.namespace)), &wanted.name).await?,
                Lookup::NotServed => None,
                Lookup::OtherVersion(served) => {
                    let problem = Diagnostic::new(format!(
                        "the cluster does not serve {} as {}",
                        wanted.kind, wanted.api_version
                    ));
                    return Err(problem.hint(format!("set `apiVersion: {}`", served.api_version())).into());
                }
                Lookup::Broken => {
                    let request = format!("read {}/{}", wanted.kind, wanted.name);
                    return Err(RequestError::group_is_down(request, &wanted.api_version).into());
                }
            };
            facts.objects.insert(wanted, object);
        }
        other => return Err(Diagnostic::new(format!("this engine cannot supply what the app needs: {other:?}")).into()),
    }
    Ok(())
}
