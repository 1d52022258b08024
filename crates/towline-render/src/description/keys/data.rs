//! The keys of configs, secrets and storage.

use super::*;
use crate::description::decode::*;
use crate::description::scalars::*;

keys! {
    /// A ConfigMap or a Secret. Paths are relative to the file that names them, and files are not interpolated.
    struct Data [metadata: Metadata] {
        /// Default: the home namespace.
        namespace: Option<Label>,
        /// Values by key. They beat those of `from`.
        values: Named<String>,
        /// `.env`, YAML or JSON files of keys and values, or folders with a file per key. Later ones win.
        from: Many<At<String>>,
        /// Whole files, text or binary: a list of paths, or paths by key.
        files: Option<Or<Vec<At<String>>, Named<String>>>,
        /// A Secret's type. Default: `Opaque`.
        r#type: Option<At<String>>,
        /// Forbid changes.
        immutable: Option<bool>,
    }

    struct Capacity {
        /// Required.
        size: Option<Bytes>,
        /// The StorageClass. Default: the cluster's.
        class: Option<String>,
        /// Default: `ReadWriteOnce`.
        access: Many<AccessMode>,
    }

    /// A workload's own claim.
    struct Storage [capacity: Capacity] {
        /// Where the main container mounts it.
        path: Option<String>,
        /// Mount only this part.
        sub_path: Option<String>,
    }

    /// A PersistentVolumeClaim.
    struct Claim [capacity: Capacity, metadata: Metadata] {
        /// Bind to this PersistentVolume.
        volume: Option<Name>,
    }

    /// A PersistentVolume.
    struct Volume [capacity: Capacity, metadata: Metadata] {
        /// Where the data is, as in the volume's spec: `nfs`, `csi` and so on. Required.
        source: Option<Fields>,
        /// What happens to the data when its claim goes. Default: `Retain`.
        reclaim: Option<Reclaim>,
    }

    /// A StorageClass.
    struct StorageClass [metadata: Metadata] {
        /// Required.
        provisioner: Option<String>,
        /// Settings of the provisioner.
        parameters: Named<String>,
        /// What happens to the data when its claim goes.
        reclaim: Option<Reclaim>,
        /// When volumes are bound.
        binding: Option<BindingMode>,
        /// Let claims grow.
        expandable: Option<bool>,
    }
}
