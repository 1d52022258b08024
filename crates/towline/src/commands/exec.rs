//! `towline exec`

use std::io::IsTerminal as _;

use towline_engine::Pod;
use towline_render::Diagnostic;

use crate::context::Context;
use crate::failure::Failure;
use crate::terminal;
use crate::ui::Ui;

/// Run a program in a ready pod, and exit with its code
#[derive(clap::Args)]
#[command(after_help = "Example:\n  towline exec web -- ls -l /etc")]
pub struct ExecArgs {
    #[command(flatten)]
    place: PlaceArgs,
    /// The program and its arguments, which no shell reads
    #[arg(value_name = "PROGRAM", required = true, last = true)]
    arguments: Vec<String>,
}

/// Where to run it.
#[derive(clap::Args)]
pub struct PlaceArgs {
    /// A name from the description, or Kind/name
    target: String,
    /// The pod [default: the newest ready one; a terminal asks]
    #[arg(long, value_name = "NAME")]
    pod: Option<String>,
    /// The container [default: the pod's first]
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
}

pub async fn cmd_exec(args: ExecArgs, context: &Context) -> Result<(), Failure> {
    exec(&args.place, &args.arguments, context).await
}

pub(super) async fn exec(place: &PlaceArgs, arguments: &[String], context: &Context) -> Result<(), Failure> {
    let header = context.header()?;
    let session = context.session(&header).await?;
    let pods = session.pods(&header, &place.target).await?;
    let pod = match &place.pod {
        // It need not be ready: that may be the very thing to look into.
        Some(name) => pods.iter().find(|pod| pod.name == *name).cloned().ok_or_else(|| {
            let names: Vec<_> = pods.iter().map(|pod| pod.name.as_str()).collect();
            let hint =
                if names.is_empty() { "it has none".into() } else { format!("choose from: {}", names.join(", ")) };
            Diagnostic::new(format!("`{}` has no pod {name}", place.target)).hint(hint)
        })?,
        None => {
            let ready = Pod::ready_among(&pods, &place.target)?;
            let chosen = context.cancellation().run_until_cancelled(choose(&context.ui, ready)).await;
            chosen.flatten().ok_or_else(|| Failure::cluster(Diagnostic::new("no pod was chosen")))?
        }
    };
    let (streams, raw_mode) = terminal::streams()?;
    let result = session.exec(&pod, place.container.as_deref(), arguments, streams).await;
    drop(raw_mode);
    pass_on(result?)
}

pub(super) fn pass_on(code: i32) -> Result<(), Failure> {
    if code == 0 { Ok(()) } else { Err(Failure::silent(code)) }
}

async fn choose(ui: &Ui, pods: Vec<Pod>) -> Option<Pod> {
    if pods.len() == 1 || !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return pods.into_iter().next();
    }
    pods.iter().zip(1..).for_each(|(pod, number)| ui.note(&format!("{number:>3}  {}", pod.name)));
    loop {
        let answer = ui.ask("Which pod?", "1").await?;
        let number = if answer.is_empty() { Ok(1) } else { answer.parse::<usize>() };
        if let Some(pod) = number.ok().and_then(|number| pods.get(number.checked_sub(1)?)) {
            return Some(pod.clone());
        }
    }
}
