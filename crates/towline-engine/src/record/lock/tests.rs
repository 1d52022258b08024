use futures::FutureExt as _;
use parking_lot::Mutex;
use tokio::time::{advance, sleep};

use super::*;
use crate::report::Refusal;

fn refusal(code: u16) -> RequestError {
    let refusal = Refusal::parse(code, &json!({"details": {"kind": "leases", "name": "lock"}}), str::to_owned);
    RequestError { request: "renew".into(), cause: Cause::Refused(Box::new(refusal)) }
}

/// When a write that is ready at second `at` is let through, if ever. `reply` gives, for a renewal that is sent at a
/// second, how long its answer takes and the status of its refusal.
async fn write_at(at: u64, reply: fn(u64) -> (u64, Option<u16>)) -> Option<u64> {
    let begin = Instant::now();
    let (open_until, gate) = watch::channel(Some(begin + OVERDUE));
    let renew = || async move {
        let (takes, code) = reply(begin.elapsed().as_secs());
        sleep(Duration::from_secs(takes)).await;
        code.map(refusal).map_or(Ok(()), Err)
    };
    let passed = Mutex::new(None);
    let write = async {
        sleep(Duration::from_secs(at)).await;
        *passed.lock() = WriteGate::new(gate).pass().await.ok().map(|()| begin.elapsed().as_secs());
    };
    tokio::select! {
        () = write => {}
        never = keep_renewing(renew, open_until, begin).then(|()| std::future::pending()) => never,
    }
    passed.into_inner()
}

#[tokio::test(start_paused = true)]
async fn writes_pass_while_renewals_are_answered_however_slowly() {
    assert_eq!(write_at(100, |_| (0, None)).await, Some(100));
    assert_eq!(write_at(100, |_| (6, None)).await, Some(100));
    assert_eq!(write_at(13, |sent| (if sent == 3 { 1000 } else { 0 }, None)).await, Some(13));
}

#[tokio::test(start_paused = true)]
async fn writes_wait_while_a_renewal_is_overdue() {
    let away = |sent| (0, (sent < 30).then_some(503));
    assert_eq!(write_at(9, away).await, Some(9));
    assert_eq!(write_at(10, away).await, Some(30));
}

#[tokio::test(start_paused = true)]
async fn no_write_passes_once_the_lease_is_gone_or_another_runs() {
    assert_eq!(write_at(4, |_| (0, Some(404))).await, None);
    assert_eq!(write_at(4, |_| (0, Some(422))).await, None);
    assert_eq!(write_at(20, |sent| (0, Some(if sent < 30 { 503 } else { 422 }))).await, None);
}

#[tokio::test(start_paused = true)]
async fn another_runs_lease_expires_by_the_servers_clock_and_is_extended_by_a_renewal() {
    let written: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
    let lease = |version: &str| json!({"metadata": {"resourceVersion": version, "managedFields": [{"time": written}]}});
    let left = |(_, expiry): &(Value, Instant)| (*expiry - Instant::now()).as_secs();
    let aged = |seconds| Some(written + Duration::from_secs(seconds));
    assert_eq!(left(&with_expiry(lease("1"), None, None)), 15);
    assert_eq!(left(&with_expiry(lease("1"), None, aged(3600))), 5);
    let first = with_expiry(lease("1"), None, aged(5));
    assert_eq!(left(&first), 11);
    advance(Duration::from_secs(4)).await;
    assert_eq!(left(&with_expiry(lease("1"), Some(first.clone()), aged(9))), 7);
    assert_eq!(left(&with_expiry(lease("2"), Some(first), aged(9))), 15);
}
