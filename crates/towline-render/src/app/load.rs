//! Which files make up an app, and the choices made on the command line.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::built::Built;
use super::given_files::{Pipes, refuse_compose, refuse_part_of_folder};
use super::{chart_folder, charts};
use crate::budget::{self, Cost};
use crate::chart::Integer;
use crate::description::decode::{Decode, Decoder, Keys};
use crate::description::inputs::{self, Inputs};
use crate::description::keys::File;
use crate::description::layers::{self, Layered};
use crate::description::references::{Resolver, Stage};
use crate::description::scalars::Label;
use crate::file_names::FILE_NAMES;
use crate::manifest::{self, Listing};
use crate::problems::Problems;
use crate::secrecy::StandIns;
use crate::yaml::{self, Dialect, Kind, Mark, Node, Source};
use crate::{Diagnostic, Error, Facts, Header, Wave, names};

/// What to load. Start from `Load::default()`, which reads `./towline.yaml`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Load {
    /// A description or its folder, and files or folders of plain manifests. `-` stands for `stdin`.
    pub paths: Vec<PathBuf>,
    /// The bytes that the path `-` stands for. This crate never reads the process's standard input.
    #[serde(skip)]
    pub stdin: Option<Vec<u8>>,
    /// Overrides the description's `app`.
    pub app: Option<String>,
    /// Overrides the description's `namespace`.
    pub namespace: Option<String>,
    /// The environment to use. `None` takes the one marked `default: true`, if there is one.
    pub environment: Option<String>,
    /// Inputs by name. They beat `input_files`, and the last of a name wins.
    pub set: Vec<(String, String)>,
    /// YAML, JSON or `.env` files of inputs, which SOPS may have encrypted. A later file beats an earlier one.
    pub input_files: Vec<PathBuf>,
    /// An image's name with its new tag, digest or whole reference. They come after the description's `images`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<(String, String)>,
    /// Takes the place of `paths` for an app that is built in code.
    #[serde(skip)]
    pub(crate) built: Option<Built>,
    #[serde(skip)]
    pub(crate) pipes: Pipes,
}

/// What `paths` turned out to hold.
#[derive(Default)]
struct Found {
    description: Option<Node>,
    manifests: Listing,
    kustomizations: Vec<PathBuf>,
    /// The description stands for a chart's folder, and has taken the inputs as its values.
    is_chart: bool,
    integers: Vec<Integer>,
}

/// The files of an app, read and merged.
#[derive(Clone)]
pub(super) struct Files {
    pub layered: Layered,
    pub inputs: Inputs,
    pub header: Header,
    /// Those given beside the description, or in place of one.
    pub manifests: Listing,
    pub kustomizations: Vec<PathBuf>,
    /// The description stands for a chart's folder, whose values are then what the user has given.
    pub is_chart: bool,
    /// As [`ChartRequest::integers`](crate::ChartRequest::integers), for a chart's folder.
    pub integers: Vec<Integer>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Identify,
    Render,
}

impl Load {
    /// Which app is meant, for commands that only read its record. With `app` set, no file need exist.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or parsed, the app has no valid name, an input is undeclared, or the environment is
    /// unknown or has to be chosen.
    pub fn header(&self) -> Result<Header, Error> {
        let mut problems = Problems::default();
        let files = self.read(Purpose::Identify, &mut problems)?;
        problems.finish()?;
        files.layered.require_environment()?;
        Ok(files.header)
    }

    /// The waves that these names of environments and fleets stand for, in that order. `environment` is not looked at.
    ///
    /// # Errors
    ///
    /// If the description cannot be read, a fleet is wrong, or an environment would be delivered twice.
    pub fn waves(&self, names: &[String]) -> Result<Vec<Wave>, Error> {
        let mut problems = Problems::default();
        let fleets = budget::within(Cost::default(), || {
            let Found { description, is_chart, .. } = self.find(Purpose::Identify, &mut problems)?;
            let root =
                description.filter(|root| !is_chart && ["fleets", "include"].iter().any(|key| root.get(key).is_some()));
            Ok(root.map(|root| layers::choose(layers::include(root, &mut problems), None, &mut problems).fleets))
        })?;
        problems.finish()?;
        let of = |name: &String| {
            fleets.as_ref().and_then(|all| all.get(name)).cloned().unwrap_or_else(|| vec![Wave::of(name)])
        };
        let (waves, mut seen) = (Vec::from_iter(names.iter().flat_map(of)), BTreeSet::new());
        match waves.iter().flat_map(|wave| &wave.environments).find(|name| !seen.insert(*name)) {
            Some(name) => {
                Err(Diagnostic::new(format!("environment `{name}` is given twice")).hint("give it once").into())
            }
            None => Ok(waves),
        }
    }

