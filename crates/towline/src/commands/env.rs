//! `towline env`

use serde_json::json;
use towline_render::{App, Diagnostic, Variable};

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Level;

/// Print the app's variables, to run a part of it locally
///
/// Each name comes once, with its first value. One whose value is secret, or known only in the cluster, becomes a
/// comment that says where it comes from.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline env web > .env
  eval \"$(towline env orders billing --shell --show-secrets)\"")]
pub struct EnvArgs {
    /// Workloads, components, groups of components, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,

    /// Print only those that the app's own `env` gives to every workload
    #[arg(long, conflicts_with = "targets")]
    shared: bool,
    /// Print `export` lines for a POSIX shell, instead of a .env file
    #[arg(long)]
    shell: bool,

    /// Print the values of the app's own secrets too
    #[arg(long)]
    show_secrets: bool,
}

pub async fn cmd_env(args: EnvArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    if args.shell && ui.json() {
        return Err(Diagnostic::new("--shell cannot be combined with -o json").hint("leave one of them out").into());
    }
    let app = App::load(&context.load()?)?;
    let facts = context.facts(&app).await?;
    let mut variables = if args.shared { app.shared_variables(&facts) } else { app.variables(&args.targets, &facts) }?;
    if !args.show_secrets && variables.iter().any(|variable| variable.secret && variable.value.is_some()) {
        variables.iter_mut().for_each(Variable::conceal);
        ui.note("Secret values are hidden; --show-secrets prints them.");
    }
    for Variable { name, target, differs_in, .. } in variables.iter().filter(|one| !one.differs_in.is_empty()) {
        let warning = format!("{name} is taken from {target}, and has another value in {}", differs_in.join(", "));
        ui.diagnostic(Level::Warning, &Diagnostic::new(warning));
    }
    if ui.json() {
        ui.print_json(&json!({"variables": variables}));
    } else {
        let line = if args.shell { Variable::to_shell } else { Variable::to_dotenv };
        ui.print_data(&variables.iter().map(|variable| line(variable) + "\n").collect::<String>());
    }
    Ok(())
}
