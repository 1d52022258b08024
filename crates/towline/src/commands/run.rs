//! `towline run`

use serde_json::json;
use towline_engine::{JobOutcome, JobResult, Session, Source, Streams, Task};
use towline_render::Diagnostic;

use super::exec::pass_on;
use super::logs::LogPrinter;
use crate::context::Context;
use crate::failure::Failure;
use crate::terminal;
use crate::ui::{Text, Ui, style};

/// Run a Job, a CronJob or a named task now, and show its output
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  towline run migrate\n  towline run console -- --read-only")]
pub struct RunArgs {
    /// A Job, a CronJob, or a command with a `run` list
    name: String,
    /// Pass a task's output on unchanged, even if it goes to no terminal
    #[arg(long)]
    show_secrets: bool,
    /// More arguments for a task
    #[arg(value_name = "ARGUMENT", last = true)]
    arguments: Vec<String>,
}

pub async fn cmd_run(args: RunArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let session = context.session(&header).await?;
    let has_files = context.has_files();
    let task = match session.task(&header, None, &args.name).await {
        // A Job runs as it was delivered, so the files, which may want inputs, are not read for it.
        Ok(None) => None,
        _ if has_files => session.task(&header, Some(&Source::from(context.app()?)), &args.name).await?,
        recorded => recorded?,
    };
    if task.is_none() || !has_files {
        context.warn_of_inputs(&format!("`{}` runs as it was last applied", args.name));
    }
    match task {
        _ if args.show_secrets && (task.is_none() || ui.json()) => {
            Err(Diagnostic::new("--show-secrets is for a task that is run as text")
                .hint("for a Job's output, use `towline logs --show-secrets`")
                .into())
        }
        Some(task) if args.show_secrets => run_task(context, &session, &task.showing_secrets(), &args.arguments).await,
        Some(task) if is_stdout_data() => run_task(context, &session, &task.failing_if_hidden(), &args.arguments).await,
        Some(task) => run_task(context, &session, &task, &args.arguments).await,
        None if !args.arguments.is_empty() => {
            Err(Diagnostic::new(format!("`{}` is a Job, which takes no arguments", args.name))
                .hint("leave them out")
                .into())
        }
        None => {
            let printer = LogPrinter::new(ui, false);
            conclude(ui, &session.run_job(&header, &args.name, |line| printer.print(&line)).await?)
        }
    }
}

/// Whether the standard output leads to a file or a program of its own, as a backup does. A log takes the standard
/// error too, though a CI runner may read the two through a pipe each.
#[cfg(unix)]
fn is_stdout_data() -> bool {
    use std::os::fd::{AsFd as _, BorrowedFd};
    use std::os::unix::fs::{FileTypeExt as _, MetadataExt as _};

    let metadata = |stream: BorrowedFd<'_>| std::fs::File::from(stream.try_clone_to_owned().ok()?).metadata().ok();
    metadata(std::io::stdout().as_fd()).zip(metadata(std::io::stderr().as_fd())).is_some_and(|(stdout, stderr)| {
        (stdout.is_file() && (stdout.dev(), stdout.ino()) != (stderr.dev(), stderr.ino()))
            || (stdout.file_type().is_fifo() && !stderr.file_type().is_fifo())
    })
}

#[cfg(not(unix))]
fn is_stdout_data() -> bool {
    false
}

async fn run_task(context: &Context, session: &Session, task: &Task, more: &[String]) -> Result<(), Failure> {
    let ui = &context.ui;
    if ui.json() {
        let outcome = session.run_task(task, more).await?;
        let result = if outcome.exit_code == 0 { JobResult::Succeeded } else { JobResult::Failed };
        ui.stream(&json!({"event": "outcome", "result": result, "commands": [&outcome]}));
        return pass_on(outcome.exit_code);
    }
    let (streams, raw_mode) = match task.workload() {
        Some(_) => terminal::streams()?,
        None => {
            context.interrupt().leave_ctrl_c_to_child();
            (Streams::new(tokio::io::sink(), tokio::io::sink()), None)
        }
    };
    let result = session.attach_task(task, more, streams).await;
    drop(raw_mode);
    pass_on(result?)
}

fn conclude(ui: &Ui, outcome: &JobOutcome) -> Result<(), Failure> {
    ui.end_progress();
    let (job, reason) = (ui.name(&outcome.job), &outcome.reason);
    let mut line = json!(outcome);
    line["event"] = "outcome".into();
    let is_said = ui.stream(&line);
    let problem = match outcome.result {
        JobResult::Succeeded if is_said => return Ok(()),
        JobResult::Succeeded => {
            ui.note_text(&Text::styled(style::GOOD, &format!("{job} succeeded.")));
            return Ok(());
        }
        JobResult::TimedOut => Diagnostic::new(format!("{job} timed out: {reason}"))
            .hint("give it longer with --timeout, or raise its `timeout` or `deadline`"),
        JobResult::StillRunning => {
            Diagnostic::new(format!("interrupted, and {job} goes on")).hint("follow it with `towline logs --follow`")
        }
        _ => Diagnostic::new(format!("{job} failed: {reason}")).hint("fix it and apply again"),
    };
    Err(Failure::cluster(problem))
}
