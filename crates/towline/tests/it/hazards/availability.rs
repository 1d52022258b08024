//! Too few pods, none for a while, or none that may be evicted.

use serde_json::{Value, json};

use super::{front, ready_endpoints, web};
use crate::harness::Scene;
use crate::manifests::{With as _, autoscaler, object, yaml};

#[test]
fn most_replicas_go_when_the_count_or_its_autoscaler_is_dropped() {
    let app = Scene::new("drop");
    let many = |count: u8| web("web").with("spec/replicas", count);
    app.apply(&yaml(&[&many(4)])).succeeds();
    app.is_quiet(&[&many(2)]);
    app.is_quiet(&[&web("web").without("spec/replicas"), &autoscaler("web")]);
    assert_eq!(app.hazards(&[&many(4), &autoscaler("web").with("spec/maxReplicas", 1)]), ["replica-drop likely"]);
    app.force(&[&web("web").without("spec/replicas")], "replica-drop likely").says("falls from 4 to 1");
    app.wait_until("one is left", || app.names("Pod").len() == 1);
}

#[test]
fn a_replacement_stops_all_pods_first() {
    let app = Scene::new("downtime");
    app.apply(&yaml(&[&web("web"), &front()])).succeeds();
    app.wait_until("it serves", || app.endpoints_of("web") == 1);
    let labelled = web("web").with("spec/template/metadata/labels/tier", "front");
    app.is_quiet(&[&labelled, &front()]);
    let slices = app.watch("EndpointSlice");
    app.force(&[&labelled.with("spec/selector/matchLabels/tier", "front"), &front()], "downtime likely");
    assert!(slices.stop().iter().any(|slice| ready_endpoints(slice) == 0));
}

#[test]
fn a_budget_lets_no_pod_be_evicted() {
    let app = Scene::new("drain");
    let budget = |name, key: &str, value: Value| {
        object("policy/v1", "PodDisruptionBudget", name)
            .with("spec", json!({"selector": {"matchLabels": {"app": "web"}}, key: value}))
    };
    let (two, one_stays) = (web("web").with("spec/replicas", 2), budget("a", "minAvailable", 1.into()));
    app.apply(&yaml(&[&two, &one_stays])).succeeds();
    app.is_quiet(&[&web("web"), &budget("a", "maxUnavailable", "10%".into())]);
    assert_eq!(app.hazards(&[&two, &budget("a", "minAvailable", "60%".into())]), ["blocked-drain likely"]);
    assert_eq!(app.hazards(&[&two, &one_stays, &budget("b", "maxUnavailable", 1.into())]), ["blocked-drain likely"]);
    app.force(&[&web("web"), &one_stays], "blocked-drain likely");
    app.wait_until("the budget has counted", || app.get("PodDisruptionBudget/a")["status"]["currentHealthy"] == 1);
    assert_eq!(app.get("PodDisruptionBudget/a")["status"]["disruptionsAllowed"], 0);
}
