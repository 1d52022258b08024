//! The app as another environment has proved it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::{App, Bundle, Diagnostic};

use super::intent::PlanOptions;
use crate::cluster::Api;
use crate::record::Baseline;
use crate::report::{Error, Promotion};
use crate::source::{Source, all_images};

/// A revision that has succeeded, has passed its checks and was healthy when this was made. It holds no secret.
#[derive(Clone, Debug)]
pub struct Proof {
    pub(crate) from: Promotion,
    pub(crate) commit: String,
    /// Those that it remembers.
    pub(crate) inputs: BTreeMap<String, Value>,
    pub(crate) images: BTreeSet<String>,
}

impl Proof {
    /// The environment and its revision.
    pub fn source(&self) -> &Promotion {
        &self.from
    }

    pub(super) async fn render(
        &self,
        api: &Api,
        baseline: &Baseline,
        app: &App,
        options: &PlanOptions,
    ) -> Result<Bundle, Error> {
        let (Promotion { environment, revision }, commit) = (&self.from, &self.commit);
        let refusal = match &options.checkout {
            None => Some("the files are in no git repository".into()),
            Some(checkout) if !commit.starts_with(&checkout.lineage.commit) => {
                Some(format!("the files are at commit {}", checkout.lineage.commit))
            }
            Some(checkout) => checkout.dirty.then(|| String::from("the files have changes that are not committed")),
        };
        if let Some(why) = refusal {
            let problem =
                Diagnostic::new(format!("revision {revision} of {environment} has proved commit {commit}, and {why}"));
            return Err(Error::Unavailable(
                problem.hint(format!("check out that commit, or apply these files to {environment} first")),
            ));
        }
        baseline.check_files(app.header())?;
        let digests = self.images.iter().filter_map(|image| image.split_once('@'));
        let digests = digests.map(|(tagged, digest)| (tagged.into(), digest.into())).collect();
        let source = Source::from(app.clone().promoted(environment, &self.inputs)?);
        let mut bundle = source.render_with(api, baseline, &digests).await?;

        let (known, unknown): (Vec<_>, Vec<_>) = all_images(&bundle).into_iter().partition(|image| {
            self.images.contains(image) || image.split_once('@').is_some_and(|(tagged, _)| self.images.contains(tagged))
        });
        let unpinned =
            Vec::from_iter(known.into_iter().filter(|image| !image.contains('@') || !self.images.contains(image)));
        let listed = |images: &[String]| api.events.redactor.scrub(&images.join(", "));
        if !unpinned.is_empty() {
            let problem = Diagnostic::new(format!(
                "{environment} has only the tags of these images, which may have moved: {}",
                listed(&unpinned)
            ));
            bundle.warnings.push(problem.hint("set `pinImages: true`, so that a promotion delivers the very same"));
        }
        if !unknown.is_empty() {
            bundle
                .warnings
                .push(Diagnostic::new(format!("{environment} does not run these images: {}", listed(&unknown))));
        }
        if let Some(rollback) =
            baseline.record().and_then(|record| record.current()).filter(|one| one.restores.is_some())
        {
            let problem = Diagnostic::new(format!(
                "{} rolled this environment back in revision {}, and this goes forward again",
                rollback.by, rollback.number
            ));
            bundle.warnings.push(problem.hint("`towline hold` keeps promotions out"));
        }
        Ok(bundle)
    }
}
