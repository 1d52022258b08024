//! The moment in which the server has not caught up with what has just been made or deleted.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::object::{Meta, kinds};
use crate::report::{RequestError, denies_duplicate};

const LONGEST: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(200);

/// When one write was first tried.
pub(super) struct Lag(Instant);

impl Lag {
    pub fn from_now() -> Self {
        Self(Instant::now())
    }

    pub fn may_pass(&self) -> bool {
        self.0.elapsed() < LONGEST
    }

    pub async fn pause(&self) {
        sleep(PAUSE).await;
    }

    /// Whether a write of this payload may have failed for no other reason.
    pub fn explains(error: &RequestError, payload: Option<&Value>, is_create: bool) -> bool {
        let is_custom =
            payload.is_some_and(|payload| !kinds::is_built_in(kinds::group_of(payload["apiVersion"].text())));
        error.refusal().is_some_and(|refusal| {
            // A CRD stays established through an update, so nothing tells when its new fields and versions are served.
            let is_old_schema = refusal.is_schema_mismatch()
                || refusal.message.contains("unknown field")
                || (refusal.code == 404 && !error.is_absent());
            let lacks_account = refusal.message.contains("error looking up service account");
            // A controller takes a deleted object off a quota a moment later.
            let may_soon_fit = refusal.exceeds_quota();
            // An admission controller learns a moment later that another Ingress has let go of a route.
            let may_soon_be_free = payload.is_some_and(|payload| payload["kind"] == kinds::INGRESS.1)
                && denies_duplicate(&refusal.message);
            may_soon_be_free
                || (is_custom && is_old_schema)
                || (is_create && (refusal.code == 404 || lacks_account || may_soon_fit))
        })
    }
}
