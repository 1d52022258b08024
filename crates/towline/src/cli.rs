//! The commands.

use clap::CommandFactory as _;

use crate::args::{Format, GlobalArgs};
use crate::commands::*;
use crate::context::Context;
use crate::failure::Failure;

/// Deliver applications to Kubernetes: see what will change, apply it, and know when it serves
#[derive(clap::Parser)]
#[command(name = "towline", version, max_term_width = 100, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: GlobalArgs,
}

const AFTER_HELP: &str = "\
Exit codes: 0 done; 1 the delivery or the cluster failed; 2 bad usage or input, nothing written; \
3 changes found by --check; 4 a canary waits for approval.";

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(visible_alias = "diff")]
    Plan(plan::PlanArgs),
    #[command(visible_alias = "converge")]
    Apply(apply::ApplyArgs),
    #[command(visible_alias = "show")]
    Render(render::RenderArgs),
    Create(create::CreateArgs),
    Recreate(recreate::RecreateArgs),
    Delete(delete::DeleteArgs),
    Disown(disown::DisownArgs),
    Status(status::StatusArgs),
    History(history::HistoryArgs),
    Rollback(rollback::RollbackArgs),
    Promote(promote::PromoteArgs),
    List(list::ListArgs),
    Hold(hold::HoldArgs),
    Unlock(unlock::UnlockArgs),
    Scale(scale::ScaleArgs),
    Restart(restart::RestartArgs),
    Run(run::RunArgs),
    Verify(verify::VerifyArgs),
    Canary(canary::CanaryArgs),
    Logs(logs::LogsArgs),
    Exec(exec::ExecArgs),
    Shell(shell::ShellArgs),
    Forward(forward::ForwardArgs),
    Endpoints(endpoints::EndpointsArgs),
    Env(env::EnvArgs),
    Graph(graph::GraphArgs),
    Export(export::ExportArgs),
    Import(import::ImportArgs),
    Init(init::InitArgs),
    Schema(schema::SchemaArgs),
    Completions(completions::CompletionsArgs),
    Man(man::ManArgs),
    Sandbox(sandbox::SandboxArgs),
}

impl Command {
    /// Whether its JSON is one line for each event, rather than one document.
    fn prints_lines(&self) -> bool {
        self.writes_history() && !matches!(self, Self::Hold(_) | Self::Unlock(_))
            || matches!(self, Self::Verify(_) | Self::Logs(_) | Self::Forward(_))
    }

    fn writes_history(&self) -> bool {
        let delivers = matches!(
            self,
            Self::Apply(_)
                | Self::Create(_)
                | Self::Recreate(_)
                | Self::Delete(_)
                | Self::Disown(_)
                | Self::Rollback(_)
                | Self::Promote(_)
                | Self::Canary(_)
        );
        delivers || matches!(self, Self::Scale(_) | Self::Restart(_) | Self::Run(_) | Self::Hold(_) | Self::Unlock(_))
    }

    pub async fn run(self, context: &Context) -> Result<(), Failure> {
        if context.args.output.format == Format::Markdown && !matches!(self, Self::Plan(_)) {
            let problem = towline_render::Diagnostic::new("only `towline plan` can print Markdown");
            return Err(problem.hint("use -o text or -o json here").into());
        }
        if context.args.app.message.is_some() && !self.writes_history() {
            let problem =
                towline_render::Diagnostic::new("this command writes no history, so it has no use for a message");
            return Err(problem.hint("leave out -m").into());
        }
        if self.prints_lines() {
            context.ui.begin_stream();
        }
        match self {
            Self::Plan(args) => plan::cmd_plan(args, context).await,
            Self::Apply(args) => apply::cmd_apply(args, context).await,
            Self::Render(args) => render::cmd_render(args, context).await,
            Self::Create(args) => create::cmd_create(args, context).await,
            Self::Recreate(args) => recreate::cmd_recreate(args, context).await,
            Self::Delete(args) => delete::cmd_delete(args, context).await,
            Self::Disown(args) => disown::cmd_disown(args, context).await,
            Self::Status(args) => status::cmd_status(args, context).await,
            Self::History(args) => history::cmd_history(args, context).await,
            Self::Rollback(args) => rollback::cmd_rollback(args, context).await,
            Self::Promote(args) => promote::cmd_promote(args, context).await,
            Self::List(args) => list::cmd_list(args, context).await,
            Self::Hold(args) => hold::cmd_hold(args, context).await,
            Self::Unlock(args) => unlock::cmd_unlock(args, context).await,
            Self::Scale(args) => scale::cmd_scale(args, context).await,
            Self::Restart(args) => restart::cmd_restart(args, context).await,
            Self::Run(args) => run::cmd_run(args, context).await,
            Self::Verify(args) => verify::cmd_verify(args, context).await,
            Self::Canary(args) => canary::cmd_canary(args, context).await,
            Self::Logs(args) => logs::cmd_logs(args, context).await,
            Self::Exec(args) => exec::cmd_exec(args, context).await,
            Self::Shell(args) => shell::cmd_shell(args, context).await,
            Self::Forward(args) => forward::cmd_forward(args, context).await,
            Self::Endpoints(args) => endpoints::cmd_endpoints(args, context).await,
            Self::Export(args) => export::cmd_export(args, context).await,
            Self::Graph(args) => graph::cmd_graph(args, context).await,
            Self::Env(args) => env::cmd_env(args, context).await,
            Self::Import(args) => import::cmd_import(args, context).await,
            Self::Init(args) => init::cmd_init(args, context),
            Self::Schema(_) => schema::cmd_schema(&context.ui),
            Self::Completions(args) => completions::cmd_completions(&args, Cli::command(), &context.ui),
            Self::Man(args) => man::cmd_man(&args, Cli::command(), &context.ui),
            Self::Sandbox(args) => sandbox::cmd_sandbox(args, &context.ui).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flags_collide() {
        Cli::command().debug_assert();
    }
}
