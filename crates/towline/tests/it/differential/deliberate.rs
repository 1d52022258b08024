//! Where Towline differs from Helm on purpose. Each entry quotes `docs/helm.md`.

use serde_json::Value;

use super::Step;
use super::compare::{Difference, Pair, Subject};
use super::random::{KEPT, NEW};
use super::side::{State, is_hook};

type Explains = fn(&Pair<'_>, &Difference) -> bool;

pub const DELIBERATE: [(&str, Explains); 8] = [
    ("An apply that changes nothing in a chart runs none of its hooks", |pair, one| {
        one.subject == Subject::Order && pair.step == Step::Unchanged && pair.towline.order.is_empty()
    }),
    ("Rises by one when the chart or its values change", is_one_revision_behind),
    ("Among equal weights, other kinds come before role bindings", is_in_order_of_kinds),
    ("Hooks are deleted with their chart", |pair, one| {
        pair.step == Step::Removal && one.towline.is_null() && is_hook(&one.helm)
    }),
    ("Deleted only with `--allow-data-loss`", |_, one| {
        let holds_data = ["PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];
        one.helm.is_null() && holds_data.iter().any(|kind| one.towline["kind"] == *kind)
    }),
    ("Keeps its live value", |_, one| one.helm == NEW && one.towline == KEPT),
    ("White space at the end of a document", |_, one| {
        one.helm.as_str().is_some_and(|text| one.towline == text.trim_end())
    }),
    ("No objects", |pair, one| {
        let says_so = one.towline.as_str().is_some_and(|message| message.contains("no objects"));
        one.subject == Subject::Refusal && says_so && pair.helm.objects.is_empty()
    }),
];

#[test]
fn the_manual_has_each_deliberate_difference() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/helm.md")).unwrap();
    let manual = Vec::from_iter(manual.split_whitespace()).join(" ");
    DELIBERATE.iter().for_each(|(quote, _)| assert!(manual.contains(quote), "{quote}"));
}

/// To Helm the unchanged run is revision 3. Towline stays at 2.
fn is_one_revision_behind(pair: &Pair<'_>, one: &Difference) -> bool {
    let is_alike = |helm: &str, towline: &str| {
        let differing = Vec::from_iter(helm.chars().zip(towline.chars()).filter(|(helm, towline)| helm != towline));
        helm.len() == towline.len() && !differing.is_empty() && differing.iter().all(|digits| *digits == ('3', '2'))
    };
    pair.step >= Step::Unchanged
        && match &one.subject {
            Subject::Object(path, field) if field.is_empty() && one.towline.is_null() => {
                pair.towline.objects.keys().any(|other| is_alike(path, other))
            }
            Subject::Object(path, field) if field.is_empty() => {
                pair.helm.objects.keys().any(|other| is_alike(other, path))
            }
            Subject::Object(..) => is_alike(&one.helm.to_string(), &one.towline.to_string()),
            _ => false,
        }
}

fn is_in_order_of_kinds(pair: &Pair<'_>, one: &Difference) -> bool {
    let hook =
        |state: &State, path: &Option<String>| path.as_ref().map_or(Value::Null, |path| state.hooks[path].clone());
    let weight = |path: &Option<String>| {
        let weight = hook(pair.helm, path)["metadata"]["annotations"]["helm.sh/hook-weight"].as_str().map(str::parse);
        path.as_ref().map(|_| weight.and_then(Result::ok).unwrap_or(0_i64))
    };
    let mut expected = pair.helm.order.clone();
    for equals in expected.chunk_by_mut(|one, other| weight(one) == weight(other)) {
        equals.sort_by_cached_key(|path| {
            let hook = hook(pair.helm, path);
            let [kind, name] = [&hook["kind"], &hook["metadata"]["name"]].map(|text| text.as_str().unwrap_or_default());
            let is_container = matches!(kind, "Namespace" | "CustomResourceDefinition");
            (
                !is_container,
                matches!(kind, "Job" | "Pod"),
                kind.ends_with("RoleBinding"),
                name.to_owned(),
                kind.to_owned(),
            )
        });
    }
    let [expected, found] = Pair::orders([&expected, &pair.towline.order]);
    one.subject == Subject::Order && expected == found
}
