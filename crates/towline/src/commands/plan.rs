//! `towline plan`

use std::io::Write as _;
use std::path::{Path, PathBuf};

use towline_engine::{Error, Intent, Plan, SavedPlan};
use towline_render::Diagnostic;

use crate::args::{ConsentArgs, Format};
use crate::context::Context;
use crate::failure::{Failure, Wrote, explain_blockers};
use crate::fleet;
use crate::markdown::{environments_as_markdown, plan_as_markdown};
use crate::ui::{Detail, Level, Ui};

/// Show what an apply would change, and write nothing
///
/// Renders the app, reads its objects, and asks the server how it would store those that differ.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline plan -e production
  towline plan -f k8s/ --app shop --check
  towline plan -e staging -e production --read-only -o markdown
  towline plan --out shop.plan")]
pub struct PlanArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Exit with 3 if anything would change
    #[arg(long)]
    check: bool,
    /// Save the plan, for `towline apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Send no dry runs, for credentials that may only read; the plan is approximate
    #[arg(long, conflicts_with_all = ["out", "thorough"])]
    read_only: bool,
    #[command(flatten)]
    consent: ConsentArgs,
}

pub async fn cmd_plan(args: PlanArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    let mut options = args.consent.options(args.targets);
    (options.read_only, options.checkout) = (args.read_only, context.checkout().await);
    let is_markdown = context.args.output.format == Format::Markdown;
    let has_changes = if let Some(waves) = context.waves()? {
        if args.out.is_some() {
            return Err(Diagnostic::new("a saved plan is for one environment").hint("save one for each").into());
        }
        ui.begin_stream();
        let intents = context.apps(&waves)?.into_iter().map(|app| Intent::Apply(app.into())).collect();
        let environments = fleet::plan(context, intents, waves, &options).await?;
        match is_markdown {
            true => ui.print_data(&environments_as_markdown(ui, &environments)),
            false => ui.plans(&environments, Detail::Full),
        }
        let unplanned = environments.unplanned().map(|(name, error)| (name.into(), Err(error.clone())));
        let plans = environments.plans().map(|plan| (plan.summary().environment.clone().unwrap_or_default(), Ok(plan)));
        fleet::conclude(unplanned.chain(plans).collect(), Wrote::Nothing, |_, plan| check_blockers(ui, plan))?;
        environments.plans().any(Plan::has_changes)
    } else {
        let intent = Intent::Apply(context.app()?.into());
        let plan = context.session(intent.header()).await?.plan(&intent, &options).await?;
        match is_markdown {
            true => ui.print_data(&plan_as_markdown(ui, &plan)),
            false => ui.plan(&plan, Detail::Full),
        }
        match &args.out {
            Some(path) => {
                save(&plan.save(Some(&context.load()?))?, path)?;
                ui.note(&format!("Saved. Apply it with `towline apply --plan {}`.", path.display()));
            }
            None => check_blockers(ui, &plan)?,
        }
        plan.has_changes()
    };
    if args.check && has_changes { Err(Failure::changes_found()) } else { Ok(()) }
}

/// A plan that lacks only consent is complete, so that is a warning.
fn check_blockers(ui: &Ui, plan: &Plan) -> Result<(), Failure> {
    let blockers = &plan.summary().blockers;
    if blockers.iter().any(|blocker| !blocker.obstacle.lacks_only_consent()) {
        return Err(Error::Blocked(blockers.clone()).into());
    }
    explain_blockers(blockers).iter().for_each(|needs_consent| ui.diagnostic(Level::Warning, needs_consent));
    Ok(())
}

fn save(plan: &SavedPlan, path: &Path) -> Result<(), Diagnostic> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path);
    let written = file.and_then(|mut file| {
        // A file that was there keeps its mode otherwise.
        #[cfg(unix)]
        if file.metadata()?.is_file() {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        file.write_all(&serde_json::to_vec_pretty(plan)?)
    });
    written.map_err(|error| Diagnostic::new(format!("cannot write {}: {error}", path.display())))
}
