//! `towline man`

use std::path::PathBuf;

use crate::failure::Failure;
use crate::ui::Ui;

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline man ~/.local/share/man/man1")]
pub struct ManArgs {
    /// The folder to write them into
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn cmd_man(ManArgs { folder }: &ManArgs, cli: clap::Command, ui: &Ui) -> Result<(), Failure> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(cli, folder))
        .map_err(|error| Failure::system(&format!("write to {}", folder.display()), &error))?;
    ui.note(&format!("Wrote the man pages to {}.", folder.display()));
    Ok(())
}
