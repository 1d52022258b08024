//! From the keys of checks to checks, with every name in them held against the app's objects.

use std::collections::{BTreeMap, BTreeSet};

use super::targets::members;
use crate::check::{Address, CHECK_PODS, Check, HttpTest, MetricTest, Server, Test};
use crate::description::decode::At;
use crate::description::keys::{self, Description};
use crate::description::scalars::missing;
use crate::problems::{Problems, suggest};
use crate::{Command, Diagnostic, Entry, Role, Stack};

pub(super) const LASTING: [&str; 7] =
    ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Rollout", "Pod"];

/// Also marks the Jobs that checks run.
pub(super) fn read(
    description: &Description,
    entries: &mut [Entry],
    stacks: &BTreeMap<String, Stack>,
    problems: &mut Problems,
) -> Vec<Check> {
    for name in description.verify.iter().filter(|name| !description.checks.contains_key(&name.value)) {
        let error = name.mark.error(format!("there is no check `{}`", name.value));
        problems.error(error.hint(suggest(name, description.checks.keys())));
    }
    let position = |name: &String| description.verify.iter().position(|listed| listed.value == *name);
    let (app, mut checks) = (Objects { entries, stacks }, Vec::new());
    for (name, keys) in description.checks.iter().filter(|(_, keys)| keys.is_valid && keys.enabled != Some(false)) {
        let check = app.check(name, keys, position(name).is_some());
        checks.extend(
            problems.take(check.map_err(|error| if error.place.is_some() { error } else { keys.mark.locate(error) })),
        );
    }
    checks.sort_by_key(|check| position(&check.name).unwrap_or(usize::MAX));
    for entry in entries.iter_mut().filter(|entry| is_job(entry)) {
        entry.policy.is_check = checks.iter().any(|check| check.test == Test::Job(entry.object.name().into()));
    }
    checks
}

/// A Job that a delivery does not run would hold nothing back.
pub(super) fn refuse_needs(entries: &[Entry], commands: &[Command], problems: &mut Problems) {
    for job in entries.iter().filter(|entry| entry.policy.is_check) {
        let of_entries = entries.iter().map(|entry| (&entry.needs, &entry.origin.place));
        let mut all = of_entries.chain(commands.iter().map(|command| (&command.needs, &command.place)));
        if let Some((_, place)) = all.find(|(needs, _)| needs.iter().any(|need| is_named(job, need))) {
            let error = Diagnostic::new(format!("this needs {}, which runs only as a check", job.object.id()));
            problems.error(error.at(place.clone()).hint("remove the need, or give the check a Job of its own"));
        }
    }
}

fn is_job(entry: &Entry) -> bool {
    entry.object.id().group_kind() == ("batch", "Job") && entry.policy.role == Role::Own && entry.policy.hook.is_none()
}

fn is_named(entry: &Entry, name: &str) -> bool {
    match name.split_once('/') {
        Some((kind, name)) => kind.eq_ignore_ascii_case(entry.object.kind()) && name == entry.object.name(),
        None => entry.origin.name.as_deref() == Some(name),
    }
}

pub(super) struct Objects<'a> {
    pub entries: &'a [Entry],
    pub stacks: &'a BTreeMap<String, Stack>,
}

