//! Where an app's objects come from: charts, kustomizations, registries and facts from the cluster.

mod charts;
mod facts;
mod git;
mod images;
mod kustomize;
mod program;

use towline_render::{App, Bundle, Diagnostic, Header};

pub(crate) use self::charts::HelmRecord;
pub use self::charts::export_helm;
pub(crate) use self::facts::gather;
pub use self::facts::{facts_offline, render_offline};
pub use self::git::Checkout;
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
        let bundle = match self {
            Self::App(app) => {
                let mut bundle = facts::render(app, &facts::gather(api, baseline, app).await?).await?;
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
