//! The top of the file.

use serde_json::Value;

use super::*;
use crate::description::decode::*;
use crate::description::scalars::*;
use crate::{Conflicts, Method, Update};

keys! {
    /// The top level of `towline.yaml`.
    struct File [body: Description] {
        /// Further files, merged beneath this one. Patterns such as `teams/*.yaml` work.
        include: Many<String>,
        /// The only values that may come from outside. A bare value is a default.
        inputs: Named<Or<String, InputDeclaration>>,
        /// Variants of the app, chosen with `-e`.
        environments: Named<Environment>,
        /// Groups of environments that are delivered in waves. `-e` takes their names too.
        fleets: Named<Fleet>,
    }

    /// Environments that get one release, wave by wave.
    struct Fleet {
        /// In order. Each lists environments, in whose names `*` stands for any text.
        waves: Vec<At<Many<At<String>>>>,
        /// How many environments of a wave are delivered at once. Default: 5.
        parallel: Option<At<u32>>,
        /// How many environments may fail, or be out of reach, before the fleet stops. Default: 0.
        tolerate: Option<u32>,
        /// How long after a wave the next one starts, if all before are still healthy. Default: 0s.
        wait: Option<Seconds>,
    }

    /// A variant of the app. It may also hold any top-level key but `include`, `environments` and `fleets`.
    struct Environment [body: Description] {
        /// Use this environment when `-e` is not given. It is not inherited.
        default: bool,
        /// Environments to merge beneath this one.
        extends: Many<String>,
        /// Values of inputs.
        inputs: Named<Value>,
    }

    /// A value from outside, read as `${name}`.
    struct InputDeclaration {
        /// The value when none is given. Without one, the input is required.
        default: Option<Value>,
        /// What the input is for. It is shown when the input is missing.
        about: Option<String>,
        /// Default: `text`, so that `1.10` stays `1.10`.
        r#type: Option<InputType>,
        /// The only values allowed.
        choices: Vec<String>,
        /// When not given, take the value of the last good revision.
        remember: bool,
        /// Never show the value. Default: `true` if it goes into a Secret or comes from an encrypted file.
        secret: Option<bool>,
        /// A variable to read the value from, when neither `--set` nor a file gives it.
        env: Option<At<String>>,
    }

    struct Description {
        /// The app's name. `--app` overrides it.
        app: Option<Label>,
        /// What the app is, in a sentence. It describes an exported chart.
        about: Option<String>,
        /// The home namespace. `-n` overrides it. Default: the kubeconfig's.
        namespace: Option<Label>,
        /// Variables for the main container of every workload.
        env: Env,
        /// Volumes for the main container of every workload, by their path. A workload's own use of a path wins.
        mounts: Named<Mount>,
        /// Image pull secrets for every workload.
        pull_secrets: Many<Name>,
        /// Default resources of every workload. `resources: null` on a workload opts out.
        resources: Option<At<Resources>>,
        /// Defaults for every `ingress` of a workload or component.
        ingress: Option<Ingress>,
        /// Parts of workloads, used with `extends`.
        templates: Named<Workload>,
        /// Parts of one program, which workloads list.
        components: Named<Component>,
        /// What runs.
        workloads: Named<Workload>,
        /// Run all components in one Deployment, `mono`, in place of the workloads that list them.
        mono: Option<At<Workload>>,
        /// Further Services.
        services: Named<ExtraService>,
        /// Namespaces.
        namespaces: Named<Namespace>,
        /// ConfigMaps.
        configs: Named<Data>,
        /// Secrets.
        secrets: Named<Data>,
        /// PersistentVolumeClaims.
        claims: Named<Claim>,
        /// PersistentVolumes.
        volumes: Named<Volume>,
        /// StorageClasses.
        storage_classes: Named<StorageClass>,
        /// Roles, bindings and service accounts.
        access: Access,
        /// Default Gateway settings of every route.
        gateway: Option<Gateway>,
        /// cert-manager Certificates.
        certificates: Named<Certificate>,
        /// Gateway API routes.
        routes: Named<Route>,
        /// A network policy for all pods of the home namespace, other apps' too.
        network: Option<At<Network>>,
        /// Files and folders of plain manifests, and kustomizations. They are not interpolated.
        manifests: Many<At<Or<String, Manifests>>>,
        /// Helm charts.
        charts: Named<Chart>,
        /// Another tag, digest or name for an image, in every container of the app. `--image` does the same.
        images: Named<Or<String, ImageChange>>,
        /// Resolve image tags to digests in the plan: `true`, or a list of names, which may end in `*`.
        pin_images: Option<Or<bool, Vec<String>>>,
        /// Objects of others that must exist, read as `${existing.NAME.FIELD}`.
        existing: Named<Existing>,
        /// The app's fields on objects of others.
        amend: Vec<At<Amendment>>,
        /// Programs that run as part of a delivery, or by hand.
        commands: Named<Command>,
        /// Tests of the running app, for `verify`, the canary and `towline verify`.
        checks: Named<ReleaseCheck>,
        /// The checks that run, in this order, after every delivery that changes something.
        verify: Many<At<String>>,
        /// Tries a new version on a share of the traffic before it replaces the old one.
        canary: Option<At<Canary>>,
        /// Named lists of steps, for use as a step.
        pipelines: Named<Vec<At<Step>>>,
        /// Changes to any object of the app, made after those of workloads and stacks.
        transforms: Vec<At<Transform>>,
        /// Delivery policy by rule. Later rules win.
        delivery: Vec<At<DeliveryRule>>,
        /// Named groups of targets. A list is the members.
        stacks: Named<Or<Vec<At<String>>, Stack>>,
        /// What to do about a declared field that another manager has changed. Default: `edits`.
        conflicts: Option<Conflicts>,
        /// The field manager. Default: `towline`.
        field_manager: Option<Manager>,
        /// Whether `method: client` writes kubectl's last-applied annotation at creation. Default: true.
        save_config: Option<bool>,
        /// Field managers whose changes are hand edits. Default: `kubectl`, `kubectl-*`, `k9s`, `towline-scale`.
        editors: Option<Vec<String>>,
        /// How many revisions are kept. Default: 10.
        history: Option<At<u32>>,
        /// Patience with failing pods and silent controllers.
        health: Health,
        /// The app expires this long after its last apply.
        ephemeral: Option<Timeout>,
        /// Which cluster, and what it is like.
        cluster: Cluster,
    }

    /// Patience with failing pods and silent controllers.
    struct Health {
        /// How long a new pod may fail before the run does. Default: 10s.
        grace: Option<Seconds>,
        /// How long a custom resource gets to report a status. Default: 30s.
        status_wait: Option<Seconds>,
        /// How long new pods must stay up before the run succeeds. Default: 5s for a container without a readiness
        /// probe, and 0s otherwise.
        steady: Option<Seconds>,
    }

    /// A namespace that the app owns.
    struct Namespace [metadata: Metadata] {}

    /// The parts of an image that change.
    struct ImageChange {
        /// Its registry and path.
        name: Option<String>,
        /// Without `digest`, it also removes the old digest.
        tag: Option<String>,
        /// Such as `sha256:…`. Without `tag`, it also removes the old tag.
        digest: Option<String>,
    }

    /// Which cluster, and what it is like.
    struct Cluster {
        /// The kubeconfig context.
        context: Option<String>,
        /// The uid of `kube-system`. Any other cluster is refused.
        id: Option<String>,
        /// The DNS domain. Default: `cluster.local`.
        domain: Option<Name>,
        /// The type of a Service with `external: true`. Default: `NodePort`.
        external: Option<ExternalType>,
        /// The addresses of a Service with `externalIps: true`.
        external_ips: Vec<At<String>>,
        /// `cilium` lets network policies name hosts. Default: `standard`.
        network_policy: Option<PolicyBackend>,
        /// The API server as `IP:port`, for network policies. Default: read from the cluster.
        api_server: Vec<At<String>>,
    }

    struct Metadata {
        /// `false` drops this entry and every need of it.
        enabled: Option<bool>,
        /// Labels of the object. A workload's go on its pods and its other objects too.
        labels: Labels,
        /// Annotations of the object.
        annotations: Annotations,
        /// Merged into the object as `kubectl patch` would.
        patch: Option<At<Fields>>,
        /// Names, stacks or `Kind/name` that must be healthy first.
        needs: Many<At<String>>,
    }

    struct Delivery {
        /// How a change is sent. Default: `server`.
        method: Option<Method>,
        /// What happens to an object that exists and differs. Default: `apply`.
        update: Option<Update>,
        /// Whether `method: client` writes kubectl's last-applied annotation at creation.
        save_config: Option<bool>,
        /// Overrides the app's field manager.
        field_manager: Option<Manager>,
        /// Never delete the object.
        keep: Option<bool>,
        /// Wait until replaced pods are gone. Default: true.
        drain: Option<bool>,
        /// Roll the pods, or run a Job again, when config that they read changes. Default: true.
        roll_on_config: Option<bool>,
        /// `written`, `condition=Type[=Status]` or `status.field=value`, in place of the built-in health rule.
        ready: Option<Ready>,
        /// How long it may take to become healthy. Also a Deployment's progress deadline.
        timeout: Option<Timeout>,
        /// Fields that are set once and then left to others: `image`, `replicas`, `resources` or a field path.
        seed: Many<Seed>,
    }

    /// Delivery policy for the objects that match. A workload's own keys and `towline/` annotations beat it.
    struct DeliveryRule [policy: Delivery] {
        /// `false` drops this entry.
        enabled: Option<bool>,
        /// Which objects. Default: all.
        r#match: Option<At<Matcher>>,
        /// Allow `match` to fit no object.
        optional: bool,
        /// Names, stacks or `Kind/name` that must be healthy first.
        needs: Many<At<String>>,
    }

    /// A file or folder of plain manifests.
    struct Manifests {
        /// `false` drops this entry and every need of it.
        enabled: Option<bool>,
        /// Relative to the file that names it.
        path: Option<At<String>>,
        /// A name for these objects, as a target.
        name: Option<Name>,
        /// The namespace of objects that state none.
        namespace: Option<Label>,
        /// Take only these objects.
        pick: Only<At<Or<KindName, Matcher>>>,
        /// Leave out these objects.
        drop: Many<At<Or<KindName, Matcher>>>,
        /// Names, stacks or `Kind/name` that must be healthy first.
        needs: Many<At<String>>,
    }

    struct Foreign {
        /// `false` drops this entry.
        enabled: Option<bool>,
        /// Which object.
        object: Option<KindName>,
        /// Default: the version that the cluster serves for the kind.
        api_version: Option<String>,
        /// Default: the home namespace.
        namespace: Option<Label>,
    }

    /// An object of someone else's that must exist.
    struct Existing [foreign: Foreign] {
        /// The fields to create it with if it is absent. It is never changed or deleted afterwards.
        create: Option<Fields>,
    }

    /// The app's fields on someone else's object. Removing the entry gives them up and deletes nothing.
    struct Amendment [foreign: Foreign] {
        /// The fields. Containers and other keyed lists are owned entry by entry.
        set: Option<Fields>,
        /// A name for this entry, as a target.
        name: Option<Name>,
        /// Names, stacks or `Kind/name` that must be healthy first.
        needs: Many<At<String>>,
    }

    /// A program that runs as part of a delivery, or by hand. No shell reads its arguments.
    struct Command {
        /// `false` drops this entry and every need of it.
        enabled: Option<bool>,
        /// The workload to run it in. Default: this machine.
        r#in: Option<At<String>>,
        /// The container to run it in.
        container: Option<Label>,
        /// Runs the first time.
        create: Vec<String>,
        /// Runs when the entry has changed. Default: `create`.
        update: Vec<String>,
        /// Runs when the entry or the app goes.
        delete: Vec<String>,
        /// Runs only by `towline run`.
        run: Vec<String>,
        /// Names, stacks or `Kind/name` that must be healthy first.
        needs: Many<At<String>>,
    }

    /// A named group of targets.
    struct Stack {
        /// `false` drops this entry and every need of it.
        enabled: Option<bool>,
        /// Names, stacks or `Kind/name`.
        members: Vec<At<String>>,
        /// Objects that must exist before a run that includes the stack.
        requires: Many<KindName>,
        /// Files that must exist for the app to render.
        files: Many<At<String>>,
        /// The name of a command to run when a member fails.
        on_failure: Option<At<String>>,
        /// The members' `saveConfig`, unless they have their own.
        save_config: Option<bool>,
        /// Changes to the members' objects.
        transforms: Vec<At<Transform>>,
    }
}