impl Objects<'_> {
    /// The objects of these kinds that a target stands for. An object's own name serves too.
    pub fn find(&self, target: &At<String>, kinds: &[&str], what: &str) -> Result<Vec<&Entry>, Diagnostic> {
        let names: BTreeSet<_> = members(self.stacks, target).into_iter().chain([target.as_str()]).collect();
        let fitting = self.entries.iter().filter(|one| kinds.contains(&one.object.kind()) && one.policy.hook.is_none());
        let mut found = Vec::from_iter(fitting.clone().filter(|entry| entry.object.name() == target.value));
        if found.is_empty() {
            found.extend(fitting.clone().filter(|entry| names.iter().any(|name| is_named(entry, name))));
        }
        let error = || target.mark.error(format!("the app has no {what} `{}`", target.value));
        let choices = || suggest(target, fitting.map(|entry| entry.object.name()));
        if found.is_empty() { Err(error().hint(choices())) } else { Ok(found) }
    }

    fn find_one(&self, target: &At<String>, kinds: &[&str], what: &str) -> Result<&Entry, Diagnostic> {
        match self.find(target, kinds, what)?[..] {
            [entry] => Ok(entry),
            _ => Err(target
                .mark
                .error(format!("`{}` names several objects", target.value))
                .hint("name one as Kind/name")),
        }
    }

    fn check(&self, name: &str, keys: &At<keys::ReleaseCheck>, verifies: bool) -> Result<Check, Diagnostic> {
        if keys.run.is_empty() && keys.r#in.is_some() {
            return Err(Diagnostic::new("`in` goes with `run`").hint("to name the pods that it is about, use `judges`"));
        } else if keys.r#in.is_none() && keys.container.is_some() {
            return Err(Diagnostic::new("`container` goes with `in`").hint("name the workload"));
        }
        let (test, timeout) = match (&keys.http, &keys.run[..], &keys.job, &keys.prometheus) {
            (Some(http), [], None, None) => (Test::Http(self.http(http)?), Some(30)),
            (None, [_, ..], None, None) => (Test::Run(self.command(name, keys)?), None),
            (None, [], Some(job), None) => (Test::Job(self.job(job)?), None),
            (None, [], None, Some(metric)) => (Test::Prometheus(self.metric(metric)?), Some(120)),
            _ => {
                let error = Diagnostic::new(format!(
                    "the check `{name}` must have exactly one of `http`, `run`, `job` and `prometheus`"
                ));
                return Err(error.hint("give each test a check of its own"));
            }
        };
        if keys.http.is_some() && !keys.judges.is_empty() {
            return Err(Diagnostic::new("`judges` means nothing to an `http` check").hint("name its pods with `to`"));
        }
        let mut judges = Vec::new();
        for target in keys.judges.iter().chain(keys.r#in.iter().filter(|_| keys.judges.is_empty())) {
            judges.extend(self.find(target, &LASTING, "workload")?.iter().map(|entry| entry.object.id().to_string()));
        }
        let timeout_seconds = keys.timeout.as_deref().copied().or(timeout);
        Ok(Check { name: name.into(), test, verifies, judges, timeout_seconds, place: Some(keys.mark.place()) })
    }

    fn command(&self, name: &str, keys: &At<keys::ReleaseCheck>) -> Result<Command, Diagnostic> {
        let workload = keys.r#in.as_ref().map(|target| self.find_one(target, &LASTING, "workload")).transpose()?;
        let folder = Some(keys.mark.folder()).filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".into());
        Ok(Command {
            name: name.into(),
            folder: workload.is_none().then(|| folder.display().to_string()),
            workload: workload.map(|entry| entry.object.id().to_string()),
            container: keys.container.as_deref().cloned(),
            run: keys.run.clone(),
            place: Some(keys.mark.place()),
            ..Command::default()
        })
    }

    fn job(&self, target: &At<String>) -> Result<String, Diagnostic> {
        let job = self.find_one(target, &["Job"], "Job")?;
        if job.object.json()["spec"]["completions"].as_f64() == Some(0.0) {
            let message = format!("{} has `completions: 0`, so it would pass without running a pod", job.object.id());
            return Err(target.mark.error(message).hint("give it at least 1, or give the check `enabled: false`"));
        }
        let namesakes = self.entries.iter().filter(|entry| is_job(entry) && entry.object.name() == job.object.name());
        let error = || target.mark.error(format!("{} is not the app's only Job of that name", job.object.id()));
        if is_job(job) && namesakes.count() == 1 {
            Ok(job.object.name().into())
        } else {
            Err(error().hint("give the check a Job of its own"))
        }
    }

    fn http(&self, keys: &At<keys::HttpCheck>) -> Result<HttpTest, Diagnostic> {
        let status = keys.status.as_ref().map(|status| {
            let known = u16::try_from(status.value).ok().filter(|status| (200..600).contains(status));
            known.ok_or_else(|| status.mark.error("this is no status of an answer").hint("write one from 200 to 599"))
        });
        let contains = keys.contains.as_ref().map(not_blank).transpose()?;
        contains.iter().try_for_each(|text| without_pods(text))?;
        Ok(HttpTest { server: self.server(&keys.server, true)?, status: status.transpose()?, contains })
    }

    fn metric(&self, keys: &At<keys::PrometheusCheck>) -> Result<MetricTest, Diagnostic> {
        let query = |query: &Option<At<String>>| not_blank(query.as_ref().ok_or_else(|| missing("query", "sum(up)"))?);
        let (min, max) = (keys.min.as_deref().copied(), keys.max.as_deref().copied());
        if min.or(max).is_none() || min.zip(max).is_some_and(|(min, max)| min > max) {
            return Err(keys
                .mark
                .error("the query has no bounds that a value could be within")
                .hint("give it `min`, `max` or both"));
        }
        let sample = keys.sample.as_ref().map(|sample| {
            Ok::<_, Diagnostic>((query(&sample.query)?, **sample.min.as_ref().ok_or_else(|| missing("min", "100"))?))
        });
        Ok(MetricTest {
            server: self.server(&keys.server, false)?,
            query: query(&keys.query)?,
            min,
            max,
            sample: sample.transpose()?,
        })
    }

    /// With `is_own`, a name without a namespace must be the app's.
    fn server(&self, keys: &keys::Server, is_own: bool) -> Result<Server, Diagnostic> {
        let (namespace, port) = (keys.namespace.as_deref().cloned(), keys.port.clone());
        let address = match (&keys.to, &keys.url) {
            (None, Some(url)) if namespace.is_none() && port.is_none() => Address::Url(not_blank(url)?),
            (Some(to), None) => match (self.find_one(to, &["Service"], "Service"), &namespace) {
                (Ok(service), None) => Address::Service {
                    name: service.object.name().into(),
                    namespace: service.object.id().namespace,
                    port,
                },
                (_, None) if is_own || self.find(to, &LASTING, "").is_ok() => {
                    let target = self.find_one(to, &LASTING, "Service or workload")?.object.id().to_string();
                    Address::Workload { target, port }
                }
                _ => Address::Service { name: not_blank(to)?.trim_start_matches("Service/").into(), namespace, port },
            },
            _ => {
                let error = Diagnostic::new("a check needs either `to` or `url`");
                return Err(error.hint("`namespace` and `port` go with `to`"));
            }
        };
        let (path, mut headers) = (keys.path.as_deref().cloned().unwrap_or_default(), BTreeMap::new());
        for (name, value) in &keys.headers {
            headers.insert(name.clone(), not_blank(value)?);
        }
        headers.values().chain(keys.url.as_deref()).chain([&path]).try_for_each(|text| without_pods(text))?;
        Ok(Server { address, path, headers })
    }
}

/// An input that has come out empty would make a check pass, or ask for something else.
fn not_blank(text: &At<String>) -> Result<String, Diagnostic> {
    let error = || text.mark.error("this value is empty").hint("give it one, or remove the key");
    if text.trim().is_empty() { Err(error()) } else { Ok(text.value.clone()) }
}

fn without_pods(text: &str) -> Result<(), Diagnostic> {
    let error = || Diagnostic::new(format!("`{CHECK_PODS}` is only for queries and for the arguments of `run`"));
    if text.contains(CHECK_PODS) { Err(error().hint("remove it here")) } else { Ok(()) }
}
