//! The logs of all pods and containers of a target, as one stream.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::{self, FuturesUnordered};
use futures::{StreamExt as _, TryStreamExt as _};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::io::StreamReader;
use towline_render::Diagnostic;

use crate::cluster::{Api, Collection, PodQuery, WatchEvent, Watcher};
use crate::object::{Meta, Severity, health, kinds};
use crate::process::lines;
use crate::record::Deployed;
use crate::report::{Cause, Error, RequestError};

const CONCURRENT_READS: usize = 16;
const PAUSE_BEFORE_RESUMING: Duration = Duration::from_secs(1);
/// How long the last lines may take once there is nothing left to follow.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Which lines to read. The default is all that the containers' current runs have written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LogOptions {
    /// Go on until cancelled, with new pods and restarted containers too.
    pub follow: bool,
    /// Read each container's run before its last restart. It cannot be followed.
    pub previous: bool,
    /// Only lines that are no older than this.
    pub since: Option<Duration>,
    /// Only this many of each container's last lines.
    pub tail: Option<u64>,
    /// Only the container of this name.
    pub container: Option<String>,
    /// Leave the values of the app's secrets in the lines.
    pub show_secrets: bool,
}

/// One line of a container, with the values of the app's secrets hidden.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// When the node received it.
    pub time: Option<Timestamp>,
    /// Without its line end.
    pub text: String,
}

pub(crate) type OnLine<'a> = &'a (dyn Fn(LogLine) + Send + Sync);

pub(crate) async fn read_logs(
    app: &Deployed,
    targets: &[String],
    options: &LogOptions,
    on_line: OnLine<'_>,
) -> Result<(), Error> {
    let api = &app.api;
    let find = async {
        let workloads = app.workloads(targets).await?;
        let learn_secrets = async { if options.show_secrets { Ok(()) } else { app.read_revision().await.map(drop) } };
        let (mut queries, ()) = futures::try_join!(app.queries(&workloads), learn_secrets)?;
        let canaries = app.record.canary.iter().flat_map(|canary| &canary.progress.workloads);
        for one in Vec::from_iter(canaries.filter(|one| workloads.iter().any(|item| item.id == one.stable))) {
            let live = api.get(&Collection::of(&one.canary), &one.canary.name).await?;
            queries.extend(
                live.filter(|live| app.app.owns_as_canary(live)).and_then(|live| PodQuery::of(&one.canary, &live)),
            );
        }
        let pods = try_join_all(queries.iter().map(|query| query.list(api))).await?.concat();
        check_container(&pods, options)?;
        Ok((queries, pods))
    };
    let (queries, pods) = api.unless_cancelled(find).await?;
    let reader = Reader { api, options, on_line };
    if !options.follow || options.previous {
        return api.bounded("the logs", reader.read_all(&queries, &pods)).await;
    }
    if pods.is_empty() {
        api.events.warn("there are no pods yet; their logs will show once they start");
    }
    let follow = timeout_at(api.deadline.at(), reader.follow(&queries, std::future::pending()));
    match api.cancel.run_until_cancelled(follow).await {
        Some(Ok(Err(Error::Request(RequestError { cause: Cause::Deadline(None), .. }))) | Err(_)) | None => Ok(()),
        Some(Ok(result)) => result,
    }
}

fn check_container(pods: &[Value], options: &LogOptions) -> Result<(), Diagnostic> {
    let known: BTreeSet<_> =
        pods.iter().flat_map(kinds::containers).map(|container| container["name"].text()).collect();
    match options.container.as_deref().filter(|name| !known.is_empty() && !known.contains(name)) {
        Some(name) => Err(Diagnostic::new(format!("there is no container `{name}`"))
            .hint(format!("choose from: {}", Vec::from_iter(known).join(", ")))),
        None => Ok(()),
    }
}

/// One container of one pod.
#[derive(Clone)]
struct Container {
    pods: Collection,
    pod: String,
    container: String,
}

/// The run of a container whose log the node serves now.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ContainerRun {
    restarts: u64,
    is_running: bool,
}

/// The containers that have the log which the options ask for.
fn with_logs<'a>(pod: &'a Value, options: &'a LogOptions) -> impl Iterator<Item = (Container, ContainerRun)> + 'a {
    kinds::container_statuses(pod).filter_map(move |status| {
        let (container, state) = (status["name"].text(), &status["state"]);
        let run = ContainerRun { restarts: status["restartCount"].count(), is_running: state["running"].is_object() };
        let has_started = run.is_running || state["terminated"].is_object();
        let has_log = status["lastState"]["terminated"].is_object() || (has_started && !options.previous);
        let pods = Collection::pods(Some(pod.meta("namespace")));
        (has_log && options.container.as_deref().is_none_or(|wanted| wanted == container))
            .then(|| (Container { pods, pod: pod.name().into(), container: container.into() }, run))
    })
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub api: &'a Api,
    pub options: &'a LogOptions,
    pub on_line: OnLine<'a>,
}

