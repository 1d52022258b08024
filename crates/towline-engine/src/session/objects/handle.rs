//! Typed handles to live objects, which remember the cluster that they are in.

use std::fmt;
use std::marker::PhantomData;

use self::kind::Kind;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use towline_render::endpoints::Endpoint;
use towline_render::{Diagnostic, Header, Object, ObjectId};

use super::Objects;
use crate::cluster::{Api, Collection, Commit, Expect, Filter};
use crate::object::{Health, Meta, health, kinds};
use crate::observe::Written;
use crate::operate::endpoints_of;
use crate::record::identify;
use crate::report::{ClusterInfo, Error};

/// The kinds that have a [`Handle`].
pub mod kind {
    /// Implement it for a kind of your own.
    pub trait Kind: Send + Sync + 'static {
        /// Such as `apps/v1`.
        const API_VERSION: &'static str;
        /// Such as `Deployment`.
        const KIND: &'static str;
    }

    macro_rules! kinds {
        ($($kind:ident in $api_version:literal),*) => {$(
            #[doc = concat!("`", stringify!($kind), "` in `", $api_version, "`.")]
            pub enum $kind {}

            impl Kind for $kind {
                const API_VERSION: &'static str = $api_version;
                const KIND: &'static str = stringify!($kind);
            }
        )*};
    }

    kinds!(
        Service in "v1", Secret in "v1",
        Deployment in "apps/v1",
        StatefulSet in "apps/v1",
        DaemonSet in "apps/v1",
        Job in "batch/v1",
        CronJob in "batch/v1",
        Certificate in "cert-manager.io/v1"
    );
}

/// Names an object in one cluster. It can be stored, or sent to another program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reference {
    /// Its group, kind, namespace and name.
    #[serde(flatten)]
    pub object: ObjectId,
    /// The version in which it was read.
    pub api_version: String,
    /// The uid of `kube-system`, if it could be read.
    pub cluster_id: Option<String>,
    /// The kubeconfig context, for people.
    pub cluster_name: Option<String>,
}

/// An object of kind `K` as it was when the handle was made. It is the same whether it was created, read or wrapped.
pub struct Handle<K> {
    object: Value,
    reference: Reference,
    kind: PhantomData<K>,
}

impl<K: Kind> Handle<K> {
    /// Takes an object that the program already has, and sends no request.
    ///
    /// # Errors
    /// [`Error::Input`] if it is of another kind than `K`.
    pub fn wrap(object: Object, cluster: &ClusterInfo) -> Result<Self, Error> {
        let id = object.id();
        check_kind::<K>(&id)?;
        let (cluster_id, cluster_name) = (cluster.id.clone(), cluster.context.clone());
        let reference = Reference { object: id, api_version: K::API_VERSION.into(), cluster_id, cluster_name };
        Ok(Self { object: object.into_json(), reference, kind: PhantomData })
    }

    /// Its kind, namespace and name.
    pub fn id(&self) -> &ObjectId {
        &self.reference.object
    }

    /// What to store, or to hand to [`Objects::patch`].
    pub fn reference(&self) -> &Reference {
        &self.reference
    }

    /// As it was when the handle was made.
    pub fn metadata(&self) -> &Value {
        &self.object["metadata"]
    }

    /// As it was when the handle was made.
    pub fn spec(&self) -> &Value {
        &self.object["spec"]
    }

    /// It is not kept up to date: [`Objects::resolve`] reads the object again.
    pub fn status(&self) -> &Value {
        &self.object["status"]
    }

    /// By the object alone. [`Objects::wait_until_ready`] also looks at its pods.
    pub fn health(&self) -> Health {
        let context = health::Context { has_status: true, ..Default::default() };
        health::assess(self.id(), &self.object, context)
    }
}

impl Handle<kind::Secret> {
    /// The bytes under one of its keys.
    pub fn value(&self, key: &str) -> Option<Vec<u8>> {
        STANDARD.decode(self.object["data"][key].as_str()?).ok()
    }
}

