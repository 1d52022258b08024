//! The app as another environment has proved it.

use std::collections::BTreeSet;

use towline_render::internal::Proved;
use towline_render::{App, Bundle, Diagnostic};

use super::intent::PlanOptions;
use crate::cluster::Api;
use crate::record::{Baseline, Record};
use crate::report::{Error, Promotion};
use crate::source::{Source, all_images};

/// A revision that has succeeded, has passed its checks and was healthy when this was made. It holds no secret.
#[derive(Clone, Debug)]
pub struct Proof {
    pub(crate) from: Promotion,
    pub(crate) commit: String,
    pub(crate) given: Proved,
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
        let source = Source::from(app.clone().promoted(&self.given)?);
        let mut bundle = source.render_with(api, baseline, &digests).await?;

        if let Some(checkout) = &options.checkout
            && let files @ [_, ..] = &checkout.lacks(&bundle.files).await[..]
        {
            let mut problem =
                Diagnostic::new(format!("{environment} has proved commit {commit}, which lacks these files"));
            problem.details = files.to_vec();
            return Err(Error::Unavailable(
                problem.hint(format!("remove them, or commit them and apply to {environment} first")),
            ));
        }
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
        let is_new = |record: &&Record| {
            let has_new_input =
                |(name, value)| bundle.inputs.get(name).is_some_and(|input| input.value.expose() != value);
            record.remembered.iter().any(has_new_input)
                || record.current().and_then(|one| one.newest_commit()) != Some(commit)
        };
        if let Some(rollback) =
            baseline.record().filter(is_new).and_then(Record::current).filter(|one| one.restores.is_some())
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
