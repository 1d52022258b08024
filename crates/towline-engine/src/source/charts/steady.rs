//! Keeps what a chart makes up at random from changing on every run.
//!
//! A field is random if two renders of the same inputs differ in it. While the inputs stay, every such field keeps its
//! live value. Once they change, only passwords do: a certificate may depend on what changed.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{ChartRequest, Diagnostic, Release};

use super::is_hook;
use super::live::{decoded, identity, read_live};
use crate::cluster::Api;
use crate::object::Meta;
use crate::record::Baseline;
use crate::report::Result;

#[derive(Clone, PartialEq)]
enum Key {
    Field(String),
    /// With the item's name, by which it is found in a live list that others have added to.
    Item(usize, Option<String>),
}

struct Random {
    object: usize,
    path: Vec<Key>,
    /// The field in each of the two renders.
    values: [Value; 2],
    live: Option<String>,
    /// It is in a Secret whose other values are the live ones, as far as they are not random.
    is_undisturbed: bool,
}

#[derive(Default)]
pub(super) struct Steadied {
    pub warning: Option<Diagnostic>,
    /// What the random fields hold now, in each form that the wire may give it.
    pub generated: Vec<String>,
}

pub(super) async fn steady(
    cluster: Option<(&Api, &Baseline)>,
    (request, release): (&ChartRequest, &Release),
    is_repeat: bool,
    objects: &mut [Value],
    mut others: Vec<Value>,
) -> Result<Steadied> {
    fix_names(objects, &mut others, &release.inputs);
    let mut randoms = Vec::new();
    for (index, object) in objects.iter().enumerate() {
        let is_twin = |other: &&Value| identity(other) == identity(object);
        compare(index, &mut Vec::new(), (object, others.iter().find(is_twin).unwrap_or(&Value::Null)), &mut randoms);
    }
    if let Some(cluster) = cluster {
        let indices: BTreeSet<_> = randoms.iter().map(|random| random.object).collect();
        let reads = indices
            .into_iter()
            .map(|index| (index, &objects[index]))
            .map(|(index, object)| async move { Ok((index, read_live(cluster, &release.namespace, object).await?)) });
        let runs: Result<Vec<_>> = try_join_all(reads).await;
        for (index, live) in runs? {
            live.into_iter().for_each(|live| learn(&mut randoms, (index, &objects[index]), &live));
        }
    }
    let kept = keep(objects, &randoms, is_repeat);
    if randoms.is_empty() {
        return Ok(Steadied::default());
    }
    let mut warning = Diagnostic::new(format!("two renders of chart `{}` differ", request.name))
        .hint("give these as values, if the chart takes them");
    for (random, is_kept) in randoms.iter().zip(kept).take(12) {
        let object = &objects[random.object];
        let keys = random.path.iter().map(|key| match key {
            Key::Field(name) => format!(".{name}"),
            Key::Item(index, _) => format!("[{index}]"),
        });
        let fate = if is_kept { "keeps its live value" } else { "gets a new value" };
        let field = keys.collect::<String>();
        warning = warning.detail(format!("{}/{} {field} {fate}", object["kind"].text(), object.name()));
    }
    warning.details.extend(randoms.len().checked_sub(13).map(|more| format!("and {} more", more + 1)));
    let texts: Vec<_> = randoms.iter().filter_map(|random| random.slot(objects)?.as_str().map(String::from)).collect();
    let generated = texts.into_iter().filter(|text| !text.is_empty()).flat_map(|text| [STANDARD.encode(&text), text]);
    Ok(Steadied { warning: Some(warning), generated: generated.collect() })
}

/// A name with a random ending gets one that changes only with the inputs.
fn fix_names(objects: &mut [Value], others: &mut [Value], inputs: &str) {
    fn rename(value: &mut Value, old: &str, new: &str) {
        match value {
            Value::String(text) if text == old => *text = new.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| rename(item, old, new)),
            Value::Object(map) => map.values_mut().for_each(|item| rename(item, old, new)),
            _ => {}
        }
    }
    for index in 0..objects.len().min(others.len()) {
        let (one, other) = (objects[index].name().to_owned(), others[index].name().to_owned());
        let is_random = objects[index]["kind"] == others[index]["kind"] && others.iter().all(|any| any.name() != one);
        let (Some((stem, end)), Some((other_stem, _))) = (one.rsplit_once('-'), other.rsplit_once('-')) else {
            continue;
        };
        if is_random && stem == other_stem {
            let same_stem = objects[..index].iter().filter(|earlier| earlier.name().starts_with(stem)).count();
            let ending: String = inputs.chars().cycle().skip(same_stem).take(end.len()).collect();
            let new = format!("{stem}-{ending}");
            objects.iter_mut().for_each(|object| rename(object, &one, &new));
            others.iter_mut().for_each(|object| rename(object, &other, &new));
        }
    }
}