impl Reader<'_> {
    async fn read_all(self, queries: &[PodQuery], pods: &[Value]) -> Result<(), Error> {
        let mut reads = Vec::new();
        for (source, _) in pods.iter().flat_map(|pod| with_logs(pod, self.options)) {
            reads.push(async move {
                let mut lines = Vec::new();
                let result = self.read(&source, false, None, self.options.tail, &mut |line| lines.push(line)).await;
                (lines, result)
            });
        }
        if reads.is_empty() {
            let mut problem = nothing_to_read(queries, pods, self.options);
            problem.details.iter_mut().for_each(|line| *line = self.api.events.redactor.scrub(line));
            return Err(Error::Unavailable(problem));
        }
        pods.iter().for_each(|pod| self.warn_if_stuck(pod));
        let (lines, results): (Vec<_>, Vec<_>) = stream::iter(reads).buffered(CONCURRENT_READS).unzip().await;
        let mut lines = lines.concat();
        lines.sort_by_key(|line| line.time);
        lines.into_iter().for_each(self.on_line);
        // A pod that has gone meanwhile is no fault, and one log that cannot be read must not hide the others.
        let mut errors = results.into_iter().filter_map(Result::err).filter(|error| !error.is_absent());
        let first = errors.next();
        errors.for_each(|error| self.api.events.warn(&error.to_string()));
        first.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Follows until `until` ends, and then reads what is left.
    pub async fn follow<T>(self, queries: &[PodQuery], until: impl Future<Output = T>) -> Result<T, Error> {
        let mut watches = Vec::new();
        for query in queries {
            let watcher = Watcher::new(self.api, query.collection.clone(), query.filter.clone());
            watches.push(Box::pin(stream::try_unfold(watcher, move |mut watcher| async move {
                watcher.next().await.map(|update| Some(((query, update), watcher)))
            })));
        }
        let (mut updates, mut until) = (stream::select_all(watches), std::pin::pin!(until));
        let mut runs: HashMap<(String, String), (&PodQuery, watch::Sender<ContainerRun>)> = HashMap::new();
        let mut followers = FuturesUnordered::new();
        let mut listed = HashSet::new();
        let mut ended = None;
        let mut remaining = queries.iter();
        loop {
            let (query, pods, is_complete) = match ended {
                // The watch may lag behind whatever has ended the wait.
                Some(_) => match remaining.next() {
                    Some(query) => {
                        (query, query.list(&self.api.with_deadline(DRAIN_TIMEOUT)).await.unwrap_or_default(), true)
                    }
                    None => break,
                },
                None => tokio::select! {
                    value = &mut until => {
                        ended = Some(value);
                        continue;
                    }
                    Some(result) = followers.next() => {
                        result?;
                        continue;
                    }
                    Some(update) = updates.next() => match update? {
                        (query, WatchEvent::Listed { objects, .. }) => {
                            (query, objects.iter().map(|pod| pod.parse(&query.collection.resource)).collect(), true)
                        }
                        (query, WatchEvent::Changed(pod)) => (query, vec![pod], false),
                        (_, WatchEvent::Deleted(pod)) => {
                            runs.retain(|(uid, _), _| uid != pod.uid());
                            continue;
                        }
                    },
                },
            };
            if is_complete {
                runs.retain(|(uid, _), (of, _)| of.parent != query.parent || pods.iter().any(|pod| pod.uid() == uid));
            }
            // `tail` limits only the pods of the first list. Later ones are read from their start.
            let tail = self.options.tail.filter(|_| listed.insert(&query.parent));
            for pod in pods.iter().filter(|pod| query.includes(pod)) {
                self.warn_if_stuck(pod);
                for (source, run) in with_logs(pod, self.options) {
                    let (_, sender) = runs.entry((pod.uid().into(), source.container.clone())).or_insert_with(|| {
                        let (sender, receiver) = watch::channel(run);
                        followers.push(self.follow_one(source, receiver, tail));
                        (query, sender)
                    });
                    sender.send_replace(run);
                }
            }
        }
        drop(runs);
        let _ = timeout(DRAIN_TIMEOUT, followers.count()).await;
        ended.ok_or(Error::Cancelled)
    }

    /// Reads each run of a container, and resumes where a connection breaks. It ends when `run` is closed.
    async fn follow_one(
        self,
        source: Container,
        mut run: watch::Receiver<ContainerRun>,
        tail: Option<u64>,
    ) -> Result<(), RequestError> {
        let (first, mut done, mut latest) = (*run.borrow(), None, None);
        loop {
            let Ok(now) = run.wait_for(|now| now.is_running || done != Some(*now)).await.map(|now| *now) else {
                return Ok(());
            };
            let (after, is_last) = (latest, run.has_changed().is_err());
            let tail = tail.filter(|_| after.is_none() && now.restarts == first.restarts);
            let mut pass_on = |line: LogLine| {
                latest = latest.max(line.time);
                (self.on_line)(line);
            };
            match self.read(&source, !is_last, after, tail, &mut pass_on).await {
                Err(error) if error.is_forbidden() => return Err(error),
                // Gone, between two runs, or cut off: the next iteration tells which.
                Err(error) if matches!(error.code(), None | Some(400 | 404)) => tracing::debug!("{error}"),
                Err(error) => self.api.events.warn(&error.to_string()),
                Ok(()) => {}
            }
            if is_last {
                return Ok(());
            }
            done = Some(now);
            if now.is_running {
                tokio::select! {
                    () = sleep(PAUSE_BEFORE_RESUMING) => {}
                    _ = run.wait_for(|next| *next != now) => {}
                }
            }
        }
    }

    async fn read(
        self,
        Container { pods, pod, container }: &Container,
        follow: bool,
        after: Option<Timestamp>,
        tail: Option<u64>,
        on_line: &mut (dyn FnMut(LogLine) + Send),
    ) -> Result<(), RequestError> {
        let since_time = after.map(|after| format!("{after:.0}"));
        let since = self.options.since.filter(|_| after.is_none()).map(|since| since.as_secs().max(1).to_string());
        let tail = tail.map(|tail| tail.to_string());
        let parameters = [
            ("container", Some(container.as_str())),
            ("timestamps", Some("true")),
            ("follow", follow.then_some("true")),
            ("previous", self.options.previous.then_some("true")),
            ("sinceTime", since_time.as_deref()),
            ("sinceSeconds", since.as_deref()),
            ("tailLines", tail.as_deref()),
        ];
        let body = self.api.log_stream((pods, pod), &parameters).await?;
        let mut lines = std::pin::pin!(lines(StreamReader::new(body)));
        let broken = |error: std::io::Error| RequestError {
            request: format!("read the log of pod {pod}"),
            cause: Cause::Network(error.to_string()),
        };
        let mut time = None;
        while let Some(line) = lines.try_next().await.map_err(broken)? {
            let text = match line.split_once(' ').and_then(|(stamp, text)| Some((stamp.parse().ok()?, text))) {
                Some((stamp, text)) => {
                    time = Some(stamp);
                    text
                }
                None => &line,
            };
            // `sinceTime` has whole seconds, so a resumed log repeats lines.
            if after.is_none() || time > after {
                let text = if self.options.show_secrets { text.into() } else { self.api.events.redactor.scrub(text) };
                on_line(LogLine { pod: pod.clone(), container: container.clone(), time, text });
            }
        }
        Ok(())
    }

    /// Without this, nothing would say why its log is empty.
    fn warn_if_stuck(self, pod: &Value) {
        let is_stuck =
            |trouble: &health::Trouble| matches!(trouble.severity, Severity::Broken | Severity::Unschedulable);
        if let Some(trouble) = health::trouble(pod).filter(is_stuck) {
            self.api.events.warn(&format!("pod {} cannot start: {}", pod.name(), trouble.detail));
        }
    }
}

fn nothing_to_read(queries: &[PodQuery], pods: &[Value], options: &LogOptions) -> Diagnostic {
    let of = queries.iter().map(|query| query.parent.to_string()).collect::<Vec<_>>().join(", ");
    let mut problem = match (pods.is_empty(), options.previous) {
        (true, _) => Diagnostic::new(format!("there are no pods of {of}")).hint("--follow waits for them"),
        (_, true) => Diagnostic::new(format!("no container of {of} has restarted")).hint("leave --previous out"),
        _ => Diagnostic::new(format!("no container of {of} has started")).hint("--follow waits for them"),
    };
    let states = pods.iter().filter_map(|pod| Some(format!("pod {}: {}", pod.name(), health::trouble(pod)?.detail)));
    problem.details = states.collect();
    problem
}
