//! The names that services have in the cluster, and the places where text uses one as a host.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::free_name;
use super::keys::{Key, spelling};
use super::text::{Part, joined};
use crate::import::app_name;
use crate::names;

/// What the name of a variable or flag holds if its value is a host.
const HOST_WORDS: [&str; 8] = ["host", "server", "addr", "endpoint", "url", "uri", "broker", "upstream"];

#[derive(Default)]
pub(super) struct HostNames {
    workloads: BTreeMap<String, String>,
    /// Further names, each with its service.
    pub aliases: IndexMap<String, String>,
    /// The names that no Service can have.
    renamed: IndexMap<String, Renamed>,
}

struct Renamed {
    path: Vec<String>,
    to: String,
    changed_in: BTreeSet<String>,
}

fn is_valid(name: &str) -> bool {
    names::service("", name).is_ok()
}

/// Where `name` stands in `text` as a whole word.
pub(super) fn occurrences<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = usize> + 't {
    let is_inner = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    let places = text.match_indices(name).map(|(at, _)| at);
    places.filter(move |at| !text[..*at].ends_with(is_inner) && !text[at + name.len()..].starts_with(is_inner))
}

/// Where it stands as a host. `label` is the name of the variable, or the word before this one.
pub(super) fn uses_as_host(label: &str, text: &str, name: &str) -> Vec<usize> {
    let names_host = |label: &str| label == "-h" || HOST_WORDS.iter().any(|word| label.to_lowercase().contains(word));
    let is_host = |at: &usize| {
        let (before, after) = (&text[..*at], &text[at + name.len()..]);
        let is_user = after.split(['/', ' ', ',']).next().is_some_and(|authority| authority.contains('@'));
        let has_port = after.strip_prefix(':').is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()));
        let is_labelled = match before.strip_suffix([' ', '=']) {
            Some(before) => before.rsplit([' ', ';', '&', '?']).next().is_some_and(names_host),
            None => (before.is_empty() || before.ends_with(',')) && names_host(label),
        };
        !is_user && (before.ends_with("//") || before.ends_with('@') || has_port || is_labelled)
    };
    occurrences(text, name).filter(is_host).collect()
}

impl HostNames {
    pub fn new(root: &Key) -> Self {
        let (mut hosts, services) = (Self::default(), root.get("services").children());
        // A name that can stay is never taken by one that has to change.
        let (valid, others): (Vec<_>, Vec<_>) = services.iter().partition(|service| is_valid(service.name()));
        for service in valid.into_iter().chain(others) {
            let mut wanted = app_name(service.name());
            if !is_valid(&wanted) {
                wanted = app_name(&format!("service-{wanted}"));
            }
            let name = free_name(&wanted, '-', |name| hosts.workloads.values().any(|taken| taken == name));
            if !name.eq_ignore_ascii_case(service.name()) {
                hosts.rename(service, service.name(), &name);
            }
            hosts.workloads.insert(service.name().into(), name);
        }
        for service in &services {
            let networks = service.get("networks").children();
            let aliases = networks.iter().flat_map(|network| network.get("aliases").children());
            for key in [service.get("container_name"), service.get("hostname")].into_iter().chain(aliases) {
                key.text().into_iter().for_each(|alias| hosts.alias(&key, &alias, service.name()));
            }
            for key in service.get("links").children() {
                if let Some((target, alias)) = key.text().as_ref().and_then(|link| link.split_once(':')) {
                    hosts.alias(&key, alias, target);
                }
            }
        }
        hosts
    }

    fn rename(&mut self, key: &Key, from: &str, to: &str) {
        let renamed = Renamed { path: key.path.clone(), to: to.into(), changed_in: BTreeSet::new() };
        self.renamed.entry(from.into()).or_insert(renamed);
    }

    fn alias(&mut self, key: &Key, alias: &str, service: &str) {
        let Some(workload) = self.workloads.get(service).cloned().filter(|_| ![service, ""].contains(&alias)) else {
            return;
        };
        let name = alias.to_ascii_lowercase();
        let owner = self.workloads.iter().find(|(_, taken)| **taken == name).map(|(service, _)| service);
        match owner.or(self.aliases.get(&name)) {
            Some(owner) if owner == service => {}
            Some(_) => key.leave_out("another service has this name, and a Service leads to one workload"),
            None if is_valid(&name) => _ = self.aliases.insert(name, service.into()),
            // It may be a public name too, which text must go on using.
            None if name.contains('.') => key.leave_out("the name of a Service cannot have dots"),
            None => self.rename(key, alias, &workload),
        }
    }

    pub fn workload<'s>(&'s self, service: &'s str) -> &'s str {
        self.workloads.get(service).map_or(service, String::as_str)
    }

    /// Every name that a service has in the Compose project.
    pub fn names_of<'s>(&'s self, service: &'s str) -> Vec<&'s str> {
        let aliases = self.aliases.iter().filter(|(_, owner)| *owner == service).map(|(alias, _)| alias);
        let renamed = self.renamed.iter().filter(|(_, renamed)| renamed.to == self.workload(service));
        aliases.chain(renamed.map(|(name, _)| name)).map(String::as_str).chain([service]).collect()
    }

    /// Changes the host names that would not resolve.
    pub fn rewrite(&mut self, key: &Key, label: &str, parts: &mut [Part]) {
        for (name, renamed) in &mut self.renamed {
            for mut at in uses_as_host(label, &joined(parts), name).into_iter().rev() {
                for part in parts.iter_mut() {
                    if at + name.len() <= part.text.len() {
                        part.text.replace_range(at..at + name.len(), &renamed.to);
                        renamed.changed_in.insert(key.to_string());
                    }
                    let Some(further) = at.checked_sub(part.text.len()) else { break };
                    at = further;
                }
            }
        }
    }

    pub fn report(&self, root: &Key) {
        for (name, Renamed { path, to, changed_in }) in &self.renamed {
            let key = path.iter().fold(root.clone(), |key, name| key.get(name));
            let changed = match Vec::from_iter(changed_in.iter().cloned()).join(", ") {
                keys if keys.is_empty() => keys,
                keys => format!(", as now written in {keys}"),
            };
            key.to_do(
                &format!("no Service can be named `{name}`, so the host is `{to}`{changed}"),
                "change it wherever else it is used as a host, as in mounted files and in images",
            );
        }
    }
}

/// The variables and commands of a service, each with its label.
pub(super) fn texts_of(service: &Key) -> Vec<(String, String)> {
    let variables = service.get("environment").children();
    let variables = variables.iter().filter_map(|key| Some((key.name().into(), spelling(key.value)?)));
    let commands = [service.get("entrypoint"), service.get("command"), service.get("healthcheck").get("test")];
    let line = |key: Key| Vec::from_iter(key.children().iter().filter_map(|word| spelling(word.value))).join(" ");
    variables.chain(commands.map(|key| (String::new(), line(key)))).collect()
}
