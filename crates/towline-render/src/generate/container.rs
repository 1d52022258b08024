//! One container of a pod.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::components::ComponentSpec;
use super::mounts::Volumes;
use super::{Generated, Generator, any, env, list, missing, probes, refuse};
use crate::budget::{self, Cost};
use crate::description::decode::{is_off, switched};
use crate::description::keys::{Bounds, Container, Env, Resources, Security};
use crate::description::ports::{self, Port};
use crate::description::scalars::Protocol;
use crate::names;
use crate::yaml::Mark;

/// What a container inherits from its workload and its pod.
pub(super) struct ContainerContext<'a> {
    pub name: &'a str,
    pub mark: &'a Mark,
    pub is_main: bool,
    pub components: &'a [ComponentSpec<'a>],
    /// Its own ports, then those of its components.
    pub ports: &'a [Port],
    pub pod_security: Option<&'a Security>,
}

impl Generator<'_> {
    pub(super) fn container(&mut self, keys: &Container, context: &ContainerContext, volumes: &mut Volumes) -> Value {
        let ContainerContext { name, mark, components, .. } = *context;
        if budget::spend(Cost::VALUE, mark).is_err() {
            return json!({});
        }
        self.note(mark, names::label("container name", name));
        self.note(mark, keys.image.as_ref().ok_or_else(|| missing("image", "example.com/web:1.2")));
        let variables = self.environment(keys, context);
        let env_from = keys.env_from.iter().map(env::whole_source).collect::<Generated<_>>();
        let (mut mounts, mut seen) = (Vec::new(), HashSet::new());
        let storage = &volumes.keys.storage;
        let is_free = |(path, _): &(&String, _)| {
            let is_storage = storage.values().any(|storage| storage.path.as_ref() == Some(*path));
            let is_taken =
                keys.files.contains_key(*path) || components.iter().any(|one| one.keys.mounts.contains_key(*path));
            context.is_main && !is_taken && !is_storage
        };
        let app = self.app;
        for (path, mount) in (app.mounts.iter().filter(is_free))
            .chain(components.iter().flat_map(|component| &component.keys.mounts))
            .filter(|(path, _)| !keys.mounts.contains_key(*path))
            .chain(&keys.mounts)
        {
            let made = self.mount(path, mount, volumes);
            mounts.extend(self.note(&mount.mark, made).filter(|mount| seen.insert(mount.clone())));
        }
        for (path, file) in &keys.files {
            mounts.extend(self.note(&file.mark, volumes.file(path, file)));
        }
        let own_security = keys.security.as_ref().filter(|_| !context.is_main);
        let security = security(own_security.map(|security| &security.value), context.pod_security);
        let mut container = super::fields([
            ("name", name.into()),
            ("image", json!(keys.image)),
            ("imagePullPolicy", json!(keys.pull_policy)),
            ("command", json!(any(&keys.command))),
            ("args", json!(any(&keys.args))),
            ("workingDir", json!(keys.working_dir)),
            ("env", self.note(mark, variables).map(list).into()),
            ("envFrom", self.note(mark, env_from).map(list).into()),
            ("resources", keys.resources.as_deref().map(resources).into()),
            ("volumeMounts", list(mounts)),
            ("securityContext", self.note(own_security.map_or(mark, |security| &security.mark), security).into()),
        ]);
        let mut listed: Vec<_> = (context.ports.iter().enumerate())
            .filter(|(index, port)| {
                budget::search(&context.ports[..*index], |earlier| earlier.shares_target(port)).is_none()
            })
            .map(|(_, port)| port.in_container())
            .collect();
        let inherited = || {
            components.iter().find_map(|component| Some((switched(&component.keys.probe)?, component.port.as_slice())))
        };
        let probe = switched(&keys.probe)
            .map(|probe| (probe, context.ports))
            .or_else(inherited)
            .filter(|_| !is_off(&keys.probe));
        if let Some((fields, checked)) =
            probe.and_then(|(probe, ports)| self.note(&probe.mark, probes::probes(&probe, ports, context.is_main)))
        {
            fields.into_iter().for_each(|(field, probe)| container[field] = probe);
            let is_new = |number: &u16| {
                !context.ports.iter().any(|port| (port.target, port.protocol) == (*number, Protocol::Tcp))
            };
            listed.extend(checked.filter(is_new).map(|number| json!({"containerPort": number})));
        }
        container["ports"] = list(listed);
        _ = self.prepay(Cost::of(&container), mark);
        container
    }

    fn environment(&self, keys: &Container, context: &ContainerContext) -> Generated<Vec<Value>> {
        let none = Env::new();
        let app = if context.is_main { &self.app.env } else { &none };
        let components: Vec<_> =
            context.components.iter().map(|component| (component.name, &component.keys.env)).collect();
        // Those that are unset or overridden take time too.
        let inherited = app.len() + components.iter().map(|(_, env)| env.set.len()).sum::<usize>();
        budget::spend(Cost::values(inherited), context.mark)?;
        let mut variables = env::variables(app, &components, &keys.env.set)?;
        let unset: HashSet<_> = keys.env.unset.iter().map(String::as_str).collect();
        variables.retain(|variable| !variable["name"].as_str().is_some_and(|name| unset.contains(name)));
        [app, &keys.env.set]
            .into_iter()
            .chain(components.iter().map(|(_, env)| &env.set))
            .try_for_each(|env| self.check_keys(env))?;
        if !components.is_empty() {
            let names: Vec<_> = components.iter().map(|(name, _)| *name).collect();
            variables.insert(0, json!({"name": "TOWLINE_COMPONENTS", "value": names.join(" ")}));
        }
        Ok(variables)
    }

    pub(super) fn ports_of(&mut self, keys: &Container, mark: &Mark) -> Vec<Port> {
        self.note(mark, ports::read(keys.ports.as_ref())).unwrap_or_default()
    }
}

