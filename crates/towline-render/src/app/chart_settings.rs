//! `--set` for a chart's folder, in the form that Helm reads: `a.b=1,list[0].name=x,names={a,b},dotted\.key=a\,b`.

use serde_json::{Value, json};

use crate::chart::Integer;
use crate::manifest::child_pointer;
use crate::{Diagnostic, limits};

/// Helm refuses a larger one.
const LAST_INDEX: usize = 65_536;

/// Sets the values, and returns those that are integers.
pub(super) fn assign(values: &mut Value, settings: &[(String, String)]) -> Result<Vec<Integer>, Diagnostic> {
    let mut paths = Vec::new();
    for (key, text) in settings {
        let whole = format!("{key}={text}");
        let mut rest = whole.as_str();
        while !rest.is_empty() {
            let (path, value, tail) = assignment(rest).ok_or_else(|| {
                // The rest may be part of a password.
                Diagnostic::new(format!("`--set {}=…` is not in a form that Helm reads", key.escape_debug()))
                    .hint(r"write it like image.tag=8,hosts[0]=a,ports={80,443}; a comma in a value is written \,")
            })?;
            *path.iter().fold(&mut *values, Step::enter) = value;
            paths.push(path);
            rest = tail;
        }
    }
    let mut integers = Vec::new();
    for path in paths {
        // A later setting may have replaced it.
        let Some(value) = path.iter().try_fold(&*values, Step::get) else { continue };
        let integer = |index: Option<usize>, value: &Value| {
            let last = index.map(Step::Index);
            let steps = path.iter().chain(&last);
            let path = String::from_iter(steps.clone().map(Step::spelled)).split_off(1);
            value.is_i64().then(|| Integer { pointer: steps.fold(String::new(), Step::pointer), path })
        };
        let items = value.as_array().into_iter().flatten().enumerate();
        integers.extend(items.filter_map(|(index, item)| integer(Some(index), item)).chain(integer(None, value)));
    }
    Ok(integers)
}

enum Step {
    Key(String),
    Index(usize),
}

impl Step {
    fn get<'a>(value: &'a Value, step: &Self) -> Option<&'a Value> {
        match step {
            Self::Key(key) => value.get(key),
            Self::Index(index) => value.get(index),
        }
    }

    /// Makes what is missing on the way.
    fn enter<'a>(value: &'a mut Value, step: &Self) -> &'a mut Value {
        match step {
            Self::Key(key) => {
                *value = if value.is_object() { value.take() } else { json!({}) };
                &mut value[key]
            }
            Self::Index(index) => {
                let mut items = if let Value::Array(items) = value.take() { items } else { Vec::new() };
                items.resize(items.len().max(index + 1), Value::Null);
                *value = items.into();
                &mut value[index]
            }
        }
    }

    fn pointer(parent: String, step: &Self) -> String {
        match step {
            Self::Key(key) => child_pointer(&parent, key),
            Self::Index(index) => format!("{parent}/{index}"),
        }
    }

    fn spelled(&self) -> String {
        let escaped = |c: char| [Some('\\').filter(|_| r"\.,=[".contains(c)), Some(c)].into_iter().flatten();
        match self {
            Self::Key(key) => format!(".{}", String::from_iter(key.chars().flat_map(escaped))),
            Self::Index(index) => format!("[{index}]"),
        }
    }
}

/// The first assignment of the text, and what follows it.
fn assignment(text: &str) -> Option<(Vec<Step>, Value, &str)> {
    let (mut path, mut end, mut rest) = (Vec::new(), Some('.'), text);
    while end != Some('=') && path.len() < limits::NESTING {
        let (word, next, tail) = until(rest, if end == Some('[') { "]" } else { ".[=," });
        path.push(match end? {
            '.' if !word.is_empty() => Step::Key(word),
            '[' => Step::Index(word.parse().ok().filter(|index| *index <= LAST_INDEX)?),
            _ => return None,
        });
        let mut tail = tail.chars();
        end = if next == Some(']') { tail.next() } else { next };
        rest = tail.as_str();
    }
    end.filter(|end| *end == '=')?;
    let Some(mut rest) = rest.strip_prefix('{') else {
        let (word, _, rest) = until(rest, ",");
        return Some((path, typed(word), rest));
    };
    let mut items = Vec::new();
    loop {
        let (word, end, tail) = until(rest, ",}");
        items.push(typed(word));
        if end? == '}' {
            return Some((path, items.into(), tail.strip_prefix(',').unwrap_or(tail)));
        }
        rest = tail;
    }
}

/// The text up to one of `ends` that has no backslash before it, which one that was, and the rest.
fn until<'a>(text: &'a str, ends: &str) -> (String, Option<char>, &'a str) {
    let (mut word, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.extend(chars.next()),
            _ if ends.contains(c) => return (word, Some(c), chars.as_str()),
            _ => word.push(c),
        }
    }
    (word, None, "")
}

fn typed(word: String) -> Value {
    match word.to_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        number if number == "0" || !number.starts_with('0') => number.parse::<i64>().map_or(word.into(), Into::into),
        _ => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(settings: &[&str]) -> Result<(Value, Vec<String>), Diagnostic> {
        let pairs =
            settings.iter().map(|one| one.split_once('=').unwrap()).map(|(key, text)| (key.into(), text.into()));
        let mut values = json!({"list": ["kept", "old"]});
        assign(&mut values, &Vec::from_iter(pairs)).map(|all| (values, all.into_iter().map(|one| one.path).collect()))
    }

    #[test]
    fn settings_are_read_as_helm_reads_them() {
        let (values, integers) =
            set(&[r"a=1,b.c=TRUE,d\.e=x\,y=z", "list[1]=007,m[1].n=-5", "ports={80,http},none=null,f=1.5,g="]).unwrap();
        let expected = json!({
            "list": ["kept", "007"], "a": 1, "b": {"c": true}, "d.e": "x,y=z", "m": [null, {"n": -5}],
            "ports": [80, "http"], "none": null, "f": "1.5", "g": "",
        });
        assert_eq!((values, integers), (expected, ["a", "m[1].n", "ports[0]"].map(String::from).into()));
        assert_eq!(set(&[r"a=1,b\.c=2", "a=x"]).unwrap().1, [r"b\.c"]);
    }

    #[test]
    fn anything_else_is_refused_without_its_value() {
        for setting in ["a=hunter,two", "a..b=hunter", "a[x]=hunter", "a[0=hunter", "a={hunter", "a[99999]=hunter"] {
            assert!(!set(&[setting]).unwrap_err().message.contains("hunter"), "{setting}");
        }
    }
}
