//! Where pods may run, and how they keep apart.

use serde_json::{Value, json};

use super::{Generated, Generator, list, missing};
use crate::budget::Cost;
use crate::description::decode::{At, Fields, Or};
use crate::description::keys::{Spread, SpreadRule, Workload};
use crate::description::scalars::{Labels, Spreading, Unsatisfiable, WorkloadKind, invalid};
use crate::names;
use crate::problems::suggest;

/// `matchLabelKeys` is on by default from this version.
const MATCH_LABEL_KEYS: u32 = 27;

pub(super) fn toleration(entry: &Or<String, Fields>) -> Generated<Value> {
    const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
    let text = match entry {
        Or::Short(text) => text,
        Or::Full(fields) => return Ok(fields.clone().into()),
    };
    let (taint, effect) = text.split_once(':').map_or((text.as_str(), None), |(taint, effect)| (taint, Some(effect)));
    let (key, value) = taint.split_once('=').map_or((taint, None), |(key, value)| (key, Some(value)));
    names::qualified(key)
        .map_err(|error| invalid(text, "a taint with a valid key", &error.hint.unwrap_or_default()))?;
    if let Some(effect) = effect.filter(|effect| !EFFECTS.contains(effect)) {
        return Err(invalid(text, "a taint with a known effect", &suggest(effect, EFFECTS)));
    }
    Ok(json!({"key": key, "operator": value.map_or("Exists", |_| "Equal"), "value": value, "effect": effect}))
}

impl Generator<'_> {
    pub(super) fn spread(&mut self, keys: &At<Workload>, selector: &Labels, spec: &mut Value) -> Generated {
        let is_deployment = keys.kind() == WorkloadKind::Deployment;
        let of = |strategies| Spread { strategies, ..Spread::default() };
        let spread = match keys.spread.as_deref() {
            None if !is_deployment => return Ok(()),
            Some(Or::Short(false)) => return Ok(()),
            None | Some(Or::Short(true)) => of(vec![Or::Short(Spreading::BalanceNodes)]),
            Some(Or::Full(Or::Short(strategies))) => of(strategies.clone()),
            Some(Or::Full(Or::Full(spread))) => spread.clone(),
        };
        if let Some(given) = keys.spread.as_ref().filter(|_| spread.strategies.is_empty()) {
            return Err(given
                .mark
                .error("`spread` names no strategy")
                .hint("name one, such as `[balanceZones]`, or write `spread: false`"));
        }
        let (mut constraints, mut required, mut preferred) = (Vec::new(), Vec::new(), Vec::new());
        for rule in spread.strategies {
            let rule = match rule {
                Or::Short(strategy) => SpreadRule { strategy: Some(strategy), ..SpreadRule::default() },
                Or::Full(rule) => rule,
            };
            let strategy = rule.strategy.ok_or_else(|| missing("strategy", "balanceZones"))?;
            let key = match strategy {
                Spreading::BalanceNodes | Spreading::OnePerNode | Spreading::PreferOnePerNode => {
                    "kubernetes.io/hostname"
                }
                _ => spread.zone_key.as_deref().unwrap_or("topology.kubernetes.io/zone"),
            };
            let mut term = json!({"topologyKey": key, "labelSelector": {"matchLabels": selector}});
            self.prepay(Cost::of(&term), &keys.mark)?;
            match strategy {
                Spreading::OnePerNode | Spreading::OnePerZone => required.push(term),
                Spreading::PreferOnePerNode | Spreading::PreferOnePerZone => {
                    preferred.push(json!({"weight": 100, "podAffinityTerm": term}))
                }
                Spreading::BalanceNodes | Spreading::BalanceZones => {
                    term["maxSkew"] = rule.max_skew.or(spread.max_skew).unwrap_or(1).into();
                    term["whenUnsatisfiable"] = json!(
                        rule.when_unsatisfiable.or(spread.when_unsatisfiable).unwrap_or(Unsatisfiable::ScheduleAnyway)
                    );
                    if is_deployment
                        && self.server_is_at_least(MATCH_LABEL_KEYS, "old pods count when new ones are spread")
                    {
                        term["matchLabelKeys"] = json!(["pod-template-hash"]);
                    }
                    constraints.push(term);
                }
            }
        }
        spec["topologySpreadConstraints"] = list(constraints);
        if !required.is_empty() || !preferred.is_empty() {
            spec["affinity"] = json!({"podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": list(required),
                "preferredDuringSchedulingIgnoredDuringExecution": list(preferred),
            }});
        }
        Ok(())
    }
}
