//! Random histories of applies, rollbacks and deletes, cut off at any write and mixed with another actor's changes.
//!
//! Exit 0 implies the declared state, the same command again reaches the same goal, and nothing foreign or kept is lost.
//!
//! `TOWLINE_TEST_HISTORIES=0..500` picks the seeds, and `TOWLINE_TEST_HISTORIES=17` replays one. A seed fixes the steps,
//! but not the order of writes that a run sends side by side. `TOWLINE_TEST_HISTORIES_AT_ONCE` sets how many run together.

mod actor;
mod app;
mod generator;
mod model;
mod oracle;
mod runner;
mod step;

use std::sync::Mutex;

const SEEDS: &str = "TOWLINE_TEST_HISTORIES";

/// Between them: rollbacks that are killed, interrupted and crossed, a hook, a suspended Job and a scaled Deployment.
const USUAL_SEEDS: [u64; 6] = [25, 77, 82, 93, 94, 106];

fn seeds() -> Vec<u64> {
    let Ok(text) = std::env::var(SEEDS) else { return USUAL_SEEDS.into() };
    let number = |text: &str| text.parse::<u64>().unwrap_or_else(|_| panic!("{SEEDS} is a seed, or FIRST..END"));
    text.split_once("..").map_or_else(|| vec![number(&text)], |(first, end)| (number(first)..number(end)).collect())
}

#[test]
fn any_history_ends_as_its_exit_codes_say() {
    let at_once = std::env::var("TOWLINE_TEST_HISTORIES_AT_ONCE").map_or(8, |count| count.parse().unwrap());
    let seeds = seeds();
    let (waiting, failures) = (Mutex::new(seeds.iter().copied()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let runner::Played { transcript, result } = runner::play(&generator::history(seed));
                    if let Err(reason) = result {
                        let replay = format!("replay: {SEEDS}={seed} cargo test --test it histories::");
                        eprintln!("==== seed {seed}\n{transcript}\n\n==== seed {seed} fails: {reason}\n{replay}\n");
                        failures.lock().unwrap().push((seed, reason));
                    } else if seeds.len() == 1 {
                        eprintln!("==== seed {seed}\n{transcript}");
                    }
                }
            });
        }
    });
    let mut failures = failures.into_inner().unwrap();
    failures.sort();
    let reasons: Vec<_> = failures.iter().map(|(seed, reason)| format!("seed {seed}: {reason}")).collect();
    let count = format!("{} of {} histories failed", failures.len(), seeds.len());
    assert!(failures.is_empty(), "{}\n{count}", reasons.join("\n"));
    eprintln!("{count}");
}
