//! `towline plan`

use std::io::Write as _;
use std::path::{Path, PathBuf};

use towline_engine::{Error, Intent, Plan, SavedPlan};
use towline_render::Diagnostic;

use crate::args::{ConsentArgs, Format};
use crate::context::Context;
use crate::delivery::{plan_each, show_plans};
use crate::failure::{Failure, explain_blockers};
use crate::markdown::plans_as_markdown;
use crate::ui::{Detail, Level};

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
    let is_several = context.args.app.environments.len() > 1;
    if is_several && args.out.is_some() {
        return Err(Diagnostic::new("a saved plan is for one environment").hint("save one for each").into());
    }
    let (loads, intents): (Vec<_>, Vec<_>) =
        context.apps()?.into_iter().map(|(load, app)| (load, Intent::Apply(app.into()))).unzip();
    let mut options = args.consent.options(args.targets);
    (options.read_only, options.checkout) = (args.read_only, context.checkout().await);
    let environments = plan_each(context, intents, &options).await?;
    let plans: Vec<_> = environments.plans().collect();
    match context.args.output.format {
        Format::Markdown => ui.print_data(&plans_as_markdown(ui, &plans)),
        _ => show_plans(ui, environments.plans(), Detail::Full),
    }
    let blockers: Vec<_> = plans.iter().flat_map(|plan| plan.summary().blockers.clone()).collect();
    if blockers.iter().any(|blocker| !blocker.obstacle.lacks_only_consent()) {
        return Err(Error::Blocked(blockers).into());
    }
    match &args.out {
        Some(path) => {
            save(&plans[0].save(loads.first())?, path)?;
            ui.note(&format!("Saved. Apply it with `towline apply --plan {}`.", path.display()));
        }
        None => {
            explain_blockers(&blockers).iter().for_each(|needs_consent| ui.diagnostic(Level::Warning, needs_consent))
        }
    }
    if args.check && environments.plans().any(Plan::has_changes) { Err(Failure::changes_found()) } else { Ok(()) }
}

fn save(plan: &SavedPlan, path: &Path) -> Result<(), Diagnostic> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path);
    let written = file.and_then(|mut file| file.write_all(&serde_json::to_vec_pretty(plan)?));
    written.map_err(|error| Diagnostic::new(format!("cannot write {}: {error}", path.display())))
}
