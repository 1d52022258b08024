//! `towline apply`

use std::path::PathBuf;

use towline_engine::{Intent, PlanOptions, SavedPlan};
use towline_render::{App, Diagnostic};

use crate::args::DeliverArgs;
use crate::context::{Context, with_stdin};
use crate::delivery::{deliver, deliver_files, run_options};
use crate::failure::Failure;

/// Bring the cluster to the declared state, and wait until it serves
///
/// 1. Shows the plan, and asks for confirmation.
/// 2. Takes the app's lock, and records the revision.
/// 3. Writes each object once its prerequisites are in place.
/// 4. Waits until the new version is healthy and the old pods are gone.
/// 5. Deletes what the app no longer declares.
#[derive(clap::Args)]
#[command(
    verbatim_doc_comment,
    after_help = "\
Examples:
  towline apply -e production --set tag=1.4.2 --yes
  towline apply -f k8s/ --app shop -n shop
  towline apply web --rollback-on-failure"
)]
pub struct ApplyArgs {
    /// Apply a plan that `towline plan --out` saved
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    deliver: DeliverArgs,
}

pub async fn cmd_apply(ApplyArgs { plan, deliver: args }: ApplyArgs, context: &Context) -> Result<(), Failure> {
    let Some(path) = plan else { return deliver_files(context, args, Intent::Apply).await };
    let mut options = args.consent.options(args.targets.clone());
    options.conflicts = options.conflicts.filter(|_| context.typed.conflicts);
    if options != PlanOptions::default() {
        return Err(Diagnostic::new("a saved plan already has its targets and its consents")
            .hint("give them to `towline plan`")
            .into());
    }
    let json =
        std::fs::read(&path).map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))?;
    let saved = SavedPlan::parse(&json, &path.to_string_lossy())?;
    let (given, header) = (context.load()?, saved.header());
    let contradicts = |given: &Option<String>, saved: Option<&String>| given.is_some() && given.as_ref() != saved;
    if contradicts(&given.app, Some(&header.app))
        || contradicts(&given.namespace, header.namespace.as_ref())
        || contradicts(&given.environment, header.environment.as_ref())
    {
        return Err(Diagnostic::new("the saved plan is for another app, namespace or environment")
            .hint("leave out --app, -n and -e")
            .into());
    }
    if context.typed.inputs && saved.files().is_none() {
        return Err(Diagnostic::new("the saved plan already has its inputs, and no secret to read again")
            .hint("leave out --set and --inputs, or give them to `towline plan`")
            .into());
    }
    let source = saved.files().cloned().map(|mut load| {
        // Secret inputs are not saved, and the files may lie elsewhere on this machine.
        load.set.extend(given.set);
        load.input_files.extend(given.input_files);
        if given.paths.is_empty() {
            return Ok::<_, Failure>(App::load(&with_stdin(load)?)?.into());
        }
        (load.paths, load.stdin) = (given.paths, given.stdin);
        Ok(App::load(&load)?.into())
    });
    let intent = Intent::saved(saved, source.transpose()?);
    deliver(context, &intent, &PlanOptions::default(), &run_options(&args), args.run.yes).await.map(drop)
}
