//! A workload of any kind, with its autoscaler, budget, claims, Service and Ingress.

use serde_json::{Value, json};

use super::components::WorkloadSpec;
use super::default_probe::DefaultProbe;
use super::pod::Pod;
use super::workload_kind::{kind_name, unsuitable};
use super::{Generated, Generator, Owner, Pods, fields, list, missing, object, one_of, refuse, rollout};
use crate::budget::{self, Cost};
use crate::description::decode::{At, is_off, switched};
use crate::description::keys::{Autoscale, Workload};
use crate::description::ports::Port;
use crate::description::scalars::{Concurrency, Labels, RestartPolicy, Seed, ServiceType, Tags, WorkloadKind};
use crate::yaml::Mark;
use crate::{manifest, names};
use WorkloadKind::{CronJob, DaemonSet, Deployment, Job, ReplicaSet, StatefulSet};

/// The controllers of these kinds add a suffix to the name, and put the result in a label.
const LONGEST_SUFFIXED_NAME: usize = 52;

impl Generator<'_> {
    pub(super) fn workload(&mut self, workload: &WorkloadSpec) -> Generated {
        let (name, keys) = (workload.name, workload.keys);
        let kind = keys.kind();
        names::label("workload name", name)?;
        if matches!(kind, StatefulSet | CronJob) && name.len() > LONGEST_SUFFIXED_NAME {
            return refuse(
                format!("the name of a {} has at most {LONGEST_SUFFIXED_NAME} characters", kind_name(kind)),
                "shorten it",
            );
        }
        self.check_suitable(keys, kind);
        let selector = keys
            .selector
            .any()
            .cloned()
            .unwrap_or_else(|| Tags([("app.kubernetes.io/name".into(), name.into())].into()));
        let labels = Tags(selector.0.clone().into_iter().chain(keys.metadata.labels.0.clone()).collect());
        let owner = Owner { name, mark: &keys.mark, labels: Some(&labels) };
        let Pod { template, ports, has_single_writer } = self.pod(workload, owner, &selector)?;

        let usual = if kind == Deployment && !has_single_writer { 2 } else { 1 };
        let mut replicas = keys.replicas.as_deref().copied().unwrap_or(usual);
        let mut delivery = keys.delivery.clone();
        if let Some(autoscale) = &keys.autoscale {
            replicas =
                self.autoscaler(owner, kind, replicas, autoscale).map_err(|error| autoscale.mark.locate(error))?;
            delivery.seed.0.push(Seed(manifest::Seed::Replicas));
            self.check_requests(name, autoscale, &template);
        }
        if has_single_writer && (replicas > 1 || keys.autoscale.is_some()) {
            let warning =
                keys.mark.error(format!("the replicas of `{name}` share a claim that only one node can mount"));
            self.problems.warn(warning.hint("use a StatefulSet for a claim per replica, or `access: ReadWriteMany`"));
        }
        let mut spec = match kind {
            WorkloadKind::Pod => json!({}),
            Job | CronJob => job_spec(keys),
            _ => json!({"selector": {"matchLabels": selector}, "replicas": (kind != DaemonSet).then_some(replicas)}),
        };
        rollout::strategy(keys, has_single_writer, &mut spec)?;
        let mut claims = Vec::new();
        for (claim, storage) in &keys.storage {
            let spec = storage.capacity.claim_spec().map_err(|error| storage.mark.locate(error))?;
            match kind {
                StatefulSet => claims.push(json!({"metadata": {"name": claim}, "spec": spec})),
                _ => {
                    _ = self.emit(
                        owner,
                        object("PersistentVolumeClaim", &format!("{name}-{claim}"), None, json!({"spec": spec})),
                        None,
                    )?
                }
            }
        }
        spec["volumeClaimTemplates"] = list(claims);
        spec["serviceName"] = (kind == StatefulSet).then_some(name).into();
        spec["template"] = template;
        let body = match kind {
            WorkloadKind::Pod => spec["template"].take(),
            CronJob => fields([("spec", cron_spec(keys, spec)?)]),
            _ => fields([("spec", spec)]),
        };
        let is_inside = |need: &str| {
            need == name
                || self.aliases.get(need).is_some_and(|workloads| workloads.iter().any(|workload| workload == name))
        };
        let inherited = workload
            .components
            .iter()
            .map(|component| &component.keys.needs)
            .chain(workload.replaces.iter().map(|other| &other.keys.metadata.needs));
        let inherited: Vec<_> = inherited.flat_map(|needs| needs.iter()).collect();
        budget::spend(inherited.iter().map(|need| Cost::text(need)).sum(), &keys.mark)?;
        let needs: Vec<_> = inherited.into_iter().filter(|need| !is_inside(need)).cloned().collect();
        let draft = self.emit(owner, object(&kind_name(kind), name, None, body), Some(&keys.metadata))?;
        draft.is_workload = true;
        draft.default_probe = DefaultProbe::of(workload);
        draft.delivery = Some(delivery.into());
        draft.needs.extend(needs);

        if let Some(budget) = switched(&keys.budget) {
            let (least, most) = (&budget.min_available, &budget.max_unavailable);
            one_of(&[("minAvailable", least.is_some()), ("maxUnavailable", most.is_some() || least.is_none())])
                .map_err(|error| budget.mark.locate(error))?;
            // Anything else is reckoned from a replica count, and without one no pod could ever be evicted.
            if !matches!(kind, Deployment | StatefulSet | ReplicaSet) && !least.as_deref().is_some_and(Value::is_u64) {
                let error =
                    budget.mark.error(format!("the budget of a {} needs `minAvailable` as a count", kind_name(kind)));
                return Err(error.hint("write it like `budget: {minAvailable: 1}`, or remove it"));
            }
            let most = most.as_deref().cloned().or(least.is_none().then(|| 1.into()));
            let spec = json!({"selector": {"matchLabels": selector}, "minAvailable": least, "maxUnavailable": most});
            self.emit(owner, object("PodDisruptionBudget", name, None, json!({"spec": spec})), None)?;
        }
        for replaced in &workload.replaces {
            let ports = self.ports_of(&replaced.keys.main, &replaced.keys.mark);
            let made = self.traffic(replaced, Owner::of(name, replaced.keys), &selector, ports);
            self.note(&replaced.keys.mark, made);
        }
        self.traffic(workload, owner, &selector, ports)
    }

    fn check_suitable(&mut self, keys: &Workload, kind: WorkloadKind) {
        fn mark<T>(key: &Option<At<T>>) -> Option<&Mark> {
            key.as_ref().map(|key| &key.mark)
        }
        let (scalable, jobs) = (&[Deployment, StatefulSet, ReplicaSet][..], &[Job, CronJob][..]);
        let restarts_always = keys.restart.as_deref() == Some(&RestartPolicy::Always);
        let table = [
            ("replicas", mark(&keys.replicas), scalable),
            ("autoscale", mark(&keys.autoscale), scalable),
            ("restart", mark(&keys.restart), &[WorkloadKind::Pod, Job, CronJob]),
            ("restart: Always", mark(&keys.restart).filter(|_| restarts_always && jobs.contains(&kind)), &[]),
            ("retries", mark(&keys.retries), jobs),
            ("completions", mark(&keys.completions), jobs),
            ("parallelism", mark(&keys.parallelism), jobs),
            ("deadline", mark(&keys.deadline), jobs),
            ("ttl", mark(&keys.ttl), jobs),
            ("suspend", mark(&keys.suspend), jobs),
            ("schedule", mark(&keys.schedule), &[CronJob]),
            ("timeZone", mark(&keys.time_zone), &[CronJob]),
            ("concurrency", mark(&keys.concurrency), &[CronJob]),
        ];
        for (key, mark, _) in table.into_iter().filter(|(_, _, kinds)| !kinds.contains(&kind)) {
            self.problems.errors.extend(mark.map(|mark| mark.locate(unsuitable(key, kind))));
        }
    }

    /// Generates the HorizontalPodAutoscaler, and returns its minimum number of replicas.
    fn autoscaler(&mut self, owner: Owner, kind: WorkloadKind, replicas: u32, keys: &Autoscale) -> Generated<u32> {
        let max = keys.max.ok_or_else(|| missing("max", "10"))?;
        let min = keys.min.unwrap_or(replicas.min(max).max(1));
        if min == 0 || min > max {
            return refuse(
                format!("an autoscaler cannot go from {min} to {max} replicas"),
                "`min` must be from 1 to `max`",
            );
        }
        let utilisation = |(name, percent): (&str, Option<u32>)| {
            Some(
                json!({"type": "Resource", "resource": {"name": name, "target": {"type": "Utilization", "averageUtilization": percent?}}}),
            )
        };
        let metrics = [("cpu", keys.cpu), ("memory", keys.memory)].into_iter().filter_map(utilisation);
        let spec = json!({
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": owner.name},
            "minReplicas": min,
            "maxReplicas": max,
            "metrics": list(metrics.chain(keys.metrics.iter().cloned().map(Value::Object)).collect()),
            "behavior": keys.behavior,
        });
        self.emit(owner, object("HorizontalPodAutoscaler", owner.name, None, json!({"spec": spec})), None)?;
        Ok(min)
    }

    /// A target is a share of a request, so without one the autoscaler never scales.
    fn check_requests(&mut self, name: &str, keys: &At<Autoscale>, template: &Value) {
        let aims_at_cpu = keys.cpu.is_some() || (keys.memory.is_none() && keys.metrics.is_empty());
        let targets = [aims_at_cpu.then_some("cpu"), keys.memory.map(|_| "memory")];
        // A limit alone is the request too.
        let resources = &template["spec"]["containers"][0]["resources"];
        let is_missing = |target: &&str| ["requests", "limits"].iter().all(|key| resources[key][target].is_null());
        for target in targets.into_iter().flatten().filter(is_missing) {
            let warning = keys.mark.error(format!("`{name}` is scaled by its use of {target}, and requests none"));
            self.problems.warn(warning.hint(format!("set `resources.{target}`, unless a LimitRange gives a default")));
        }
    }

    /// The Service and the Ingress that are named after the workload.
    fn traffic(&mut self, workload: &WorkloadSpec, owner: Owner, selector: &Labels, ports: Vec<Port>) -> Generated {
        let keys = workload.keys;
        let pods = Pods { selector: selector.clone(), ports };
        let mut reachable = pods.clone();
        reachable.ports.extend(workload.components.iter().filter_map(|component| component.port.clone()));
        let is_stateful = keys.kind == Some(StatefulSet);
        let given = switched(&keys.service);
        let has_service =
            !is_off(&keys.service) && (is_stateful || given.is_some() || pods.ports.iter().any(Port::is_exposed));
        if has_service {
            let mark = given.as_ref().map_or(&keys.mark, |service| &service.mark).clone();
            let mut service = given.map(|service| service.value).unwrap_or_default();
            if is_stateful && service.headless.is_none() {
                if service.external || service.r#type.is_some_and(|name| name != ServiceType::ClusterIp) {
                    let error = mark.error("a StatefulSet's own Service is headless, and names its pods");
                    return Err(error.hint("add another under the top-level `services`, or set `headless: false`"));
                }
                service.headless = Some(true);
            }
            let pods = if service.ports.is_some() { &reachable } else { &pods };
            self.service(owner, workload.name, &service, pods, json!({})).map_err(|error| mark.locate(error))?;
        }
        self.pods.insert(workload.name.into(), reachable);
        let Some(ingress) = switched(&keys.ingress) else { return Ok(()) };
        let own_path = (has_service
            && !workload
                .components
                .iter()
                .any(|component| component.keys.path.as_deref().is_some_and(|path| path == "/")))
        .then_some("/");
        self.ingress(owner, workload.name, &ingress, own_path, &workload.components)
            .map_err(|error| ingress.mark.locate(error))
    }
}

fn job_spec(keys: &Workload) -> Value {
    json!({
        "backoffLimit": keys.retries,
        "completions": keys.completions,
        "parallelism": keys.parallelism,
        "activeDeadlineSeconds": keys.deadline,
        "ttlSecondsAfterFinished": keys.ttl,
        "suspend": keys.suspend.as_ref().filter(|_| keys.kind == Some(Job)),
    })
}

fn cron_spec(keys: &Workload, job: Value) -> Generated<Value> {
    Ok(json!({
        "schedule": keys.schedule.as_ref().ok_or_else(|| missing("schedule", "\"0 3 * * *\""))?,
        "timeZone": keys.time_zone,
        "concurrencyPolicy": keys.concurrency.as_deref().unwrap_or(&Concurrency::Forbid),
        "suspend": keys.suspend,
        "jobTemplate": {"spec": job},
    }))
}
