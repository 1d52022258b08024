//! Values that have risen above their declaration and cannot go back, such as a claim's size. They stay.

use serde_json::Value;
use towline_render::internal::Quantity;
use towline_render::{Diagnostic, Role};

use super::adapt::{Adapted, Holders};
use super::decide::Claim;
use super::dry_run::Answer;
use super::replace::immutable_fields;
use super::update::Attempt;
use crate::cluster::Commit;
use crate::object::{FieldPath, Meta, kinds};
use crate::plan::read::Desired;
use crate::report::Result;

const SIZE: [&str; 4] = ["spec", "resources", "requests", "storage"];

/// The field of a built-in kind that only goes up.
pub(super) fn known_field(desired: &Desired) -> Option<FieldPath> {
    Some(FieldPath::of(match desired.id.group_kind() {
        kinds::CLAIM => &SIZE,
        kinds::VOLUME => &["spec", "capacity", "storage"],
        kinds::STATEFUL_SET => &["spec", "volumeClaimTemplates"],
        kinds::CONFIG_MAP | kinds::SECRET => &["immutable"],
        _ => return None,
    }))
}

fn quantity(value: &Value) -> Option<Quantity> {
    value.as_str().map_or_else(|| value.to_string(), Into::into).parse().ok()
}

/// As an amount, as a version, or as a switch that is on.
fn is_higher(live: &Value, declared: &Value) -> bool {
    let words = |value: &Value| value.text().replace(|c: char| c.is_ascii_digit(), "");
    let numbers = |value: &Value| {
        Vec::from_iter(value.text().split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse::<u64>().ok()))
    };
    (live == true && declared != true)
        || is_larger(live, declared)
        || (words(live) == words(declared) && numbers(live) > numbers(declared))
}

fn is_larger(live: &Value, declared: &Value) -> bool {
    quantity(live).zip(quantity(declared)).is_some_and(|(live, declared)| live > declared)
}

/// The known fields, and those that the server has refused to take back before.
pub(super) fn keep_known(holders: &Holders<'_>, adapted: &mut Adapted) {
    let (desired, live) = (holders.planner.desired, holders.live);
    if let Some(path) = known_field(desired).filter(|path| adapted.is_open(path))
        && let Some(value) = risen(holders, &path, &adapted.desired.payload)
    {
        stay(holders, adapted, &path, &value);
    }
    for path in holders.has_kept().then(|| holders.fields().keys()).into_iter().flatten() {
        if let (Some(value), Some(declared)) = (path.get(live), path.get(&desired.payload))
            && holders.is_still_kept(path, declared)
            && is_higher(value, declared)
            && adapted.is_open(path)
        {
            stay(holders, adapted, path, value);
        }
    }
}

/// The value of a known field, with whatever has risen in it. To lower it in the files is a change like any other.
fn risen(holders: &Holders<'_>, path: &FieldPath, payload: &Value) -> Option<Value> {
    let (live, declared) = (path.get(holders.live)?, path.get(payload).unwrap_or(&Value::Null));
    let earlier = holders.record_of(path).map_or(&[][..], |field| &field.declared);
    let stays = |was_ours: bool| holders.planner.terms.rules.keeps_growth || !was_ours;
    match live {
        Value::Array(templates) => {
            let size = FieldPath::of(&SIZE);
            let size_in = |list: &[Value], name: &str| size.get(list.iter().find(|one| one.name() == name)?).cloned();
            let mut grown = declared.clone();
            for template in grown.as_array_mut()? {
                let (Some(found), Some(wanted)) = (size_in(templates, template.name()), size.get(template)) else {
                    continue;
                };
                let mut before = earlier.iter().filter_map(|list| size_in(list.items(), template.name())).peekable();
                let was_ours = before.peek().is_some() && before.all(|size| !is_larger(&found, &size));
                if is_larger(&found, wanted) && stays(was_ours) {
                    size.set(template, found);
                }
            }
            (grown != *declared).then_some(grown)
        }
        // Other content needs a new object anyway.
        Value::Bool(_) => {
            let is_same = |section: &&str| {
                let ours = FieldPath::of(&[section]);
                let mut held = holders.inside(&ours).filter(|(_, by)| by.iter().any(|owner| holders.is_ours(*owner)));
                payload[section].entries().all(|(key, value)| holders.live[section][key] == *value)
                    && held.all(|(path, _)| path.get(payload).is_some())
            };
            let is_concerned = !declared.is_null() || !earlier.is_empty();
            let was_ours = !earlier.is_empty() && earlier.iter().all(|earlier| earlier == live);
            (is_concerned && is_higher(live, declared) && stays(was_ours) && ["data", "binaryData"].iter().all(is_same))
                .then(|| live.clone())
        }
        _ => {
            let was_ours = !earlier.is_empty() && earlier.iter().all(|earlier| !is_larger(live, earlier));
            (is_larger(live, declared) && stays(was_ours)).then(|| live.clone())
        }
    }
}