impl<K> Clone for Handle<K> {
    fn clone(&self) -> Self {
        Self { object: self.object.clone(), reference: self.reference.clone(), kind: PhantomData }
    }
}

/// Shows the identity alone, since the content may be secret.
impl<K> fmt::Debug for Handle<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.reference).finish()
    }
}

impl Objects {
    /// Which cluster this is, for [`Handle::wrap`].
    ///
    /// # Errors
    /// [`Error::Request`] if the cluster cannot be reached.
    pub async fn cluster(&self) -> Result<ClusterInfo, Error> {
        let api = self.begin();
        api.unless_cancelled(identify(&api, &Header::default())).await
    }

    /// Makes a new object of this name from the fields in `body`.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if one exists, and [`Error::Input`] if the body is no map or names another kind.
    pub async fn create<K: Kind>(&self, name: &str, body: Value) -> Result<Handle<K>, Error> {
        let (api, cluster) = (self.begin(), self.cluster().await?);
        let created =
            self.write_handle(&api, typed::<K>(name, body)?, Expect::Absent).await.map_err(|error| match error {
                Error::Request(error) if error.is_conflict() => Error::Unavailable(
                    Diagnostic::new(format!("{}/{name} already exists", K::KIND)).hint("patch it, or get it"),
                ),
                other => other,
            })?;
        Handle::wrap(created, &cluster)
    }

    /// Sets the fields in `body` on someone else's object, and owns only those. It never creates the object.
    ///
    /// It writes as the field manager with `-patch` appended, so that what was applied or created under the plain name
    /// stays. Fields that an earlier patch set and this one leaves out are given up.
    ///
    /// # Errors
    /// Those of [`Self::resolve`], and [`Error::Input`] if the body is no map or names another kind.
    pub async fn patch<K: Kind>(&self, existing: &Reference, mut body: Value) -> Result<Handle<K>, Error> {
        require_map(&body)?;
        let handle = self.resolve::<K>(existing).await?;
        let expect = Expect::Uid(handle.object.uid());
        body.put(&["metadata", "namespace"], handle.object.meta("namespace"));
        let patcher = self.clone().field_manager(format!("{}-patch", self.manager));
        let patched = patcher.write_handle(&self.begin(), typed::<K>(&existing.object.name, body)?, expect).await?;
        Ok(Handle { object: patched.into_json(), ..handle })
    }

    /// As [`Self::patch`] on `existing` if that is given, and else as [`Self::create`].
    ///
    /// It serves a program whose user may bring an object of their own.
    ///
    /// # Errors
    /// Those of the two.
    pub async fn create_or_patch<K: Kind>(
        &self,
        existing: Option<&Reference>,
        name: &str,
        body: Value,
    ) -> Result<Handle<K>, Error> {
        match existing {
            Some(existing) => self.patch(existing, body).await,
            None => self.create(name, body).await,
        }
    }

    /// As [`Self::resolve`] on `existing` if that is given, and else as [`Self::create`].
    ///
    /// # Errors
    /// Those of the two.
    pub async fn create_or_get<K: Kind>(
        &self,
        existing: Option<&Reference>,
        name: &str,
        body: Value,
    ) -> Result<Handle<K>, Error> {
        match existing {
            Some(existing) => self.resolve(existing).await,
            None => self.create(name, body).await,
        }
    }

    /// Reads the Secret that a Certificate is issued into. It is there once the Certificate is ready.
    ///
    /// # Errors
    /// Those of [`Self::resolve`].
    pub async fn secret_of(&self, certificate: &Handle<kind::Certificate>) -> Result<Handle<kind::Secret>, Error> {
        let id = kinds::produced_secret(certificate.id(), &certificate.object);
        let id = id.ok_or_else(|| Diagnostic::new(format!("{} has no `spec.secretName`", certificate.id())))?;
        self.read(&id, &self.check_cluster(&certificate.reference).await?).await
    }

    /// Reads the object of this name in this namespace.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if there is none.
    pub async fn get<K: Kind>(&self, name: &str) -> Result<Handle<K>, Error> {
        self.read(&ObjectId::new(kinds::group_of(K::API_VERSION), K::KIND, None, name), &self.cluster().await?).await
    }

