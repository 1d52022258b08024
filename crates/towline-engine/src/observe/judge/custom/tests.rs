use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, advance};
use towline_render::{Policy, Settings};

use crate::cluster::Resource;
use crate::object::State::{self, Failed, Progressing, Ready, Unreported};
use crate::observe::cache::Cache;
use crate::observe::judge::judge;
use crate::observe::memory::{Memory, Wrote};
use crate::observe::subject::{Subject, Thresholds};

/// An object whose generation 2 we have just written. The grace is 10 s, and the wait for a status 30 s.
struct Scene {
    subject: Subject,
    object: Value,
    memory: Memory,
}

impl Scene {
    fn new(group: &str, kind: &str, status: Value) -> Self {
        let mut resource = Resource::built_in(&format!("{group}/v1"), kind, "things", true);
        std::sync::Arc::make_mut(&mut resource).has_status = true;
        let object = json!({"metadata": {"name": "one", "uid": "one", "generation": 2}, "status": status});
        let subject = Subject::new(&resource.within(Some("shop")), &object, &Policy::default()).unwrap();
        let memory = Memory { wrote: Some(Wrote::new(&subject, &object)), ..Memory::default() };
        Self { subject, object, memory }
    }

    fn report(&mut self, status: Value) {
        self.object["status"] = status;
    }

    /// The state after each of these further seconds.
    async fn after<const N: usize>(&mut self, steps: [u64; N]) -> Vec<State> {
        let (mut cache, mut states) = (Cache::default(), Vec::new());
        cache.put_object(self.subject.id.clone(), self.object.clone());
        for seconds in steps {
            advance(Duration::from_secs(seconds)).await;
            let thresholds = Thresholds::new(&Settings::default(), true);
            states.push(judge(&self.subject, &cache, &mut self.memory, thresholds, Instant::now()).health.state);
        }
        states
    }
}

fn ready(status: &str, message: &str) -> Value {
    json!({"conditions": [{"type": "Ready", "status": status, "message": message}]})
}

#[tokio::test(start_paused = true)]
async fn a_refusal_fails_only_once_it_has_lasted_without_a_break() {
    let accepted = |reason: &str| json!({"conditions": [{"type": "Accepted", "status": "False", "reason": reason}]});
    let mut scene = Scene::new("gateway.networking.k8s.io", "ListenerSet", Value::Null);
    scene.report(accepted("NotAllowed"));
    assert_eq!(scene.after([0, 9]).await, [Progressing; 2]);
    scene.report(accepted("Pending"));
    assert_eq!(scene.after([0, 600]).await, [Progressing; 2]);
    scene.report(accepted("NotAllowed"));
    assert_eq!(scene.after([0, 9, 1]).await, [Progressing, Progressing, Failed]);
}

#[tokio::test(start_paused = true)]
async fn a_controller_that_is_silent_on_a_good_change_gets_a_short_time_to_object() {
    let mut scene = Scene::new("keda.sh", "ScaledObject", ready("True", ""));
    assert_eq!(scene.after([0, 2, 1]).await, [Progressing, Progressing, Ready]);

    let mut scene = Scene::new("keda.sh", "ScaledObject", ready("True", ""));
    scene.report(ready("False", "ScaledObject doesn't have correct triggers specification"));
    assert_eq!(scene.after([1, 10]).await, [Progressing, Failed]);

    // Its operator notes the new image before it starts the upgrade.
    let healthy = |image| {
        let conditions = &ready("True", "")["conditions"];
        json!({"phase": "Cluster in healthy state", "image": image, "conditions": conditions})
    };
    let mut scene = Scene::new("postgresql.cnpg.io", "Cluster", healthy("postgres:17.1"));
    scene.report(healthy("postgres:17.2"));
    assert_eq!(scene.after([1, 9]).await, [Progressing, Ready]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_is_carried_over_to_the_new_generation_gets_the_grace() {
    let degraded = |seen, message| json!({"observedGeneration": seen, "phase": "Degraded", "message": message});
    let mut scene = Scene::new("argoproj.io", "Rollout", degraded("1", "aborted revision 4"));
    assert_eq!(scene.after([0, 600]).await, [Progressing; 2]);
    scene.report(degraded("2", "aborted revision 4"));
    assert_eq!(scene.after([0, 9, 1]).await, [Progressing, Progressing, Failed]);

    let mut scene = Scene::new("argoproj.io", "Rollout", degraded("1", "aborted revision 4"));
    scene.report(degraded("2", "aborted revision 5"));
    assert_eq!(scene.after([0]).await, [Failed]);
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_status_without_a_generation_is_never_ready_and_fails_only_after_the_wait() {
    let mut scene = Scene::new("example.com", "Widget", ready("True", ""));
    assert_eq!(scene.after([0, 29, 1]).await, [Progressing, Progressing, Unreported]);
    let mut scene = Scene::new("example.com", "Widget", json!({"phase": "Failed"}));
    assert_eq!(scene.after([0, 29, 1]).await, [Progressing, Progressing, Failed]);
    scene.report(json!({"phase": "Running"}));
    assert_eq!(scene.after([0]).await, [Ready]);
}
