//! Which workload runs which components, with and without `mono`.

use serde_json::json;

use super::{Generator, Made, Owner, Pods};
use crate::description::decode::{At, is_off, switched};
use crate::description::keys::{Component, Workload};
use crate::description::ports::Port;
use crate::description::scalars::{Labels, Tags};
use crate::names;
use crate::problems::suggest;

pub(super) const MONO: &str = "mono";

#[derive(Clone)]
pub(super) struct Part<'a> {
    pub name: &'a str,
    pub keys: &'a At<Component>,
    pub port: Option<Port>,
}

/// A component's Service finds its pods by this label, which is in no workload's selector, so that it can move.
pub(super) fn component_label(name: &str) -> Labels {
    Tags([(format!("component.towline/{name}"), "true".into())].into())
}

/// A workload with what it has to run.
pub(super) struct Host<'a> {
    pub name: &'a str,
    pub keys: &'a At<Workload>,
    pub parts: Vec<Part<'a>>,
    /// For `mono`, the workloads that it stands in for.
    pub replaces: Vec<Host<'a>>,
}

impl<'a> Generator<'a> {
    /// Makes all workloads and what comes with them. It tells whether all went well.
    pub(super) fn workloads(&mut self) -> bool {
        let (app, errors) = (self.app, self.problems.errors.len());
        let mut parts = Vec::new();
        for (name, keys) in app.components.iter().filter(|(_, keys)| keys.sound) {
            parts.extend(self.note(&keys.mark, self.part(name, keys)));
        }
        let mut hosts = Vec::new();
        for (name, keys) in app.workloads.iter().filter(|(_, keys)| keys.sound) {
            hosts.push(Host { name, keys, parts: self.listed(keys, &parts), replaces: Vec::new() });
        }
        if let Some(keys) = app.mono.as_ref().filter(|keys| keys.sound) {
            if let Some(listed) = keys.components.first() {
                self.problems.error(listed.mark.error("`mono` runs all components").hint("remove this list"));
            }
            let (replaces, others): (Vec<_>, _) = hosts.into_iter().partition(|host| !host.keys.components.is_empty());
            self.aliases.extend(replaces.iter().map(|host| (host.name.into(), vec![MONO.into()])));
            hosts = others;
            hosts.push(Host { name: MONO, keys, parts: parts.clone(), replaces });
        }
        for host in &hosts {
            host.parts.iter().for_each(|part| self.aliases.entry(part.name.into()).or_default().push(host.name.into()));
        }
        for part in &parts {
            let made = self.component_traffic(part);
            self.note(&part.keys.mark, made);
        }
        for host in &hosts {
            let made = self.workload(host);
            self.note(&host.keys.mark, made);
        }
        let sound =
            app.workloads.values().chain(&app.mono).all(|keys| keys.sound) && parts.len() == app.components.len();
        sound && self.problems.errors.len() == errors
    }

    fn part(&self, name: &'a str, keys: &'a At<Component>) -> Made<Part<'a>> {
        names::service("component name", name)?;
        if let Some(other) = self.app.workloads.get(name) {
            let error = keys.mark.error(format!("`{name}` is both a component and a workload"));
            return Err(error.detail(format!("the workload is at {}", other.mark.place())).hint("rename one of them"));
        }
        Ok(Part { name, keys, port: keys.port.as_ref().map(|port| Port::read(None, port)).transpose()? })
    }

    fn listed(&mut self, workload: &Workload, all: &[Part<'a>]) -> Vec<Part<'a>> {
        let mut parts: Vec<Part> = Vec::new();
        for name in workload.components.iter() {
            if !self.app.components.contains_key(&name.value) && !self.disabled.contains(&name.value) {
                let error = name.mark.error(format!("there is no component `{}`", name.value));
                self.problems.error(error.hint(suggest(name, self.app.components.keys())));
            } else if !parts.iter().any(|part| part.name == name.value) {
                parts.extend(all.iter().find(|part| part.name == name.value).cloned());
            }
        }
        parts
    }

    fn component_traffic(&mut self, part: &Part) -> Made {
        let Some(host) = self.aliases.get(part.name).and_then(|hosts| hosts.first()).cloned() else {
            let warning = part.keys.mark.error(format!("no workload runs the component `{}`", part.name));
            self.problems.warn(warning.hint("list it under a workload's `components`, or set `enabled: false`"));
            return Ok(());
        };
        let owner = Owner::of(&host, part.keys);
        let pods = Pods { selector: component_label(part.name), ports: part.port.iter().cloned().collect() };
        let service = switched(&part.keys.service);
        if !is_off(&part.keys.service) && (part.port.is_some() || service.is_some()) {
            self.service(owner, part.name, &service.map(|keys| keys.value).unwrap_or_default(), &pods, json!({}))?;
        }
        self.pods.insert(part.name.into(), pods);
        let Some(ingress) = switched(&part.keys.ingress) else { return Ok(()) };
        let path = part.keys.path.as_deref().map_or("/", String::as_str);
        self.ingress(owner, part.name, &ingress, Some(path), &[]).map_err(|error| ingress.mark.locate(error))
    }
}