pub(crate) fn resources(keys: &Resources) -> Value {
    let standard = [
        ("cpu", keys.cpu.as_deref().map(Bounds::both)),
        ("memory", keys.memory.as_deref().map(Bounds::both)),
        ("ephemeral-storage", keys.ephemeral_storage.as_deref().map(Bounds::both)),
    ];
    let standard = standard.into_iter().filter_map(|(name, bounds)| Some((name, bounds?)));
    let extended = keys.extended.iter().map(|(name, bounds)| (name.as_str(), bounds.both()));
    let (mut requests, mut limits) = (Map::new(), Map::new());
    for (name, [request, limit]) in standard.chain(extended) {
        requests.extend(request.map(|amount| (name.into(), json!(amount))));
        limits.extend(limit.map(|amount| (name.into(), json!(amount))));
    }
    [("requests", requests), ("limits", limits)].into_iter().filter(|(_, amounts)| !amounts.is_empty()).collect()
}

fn unless_empty(mut fields: Value) -> Value {
    super::drop_nulls(&mut fields);
    if fields == json!({}) { Value::Null } else { fields }
}

fn identity(keys: &Security) -> Value {
    json!({
        "runAsUser": keys.user,
        "runAsGroup": keys.group,
        "runAsNonRoot": keys.non_root.or(keys.restricted.then_some(true)),
        "seccompProfile": keys.restricted.then(|| json!({"type": "RuntimeDefault"})),
    })
}

pub(super) fn pod_security(keys: &Security) -> Value {
    let mut context = identity(keys);
    context["fsGroup"] = keys.fs_group.into();
    unless_empty(context)
}

/// A container's security context. Its own keys beat the pod's.
fn security(own: Option<&Security>, pod: Option<&Security>) -> Generated<Value> {
    let layers = || own.into_iter().chain(pod);
    let flag = |pick: fn(&Security) -> Option<bool>| layers().find_map(pick);
    let restricted = layers().any(|keys| keys.restricted);
    let (privileged, escalation) = (flag(|keys| keys.privileged), flag(|keys| keys.escalation));
    let add = layers().find_map(|keys| any(&keys.add));
    let all = ["ALL".to_owned()];
    let drop = if restricted { Some(&all[..]) } else { layers().find_map(|keys| any(&keys.drop)) };
    let is_root = layers().find_map(|keys| keys.user) == Some(0) || flag(|keys| keys.non_root) == Some(false);
    let adds_too_much = add.into_iter().flatten().any(|capability| capability != "NET_BIND_SERVICE");
    if restricted && (is_root || adds_too_much || privileged == Some(true) || escalation == Some(true)) {
        let message = "`restricted` allows no root user, no privileges and no capability but NET_BIND_SERVICE";
        return refuse(message, "remove that setting, or `restricted`");
    }
    if own.is_some_and(|keys| keys.fs_group.is_some()) {
        return refuse("`fsGroup` holds for a whole pod", "move it to the workload's `security`");
    }
    let mut context = own.map_or(json!({}), identity);
    context["privileged"] = privileged.into();
    context["allowPrivilegeEscalation"] = escalation.or(restricted.then_some(false)).into();
    context["readOnlyRootFilesystem"] = flag(|keys| keys.read_only_root).into();
    context["capabilities"] = unless_empty(json!({"add": add, "drop": drop}));
    Ok(unless_empty(context))
}
