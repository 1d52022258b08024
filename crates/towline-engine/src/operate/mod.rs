//! Works with a delivered app by its own names. Each operation is a function of the app as its record has it.

mod abort;
mod endpoints;
mod forward;
mod history;
mod import;
mod job;
mod logs;
mod ports;
mod prove;
mod revisions;
mod scale;
mod status;
mod task;
mod verify;

pub use self::abort::Aborted;
pub(crate) use self::abort::abort_canary;
pub(crate) use self::endpoints::{endpoints_of, planned_endpoints, read_endpoints};
pub(crate) use self::forward::forward;
pub use self::forward::{Forward, Forwarded};
pub use self::history::{AppSummary, History};
pub(crate) use self::history::{list_apps, read_history, set_hold, unlock};
pub(crate) use self::import::{read_helm_release, read_namespace};
pub(crate) use self::job::{JOBS, Launch, launch, prepare_job};
pub use self::job::{JobOutcome, JobResult};
pub(crate) use self::logs::read_logs;
pub use self::logs::{LogLine, LogOptions};
pub use self::ports::PortSpec;
pub(crate) use self::prove::prove;
pub use self::revisions::Comparison;
pub(crate) use self::revisions::{compare, read_hidden};
pub use self::scale::{Adjusted, ScaleOptions};
pub(crate) use self::scale::{restart, scale};
pub(crate) use self::status::{await_status, status};
pub use self::task::Task;
pub use self::verify::Verification;
pub(crate) use self::verify::verify;
