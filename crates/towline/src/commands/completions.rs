//! `towline completions`

use crate::failure::Failure;
use crate::ui::Ui;

/// Print the script that lets a shell complete commands and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline completions bash > ~/.local/share/bash-completion/completions/towline
  towline completions fish > ~/.config/fish/completions/towline.fish
  source <(towline completions zsh)")]
pub struct CompletionsArgs {
    /// The shell to write it for
    shell: clap_complete::Shell,
}

pub fn cmd_completions(args: &CompletionsArgs, mut cli: clap::Command, ui: &Ui) -> Result<(), Failure> {
    // Straight to stdout, the generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "towline", &mut script);
    ui.print_data(&String::from_utf8_lossy(&script));
    Ok(())
}
