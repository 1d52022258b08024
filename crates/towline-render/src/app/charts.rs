//! The charts that a description lists: what is asked of `helm`, and the objects that come back.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::resolved::Resolved;
use crate::budget::{self, Cost};
use crate::description::decode::At;
use crate::description::existing::FactLookup;
use crate::description::keys::{Chart, Description};
use crate::generate::Draft;
use crate::problems::Problems;
use crate::secrecy::Probe;
use crate::yaml::{Mark, Node, Source};
use crate::{ChartRequest, ChartSource, Diagnostic, Error, Hook, Need, Secret, manifest};

const LONGEST_RELEASE: usize = 53;

pub(super) fn drafts(
    description: &Description,
    (home, lock): (&str, &Path),
    lookup: &mut FactLookup,
    probe: Option<Probe>,
    problems: &mut Problems,
) -> Vec<Draft> {
    // Values with a reference that has failed, or still waits for the cluster, must not reach `helm`.
    let is_resolved = problems.errors.is_empty();
    let (mut drafts, mut releases, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for (name, keys) in description.charts.iter().filter(|(_, keys)| keys.is_valid && keys.enabled != Some(false)) {
        let Some((request, decrypted)) = problems.take(request(name, keys, (home, lock), &mut warnings)) else {
            continue;
        };
        problems.warnings.append(&mut warnings);
        if releases.contains(&(request.release.clone(), request.namespace.clone())) {
            let message = format!("two charts are release `{}` in namespace {}", request.release, request.namespace);
            problems.error(keys.mark.error(message).hint("give one of them another `release`"));
        }
        releases.push((request.release.clone(), request.namespace.clone()));
        let Some(output) = lookup.facts.charts.get(name) else {
            if is_resolved {
                problems
                    .error(keys.mark.locate(Diagnostic::without_cluster(&format!("the objects of chart `{name}`"))));
                lookup.needs.push(Need::Chart(request.into()));
            }
            continue;
        };
        problems.warnings.extend(output.warnings.iter().cloned());
        let needs: Cost = keys.needs.iter().map(|need| Cost::text(need)).sum();
        if budget::spend(output.objects.iter().map(|object| Cost::of(object) + needs).sum(), &keys.mark).is_err() {
            break;
        }
        let objects =
            output.secrets.objects.as_ref().filter(|_| probe == Some(Probe::Texts)).unwrap_or(&output.objects);
        let mark_of = |index: usize| {
            let template = output.templates.get(index).and_then(Option::as_deref);
            template.map_or_else(|| keys.mark.clone(), |template| keys.mark.in_unread_file(template))
        };
        let documents = objects.iter().enumerate().filter_map(|(index, object)| document(object, &mark_of(index)));
        // A wrong value that switches everything off must not prune what the chart had made.
        if output.objects.is_empty() {
            let error = keys.mark.error(format!("chart `{name}` renders no objects"));
            problems.error(error.hint("check its values, or set `enabled: false` if that is meant"));
        }
        for mut manifest in documents.flat_map(|document| manifest::from_documents(&[document], problems)) {
            if manifest.object.namespace().is_none() && request.namespace != home {
                manifest.object.set_namespace(Some(&request.namespace));
            }
            drafts.push(Draft {
                generated: false,
                needs: keys.needs.0.clone(),
                release: Some(output.release.clone()),
                decrypted: Arc::default(),
                secret_values: decrypted.clone(),
                ..Draft::new(manifest.object.into_json(), Some(name), &manifest.mark)
            });
        }
    }
    drafts
}

/// `None` for a document that Helm would skip.
fn document(object: &Value, mark: &Mark) -> Option<Node> {
    if object.as_object().is_some_and(serde_json::Map::is_empty) {
        return None;
    }
    let mut object = object.clone();
    if Hook::of(&object).is_some()
        && let (None, Some(stem)) = (object["metadata"].get("name"), object["metadata"]["generateName"].as_str())
    {
        let metadata = json!({"metadata": {"name": format!("{stem}hook"), "generateName": null}});
        json_patch::merge(&mut object, &metadata);
    }
    Some(Node::from_json(&object, mark))
}

/// What the description asks of `helm`, whether it has been answered or not.
pub(super) fn requests(description: &Description, place: (&str, &Path)) -> Vec<ChartRequest> {
    let charts = description.charts.iter().filter(|(_, keys)| keys.is_valid && keys.enabled != Some(false));
    charts.filter_map(|(name, keys)| Some(request(name, keys, place, &mut Vec::new()).ok()?.0)).collect()
}

/// The values of a chart with stand-ins. `other` has those of the inputs, and may no longer be a valid description.
pub(super) fn values_under(name: &str, real: &Resolved, other: &Resolved, probe: Option<Probe>) -> Value {
    let written = ["charts", name, "values"].into_iter().try_fold(&other.tree, Node::get);
    let written = written.map_or_else(|| json!({}), Node::to_json);
    let values = real.description.charts.get(name).and_then(|keys| values(keys, written, probe, &mut Vec::new()).ok());
    values.map(|(values, _)| values).unwrap_or_default()
}

/// The values files with the `written` values on top, and those of them that were encrypted.
fn values(
    keys: &At<Chart>,
    mut written: Value,
    probe: Option<Probe>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(Value, BTreeSet<String>), Error> {
    let replace = |values: &mut Value, decrypted: &BTreeSet<String>| {
        probe.inspect(|probe| probe.replace(values, &|text| decrypted.contains(text)));
    };
    let (mut values, mut decrypted) = (json!({}), keys.mark.source.decrypted().as_ref().clone());
    replace(&mut written, &decrypted);
    for file in keys.values_files.iter() {
        let mut of_file = BTreeSet::new();
        let source = Source::open(&file.mark.folder().join(&file.value)).map_err(Error::from);
        let read = source.and_then(|source| read_values(&source, &mut of_file, warnings));
        let located = |error: Error| error.diagnostics.into_iter().map(|one| file.mark.locate(one)).collect::<Vec<_>>();
        let mut read = read.map_err(located)?;
        replace(&mut read, &of_file);
        overlay(&mut values, read);
        decrypted.extend(of_file);
    }
    overlay(&mut values, written);
    Ok((values, decrypted))
}

/// Also returns the values that were encrypted.
fn request(
    name: &str,
    keys: &At<Chart>,
    (home, lock): (&str, &Path),
    warnings: &mut Vec<Diagnostic>,
) -> Result<(ChartRequest, Arc<BTreeSet<String>>), Error> {
    let release = keys.release.as_deref().map_or(name, String::as_str);
    if release.len() > LONGEST_RELEASE || crate::names::subdomain("release", release).is_err() {
        let error = keys.mark.error(format!("`{}` cannot name a release", release.escape_debug()));
        return Err(error
            .hint("set `release` to at most 53 lower-case letters, digits, and inner dashes and dots")
            .into());
    }
    let (values, decrypted) = values(keys, keys.values.clone().into(), None, warnings)?;
    let request = ChartRequest {
        name: name.into(),
        source: source(keys, lock)?,
        release: release.into(),
        namespace: keys.namespace.as_deref().map_or(home, String::as_str).into(),
        values: Secret::new(values),
        integers: Vec::new(),
        crds: keys.crds != Some(false),
        swaps: Default::default(),
        place: keys.mark.place(),
    };
    Ok((request, decrypted.into()))
}

fn source(keys: &At<Chart>, lock: &Path) -> Result<ChartSource, Diagnostic> {
    let missing = || keys.mark.error("`chart` is missing").hint("add it, like `chart: charts/redis`");
    let chart = keys.chart.as_ref().ok_or_else(missing)?;
    // The line is not quoted, since it holds the password.
    for address in keys.repo.iter().chain([chart]) {
        if address
            .split_once("://")
            .is_some_and(|(_, rest)| rest.split('/').next().is_some_and(|host| host.contains('@')))
        {
            let error = Diagnostic::new("this address holds credentials, which would end up in towline.lock");
            return Err(error
                .at(address.mark.place())
                .hint("use `helm registry login`, or `helm repo add` and its name"));
        }
    }
    let remote = |chart: String, repo| ChartSource::Remote {
        chart,
        repo,
        version: keys.version.as_deref().cloned(),
        lock: lock.into(),
    };
    match keys.repo.as_deref() {
        Some(_) if chart.contains("://") => {
            Err(chart.mark.error("a chart with an address takes no `repo`").hint("remove `repo`"))
        }
        Some(repo) if repo.starts_with("oci://") => {
            Ok(remote(format!("{}/{}", repo.trim_end_matches('/'), chart.value), None))
        }
        Some(repo) => Ok(remote(chart.value.clone(), Some(repo.clone()))),
        None if chart.contains("://") => Ok(remote(chart.value.clone(), None)),
        None => {
            let path = chart.mark.folder().join(&chart.value);
            if !path.is_file() && !is_chart(&path) {
                let error = chart.mark.error(format!("{} is neither a chart's folder nor an archive", path.display()));
                return Err(error.hint("correct the path, or add `repo` for a chart in a repository"));
            }
            match &keys.version {
                Some(version) => {
                    Err(version.mark.error("a chart on disk has its own version").hint("remove `version`"))
                }
                None => {
                    crate::files_read::note(&path);
                    Ok(ChartSource::Local(path))
                }
            }
        }
    }
}

/// Adds the values that were encrypted to `decrypted`.
pub(super) fn read_values(
    source: &Arc<Source>,
    decrypted: &mut BTreeSet<String>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Value, Error> {
    source.conceal_all();
    let documents = crate::sops::read_yaml_with_repeats(source, warnings)?;
    refuse_absence(source, &documents)?;
    let mut values = json!({});
    for document in documents {
        if document.as_map().is_none() {
            return Err(document
                .mark
                .error("a values file must be a map")
                .hint("write it as `key: value` lines")
                .into());
        }
        overlay(&mut values, document.to_json());
    }
    decrypted.extend(source.decrypted().iter().cloned());
    Ok(values)
}

/// To Helm a blank removes a default, and an empty file picks them all. Only the chart's own files may rely on that.
fn refuse_absence(source: &Source, documents: &[Node]) -> Result<(), Error> {
    let mut errors = Vec::new();
    errors.extend(documents.is_empty().then(|| Source::empty_error(&source.path, "write `{}` in it if that is meant")));
    for (keys, blank) in documents.iter().flat_map(Node::blanks) {
        let instead = "remove the line to keep the chart's default, or write `null` to remove that";
        errors.push(blank.blank_error(keys[keys.len() - 1], instead));
    }
    let is_in_chart = || Path::new(&source.path).canonicalize().is_ok_and(|path| path.ancestors().any(is_chart));
    if errors.is_empty() || is_in_chart() { Ok(()) } else { Err(errors.into()) }
}

/// As Helm merges values files. A null stays, since it removes one of the chart's own defaults.
pub(super) fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

pub(super) fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}
