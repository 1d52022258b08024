//! Keeps what a chart makes up at random from changing on every run.
//!
//! A field is random if two renders of the same inputs differ in it. While the inputs stay, every such field keeps its
//! live value. Once they change, only passwords do: a certificate may depend on what changed, and a timestamp or a random
//! annotation is there to roll pods.

use std::collections::{BTreeSet, HashMap};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use futures::future::try_join_all;
use serde_json::Value;
use towline_render::internal::spelling;
use towline_render::{ChartOutput, Diagnostic};

use super::live::{LiveObjects, decoded, identity};
use super::passwords::Password;
use crate::object::{Meta, each_scalar};
use crate::report::Result;

/// How many random fields the warning lists.
const LISTED: usize = 12;

#[derive(Clone, PartialEq)]
enum Segment {
    Field(String),
    /// With the item's name, by which it is found in a live list that others have added to.
    Item(usize, Option<String>),
}

struct Random {
    object: usize,
    path: Vec<Segment>,
    /// The field in each of the two renders.
    values: [Value; 2],
    live: Option<String>,
    /// It is in a Secret whose other values are the live ones, as far as they are not random.
    others_match_live: bool,
    /// It depends on the time, and on nothing random.
    is_time: bool,
}

/// The renders that the delivered one is compared with.
pub(super) struct Others {
    /// It is at another time, if the chart asks for the time.
    pub second: Vec<Value>,
    /// In that case, one more at that same time.
    pub timeless: Option<Vec<Value>>,
    /// Given values that the chart encrypts look as random as passwords do.
    pub may_encrypt: bool,
}

/// Gives the random fields their live values where it may, and warns of them.
pub(super) async fn stabilize(
    cluster: Option<LiveObjects<'_>>,
    chart: &str,
    is_repeat: bool,
    output: &mut ChartOutput,
    Others { mut second, timeless, may_encrypt }: Others,
) -> Result<()> {
    let objects = &mut output.objects;
    let by_chance = timeless.map(|timeless| differences(&second, &timeless));
    fix_names(objects, &mut second, &output.release.inputs);
    let mut randoms = differences(objects, &second);
    if let Some(by_chance) = by_chance {
        let is_chance =
            |one: &Random| by_chance.iter().any(|other| (one.object, &one.path) == (other.object, &other.path));
        randoms.iter_mut().for_each(|random| random.is_time = !is_chance(random));
    }
    if randoms.is_empty() {
        return Ok(());
    }
    if let Some(cluster) = cluster {
        let indices: BTreeSet<_> = randoms.iter().map(|random| random.object).collect();
        let live_objects = try_join_all(indices.iter().map(|index| cluster.read_or_recall(&objects[*index]))).await?;
        for (index, live) in indices.into_iter().zip(live_objects) {
            note_live_values(&mut randoms, (index, &objects[index]), &live);
        }
    }
    let kept = keep(objects, &randoms, is_repeat, may_encrypt);
    let mut warning = Diagnostic::new(format!("two renders of chart `{chart}` differ"))
        .hint("give these as values, if the chart takes them");
    for (random, is_kept) in randoms.iter().zip(kept).take(LISTED) {
        let object = &objects[random.object];
        let keys = random.path.iter().map(|key| match key {
            Segment::Field(name) => format!(".{name}"),
            Segment::Item(index, _) => format!("[{index}]"),
        });
        let outcome = if is_kept { "keeps its live value" } else { "gets a new value" };
        let field = keys.collect::<String>();
        warning = warning.detail(format!("{}/{} {field} {outcome}", object["kind"].text(), object.name()));
    }
    if randoms.len() > LISTED {
        warning = warning.detail(format!("and {} more", randoms.len() - LISTED));
    }
    output.warnings.push(warning);
    let texts = randoms.iter().filter_map(|random| random.slot(objects)?.as_str().map(String::from));
    // In both forms that a request may carry them in.
    output.generated = texts.filter(|text| !text.is_empty()).flat_map(|text| [STANDARD.encode(&text), text]).collect();
    Ok(())
}

