//! Which parts of a random text are passwords, and what the cluster has in their place.

use std::ops::Range;

const SHORTEST: usize = 6;
/// Two random texts may begin or end alike by chance, but hardly for this long.
const NO_CHANCE: usize = 4;

/// Text that is random from its start to its end.
pub(super) struct Password {
    /// In each of the two renders.
    pub fresh: [String; 2],
    pub live: String,
}

impl Password {
    /// The whole text, if it is one.
    pub fn whole([one, other]: [&str; 2], live: &str) -> Option<Self> {
        let alike = |pairs: &mut dyn Iterator<Item = (u8, u8)>| pairs.take_while(|(a, b)| a == b).count();
        let [first, second] = [one, other].map(|text| text.trim_end().trim_end_matches('=').bytes());
        let is_password = one.len() == other.len()
            && one.len() >= SHORTEST
            && !one.trim_end().contains('\n')
            && alike(&mut first.clone().zip(second.clone())) < NO_CHANCE
            && alike(&mut first.rev().zip(second.rev())) < NO_CHANCE;
        is_password.then(|| Self { fresh: [one.into(), other.into()], live: live.into() })
    }

    /// Those within a longer text, such as a config file or an address. The text around each tells where it is in `live`.
    pub fn within([one, other]: [&str; 2], live: &str) -> Vec<Self> {
        let mut found = Vec::new();
        // The lines of a certificate or its key are of no use by themselves.
        if one.contains("-----BEGIN") || one.lines().count() != other.lines().count() {
            return found;
        }
        for (index, (line, other)) in one.lines().zip(other.lines()).enumerate() {
            let mut known = line.to_owned();
            for span in random_spans(line, other) {
                let (Some(before), Some(after)) = (known.get(..span.start), known.get(span.end..)) else { continue };
                // After a `$` comes a salted hash, which must change with the password that it was made of.
                let around = (!before.ends_with('$')).then_some((before, span.len(), after));
                let live = around.and_then(|around| {
                    counterpart(around, one.lines().take(index), live).or_else(|| after_same_word(around, one, live))
                });
                let fresh = line.get(span.clone()).zip(other.get(span.clone()));
                if let Some(password) = fresh.zip(live).and_then(|(fresh, live)| Self::whole(fresh.into(), live)) {
                    known.replace_range(span, &password.live);
                    found.push(password);
                }
            }
        }
        found
    }
}

/// The whole words in which two lines of one length differ. Those that only punctuation parts are one, as in a UUID.
fn random_spans(line: &str, other: &str) -> Vec<Range<usize>> {
    let (bytes, mut spans) = (line.as_bytes(), Vec::<Range<usize>>::new());
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-_".contains(byte);
    let differing = bytes.iter().zip(other.bytes()).enumerate().filter(|(_, (one, other))| *one != other);
    for (at, _) in differing.filter(|_| line.len() == other.len()) {
        if spans.last().is_some_and(|last| at < last.end) {
            continue;
        }
        let start = at - bytes[..at].iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let end = at + 1 + bytes[at + 1..].iter().take_while(is_in_word).count();
        match spans.last_mut().filter(|last| start <= last.end + 1) {
            Some(last) => last.end = end,
            None => spans.push(start..end),
        }
    }
    spans
}

/// What stands in the live text between `before` and `after`, of which one may have changed. `earlier` are the lines
/// before this one, for a file that has the same key in several sections.
fn counterpart<'a, 'b>(
    (before, length, after): (&str, usize, &str),
    earlier: impl Iterator<Item = &'b str> + Clone,
    live: &'a str,
) -> Option<&'a str> {
    let by_start = || {
        let position = earlier.clone().filter(|line| line.starts_with(before)).count();
        let (text, rest) =
            live.lines().filter_map(|line| line.strip_prefix(before)).nth(position)?.split_at_checked(length)?;
        (rest.chars().next() == after.chars().next()).then_some(text)
    };
    let by_end = || {
        let position = earlier.clone().filter(|line| line.ends_with(after)).count();
        let line = live.lines().filter_map(|line| line.strip_suffix(after)).nth(position)?;
        let (rest, text) = line.split_at_checked(line.len().checked_sub(length)?)?;
        (rest.chars().next_back() == before.chars().next_back()).then_some(text)
    };
    let has_words = |text: &str| text.contains(char::is_alphanumeric);
    has_words(before).then(by_start).flatten().or_else(|| has_words(after).then(by_end).flatten())
}

/// As [`counterpart`], where the line has changed on both sides: by the last word before it, if no other place has that.
fn after_same_word<'a>((before, length, after): (&str, usize, &str), fresh: &str, live: &'a str) -> Option<&'a str> {
    let head = before.trim_end_matches(|c: char| !c.is_alphanumeric()).trim_end_matches(char::is_alphanumeric);
    let word =
        before.strip_prefix(head).filter(|word| [fresh, live].iter().all(|text| text.matches(word).count() == 1))?;
    let (text, rest) = live.split_once(word)?.1.split_at_checked(length)?;
    (rest.lines().next().and_then(|rest| rest.chars().next()) == after.chars().next()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn live_passwords(render: impl Fn(&str) -> String, live: &str) -> Vec<String> {
        let found = Password::within([&render("aaaaaaaa"), &render("abbbbbba")], live);
        found.into_iter().map(|password| password.live).collect()
    }

    #[test]
    fn a_password_is_found_by_the_text_around_it() {
        let file = |x: &str| format!("new = 1\n[a]\npass = {x}\n[b]\npass = {}\n", x.to_uppercase());
        assert_eq!(live_passwords(file, "[a]\npass = first111\n[b]\npass = second22\n"), ["first111", "second22"]);
        let address = |x: &str| format!("db://app:{x}@host");
        for live in ["db://app:password@old", "db://root:password@host"] {
            assert_eq!(live_passwords(address, live), ["password"], "{live}");
        }
        assert_eq!(live_passwords(|x| format!("a=2 key={x} b=2"), "a=1 key=password b=1"), ["password"]);
        let two = |x: &str| format!(r#"{{"one": "{x}", "two": "{x}"}}"#);
        assert_eq!(live_passwords(two, r#"{"one": "first111", "two": "second22"}"#), ["first111", "second22"]);
    }

    #[test]
    fn a_hash_a_certificate_and_a_text_of_another_length_are_none() {
        assert!(live_passwords(|x| format!("user:$2a$10${x}"), "user:$2a$10$oldhash1").is_empty());
        assert!(live_passwords(|x| format!("-----BEGIN\nkey {x}"), "-----BEGIN\nkey oldoldol").is_empty());
        assert!(live_passwords(|x| format!("pass = {x}"), "pass = given-by-hand").is_empty());
    }
}
