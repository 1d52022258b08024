//! Services that share no network stay apart, through network policies.

use super::Importer;
use super::keys::Key;
use crate::import::Tree;

impl Importer<'_> {
    pub(super) fn networks(&mut self, service: &Key, workload: &mut Tree) {
        let mode = service.get("network_mode");
        match mode.value.as_str() {
            Some("none") => {
                mode.accept();
                return workload.at("network").set("isolate", true);
            }
            Some("bridge" | "default") => mode.accept(),
            Some("host") => {
                mode.accept();
                let hint = "list its `ports`; `podPatch: {hostNetwork: true}` opens them on the node";
                mode.to_do("it is left out, so that no port becomes public by surprise", hint);
            }
            Some(_) => {
                mode.accept();
                let hint = "if it needs the other's `localhost` or VPN, make one of them the other's sidecar";
                mode.to_do("it is left out, and the pod has a network of its own", hint);
            }
            None => {}
        }
        let networks = service.get("networks").children();
        for network in &networks {
            self.root.get("networks").get(network.name()).get("name").accept();
            let driver = self.root.get("networks").get(network.name()).get("driver");
            driver.read(|driver| ["bridge", "overlay"].contains(&driver).then_some(()));
            network.get("aliases").accept();
        }
        if networks.is_empty() {
            return;
        }
        // One with a `network_mode` is in no network of its own, and may well reach this one.
        let shares_one = |other: &&Key| {
            other.get("network_mode").exists()
                || networks.iter().any(|network| other.value["networks"].get(network.name()).is_some())
        };
        let services = self.root.get("services").children();
        let (peers, others): (Vec<_>, Vec<_>) = services.iter().partition(shares_one);
        if others.is_empty() {
            return;
        }
        if !service.get("ports").children().is_empty() {
            return service.get("networks").note("it publishes ports, so no network policy limits who reaches it");
        }
        let (active, inactive): (Vec<_>, Vec<_>) = peers.into_iter().partition(|peer| self.is_active(peer.name()));
        let name = |peer: &Key| self.hosts.workload(peer.name()).to_owned();
        // A workload that is off cannot be named, and must get through once it is on.
        let by_label =
            |peer: &Key| Tree::default().with("pods", Tree::from_iter([("app.kubernetes.io/name", name(peer))]));
        let by_name = |peer: &Key| match name(peer) {
            word if ["anywhere", "cluster", "namespace", "dns"].contains(&word.as_str()) => by_label(peer),
            name => name.into(),
        };
        let from = active.into_iter().map(by_name).chain(inactive.into_iter().map(by_label));
        workload.at("network").set("from", Tree::list(from));
    }
}
