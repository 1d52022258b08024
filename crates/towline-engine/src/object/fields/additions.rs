//! What others have added inside a field that is owned as a whole, such as a selector or a list without keys.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::object::kinds;
use crate::object::meta::Meta;

/// Whether more entries in an object of this kind would grant access, or change what its fields mean.
pub(crate) fn is_closed_kind(object: &Value) -> bool {
    let (group, kind) = (kinds::group_of(object["apiVersion"].text()), object["kind"].text());
    group == kinds::RBAC
        || (group, kind) == kinds::CRD
        || ["Policy", "Role", "Binding", "Grant", "Constraints"].iter().any(|end| kind.ends_with(end))
}

/// The same for a field of any kind.
pub(crate) fn is_closed_field(name: &str) -> bool {
    const PARTS: [&str; 7] =
        ["allow", "cidr", "permission", "principal", "securitycontext", "sourcerange", "whitelist"];
    let name = name.to_ascii_lowercase();
    ["acls", "args", "command", "externalips", "roles", "subjects", "users"].contains(&name.as_str())
        || PARTS.iter().any(|part| name.contains(part))
}

/// Absent, or there to be filled in.
pub(crate) fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

/// The server leaves such values out of a built-in object.
fn is_omitted(value: &Value, live: &Value) -> bool {
    live.is_null() && (is_blank(value) || value == false || value == 0)
}

/// Whether `live` has all that `declared` has.
pub(crate) fn covers(live: &Value, declared: &Value) -> bool {
    match declared {
        _ if is_omitted(declared, live) => true,
        Value::Object(map) => map.iter().all(|(key, value)| (value == "") || covers(&live[key], value)),
        Value::Array(items) => {
            let mut rest = live.items().iter();
            items.iter().all(|item| rest.any(|other| covers(other, item)))
        }
        _ => live == declared,
    }
}

/// Whether `merged` differs from `declared` only where that is blank.
pub(crate) fn only_fills(declared: &Value, merged: &Value) -> bool {
    match (declared, merged) {
        _ if is_blank(declared) => !declared.is_null() || merged.is_null(),
        (Value::Object(ours), Value::Object(all)) => {
            ours.len() == all.len() && ours.iter().all(|(key, value)| only_fills(value, &merged[key]))
        }
        (Value::Array(ours), Value::Array(all)) => {
            ours.len() == all.len() && ours.iter().zip(all).all(|(one, other)| only_fills(one, other))
        }
        _ => declared == merged,
    }
}

/// `declared`, and what `live` has beyond our `earlier` declaration. Null stands for an absent field.
///
/// `None` if others have done more than add.
pub(crate) fn with_additions(earlier: &Value, declared: &Value, live: &Value) -> Option<Value> {
    let both = |is_alike: fn(&Value) -> bool| [earlier, declared].into_iter().all(|one| one.is_null() || is_alike(one));
    match live {
        _ if is_untouched(earlier, declared, live) => Some(declared.clone()),
        // To drop a field that somebody has changed is to leave it to them.
        _ if declared.is_null()
            && !is_blank(earlier)
            && !live.is_null()
            && with_additions(earlier, earlier, live).is_none() =>
        {
            None
        }
        // A block that we remove goes, whoever has written into it.
        Value::Object(_) if declared.is_null() && !is_blank(earlier) => Some(Value::Null),
        Value::Object(_) if both(Value::is_object) => map(earlier, declared, live),
        Value::Array(items) if both(Value::is_array) => {
            let merged = list(earlier.items(), declared.items(), items)?;
            Some(if merged.is_empty() { declared.clone() } else { merged.into() })
        }
        _ => both(is_blank).then(|| live.clone()),
    }
}

fn is_untouched(earlier: &Value, declared: &Value, live: &Value) -> bool {
    live == earlier || live == declared || is_omitted(earlier, live)
}

fn map(earlier: &Value, declared: &Value, live: &Value) -> Option<Value> {
    let keys: BTreeSet<_> = [earlier, declared, live].into_iter().flat_map(Meta::entries).map(|(key, _)| key).collect();
    let mut merged = Map::new();
    for key in keys {
        let (old, new, found) = (&earlier[key], &declared[key], &live[key]);
        // What is there may be a default, to which a first declaration is no contradiction.
        let is_new = old.is_null() && !earlier.is_null() && !is_blank(new) && !new.is_object() && !new.is_array();
        let value = match is_closed_field(key) {
            _ if is_new => new.clone(),
            true => is_untouched(old, new, found).then(|| new.clone())?,
            false => with_additions(old, new, found)?,
        };
        if !value.is_null() || declared.get(key).is_some() {
            merged.insert(key.clone(), value);
        }
    }
    Some(merged.into())
}

