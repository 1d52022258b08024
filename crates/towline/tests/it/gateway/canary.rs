//! What the users of an app see of a canary.

use serde_json::Value;

use super::load::Answers;
use super::pods::BROKEN;
use super::site::Site;

const WATCH: &str = "{watch: 10s, check: [errors]}";

/// How far a share of the requests may be from its weight, in points.
const TOLERANCE: f64 = 3.0;

/// Enough for the tolerance because traefik takes its backends in turn, not at random.
const SAMPLE: usize = 500;

#[test]
#[ignore = "needs traefik, prometheus and a network namespace; `.ci/run gateway` runs it"]
fn a_good_release_gets_each_share_and_drops_no_request() {
    let site = start("good", &format!("10%, {WATCH}, approve, 50%, approve"));

    site.release("2").exits(4);
    has_share(&site, "2", 10.0);
    site.towline(&["canary", "continue", "-y"]).exits(4);
    has_share(&site, "2", 50.0);
    site.towline(&["canary", "continue", "-y"]).succeeds();

    has_only(&site, "2");
    site.load.all().are_all_good();
}

#[test]
#[ignore = "needs traefik, prometheus and a network namespace; `.ci/run gateway` runs it"]
fn an_abort_during_the_pause_drops_no_request() {
    let site = start("abort", "50%, approve");
    site.release("2").exits(4);
    has_share(&site, "2", 50.0);

    site.towline(&["canary", "abort"]).succeeds();

    has_only(&site, "1");
    site.load.all().are_all_good();
}

#[test]
#[ignore = "needs traefik, prometheus and a network namespace; `.ci/run gateway` runs it"]
fn a_restart_during_the_pause_keeps_the_share_and_drops_no_request() {
    let site = start("restart", "10%, approve");
    site.release("2").exits(4);
    let stable_pods =
        || site.list("Pod", "towline/track!=canary").into_iter().map(|pod| pod["metadata"]["uid"].clone());
    let before: Vec<_> = stable_pods().collect();

    site.towline(&["restart", "web"]).succeeds();

    assert!(stable_pods().all(|pod| !before.contains(&pod)), "the restart left old pods");
    has_share(&site, "2", 10.0);
    site.towline(&["canary", "continue", "-y"]).succeeds();
    has_only(&site, "2");
    site.load.all().are_all_good();
}

#[test]
#[ignore = "needs traefik, prometheus and a network namespace; `.ci/run gateway` runs it"]
fn a_release_that_answers_500_is_aborted_at_its_first_step_by_its_error_rate() {
    let site = start("broken", &format!("10%, {WATCH}, 50%, approve"));
    let (routes, generation) = (site.watch("HTTPRoute"), site.get("Deployment/web")["metadata"]["generation"].clone());

    site.release(BROKEN).exits(1).says("Check/errors").says("the value is 1, which is above 0.01");

    has_only(&site, "1");
    assert_eq!(site.get("Deployment/web")["metadata"]["generation"], generation, "the stable Deployment was changed");
    assert_eq!(routes.stop().iter().map(canary_weight).fold(0.0, f64::max), 10.0);
    let answers = site.load.all();
    assert!(answers.0.iter().all(|answer| answer.is_good() || answer.text == BROKEN), "others failed too: {answers}");
    let worst = answers.0.windows(SAMPLE).map(|part| Answers(part.to_vec()).share_of(BROKEN)).fold(0.0, f64::max);
    println!("at worst, {worst:.1}% of {SAMPLE} requests in a row failed");
    assert!(worst > 0.0 && worst <= 10.0 + TOLERANCE, "{answers}");
}

fn start(name: &str, steps: &str) -> Site {
    Site::start(name, &format!("canary: {{workloads: [web], steps: [{steps}], settle: 2s}}"))
}

/// Measures from this moment on, since a run that has returned says that its weights are in force.
#[track_caller]
fn has_share(site: &Site, version: &str, weight: f64) {
    let answers = site.load.next(SAMPLE);
    let share = answers.are_all_good().share_of(version);
    println!("at a weight of {weight}%, version {version} answered {share:.1}% of {SAMPLE} requests");
    assert!((share - weight).abs() <= TOLERANCE, "expected {weight}% from version {version}: {answers}");
}

/// Nothing of the canary is left, and one version answers.
#[track_caller]
fn has_only(site: &Site, version: &str) {
    assert_eq!(site.names("Deployment"), ["web"]);
    assert_eq!(site.names("Service"), ["web"]);
    let route = site.get("HTTPRoute/shop");
    assert!(backends(&route).iter().all(|backend| backend["name"] == "web"), "{route:#}");
    site.load.next(200).are_all_good().are_all_from(version);
    // A gateway that still sent to these pods would fail only once they have stopped.
    site.wait_until("the canary's pods are gone", || site.list("Pod", "towline/track=canary").is_empty());
    site.load.next(200).are_all_good().are_all_from(version);
}

/// In percent.
fn canary_weight(route: &Value) -> f64 {
    let weight = |backend: &Value| backend["weight"].as_f64().unwrap();
    let canary = backends(route).iter().find(|backend| backend["name"] == "web-canary").map_or(0.0, weight);
    100.0 * canary / backends(route).iter().map(weight).sum::<f64>()
}

fn backends(route: &Value) -> &[Value] {
    route["spec"]["rules"][0]["backendRefs"].as_array().unwrap()
}
