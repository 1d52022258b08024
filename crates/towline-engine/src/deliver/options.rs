//! How a plan is carried out.

/// How a plan is carried out. None of this changes a payload. The default is to wait for health and for the drain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeliverOptions {
    /// Wait for health. Without it, only CRDs and explicit `needs` are waited for.
    pub wait: bool,
    /// Wait until replaced pods are gone.
    pub drain: bool,
    /// After a failure, go back to the last good revision.
    pub rollback_on_failure: bool,
    /// A commit to name in the history, where the plan has no [`Checkout`](crate::Checkout).
    pub commit: Option<String>,
}

impl Default for DeliverOptions {
    fn default() -> Self {
        Self { wait: true, drain: true, rollback_on_failure: false, commit: None }
    }
}
