//! Objects without an app: no record, no lock and no prune. For programs that track their own objects.

mod apply;
mod handle;

use serde_json::{Value, json};
use towline_render::{Diagnostic, Header, Object, ObjectId, Policy, Settings};

pub use self::handle::{Handle, Reference, kind};
use super::Session;
use crate::cluster::{Api, Collection, Commit, Discovery, Lookup};
use crate::object::{AppId, Health, Meta, kinds};
use crate::observe::{Written, await_written};
use crate::operate::{JobOutcome, Launch, LogLine, launch};
use crate::report::{Error, Redactor};

/// Direct access to the objects of one namespace, and to cluster-wide ones.
///
/// An object's own namespace beats this one. Nothing here writes to an object that belongs to a Towline app, except
/// [`Objects::patch`]. Each call is one run under the session's timeout, and can fail with [`Error::Request`].
#[derive(Clone)]
pub struct Objects {
    session: Session,
    namespace: String,
    manager: String,
    force: bool,
    /// The Secrets that it has written, which a pod that it waits for later may print.
    secrets: Redactor,
}

impl Session {
    /// Works with objects directly, without a release record.
    pub fn objects(&self, namespace: &str) -> Objects {
        let manager = Settings::default().field_manager;
        Objects {
            session: self.clone(),
            namespace: namespace.into(),
            manager,
            force: false,
            secrets: Redactor::default(),
        }
    }
}

impl Objects {
    /// Who the server records as the owner of the fields that are written. The default is `towline`.
    #[must_use]
    pub fn field_manager(self, manager: impl Into<String>) -> Self {
        Self { manager: manager.into(), ..self }
    }

    /// Takes fields from other managers. Without this, a conflict is an error.
    #[must_use]
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// The live object, or `None` if the server says that it does not exist.
    ///
    /// # Errors
    /// [`Error::Input`] if the cluster has no such kind.
    pub async fn find(&self, id: &ObjectId) -> Result<Option<Value>, Error> {
        let api = self.begin();
        let find = async { Ok(api.get(&self.collection(&Discovery::read(&api).await?, id)?, &id.name).await?) };
        api.unless_cancelled(find).await
    }

    /// Sets a workload's replica count. It does not wait.
    ///
    /// It writes as the field manager with `-scale` appended. An apply that declares another count then conflicts,
    /// instead of undoing this unseen.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if it is absent or an app's, and [`Error::Input`] if it has no count.
    pub async fn scale(&self, id: &ObjectId, replicas: u32) -> Result<(), Error> {
        let api = self.begin();
        let Written { collection, object, .. } = self.require(&api, std::slice::from_ref(id)).await?.remove(0);
        refuse_if_of_an_app(id, &object)?;
        if !object["spec"]["replicas"].is_number() {
            return Err(Diagnostic::new(format!("{id} has no replica count")).into());
        }
        let patch = json!({"metadata": {"uid": object.uid()}, "spec": {"replicas": replicas}});
        api.patch(&collection, (&id.name, &patch), &format!("{}-scale", self.manager), Commit::Store).await?;
        Ok(())
    }

    /// Waits until each object is healthy in its newest version, and the pods that it replaced are gone.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if one is absent. [`Error::Incomplete`] as soon as one has failed, or at the deadline.
    pub async fn wait_until_ready(&self, ids: &[ObjectId]) -> Result<Vec<Health>, Error> {
        let api = self.begin();
        await_written(&api, &Settings::default(), &self.require(&api, ids).await?).await
    }

    /// Runs a Job in place of an earlier one of its name, which must not be running.
    ///
    /// `on_line` gets its log. At the deadline it is stopped.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if the earlier one still runs, or is an app's. A Job that fails is no error.
    pub async fn run_job(&self, job: &Object, on_line: impl Fn(LogLine) + Send + Sync) -> Result<JobOutcome, Error> {
        let mut id = job.id();
        if id.group_kind() != kinds::JOB {
            return Err(Diagnostic::new(format!("{id} is not a Job")).into());
        }
        id.namespace.get_or_insert_with(|| self.namespace.clone());
        let (api, jobs) = (self.begin(), Collection::of(&id));
        let earlier = api.unless_cancelled(async { Ok(api.get(&jobs, &id.name).await?) }).await?;
        earlier.iter().try_for_each(|earlier| refuse_if_of_an_app(&id, earlier))?;
        let job = Launch { jobs, job: job.json().clone(), manager: &self.manager, earlier };
        launch(&api, job, &on_line).await
    }

    fn begin(&self) -> Api {
        self.session.begin(&Header::default()).hiding(&self.secrets)
    }

    async fn require(&self, api: &Api, ids: &[ObjectId]) -> Result<Vec<Written>, Error> {
        let read = async {
            let (discovery, mut found) = (Discovery::read(api).await?, Vec::new());
            for id in ids {
                let collection = self.collection(&discovery, id)?;
                let missing = || Diagnostic::new(format!("there is no {id} among the {}", collection.describe()));
                let object = api.get(&collection, &id.name).await?.ok_or_else(|| Error::Unavailable(missing()))?;
                found.push(Written::new(collection, object, &Policy::default()));
            }
            Ok(found)
        };
        api.unless_cancelled(read).await
    }

    fn collection(&self, discovery: &Discovery, id: &ObjectId) -> Result<Collection, Error> {
        match discovery.find(&format!("{}/", id.group), &id.kind) {
            Lookup::Served(resource) | Lookup::OtherVersion(resource) => {
                Ok(resource.within(id.namespace.as_deref().or(Some(&self.namespace))))
            }
            Lookup::Broken => {
                Err(Error::Unavailable(Diagnostic::new(format!("the API group of {id} does not answer"))))
            }
            Lookup::NotServed => {
                Err(Diagnostic::new(format!("the cluster has no kind {} in group {:?}", id.kind, id.group)).into())
            }
        }
    }
}

/// Its next apply would undo the write, or its record would be wrong.
fn refuse_if_of_an_app(id: &ObjectId, live: &Value) -> Result<(), Error> {
    let Some(app) = AppId::of(live) else { return Ok(()) };
    let problem = Diagnostic::new(format!("{id} belongs to app {app}")).hint("change it through that app");
    Err(Error::Unavailable(problem))
}
