//! Where an app's objects come from: charts, kustomizations, registries and facts from the cluster.

mod charts;
mod compose;
mod facts;
mod git;
mod images;
mod kustomize;
mod program;

use std::collections::BTreeMap;

use towline_render::{App, Bundle, Diagnostic, Header};

pub(crate) use self::charts::HelmRecord;
pub use self::charts::export_helm;
pub use self::compose::resolve_compose;
pub(crate) use self::facts::gather;
pub use self::facts::{facts_offline, render_offline};
pub use self::git::Checkout;
pub(crate) use self::images::all_images;
use crate::cluster::Api;
use crate::record::Baseline;
use crate::report::Error;

/// Where an app's objects come from.
#[derive(Clone)]
#[non_exhaustive]
pub enum Source {
    /// Rendered anew for each plan, with what the cluster and the record say at that time.
    App(Box<App>),
    /// Objects that are ready as they are.
    Bundle(Box<Bundle>),
}

impl Source {
    /// Which app it is.
    pub fn header(&self) -> &Header {
        match self {
            Self::App(app) => app.header(),
            Self::Bundle(bundle) => &bundle.header,
        }
    }

    pub(crate) async fn render(&self, api: &Api, baseline: &Baseline) -> Result<Bundle, Error> {
        self.render_with(api, baseline, &BTreeMap::new()).await
    }

    /// The images that `digests` has get those, whatever their tags stand for now.
    pub(crate) async fn render_with(
        &self,
        api: &Api,
        baseline: &Baseline,
        digests: &BTreeMap<String, String>,
    ) -> Result<Bundle, Error> {
        let bundle = match self {
            Self::App(app) => {
                let mut bundle = app.render(&facts::gather(api, baseline, app).await?)?;
                images::set_digests(&mut bundle, |image| digests.get(image).cloned())?;
                images::pin(&mut bundle, &api.digests).await?;
                charts::provide_namespaces(api, baseline, &mut bundle).await?;
                bundle
            }
            Self::Bundle(bundle) => (**bundle).clone(),
        };
        if bundle.entries.is_empty() && bundle.commands.is_empty() {
            let hint = "an empty input never prunes an app; delete it instead";
            return Err(Diagnostic::new("the app has no objects").hint(hint).into());
        }
        Ok(bundle)
    }
}

impl From<App> for Source {
    fn from(app: App) -> Self {
        Self::App(Box::new(app))
    }
}

impl From<Bundle> for Source {
    fn from(bundle: Bundle) -> Self {
        Self::Bundle(Box::new(bundle))
    }
}