    pub(super) fn read(&self, purpose: Purpose, problems: &mut Problems) -> Result<Files, Error> {
        budget::within(Cost::default(), || self.read_files(purpose, problems))
    }

    fn read_files(&self, purpose: Purpose, problems: &mut Problems) -> Result<Files, Error> {
        let Found { description, manifests, kustomizations, is_chart, integers } = self.find(purpose, problems)?;
        let is_described = description.is_some() && !is_chart;
        let root = match description {
            Some(root) => layers::include(root, problems),
            None => Node::new(Kind::Map(Box::default()), &Mark::start(&Source::decode("", b"")?)),
        };
        // The environments and templates that this run does not use are checked too.
        if purpose == Purpose::Render {
            budget::refund(budget::measure(|| drop(Decoder::unresolved(problems).read::<File>(&root))).1);
        }
        let mut layered = layers::choose(root, self.environment.as_deref().filter(|_| is_described), problems);
        layered.environment = layered.environment.or(self.environment.clone());
        let mut inputs = Inputs::new();
        if !is_chart {
            let files: Vec<_> =
                self.input_files.iter().filter_map(|path| problems.take(self.pipes.open(path))).collect();
            inputs = inputs::gather(&layered, &files, &self.set, problems);
        }
        let header = self.identify(&layered, &inputs, problems);
        if self.app.is_none() && layered.tree.get("app").is_none() {
            problems.error(match is_described {
                true => Mark::start(&layered.tree.mark.source)
                    .error("the app has no name")
                    .hint("add `app: NAME`, or pass `--app NAME`"),
                false => Diagnostic::new("these manifests belong to no app").hint("name it with `--app NAME`"),
            });
        }
        Ok(Files { layered, inputs, header, manifests, kustomizations, is_chart, integers })
    }

    pub(super) fn identify(&self, layered: &Layered, inputs: &Inputs, problems: &mut Problems) -> Header {
        fn read<T: Decode>(
            path: &[&str],
            (layered, inputs): (&Layered, &Inputs),
            header: &Header,
            problems: &mut Problems,
        ) -> Option<T> {
            let node = path.iter().try_fold(&layered.tree, |node, key| node.get(key))?;
            let (facts, stand_ins) = (Facts::default(), StandIns::default());
            let mut resolver = Resolver::new(&layered.tree, inputs, header, &facts, Stage::Header, &stand_ins);
            let node = resolver.value(node, None);
            problems.errors.append(&mut resolver.problems.errors);
            Decoder::resolved(problems).read(&node)
        }
        for (what, name) in [("app name", &self.app), ("namespace", &self.namespace)] {
            problems.take(name.iter().try_for_each(|name| names::label(what, name)));
        }
        let files = (layered, inputs);
        let mut header = Header { environment: layered.environment.clone(), ..Header::default() };
        header.app =
            self.app.clone().or_else(|| Some(read::<Label>(&["app"], files, &header, problems)?.0)).unwrap_or_default();
        header.namespace =
            self.namespace.clone().or_else(|| Some(read::<Label>(&["namespace"], files, &header, problems)?.0));
        header.context = read(&["cluster", "context"], files, &header, problems);
        header.cluster_id = read(&["cluster", "id"], files, &header, problems);
        header
    }

