//! Whoever acts on an app that is on hold is told so.

use super::*;
use crate::manifests::*;

const REASON: &str = "the database is being restored";

fn on_hold(description: &str) -> Scene {
    let app = Scene::new("incident");
    describe(&app, description);
    app.towline(&["apply", "-y"]).succeeds();
    app.towline(&["hold", REASON]).succeeds();
    app
}

const WEB: &str = "workloads: {web: {image: 'web:1', probe: {port: 8080}}}";

#[test]
fn scale_names_the_hold_and_goes_on() {
    let app = on_hold(WEB);
    app.towline(&["scale", "web", "0"]).succeeds().says(REASON);
    assert_eq!(app.get("Deployment/web")["spec"]["replicas"], 0);
}

#[test]
fn restart_names_the_hold_and_goes_on() {
    let app = on_hold(WEB);
    app.towline(&["restart", "web"]).succeeds().says(REASON);
    assert_eq!(app.get("Deployment/web")["metadata"]["generation"], 2);
}

#[test]
fn run_is_refused_by_a_hold() {
    let app = on_hold("workloads: {migrate: {kind: Job, image: 'migrate:1'}}");
    let before = uid(&app.get("Job/migrate"));
    app.towline(&["run", "migrate"]).exits(1).says(REASON);
    assert_eq!(uid(&app.get("Job/migrate")), before);
}

#[test]
fn an_expired_environment_on_hold_stays_and_the_hold_is_named() {
    let app = on_hold("configs: {flags: {}}\nenvironments: {brief: {default: true, namespace: $NS, ephemeral: 1s}}");
    // The lifetime counts from the apply, which has ended.
    std::thread::sleep(Duration::from_secs(1));
    app.towline(&["delete", "--expired", "-y"]).says(REASON);
    assert!(app.find("ConfigMap/flags").is_some());
}
