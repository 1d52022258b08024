//! Works with a delivered app by its own names.

mod command;
pub(crate) mod endpoints;
mod exec;
mod forward;
mod job;
mod lines;
mod logs;
mod run;
mod scale;
mod settle;
mod target;

use tokio::time::sleep_until;
use towline_render::Header;

pub use self::command::CommandOutcome;
pub use self::exec::Streams;
pub use self::forward::{Forward, Forwarded, PortSpec};
pub(crate) use self::job::Launch;
pub use self::job::{JobOutcome, JobResult};
pub use self::logs::{LogLine, LogOptions};
pub use self::run::Task;
pub use self::scale::{Adjusted, ScaleOptions};
pub(crate) use self::settle::{Written, until_gone};
pub use self::target::Pod;
pub(crate) use self::target::{Brood, Site, collection_of, is_pod_of};
use crate::app::AppId;
use crate::cluster::{Api, Cause, RequestError};
use crate::record::{Record, Store};
use crate::session::check_environment;
use crate::{Error, Failure, Session};

/// An app that has a record.
struct Deployed {
    app: AppId,
    record: Record,
}

impl Deployed {
    fn site<'a>(&'a self, api: &'a Api) -> Site<'a> {
        Site { api, app: &self.app, record: &self.record }
    }
}

impl Session {
    async fn deployed(&self, api: &Api, header: &Header) -> Result<Deployed, Error> {
        let app = self.app_id(header)?;
        let store = Store::new(api, &app);
        // The wrong cluster is the better explanation of a missing app.
        let (cluster, stored) = futures::join!(self.identify(api, header), store.require());
        let record = cluster.and(stored)?.record;
        check_environment(&app, Some(&record), header, false)?;
        Ok(Deployed { app, record })
    }

    /// Ends `work` at the deadline or when cancelled. `what` is what is being waited for.
    pub(crate) async fn bounded<T>(
        &self,
        api: &Api,
        what: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            result = work => result,
            () = self.cancel.cancelled() => {
                Err(Error::Incomplete(vec![Failure::of_run(format!("interrupted while waiting for {what}"))]))
            }
            () = sleep_until(api.deadline.at()) => {
                Err(RequestError { request: format!("wait for {what}"), cause: Cause::Deadline(None) }.into())
            }
        }
    }
}
