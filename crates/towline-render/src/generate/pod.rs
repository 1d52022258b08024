//! The pod template of a workload.

use serde_json::{Value, json};

use super::components::{Host, component_label};
use super::container::{Setting, pod_security};
use super::mounts::Volumes;
use super::ports::{self, Port};
use super::{Generator, Made, Owner, fields, list, scheduling};
use crate::description::decode::{Named, Or};
use crate::description::keys::{ExtraContainer, Mount};
use crate::description::scalars::{Label, Labels, WorkloadKind};
use crate::{merge, names};

pub(super) struct Pod {
    pub template: Value,
    /// The ports of the main container and its sidecars, without those of components.
    pub ports: Vec<Port>,
    pub has_single_writer: bool,
}

impl Generator<'_> {
    pub(super) fn pod(&mut self, host: &Host, owner: Owner, selector: &Labels) -> Made<Pod> {
        let keys = host.keys;
        let kind = keys.kind.unwrap_or(WorkloadKind::Deployment);
        let mut volumes = Volumes::new(host.name, keys);
        let mut ports = self.ports_of(&keys.main, &keys.mark);
        let mut claims: Vec<_> = ports.iter().map(|port| (format!("`{}`", host.name), port.clone())).collect();
        for replaced in &host.replaces {
            for mut port in self.ports_of(&replaced.keys.main, &replaced.keys.mark) {
                port.options.named = Some(false);
                claims.push((format!("`{}`", replaced.name), port));
            }
        }
        claims.extend(host.parts.iter().filter_map(|part| Some((format!("`{}`", part.name), part.port.clone()?))));
        let main_ports: Vec<_> = claims.iter().map(|(_, port)| port.clone()).collect();
        let setting = Setting {
            name: keys.container.as_deref().map_or(host.name, String::as_str),
            mark: &keys.mark,
            is_main: true,
            components: &host.parts,
            ports: &main_ports,
            pod_security: keys.main.security.as_deref(),
        };
        let mut main = self.container(&keys.main, &setting, &mut volumes);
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
            let make = |(name, extra): (&String, &crate::description::decode::At<ExtraContainer>)| {
                let ports = this.ports_of(&extra.main, &extra.mark);
                let setting =
                    Setting { name, mark: &extra.mark, is_main: false, components: &[], ports: &ports, ..setting };
                (name.clone(), this.container(&extra.main, &setting, &mut volumes), ports)
            };
            enabled.map(make).collect()
        };
        let mut init: Vec<_> = extras(self, &keys.init).into_iter().map(|(_, container, _)| container).collect();
        let mut containers = vec![main];
        for (name, mut container, own) in extras(self, &keys.sidecars) {
            claims.extend(own.iter().map(|port| (format!("the sidecar `{name}`"), port.clone())));
            ports.extend(own);
            // An ordinary container that never exits would keep a Job from ever finishing.
            if matches!(kind, WorkloadKind::Job | WorkloadKind::CronJob) {
                container["restartPolicy"] = "Always".into();
                init.push(container);
            } else {
                containers.push(container);
            }
        }
        self.note(&keys.mark, ports::check_claims(&claims));

        let has_single_writer = volumes.has_single_writer;
        let mut decrypted = std::mem::take(&mut volumes.reader.decrypted);
        let (volumes, holders) = volumes.finish()?;
        for holder in holders {
            let draft = self.emit(owner, holder, None)?;
            if draft.object["kind"] == "Secret" {
                draft.decrypted = std::mem::take(&mut decrypted).into();
            }
        }
        let mut pull_secrets: Vec<_> =
            self.app.pull_secrets.iter().chain(keys.pull_secrets.iter()).map(|name| json!({"name": name})).collect();
        pull_secrets.dedup();
        let account = match &keys.service_account {
            Some(Or::Full(name)) => Some(name.as_str()),
            wanted => (matches!(wanted, Some(Or::Short(true))) || !keys.permissions.is_empty()).then_some(host.name),
        };
        self.account_of(owner, keys, account)?;
        let mut spec = fields([
            ("containers", containers.into()),
            ("initContainers", list(init)),
            ("volumes", list(volumes)),
            ("imagePullSecrets", list(pull_secrets)),
            ("serviceAccountName", account.into()),
            ("automountServiceAccountToken", keys.token.unwrap_or(!keys.permissions.is_empty()).into()),
            ("securityContext", keys.main.security.as_deref().map(pod_security).into()),
            ("nodeSelector", json!(keys.node_selector.any())),
            ("tolerations", list(keys.tolerations.iter().map(scheduling::toleration).collect::<Made<_>>()?)),
            ("priorityClassName", json!(keys.priority_class)),
            ("restartPolicy", json!(keys.restart)),
        ]);
        if keys.restart.is_none() && matches!(kind, WorkloadKind::Job | WorkloadKind::CronJob) {
            spec["restartPolicy"] = "Never".into();
        }
        self.spread(keys, selector, &mut spec)?;
        self.shutdown(keys, &mut spec)?;

        let mut labels = keys.metadata.labels.0.clone();
        labels.extend(keys.pod_labels.0.clone());
        labels.extend(host.parts.iter().flat_map(|part| component_label(part.name).0));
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
}