fn stay(holders: &Holders<'_>, adapted: &mut Adapted, path: &FieldPath, value: &Value) {
    let desired = holders.planner.desired;
    let (id, show) = (&desired.id, |object| holders.show(path, object));
    let message = match value {
        Value::Array(_) => format!("{id} keeps the larger sizes in {path}, since a claim cannot shrink"),
        _ => format!(
            "{path} of {id} stays {}, since it cannot go back to {}",
            show(holders.live),
            show(&desired.payload)
        ),
    };
    adapted.warnings.push(Diagnostic::new(message).at(desired.origin.place.clone()).hint("declare the live value"));
    adapted.keep(path, value);
}

/// After a refusal: the declaration with the fewest risen values that the server needs to take it.
///
/// Only a schema's rules or a webhook know such fields of a custom kind. That the declaration would do for a new
/// object tells them from a value that is simply wrong.
pub(super) async fn keep_refused(
    holders: &Holders<'_>,
    adapted: &Adapted,
    attempt: &Attempt,
) -> Result<Option<Adapted>> {
    let (planner, live) = (holders.planner, holders.live);
    let desired = planner.desired;
    let is_rule = matches!(&attempt.answer, Answer::Refused(refusal) if (refusal.code == 422 || refusal.is_denial())
        && immutable_fields(&desired.id, refusal, live, &attempt.estimate).is_empty());
    if !is_rule || *holders.claim != Claim::Ours || desired.policy.role != Role::Own {
        return Ok(None);
    }
    let has_risen = |path: &&FieldPath| {
        let (Some(value), Some(declared)) = (path.get(live), path.get(&adapted.desired.payload)) else { return false };
        let is_theirs = holders.of(path).any(|owner| !holders.is_ours(owner)) || holders.was_kept(path);
        (is_theirs && is_higher(value, declared)) || (planner.terms.rules.keeps_growth && is_larger(value, declared))
    };
    let mut paths: Vec<_> = holders.fields().keys().filter(has_risen).collect();
    let is_taken_with = async |paths: &[&FieldPath]| {
        let mut result = attempt.estimate.clone();
        paths.iter().for_each(|path| path.copy(live, &mut result));
        Ok(matches!(planner.try_out(live, &result).await?, Answer::Admitted(_)))
    };
    if paths.is_empty() || !is_taken_with(&paths).await? {
        return Ok(None);
    }
    let as_new = planner.api.create(&desired.collection, desired.creation(), &desired.manager, Commit::DryRun);
    if !matches!(planner.ask(as_new).await?, Answer::Refused(refusal) if refusal.reason == "AlreadyExists") {
        return Ok(None);
    }
    for index in (0..paths.len()).rev() {
        let path = paths.remove(index);
        if !is_taken_with(&paths).await? {
            paths.insert(index, path);
        }
    }
    let mut adapted = adapted.clone();
    for (path, value) in paths.into_iter().filter_map(|path| Some((path, path.get(live)?))) {
        stay(holders, &mut adapted, path, value);
    }
    Ok(Some(adapted))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn amounts_versions_and_switches_rise() {
        for pair in json!([["2Gi", "1536Mi"], [3, 2], ["db:v1.10.0", "db:v1.9.3"], [true, false]]).items() {
            assert!(is_higher(&pair[0], &pair[1]) && !is_higher(&pair[1], &pair[0]), "{pair}");
        }
        assert!(!is_higher(&json!("other:2"), &json!("db:1")) && !is_higher(&json!("1024Mi"), &json!("1Gi")));
    }
}
