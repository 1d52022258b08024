use parking_lot::Mutex;
use tokio::time::sleep_until;

use super::*;
use crate::object::State;

/// Each object is on its way until its first second, and has failed from its second, if it has one.
async fn verdict(objects: &[(&str, u64, Option<u64>)], deadline: u64) -> (Vec<String>, Vec<String>, u64) {
    let (begin, ids) =
        (Instant::now(), Vec::from_iter(objects.iter().map(|one| ObjectId::new("", "Pod", None, one.0))));
    let (at, asked) = (|second| begin + Duration::from_secs(second), &Mutex::new(0));
    let Verdict { healthy, failures } = decide(&Vec::from_iter(&ids), at(deadline), |id| async move {
        let &(_, ready, fails) = objects.iter().find(|one| one.0 == id.name).unwrap();
        *asked.lock() += 1;
        sleep_until(at(ready.min(fails.unwrap_or(deadline)).min(deadline))).await;
        match begin.elapsed().as_secs() {
            now if fails.is_some_and(|fails| now >= fails) => Err(Failure::new(id, format!("{} failed", id.name))),
            now if now < ready => {
                // Finding the cause takes a while.
                tokio::time::sleep(Duration::from_secs(ready % 10)).await;
                Err(Failure::new(id, format!("{} is late", id.name)))
            }
            _ => Ok(Health::new(State::Ready, "")),
        }
    })
    .await;
    assert!(*asked.lock() <= 2 * objects.len());
    let mut healthy: Vec<_> = healthy.into_keys().map(|id| id.name).collect();
    healthy.sort();
    (healthy, failures.into_iter().map(|failure| failure.message).collect(), begin.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn it_returns_when_the_last_object_is_healthy() {
    assert_eq!(verdict(&[("a", 3, None), ("b", 40, None)], 900).await, (vec!["a".into(), "b".into()], vec![], 40));
}

#[tokio::test(start_paused = true)]
async fn an_object_that_fails_while_another_comes_up_fails_the_verdict() {
    let expected = (vec!["slow".into()], vec!["early failed".into()], 40);
    assert_eq!(verdict(&[("early", 1, Some(20)), ("slow", 40, None)], 900).await, expected);
}

#[tokio::test(start_paused = true)]
async fn after_a_failure_the_others_get_only_a_moment() {
    let objects = [("a", 600, Some(5)), ("b", 600, Some(6)), ("c", 600, None)];
    assert_eq!(verdict(&objects, 900).await, (vec![], vec!["a failed".into(), "b failed".into()], 7));
}

#[tokio::test(start_paused = true)]
async fn at_the_deadline_every_late_object_is_explained() {
    let expected = (vec!["c".into()], vec!["a is late".into(), "b is late".into()], 35);
    assert_eq!(verdict(&[("a", 600, None), ("b", 605, None), ("c", 1, None)], 30).await, expected);
}
