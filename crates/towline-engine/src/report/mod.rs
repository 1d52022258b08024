//! What the engine tells its caller, as data: errors, events, changes, outcomes, and what must stay hidden in them.

mod canary;
mod change;
mod effect;
mod error;
mod event;
mod hazard;
mod outcome;
mod pod;
mod redact;
mod request;
mod revision;
mod secrets;
mod status;
mod summary;

pub use self::canary::{Canary, CanaryPhase, CanaryShare, CanaryStep, CanaryWorkload};
pub use self::change::{Action, Blocker, Brief, Change, Conflict, Note, Obstacle};
pub use self::effect::{Effect, EffectKind, ImageChange};
pub use self::error::Error;
pub use self::event::{About, Event};
pub(crate) use self::event::{Events, Listener};
pub use self::hazard::{Certainty, Hazard, HazardName};
pub use self::outcome::{CommandOutcome, Failure, Halt, ObjectOutcome, Outcome, Progress};
pub use self::pod::Pod;
pub(crate) use self::redact::{HIDDEN, Redactor, secret_texts, texts_in};
pub use self::request::{Cause, Refusal, RequestError};
pub(crate) use self::request::{FieldCause, Result, denies_duplicate};
pub use self::revision::{
    CheckResult, Counts, Description, Hold, InputChange, Operation, OperationKind, Promotion, Revision, RevisionResult,
    Verb,
};
pub(crate) use self::revision::{Lineage, Release};
pub use self::secrets::without_secrets;
pub(crate) use self::secrets::{mask_secret, masked};
pub use self::status::{ObjectStatus, Status};
pub(crate) use self::summary::Findings;
pub use self::summary::{ClusterInfo, PlannedInput, Summary};
