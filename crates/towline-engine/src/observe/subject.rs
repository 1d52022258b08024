//! What is waited for, and by which thresholds.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use towline_render::{ObjectId, Policy, ReadyRule, Role, Settings};

use super::pods;
use crate::cluster::{Collection, Filter};
use crate::object::{AppId, Meta, Selector, health, kinds};
use crate::record::EarlierContainer;

/// An object whose health is of interest.
#[derive(Clone)]
pub(crate) struct Subject {
    pub id: ObjectId,
    pub collection: Collection,
    pub policy: Policy,
    /// What selects its pods, for a kind that has some.
    pub(super) pods: Option<Selector>,
    pub(super) declared: Arc<Value>,
    pub(super) must_run: bool,
    pub count: Count,
    /// Those of a Pod's containers that ran before its image was last changed.
    pub earlier_containers: Vec<EarlierContainer>,
    /// The run creates config that its present pods have been waiting for.
    pub gets_missing_config: bool,
    /// Selects it, and as many other subjects as possible, so that they share a watch.
    pub(super) filter: Filter,
}

/// Who decides how many pods a workload has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Count {
    Declared,
    /// Anybody may, but a rollout without pods proves nothing.
    Undeclared,
    Autoscaled,
}

impl Subject {
    /// `None` for an object that is healthy as soon as it exists.
    ///
    /// `object` is what was declared. It is watched by its app's labels if it has them, and else by name.
    pub fn new(collection: &Collection, object: &Value, policy: &Policy) -> Option<Self> {
        Self::sharing(collection, &Arc::new(object.clone()), policy)
    }

    /// As [`Self::new`], without a copy of the object.
    pub fn sharing(collection: &Collection, object: &Arc<Value>, policy: &Policy) -> Option<Self> {
        let id = collection.id(object.name());
        let mut policy = policy.clone();
        if id.group_kind() == kinds::CRD {
            // Its resources cannot be written before it is established, whatever a rule says.
            policy.ready = policy.ready.filter(|rule| *rule != ReadyRule::Written);
        }
        let (rule, has_status) = (policy.ready.as_ref(), collection.resource.has_status);
        let context = health::Context { rule, has_status, ..Default::default() };
        let is_stopped = health::is_paused(&id, object);
        // A queue asks for its Jobs to be declared as suspended, and starts them itself.
        let is_queued = id.group_kind() == kinds::JOB && object.label("kueue.x-k8s.io/queue-name").is_some();
        health::has_rule(&id, object, context).then(|| Self {
            pods: pods::selector(&id, object),
            declared: object.clone(),
            must_run: policy.role == Role::Own && (is_queued || !is_stopped),
            count: if object["spec"]["replicas"].is_number() { Count::Declared } else { Count::Undeclared },
            earlier_containers: Vec::new(),
            gets_missing_config: false,
            filter: filter_for(object, policy.role == Role::Own),
            id,
            collection: collection.clone(),
            policy,
        })
    }

    /// Its pod template as the app declares it.
    pub(super) fn template(&self) -> &Value {
        &self.declared["spec"]["template"]
    }
}

/// How long a state must last before it counts, and whether old pods are waited for.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    pub(super) failure_grace: Duration,
    pub(super) status_wait: Duration,
    /// `None` leaves it to whether a pod has probes.
    pub(super) steady: Option<Duration>,
    pub(super) drain: bool,
    /// There will be no second look, so only the node's clock can tell how long something has lasted.
    pub(super) is_one_look: bool,
}

impl Thresholds {
    pub fn new(settings: &Settings, drain: bool) -> Self {
        let seconds = |seconds: u64| Duration::from_secs(seconds.min(1 << 24));
        Self {
            failure_grace: seconds(settings.failure_grace_seconds),
            status_wait: seconds(settings.status_wait_seconds),
            steady: settings.steady_seconds.map(seconds),
            drain,
            is_one_look: false,
        }
    }

    /// For a single look, in which a pod that is failing has failed.
    pub fn for_one_look(settings: &Settings) -> Self {
        Self { failure_grace: Duration::ZERO, is_one_look: true, ..Self::new(settings, true) }
    }
}

pub(super) fn filter_for(object: &Value, may_use_labels: bool) -> Filter {
    let app = AppId::of(object).filter(|_| may_use_labels);
    app.map_or_else(|| Filter::name(object.name()), |app| Filter::labels(app.selector()))
}
