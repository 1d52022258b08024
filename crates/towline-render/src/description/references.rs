//! Fills in `${...}`. It works on parsed values, so nothing that it inserts can change the file's structure.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde_json::Value;

use super::decode::Decoder;
use super::existing::{self, FactLookup};
use super::inputs::{Inputs, RESERVED};
use super::keys::Existing;
use crate::budget;
use crate::check::CHECK_PODS;
use crate::field_path::FieldPath;
use crate::problems::{Problems, suggest};
use crate::secrecy::{SHORTEST, StandIns};
use crate::yaml::{Kind, Mark, Node};
use crate::{Diagnostic, Facts, Header, Input, InputOrigin, ObjectRef, Secret, limits};

/// The keys whose entries have names, and may be switched off with `enabled: false`.
pub const SECTIONS: &[&str] = &[
    "workloads",
    "components",
    "services",
    "namespaces",
    "configs",
    "secrets",
    "claims",
    "volumes",
    "storageClasses",
    "certificates",
    "routes",
    "charts",
    "existing",
    "commands",
    "stacks",
    "roles",
    "clusterRoles",
    "bindings",
    "clusterBindings",
    "serviceAccounts",
    "manifests",
    "amend",
];

/// A message does not quote more.
const LONGEST_LINE: usize = 1024;

/// Which facts are available to references.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The app is being identified, so nothing may depend on its record or its cluster.
    Header,
    /// The files are being checked. A value that depends on the record or the cluster is left pending.
    Early,
    /// All that can be known is in the facts.
    Final,
}

/// `Ok(None)` is a value that is pending, or whose failure is reported elsewhere.
pub(super) type Lookup = Result<Option<Node>, Diagnostic>;

