//! Compares `examples/online-boutique` with the manifests that it describes anew.

use serde_json::Value;

use crate::testing::*;
use crate::{App, Facts, Load};

const POD_FIELDS: &[&str] = &["securityContext", "serviceAccountName", "volumes"];
const CONTAINER_FIELDS: &[&str] = &[
    "name",
    "image",
    "ports",
    "env",
    "startupProbe",
    "readinessProbe",
    "livenessProbe",
    "resources",
    "securityContext",
    "volumeMounts",
];

#[test]
fn the_description_takes_at_most_a_quarter_of_the_lines() {
    let text = std::fs::read_to_string(repository().join("examples/online-boutique/towline.yaml")).unwrap();
    assert!(text.lines().count() <= 947 / 4 && text.lines().all(|line| line.len() <= 120));
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared/data beside the workspace")]
fn the_description_equals_the_original_field_by_field() {
    let render = |load| App::load(&load).unwrap().render(&Facts::default()).unwrap();
    let path = repository().join("../shared/data/online-boutique.yaml");
    let original = render(Load { paths: vec![path], app: Some("boutique".into()), ..Load::default() });
    let ours = render(example("online-boutique", None));
    assert_eq!((original.entries.len(), ours.entries.len()), (35, 35));
    for id in ids(&original) {
        let (theirs, ours) = (&object(&original, &id)["spec"], &object(&ours, &id)["spec"]);
        if !id.starts_with("Deployment") {
            assert_eq!(ours, theirs, "{id}");
            continue;
        }
        assert_eq!(
            (&ours["selector"], &ours["template"]["metadata"]),
            (&theirs["selector"], &theirs["template"]["metadata"]),
            "{id}"
        );
        let (theirs, ours) = (&theirs["template"]["spec"], &ours["template"]["spec"]);
        POD_FIELDS.iter().for_each(|field| assert_eq!(ours[field], theirs[field], "{id} {field}"));
        for list in crate::kinds::CONTAINER_LISTS {
            assert_eq!(ours[list].as_array().map(Vec::len), theirs[list].as_array().map(Vec::len), "{id}");
            for field in CONTAINER_FIELDS {
                assert_eq!(ours[list][0][field], without_usual_period(&theirs[list][0][field]), "{id} {field}");
            }
        }
    }
}

/// One probe of the original spells out the period that Kubernetes would fill in.
fn without_usual_period(value: &Value) -> Value {
    let mut value = value.clone();
    value.as_object_mut().into_iter().for_each(|map| map.retain(|key, period| key != "periodSeconds" || period != 10));
    value
}
