//! The variables that stand in for flags.
//!
//! Clap takes an empty one for a value, and checks that of a global flag even where the flag follows the command's name.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

/// Parses the arguments. A variable counts only if it holds something and its flag is not given.
pub fn parse(root: &Command, words: &[OsString]) -> Result<ArgMatches, clap::Error> {
    let parse_with = |counts: &dyn Fn(&Arg) -> bool| keeping(root.clone(), counts).try_get_matches_from(words);
    let Ok(flags) = parse_with(&|_| false) else {
        // Help and mistakes in the flags come before any variable is read, and help lists the variables.
        return root.clone().try_get_matches_from(words);
    };
    let is_set = |flag: &Arg| flag.get_env().and_then(std::env::var_os).is_some_and(|value| !value.is_empty());
    let counts = |flag: &Arg| is_set(flag) && !is_given(&flags, flag);
    parse_with(&counts).map_err(|error| {
        let commands = [root].into_iter().chain(root.get_subcommands());
        let blame = |flag: &Arg| {
            let mut error = parse_with(&|other| other.get_env() == flag.get_env()).err()?;
            error.insert(ContextKind::InvalidArg, ContextValue::String(flag.get_env()?.to_string_lossy().into()));
            Some(error)
        };
        commands.flat_map(Command::get_arguments).filter(|flag| counts(flag)).find_map(blame).unwrap_or(error)
    })
}

/// Takes the variable away from each flag that does not pass the test.
fn keeping(command: Command, counts: &dyn Fn(&Arg) -> bool) -> Command {
    let command = command.mut_args(|flag| if counts(&flag) { flag } else { flag.env(None) });
    command.mut_subcommands(|inner| keeping(inner, counts))
}

fn is_given(matches: &ArgMatches, flag: &Arg) -> bool {
    let id = flag.get_id();
    (matches.ids().any(|other| other == id) && matches.value_source(id.as_str()) == Some(ValueSource::CommandLine))
        || matches.subcommand().is_some_and(|(_, inner)| is_given(inner, flag))
}