pub struct Resolver<'a> {
    tree: &'a Node,
    slots: &'a Inputs,
    header: &'a Header,
    stage: Stage,
    stand_ins: &'a StandIns,
    known: HashMap<String, Option<Node>>,
    chain: Vec<String>,
    is_in_check: bool,
    pub lookup: FactLookup<'a>,
    pub problems: Problems,
    pub inputs: BTreeMap<String, Input>,
    /// The references that read an existing Secret, with what they found.
    pub from_secrets: BTreeMap<String, Value>,
    /// Each reference that was followed, after the one whose value holds it.
    pub reads: BTreeSet<(String, String)>,
    /// By reference, the lines that a value too short to be found in them has been put into.
    pub short_uses: HashMap<String, BTreeSet<String>>,
    pub disabled: BTreeSet<String>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        tree: &'a Node,
        slots: &'a Inputs,
        header: &'a Header,
        facts: &'a Facts,
        stage: Stage,
        stand_ins: &'a StandIns,
    ) -> Self {
        Self {
            tree,
            slots,
            header,
            stage,
            stand_ins,
            known: HashMap::new(),
            chain: Vec::new(),
            is_in_check: false,
            lookup: FactLookup::new(facts),
            problems: Problems::default(),
            inputs: BTreeMap::new(),
            from_secrets: BTreeMap::new(),
            reads: BTreeSet::new(),
            short_uses: HashMap::new(),
            disabled: BTreeSet::new(),
        }
    }

    /// The whole description, less its disabled entries.
    pub fn description(&mut self) -> Node {
        for (name, slot) in self.slots {
            self.reference(name, &slot.mark, None);
        }
        self.sections(self.tree)
    }

    fn sections(&mut self, node: &Node) -> Node {
        let mut sections = IndexMap::new();
        for (key, section) in node.entries() {
            let kind = match &section.kind {
                Kind::Map(_) if key == "access" => self.sections(section).kind,
                Kind::Map(_) if key == "mono" => self.entry(key, section).map_or(Kind::Null, |node| node.kind),
                Kind::Map(_) if key == "checks" => Kind::Map(Box::new(
                    section.entries().map(|(name, one)| (name.clone(), self.check(name, one))).collect(),
                )),
                Kind::Map(_) if SECTIONS.contains(&key.as_str()) && key != "manifests" => {
                    let entries =
                        section.entries().filter_map(|(name, entry)| Some((name.clone(), self.entry(name, entry)?)));
                    Kind::Map(Box::new(entries.collect()))
                }
                Kind::List(items) if SECTIONS.contains(&key.as_str()) => {
                    let name = |item: &Node| item.get("name").and_then(Node::as_str).unwrap_or_default().to_owned();
                    Kind::List(items.iter().filter_map(|item| self.entry(&name(item), item)).collect())
                }
                _ => self.value(section, None).kind,
            };
            sections.insert(key.clone(), with_kind(section, kind));
        }
        with_kind(node, Kind::Map(Box::new(sections)))
    }

    pub(super) fn is_enabled(&mut self, name: &str, entry: &Node) -> bool {
        entry.get("enabled").is_none_or(|enabled| self.value(enabled, Some(name)).spelling() != Some("false"))
    }

    fn entry(&mut self, name: &str, entry: &Node) -> Option<Node> {
        if !self.is_enabled(name, entry) {
            self.disabled.insert(name.into());
            return None;
        }
        Some(self.value(entry, Some(name)))
    }

    /// A check is no target, so a disabled one does not join the names that `needs` may give. Only its switch stays.
    fn check(&mut self, name: &str, entry: &Node) -> Node {
        if !self.is_enabled(name, entry) {
            return with_kind(entry, Node::from_json(&serde_json::json!({"enabled": false}), &entry.mark).kind);
        }
        self.is_in_check = true;
        let check = self.value(entry, Some(name));
        self.is_in_check = false;
        check
    }

    /// `this` is the name of the entry that the value belongs to.
    pub fn value(&mut self, node: &Node, this: Option<&str>) -> Node {
        let kind = match &node.kind {
            _ if budget::spend(node.own_cost(), &node.mark).is_err() => Kind::Pending,
            Kind::Text(text) if text.contains("${") => self.text(text, &node.mark, this).unwrap_or(Kind::Pending),
            Kind::List(items) => Kind::List(items.iter().map(|item| self.value(item, this)).collect()),
            Kind::Map(map) => {
                Kind::Map(Box::new(map.iter().map(|(key, child)| (key.clone(), self.value(child, this))).collect()))
            }
            other => other.clone(),
        };
        with_kind(node, kind)
    }

    fn text(&mut self, text: &str, mark: &Mark, this: Option<&str>) -> Option<Kind> {
        let (mut rest, mut out, mut complete, mut short) = (text, String::new(), true, BTreeSet::new());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                out.extend([before, "${"]);
                rest = after;
                continue;
            }
            let Some((expression, after)) = after.split_once('}') else {
                self.problems.error(
                    mark.error("`${` is never closed").hint("close it with `}`, or write `$${` for the text itself"),
                );
                return None;
            };
            let value = self.reference(expression.trim(), mark, this);
            if expression.len() + "${}".len() == text.len() {
                return value.map(|node| node.kind);
            }
            if let Some(node) = value.as_ref().filter(|node| node.spelling().is_none()) {
                let message = format!("`${{{expression}}}` is {}, which cannot be part of text", node.type_name());
                self.problems.error(mark.error(message).hint("use it as the whole value"));
            }
            let spelling = value.as_ref().and_then(Node::spelling);
            complete &= spelling.is_some();
            short.extend(spelling.filter(|part| part.len() < SHORTEST).map(|_| expression.trim()));
            out.extend([before, spelling.unwrap_or_default()]);
            rest = after;
        }
        let out = complete.then(|| out + rest)?;
        for expression in short.into_iter().filter(|_| out.len() <= LONGEST_LINE && !out.contains('\n')) {
            self.short_uses.entry(expression.into()).or_default().insert(out.clone());
        }
        Some(Kind::Literal(out))
    }

    fn reference(&mut self, expression: &str, mark: &Mark, this: Option<&str>) -> Option<Node> {
        if !budget::remains() {
            return None;
        }
        self.reads.extend(self.chain.last().map(|reader| (reader.clone(), expression.into())));
        let value = match (expression, this, self.known.get(expression)) {
            ("self.name", Some(name), _) => Some(literal(name, mark)),
            ("check.pods", ..) if self.is_in_check && self.chain.is_empty() => Some(literal(CHECK_PODS, mark)),
            (_, _, Some(known)) => known.clone(),
            _ if self.chain.iter().any(|open| open == expression) || self.chain.len() > limits::CHAIN => {
                let message =
                    format!("references go in a circle, or too deep: {} → {expression}", self.chain.join(" → "));
                self.problems.error(mark.error(message).hint("write one of these values out"));
                None
            }
            _ => {
                self.chain.push(expression.into());
                let found = self.look_up(expression, mark);
                self.chain.pop();
                let value = self.problems.take(found.map_err(|error| mark.locate(error)))?;
                self.known.insert(expression.into(), value.clone());
                value
            }
        }?;
        let (cost, depth) = value.size();
        budget::spend(cost, mark).ok()?;
        if depth > limits::NESTING {
            let message = format!("this value is nested more than {} deep", limits::NESTING);
            self.problems.error(mark.error(message).hint("flatten it"));
            return None;
        }
        Some(value)
    }

    fn look_up(&mut self, expression: &str, mark: &Mark) -> Lookup {
        let path = expression.parse::<FieldPath>().map(|path| path.0).unwrap_or_default();
        let text = |text: Option<&str>| Ok(text.map(|text| literal(text, mark)));
        match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["app"] if !self.header.app.is_empty() => text(Some(&self.header.app)),
            ["environment"] => text(self.header.environment.as_deref().or(Some("default"))),
            [name] if self.slots.contains_key(name) => self.input(name),
            ["app" | "namespace"] | ["existing", ..] if self.stage == Stage::Header => Err(too_early(expression)),
            ["app"] => Ok(None),
            ["namespace"] => text(self.home()),
            [section @ ("workloads" | "components"), name, _, ..] => self.part(section, name, &path[2..], mark),
            ["existing", name, _, ..] => self.existing(name, &path[2..], mark),
            [name, _, ..] if self.slots.contains_key(name) => {
                let Some(input) = self.reference(name, mark, None) else { return Ok(None) };
                field(&input.to_json(), &path[1..], name, mark)
            }
            _ => {
                let fixed =
                    ["app", "namespace", "environment", "self.name", "workloads.NAME.host", "existing.NAME.FIELD"];
                let hint = suggest(expression, self.slots.keys().map(String::as_str).chain(fixed));
                // In a line that may hold a secret, the text after `${` may be part of a password.
                let shown = path.first().is_some_and(|first| RESERVED.contains(&first.as_str()))
                    || mark.error("").excerpt.is_some();
                let message = if shown {
                    format!("`${{{expression}}}` is not known here")
                } else {
                    "this reference is not known".into()
                };
                Err(Diagnostic::new(message)
                    .detail("to keep `${` as text, write `$${` or tag the value `!literal`")
                    .hint(hint))
            }
        }
    }

    fn home(&self) -> Option<&'a str> {
        let known = self.header.namespace.as_deref().or(self.lookup.facts.default_namespace.as_deref());
        known.or((self.stage == Stage::Final).then_some("default"))
    }

    fn input(&mut self, name: &str) -> Lookup {
        let slot = &self.slots[name];
        match self.stage {
            Stage::Header if slot.awaits_record() => return Err(too_early(name)),
            Stage::Early if slot.awaits_record() => return Ok(None),
            _ => {}
        }
        let (node, origin) = slot.choose(name, self.lookup.facts.remembered.get(name))?;
        let node = self.value(&node, None);
        if matches!(node.kind, Kind::Pending) {
            return Ok(None);
        }
        let node = slot.convert(name, node)?;
        let node = self.stand_ins.inputs.get(name).map_or(node, |value| Node::from_json(value, &slot.mark));
        let (remember, decrypted) = (slot.declaration.remember, slot.is_decrypted());
        let was_secret = origin == InputOrigin::Remembered && self.lookup.facts.remembered_secrets.contains(name);
        let secret = decrypted || slot.declaration.secret.unwrap_or(was_secret);
        let value = Secret::new(node.to_json());
        self.inputs.insert(name.into(), Input { value, origin, remember, secret, decrypted });
        Ok(Some(node))
    }

    pub(super) fn find(&mut self, section: &str, name: &str) -> Result<&'a Node, Diagnostic> {
        let entries = self.tree.get(section);
        let entry = entries.and_then(|entries| entries.get(name)).ok_or_else(|| {
            let names = entries.into_iter().flat_map(Node::entries).map(|(name, _)| name);
            Diagnostic::new(format!("`{section}` has no `{name}`")).hint(suggest(name, names))
        })?;
        if !self.is_enabled(name, entry) {
            return Err(Diagnostic::new(format!("`{name}` is disabled"))
                .hint("enable it, or replace this value in the same environment"));
        }
        Ok(entry)
    }

    /// The `host`, `port` or `address` of a workload or component, or any value written in it.
    fn part(&mut self, section: &str, name: &str, path: &[String], mark: &Mark) -> Lookup {
        let entry = self.find(section, name)?;
        let key = path[0].as_str();
        if !matches!(key, "host" | "port" | "address") {
            let mut node = entry;
            for (index, step) in path.iter().enumerate() {
                match node.get(step) {
                    Some(child) => node = child,
                    None => return field(&self.value(node, Some(name)).to_json(), &path[index..], name, mark),
                }
            }
            return Ok(Some(self.value(node, Some(name))));
        }
        self.address(key, name, entry, mark)
    }

    fn existing(&mut self, name: &str, path: &[String], mark: &Mark) -> Lookup {
        let entry = self.find("existing", name)?;
        let entry = self.value(entry, Some(name));
        let entry = Decoder::resolved(&mut self.problems).read::<super::decode::At<Existing>>(&entry);
        let (Some(entry), Some(home)) = (entry.filter(|entry| entry.is_valid), self.home()) else { return Ok(None) };
        let stage = self.stage;
        let unknown = || {
            if stage == Stage::Final { Err(existing::needs_cluster(&format!("`existing.{name}`"))) } else { Ok(None) }
        };
        let Some(reference) = self.lookup.identify(&entry.foreign, home)? else { return unknown() };
        let ObjectRef { kind, namespace, .. } = &reference;
        let key = if path.len() == 1 { path[0].as_str() } else { "" };
        let host = format!("{}.{namespace}.svc", reference.name);
        match (key, kind.as_str()) {
            ("name", _) => return Ok(Some(literal(&reference.name, mark))),
            ("namespace", _) => return Ok(Some(literal(namespace, mark))),
            ("host", "Service") => return Ok(Some(literal(&host, mark))),
            _ => {}
        }
        let object = match (self.lookup.object(&reference), &entry.create) {
            (Some(Some(live)), _) => live.clone(),
            (None, _) if stage != Stage::Final => return Ok(None),
            (_, Some(fields)) => existing::partial(&reference, fields),
            (Some(None), None) => return Err(entry.mark.locate(existing::absent(&reference))),
            (None, None) => return unknown(),
        };
        let first = &object["spec"]["ports"][0];
        let untranslated = first["targetPort"].as_u64().filter(|_| object["spec"]["clusterIP"] == "None");
        if let ("port" | "address", "Service", Some(port)) =
            (key, kind.as_str(), untranslated.or(first["port"].as_u64()))
        {
            return Ok(Some(host_and_port(key, &host, port, mark)));
        }
        if kind != "Secret" {
            return field(&object, path, name, mark);
        }
        // `stringData` is never stored, so it is free to stand for the decoded values.
        let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
        let decoded: Value = object["data"]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(key, value)| Some((key, decode(value)?)))
            .collect();
        let mut object = object;
        json_patch::merge(&mut object, &serde_json::json!({"stringData": decoded}));
        let Some(found) = field(&object, path, name, mark)? else { return Ok(None) };
        if !matches!(path[0].as_str(), "data" | "stringData") {
            return Ok(Some(found));
        }
        let mut value = found.to_json();
        self.from_secrets.extend(self.chain.last().map(|reference| (reference.clone(), value.clone())));
        self.stand_ins.probe.inspect(|probe| probe.replace(&mut value, &|_| true));
        Ok(Some(Node::from_json(&value, mark)))
    }
}

