//! Sends one request until it is answered for good or the deadline passes.

use std::sync::atomic::Ordering;
use std::time::Duration;

use backon::{BackoffBuilder as _, ExponentialBuilder};
use bytes::Bytes;
use futures::FutureExt as _;
use http::{Method, Response, header};
use http_body_util::BodyExt as _;
use kube::client::Body;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::client::{Lane, cause_of};
use super::run::Api;
use crate::report::{Cause, Event, Refusal, RequestError, Result};

/// How long silence may last before a request is sent again. It doubles each time, since a webhook may take 30 s.
const FIRST_TIMEOUT: Duration = Duration::from_secs(8);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(64);
/// How long an error is retried that shows no sign of passing.
const LONGEST_UNEXPLAINED: Duration = Duration::from_secs(10);
const ATTEMPTS_AT_FIRST_CONTACT: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    /// A read that is given up after a few attempts, since the run can do without it.
    Optional,
    DryRun,
    /// An optional dry run of something that is not the app's own.
    Trial,
    Write,
}

impl Effect {
    fn is_optional(self) -> bool {
        matches!(self, Self::Optional | Self::Trial)
    }
}

pub(super) struct Call {
    /// For messages, such as `apply Deployment/web`.
    pub what: String,
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub body: Option<(&'static str, Bytes)>,
    pub effect: Effect,
    pub lane: Lane,
}

impl Call {
    pub fn get(what: String, path: String) -> Self {
        let (accept, lane) = ("application/json", Lane::Multiplexed);
        Self { what, method: Method::GET, path, accept, body: None, effect: Effect::Read, lane }
    }

    pub fn error(&self, cause: Cause) -> RequestError {
        RequestError { request: self.what.clone(), cause }
    }
}

/// One failed attempt.
struct Fault {
    cause: Cause,
    retry_after: Option<Duration>,
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { cause, retry_after: None }
    }
}

impl Api {
    pub(super) async fn json<T: serde::de::DeserializeOwned>(&self, call: &Call) -> Result<T> {
        let bytes = self.bytes(call).await?;
        // The parser's message may quote the reply, so only its kind of fault is kept.
        serde_json::from_slice(&bytes).map_err(|error| call.error(Cause::Malformed(format!("{:?}", error.classify()))))
    }

    pub(super) async fn bytes(&self, call: &Call) -> Result<Vec<u8>> {
        self.retry(call, |response, limit| read_body(response.into_body(), limit)).await
    }

    /// Returns as soon as the reply begins.
    pub(super) async fn stream(&self, call: &Call) -> Result<Body> {
        self.retry(call, |response, _| std::future::ready(Ok(response.into_body()))).await
    }

