//! `towline logs`

use std::collections::HashMap;
use std::time::Duration;

use anstyle::AnsiColor;
use parking_lot::Mutex;
use serde_json::json;
use towline_engine::{LogLine, LogOptions};

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Text, Ui, style};

const COLOURS: [AnsiColor; 5] =
    [AnsiColor::Cyan, AnsiColor::Green, AnsiColor::Magenta, AnsiColor::Yellow, AnsiColor::Blue];

/// Show the logs of all pods and containers of some targets
#[derive(clap::Args)]
pub struct LogsArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Go on until interrupted, with new pods too
    #[arg(short = 'F', long)]
    follow: bool,
    /// Show each container's run before its last restart
    #[arg(short, long, conflicts_with = "follow")]
    previous: bool,
    /// Only lines newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = crate::args::duration)]
    since: Option<Duration>,
    /// Only this many of each container's last lines
    #[arg(long, value_name = "N")]
    tail: Option<u32>,
    /// Only this container
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// Show each line's time
    #[arg(long)]
    timestamps: bool,

    /// Do not hide the values of the app's secrets
    #[arg(long)]
    show_secrets: bool,
}

pub async fn cmd_logs(args: LogsArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let mut options = LogOptions::default();
    options.show_secrets = args.show_secrets;
    (options.follow, options.previous, options.since) = (args.follow, args.previous, args.since);
    (options.tail, options.container) = (args.tail.map(Into::into), args.container);
    let (printer, cancel) = (LogPrinter::new(ui, args.timestamps), context.cancellation());
    let print = |line| {
        printer.print(&line);
        if ui.is_output_closed() {
            cancel.cancel();
        }
    };
    Ok(context.session(&header).await?.logs(&header, &args.targets, &options, print).await?)
}

pub(super) struct LogPrinter<'a> {
    ui: &'a Ui,
    timestamps: bool,
    colours: Mutex<HashMap<String, AnsiColor>>,
}

impl<'a> LogPrinter<'a> {
    pub fn new(ui: &'a Ui, timestamps: bool) -> Self {
        Self { ui, timestamps, colours: Mutex::default() }
    }

    pub fn print(&self, line: &LogLine) {
        if self.ui.json() {
            let mut event = json!(line);
            event["event"] = "log".into();
            self.ui.stream(&event);
            return;
        }
        let source = format!("{}/{} │ ", line.pod, line.container);
        let mut colours = self.colours.lock();
        let next = COLOURS[colours.len() % COLOURS.len()];
        let mut text = Text::styled(colours.entry(source.clone()).or_insert(next).on_default(), &source);
        if let Some(time) = line.time.filter(|_| self.timestamps) {
            text.push(style::DIM, &format!("{time:.3} "));
        }
        // Many programs colour their logs. Spelled out, those codes would bury the words.
        self.ui.end_progress();
        self.ui.print_text(&text.then(&console::strip_ansi_codes(&line.text)));
    }
}
