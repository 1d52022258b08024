//! The text of one file, and positions in it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::budget::{self, Cost};
use crate::{Diagnostic, Place, limits, text};

const EXCERPT_CHARS: usize = 240;

/// A file as UTF-8 with `\n` line ends.
pub(crate) struct Source {
    pub path: String,
    pub text: String,
    /// Whether `text` has lost a UTF-8 byte-order mark, which SOPS reads as content.
    pub has_utf8_bom: bool,
    /// The lines that may hold a secret. Until they are known, all may.
    secret_lines: OnceLock<Vec<RangeInclusive<u32>>>,
    line_starts: OnceLock<Vec<usize>>,
    /// The values that were encrypted in the file.
    decrypted: OnceLock<Arc<BTreeSet<String>>>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Arc<Self>, Diagnostic> {
        Self::decode(&path.display().to_string(), &Self::bytes(path)?)
    }

    /// The content of a file, unchanged.
    pub fn bytes(path: &Path) -> Result<Vec<u8>, Diagnostic> {
        let spend = |cost| budget::spend_at(cost, || Some(Place::new(path.display().to_string(), 0, 0)));
        spend(Cost::FILE)?;
        crate::files_read::note(path);
        let mut bytes = Vec::new();
        File::open(path).and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(
            |error| {
                Diagnostic::new(format!("cannot read {}: {error}", path.display()))
                    .hint("check the path and its permissions")
            },
        )?;
        check_size(&path.display().to_string(), &bytes)?;
        spend(Cost::bytes(bytes.len()))?;
        Ok(bytes)
    }

    /// The error for a file that holds nothing, as a failed `generate > file` leaves it.
    pub fn empty_error(path: &str, instead: &str) -> Diagnostic {
        Diagnostic::new("this file holds nothing").at(Place::new(path, 1, 1)).hint(format!("restore it; or {instead}"))
    }

    pub fn decode(path: &str, bytes: &[u8]) -> Result<Arc<Self>, Diagnostic> {
        check_size(path, bytes)?;
        Ok(Arc::new(Self {
            path: path.into(),
            // A program that adds a mark without looking leaves two.
            text: text::with_unix_line_ends(text::decode(path, bytes)?.trim_start_matches(text::BOM)),
            has_utf8_bom: bytes.starts_with(text::BOM.as_bytes()),
            secret_lines: OnceLock::new(),
            line_starts: OnceLock::new(),
            decrypted: OnceLock::new(),
        }))
    }

    /// The decrypted content of this file, under the same path. No error quotes a line of it.
    pub fn with_plain_text(&self, plain: &[u8]) -> Result<Arc<Self>, Diagnostic> {
        Self::decode(&self.path, plain).inspect(|plain| plain.conceal_all())
    }

    /// Allows excerpts of all lines but these. The first call decides.
    pub fn conceal(&self, lines: Vec<RangeInclusive<u32>>) {
        self.secret_lines.get_or_init(|| lines);
    }

    pub fn conceal_all(&self) {
        self.conceal(vec![0..=u32::MAX]);
    }

    pub fn set_decrypted(&self, texts: BTreeSet<String>) {
        self.decrypted.get_or_init(|| texts.into());
    }

    pub fn decrypted(&self) -> Arc<BTreeSet<String>> {
        self.decrypted.get().cloned().unwrap_or_default()
    }

    fn excerpt(&self, line: u32) -> Option<String> {
        if self.secret_lines.get()?.iter().any(|lines| lines.contains(&line)) {
            return None;
        }
        let starts = self
            .line_starts
            .get_or_init(|| [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let rest = &self.text[*starts.get((line as usize).checked_sub(1)?)?..];
        let text = rest.chars().take_while(|&c| c != '\n').take(EXCERPT_CHARS + 1);
        let text: String = text.map(|c| if c.is_control() { ' ' } else { c }).collect();
        (text.chars().count() <= EXCERPT_CHARS).then_some(text)
    }
}

fn check_size(path: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
    if bytes.len() > limits::FILE_BYTES {
        return Err(Diagnostic::new(format!("{path} is larger than {} MiB", limits::FILE_BYTES >> 20))
            .hint("split it into several files"));
    }
    Ok(())
}

/// A position that can quote its line.
#[derive(Clone)]
pub(crate) struct Mark {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
}

impl Mark {
    pub fn start(source: &Arc<Source>) -> Self {
        Self { source: source.clone(), line: 1, column: 1 }
    }

    /// Names another file, and no line in it. What was encrypted here stays hidden in its messages.
    pub fn in_unread_file(&self, path: &str) -> Self {
        let (text, has_utf8_bom, secret_lines, line_starts) = Default::default();
        let decrypted = self.source.decrypted.clone();
        let source = Source { path: path.into(), text, has_utf8_bom, secret_lines, line_starts, decrypted };
        Self { source: source.into(), line: 0, column: 0 }
    }

    pub fn place(&self) -> Place {
        Place { path: self.source.path.clone(), line: self.line as usize, column: self.column as usize }
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::new(message))
    }

    /// Gives the diagnostic this place, unless it has one.
    pub fn locate(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        if diagnostic.place.is_none() && budget::spend(Cost::DIAGNOSTIC, self).is_ok() {
            diagnostic.place = Some(self.place());
            diagnostic.excerpt = self.source.excerpt(self.line);
            for secret in self.source.decrypted().iter().rev() {
                for quoted in [format!("`{secret}`"), format!("`{}`", secret.escape_debug()), format!("{secret:?}")] {
                    let Diagnostic { message, details, hint, .. } = &mut diagnostic;
                    [message]
                        .into_iter()
                        .chain(details)
                        .chain(hint)
                        .for_each(|text| *text = text.replace(&quoted, "`***`"));
                }
            }
        }
        diagnostic
    }

    /// The folder of the file, which paths written here start from.
    pub fn folder(&self) -> PathBuf {
        Path::new(&self.source.path).parent().map(Into::into).unwrap_or_default()
    }
}

impl std::fmt::Debug for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.place())
    }
}