fn with_kind(node: &Node, kind: Kind) -> Node {
    Node { kind, mark: node.mark.clone(), key_mark: node.key_mark.clone() }
}

pub(super) fn literal(text: &str, mark: &Mark) -> Node {
    Node::new(Kind::Literal(text.into()), mark)
}

pub(super) fn host_and_port(key: &str, host: &str, port: u64, mark: &Mark) -> Node {
    if key == "port" { Node::from_json(&port.into(), mark) } else { literal(&format!("{host}:{port}"), mark) }
}

fn field(value: &Value, path: &[String], owner: &str, mark: &Mark) -> Lookup {
    let path = FieldPath::from(path.to_vec());
    let found = path.get(value).filter(|found| !found.is_null()).ok_or_else(|| {
        let keys = value.as_object().into_iter().flatten().map(|(key, _)| key);
        Diagnostic::new(format!("`{owner}` has no `{path}`")).hint(suggest(&path.0[0], keys))
    })?;
    Ok(Some(Node::from_json(found, mark)))
}

fn too_early(name: &str) -> Diagnostic {
    Diagnostic::new(format!("`${{{name}}}` is not known before the app's name, namespace and cluster are"))
        .hint("use plain text here, or an input that is given or has no `remember`")
}

pub fn collect_texts(value: &Value, texts: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(map) => map.values().for_each(|item| collect_texts(item, texts)),
        Value::String(text) if !text.is_empty() => _ = texts.insert(text.clone()),
        Value::Number(number) => _ = texts.insert(number.to_string()),
        _ => {}
    }
}
