//! `towline init`

use std::fs;
use std::io::{self, ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use serde_json::json;
use towline_render::Diagnostic;
use towline_render::import::{Offer, app_name, offers, shell_word};
use towline_render::internal::{FILE_NAMES, starter};

use crate::context::Context;
use crate::failure::Failure;

/// Write a first towline.yaml
///
/// The app is named as --app says, or else after the folder. An existing description is never overwritten. If the
/// folder has a Compose file, manifests or a chart, the import that suits them is offered.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline init
  towline init deploy --app shop -n shop-dev")]
pub struct InitArgs {
    /// The folder to write it into, which is made if need be
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn cmd_init(InitArgs { folder }: InitArgs, context: &Context) -> Result<(), Failure> {
    let (ui, given) = (&context.ui, &context.args.app);
    if !given.files.is_empty() {
        return Err(Diagnostic::new("init reads no files")
            .hint("name the folder without -f: towline init FOLDER")
            .into());
    }
    let is_here = folder == Path::new(".");
    let in_folder = |name: &str| if is_here { PathBuf::from(name) } else { folder.join(name) };
    let taken = |path: &Path| {
        Diagnostic::new(format!("{} already exists", path.display())).hint("edit it, or name another folder")
    };
    let [path, other_spelling] = FILE_NAMES.map(in_folder);
    if other_spelling.exists() {
        return Err(taken(&other_spelling).into());
    }
    let name = given.app.clone().unwrap_or_else(|| name_after(&folder));
    let text = starter(&name, given.namespace.as_deref())?;
    let imports: Vec<_> = offers(&folder).into_iter().map(|offer| import_command(offer, &folder)).collect();
    let write = || -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        fs::File::create_new(&path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists if folder.is_dir() => taken(&path),
        _ => Diagnostic::new(format!("cannot write {}: {error}", path.display())).hint("name another folder"),
    })?;
    if ui.json() {
        ui.print_json(&json!({"path": path.display().to_string(), "app": name, "imports": imports}));
        return Ok(());
    }
    let file = if is_here { String::new() } else { format!(" -f {}", folder.display()) };
    ui.print(&format!("Wrote {} for app {name}. Next:", path.display()));
    ui.print(&format!("  towline render{file}            prints its objects"));
    ui.print(&format!("  towline apply{file} --sandbox   tries them on a local control plane"));
    if !imports.is_empty() {
        ui.print(&format!("To start from what this folder has instead, remove {} and run:", path.display()));
        imports.iter().for_each(|command| ui.print(&format!("  {command}")));
    }
    Ok(())
}

fn import_command(offer: Offer, folder: &Path) -> String {
    let is_here = folder == Path::new(".");
    let word =
        |path: &Path| shell_word(path.strip_prefix(".").ok().filter(|rest| *rest != Path::new("")).unwrap_or(path));
    let source = match offer {
        Offer::Compose(_) if is_here => "compose".into(),
        Offer::Compose(file) => format!("compose {}", word(&file)),
        Offer::Manifests(paths) => {
            format!("manifests {}", Vec::from_iter(paths.iter().map(|path| word(path))).join(" "))
        }
        Offer::Chart(chart) => format!("helm RELEASE --chart {}", word(&chart)),
    };
    format!("towline import {source}{}", if is_here { String::new() } else { format!(" --out {}", word(folder)) })
}

pub fn name_after(folder: &Path) -> String {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.into());
    app_name(&whole.file_name().unwrap_or_default().to_string_lossy())
}
