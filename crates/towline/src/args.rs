//! Flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::parser::ValueSource;
use towline_engine::{Consent, DeliverOptions, HazardName, PlanOptions};
use towline_render::Conflicts;

#[derive(clap::Args)]
pub struct GlobalArgs {
    #[command(flatten)]
    pub app: AppArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

/// The flags that stand on the command line. A variable is set for many commands, so none objects to what it holds.
pub struct Typed {
    pub conflicts: bool,
    /// `--set`, `--inputs` or `--image`.
    pub inputs: bool,
    /// Those that chose the app and the cluster, as they are spelled.
    pub locators: Vec<&'static str>,
}

impl Typed {
    pub fn new(root: &clap::ArgMatches) -> Self {
        let matches = root.subcommand().map_or(root, |(_, matches)| matches);
        let has = |name: &str| {
            matches.ids().any(|id| id == name) && matches.value_source(name) == Some(ValueSource::CommandLine)
        };
        let locators = [
            ("files", "-f"),
            ("app", "--app"),
            ("namespace", "-n"),
            ("environments", "-e"),
            ("kubeconfig", "--kubeconfig"),
            ("context", "--context"),
            ("sandbox", "--sandbox"),
        ];
        let locators = locators.into_iter().filter(|(name, _)| has(name)).map(|(_, flag)| flag).collect();
        Self { conflicts: has("conflicts"), inputs: has("set") || has("inputs") || has("images"), locators }
    }
}

/// The arguments with the names of the commands moved to the front.
///
/// Of a repeated flag that stands both before and after a command's name, clap keeps only the later values. For `-f`
/// that would drop files, and so prune their objects.
pub fn commands_first(root: &clap::Command, words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut words = words.into_iter();
    let (mut front, mut flags) = (Vec::from_iter(words.next()), Vec::new());
    let with_value = || root.get_arguments().filter(|flag| flag.get_action().takes_values());
    let mut command = root;
    while command.has_subcommands()
        && let Some(word) = words.next()
    {
        if let Some(inner) = command.find_subcommand(&word) {
            command = inner;
            front.push(word);
            continue;
        }
        let text = word.to_string_lossy().into_owned();
        flags.push(word);
        let value_follows = match (text.strip_prefix("--"), text.strip_prefix('-')) {
            (Some("" | "help" | "version"), _) | (_, None | Some("h" | "V")) => break,
            (Some(long), _) => with_value().any(|flag| flag.get_long() == Some(long)),
            (_, Some(shorts)) => {
                let first = shorts.find(|short| with_value().any(|flag| flag.get_short() == Some(short)));
                first.is_some_and(|at| at + 1 == shorts.len())
            }
        };
        flags.extend(value_follows.then(|| words.next()).flatten());
    }
    front.into_iter().chain(flags).chain(words).collect()
}

#[derive(clap::Args)]
#[command(next_help_heading = "The app")]
pub struct AppArgs {
    /// A towline.yaml or its folder, or plain manifests: a file, a folder or - [default: ./towline.yaml]
    #[arg(short, long = "file", value_name = "PATH", global = true, env = "TOWLINE_FILE")]
    pub files: Vec<PathBuf>,
    /// The app's name; plain manifests need it
    #[arg(long, value_name = "NAME", global = true, env = "TOWLINE_APP")]
    pub app: Option<String>,
    /// The app's home namespace
    #[arg(short, long, value_name = "NAME", global = true, env = "TOWLINE_NAMESPACE")]
    pub namespace: Option<String>,
    /// An environment or a fleet of the description; several go in order
    #[arg(short, long = "env", value_name = "NAME", global = true, env = "TOWLINE_ENV", value_delimiter = ',')]
    pub environments: Vec<String>,
    /// Give an input
    #[arg(long, value_name = "KEY=VALUE", global = true)]
    pub set: Vec<String>,
    /// Give inputs from a file
    #[arg(long, value_name = "FILE", global = true, env = "TOWLINE_INPUTS")]
    pub inputs: Vec<PathBuf>,
    /// Give every container with this image another tag, digest or reference
    #[arg(long = "image", value_name = "NAME=REFERENCE", global = true)]
    pub images: Vec<String>,
    /// A message for the history [default: the commit's subject]
    #[arg(short, long, value_name = "TEXT", global = true)]
    pub message: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The cluster")]
pub struct ClusterArgs {
    /// The kubeconfig to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", global = true)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", global = true, env = "TOWLINE_CONTEXT")]
    pub context: Option<String>,
    /// Act as this user
    #[arg(long = "as", value_name = "USER", global = true, env = "TOWLINE_AS", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub impersonate: Option<String>,
    /// Use the local sandbox, starting it if need be
    #[arg(long, global = true, env = "TOWLINE_SANDBOX", value_parser = clap::builder::BoolishValueParser::new())]
    pub sandbox: bool,
    /// One deadline for the whole run [default: 15m, or the app's longest timeout]
    #[arg(long, value_name = "DURATION", global = true, env = "TOWLINE_TIMEOUT", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// How long new pods must stay up [default: health.steady, or 5s without a readiness probe]
    #[arg(long, value_name = "DURATION", global = true, env = "TOWLINE_STEADY", value_parser = duration)]
    pub steady: Option<Duration>,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    towline_render::internal::parse_duration(text).map_err(|problem| problem.to_string())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// The form of the results; only plan has markdown
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        global = true,
        env = "TOWLINE_OUTPUT",
        default_value = "text"
    )]
    pub format: Format,
    /// Show every step, and every diff in full
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// Show a plan without its diffs
    #[arg(long, global = true)]
    pub summary: bool,
    /// Also show every request
    #[arg(long, global = true)]
    pub debug: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

/// What a plan may do.
#[derive(clap::Args)]
#[command(next_help_heading = "What the plan may do")]
pub struct ConsentArgs {
    /// Take over objects that exist and belong to no Towline app
    #[arg(long)]
    adopt: bool,
    /// Take over objects from another Towline app
    #[arg(long, value_name = "[NAMESPACE/]APP")]
    adopt_from: Vec<String>,
    /// What to do about declared fields that another manager has changed [default: edits]
    #[arg(long, value_name = "POLICY", env = "TOWLINE_CONFLICTS")]
    conflicts: Option<ConflictPolicy>,
    /// Delete and create objects where a field is immutable
    #[arg(long, value_name = "KIND/NAME", num_args = 0..=1, require_equals = true, default_missing_value = EVERY_OBJECT, value_parser = object_name)]
    allow_replace: Vec<String>,
    #[command(flatten)]
    data_loss: DataLossArgs,
    /// Deliver a git commit that is older than the live one
    #[arg(long)]
    allow_older: bool,
    /// Remove the fields that hand edits have added
    #[arg(long)]
    drop_added: bool,
    /// Ask the server about every object, even those that nobody has changed
    #[arg(long)]
    thorough: bool,
    /// Delete Helm's record of the releases that the app has taken over
    #[arg(long)]
    retire_helm: bool,
    /// Run the charts' test hooks once their objects are healthy
    #[arg(long)]
    run_tests: bool,
    /// Roll out directly, without the app's canary
    #[arg(long)]
    no_canary: bool,
    /// Deliver only the targets; what they need must be healthy as it is
    #[arg(long)]
    skip_needs: bool,
    /// The app's recorded environment has got the name that this run has
    #[arg(long)]
    rename_environment: bool,
}

#[derive(clap::Args)]
pub struct DataLossArgs {
    /// Delete or replace claims, volumes, namespaces and CRDs, or take fields in use out of a CRD
    #[arg(long, value_name = "KIND/NAME", num_args = 0..=1, require_equals = true, default_missing_value = EVERY_OBJECT, value_parser = object_name)]
    allow_data_loss: Vec<String>,
    /// Go on despite a hazard that stops the plan
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = EVERY_OBJECT, value_delimiter = ',', value_parser = hazards)]
    allow_hazard: Vec<&'static [HazardName]>,
    /// Forget commands that go, without running their `delete`
    #[arg(long)]
    skip_delete_commands: bool,
    /// Run none of the charts' hooks
    #[arg(long)]
    no_hooks: bool,
}

