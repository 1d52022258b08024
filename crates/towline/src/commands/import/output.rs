//! Writes the files of an import: all of them or none, and over nothing.

use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use serde_json::json;
use towline_render::import::{File, Import, RemarkKind};
use towline_render::internal::FILE_NAMES;
use towline_render::{App, Bundle, Diagnostic, Load};

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Level, Ui, counted};

/// A folder that holds no description yet.
pub struct Output {
    pub folder: PathBuf,
}

/// Files that are removed again unless they are kept. They are checked in place, since they may name their neighbours.
pub struct Written<'a> {
    import: &'a Import,
    folder: PathBuf,
    files: Vec<(PathBuf, bool)>,
    new_folders: Vec<PathBuf>,
}

impl Output {
    pub fn new(folder: PathBuf) -> Result<Self, Diagnostic> {
        if folder.as_os_str().is_empty() || (folder.exists() && !folder.is_dir()) {
            return Err(Diagnostic::new(format!("`{}` is no folder", folder.display())).hint("name one with --out"));
        }
        let output = Self { folder };
        FILE_NAMES.iter().try_for_each(|name| output.check_free(name))?;
        Ok(output)
    }

    fn path(&self, name: &str) -> PathBuf {
        if self.folder == Path::new(".") { name.into() } else { self.folder.join(name) }
    }

    /// A link in place of a subfolder could lead a secret to where git sees it.
    fn check_free(&self, name: &str) -> Result<(), Diagnostic> {
        let parents = name.match_indices('/').map(|(at, _)| self.path(&name[..at]));
        let mut in_the_way = parents.filter(|parent| parent.is_symlink() || parent.is_file()).chain([self.path(name)]);
        match in_the_way.find(|path| path.symlink_metadata().is_ok()) {
            Some(path) => Err(Diagnostic::new(format!("{} already exists", path.display()))
                .hint("name another folder with --out; nothing was written")),
            None => Ok(()),
        }
    }

    pub fn write<'a>(&self, import: &'a Import) -> Result<Written<'a>, Failure> {
        let files = import.files();
        files.iter().try_for_each(|file| self.check_free(&file.name))?;
        let mut written = Written { import, folder: self.folder.clone(), files: Vec::new(), new_folders: Vec::new() };
        for file in &files {
            let path = self.path(&file.name);
            written
                .create(&path, file)
                .map_err(|error| Failure::system(&format!("write {}", path.display()), &error))?;
        }
        Ok(written)
    }

    /// Like [`Self::write`], where the check may add a file of this name.
    pub fn write_before<'a>(&self, import: &'a Import, name: &str) -> Result<Written<'a>, Failure> {
        self.check_free(name)?;
        let mut written = self.write(import)?;
        written.files.insert(0, (self.path(name), false));
        Ok(written)
    }
}

impl Written<'_> {
    fn create(&mut self, path: &Path, file: &File) -> io::Result<()> {
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        for folder in Vec::from_iter(missing).into_iter().rev() {
            fs::create_dir_all(folder)?;
            self.new_folders.push(folder.into());
        }
        let mut options = fs::OpenOptions::new();
        options.write(true).create_new(true);
        if file.is_private {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let mut opened = options.open(path)?;
        self.files.push((path.into(), file.is_private));
        opened.write_all(&file.content)
    }

    /// The app as any later command will read it.
    pub fn app(&self) -> Result<App, Failure> {
        let mut load = Load::default();
        load.paths = vec![self.folder.clone()];
        App::load(&load).map_err(does_not_render)
    }

    /// Checks that the files render as they stand.
    pub async fn render(&self, context: &Context) -> Result<Bundle, Failure> {
        let app = self.app()?;
        app.render(&context.facts(&app).await?).map_err(does_not_render)
    }

    /// Keeps the files and reports on them. `checked` says what has been proved of them, and `next` is the command to
    /// go on with, without `towline` and `-f`.
    pub fn keep(mut self, ui: &Ui, checked: Option<&str>, next: &str) {
        self.files.retain(|(path, _)| path.exists());
        let (files, remarks) = (std::mem::take(&mut self.files), &self.import.remarks);
        self.new_folders.clear();
        let names = |private: bool| {
            let chosen = files.iter().rev().filter(|(_, is_private)| *is_private == private);
            Vec::from_iter(chosen.map(|(path, _)| path.display().to_string()))
        };
        let (public, private) = (names(false), names(true));
        if ui.json() {
            return ui
                .print_json(&json!({"written": public, "private": private, "remarks": remarks, "checked": checked}));
        }
        for remark in remarks {
            match remark.kind {
                RemarkKind::ToDo => ui.diagnostic(Level::Warning, &remark.diagnostic),
                RemarkKind::LeftOut => ui.note(&format!("left out: {}", remark.diagnostic)),
                RemarkKind::Note => ui.note(&format!("note: {}", remark.diagnostic)),
            }
        }
        let lines = counted(self.import.text().lines().count(), "line");
        let others = if files.len() > 1 {
            format!(", and {} beside it", counted(files.len() - 1, "file"))
        } else {
            String::new()
        };
        ui.print(&format!("Wrote {} with {lines}{others}.", public.first().map_or("", String::as_str)));
        if !private.is_empty() {
            let folder = self.folder.join(towline_render::import::PRIVATE_FOLDER);
            ui.print(&format!(
                "Secret values are in {}, which git ignores.",
                folder.strip_prefix(".").unwrap_or(&folder).display()
            ));
        }
        checked.into_iter().for_each(|checked| ui.print(checked));
        let file = if self.folder == Path::new(".") { String::new() } else { format!(" -f {}", self.folder.display()) };
        ui.print(&format!("Next: towline {next}{file}"));
    }
}

impl Drop for Written<'_> {
    fn drop(&mut self) {
        self.files.iter().rev().for_each(|(path, _)| _ = fs::remove_file(path));
        self.new_folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

fn does_not_render(error: towline_render::Error) -> Failure {
    Failure::from(error).about("the imported description does not render, so it was not kept")
}
