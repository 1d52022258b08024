//! The pod template of a workload.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::components::{WorkloadSpec, component_label};
use super::container::{ContainerContext, pod_security};
use super::mounts::Volumes;
use super::{Generated, Generator, Owner, fields, list, ports, scheduling};
use crate::description::decode::{At, Named, Or, switched};
use crate::description::keys::{ExtraContainer, Mount, Workload};
use crate::description::ports::Port;
use crate::description::scalars::{Label, Labels, WorkloadKind};
use crate::{merge, names};

/// An init container may run on beside the others from this version.
const NATIVE_SIDECARS: u32 = 29;

pub(super) struct Pod {
    pub template: Value,
    /// The ports of the main container and its sidecars, without those of components.
    pub ports: Vec<Port>,
    pub has_single_writer: bool,
}

impl Generator<'_> {
    pub(super) fn pod(&mut self, workload: &WorkloadSpec, owner: Owner, selector: &Labels) -> Generated<Pod> {
        let keys = workload.keys;
        let kind = keys.kind();
        let mut volumes = Volumes::new(workload.name, keys);
        let mut ports = self.ports_of(&keys.main, &keys.mark);
        let mut listeners: Vec<_> = ports.iter().map(|port| (format!("`{}`", workload.name), port.clone())).collect();
        for replaced in &workload.replaces {
            for mut port in self.ports_of(&replaced.keys.main, &replaced.keys.mark) {
                port.options.named = Some(false);
                listeners.push((format!("`{}`", replaced.name), port));
            }
        }
        listeners.extend(
            workload
                .components
                .iter()
                .filter_map(|component| Some((format!("`{}`", component.name), component.port.clone()?))),
        );
        let main_ports: Vec<_> = listeners.iter().map(|(_, port)| port.clone()).collect();
        let context = ContainerContext {
            name: keys.container.as_deref().map_or(workload.name, String::as_str),
            mark: &keys.mark,
            is_main: true,
            components: &workload.components,
            ports: &main_ports,
            pod_security: keys.main.security.as_deref(),
        };
        self.check_extras(context.name, keys);
        let mut main = self.container(&keys.main, &context, &mut volumes);
        let mut mounts = main["volumeMounts"].as_array().cloned().unwrap_or_default();
        for (name, storage) in &keys.storage {
            self.note(&storage.mark, names::label("storage name", name));
            volumes.has_single_writer |= kind != WorkloadKind::StatefulSet && storage.capacity.has_single_writer();
            let mount =
                Mount { storage: Some(Label(name.clone())), sub_path: storage.sub_path.clone(), ..Mount::default() };
            let made = storage.path.as_ref().map(|path| self.mount(path, &mount, &mut volumes));
            mounts.extend(made.and_then(|made| self.note(&storage.mark, made)));
        }
        main["volumeMounts"] = list(mounts);

        let mut extras = |this: &mut Self, entries: &Named<ExtraContainer>| -> Vec<(String, Value, Vec<Port>)> {
            let enabled = entries.iter().filter(|(_, extra)| extra.enabled != Some(false));
            let make = |(name, extra): (&String, &At<ExtraContainer>)| {
                let ports = this.ports_of(&extra.main, &extra.mark);
                let context = ContainerContext {
                    name,
                    mark: &extra.mark,
                    is_main: false,
                    components: &[],
                    ports: &ports,
                    ..context
                };
                (name.clone(), this.container(&extra.main, &context, &mut volumes), ports)
            };
            enabled.map(make).collect()
        };
        let steps = extras(self, &keys.init);
        let sidecars = extras(self, &keys.sidecars);
        let is_job = matches!(kind, WorkloadKind::Job | WorkloadKind::CronJob);
        // An ordinary container stops while the main one still serves, and would keep a Job from ever finishing.
        let consequence = "sidecars are told to stop while the main container still serves";
        let is_native = sidecars.is_empty() || is_job || self.server_is_at_least(NATIVE_SIDECARS, consequence);
        // A step may write what a sidecar needs to start, so the steps go first.
        let mut init: Vec<_> = steps.into_iter().map(|(_, container, _)| container).collect();
        let mut containers = vec![main];
        for (name, mut container, own) in sidecars {
            listeners.extend(own.iter().map(|port| (format!("the sidecar `{name}`"), port.clone())));
            ports.extend(own);
            if is_native {
                container["restartPolicy"] = "Always".into();
                init.push(container);
            } else {
                containers.push(container);
            }
        }

        self.note(&keys.mark, ports::check_collisions(&listeners));

        let has_single_writer = volumes.has_single_writer;
        let mut decrypted = std::mem::take(&mut volumes.reader.decrypted);
        let (volumes, holders) = volumes.finish()?;
        for holder in holders {
            let draft = self.emit(owner, holder, None)?;
            if draft.object["kind"] == "Secret" {
                draft.decrypted = std::mem::take(&mut decrypted).into();
            }
        }
        let pull_secrets: Vec<_> =
            self.app.pull_secrets.iter().chain(keys.pull_secrets.iter()).map(|name| json!({"name": name})).collect();
        let account = match &keys.service_account {
            Some(Or::Full(name)) => Some(name.as_str()),
            wanted => {
                (matches!(wanted, Some(Or::Short(true))) || !keys.permissions.is_empty()).then_some(workload.name)
            }
        };
        self.account_of(owner, keys, account)?;
        let declared = account.and_then(|name| self.find("ServiceAccount", self.home, name));
        let wants_token = !keys.permissions.is_empty()
            || declared.is_some_and(|account| account["automountServiceAccountToken"] == true);
        let mut spec = fields([
            ("containers", containers.into()),
            ("initContainers", list(init)),
            ("volumes", list(volumes)),
            ("imagePullSecrets", list(pull_secrets)),
            ("serviceAccountName", account.into()),
            ("automountServiceAccountToken", keys.token.unwrap_or(wants_token).into()),
            ("securityContext", keys.main.security.as_deref().map(pod_security).into()),
            ("nodeSelector", json!(keys.node_selector.any())),
            ("tolerations", list(keys.tolerations.iter().map(scheduling::toleration).collect::<Generated<_>>()?)),
            ("priorityClassName", json!(keys.priority_class)),
            ("restartPolicy", json!(keys.restart)),
        ]);
        if keys.restart.is_none() && is_job {
            spec["restartPolicy"] = "Never".into();
        }
        self.spread(keys, selector, &mut spec)?;
        self.shutdown(keys, &mut spec)?;

        let mut labels = keys.metadata.labels.0.clone();
        labels.extend(keys.pod_labels.0.clone());
        labels.extend(workload.components.iter().flat_map(|component| component_label(component.name).0));
        if let Some((key, _)) =
            selector.0.iter().find(|(key, value)| labels.get(*key).is_some_and(|other| other != *value))
        {
            return super::refuse(
                format!("the label `{key}` differs from the selector's"),
                "remove it, or set `selector` too",
            );
        }
        labels.extend(selector.0.clone());
        let mut template = fields([
            ("metadata", json!({"labels": labels, "annotations": keys.pod_annotations.any()})),
            ("spec", spec),
        ]);
        if let Some(patch) = &keys.pod_patch {
            let (mut top, spec): (serde_json::Map<_, _>, serde_json::Map<_, _>) =
                patch.value.clone().into_iter().partition(|(key, _)| key == "metadata" || key == "spec");
            let mut pod = json!({"apiVersion": "v1", "kind": "PodTemplate", "template": template});
            for patch_part in [json!({"spec": spec}), std::mem::take(&mut top).into()] {
                merge::strategic(&mut pod, &json!({"template": patch_part}))
                    .map_err(|error| patch.mark.locate(error))?;
            }
            template = pod["template"].take();
        }
        Ok(Pod { template, ports, has_single_writer })
    }

    fn check_extras(&mut self, main: &str, keys: &Workload) {
        let is_on = |(_, extra): &(&String, &At<ExtraContainer>)| extra.enabled != Some(false);
        let mut names = HashSet::from([main]);
        for (name, extra) in keys.init.iter().chain(&keys.sidecars).filter(is_on) {
            if !names.insert(name) {
                let error = extra.mark.error(format!("two containers of one pod are named `{name}`"));
                self.problems.error(error.hint("rename one of them"));
            }
        }
        for probe in keys.init.iter().filter(is_on).filter_map(|(_, extra)| switched(&extra.main.probe)) {
            let error = probe.mark.error("an init container runs to its end, and takes no probe");
            self.problems.error(error.hint("remove it, or move the container to `sidecars`"));
        }
    }
}