    fn find(&self, purpose: Purpose, problems: &mut Problems) -> Result<Found, Error> {
        if let Some(built) = &self.built {
            return Ok(Found {
                description: Some(built.description()?),
                manifests: Listing {
                    objects: built.manifests(problems)?.into_iter().map(manifest::Manifest::pack).collect(),
                    ..Listing::default()
                },
                ..Found::default()
            });
        }
        let mut found = Found::default();
        if self.paths.is_empty() {
            match description_in(Path::new("")) {
                Some(path) => found.description = Some(layers::read_file(&path)?),
                None if purpose == Purpose::Identify && self.app.is_some() => {}
                None => {
                    let hint = match purpose {
                        Purpose::Identify => "name the app with `--app NAME`, or its description with `-f PATH`",
                        Purpose::Render => {
                            "name a description or manifests with `-f PATH`, or write one with `towline init`"
                        }
                    };
                    return Err(Diagnostic::new("there is no towline.yaml in this folder").hint(hint).into());
                }
            }
        }
        for path in &self.paths {
            let source = match description_in(path) {
                _ if path.as_os_str() == "-" => Source::decode("<stdin>", self.stdin.as_deref().unwrap_or_default())?,
                Some(description) => Source::open(&description)?,
                None if !path.is_dir() => self.pipes.open(path)?,
                None if charts::is_chart(path) => {
                    found.is_chart = true;
                    let files: Vec<_> =
                        self.input_files.iter().map(|path| self.pipes.open(path)).collect::<Result<_, _>>()?;
                    let description;
                    (description, found.integers) =
                        chart_folder::describe(path, self.app.as_deref(), &files, &self.set, &mut problems.warnings)?;
                    if found.description.replace(description).is_some() {
                        let error = Diagnostic::new(format!("{} is a chart, and so an app by itself", path.display()));
                        return Err(error.hint("list it under `charts` in a towline.yaml").into());
                    }
                    continue;
                }
                None if purpose == Purpose::Identify => continue,
                None if manifest::is_kustomization(path) => {
                    found.kustomizations.push(path.clone());
                    continue;
                }
                None => {
                    found.manifests.extend(manifest::from_path(path, problems));
                    continue;
                }
            };
            if let Some(description) = as_description(&source)? {
                if let Some(first) = found.description.replace(description) {
                    let error =
                        Diagnostic::new(format!("both {} and {} describe an app", first.mark.source.path, source.path));
                    return Err(error.hint("name one, and let it `include` the other").into());
                }
            } else if purpose == Purpose::Render {
                found.manifests.extend(manifest::from_file(&source, problems));
            }
        }
        Ok(found)
    }
}

/// Whether the paths hold plain manifests alone. Unlike a description or a chart, those may be any part of an app.
///
/// # Errors
///
/// If a path cannot be read, a description cannot be parsed, or several paths describe an app.
pub fn is_undescribed(load: &Load) -> Result<bool, Error> {
    let find = || load.find(Purpose::Identify, &mut Problems::default());
    Ok(!load.paths.is_empty() && budget::within(Cost::default(), find)?.description.is_none())
}

fn description_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// A file is a description if it is named like one, or is one map with a description's keys and no `kind`.
fn as_description(source: &Arc<Source>) -> Result<Option<Node>, Error> {
    if FILE_NAMES.iter().any(|name| source.path.ends_with(name)) {
        return Ok(Some(layers::single_map(yaml::read(source, Dialect::Description)?, source)?));
    }
    refuse_part_of_folder(source)?;
    // This avoids parsing most manifests twice.
    if source.text.lines().any(|line| line.starts_with("kind:")) {
        return Ok(None);
    }
    let copy = Source::decode(&source.path, source.text.as_bytes())?;
    let mut keys = Vec::new();
    File::names(&mut keys);
    let looks_like_description = |node: &Node| {
        ["apiVersion", "kind", "metadata"].iter().all(|key| node.get(key).is_none())
            && keys.iter().any(|key| node.get(key).is_some())
    };
    let (documents, cost) = budget::measure(|| yaml::read(&copy, Dialect::Description));
    match documents {
        Ok(documents) if documents.first().is_some_and(looks_like_description) => {
            refuse_compose(&documents[0])?;
            Ok(Some(layers::single_map(documents, &copy)?))
        }
        _ => {
            budget::refund(cost);
            Ok(None)
        }
    }
}