    /// Reads the object that a reference names, in its own namespace.
    ///
    /// # Errors
    /// [`Error::Input`] for another cluster or kind, and [`Error::Unavailable`] if the object is gone.
    pub async fn resolve<K: Kind>(&self, reference: &Reference) -> Result<Handle<K>, Error> {
        check_kind::<K>(&reference.object)?;
        self.read(&reference.object, &self.check_cluster(reference).await?).await
    }

    /// Where a Service can be reached now. For a workload, the Services that select its pods.
    ///
    /// `cluster_domain` is `cluster.local` unless given.
    ///
    /// # Errors
    /// Those of [`Self::resolve`].
    pub async fn endpoints<K: Kind>(
        &self,
        handle: &Handle<K>,
        cluster_domain: Option<&str>,
    ) -> Result<Vec<Endpoint>, Error> {
        let (api, cluster) = (self.begin(), self.check_cluster(&handle.reference).await?);
        let Written { collection, object, .. } = self.require(&api, std::slice::from_ref(handle.id())).await?.remove(0);
        let objects = match kinds::pod_template(handle.id(), &object) {
            None => vec![object],
            Some(template) => {
                let services = Collection::of(&ObjectId::new("", "Service", collection.namespace.as_deref(), ""));
                let mut services = api.list(&services, &Filter::default()).await?;
                services.retain(|service| kinds::service_selects(service, template));
                services
            }
        };
        Ok(endpoints_of(&api, &cluster, cluster_domain, objects.iter()).await)
    }

    async fn check_cluster(&self, Reference { object, cluster_id, .. }: &Reference) -> Result<ClusterInfo, Error> {
        let cluster = self.cluster().await?;
        if let Some(theirs) = cluster_id.as_ref().filter(|id| cluster.id.as_ref() != Some(id)) {
            let this = cluster.id.as_deref().unwrap_or("unknown");
            let problem = Diagnostic::new(format!("{object} is in cluster {theirs}, and this is cluster {this}"));
            return Err(problem.hint("use a session on that cluster").into());
        }
        Ok(cluster)
    }

    async fn read<K: Kind>(&self, id: &ObjectId, cluster: &ClusterInfo) -> Result<Handle<K>, Error> {
        let found = self.require(&self.begin(), std::slice::from_ref(id)).await?.remove(0);
        Handle::wrap(found.object.try_into()?, cluster)
    }

    async fn write_handle(&self, api: &Api, object: Object, expect: Expect<'_>) -> Result<Object, Error> {
        let (collection, object) = api.unless_cancelled(self.locate(api, &[object])).await?.remove(0);
        let reply = api.apply(&collection, (object.json(), expect), (&self.manager, self.force), Commit::Store).await?;
        Ok(reply.try_into()?)
    }
}

fn require_map(body: &Value) -> Result<(), Diagnostic> {
    let problem = || Diagnostic::new("the body is not a JSON object").hint("give the fields, such as `spec`, as one");
    body.as_object().map(drop).ok_or_else(problem)
}

fn typed<K: Kind>(name: &str, mut body: Value) -> Result<Object, Diagnostic> {
    require_map(&body)?;
    for (key, wanted) in [("apiVersion", K::API_VERSION), ("kind", K::KIND)] {
        if !body[key].is_null() && body[key] != wanted {
            return Err(Diagnostic::new(format!("the `{key}` of {name} must be {wanted}")).hint("leave it out"));
        }
        body.put(&[key], wanted);
    }
    body.put(&["metadata", "name"], name);
    body.try_into()
}

fn check_kind<K: Kind>(id: &ObjectId) -> Result<(), Diagnostic> {
    match id.group_kind() == (kinds::group_of(K::API_VERSION), K::KIND) {
        true => Ok(()),
        false => Err(Diagnostic::new(format!("{id} is not a {} of {}", K::KIND, K::API_VERSION))),
    }
}
