//! The command line: arguments, terminal, JSON, hints and exit codes. What it does is the engine's.

mod args;
mod cli;
mod commands;
mod context;
mod delivery;
mod failure;
mod folder;
mod interrupt;
#[cfg(test)]
mod reference;
mod terminal;
mod ui;

use clap::{CommandFactory as _, Parser as _};

use crate::cli::Cli;
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Ui;

fn main() {
    let Cli { command, global } = Cli::parse_from(args::commands_first(&Cli::command(), std::env::args_os()));
    let ui = Ui::new(&global.output);
    let result = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let result = runtime.block_on(command.run(&Context::new(global, ui.clone())));
            // A prompt or a credential plugin may still be blocking a thread.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Failure::system("start", &error)),
    };
    std::process::exit(result.map_or_else(|failure| failure.report(&ui), |()| 0));
}
