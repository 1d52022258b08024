//! Runs the description's checks against a delivered app.
//!
//! A check passes only on evidence. One that cannot be run, or that has no data by its deadline, has failed.

mod http;
mod job;
mod metric;
mod pods;
mod prepared;
mod program;
mod request;

use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, sleep, timeout_at};
use towline_render::internal::Test;

pub(crate) use self::prepared::Prepared;
use crate::object::{Health, State};
use crate::record::Deployed;
use crate::report::{CheckResult, Error, Failure};

const LONGEST_FINDING: usize = 300;

/// Why one attempt has not passed.
#[derive(Debug, PartialEq)]
struct Miss {
    finding: String,
    /// What the judged program or server has said.
    log: Vec<String>,
    /// A later attempt may still pass.
    may_pass: bool,
}

/// What was seen, in one line, if it passes.
type Attempt = Result<String, Miss>;

impl Miss {
    fn failed(finding: impl Into<String>) -> Self {
        Self { finding: finding.into(), log: Vec::new(), may_pass: false }
    }

    fn not_yet(finding: impl Into<String>) -> Self {
        Self { may_pass: true, ..Self::failed(finding) }
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::failed(error.to_string())
    }
}

/// Also returns the failure, if it has not passed. Metrics get at least `patience` to have enough data.
pub(crate) async fn run_check(app: &Deployed, check: &Prepared, patience: Duration) -> (CheckResult, Option<Failure>) {
    let (events, id, left) = (&app.api.events, &check.id, app.api.deadline.at() - Instant::now());
    let patience = if matches!(check.check.test, Test::Prometheus(_)) { patience } else { Duration::ZERO };
    let limit = check.timeout().map_or(left, |timeout| left.min(timeout.max(patience)));
    let app = &Deployed { api: app.api.with_deadline(limit), ..app.clone() };
    let waiting = |reason: &str| events.health(id, &Health::new(State::Progressing, reason));
    waiting(&check.describe());
    let (deadline, seconds) = (app.api.deadline.at(), Duration::from_secs);
    let attempt = match &check.check.test {
        Test::Http(test) => until_decided(deadline, seconds(1), waiting, || http::attempt(app, test)).await,
        Test::Prometheus(test) => {
            until_decided(deadline, seconds(5), waiting, || metric::attempt(app, &check.check, test)).await
        }
        Test::Run(command) => Box::pin(program::attempt(app, &check.check, command)).await,
        Test::Job(_) => Box::pin(job::attempt(app, check)).await,
    };
    // Secrets are hidden before a text is cut, since a part of one would not be found.
    let shown = |text: &str| String::from_iter(without_secrets(app, text).chars().take(LONGEST_FINDING));
    let (finding, log) = match attempt {
        Ok(finding) => (shown(&finding), None),
        Err(miss) => (shown(&miss.finding), Some(miss.log.iter().map(|line| shown(line)).collect())),
    };
    events.health(id, &Health::new(if log.is_none() { State::Ready } else { State::Failed }, &finding));
    let failure = log.map(|log| Failure { log, ..Failure::new(id, format!("{id} did not pass: {finding}")) });
    (CheckResult { name: id.name.clone(), passed: failure.is_none(), finding, time: Timestamp::now() }, failure)
}

/// A server may quote the address that it was asked for, in which only some of a secret's characters are encoded.
fn without_secrets(app: &Deployed, text: &str) -> String {
    let (redactor, scrubbed) = (&app.api.events.redactor, app.api.events.redactor.scrub(text));
    let decoded = percent_decode_str(&scrubbed).decode_utf8_lossy().into_owned();
    if redactor.finds(&decoded) { redactor.scrub(&decoded) } else { scrubbed }
}

async fn until_decided<F: Future<Output = Attempt>>(
    deadline: Instant,
    pause: Duration,
    waiting: impl Fn(&str),
    attempt: impl Fn() -> F,
) -> Attempt {
    let mut last = Miss::not_yet("there was no answer");
    let attempts = async {
        loop {
            match Box::pin(attempt()).await {
                Err(miss) if miss.may_pass => last = miss,
                decided => return decided,
            }
            waiting(&last.finding);
            sleep(pause).await;
        }
    };
    let result = timeout_at(deadline, attempts).await;
    result.unwrap_or_else(|_| Err(Miss { finding: format!("{} when its time was up", last.finding), ..last }))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn waiting_ends_with_a_verdict_or_fails_at_the_deadline() {
        let run = async |data_after: u32, verdict: fn() -> Attempt| {
            let (attempts, started) = (Cell::new(0), Instant::now());
            let attempt = || async {
                if attempts.replace(attempts.get() + 1) < data_after {
                    Err(Miss::not_yet("no data"))
                } else {
                    verdict()
                }
            };
            let result =
                until_decided(started + Duration::from_secs(12), Duration::from_secs(5), |_| {}, attempt).await;
            (result.map_err(|miss| miss.finding), started.elapsed().as_secs())
        };
        assert_eq!(run(2, || Ok("fine".into())).await, (Ok("fine".into()), 10));
        assert_eq!(run(1, || Err(Miss::failed("too high"))).await, (Err("too high".into()), 5));
        assert_eq!(run(3, || Ok("fine".into())).await, (Err("no data when its time was up".into()), 12));
    }
}
