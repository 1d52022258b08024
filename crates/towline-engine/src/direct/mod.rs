//! Objects without an app: no record, no lock and no prune. For programs that keep their own books.

mod apply;
mod handle;

use serde_json::{Value, json};
use towline_render::{Diagnostic, Object, ObjectId, Policy, Settings};

pub use self::handle::{Handle, Reference, kind};
use crate::app::AppId;
use crate::cluster::{Api, Collection, Commit, Discovery, Lookup};
use crate::health::Health;
use crate::kinds::{self, Meta};
use crate::operate::{Launch, Written, collection_of};
use crate::{Error, JobOutcome, LogLine, Session};

/// Direct access to the objects of one namespace, and to cluster-wide ones.
///
/// An object's own namespace beats this one. Nothing here writes to an object that belongs to a Towline app, except
/// [`Objects::patch`]. Each call is one run under the session's timeout.
#[derive(Clone)]
pub struct Objects {
    session: Session,
    namespace: String,
    manager: String,
    force: bool,
}

impl Session {
    /// Works with objects directly, without a release record.
    pub fn objects(&self, namespace: &str) -> Objects {
        let manager = Settings::default().field_manager;
        Objects { session: self.clone(), namespace: namespace.into(), manager, force: false }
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
    pub async fn find(&self, id: &ObjectId) -> Result<Option<Value>, Error> {
        let api = self.session.begin();
        let find = async { Ok(api.get(&self.collection(&Discovery::read(&api).await?, id)?, &id.name).await?) };
        self.session.unless_cancelled(find).await
    }

    /// Sets a workload's replica count. It does not wait.
    ///
    /// It writes as the field manager with `-scale` appended. An apply that declares another count then conflicts,
    /// instead of undoing this unseen.
    pub async fn scale(&self, id: &ObjectId, replicas: u32) -> Result<(), Error> {
        let api = self.session.begin();
        let Written { collection, object, .. } = self.require(&api, std::slice::from_ref(id)).await?.remove(0);
        refuse_if_of_an_app(id, &object)?;
        if !object["spec"]["replicas"].is_number() {
            return Err(Diagnostic::new(format!("{id} has no replica count")).into());
        }
        let patch = json!({"metadata": {"uid": object.uid()}, "spec": {"replicas": replicas}});
        Ok(api
            .patch(&collection, (&id.name, &patch), &format!("{}-scale", self.manager), Commit::Store)
            .await
            .map(drop)?)
    }

    /// Waits until each object is healthy in its newest version, and the pods that it replaced are gone.
    ///
    /// It fails with [`Error::Incomplete`] as soon as one has failed, or at the deadline.
    pub async fn wait_until_ready(&self, ids: &[ObjectId]) -> Result<Vec<Health>, Error> {
        let api = self.session.begin();
        self.session.settle(&api, &Settings::default(), &self.require(&api, ids).await?).await
    }

    /// Runs a Job in place of an earlier one of its name, which must not be running.
    ///
    /// `on_line` gets its log. At the deadline it is stopped.
    pub async fn run_job(&self, job: &Object, on_line: impl Fn(LogLine) + Send + Sync) -> Result<JobOutcome, Error> {
        let mut id = job.id();
        if id.group_kind() != kinds::JOB {
            return Err(Diagnostic::new(format!("{id} is not a Job")).into());
        }
        id.namespace.get_or_insert_with(|| self.namespace.clone());
        let (api, jobs) = (self.session.begin(), collection_of(&id));
        let earlier = self.session.unless_cancelled(async { Ok(api.get(&jobs, &id.name).await?) }).await?;
        earlier.iter().try_for_each(|earlier| refuse_if_of_an_app(&id, earlier))?;
        let launch = Launch { jobs, job: job.json().clone(), manager: &self.manager, earlier };
        self.session.launch(&api, launch, &on_line).await
    }

    async fn require(&self, api: &Api, ids: &[ObjectId]) -> Result<Vec<Written>, Error> {
        let read = async {
            let (discovery, mut found) = (Discovery::read(api).await?, Vec::new());
            for id in ids {
                let collection = self.collection(&discovery, id)?;
                let missing = || Diagnostic::new(format!("there is no {id} among the {}", collection.describe()));
                let object = api.get(&collection, &id.name).await?.ok_or_else(|| Error::Unavailable(missing()))?;
                found.push(Written { collection, object, policy: Policy::default() });
            }
            Ok(found)
        };
        self.session.unless_cancelled(read).await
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
