//! The keys of transforms.

use serde_json::Value;

use super::*;
use crate::Scenario;
use crate::description::decode::*;
use crate::description::scalars::*;

pub type Step = Or<String, Operation>;

keys! {
    /// Steps that change the objects that match.
    struct Transform {
        /// `false` drops this entry.
        enabled: Option<bool>,
        /// Which objects. Default: all.
        r#match: Option<At<Matcher>>,
        /// Allow `match` to fit no object, and a step to find nothing to change.
        optional: bool,
        /// Change only what is sent at creation, or only the ongoing declaration. Default: both.
        when: Option<Scenario>,
        /// In order. A bare name is `pruneEmpty` or a pipeline.
        steps: Many<At<Step>>,
    }

    /// An object matches if it fits every key given. In `kind`, `name` and `namespace`, `*` stands for any text.
    struct Matcher {
        /// Any of these kinds.
        kind: Only<String>,
        /// Any of these names.
        name: Only<String>,
        /// Any of these namespaces. An object that states none counts as in the home namespace.
        namespace: Only<String>,
        /// All of these labels.
        labels: Labels,
    }

    /// One step. It takes exactly one key. Steps for pods leave other objects alone.
    struct Operation {
        /// Set a field.
        set: Option<Assignment>,
        /// Add to the end of a list that exists.
        append: Option<Assignment>,
        /// Remove a field or a list entry.
        remove: Option<Path>,
        /// Merge as `kubectl patch` would.
        merge: Option<Fields>,
        /// Apply an RFC 6902 patch.
        json_patch: Option<Vec<Fields>>,
        /// Set variables of one container.
        set_env: Option<ContainerEnv>,
        /// Set variables of all containers. `null` removes one.
        set_all_env: Option<OwnEnv>,
        /// Replace the resources of one container.
        set_resources: Option<ContainerResources>,
        /// Change the given resources of one container.
        with_resources: Option<ContainerResources>,
        /// Set labels of the object. `null` removes one.
        set_label: Option<TagChanges<true>>,
        /// Set annotations of the object. `null` removes one.
        set_annotation: Option<TagChanges<false>>,
        /// Add a volume, as in a pod.
        append_volume: Option<Fields>,
        /// Add a mount, as in a container. A key `container` chooses which; the default is the first.
        append_volume_mount: Option<Fields>,
        /// Remove the container of this name.
        without_container: Option<String>,
        /// Replace the node affinity.
        set_node_affinity: Option<Fields>,
        /// Add a condition to every required term of the node affinity.
        append_node_affinity: Option<Fields>,
        /// Set the replica count if there is none.
        seed_replicas: Option<u32>,
        /// Set the image where there is none: of the first container, or by container name.
        seed_image: Option<Or<Image, Named<Image>>>,
        /// Set the resources of one container if it has none.
        seed_resources: Option<ContainerResources>,
        /// Remove nulls, empty maps and empty lists, but for these paths. Of a custom kind, only those in `metadata`.
        prune_empty: Option<Vec<Path>>,
    }

    /// A value for a field.
    struct Assignment {
        /// Like `spec.template.spec.containers[web].args`. In a list, `[0]` is an index and `[*]` every entry.
        path: Option<Path>,
        /// Required.
        value: Option<Value>,
    }

    /// Variables for one container.
    struct ContainerEnv {
        /// Default: the first.
        container: Option<String>,
        /// New names are added at the end. `null` removes one.
        env: OwnEnv,
    }

    /// Resources for one container.
    struct ContainerResources [resources: Resources] {
        /// Default: the first.
        container: Option<String>,
    }
}
