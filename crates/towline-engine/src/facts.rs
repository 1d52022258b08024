//! Fetches what a render needs from outside, and renders.

use towline_render::{App, Bundle, Diagnostic, Facts, Need};

use crate::Error;
use crate::cluster::{Api, Discovery, Lookup};
use crate::kinds::Meta;
use crate::plan::Ground;

pub(crate) async fn render(api: &Api, ground: &Ground, app: &App) -> Result<Bundle, Error> {
    let mut facts = Facts::default();
    facts.default_namespace = Some(ground.app.namespace.clone());
    facts.remembered = ground.stored.as_ref().map(|stored| stored.record.remembered.clone()).unwrap_or_default();
    facts.served = Some(
        ground.discovery.resources().map(|resource| format!("{}/{}", resource.api_version(), resource.kind)).collect(),
    );
    loop {
        let needs = app.needs(&facts)?;
        if needs.is_empty() {
            return Ok(app.render(&facts)?);
        }
        for need in needs {
            fetch(api, &ground.discovery, need, &mut facts).await?;
        }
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
                    let cause = crate::Cause::Network(format!("its API group {} does not answer", wanted.api_version));
                    return Err(crate::RequestError { request, cause }.into());
                }
            };
            facts.objects.insert(wanted, object);
        }
        other => return Err(Diagnostic::new(format!("this engine cannot supply what the app needs: {other:?}")).into()),
    }
    Ok(())
}
