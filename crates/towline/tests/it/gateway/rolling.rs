//! Releases without a canary. If these fail too, the fault is not the canary's.

use super::pods::BROKEN;
use super::site::Site;

#[test]
#[ignore = "needs traefik, prometheus and a network namespace; `.ci/run gateway` runs it"]
fn a_rolling_release_drops_no_request_and_a_broken_one_reaches_everybody() {
    let site = Site::start("rolling", "");

    site.release("2").succeeds();
    site.load.next(200).are_all_from("2");
    site.towline(&["verify", "errors"]).succeeds();
    site.load.all().are_all_good();

    site.release(BROKEN).succeeds();
    site.towline(&["verify", "errors"]).exits(1).says("the value is 1, which is above 0.01");
    let answers = site.load.next(100);
    assert!(answers.0.iter().all(|answer| answer.status == Some(500)), "{answers}");
    assert_eq!(answers.share_of(BROKEN), 100.0);
}
