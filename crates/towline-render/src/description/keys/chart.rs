//! Helm charts.

use crate::description::decode::*;
use crate::description::scalars::*;

keys! {
    /// A Helm chart, rendered by the `helm` program.
    struct Chart {
        /// `false` drops this entry and every need of it.
        enabled: Option<bool>,
        /// A folder or archive relative to this file, an `oci://` reference, or a name in `repo`.
        chart: Option<At<String>>,
        /// A repository's URL, or the name that `helm repo add` gave it.
        repo: Option<At<String>>,
        /// A version or a range. `towline.lock` pins what it resolves to. Default: the newest.
        version: Option<At<String>>,
        /// The release name that the templates see. Default: the entry's name.
        release: Option<At<String>>,
        /// Default: the home namespace.
        namespace: Option<Label>,
        /// Values files, of which the last wins. They are not interpolated.
        values_files: Many<At<String>>,
        /// Values, which beat those of the files.
        values: Fields,
        /// `false` leaves out the definitions in the chart's `crds/` folders. Default: `true`.
        crds: Option<bool>,
        /// Names, stacks or `Kind/name` that must be healthy first.
        needs: Many<At<String>>,
    }
}
