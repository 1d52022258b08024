//! A steady stream of requests, and what came of each.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::harness::RUNTIME;

const INTERVAL: Duration = Duration::from_millis(10);
const REQUEST_LIMIT: Duration = Duration::from_secs(10);

type Client = hyper_util::client::legacy::Client<HttpConnector, Empty<Bytes>>;

#[derive(Clone, Debug)]
pub struct Answer {
    pub sent: Timestamp,
    /// `None` if no whole response came.
    pub status: Option<u16>,
    /// A pod's version, the gateway's own words, or why there was no response.
    pub text: String,
}

impl Answer {
    pub fn is_good(&self) -> bool {
        self.status == Some(200)
    }
}

/// Sends until it is dropped. No request waits for an earlier one, and none is tried again.
pub struct Load {
    /// In the order of sending, with `None` for those under way.
    answers: watch::Receiver<Vec<Option<Answer>>>,
    task: AbortHandle,
}

impl Load {
    pub fn start(gateway: SocketAddr) -> Self {
        let (writer, answers) = watch::channel(Vec::new());
        let task = RUNTIME.spawn(async move {
            let (client, writer) = (client(), Arc::new(writer));
            let (mut ticks, mut requests) = (interval(INTERVAL), JoinSet::new());
            // A burst after a stall would make it worse.
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            for index in 0.. {
                ticks.tick().await;
                writer.send_modify(|answers| answers.push(None));
                let (client, writer) = (client.clone(), writer.clone());
                requests.spawn(async move {
                    let answer = ask(&client, gateway).await;
                    writer.send_modify(|answers| answers[index] = Some(answer));
                });
                while requests.try_join_next().is_some() {}
            }
        });
        Self { answers, task: task.abort_handle() }
    }

    /// Waits for the answers to the next `count` requests.
    pub fn next(&self, count: usize) -> Answers {
        let sent = self.answers.borrow().len();
        self.between(sent, sent + count)
    }

    /// Waits for the answers to all requests so far.
    pub fn all(&self) -> Answers {
        let sent = self.answers.borrow().len();
        self.between(0, sent)
    }

    fn between(&self, start: usize, end: usize) -> Answers {
        let mut answers = self.answers.clone();
        let complete = answers.wait_for(|all| all.get(start..end).is_some_and(|part| part.iter().all(Option::is_some)));
        let all = RUNTIME.block_on(complete).expect("the load ended");
        Answers(all[start..end].iter().flatten().cloned().collect())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Answers(pub Vec<Answer>);

impl Answers {
    /// In percent.
    pub fn share_of(&self, version: &str) -> f64 {
        100.0 * self.0.iter().filter(|answer| answer.text == version).count() as f64 / self.0.len() as f64
    }

    #[track_caller]
    pub fn are_all_good(&self) -> &Self {
        assert!(self.0.iter().all(Answer::is_good), "requests failed: {self}");
        self
    }

    #[track_caller]
    pub fn are_all_from(&self, version: &str) -> &Self {
        assert!(self.0.iter().all(|answer| answer.text == version), "expected only version {version}: {self}");
        self
    }
}

/// Each kind of answer with its count and times, to hold against the gateway's log.
impl fmt::Display for Answers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for answer in &self.0 {
            kinds.entry((answer.status, &answer.text)).or_default().push(answer.sent);
        }
        write!(f, "{} requests", self.0.len())?;
        for ((status, text), times) in kinds {
            let status = status.map_or("no response".into(), |status| status.to_string());
            write!(
                f,
                "\n  {} × {status} {text:?}, from {:.2} to {:.2}",
                times.len(),
                times[0],
                times[times.len() - 1]
            )?;
        }
        Ok(())
    }
}

pub fn ask_once(gateway: SocketAddr) -> Answer {
    RUNTIME.block_on(async { ask(&client(), gateway).await })
}

fn client() -> Client {
    hyper_util::client::legacy::Client::builder(TokioExecutor::new()).retry_canceled_requests(false).build_http()
}

async fn ask(client: &Client, gateway: SocketAddr) -> Answer {
    let sent = Timestamp::now();
    let exchange = async {
        let (head, body) = client.get(format!("http://{gateway}/").parse()?).await?.into_parts();
        let text = String::from_utf8_lossy(&body.collect().await?.to_bytes()).trim().to_owned();
        Ok::<_, Box<dyn std::error::Error + Send + Sync>>((Some(head.status.as_u16()), text))
    };
    let outcome = timeout(REQUEST_LIMIT, exchange).await.unwrap_or_else(|late| Err(late.into()));
    let (status, text) = outcome.unwrap_or_else(|error| (None, format!("{error:?}")));
    Answer { sent, status, text }
}
