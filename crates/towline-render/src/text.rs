//! The one place where the bytes of a user's file become text.

use std::borrow::Cow;

use crate::{Diagnostic, Place};

/// The byte-order mark.
pub(crate) const BOM: &str = "\u{feff}";

/// Decodes UTF-8, or UTF-16 if a byte-order mark says so, and drops the mark. `path` names the file in errors.
pub(crate) fn decode<'a>(path: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Diagnostic> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // Most of UTF-32, and of UTF-16 without a mark, decodes without an error, with NULs between the characters.
    let (offset, error) = match text.find('\0') {
        Some(offset) => (
            offset,
            Diagnostic::new("this file holds a NUL character")
                .detail("it may be binary, UTF-32, or UTF-16 without a byte-order mark"),
        ),
        None if is_malformed => (
            text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default(),
            Diagnostic::new(format!("this file is not valid {} text", encoding.name())),
        ),
        None => return Ok(text),
    };
    Err(error.at(place_after(path, &text[..offset])).hint("save it as UTF-8"))
}

/// Ends each line with `\n`, whether it ended with that, `\r\n` or `\r`.
pub(crate) fn with_unix_line_ends(text: &str) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

/// The place of the character that follows `before`.
fn place_after(path: &str, before: &str) -> Place {
    let before = with_unix_line_ends(before);
    let column = before.chars().rev().take_while(|&c| c != '\n').count();
    Place::new(path, 1 + before.matches('\n').count(), 1 + column)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(bytes: &[u8]) -> String {
        decode("a", bytes).unwrap_err().to_string()
    }

    #[test]
    fn invalid_bytes_are_reported_at_their_place() {
        let expected = "a:2:7: this file is not valid UTF-8 text\nhint: save it as UTF-8";
        for bytes in [&b"a: 1\nb: caf\xe9\n"[..], b"\xef\xbb\xbfa: 1\r\nb: caf\xe9", b"a: 1\rb: caf\xe9"] {
            assert_eq!(failure(bytes), expected);
        }
        assert!(failure(b"\xff\xfea\0\n\0b\0\0\xd8").starts_with("a:2:2: this file is not valid UTF-16LE text"));
    }

    #[test]
    fn a_replacement_character_that_was_written_is_text() {
        assert_eq!(decode("a", "a: \u{fffd}".as_bytes()).unwrap(), "a: \u{fffd}");
    }
}
