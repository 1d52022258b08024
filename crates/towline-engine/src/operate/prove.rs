//! Whether an environment's current revision may be promoted.

use towline_render::internal::Proved;
use towline_render::{Diagnostic, Header};

use super::status::status;
use crate::cluster::Api;
use crate::plan::Proof;
use crate::record::{Deployed, Store};
use crate::report::{Error, Promotion, RevisionResult};
use crate::source::all_images;

pub(crate) async fn prove(api: &Api, header: &Header) -> Result<Proof, Error> {
    let (app, now) = futures::try_join!(Deployed::read(api, header), Box::pin(status(api, header, &[])))?;
    let environment = header.environment.clone().unwrap_or_else(|| app.app.to_string());
    let Some(revision) = app.record.current() else { return Err(Error::system("the record has no revision")) };
    let refusal = |why: &str, hint: &str| {
        Diagnostic::new(format!("revision {} of {environment} {why}", revision.number)).hint(hint)
    };
    let refuse = |why: &str, hint: &str| Err(Error::Unavailable(refusal(why, hint)));
    let apply_first = format!("apply all of the app to {environment} first");
    match revision.result {
        // An earlier revision's health says nothing about this one.
        _ if now.revision.as_ref().map(|seen| seen.number) != Some(revision.number) => {
            return refuse("has only just begun", "try again");
        }
        _ if revision.verb.removes() => return refuse("has taken objects out of the app", &apply_first),
        RevisionResult::Succeeded if revision.unproven.is_empty() => {}
        RevisionResult::Succeeded => return refuse("holds changes of a run that did not end well", &apply_first),
        RevisionResult::Unverified => return refuse("was not waited for", "apply it again, without --no-wait"),
        RevisionResult::Running => return refuse("has not ended", "wait for it with `towline status --wait`"),
        RevisionResult::Paused => {
            return refuse("is a canary that waits for approval", "finish it with `towline canary continue`");
        }
        RevisionResult::Failed | RevisionResult::Interrupted => {
            return refuse("did not succeed", "`towline history` says why");
        }
    }
    if let Some(hold) = &app.record.hold {
        return refuse(
            &format!("is on hold: {} (by {})", hold.reason, hold.by),
            "release the hold once the reason is gone",
        );
    }
    let bundle = api.unless_cancelled(Store::new(api, &app.app).read_current(&app.record)).await?;
    if let Some(failed) = revision.checks.iter().find(|check| !check.passed) {
        return refuse(
            &format!("has failed check `{}`: {}", failed.name, failed.finding),
            "mend that, and run `towline verify`",
        );
    }
    let mut due = bundle.checks.expose().iter().filter(|check| check.verifies);
    if let Some(check) = due.find(|check| revision.checks.iter().all(|result| result.name != check.name)) {
        return refuse(&format!("has not been through check `{}`", check.name), "run `towline verify`");
    }
    if !now.healthy || !now.problems().is_empty() {
        let mut problem = refusal("is not healthy now, or not as declared", "`towline status` shows more");
        problem.details = now.problems();
        return Err(Error::Unavailable(problem));
    }
    let Some(commit) = revision.exact_commit() else {
        let why = if revision.newest_commit().is_some() {
            "is not exactly what one commit declares"
        } else {
            "is from no git commit"
        };
        return refuse(why, &format!("commit the files, and {apply_first}"));
    };
    let secret = app.record.secret_inputs();
    let inputs = bundle.inputs.iter().filter(|(name, _)| !secret.contains(*name));
    let inputs = inputs.filter_map(|(name, input)| Some((name.clone(), input.shown()?.clone()))).collect();
    let mut header = header.clone();
    header.namespace = Some(app.app.namespace.clone());
    Ok(Proof {
        commit: commit.clone(),
        given: Proved { header, inputs, images: bundle.given_images.clone() },
        images: all_images(&bundle).into_iter().filter(|image| !api.events.redactor.finds(image)).collect(),
        from: Promotion { environment: environment.clone(), revision: revision.number },
    })
}
