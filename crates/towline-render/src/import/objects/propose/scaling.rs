//! A workload's autoscaler and disruption budget.

use serde_json::Value;

use super::copied;
use crate::import::Tree;
use crate::import::json::items;

pub(super) fn autoscale(scaler: &Value) -> Tree {
    let spec = &scaler["spec"];
    let mut keys =
        Tree::default().with("min", spec["minReplicas"].as_u64().unwrap_or(1)).with("max", &spec["maxReplicas"]);
    // These two are generated first and in this order, so they have their own keys only where they stand that way.
    let mut metrics = items(&spec["metrics"]).iter().peekable();
    for name in ["cpu", "memory"] {
        let is_it = |metric: &&Value| {
            metric["resource"]["name"] == name && metric["resource"]["target"]["type"] == "Utilization"
        };
        keys.add(name, metrics.next_if(is_it).map(|metric| &metric["resource"]["target"]["averageUtilization"]));
    }
    keys.with("metrics", Tree::list(metrics)).with("behavior", &spec["behavior"])
}

pub(super) fn budget(budget: &Value) -> Tree {
    match &budget["spec"] {
        spec if spec["maxUnavailable"] == 1 => true.into(),
        spec => copied(spec, &[("minAvailable", "/minAvailable"), ("maxUnavailable", "/maxUnavailable")]),
    }
}
