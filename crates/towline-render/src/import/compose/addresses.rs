//! Ports and Services.
//!
//! Each Service is headless. As in Compose, a name then leads to the containers themselves, and so to the ports that
//! the file does not list.

use indexmap::IndexSet;

use super::Importer;
use super::host_names::{occurrences, texts_of, uses_as_host};
use super::keys::Key;
use crate::import::Tree;
use crate::names;

/// A range of more ports is not spelled out.
const MOST_PORTS: usize = 32;

type Port = (u16, String);

/// `80`, `53/udp` or `8000-8010`.
fn exposed(text: &str) -> Option<Vec<Port>> {
    let (range, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let (range, protocol) = (first.parse().ok()?..=last.parse().ok()?, protocol.to_lowercase());
    let is_valid = *range.start() > 0 && ["tcp", "udp", "sctp"].contains(&protocol.as_str());
    is_valid.then(|| range.map(|number| (number, protocol.clone())).collect())
}

fn ports(service: &Key) -> IndexSet<Port> {
    let (published, mut ports) = (service.get("ports"), IndexSet::new());
    for port in published.children() {
        let protocol = port.get("protocol").text().unwrap_or("tcp".into());
        ports.extend(port.get("target").read(|number| exposed(&format!("{number}/{protocol}"))).into_iter().flatten());
        ["published", "host_ip", "mode"].iter().for_each(|key| port.get(key).accept());
    }
    if !ports.is_empty() {
        published.to_do(
            "nothing is published, since a port of a cluster may be open to the world",
            "reach it with `towline forward NAME`; to publish it, give the workload an `ingress`, or add \
             `services: {NAME-public: {workload: NAME, external: true}}`",
        );
    }
    ports.extend(service.get("expose").children().iter().filter_map(|port| port.read(exposed)).flatten());
    if ports.len() > MOST_PORTS {
        service.note(&format!("only its first {MOST_PORTS} ports are listed; its name reaches the others too"));
        ports.truncate(MOST_PORTS);
    }
    ports
}

impl Importer<'_> {
    pub(super) fn addresses(&mut self, service: &Key, workload: &mut Tree) {
        let ports = ports(service);
        // The default probe takes the first, which may be one that only a debugger opens.
        if workload.get("probe").is_none() && ports.iter().filter(|(_, protocol)| protocol == "tcp").count() > 1 {
            workload.set("probe", false);
        }
        let spell = |(number, protocol): Port| match protocol.as_str() {
            "tcp" => Tree::from(number),
            _ => format!("{number}/{protocol}").into(),
        };
        workload.add("ports", Tree::list(ports.into_iter().map(spell)));

        let (texts, names) = (texts_of(service), self.hosts.names_of(service.name()));
        let is_used = |name: &&str| texts.iter().any(|(label, text)| !uses_as_host(label, text, name).is_empty());
        let calls_itself = names.iter().any(is_used);
        let own = calls_itself.then(|| self.hosts.workload(service.name()).to_owned());
        let given = service.get("hostname").text().map(|name| name.to_ascii_lowercase());
        let hostname = given.filter(|name| names::label("", name).is_ok()).or(own);
        workload.at("podPatch").add("hostname", hostname);

        let mut keys = Tree::default().with("headless", true);
        // A name resolves only to ready pods, and these may need it to become ready.
        if calls_itself || self.has_peer(service) {
            keys.at("patch").at("spec").set("publishNotReadyAddresses", true);
        }
        for (alias, _) in self.hosts.aliases.iter().filter(|(_, owner)| *owner == service.name()) {
            let mut keys = keys.clone().with("workload", self.hosts.workload(service.name()));
            keys.add("enabled", (!self.is_active(service.name())).then_some(false));
            self.import.description.at("services").set(alias, keys);
        }
        workload.set("service", keys);
    }

    /// Whether it and another service name each other, as the members of a cluster do.
    fn has_peer(&self, service: &Key) -> bool {
        let mentions = |texts: &[(String, String)], other: &Key| {
            let is_in_text = |name: &&str| texts.iter().any(|(_, text)| occurrences(text, name).next().is_some());
            self.hosts.names_of(other.name()).iter().any(is_in_text)
        };
        let own = texts_of(service);
        self.root.get("services").children().iter().any(|other| {
            let is_ordered = [(service, other), (other, service)]
                .iter()
                .any(|(first, second)| first.get("depends_on").get(second.name()).exists());
            other.name() != service.name()
                && !is_ordered
                && mentions(&own, other)
                && mentions(&texts_of(other), service)
        })
    }
}
