//! The git commit that an app's files are at, and whether it is older than one that was delivered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::program;
use crate::report::{Lineage, Revision};

/// How many of a commit's ancestors are recorded, for a later run from a shallow clone.
const ANCESTORS: usize = 100;
const SHORT_ID: usize = 12;
/// Where CI systems name the branch, since they check out a bare commit.
const BRANCH_VARIABLES: [&str; 6] =
    ["GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BUILDKITE_BRANCH", "CIRCLE_BRANCH", "BRANCH_NAME"];

/// The state of a git working tree. A plan that is given one records it, and refuses it after a newer commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub(crate) dirty: bool,
    pub(crate) lineage: Lineage,
    /// The first line of the commit's message.
    #[serde(default)]
    pub(crate) subject: Option<String>,
    /// `None` in a saved plan, which may be applied on another machine.
    #[serde(skip)]
    folder: Option<PathBuf>,
}

impl Checkout {
    /// Of the repository that holds this folder. `None` outside one, or without git.
    pub async fn read(folder: &Path) -> Option<Self> {
        let count = format!("--max-count={}", ANCESTORS + 1);
        let (log, head) = (["rev-list", &count, "HEAD", "--"], ["cat-file", "commit", "HEAD"]);
        let log = git(folder, &log).await?;
        let status = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"];
        let (head, status) = futures::join!(git(folder, &head), git(folder, &status));
        let (head, status) = (head?, status.unwrap_or_default());
        let header = |key: &'static str| {
            head.lines().take_while(|line| !line.is_empty()).filter_map(move |line| line.strip_prefix(key))
        };
        // A shallow clone hides a commit's parents from the log, and still has their ids in the commit itself.
        let ids = log.lines().chain(header("parent ").filter(|parent| !log.contains(parent)));
        let mut ids = ids.map(|id| id.chars().take(SHORT_ID).collect());
        let branch =
            status.lines().find_map(|line| line.strip_prefix("# branch.head ")).filter(|name| *name != "(detached)");
        let from_ci =
            || BRANCH_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).find(|name| !name.is_empty());
        // A tag is no line of development.
        let is_tag = std::env::var_os("CI_COMMIT_TAG").is_some()
            || std::env::var("GITHUB_REF_TYPE").is_ok_and(|kind| kind == "tag");
        Some(Self {
            dirty: status.lines().any(|line| !line.starts_with('#')),
            lineage: Lineage {
                commit: ids.next()?,
                time: header("committer ").next()?.rsplit(' ').nth(1)?.parse().ok()?,
                branch: branch.map(Into::into).or_else(from_ci).filter(|_| branch.is_some() || !is_tag),
                ancestors: ids.collect(),
                is_exact: None,
            },
            subject: head
                .lines()
                .skip_while(|line| !line.is_empty())
                .find(|line| !line.trim().is_empty())
                .map(Into::into),
            folder: Some(folder.into()),
        })
    }

    /// Those of these files that git does not track. Of a folder, only what Helm or kustomize would read as source counts.
    pub(crate) async fn lacks(&self, paths: &BTreeSet<PathBuf>) -> Vec<String> {
        let Some(folder) = self.folder.as_ref().filter(|_| !paths.is_empty()) else { return Vec::new() };
        let top = git(folder, &["rev-parse", "--show-toplevel"]).await.unwrap_or_default();
        let top = Path::new(top.trim_end_matches('\n')).canonicalize().unwrap_or_default();
        let paths = paths.iter().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()));
        let (inside, outside): (Vec<_>, Vec<_>) = paths.partition(|path| path.starts_with(&top));
        let mut lacking = Vec::from_iter(outside.iter().map(|path| path.display().to_string()));
        // A command line has a limit.
        for paths in inside.chunks(200) {
            let names = paths.iter().filter_map(|path| path.strip_prefix(&top).ok()?.to_str());
            let names = names.map(|name| if name.is_empty() { "." } else { name });
            let arguments = ["--literal-pathspecs", "ls-files", "--others", "-z", "--"].into_iter().chain(names);
            let listed = git(&top, &Vec::from_iter(arguments)).await.unwrap_or_default();
            let is_source = |name: &&str| {
                [".yaml", ".yml", ".json", ".tpl"].iter().any(|end| name.ends_with(end))
                    || paths.contains(&top.join(name))
            };
            lacking.extend(listed.split_terminator('\0').filter(is_source).map(String::from));
        }
        lacking
    }

    /// Why this is older than the commit of `live`, if it is.
    pub(crate) async fn precedes(&self, live: &Revision) -> Option<&'static str> {
        let id = live.newest_commit().filter(|id| id.chars().all(|c| c.is_ascii_hexdigit()))?;
        if id.starts_with(&self.lineage.commit) || self.lineage.ancestors.contains(id) {
            return None;
        }
        let (mut is_ancestor, mut is_known) =
            (live.lineage.iter().any(|live| live.ancestors.contains(&self.lineage.commit)), false);
        if let Some(folder) = self.folder.as_ref().filter(|_| !is_ancestor) {
            // The commits that lead from here to there and back. Git fails if it does not have the other one.
            let counts = git(folder, &["rev-list", "--left-right", "--count", &format!("HEAD...{id}"), "--"]).await;
            let is_shallow = git(folder, &["rev-parse", "--is-shallow-repository"]).await;
            let (ahead, behind) = counts.as_ref().and_then(|counts| counts.trim().split_once('\t')).unzip();
            is_ancestor = ahead == Some("0") && behind != Some("0");
            is_known =
                behind == Some("0") || (counts.is_some() && is_shallow.is_some_and(|text| text.trim() == "false"));
        }
        if is_ancestor {
            return Some("it is an ancestor of that commit");
        }
        let live = live.lineage.as_ref().filter(|_| !is_known)?;
        let is_other_branch =
            live.branch.as_ref().zip(self.lineage.branch.as_ref()).is_some_and(|(one, other)| one != other);
        (!is_other_branch && self.lineage.time < live.time)
            .then_some("it was committed earlier, and this clone cannot tell more")
    }

    /// What to record. Ancestors are handed on from run to run, since a shallow clone knows only the nearest.
    pub(crate) fn lineage_after(&self, live: Option<&Revision>) -> Lineage {
        let mut lineage = self.lineage.clone();
        let is_ours = |id: &String| *id == self.lineage.commit || lineage.ancestors.contains(id);
        if let Some(earlier) =
            live.filter(|live| live.newest_commit().is_some_and(is_ours)).and_then(|live| live.lineage.as_ref())
        {
            lineage
                .ancestors
                .extend(earlier.ancestors.iter().filter(|id| !self.lineage.ancestors.contains(id)).cloned());
            lineage.ancestors.truncate(ANCESTORS);
        }
        lineage
    }
}

async fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder);
    // A partial clone would otherwise ask its server for a commit that it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1");
    program::output(git, &[]).await.ok()
}
