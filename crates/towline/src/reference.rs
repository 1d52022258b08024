//! Keeps the manual in step with the flags, and with itself.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use clap::{Arg, Command, CommandFactory as _};

use crate::cli::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");

fn page() -> String {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut page = String::from("# Commands\n\nThis page is generated from the same source as `towline --help`.\n\n");
    page += "| Command | Does |\n|---|---|\n";
    for command in root.get_subcommands() {
        let name = command.get_name();
        writeln!(page, "| [`{name}`](#towline-{name}) | {} |", cell(command.get_about())).unwrap();
    }
    writeln!(page, "\n{}\n\n## Flags of every command", root.get_after_help().unwrap()).unwrap();
    table(&mut page, root.get_arguments().filter(|flag| flag.is_global_set()));
    root.get_subcommands().for_each(|command| section(&mut page, command));
    page
}

fn section(page: &mut String, command: &Command) {
    let about = command.get_long_about().or(command.get_about()).unwrap();
    let usage = command.clone().render_usage().to_string();
    let usage: Vec<_> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    let name = command.get_bin_name().unwrap();
    writeln!(page, "\n## {name}\n\n{about}\n\n```text\n{}\n```", usage.join("\n")).unwrap();
    command.get_visible_aliases().for_each(|alias| writeln!(page, "\nAlso called `{alias}`.").unwrap());
    table(page, command.get_arguments().filter(|flag| !flag.is_global_set() && flag.get_id() != "help"));
    if let Some(examples) = command.get_after_long_help().or(command.get_after_help()) {
        writeln!(page, "\n```text\n{examples}\n```").unwrap();
    }
    command.get_subcommands().filter(|inner| !inner.is_hide_set()).for_each(|inner| section(page, inner));
}

fn table<'a>(page: &mut String, flags: impl Iterator<Item = &'a Arg>) {
    for (index, flag) in flags.filter(|flag| !flag.is_hide_set()).enumerate() {
        if index == 0 {
            *page += "\n| Argument | Meaning |\n|---|---|\n";
        }
        let short = flag.get_short().filter(|_| flag.get_long().is_some()).map(|short| format!("-{short}, "));
        let mut meaning = cell(flag.get_help());
        if flag.get_action().takes_values() {
            let words: Vec<_> =
                flag.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
            meaning.extend((!words.is_empty()).then(|| format!(" [one of: {}]", words.join(", "))));
            meaning.extend(flag.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
        }
        meaning.extend(flag.get_env().map(|name| format!(" [variable: `{}`]", name.display())));
        writeln!(page, "| `{}{flag}` | {} |", short.unwrap_or_default(), meaning.trim()).unwrap();
    }
}

fn cell(text: Option<&clap::builder::StyledStr>) -> String {
    text.map(ToString::to_string).unwrap_or_default().replace('|', "\\|").replace('\n', " ")
}

#[test]
fn the_command_reference_is_fresh() {
    if std::env::var_os("TOWLINE_BLESS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n") == page(),
        "docs/commands.md is stale: run `TOWLINE_BLESS=1 cargo test --workspace --bin towline reference`"
    );
}

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let listed = ["docs", "docs/description"].iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let paths = listed.map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let pages = paths.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_command_line_in_the_manual_parses() {
    let mut checked = 0;
    for (path, text) in pages() {
        for line in text.split("```").skip(1).step_by(2).flat_map(str::lines) {
            let line = line.trim().trim_start_matches("$ ").trim_start_matches("- ").trim_start_matches("run: ");
            // Synopses, and lines that take a shell to read.
            if !line.starts_with("towline ") || line.contains(['[', '"', '\'', '$', '\\']) {
                continue;
            }
            let words = line.split_whitespace().take_while(|word| !["#", ">", "<", "|"].contains(word));
            if let Err(error) = Cli::command().try_get_matches_from(words) {
                assert!(!error.use_stderr(), "{}: {line}\n{error}", path.display());
            }
            checked += 1;
        }
    }
    assert!(checked > 30, "{checked}");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let content = std::fs::read_to_string(&target).unwrap_or_default();
            let has_section = content.lines().any(|line| line.starts_with('#') && anchor(line) == section);
            assert!(target.exists() && (section.is_empty() || has_section), "{}: {link}", path.display());
        }
    }
}