    async fn retry<T, F>(&self, call: &Call, read: impl Fn(Response<Body>, Duration) -> F) -> Result<T>
    where
        F: Future<Output = std::result::Result<T, Cause>>,
    {
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(3))
            .with_jitter()
            .without_max_times()
            .build();
        // Once one attempt is answered, the preconditions of the others no longer hold.
        let (mut limit, answered) = (FIRST_TIMEOUT, CancellationToken::new());
        let (mut attempt, mut unauthorized, mut last_fault) = (0, 0, None);
        let mut unexplained_since = None;
        loop {
            attempt += 1;
            let once = async {
                let _permit = if self.urgent { None } else { self.cluster.0.throttle.admit().await };
                let lane = match call.lane {
                    Lane::Multiplexed if !self.needs_own_connection => self.cluster.shared_lane(limit > FIRST_TIMEOUT),
                    _ => Lane::Dedicated,
                };
                let response = self.send_once(call, lane, limit, &answered).await?;
                read(response, limit).await.map_err(Fault::from)
            };
            let started = Instant::now();
            let Fault { cause, retry_after } = match timeout_at(self.deadline.at(), once).await {
                Ok(Ok(reply)) => {
                    answered.cancel();
                    return Ok(reply);
                }
                Ok(Err(fault)) => fault,
                Err(_) => return Err(call.error(Cause::Deadline(last_fault))),
            };
            let is_first_contact = !self.cluster.0.has_answered.load(Ordering::Relaxed);
            let timed_out = started.elapsed() >= limit;
            let is_unexplained = matches!(&cause, Cause::Refused(refusal) if !refusal.is_outage());
            unexplained_since = is_unexplained.then(|| unexplained_since.unwrap_or_else(Instant::now));
            let again = match &cause {
                _ if unexplained_since.is_some_and(|since| since.elapsed() >= LONGEST_UNEXPLAINED) => false,
                Cause::Network(_) if is_first_contact => {
                    attempt < if timed_out { 2 } else { ATTEMPTS_AT_FIRST_CONTACT }
                }
                Cause::Network(_) => true,
                Cause::Refused(refusal) if refusal.code == 401 => {
                    unauthorized += 1;
                    unauthorized == 1
                }
                // A plan goes on without that check; the run may well be what mends the webhook.
                Cause::Refused(refusal) if refusal.is_unreachable_webhook() => call.effect == Effect::Write,
                Cause::Refused(refusal) if refusal.is_race_for_quota() => !call.path.contains("resourcequotas/"),
                Cause::Refused(refusal) => refusal.may_pass(),
                _ => false,
            };
            if !again || (call.effect.is_optional() && attempt >= 3) {
                answered.cancel();
                return Err(call.error(cause));
            }
            if timed_out {
                limit = LONGEST_TIMEOUT.min(limit * 2);
            }
            let delay = delays.next().unwrap_or_default() + retry_after.unwrap_or_default();
            last_fault = Some(cause.to_string());
            if !is_first_contact && !call.effect.is_optional() {
                let (request, cause) = (call.what.clone(), cause.to_string());
                self.events.emit(|about| Event::Retrying { about, request, cause, attempt });
            }
            if timeout_at(self.deadline.at(), sleep(delay)).await.is_err() {
                return Err(call.error(Cause::Deadline(last_fault)));
            }
        }
    }

    async fn send_once(
        &self,
        call: &Call,
        lane: Lane,
        limit: Duration,
        answered: &CancellationToken,
    ) -> std::result::Result<Response<Body>, Fault> {
        let shared = &self.cluster.0;
        let (client, generation) = self.cluster.client(lane).await.map_err(Cause::Credentials)?;
        let mut request = http::Request::builder()
            .method(call.method.clone())
            .uri(&call.path)
            .header(header::ACCEPT, call.accept)
            .header(header::USER_AGENT, concat!("towline/", env!("CARGO_PKG_VERSION")));
        let mut body = Body::empty();
        if let Some((content_type, bytes)) = &call.body {
            request = request.header(header::CONTENT_TYPE, *content_type);
            body = bytes.clone().into();
        }
        let request = request.body(body).map_err(|error| Cause::Malformed(error.to_string()))?;
        let send = async move { client.send(request).await };
        let reply = match self.gate.as_ref().filter(|_| call.effect == Effect::Write) {
            Some(gate) => {
                gate.pass().await?;
                let task = gate.in_flight.spawn(answered.clone().run_until_cancelled_owned(send));
                task.map(|reply| reply.ok().flatten()).left_future()
            }
            None => send.map(Some).right_future(),
        };
        let started = Instant::now();
        let response = match timeout(limit, reply).await {
            Ok(Some(Ok(response))) => response,
            Ok(Some(Err(error))) => Err(cause_of(&error))?,
            Ok(None) | Err(_) => Err(silence(limit))?,
        };
        let code = response.status().as_u16();
        tracing::debug!("{} {} {code} in {:.0?}", call.method, call.path, started.elapsed());
        shared.has_answered.store(true, Ordering::Relaxed);
        let date = response.headers().get(header::DATE);
        if let Some(date) = date.and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()) {
            shared.server_time.store(date.as_second(), Ordering::Relaxed);
        }
        for warning in response.headers().get_all(header::WARNING).iter().filter(|_| call.effect != Effect::Trial) {
            self.events.warn(&warning_text(&String::from_utf8_lossy(warning.as_bytes())));
        }
        match code {
            200..=299 => {
                shared.throttle.on_success();
                return Ok(response);
            }
            401 => self.cluster.forget_credentials(generation).await,
            429 => shared.throttle.on_throttled(),
            _ => {}
        }
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let status: Value = serde_json::from_slice(&read_body(response.into_body(), limit).await?).unwrap_or_default();
        let refusal = Refusal::parse(code, &status, |text| self.events.redactor.scrub(text));
        let retry_after = seconds.map(|seconds: u32| Duration::from_secs(seconds.into()));
        Err(Fault { cause: Cause::Refused(Box::new(refusal)), retry_after })
    }
}

async fn read_body(mut body: Body, limit: Duration) -> std::result::Result<Vec<u8>, Cause> {
    let mut bytes = Vec::new();
    while let Some(frame) = timeout(limit, body.frame()).await.map_err(|_| silence(limit))? {
        let frame = frame.map_err(|error| cause_of(&error))?;
        bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
    }
    Ok(bytes)
}

fn silence(limit: Duration) -> Cause {
    Cause::Network(format!("no answer for {} s", limit.as_secs()))
}

/// The text of a header such as `299 - "v1 Endpoints is deprecated"`.
fn warning_text(header: &str) -> String {
    let quoted = header.find('"').map_or(header, |start| &header[start..]);
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.trim_matches('"').to_owned())
}