fn compare(object: usize, path: &mut Vec<Key>, (one, other): (&Value, &Value), found: &mut Vec<Random>) {
    let children: Vec<(Key, &Value, &Value)> = match (one, other) {
        _ if one == other => return,
        (Value::Object(map), Value::Object(_)) => {
            map.iter().map(|(key, child)| (Key::Field(key.clone()), child, &other[key])).collect()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            let key = |index, item: &Value| Key::Item(index, item["name"].as_str().map(Into::into));
            items.iter().enumerate().map(|(index, item)| (key(index, item), item, &other[index])).collect()
        }
        _ => {
            return found.push(Random {
                object,
                path: path.clone(),
                values: [one.clone(), other.clone()],
                live: None,
                is_undisturbed: false,
            });
        }
    };
    for (key, one, other) in children {
        path.push(key);
        compare(object, path, (one, other), found);
        path.pop();
    }
}

/// In the form that the chart writes it in.
fn live_value(live: &Value, path: &[Key]) -> Option<String> {
    if let [Key::Field(section), Key::Field(key)] = path
        && section == "stringData"
    {
        return decoded(live["data"][key].as_str()?);
    }
    let value = path.iter().try_fold(live, |value, key| match key {
        Key::Field(name) => value.get(name),
        Key::Item(_, Some(name)) => value.items().iter().find(|item| item["name"] == **name),
        Key::Item(index, None) => value.get(index),
    });
    value?.as_str().map(Into::into)
}

fn learn(randoms: &mut [Random], (index, object): (usize, &Value), live: &Value) {
    let is_random = |path: &[Key]| randoms.iter().any(|random| random.object == index && random.path == path);
    let is_undisturbed = ["data", "stringData"].into_iter().all(|section| {
        object[section].entries().all(|(key, value)| {
            let path = [Key::Field(section.into()), Key::Field(key.to_string())];
            is_random(&path) || live_value(live, &path).unwrap_or_default() == value.text()
        })
    });
    for random in randoms.iter_mut().filter(|random| random.object == index) {
        (random.live, random.is_undisturbed) = (live_value(live, &random.path), is_undisturbed);
    }
}

/// A Secret's value that is random from its start to its end.
struct Password {
    object: usize,
    /// In each of the two renders.
    fresh: [String; 2],
    live: String,
}

impl Random {
    fn section(&self, objects: &[Value]) -> Option<&str> {
        match &self.path[..] {
            [Key::Field(section), _] if objects[self.object]["kind"] == "Secret" => Some(section),
            _ => None,
        }
    }

    /// The field in each render, and whether it had to be decoded. Bytes that are no text stay in base64.
    fn plain(&self, objects: &[Value]) -> Option<([String; 2], bool)> {
        let (one, other) = (self.values[0].as_str()?, self.values[1].as_str()?);
        Some(match decoded(one).zip(decoded(other)).filter(|_| self.section(objects) == Some("data")) {
            Some(texts) => (texts.into(), true),
            None => ([one.into(), other.into()], false),
        })
    }

    fn password(&self, objects: &[Value]) -> Option<Password> {
        self.section(objects)?;
        let (fresh, is_decoded) = self.plain(objects)?;
        let live = if is_decoded { decoded(self.live.as_deref()?)? } else { self.live.clone()? };
        let shared = |pairs: &mut dyn Iterator<Item = (u8, u8)>| pairs.take_while(|(a, b)| a == b).count();
        let [one, other] = fresh.each_ref().map(|text| text.trim_end().trim_end_matches('=').bytes());
        let is_password = fresh[0].len() == fresh[1].len()
            && fresh[0].len() >= 6
            && !fresh[0].trim_end().contains('\n')
            && shared(&mut one.clone().zip(other.clone())) < 4
            && shared(&mut one.rev().zip(other.rev())) < 4;
        is_password.then_some(Password { object: self.object, fresh, live })
    }

    /// The field with the live passwords in place of the fresh ones, and whether nothing else in it is random.
    fn with(&self, passwords: &[Password], objects: &[Value]) -> Option<(String, bool)> {
        let (texts, is_decoded) = self.plain(objects)?;
        let [one, other] = [0, 1].map(|render| {
            let put = |text: String, password: &Password| text.replace(&password.fresh[render], &password.live);
            passwords.iter().fold(texts[render].clone(), put)
        });
        let is_explained = one == other;
        Some((if is_decoded { STANDARD.encode(one) } else { one }, is_explained))
    }

