use serde_json::json;
use tokio::time::advance;
use towline_render::{Policy, Settings};

use super::*;
use crate::cluster::Collection;
use crate::observe::cache::CacheKey;
use crate::observe::feed::Content;

/// A StatefulSet of one replica, and what has been seen of it.
struct Scene {
    subject: Subject,
    cache: Cache,
    memory: Memory,
}

impl Scene {
    fn new() -> Self {
        let set = Self::set(0);
        let collection = Collection::of(&towline_render::ObjectId::new("apps", "StatefulSet", Some("shop"), "db"));
        let subject = Subject::new(&collection, &set, &Policy::default()).unwrap();
        Self { subject, cache: Cache::default(), memory: Memory::default() }
    }

    fn set(ready: u64) -> Value {
        let status = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": ready, "updateRevision": "new"});
        json!({"metadata": {"name": "db", "uid": "set"}, "spec": {"selector": {"matchLabels": {"app": "db"}}}, "status": status})
    }

    /// Its pod is ready if its container runs.
    fn show(&mut self, state: Value, restarts: u64) {
        let is_ready = state["running"].is_object();
        let owner = json!({"controller": true, "kind": "StatefulSet", "name": "db", "uid": "set"});
        let labels = json!({"controller-revision-hash": "new"});
        let container = json!({"name": "db", "state": state, "restartCount": restarts, "ready": is_ready});
        let conditions = json!([{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]);
        let pod = json!({
            "metadata": {"name": "db-0", "uid": "pod", "labels": labels, "ownerReferences": [owner]},
            "status": {"phase": "Running", "conditions": conditions, "containerStatuses": [container]},
        });
        self.cache.put(&CacheKey::of(&Collection::pods(Some("shop")), Content::Pods, &pod), pod);
        self.cache.put_object(self.subject.id.clone(), Self::set(is_ready.into()));
    }

    async fn after(&mut self, seconds: u64) -> State {
        advance(Duration::from_secs(seconds)).await;
        let thresholds = Thresholds::new(&Settings::default(), true);
        judge(&self.subject, &self.cache, &mut self.memory, thresholds, Instant::now()).health.state
    }
}

fn running() -> Value {
    json!({"running": {"startedAt": jiff::Timestamp::now()}})
}

#[tokio::test(start_paused = true)]
async fn a_crash_fails_once_it_has_lasted_for_the_grace() {
    let (mut scene, grace) = (Scene::new(), Settings::default().failure_grace_seconds);
    assert_eq!(scene.after(0).await, State::Missing);
    scene.show(json!({"waiting": {"reason": "CrashLoopBackOff"}}), 1);
    assert_eq!([scene.after(0).await, scene.after(grace - 1).await], [State::Progressing; 2]);
    assert_eq!(scene.after(1).await, State::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_container_that_has_restarted_must_stay_up() {
    let mut scene = Scene::new();
    scene.show(running(), 1);
    assert_eq!([scene.after(0).await, scene.after(4).await], [State::Progressing; 2]);
    assert_eq!(scene.after(1).await, State::Ready);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_slow_to_start_never_fails_by_time_alone() {
    let mut scene = Scene::new();
    scene.show(json!({"waiting": {"reason": "ContainerCreating"}}), 0);
    assert_eq!([scene.after(0).await, scene.after(3600).await], [State::Progressing; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_count_of_ready_pods_proves_nothing_until_the_pods_are_seen() {
    let mut scene = Scene::new();
    scene.cache.put_object(scene.subject.id.clone(), Scene::set(1));
    assert_eq!(scene.after(60).await, State::Progressing);
    scene.show(running(), 0);
    scene.after(0).await;
    assert_eq!(scene.after(60).await, State::Ready);
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_gets_time_to_find_config_that_the_run_has_brought_back() {
    for (is_created, after_a_minute) in [(false, State::Failed), (true, State::Progressing)] {
        let mut scene = Scene::new();
        scene.subject.gets_missing_config = is_created;
        let waiting = json!({"reason": "CreateContainerConfigError", "message": "configmap \"a\" not found"});
        scene.show(json!({"waiting": waiting}), 0);
        assert_eq!([scene.after(0).await, scene.after(60).await], [State::Progressing, after_a_minute]);
        scene.after(70).await;
        assert_eq!(scene.after(10).await, State::Failed);
    }
}
