//! The calls that only read.

use towline_render::endpoints::Endpoint;
use towline_render::{App, Bundle, Facts, Header};

use super::Session;
use crate::operate::{
    AppSummary, Comparison, History, LogLine, LogOptions, await_status, compare, list_apps, prove, read_endpoints,
    read_hidden, read_history, read_logs, status,
};
use crate::plan::{Inspection, Proof, inspect};
use crate::record::{Baseline, Deployed};
use crate::report::{Error, Pod, Status};
use crate::source::{Source, gather};

impl Session {
    /// The objects as a plan would render them: with what the cluster serves and the record remembers.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Input`] for an app that cannot be rendered.
    pub async fn render(&self, source: &Source) -> Result<Bundle, Error> {
        let api = self.begin(source.header());
        api.unless_cancelled(async { source.render(&api, &Baseline::read(&api, source.header()).await?).await }).await
    }

    /// What [`Session::render`] renders with, for [`App::explain`] and [`App::variables`].
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Input`] for an app that cannot be rendered.
    pub async fn facts(&self, app: &App) -> Result<Facts, Error> {
        let api = self.begin(app.header());
        api.unless_cancelled(async { gather(&api, &Baseline::read(&api, app.header()).await?, app).await }).await
    }

    /// The current revision, held against the live cluster. It needs only the right to read.
    ///
    /// # Errors
    /// [The usual](Session#errors). An app that is not healthy is no error.
    pub async fn status(&self, header: &Header, targets: &[String]) -> Result<Status, Error> {
        status(&self.begin(header), header, targets).await
    }

    /// Waits for a run that is under way, and then until the app is healthy.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Incomplete`] as soon as an object has failed, or at the deadline.
    /// [`Error::Unhealthy`] if nothing is left to wait for, and an object is missing or not as declared.
    pub async fn wait_until_healthy(&self, header: &Header, targets: &[String], drain: bool) -> Result<Status, Error> {
        await_status(&self.begin(header), header, targets, drain).await
    }

    /// Where the Services, Ingresses, Gateways and routes of these targets can be reached. No targets means all.
    ///
    /// # Errors
    /// [The usual](Session#errors).
    pub async fn endpoints(&self, header: &Header, targets: &[String]) -> Result<Vec<Endpoint>, Error> {
        let api = self.begin(header);
        let Inspection { terms, cluster, objects, .. } = inspect(&api, header, targets).await?;
        api.unless_cancelled(async { Ok(read_endpoints(&api, &terms, &cluster, objects.iter()).await?) }).await
    }

    /// Reads only the app's record.
    ///
    /// # Errors
    /// [The usual](Session#errors).
    pub async fn history(&self, header: &Header) -> Result<History, Error> {
        read_history(&self.begin(header), header).await
    }

    /// A stored revision with its secrets hidden, so it is only to be looked at.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Input`] if there is no such revision.
    pub async fn revision(&self, header: &Header, number: u64) -> Result<Bundle, Error> {
        let app = Deployed::read(&self.begin(header), header).await?;
        app.api.unless_cancelled(read_hidden(&app, number)).await
    }

    /// What changed from one stored revision to another.
    ///
    /// # Errors
    /// Those of [`Self::revision`].
    pub async fn compare(&self, header: &Header, from: u64, to: u64) -> Result<Comparison, Error> {
        let app = Deployed::read(&self.begin(header), header).await?;
        app.api.unless_cancelled(compare(&app, from, to)).await
    }

    /// What [`Intent::promote`](crate::Intent::promote) takes to another environment.
    ///
    /// # Errors
    /// [The usual](Session#errors). [`Error::Unavailable`] unless the current revision has succeeded, has passed its
    /// checks, is healthy and as declared, is not on hold, and is exactly what one commit declares.
    pub async fn prove(&self, header: &Header) -> Result<Proof, Error> {
        prove(&self.begin(header), header).await
    }

    /// The apps that are at home in a namespace, or in any.
    ///
    /// # Errors
    /// [The usual](Session#errors). A record that cannot be read is listed with its error.
    pub async fn list(&self, namespace: Option<&str>) -> Result<Vec<AppSummary>, Error> {
        list_apps(&self.begin(&Header::default()), namespace).await
    }

    /// Calls `on_line` with each line. No targets means the whole app.
    ///
    /// Without `follow` the lines come in the order of their times.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Unavailable`] if no container has a log.
    pub async fn logs(
        &self,
        header: &Header,
        targets: &[String],
        options: &LogOptions,
        on_line: impl Fn(LogLine) + Send + Sync,
    ) -> Result<(), Error> {
        let api = if options.follow { self.begin_open_ended(header) } else { self.begin(header) };
        read_logs(&Deployed::read(&api, header).await?, targets, options, &on_line).await
    }

    /// The pods of the one workload that `target` names, the newest first.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Unavailable`] if the workload does not exist.
    pub async fn pods(&self, header: &Header, target: &str) -> Result<Vec<Pod>, Error> {
        let app = Deployed::read(&self.begin(header), header).await?;
        app.api.unless_cancelled(app.read_revision()).await?;
        app.api.unless_cancelled(app.pods(target)).await
    }
}
