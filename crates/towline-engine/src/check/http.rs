//! The check `http`.

use futures::{StreamExt as _, TryStreamExt as _};
use towline_render::internal::{HttpTest, counted};

use super::request::{Answer, Target, targets};
use super::{Attempt, Miss};
use crate::record::Deployed;
use crate::report::Canary;

/// Each takes a connection of its own to the API server.
const AT_ONCE: usize = 8;
const BODY_LINES: usize = 5;
/// The chance that none of a check's requests reaches the canary.
const MISS: f64 = 0.001;

pub(super) async fn attempt(app: &Deployed, test: &HttpTest) -> Attempt {
    let targets = targets(app, &test.server).await?;
    if let ([url @ Target::Url(_)], Some(canary)) = (&targets[..], &app.canary) {
        return through_gateway(app, test, url, &canary.progress).await;
    }
    let attempts = Vec::from_iter(targets.iter().map(|target| of_target(app, test, target)));
    let findings: Vec<_> = futures::stream::iter(attempts).buffered(AT_ONCE).try_collect().await?;
    match &findings[..] {
        [finding] => Ok(finding.clone()),
        all => Ok(format!("{} answered as expected", counted(all.len(), "pod"))),
    }
}

/// Most answers come from stable, so it takes many requests to hear from the canary, and one wrong answer counts.
async fn through_gateway(app: &Deployed, test: &HttpTest, url: &Target, canary: &Canary) -> Attempt {
    let share = canary.shares().iter().map(|share| share.percent).min().filter(|share| *share > 0);
    let share = share.ok_or_else(|| Miss::failed("the canary has no share, so its `url` does not reach it"))?;
    let requests = (MISS.ln() / (1.0 - f64::from(share) / 100.0).ln()).ceil().max(1.0) as usize;
    let attempts = Vec::from_iter((0..requests).map(|_| of_target(app, test, url)));
    let findings: Result<Vec<_>, _> = futures::stream::iter(attempts).buffered(AT_ONCE).try_collect().await;
    findings.map_err(|miss| Miss { may_pass: false, ..miss })?;
    Ok(format!("{url} answered {} as expected", counted(requests, "request")))
}

async fn of_target(app: &Deployed, test: &HttpTest, target: &Target) -> Attempt {
    let Answer { status, body } = target.send(app, &test.server, "", None).await?;
    let finding = match &test.contains {
        _ if !test.status.map_or((200..300).contains(&status), |wanted| wanted == status) => {
            format!("{target} answered {status}")
        }
        Some(text) if !body.contains(text) => format!("{target} answered {status} without {text:?}"),
        _ => return Ok(format!("{target} answered {status}")),
    };
    // A ready pod has had its time, while a proxy in front of it may not know of it yet.
    let may_pass = matches!(target, Target::Url(_));
    let log = app.api.events.redactor.scrub(&body).lines().take(BODY_LINES).map(String::from).collect();
    Err(Miss { finding, log, may_pass })
}
