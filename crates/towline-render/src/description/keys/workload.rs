//! The keys of workloads and components.

use super::*;
use crate::description::decode::*;
use crate::description::scalars::*;

keys! {
    /// Something that runs. Templates and `mono` take the same keys.
    struct Workload [main: Container, metadata: Metadata, delivery: Delivery] {
        /// Templates to merge beneath this, in order.
        extends: Many<String>,
        /// Default: `Deployment`.
        kind: Option<WorkloadKind>,
        /// Default: 2 for a Deployment without a ReadWriteOnce claim, otherwise 1.
        replicas: Option<At<u32>>,
        /// The components that it runs. The pod finds them in `TOWLINE_COMPONENTS`.
        components: Many<At<String>>,
        /// The main container's name. Default: the workload's.
        container: Option<Label>,
        /// The labels that select its pods. Default: `app.kubernetes.io/name` with its name.
        selector: Labels,
        /// Containers that run beside the main one. They start before it, in order, and stop after it.
        sidecars: Named<ExtraContainer>,
        /// Containers that run to their end before the main one starts, in order.
        init: Named<ExtraContainer>,
        /// Claims of its own: one per replica for a StatefulSet, otherwise one named `WORKLOAD-NAME`.
        storage: Named<Storage>,
        /// Image pull secrets, besides the app's.
        pull_secrets: Many<Name>,
        /// How pods are replaced and stopped.
        rollout: Option<At<Rollout>>,
        /// A HorizontalPodAutoscaler, which then owns the replica count.
        autoscale: Option<At<Autoscale>>,
        /// A PodDisruptionBudget. `true` allows one pod to be down. A DaemonSet, Pod, Job or CronJob needs `minAvailable` as a count.
        budget: Switch<Budget>,
        /// Labels that its nodes must have.
        node_selector: Labels,
        /// Taints that it accepts: `key[=value][:Effect]`, or a map as in a pod.
        tolerations: Vec<Or<String, Fields>>,
        /// How pods keep apart. Default for a Deployment: `[balanceNodes]`. `false` turns it off.
        spread: Switch<Or<Vec<Or<Spreading, SpreadRule>>, Spread>>,
        /// The pods' PriorityClass.
        priority_class: Option<Name>,
        /// The name of an account, or `true` to make one with the workload's name.
        service_account: Option<Or<bool, Name>>,
        /// What its pods may do in the namespace. It makes an account, a Role and a binding.
        permissions: Vec<At<Rule>>,
        /// Mount the account's token. Default: only with `permissions`, or if an account of the app says so.
        token: Option<bool>,
        /// Labels of the pods alone.
        pod_labels: Labels,
        /// Annotations of the pods.
        pod_annotations: Annotations,
        /// Merged into the pod template (`metadata`, `spec`) of any kind. Other keys are taken as fields of `spec`.
        pod_patch: Option<At<Fields>>,
        /// Settings of its Service, or `false` for none.
        service: Switch<Service>,
        /// An Ingress to its Service and to the paths of its components.
        ingress: Switch<Ingress>,
        /// A NetworkPolicy for its pods.
        network: Option<At<Network>>,
        /// Changes to the workload, or with `match` to any of its objects.
        transforms: Vec<At<Transform>>,
        /// Pod, Job and CronJob. Default: `Always` for a Pod, otherwise `Never`.
        restart: Option<At<RestartPolicy>>,
        /// Job and CronJob: how often a failed pod is replaced.
        retries: Option<At<u32>>,
        /// Job and CronJob: how many pods must succeed.
        completions: Option<At<u32>>,
        /// Job and CronJob: how many pods run at once.
        parallelism: Option<At<u32>>,
        /// Job and CronJob: stop it after this long.
        deadline: Option<At<Timeout>>,
        /// Job and CronJob: delete it this long after its end.
        ttl: Option<At<Seconds>>,
        /// Job and CronJob: start no pods.
        suspend: Option<At<bool>>,
        /// CronJob: when it runs. Required.
        schedule: Option<At<Schedule>>,
        /// CronJob: the zone of the schedule, such as `Europe/Paris`.
        time_zone: Option<At<String>>,
        /// CronJob: what to do if the last run has not ended. Default: `Forbid`.
        concurrency: Option<At<Concurrency>>,
    }

    /// A part of a program, which brings its settings to each workload that lists it.
    struct Component {
        /// `false` drops this entry and every use of it.
        enabled: Option<bool>,
        /// A name for several components, for `towline env`.
        group: Option<Label>,
        /// Its port, which gives it a Service of its name.
        port: Option<At<Or<String, Port>>>,
        /// Its path in an Ingress.
        path: Option<UrlPath>,
        /// Variables. They beat the app's, and the workload's beat them. `null` removes one that the app sets.
        env: OwnEnv,
        /// Volumes by their path in the container.
        mounts: Named<Mount>,
        /// The probe of a workload that has none. The first listed component with one gives it. `false` keeps the default probe off this port.
        probe: Switch<Probe>,
        /// Settings of its Service, or `false` for none.
        service: Switch<Service>,
        /// An Ingress of its own.
        ingress: Switch<Ingress>,
        /// Names, stacks or `Kind/name` that must be healthy before its workload is written.
        needs: Many<At<String>>,
    }

    /// How pods are replaced and stopped. The defaults are a Deployment's.
    struct Rollout {
        /// Default: `RollingUpdate`, or `Recreate` with a ReadWriteOnce claim.
        strategy: Option<Strategy>,
        /// How many extra pods may run. Default: 100%.
        surge: Option<Share>,
        /// How many pods may be down. Default: 0, or 1 if `surge` is 0. A StatefulSet needs the feature gate `MaxUnavailableStatefulSet` for it.
        unavailable: Option<Share>,
        /// How long a pod goes on serving after it is told to stop, or a program to run then. Default: 5s.
        pre_stop: Option<Or<Seconds, Vec<String>>>,
        /// How long a pod gets to stop, `preStop` included. Default: 40s more than `preStop`, at least 45s.
        grace: Option<Seconds>,
        /// How long a pod must be ready before it counts.
        min_ready: Option<Seconds>,
        /// Fail after this long without progress. Default: the workload's `timeout`, or 15m.
        deadline: Option<Timeout>,
        /// StatefulSet: update only pods from this ordinal up.
        partition: Option<u32>,
    }

    /// A HorizontalPodAutoscaler.
    struct Autoscale {
        /// The fewest replicas, and the count at creation. Default: `replicas`.
        min: Option<u32>,
        /// The most replicas. Required.
        max: Option<u32>,
        /// The target, in percent of the requested CPU.
        cpu: Option<u32>,
        /// The target, in percent of the requested memory.
        memory: Option<u32>,
        /// Further metrics, as in the autoscaler's spec.
        metrics: Vec<Fields>,
        /// As in the autoscaler's spec.
        behavior: Option<Fields>,
    }

    /// A PodDisruptionBudget. It takes one of the two.
    struct Budget {
        /// How many pods must stay up.
        min_available: Option<Share>,
        /// How many pods may be down. Default: 1.
        max_unavailable: Option<Share>,
    }

    /// How pods keep apart, with settings for all strategies.
    struct Spread {
        /// At least one.
        strategies: Vec<Or<Spreading, SpreadRule>>,
        /// How uneven a balance may be. Default: 1.
        max_skew: Option<u32>,
        /// Default: `ScheduleAnyway`.
        when_unsatisfiable: Option<Unsatisfiable>,
        /// The node label that names the zone. Default: `topology.kubernetes.io/zone`.
        zone_key: Option<String>,
    }

    /// One strategy with settings of its own.
    struct SpreadRule {
        /// Required.
        strategy: Option<Spreading>,
        /// How uneven a balance may be.
        max_skew: Option<u32>,
        /// What to do when the balance cannot be kept.
        when_unsatisfiable: Option<Unsatisfiable>,
    }
}

impl Workload {
    pub fn kind(&self) -> WorkloadKind {
        self.kind.unwrap_or(WorkloadKind::Deployment)
    }
}
