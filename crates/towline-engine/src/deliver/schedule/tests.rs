use std::time::Duration;

use parking_lot::Mutex;

use super::*;

/// A node that takes `write` seconds to be written and `health` more to end, well or not.
#[derive(Clone, Copy)]
struct Script {
    name: &'static str,
    write: u64,
    health: u64,
    ends: End,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Well,
    Refused,
    Unhealthy,
}

fn node(name: &'static str, write: u64, health: u64, ends: End) -> Script {
    Script { name, write, health, ends }
}

fn graph(nodes: &[Script], edges: &[(&str, &str, Until)]) -> Dag<Script> {
    let mut graph: Dag<_> = nodes.iter().copied().collect();
    for (waiter, on, until) in edges {
        let [waiter, on] = [waiter, on].map(|name| graph.matching(|node| node.name == *name)[0]);
        graph.wait(waiter, on, *until);
    }
    graph
}

/// Whether all ended well, the second at which each node started, and that at which the walk ended.
async fn walk(graph: &Dag<Script>, deadline: u64) -> (bool, String, u64) {
    let (begin, started) = (Instant::now(), &Mutex::new(Vec::new()));
    let deadline = begin + Duration::from_secs(deadline);
    let is_done = schedule(graph, deadline, |turn| async move {
        let Script { name, write, health, ends } = graph[turn.node].work;
        started.lock().push(format!("{name}@{}", begin.elapsed().as_secs()));
        sleep(Duration::from_secs(write)).await;
        if ends == End::Refused {
            return false;
        }
        turn.written();
        tokio::time::timeout_at(deadline, sleep(Duration::from_secs(health))).await.is_ok() && ends == End::Well
    })
    .await;
    started.lock().sort();
    (is_done, started.lock().join(" "), begin.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn a_node_starts_when_its_own_prerequisites_are_met() {
    let nodes = [("config", 1, 0), ("db", 2, 10), ("slow", 30, 0), ("web", 1, 1), ("worker", 1, 1)];
    let nodes = nodes.map(|(name, write, health)| node(name, write, health, End::Well));
    let edges = [("web", "config", Until::Written), ("web", "db", Until::Healthy), ("worker", "db", Until::Written)];
    assert_eq!(walk(&graph(&nodes, &edges), 900).await, (true, "config@0 db@0 slow@0 web@12 worker@2".into(), 30));
}

#[tokio::test(start_paused = true)]
async fn a_failure_stops_only_what_waits_for_it() {
    let others = ["needs-health", "needs-write", "behind", "unrelated"].map(|name| node(name, 1, 0, End::Well));
    let edges = [
        ("needs-health", "db", Until::Done),
        ("needs-write", "db", Until::Written),
        ("behind", "needs-health", Until::Written),
    ];
    let unhealthy = graph(&[&[node("db", 1, 3, End::Unhealthy)], &others[..]].concat(), &edges);
    assert_eq!(walk(&unhealthy, 900).await, (false, "db@0 needs-write@1 unrelated@0".into(), 4));
    let refused = graph(&[&[node("db", 1, 3, End::Refused)], &others[..]].concat(), &edges);
    assert_eq!(walk(&refused, 900).await, (false, "db@0 unrelated@0".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn after_a_failure_writes_are_finished_and_health_is_not_awaited() {
    let nodes = [node("bad", 1, 0, End::Refused), node("slow", 20, 600, End::Well), node("next", 5, 600, End::Well)];
    let walked = walk(&graph(&nodes, &[("next", "slow", Until::Written)]), 900).await;
    assert_eq!(walked, (false, "bad@0 next@20 slow@0".into(), 25 + WAIT_AFTER_FAILURE.as_secs()));
}

#[tokio::test(start_paused = true)]
async fn a_phase_starts_only_if_all_before_it_has_ended_well() {
    for (ends, expected) in [(End::Well, "barrier@9 check@7 prune@7 web@0"), (End::Unhealthy, "web@0")] {
        let mut graph =
            graph(&[node("web", 1, 6, ends), node("check", 0, 0, End::Well)], &[("check", "web", Until::Done)]);
        let check = graph.matching(|node| node.name == "check")[0];
        graph.append(check, Dag::from_iter([node("prune", 2, 0, End::Well)]), node("barrier", 0, 0, End::Well));
        assert_eq!(walk(&graph, 900).await.1, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_after_the_deadline() {
    let nodes = [node("late", 11, 0, End::Well), node("next", 0, 0, End::Well)];
    assert_eq!(walk(&graph(&nodes, &[("next", "late", Until::Written)]), 10).await, (false, "late@0".into(), 11));
}
