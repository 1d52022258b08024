//! `towline init`

use std::fs;
use std::io::{self, ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use serde_json::json;
use towline_render::Diagnostic;
use towline_render::internal::{FILE_NAMES, starter};

use crate::context::Context;
use crate::failure::Failure;

/// Write a first towline.yaml
///
/// The app is named as --app says, or else after the folder. An existing description is never overwritten.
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
    let write = || -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        fs::File::create_new(&path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists if folder.is_dir() => taken(&path),
        _ => Diagnostic::new(format!("cannot write {}: {error}", path.display())).hint("name another folder"),
    })?;
    if ui.json() {
        ui.print_json(&json!({"path": path.display().to_string(), "app": name}));
        return Ok(());
    }
    let file = if is_here { String::new() } else { format!(" -f {}", folder.display()) };
    ui.print(&format!("Wrote {} for app {name}. Next:", path.display()));
    ui.print(&format!("  towline render{file}            prints its objects"));
    ui.print(&format!("  towline apply{file} --sandbox   tries them on a local control plane"));
    Ok(())
}

/// Characters that a name cannot hold become dashes.
fn name_after(folder: &Path) -> String {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let last = whole.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let dashed: String = last.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(63).collect();
    Some(dashed.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("app").into()
}