fn has_unique_names(items: &[Value]) -> bool {
    items.iter().filter_map(|item| item["name"].as_str()).collect::<BTreeSet<_>>().len() == items.len()
}

fn list(earlier: &[Value], declared: &[Value], live: &[Value]) -> Option<Vec<Value>> {
    let by_name = [earlier, declared, live].into_iter().all(has_unique_names);
    let mut theirs: BTreeSet<_> = (0..live.len()).collect();
    let mut take = |item: &Value| {
        let fits = |at: &&usize| if by_name { live[**at]["name"] == item["name"] } else { covers(&live[**at], item) };
        let at = *theirs.iter().find(|at| live[**at] == *item).or_else(|| theirs.iter().find(fits))?;
        theirs.take(&at)
    };
    let mut old: Vec<_> = earlier.iter().map(|item| (item, take(item))).collect();
    if !old.iter().filter_map(|(_, at)| *at).is_sorted() {
        return None;
    }
    let mut ours = Vec::new();
    for item in declared {
        let same = old.iter().position(|(old, _)| if by_name { old["name"] == item["name"] } else { *old == item });
        let (before, at) = match same.map(|index| old.remove(index)) {
            Some((before, at)) => (before, Some(at?)),
            None => (&Value::Null, take(item)),
        };
        ours.push((at, at.map_or(Some(item.clone()), |at| with_additions(before, item, &live[at]))?));
    }
    // An entry that both have changed would otherwise be there twice.
    if old.iter().any(|(_, at)| at.is_none()) && ours.iter().any(|(at, _)| at.is_none()) {
        return None;
    }
    // Each of theirs stays in front of what it preceded, since the order of routes and rules counts.
    let mut merged = Vec::new();
    for (at, item) in ours {
        let later = theirs.split_off(&at.unwrap_or_default());
        merged.extend(std::mem::replace(&mut theirs, later).into_iter().map(|at| live[at].clone()));
        merged.push(item);
    }
    merged.extend(theirs.into_iter().map(|at| live[at].clone()));
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is the earlier declaration, the new one, the live value and the result, which is `conflict` for none.
    #[test]
    fn additions_stay_and_any_other_change_is_a_conflict() {
        let rows = "
- [{app: a}, {app: b}, {app: a, hash: h}, {app: b, hash: h}]
- [{app: a, old: o}, {app: a}, {app: a, old: o, hash: h}, {app: a, hash: h}]
- [{app: a}, {app: a}, {app: c, hash: h}, conflict]
- [{app: a, tier: t}, {app: a, tier: t}, {app: a, hash: h}, conflict]
- [null, {app: a}, {app: c}, conflict]
- [{app: a}, null, {app: a, hash: h}, null]
- [[a, b], [a, c], [x, a, z, b], [x, a, c, z]]
- [[a, b], null, [a, b, x], [x]]
- [[a], null, [a], null]
- [[a, b], null, [a, x], conflict]
- [{app: a}, null, {app: c}, conflict]
- [null, [a], [x], [a, x]]
- [[a], [a, x], [a, x], [a, x]]
- [[a, b], [a, b], [a, x], conflict]
- [[a, b], [a, b], [b, a, x], conflict]
- [[a], [b], [b, x], [b, x]]
- [[{port: 1}], [{port: 2}], [{port: 1, default: d}, {port: 9}], [{port: 2}, {port: 9}]]
- [[{to: a, weight: 1}], [{to: b, weight: 1}], [{to: a, weight: 2}], conflict]
- [[{name: a, old: o}], [{name: a, new: e}], [{name: a, old: o, hash: h}], [{name: a, new: e, hash: h}]]
- [[{url: u, ca: ''}], [{url: u, ca: ''}, {url: v}], [{url: u, ca: c}], [{url: u, ca: c}, {url: v}]]
- [[{name: a, args: [b]}], [{name: a, args: [b]}], [{name: a, args: [b, c]}], conflict]
- [{in: [a]}, {labels: {b: c}}, {in: [a, x]}, {labels: {b: c}, in: [x]}]
";
        for row in towline_render::yaml::parse(rows, "rows").unwrap()[0].items() {
            assert_eq!(with_additions(&row[0], &row[1], &row[2]).unwrap_or("conflict".into()), row[3], "{row}");
        }
    }
}