    /// A salted hash beside a password that is kept is taken for that password's. A fresh one would not fit it.
    fn is_hash_of(&self, passwords: &[Password], objects: &[Value]) -> bool {
        self.is_undisturbed
            && passwords.iter().any(|password| password.object == self.object)
            && self.plain(objects).is_some_and(|([text, _], _)| !text.trim_end().contains(char::is_whitespace))
    }

    fn slot<'a>(&self, objects: &'a mut [Value]) -> Option<&'a mut Value> {
        self.path.iter().try_fold(&mut objects[self.object], |value, key| match key {
            Key::Field(name) => value.get_mut(name),
            Key::Item(index, _) => value.get_mut(index),
        })
    }
}

/// Returns for each field whether it now has its live value.
fn keep(objects: &mut [Value], randoms: &[Random], is_repeat: bool) -> Vec<bool> {
    let passwords: Vec<_> = randoms.iter().filter_map(|random| random.password(objects)).collect();
    let texts: Vec<_> = randoms.iter().map(|random| random.with(&passwords, objects)).collect();
    let is_explained = |text: &Option<(String, bool)>| matches!(text, Some((_, true)));
    // A key and the certificate for it must both be old or both be new.
    let is_whole = is_repeat
        && randoms
            .iter()
            .zip(&texts)
            .all(|(random, text)| random.live.is_some() || is_explained(text) || is_hook(&objects[random.object]));
    let mut kept = Vec::new();
    for (random, text) in randoms.iter().zip(texts) {
        let stays = !is_explained(&text) && (is_whole || random.is_hash_of(&passwords, objects));
        let text = random.live.clone().filter(|_| stays).or(text.map(|(text, _)| text));
        kept.push(text.is_some() && text == random.live);
        if let Some((slot, text)) = random.slot(objects).zip(text) {
            *slot = text.into();
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret<T: AsRef<[u8]>>(data: &[(&str, T)]) -> Value {
        json!({"kind": "Secret", "data": data.iter().map(|(key, bytes)| (*key, STANDARD.encode(bytes))).collect::<Value>()})
    }

    /// `render` makes an object from a letter that stands for chance.
    fn steadied(render: impl Fn(&str) -> Value, live: &Value, is_repeat: bool) -> Value {
        let (mut objects, mut randoms) = ([render("a")], Vec::new());
        compare(0, &mut Vec::new(), (&objects[0], &render("b")), &mut randoms);
        learn(&mut randoms, (0, &objects[0]), live);
        keep(&mut objects, &randoms, is_repeat);
        objects[0].clone()
    }

    #[test]
    fn a_password_is_kept_also_inside_text_that_changes() {
        let render = |x: &str, host: &str| {
            let password = format!("{0} {0}", x.repeat(4));
            secret(&[("url", format!("db://app:{password}@{host}")), ("password", password)])
        };
        for is_repeat in [true, false] {
            assert_eq!(steadied(|x| render(x, "new"), &render("l", "old"), is_repeat), render("l", "new"));
        }
    }

    #[test]
    fn a_key_of_raw_bytes_is_kept() {
        let render = |x: &str| secret(&[("key", [x.as_bytes()[0], 0xff].repeat(8))]);
        assert_eq!(steadied(render, &render("l"), false), render("l"));
    }

    #[test]
    fn a_certificate_is_kept_only_for_the_same_inputs_and_with_its_key() {
        let pem = |x: &str| format!("-----BEGIN-----\n{x}\n-----END-----\n");
        let render = |x: &str| secret(&[("tls.crt", pem(x)), ("tls.key", pem(x))]);
        assert_eq!(steadied(render, &render("l"), true), render("l"));
        assert_eq!(steadied(render, &render("l"), false), render("a"));
        assert_eq!(steadied(render, &secret(&[("tls.crt", pem("l"))]), true), render("a"));
    }

    #[test]
    fn a_hash_stays_with_its_password_unless_a_given_value_changes() {
        let render = |password: &str, salt: &str, given: &str| {
            secret(&[("password", password.repeat(8)), ("hash", format!("$2a$10${salt}")), ("given", given.into())])
        };
        let live = render("l", "l", "old");
        assert_eq!(steadied(|x| render(x, x, "old"), &live, false), live);
        assert_eq!(steadied(|x| render(x, x, "new"), &live, false), render("l", "a", "new"));
    }

    #[test]
    fn a_random_name_follows_the_inputs() {
        let render = |end: &str| [json!({"kind": "Job", "metadata": {"name": format!("db-migrate-{end}")}})];
        let (mut one, mut other) = (render("x7k2"), render("x9qq"));
        fix_names(&mut one, &mut other, "0123456789");
        assert_eq!((one, other), (render("0123"), render("0123")));
    }
}
