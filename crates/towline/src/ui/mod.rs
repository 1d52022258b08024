//! Everything that is printed. Results go to stdout, progress to stderr.

mod canary;
mod diagnostic;
mod effects;
mod endpoints;
mod entries;
mod explained;
mod fleet_plans;
mod fleet_progress;
mod outcome;
mod overview;
mod plan;
mod progress;
mod table;
mod text;

use std::io::{self, ErrorKind, IsTerminal as _, Write as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::Serialize;
pub use towline_render::internal::counted;
use towline_render::{Diagnostic, ObjectId};
use tracing_subscriber::layer::SubscriberExt as _;
use tracing_subscriber::util::SubscriberInitExt as _;

pub use self::canary::{canary_steps, planned_canary};
pub use self::diagnostic::Level;
pub use self::effects::image_change;
pub use self::entries::{Entry, Room};
pub use self::fleet_plans::listed;
pub use self::overview::result_text;
pub use self::plan::{Detail, action_style, heading, inputs, totals};
use self::progress::Progress;
pub use self::progress::state_style;
pub use self::table::Table;
pub use self::text::{Text, ago, style};
use crate::args::{Format, OutputArgs};

/// The `version` of every JSON document and line. Fields may be added under one version; none is removed or changed.
const JSON_VERSION: u32 = 1;

#[derive(Clone)]
pub struct Ui(Arc<Shared>);

struct Shared {
    format: Format,
    verbose: bool,
    /// Plans are shown without diffs.
    summary: bool,
    /// The command prints JSON lines rather than one document.
    is_streaming: AtomicBool,
    /// Objects in the app's home namespace are named without it.
    home: Mutex<String>,
    progress: Progress,
    /// There is one if the command is about several environments.
    fleet: Mutex<Option<fleet_progress::Fleet>>,
    /// The first failure to write a result.
    write_error: Mutex<Option<io::Error>>,
}

impl Ui {
    pub fn new(args: &OutputArgs) -> Self {
        if args.debug {
            // Only our own lines: a dependency's could hold a header or a body.
            let ours = tracing_subscriber::filter::Targets::new().with_target("towline", tracing::Level::DEBUG);
            let lines = tracing_subscriber::fmt::layer()
                .with_writer(std::io::stderr)
                .with_target(false)
                .with_timer(tracing_subscriber::fmt::time::uptime());
            tracing_subscriber::registry().with(lines).with(ours).init();
        }
        let is_capable = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let is_live = is_capable && std::env::var_os("CI").is_none() && !args.debug && !args.verbose;
        Self(Arc::new(Shared {
            format: args.format,
            verbose: args.verbose || args.debug,
            summary: args.summary,
            is_streaming: AtomicBool::new(false),
            home: Mutex::default(),
            progress: Progress::new(is_live),
            fleet: Mutex::default(),
            write_error: Mutex::default(),
        }))
    }

    pub fn json(&self) -> bool {
        self.0.format == Format::Json
    }

    pub fn verbose(&self) -> bool {
        self.0.verbose
    }

    pub fn is_summary(&self) -> bool {
        self.0.summary
    }

    /// A line of the result.
    pub fn print(&self, text: &str) {
        self.print_text(&Text::plain(text));
    }

    pub fn print_text(&self, text: &Text) {
        self.0.progress.suspend(|| self.note_write(writeln!(anstream::stdout(), "{text}")));
    }

    /// Data for another program, such as YAML, byte for byte.
    pub fn print_data(&self, data: &str) {
        if std::io::stdout().is_terminal() {
            return self.print(data.trim_end_matches('\n'));
        }
        let mut stdout = std::io::stdout();
        self.note_write(stdout.write_all(data.as_bytes()).and_then(|()| stdout.flush()));
    }

    /// A failed write must not stop a delivery halfway, so it is kept for the end.
    fn note_write(&self, result: io::Result<()>) {
        if let Err(error) = result {
            self.0.write_error.lock().get_or_insert(error);
        }
    }

    /// Whether a result could not be written, be it only that its reader has gone.
    pub fn is_output_closed(&self) -> bool {
        self.0.write_error.lock().is_some()
    }

    /// Why results are incomplete. A reader that has had enough, as `head` does, is no fault.
    pub fn take_write_error(&self) -> Option<io::Error> {
        self.0.write_error.lock().take().filter(|error| error.kind() != ErrorKind::BrokenPipe)
    }

    /// One document. An object gets the version of its shape.
    pub fn print_json(&self, value: &impl Serialize) {
        self.print_data(&format!("{:#}\n", versioned(value)));
    }

    /// From here on, JSON output is one line for each event.
    pub fn begin_stream(&self) {
        self.0.is_streaming.store(true, Ordering::Relaxed);
    }

    /// Prints a JSON line, and says so, if that is what this command prints.
    pub fn stream(&self, value: &impl Serialize) -> bool {
        let is_streaming = self.json() && self.0.is_streaming.load(Ordering::Relaxed);
        if is_streaming {
            self.print_data(&format!("{}\n", versioned(value)));
        }
        is_streaming
    }

    /// As the engine's warnings are shown.
    pub fn warn(&self, message: &str) {
        if !self.stream(&serde_json::json!({"event": "warning", "message": message})) {
            self.diagnostic(Level::Warning, &Diagnostic::new(message));
        }
    }

    /// A line of progress.
    pub fn note(&self, text: &str) {
        self.note_prose(&Text::plain(text));
    }

    /// A line of progress, folded between words on a terminal.
    pub fn note_prose(&self, text: &Text) {
        self.note_text(&text.folded_for(&console::Term::stderr()));
    }

    /// A line of the result, folded between words on a terminal.
    pub fn print_prose(&self, text: &Text) {
        self.print_text(&text.folded_for(&console::Term::stdout()));
    }

    pub fn note_text(&self, text: &Text) {
        self.0.progress.suspend(|| drop(writeln!(anstream::stderr(), "{text}")));
    }

    pub async fn confirm(&self, question: &str) -> bool {
        self.ask(question, "y/N").await.is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
    }

    /// `None` at the end of the input.
    pub async fn ask(&self, question: &str, choices: &str) -> Option<String> {
        drop(write!(anstream::stderr(), "{} ", Text::styled(style::BOLD, question).then(&format!(" [{choices}]"))));
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()).await;
        answer.ok().flatten().map(|answer| answer.trim().into())
    }

    pub fn set_home(&self, namespace: &str) {
        *self.0.home.lock() = namespace.into();
    }

    /// `Kind/name`, with the namespace where it is not the app's own.
    pub fn name(&self, id: &ObjectId) -> String {
        match &id.namespace {
            Some(namespace) if *namespace != *self.0.home.lock() => {
                format!("{id} in {namespace}")
            }
            _ => id.to_string(),
        }
    }
}

fn versioned(value: &impl Serialize) -> serde_json::Value {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    if let Some(object) = value.as_object_mut() {
        object.entry("version").or_insert(JSON_VERSION.into());
    }
    value
}