/// What a bare flag stands for. An empty value must not, since an unset shell variable gives one.
pub const EVERY_OBJECT: &str = "*/*";

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let is_valid = text.split_once('/').is_some_and(|(kind, name)| !kind.is_empty() && !name.is_empty());
    is_valid.then(|| text.into()).ok_or("name an object as Kind/name, such as StatefulSet/db")
}

fn hazards(text: &str) -> Result<&'static [HazardName], String> {
    let named = HazardName::ALL.iter().find(|name| name.to_string() == text).map(std::slice::from_ref);
    named.or((text == EVERY_OBJECT).then_some(HazardName::ALL)).ok_or_else(|| {
        format!("the hazards are {}", Vec::from_iter(HazardName::ALL.iter().map(ToString::to_string)).join(", "))
    })
}

pub fn consent(names: &[String]) -> Consent {
    match names {
        [] => Consent::None,
        _ if names.iter().any(|name| name == EVERY_OBJECT) => Consent::All,
        _ => Consent::Only(names.to_vec()),
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ConflictPolicy {
    /// Take back hand edits; stop at any other owner
    Edits,
    /// Stop at every conflict
    Stop,
    /// Take the field
    Force,
}

impl DataLossArgs {
    pub fn options(&self, targets: Vec<String>) -> PlanOptions {
        let mut options = PlanOptions::default();
        options.targets = targets;
        options.allow_data_loss = consent(&self.allow_data_loss);
        options.allow_hazards = self.allow_hazard.concat();
        options.skip_delete_commands = self.skip_delete_commands;
        options.skip_hooks = self.no_hooks;
        options
    }
}

impl ConsentArgs {
    pub fn options(&self, targets: Vec<String>) -> PlanOptions {
        let mut options = self.data_loss.options(targets);
        (options.adopt, options.skip_needs, options.rename_environment) =
            (self.adopt, self.skip_needs, self.rename_environment);
        options.adopt_from.clone_from(&self.adopt_from);
        options.conflicts = self.conflicts.map(|policy| match policy {
            ConflictPolicy::Edits => Conflicts::Edits,
            ConflictPolicy::Stop => Conflicts::Stop,
            ConflictPolicy::Force => Conflicts::Force,
        });
        options.allow_replace = consent(&self.allow_replace);
        (options.thorough, options.allow_older, options.drop_added) =
            (self.thorough, self.allow_older, self.drop_added);
        (options.retire_helm, options.run_tests, options.skip_canary) =
            (self.retire_helm, self.run_tests, self.no_canary);
        options
    }
}

/// How a plan is carried out.
#[derive(clap::Args)]
#[command(next_help_heading = "The run")]
pub struct RunArgs {
    /// Do not ask for confirmation
    #[arg(short, long, env = "TOWLINE_YES", value_parser = clap::builder::BoolishValueParser::new())]
    pub yes: bool,
    /// Do not wait for health, except of CRDs and of what `needs` names
    #[arg(long)]
    no_wait: bool,
    /// Do not wait until replaced pods are gone
    #[arg(long)]
    no_drain: bool,
}

impl RunArgs {
    pub fn options(&self) -> DeliverOptions {
        let mut options = DeliverOptions::default();
        (options.wait, options.drain) = (!self.no_wait, !self.no_drain);
        options
    }
}

/// The flags of the verbs that deliver files.
#[derive(clap::Args)]
pub struct DeliverArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub consent: ConsentArgs,
    #[command(flatten)]
    pub run: RunArgs,
    /// After a failure, go back to the last good revision
    #[arg(long)]
    pub rollback_on_failure: bool,
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory as _, Parser as _};

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn a_repeated_flag_counts_on_both_sides_of_the_command() {
        let words = "towline -vf apply --file=b -fc --app plan apply -f d".split(' ').map(OsString::from);
        let app = Cli::parse_from(commands_first(&Cli::command(), words)).global.app;
        assert_eq!(app.files, ["apply", "b", "c", "d"].map(PathBuf::from));
        assert_eq!(app.app.as_deref(), Some("plan"));
    }
}
