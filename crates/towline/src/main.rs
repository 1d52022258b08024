//! The command line: arguments, terminal, JSON, hints and exit codes. What it does is the engine's.

mod args;
mod author;
mod cli;
mod commands;
mod context;
mod delivery;
mod failure;
mod fleet;
mod folder;
mod interrupt;
mod markdown;
#[cfg(test)]
mod reference;
mod sandbox;
mod terminal;
mod ui;
mod variables;

use clap::{CommandFactory as _, FromArgMatches as _};

use crate::args::Typed;
use crate::cli::Cli;
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Ui;

fn main() {
    let root = Cli::command();
    let words = args::commands_first(&root, std::env::args_os());
    let matches = variables::parse(&root, &words).unwrap_or_else(|error| error.exit());
    let Cli { command, global } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let ui = Ui::new(&global.output);
    let typed = Typed::new(&matches);
    let locators = typed.locators.clone();
    let result = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let result = runtime.block_on(command.run(&Context::new(global, typed, ui.clone())));
            // A prompt or a credential plugin may still be blocking a thread.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Failure::system("start", &error)),
    };
    let code = result.map_or_else(|failure| failure.reminding_of(&locators).report(&ui), |()| 0);
    let lost_output = ui.take_write_error().map(|error| Failure::system("write to standard output", &error));
    std::process::exit(lost_output.map_or(code, |failure| failure.report(&ui)));
}
