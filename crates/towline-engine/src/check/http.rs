//! The check `http`.

use futures::{StreamExt as _, TryStreamExt as _};
use towline_render::internal::{HttpTest, counted};

use super::request::{Answer, Target, targets};
use super::{Attempt, Miss};
use crate::record::Deployed;

/// Each takes a connection of its own to the API server.
const AT_ONCE: usize = 8;
const BODY_LINES: usize = 5;

pub(super) async fn attempt(app: &Deployed, test: &HttpTest) -> Attempt {
    let targets = targets(app, &test.server).await?;
    let attempts = Vec::from_iter(targets.iter().map(|target| of_target(app, test, target)));
    let findings: Vec<_> = futures::stream::iter(attempts).buffered(AT_ONCE).try_collect().await?;
    match &findings[..] {
        [finding] => Ok(finding.clone()),
        all => Ok(format!("{} answered as expected", counted(all.len(), "pod"))),
    }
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
