//! Which workload runs which components, with and without `mono`.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::json;

use super::{Generated, Generator, Owner, Pods};
use crate::budget;
use crate::description::decode::{At, is_off, switched};
use crate::description::keys::{Component, Workload};
use crate::description::ports::Port;
use crate::description::scalars::{Labels, Tags};
use crate::names;
use crate::problems::suggest;

pub(super) const MONO: &str = "mono";

#[derive(Clone)]
pub(super) struct ComponentSpec<'a> {
    pub name: &'a str,
    pub keys: &'a At<Component>,
    pub port: Option<Port>,
}

/// A component's Service finds its pods by this label, which is in no workload's selector, so that it can move.
pub(super) fn component_label(name: &str) -> Labels {
    Tags([(format!("component.towline/{name}"), "true".into())].into())
}

/// A workload together with the components that it runs.
pub(super) struct WorkloadSpec<'a> {
    pub name: &'a str,
    pub keys: &'a At<Workload>,
    pub components: Vec<ComponentSpec<'a>>,
    /// For `mono`, the workloads that it stands in for.
    pub replaces: Vec<WorkloadSpec<'a>>,
}

impl<'a> Generator<'a> {
    /// Makes all workloads and what comes with them. Returns whether none failed.
    pub(super) fn workloads(&mut self) -> bool {
        let (app, errors) = (self.app, self.problems.errors.len());
        let mut components = Vec::new();
        for (name, keys) in app.components.iter().filter(|(_, keys)| keys.is_valid) {
            components.extend(self.note(&keys.mark, self.component(name, keys)));
        }
        let by_name: HashMap<_, _> = components.iter().map(|component| (component.name, component)).collect();
        let mut workloads = Vec::new();
        for (name, keys) in app.workloads.iter().filter(|(_, keys)| keys.is_valid) {
            workloads.push(WorkloadSpec { name, keys, components: self.listed(keys, &by_name), replaces: Vec::new() });
        }
        if let Some(keys) = app.mono.as_ref().filter(|keys| keys.is_valid) {
            if let Some(listed) = keys.components.first() {
                self.problems.error(listed.mark.error("`mono` runs all components").hint("remove this list"));
            }
            let (replaces, others): (Vec<_>, _) =
                workloads.into_iter().partition(|workload| !workload.keys.components.is_empty());
            self.aliases.extend(replaces.iter().map(|workload| (workload.name.into(), vec![MONO.into()])));
            workloads = others;
            workloads.push(WorkloadSpec { name: MONO, keys, components: components.clone(), replaces });
        }
        for workload in &workloads {
            workload.components.iter().for_each(|component| {
                self.aliases.entry(component.name.into()).or_default().push(workload.name.into())
            });
        }
        for component in &components {
            let made = self.component_traffic(component);
            self.note(&component.keys.mark, made);
        }
        for workload in workloads.iter().take_while(|_| budget::remains()) {
            let made = self.workload(workload);
            self.note(&workload.keys.mark, made);
        }
        let is_valid = app.workloads.values().chain(&app.mono).all(|keys| keys.is_valid)
            && components.len() == app.components.len();
        is_valid && self.problems.errors.len() == errors && budget::remains()
    }

    fn component(&self, name: &'a str, keys: &'a At<Component>) -> Generated<ComponentSpec<'a>> {
        names::service("component name", name)?;
        if let Some(other) = self.app.workloads.get(name) {
            let error = keys.mark.error(format!("`{name}` is both a component and a workload"));
            return Err(error.detail(format!("the workload is at {}", other.mark.place())).hint("rename one of them"));
        }
        Ok(ComponentSpec { name, keys, port: keys.port.as_ref().map(|port| Port::read(None, port)).transpose()? })
    }

    fn listed(&mut self, workload: &Workload, all: &HashMap<&str, &ComponentSpec<'a>>) -> Vec<ComponentSpec<'a>> {
        let mut components = IndexMap::new();
        for name in workload.components.iter() {
            if !self.app.components.contains_key(&name.value) && !self.disabled.contains(&name.value) {
                let error = name.mark.error(format!("there is no component `{}`", name.value));
                self.problems.error(error.hint(suggest(name, self.app.components.keys())));
            } else if let Some(&component) = all.get(name.as_str()) {
                components.insert(component.name, component.clone());
            }
        }
        components.into_values().collect()
    }

    fn component_traffic(&mut self, component: &ComponentSpec) -> Generated {
        let Some(workload) = self.aliases.get(component.name).and_then(|workloads| workloads.first()).cloned() else {
            let warning = component.keys.mark.error(format!("no workload runs the component `{}`", component.name));
            self.problems.warn(warning.hint("list it under a workload's `components`, or set `enabled: false`"));
            return Ok(());
        };
        let owner = Owner::of(&workload, component.keys);
        let pods = Pods { selector: component_label(component.name), ports: component.port.iter().cloned().collect() };
        let service = switched(&component.keys.service);
        if !is_off(&component.keys.service) && (component.port.is_some() || service.is_some()) {
            self.service(owner, component.name, &service.map(|keys| keys.value).unwrap_or_default(), &pods, json!({}))?;
        }
        self.pods.insert(component.name.into(), pods);
        let Some(ingress) = switched(&component.keys.ingress) else { return Ok(()) };
        let path = component.keys.path.as_deref().map_or("/", String::as_str);
        self.ingress(owner, component.name, &ingress, Some(path), &[]).map_err(|error| ingress.mark.locate(error))
    }
}
