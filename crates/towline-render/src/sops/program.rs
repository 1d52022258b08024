//! Decryption by the `sops` program, which hands the plain text back through a pipe.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write as _};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use super::tree;
use crate::Diagnostic;
use crate::yaml::{Mark, Source};

const EXIT_DAMAGED_VALUE: i32 = 25;
const EXITS_BAD_MAC: [i32; 3] = [24, 51, 52];
const MOST_LINES: usize = 20;

/// Plain texts by their encrypted text. One run renders several times, and a key service is slow or asks for a PIN.
static OPENED: Mutex<BTreeMap<(&str, String), Vec<u8>>> = Mutex::new(BTreeMap::new());

pub(super) fn decrypt(source: &Arc<Source>, format: &'static str) -> Result<Vec<u8>, Diagnostic> {
    let mut opened = OPENED.lock();
    let key = (format, source.text.clone());
    if let Some(plain) = opened.get(&key) {
        return Ok(plain.clone());
    }
    let mark = Mark::start(source);
    let output = run(source, format).map_err(|error| {
        let cause =
            if error.kind() == ErrorKind::NotFound { "is not on PATH".into() } else { format!("cannot run: {error}") };
        Diagnostic::new(format!("this file's keys need the `sops` program, which {cause}"))
            .at(mark.place())
            .hint("install SOPS, or give an age key that the file is encrypted for in SOPS_AGE_KEY")
    })?;
    // The messages of `sops` for these are not shown, since they hold the value or the hash of the plain text.
    match output.status.code() {
        Some(EXIT_DAMAGED_VALUE) => {
            return Err(tree::damaged(&mark, "a value of this file is damaged, moved or not encrypted"));
        }
        Some(code) if EXITS_BAD_MAC.contains(&code) => return Err(tree::mac_mismatch(&mark)),
        _ => {}
    }
    if !output.status.success() {
        let mut error =
            Diagnostic::new(format!("sops could not decrypt this file ({})", output.status)).at(mark.place());
        let words = String::from_utf8_lossy(&output.stderr);
        error.details.extend(words.lines().filter(|line| !line.trim().is_empty()).take(MOST_LINES).map(Into::into));
        return Err(error.hint("log in to the key service, or provide one of the file's keys"));
    }
    Ok(opened.entry(key).or_insert(output.stdout).clone())
}

fn run(source: &Source, format: &str) -> io::Result<Output> {
    let mut sops = Command::new("sops");
    sops.args(["--decrypt", "--input-type", format, "--output-type", format]);
    if Path::new(&source.path).is_file() {
        // Standard input stays the terminal, on which it may ask for a passphrase.
        return sops.arg(std::path::absolute(&source.path)?).stdin(Stdio::inherit()).output();
    }
    let mut child =
        sops.arg("/dev/stdin").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let input = child.stdin.take();
    std::thread::scope(|scope| {
        scope.spawn(|| input.map(|mut input| input.write_all(source.text.as_bytes())));
        child.wait_with_output()
    })
}
