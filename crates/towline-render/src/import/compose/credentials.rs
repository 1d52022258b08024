//! Finds the secrets in a project. Compose marks few of them, so names and shapes have to tell. A false alarm only moves
//! a value to the private file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Project;
use super::keys::{Key, spelling};
use super::{configs, template};

const ANYWHERE_IN_A_NAME: &str =
    "PASSWORD PASSWD PASSPHRASE SECRET TOKEN CREDENTIAL WEBHOOK PRIVATEKEY CONNECTIONSTRING";
const END_OF_A_WORD: &str = "PASS PWD KEY KEYS SALT PEPPER";
const WHOLE_WORD: &str = "PW PSK DSN SK PAT";
/// A name that ends in one of these says something about a secret, and holds none.
const ABOUT_A_SECRET: &str = "FILE PATH DIR NAME USER USERNAME ENABLED LENGTH SIZE TTL EXPIRY EXPIRATION LIFETIME TIMEOUT \
    SECONDS MINUTES HOURS DAYS TYPE METHOD ALGORITHM HOST PORT ENDPOINT PREFIX SERIALIZER CONVERTER IMAGE TAG VERSION";
const LOOK_ALIKES: &str = "VALKEY MONKEY HOTKEY BYPASS COMPASS";
const NO_SECRET: &str = "true false yes no on off none null";
/// A shorter secret is not searched for, since it would be found everywhere.
const SHORTEST: usize = 4;

/// A value up to its closing quote, or to the end of the word.
const VALUE: &str = r#"(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"';&]+))"#;

/// In each, the last group that matches is the secret. A group `name` must be a secret's name.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let shapes = [
        r"://[^\s/:@]*:([^\s/]+)@".into(),
        r"\w:([^\s/:]+)@(?:tcp|unix)\(".into(),
        format!(r"(?:^|\s)(?<name>--?[\w.-]+|requirepass|masterauth)[ \t]+{VALUE}"),
        format!(r"(?:mysql|mariadb)[^\n|;&]*?\s-p{VALUE}"),
        format!(r"(?:redis|valkey)-cli[^\n|;&]*?\s-a\s+{VALUE}"),
        format!(r"(?:sqlcmd[^\n|;&]*?\s-P|mongo[^\n|;&]*?\s-p)\s+{VALUE}"),
        r#"curl[^\n|;&]*?\s(?:-u|--user)\s*["']?[^\s:]+:([^\s"']+)"#.into(),
        format!(r"(?i:identified by|with password)\s+{VALUE}"),
        r"(?:Bearer|Basic) ([\w.+/=-]{8,})".into(),
        r#"(\$(?:2[aby]|apr1|argon2\w*|pbkdf2[\w-]*|[56])\$[^\s"']{8,})"#.into(),
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*)".into(),
    ];
    shapes.iter().filter_map(|shape: &String| Regex::new(shape).ok()).collect()
});
static ASSIGNED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([\w.-]+)["']?[ \t]*(?:=>|[=:])[ \t]*"#).ok());
static VALUE_AT_START: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!("^{VALUE}")).ok());

fn is_one_of(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = Vec::from_iter(name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()));
    let Some(last) = words.last().filter(|last| !is_one_of(ABOUT_A_SECRET, last) && name != "PWD") else {
        return false;
    };
    let has_ending =
        |word: &str| END_OF_A_WORD.split(' ').any(|end| word.ends_with(end)) && !is_one_of(LOOK_ALIKES, word);
    ANYWHERE_IN_A_NAME.split(' ').any(|part| words.concat().contains(part))
        || words.iter().any(|word| has_ending(word) || is_one_of(WHOLE_WORD, word))
        || last.ends_with("AUTH")
}

/// Whether `name=value` holds a secret.
pub(super) fn is_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) && !value.is_empty() && !is_one_of(NO_SECRET, value) && !value.starts_with("/run/secrets/")
}

/// What stands where a password would, and is one: not a path, another flag, or something that a shell fills in.
fn is_literal(text: &str) -> bool {
    let is_variable = text
        .trim_start_matches('\\')
        .strip_prefix('$')
        .is_some_and(|rest| rest.starts_with(['{', '(']) || !rest.contains(|c: char| c.is_lowercase() || c == '$'));
    !(is_variable || text == "\\" || text.starts_with(['`', '/', '-', '{']) || is_one_of(NO_SECRET, text))
}