/// A name with a random part gets one that changes only with the inputs.
fn fix_names(objects: &mut [Value], others: &mut [Value], inputs: &str) {
    fn rename(objects: &mut [Value], old: &str, new: &str) {
        for object in objects {
            each_scalar(object, &mut |value| {
                if value == old {
                    *value = new.into();
                }
            });
        }
    }
    for index in 0..objects.len().min(others.len()) {
        let (one, other) = (objects[index].name().to_owned(), others[index].name().to_owned());
        let is_random = objects[index]["kind"] == others[index]["kind"] && others.iter().all(|any| any.name() != one);
        let (parts, other_parts) = (Vec::from_iter(one.split('-')), Vec::from_iter(other.split('-')));
        let first = parts.iter().zip(&other_parts).position(|(one, other)| one != other);
        let Some(first) = first.filter(|_| is_random && parts.len() == other_parts.len()) else { continue };
        let stem = parts[..first].join("-");
        let same_stem = objects[..index].iter().filter(|earlier| earlier.name().starts_with(&stem)).count();
        // Some kinds' names must begin with a letter.
        let mut letters = (first == 0).then_some('x').into_iter().chain(inputs.chars().cycle().skip(same_stem));
        let part = |(part, other): (&&str, &&str)| match part == other {
            true => part.to_string(),
            false => letters.by_ref().take(part.len()).collect(),
        };
        let new = Vec::from_iter(parts.iter().zip(&other_parts).map(part)).join("-");
        rename(objects, &one, &new);
        rename(others, &other, &new);
    }
}

fn differences(objects: &[Value], others: &[Value]) -> Vec<Random> {
    let (mut found, by_identity) =
        (Vec::new(), HashMap::<_, _>::from_iter(others.iter().map(|one| (identity(one), one))));
    for (index, object) in objects.iter().enumerate() {
        // Helm keeps the order of objects whose names are random.
        let in_place =
            others.get(index).filter(|other| other["kind"] == object["kind"] && others.len() == objects.len());
        let other = by_identity.get(&identity(object)).copied().or(in_place).unwrap_or(&Value::Null);
        compare(index, &mut Vec::new(), (object, other), &mut found);
    }
    found
}