/// The secrets that the text around them gives away.
pub(crate) fn by_context(text: &str) -> Vec<Range<usize>> {
    let last = |found: &regex::Captures| found.iter().flatten().last().map(|group| group.range());
    let mut ranges = Vec::new();
    for shape in SHAPES.iter() {
        let mut start = 0;
        while let Some(found) = shape.captures_at(text, start) {
            // What follows another flag may itself be the flag of a secret.
            if let Some(name) = found.name("name").filter(|name| !is_secret_name(name.as_str())) {
                start = name.end();
                continue;
            }
            ranges.extend(last(&found));
            start = found.get(0).map_or(text.len(), |whole| whole.end());
        }
    }
    for found in ASSIGNED.iter().flat_map(|assigned| assigned.captures_iter(text)) {
        let end = found.get(0).map_or(0, |whole| whole.end());
        // In `//keydb:6379` and `http://`, the colon assigns nothing.
        let is_address = text[..end].ends_with(':') && !found[0].contains(['"', '\'']);
        if is_secret_name(&found[1]) && !is_address {
            let value = VALUE_AT_START.as_ref().and_then(|value| last(&value.captures(&text[end..])?));
            ranges.extend(value.map(|value| end + value.start..end + value.end));
        }
    }
    ranges.retain(|range| is_literal(&text[range.clone()]) || text[range.clone()].starts_with("-----BEGIN"));
    ranges
}

/// Long runs in which letters and digits alternate, as in a generated key.
fn generated(text: &str) -> Vec<Range<usize>> {
    let is_generated = |run: &str| {
        let changes = run.as_bytes().windows(2).filter(|pair| {
            pair.iter().all(u8::is_ascii_alphanumeric) && pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
        });
        run.len() >= 20 && changes.count() >= 5
    };
    let mut start = 0;
    let runs = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"_-+".contains(byte)).map(|run| {
        let range = start..start + run.len();
        start = range.end + 1;
        range
    });
    runs.filter(|range| text.get(range.clone()).is_some_and(is_generated)).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).chain([text]).map(str::to_lowercase)
}

#[derive(Default)]
pub(super) struct Credentials {
    /// Secrets to search for, each with a name that it has somewhere.
    known: BTreeMap<String, String>,
    /// Variables that go into a secret, whatever their own names.
    variables: BTreeSet<String>,
}

impl Credentials {
    pub fn gather(project: &Project, root: &Key) -> Self {
        let (mut found, mut public) = (Self::default(), BTreeSet::new());
        for variable in template::variables(&template::all_pieces(root.written)) {
            found.learn(&variable.name, &variable.value(&project.variables));
        }
        for secret in root.get("secrets").children() {
            let content = spelling(&secret.value["file"]).and_then(|path| configs::read(path.as_ref()).ok());
            if let Some(text) = content.and_then(|content| String::from_utf8(content).ok()) {
                found.known.insert(text.trim().into(), secret.name().into());
            }
            if let Some(variable) = secret.value["environment"].as_str() {
                found.variables.insert(variable.into());
                found.known.extend(project.variables.get(variable).map(|value| (value.clone(), variable.into())));
            }
        }
        for service in root.get("services").children() {
            public.extend(words(service.name()).chain(words(service.value["image"].as_str().unwrap_or_default())));
            let environment = service.get("environment");
            for entry in environment.children() {
                let (name, value) = (entry.name(), spelling(entry.value).unwrap_or_default());
                found.learn(name, &value);
                public.extend(words(name));
                if ["USER", "USERNAME", "NAME", "DB", "DATABASE"].iter().any(|end| name.ends_with(end)) {
                    public.insert(value.to_lowercase());
                }
                if let (true, Some([template::Piece::Variable(variable)])) =
                    (is_secret(name, &value), template::assignment(&environment, name).as_deref())
                {
                    found.variables.insert(variable.name.clone());
                }
            }
            for key in ["entrypoint", "command"] {
                let line = Vec::from_iter(service.get(key).children().iter().filter_map(|word| spelling(word.value)));
                found.learn_from_context(&line.join(" "));
            }
        }
        // Where the password is `postgres`, the user and the host of that name are no secret.
        found.known.retain(|value, _| value.len() >= SHORTEST && !public.contains(&value.to_lowercase()));
        found
    }

    fn learn(&mut self, name: &str, value: &str) {
        if is_secret(name, value) {
            self.known.insert(value.into(), name.into());
        }
        self.learn_from_context(value);
    }

    fn learn_from_context(&mut self, text: &str) {
        for range in by_context(text) {
            self.known.entry(text[range].into()).or_default();
        }
    }

    pub fn is_secret_variable(&self, name: &str, value: &str) -> bool {
        self.variables.contains(name) || is_secret(name, value) || (value.is_empty() && is_secret_name(name))
    }

    pub fn name_of(&self, value: &str) -> Option<&str> {
        self.known.get(value).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// Where the secrets of other places occur as whole words.
    pub fn repeated(&self, text: &str) -> Vec<Range<usize>> {
        let is_whole = |range: &Range<usize>| {
            let (before, after) = (&text[..range.start], &text[range.end..]);
            (!before.ends_with(char::is_alphanumeric) || before.ends_with("-p"))
                && !after.starts_with(char::is_alphanumeric)
        };
        let all = self.known.keys().flat_map(|secret| text.match_indices(secret.as_str()));
        all.map(|(at, secret)| at..at + secret.len()).filter(is_whole).collect()
    }

    /// Every secret in a text. The ranges may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        [by_context(text), self.repeated(text), generated(text)].concat()
    }
}