fn compare(object: usize, path: &mut Vec<Segment>, (one, other): (&Value, &Value), found: &mut Vec<Random>) {
    let children: Vec<(Segment, &Value, &Value)> = match (one, other) {
        _ if one == other => return,
        (Value::Object(map), Value::Object(_)) => {
            map.iter().map(|(key, child)| (Segment::Field(key.clone()), child, &other[key])).collect()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            let key = |index, item: &Value| Segment::Item(index, item["name"].as_str().map(Into::into));
            items.iter().enumerate().map(|(index, item)| (key(index, item), item, &other[index])).collect()
        }
        _ => {
            return found.push(Random {
                object,
                path: path.clone(),
                values: [one.clone(), other.clone()],
                live: None,
                others_match_live: false,
                is_time: false,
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
fn live_value(live: &Value, path: &[Segment]) -> Option<String> {
    if let [Segment::Field(section), Segment::Field(key)] = path
        && section == "stringData"
    {
        return decoded(live["data"][key].as_str()?);
    }
    let value = path.iter().try_fold(live, |value, key| match key {
        Segment::Field(name) => value.get(name),
        Segment::Item(_, Some(name)) => value.items().iter().find(|item| item["name"] == **name),
        Segment::Item(index, None) => value.get(index),
    });
    value.filter(|value| value.is_string() || value.is_number()).map(spelling)
}

fn note_live_values(randoms: &mut [Random], (index, object): (usize, &Value), live: &Value) {
    let is_random = |path: &[Segment]| randoms.iter().any(|random| random.object == index && random.path == path);
    let others_match_live = ["data", "stringData"].into_iter().all(|section| {
        object[section].entries().all(|(key, value)| {
            let path = [Segment::Field(section.into()), Segment::Field(key.to_string())];
            is_random(&path) || live_value(live, &path).unwrap_or_default() == value.text()
        })
    });
    for random in randoms.iter_mut().filter(|random| random.object == index) {
        (random.live, random.others_match_live) = (live_value(live, &random.path), others_match_live);
    }
}

impl Random {
    fn section(&self, objects: &[Value]) -> Option<&str> {
        match &self.path[..] {
            [Segment::Field(section), _] if objects[self.object]["kind"] == "Secret" => Some(section),
            _ => None,
        }
    }

    /// The field in each render, and whether it had to be decoded. Bytes that are no text stay in base64.
    fn texts(&self, objects: &[Value]) -> Option<([String; 2], bool)> {
        let (one, other) = (self.values[0].as_str()?, self.values[1].as_str()?);
        Some(match decoded(one).zip(decoded(other)).filter(|_| self.section(objects) == Some("data")) {
            Some(texts) => (texts.into(), true),
            None => ([one.into(), other.into()], false),
        })
    }

    /// What is random in metadata or in a Job is there to make something run again.
    fn passwords(&self, objects: &[Value], may_encrypt: bool) -> Option<Vec<Password>> {
        let is_trigger = self.path.contains(&Segment::Field("metadata".into()))
            || matches!(objects[self.object]["kind"].text(), "Job" | "Pod");
        let ([one, other], is_decoded) = self.texts(objects).filter(|_| !is_trigger && !self.is_time)?;
        let live = if is_decoded { decoded(self.live.as_deref()?)? } else { self.live.clone()? };
        let mut found = match Password::whole([&one, &other], &live) {
            Some(whole) => vec![whole],
            None => Password::within([&one, &other], &live),
        };
        let is_ciphertext =
            |text: &str| STANDARD.decode(text).is_ok_and(|bytes| bytes.len() >= 32 && bytes.len() % 16 == 0);
        found.retain(|password| !(may_encrypt && is_ciphertext(&password.fresh[0])));
        Some(found)
    }

    fn is_whole(&self, password: &Password, objects: &[Value]) -> bool {
        self.texts(objects).is_some_and(|(texts, _)| texts == password.fresh)
    }

    /// The field with the live passwords in place of the fresh ones, and whether nothing else in it is random.
    fn with_live_passwords(&self, passwords: &[(usize, Password)], objects: &[Value]) -> Option<(String, bool)> {
        let (texts, is_decoded) = self.texts(objects)?;
        let [one, other] = [0, 1].map(|render| {
            let put =
                |text: String, (_, password): &(usize, Password)| text.replace(&password.fresh[render], &password.live);
            passwords.iter().fold(texts[render].clone(), put)
        });
        let is_stable = one == other;
        Some((if is_decoded { STANDARD.encode(one) } else { one }, is_stable))
    }

    /// A salted hash beside a password that is kept is taken to be its hash. A fresh hash would not match it.
    fn is_hash_of(&self, passwords: &[(usize, Password)], objects: &[Value]) -> bool {
        self.others_match_live
            && !self.is_time
            && self.section(objects).is_some()
            && passwords.iter().any(|(object, _)| *object == self.object)
            && self.texts(objects).is_some_and(|([text, _], _)| !text.trim_end().contains(char::is_whitespace))
    }

    fn slot<'a>(&self, objects: &'a mut [Value]) -> Option<&'a mut Value> {
        self.path.iter().try_fold(&mut objects[self.object], |value, key| match key {
            Segment::Field(name) => value.get_mut(name),
            Segment::Item(index, _) => value.get_mut(index),
        })
    }
}

fn is_hook(object: &Value) -> bool {
    object.annotation("helm.sh/hook").is_some()
}

/// Returns for each field whether it now has its live value.
fn keep(objects: &mut [Value], randoms: &[Random], is_repeat: bool, may_encrypt: bool) -> Vec<bool> {
    let of = |random: &Random| {
        let object = random.object;
        random.passwords(objects, may_encrypt).into_iter().flatten().map(move |password| (object, password))
    };
    let mut passwords: Vec<_> = randoms.iter().flat_map(of).collect();
    // Where a password is in several places, a Secret has the one that counts.
    passwords.sort_by_key(|(object, password)| {
        (objects[*object]["kind"] != "Secret", randoms.iter().all(|one| !one.is_whole(password, objects)))
    });
    let texts: Vec<_> = randoms.iter().map(|random| random.with_live_passwords(&passwords, objects)).collect();
    let is_stable = |text: &Option<(String, bool)>| matches!(text, Some((_, true)));
    // A key and the certificate for it must both be old or both be new.
    let keeps_all = is_repeat
        && randoms
            .iter()
            .zip(&texts)
            .filter(|(random, _)| !random.is_time)
            .all(|(random, text)| random.live.is_some() || is_stable(text) || is_hook(&objects[random.object]));
    let mut kept = Vec::new();
    for (random, text) in randoms.iter().zip(texts) {
        let stays =
            !is_stable(&text) && (keeps_all || (is_repeat && random.is_time) || random.is_hash_of(&passwords, objects));
        let text = random.live.clone().filter(|_| stays).or(text.map(|(text, _)| text));
        kept.push(text.is_some() && text == random.live);
        if let Some((slot, text)) = random.slot(objects).zip(text) {
            *slot = text.parse().ok().filter(|_| slot.is_number()).map_or(text.into(), Value::Number);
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

    /// `render` makes an object from a letter that stands for the random part.
    fn stabilized(render: impl Fn(&str) -> Value, live: &Value, is_repeat: bool) -> Value {
        let (mut objects, mut randoms) = ([render("a")], Vec::new());
        compare(0, &mut Vec::new(), (&objects[0], &render("b")), &mut randoms);
        note_live_values(&mut randoms, (0, &objects[0]), live);
        keep(&mut objects, &randoms, is_repeat, false);
        objects[0].clone()
    }

    #[test]
    fn a_password_is_kept_also_inside_text_that_changes() {
        let render = |x: &str, host: &str| {
            let password = format!("{0} {0}", x.repeat(4));
            secret(&[("url", format!("db://app:{password}@{host}")), ("password", password)])
        };
        for is_repeat in [true, false] {
            assert_eq!(stabilized(|x| render(x, "new"), &render("l", "old"), is_repeat), render("l", "new"));
        }
    }

    #[test]
    fn a_key_of_raw_bytes_is_kept() {
        let render = |x: &str| secret(&[("key", [x.as_bytes()[0], 0xff].repeat(8))]);
        assert_eq!(stabilized(render, &render("l"), false), render("l"));
    }

    #[test]
    fn a_certificate_is_kept_only_for_the_same_inputs_and_with_its_key() {
        let pem = |x: &str| format!("-----BEGIN-----\n{x}\n-----END-----\n");
        let render = |x: &str| secret(&[("tls.crt", pem(x)), ("tls.key", pem(x))]);
        assert_eq!(stabilized(render, &render("l"), true), render("l"));
        assert_eq!(stabilized(render, &render("l"), false), render("a"));
        assert_eq!(stabilized(render, &secret(&[("tls.crt", pem("l"))]), true), render("a"));
    }

    #[test]
    fn a_hash_stays_with_its_password_unless_a_given_value_changes() {
        let render = |password: &str, salt: &str, given: &str| {
            secret(&[("password", password.repeat(8)), ("hash", format!("$2a$10${salt}")), ("given", given.into())])
        };
        let live = render("l", "l", "old");
        assert_eq!(stabilized(|x| render(x, x, "old"), &live, false), live);
        assert_eq!(stabilized(|x| render(x, x, "new"), &live, false), render("l", "a", "new"));
    }

    #[test]
    fn a_random_name_follows_the_inputs() {
        let render = |end: &str| [json!({"kind": "Job", "metadata": {"name": format!("db-migrate-{end}")}})];
        let (mut one, mut other) = (render("x7k2"), render("x9qq"));
        fix_names(&mut one, &mut other, "0123456789");
        assert_eq!((one, other), (render("0123"), render("0123")));
        let (mut one, mut other) = (render("1231-1504-up"), render("0922-0947-up"));
        fix_names(&mut one, &mut other, "0123456789");
        assert_eq!((one, other), (render("0123-4567-up"), render("0123-4567-up")));
    }
}
