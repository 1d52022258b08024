use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::internal::{ExposedBundle, StoredBundle};
use crate::testing::*;
use crate::{App, Bundle, Facts, ObjectRef, Pipeline};

fn with(text: &str, set: &[(&str, &str)]) -> Bundle {
    let set = set.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    describe_with(text, |load| load.set = set, &Facts::default()).unwrap()
}

/// The values of all secret fields, in the order of the objects.
fn hidden(bundle: &Bundle) -> Value {
    let mut values = Vec::new();
    for entry in &bundle.entries {
        entry.origin.secret_fields.each(&mut entry.object.json().clone(), &mut |value| values.push(value.take()));
    }
    values.into()
}

fn secret_inputs(bundle: &Bundle) -> Vec<&str> {
    bundle.inputs.iter().filter(|(_, input)| input.secret).map(|(name, _)| name.as_str()).collect()
}

#[test]
fn a_field_is_secret_by_its_origin_and_not_by_its_text() {
    let text =
        "inputs: {user: {secret: true}, pin: {secret: true}, n: {secret: true, type: integer}, on: {secret: true}}
workloads:
  wordpress:
    image: wordpress:6
    replicas: 3
    patch: {spec: {minReadySeconds: '${n}'}}
    env: {USER: '${user}', SAME: wordpress, PIN: 'x${pin}y', ONE: '7', DEBUG: '--debug=${on}', OPEN: 'true'}";
    let bundle = with(text, &[("user", "wordpress"), ("pin", "7"), ("n", "3"), ("on", "true")]);
    assert_eq!(hidden(&bundle), json!([3, "wordpress", "x7y", "--debug=true"]));
}

#[test]
fn an_input_that_goes_into_a_secret_is_secret_everywhere() {
    let text = "namespace: pr-${pr}
inputs: {pw: a, same: a, part: b, url: 'db://${part}', filed: c, patched: d, host: {default: e, secret: false}, pr: '7', tag: '2'}
secrets: {db: {values: {pw: '${pw}', url: '${url}', host: '${host}', literal: a, pr: '${pr}', release: 'v${tag}'}}}
workloads:
  web: {image: 'web:${tag}', env: {SAME: '${same}', PW: '${pw}', HOST: '${host}'}, files: {/key: {content: '${filed}', secret: true}}}
transforms: [{match: {kind: Secret, name: db}, steps: [{jsonPatch: [{op: add, path: /stringData, value: {more: '${patched}'}}]}]}]";
    let bundle = with(text, &[]);
    assert_eq!(secret_inputs(&bundle), ["filed", "part", "patched", "pw", "url"]);
    assert_eq!(hidden(&bundle), json!(["a"]));
    assert!(!format!("{bundle:?} {:?}", bundle.inputs).contains("db://"));
}

#[test]
fn a_secret_is_followed_through_transforms_of_any_kind() {
    let text = "inputs: {key: {secret: true, default: hunter2}}
configs: {c: {values: {key: '${key}', open: text}}}
transforms: [{steps: [{jsonPatch: [{op: copy, from: /data/key, path: /data/copy}]}]}]";
    let reverse = Pipeline::step("reverse", |object| {
        object["data"]["reversed"] = object["data"]["key"].as_str().unwrap().chars().rev().collect::<String>().into();
        Ok(())
    });
    let project = Project::new(&[("towline.yaml", text)]);
    let bundle = App::load(&project.load()).unwrap().with_transform(None, reverse).render(&Facts::default()).unwrap();
    assert_eq!(hidden(&bundle), json!(["hunter2", "hunter2", "2retnuh"]));
}

#[test]
fn a_value_from_an_existing_secret_is_secret_and_so_is_an_input_made_from_it() {
    let text = "existing: {theirs: {object: Secret/theirs}}
inputs: {url: 'me:${existing.theirs.stringData.pw}@db'}
configs: {c: {values: {url: '${url}', name: '${existing.theirs.name}', same: ab}}}";
    let mut facts = Facts::default();
    let theirs =
        ObjectRef { api_version: "v1".into(), kind: "Secret".into(), namespace: "home".into(), name: "theirs".into() };
    facts.objects.insert(theirs, Some(json!({"data": {"pw": "YWI="}})));
    let bundle = describe_with(text, |_| {}, &facts).unwrap();
    assert_eq!((hidden(&bundle), secret_inputs(&bundle)), (json!(["me:ab@db"]), vec!["url"]));
}

#[test]
fn a_flag_from_an_existing_secret_is_secret_too() {
    let text = "existing: {theirs: {object: Secret/theirs}}
configs: {c: {values: {admin: '${existing.theirs.stringData.admin}', other: 'true'}}}";
    let mut facts = Facts::default();
    let theirs =
        ObjectRef { api_version: "v1".into(), kind: "Secret".into(), namespace: "home".into(), name: "theirs".into() };
    facts.objects.insert(theirs, Some(json!({"data": {"admin": "dHJ1ZQ=="}})));
    assert_eq!(hidden(&describe_with(text, |_| {}, &facts).unwrap()), json!(["true"]));
}

#[test]
fn a_secret_that_takes_no_stand_in_is_still_hidden() {
    let text = "inputs: {policy: {secret: true, default: Never}}
workloads: {web: {image: web, pullPolicy: '${policy}', ports: [80]}}";
    assert_eq!(hidden(&with(text, &[])), json!(["Never"]));
}

#[test]
fn a_remembered_input_stays_secret() {
    let facts = Facts {
        remembered: [("key".into(), "hunter2".into())].into(),
        remembered_secrets: ["key".into()].into(),
        ..Facts::default()
    };
    let bundle =
        describe_with("inputs: {key: {remember: true}}\nconfigs: {c: {values: {k: '${key}'}}}", |_| {}, &facts);
    assert_eq!(hidden(&bundle.unwrap()), json!(["hunter2"]));
}

#[test]
fn no_argument_of_a_command_may_be_secret() {
    for key in ["create", "update", "delete", "run"] {
        for secret in
            ["inputs: {pw: {secret: true, default: x}}", "inputs: {pw: x}\nsecrets: {s: {values: {k: '${pw}'}}}"]
        {
            let text = format!("{secret}\nconfigs: {{c: {{}}}}\ncommands: {{drop: {{{key}: [psql, '-p${{pw}}']}}}}");
            assert_refused(&text, &["the command `drop` has the secret input `pw` in its arguments", "towline.yaml:"]);
        }
    }
    with("inputs: {pw: {secret: true, default: psql}}\ncommands: {make: {create: [psql]}}", &[]);
}

#[test]
fn explain_and_variables_hide_by_origin() {
    let text = "inputs: {pw: web}\nsecrets: {s: {values: {k: '${pw}'}}}\nworkloads: {w: {image: web, env: {A: 'a${pw}', B: web}}}";
    let project = Project::new(&[("towline.yaml", text)]);
    let app = App::load(&project.load()).unwrap();
    let lines = app.explain("w", &Facts::default()).unwrap();
    assert_eq!(lines[..3].iter().map(|line| &*line.value).collect::<Vec<_>>(), ["\"web\"", "***", "\"web\""]);
    let variables = app.variables(&[], &Facts::default()).unwrap();
    assert_eq!(variables.iter().map(|variable| variable.secret).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn fields_follow_named_items_and_hold_no_secret_key() {
    let object = json!({"env": [{"name": "A", "value": "a"}, {"name": "B", "value": "hush"}], "users": {"hush": 1}});
    let other = json!({"env": [{"name": "A", "value": "a"}, {"name": "B", "value": "ivti"}], "users": {"ivti": 1}});
    let fields = SecretFields::differing(&object, &other, Probe::Texts);
    assert_eq!(json!(fields), json!({"env": {"name=B": {"value": {}}}, "users": {}}));
    let mut edited = json!({"env": [{"name": "B", "value": "by hand"}, {"name": "C", "value": "c"}]});
    fields.each(&mut edited, &mut |value| *value = Value::Null);
    assert_eq!(edited["env"], json!([{"name": "B", "value": null}, {"name": "C", "value": "c"}]));
}

#[test]
fn the_search_hides_short_and_split_values_and_spares_published_names() {
    let secrets = ["wordpress", "k9!x", "ab", "first\nsecond-line\n}", "p@ss word", "true"].map(String::from);
    let mut search = SecretSearch::of(&secrets);
    search.publish("wordpress:6-missing");
    for (text, shown) in [
        ("pull docker.io/wordpress:6-missing as wordpress", "pull docker.io/wordpress:6-missing as *"),
        ("pin=k9!x, ak9!xa", "pin=*, ak9!xa"),
        ("ab is \"ab\", and true", "ab is \"*\", and true"),
        ("1 first, 2 second-line }", "1 *, 2 * }"),
        ("?pw=p%40ss+word&again=p%40ss%20word", "?pw=*&again=*"),
    ] {
        assert_eq!(search.replace(text, "*"), shown);
    }
}

#[test]
fn a_revision_in_format_1_gets_its_fields_from_its_texts() {
    let bundle =
        with("inputs: {k: {secret: true, default: hunter2}}\nconfigs: {c: {values: {a: 'x${k}', b: open}}}", &[]);
    let mut stored = json!(ExposedBundle(&bundle));
    stored.as_object_mut().unwrap().remove("isTraced");
    stored["entries"][0]["origin"].as_object_mut().unwrap().remove("secretFields").unwrap();
    let StoredBundle(read) = serde_json::from_value(stored).unwrap();
    assert_eq!(hidden(&read), json!(["xhunter2"]));
}

#[test]
fn a_revision_in_format_1_hides_an_input_that_went_into_a_secret() {
    let text = "inputs: {pw: {default: hunter2, secret: false}, tag: '1'}
secrets: {db: {values: {url: 'me:${pw}@db/${tag}'}}}
workloads: {web: {image: 'web:${tag}', env: {PW: '${pw}'}}}";
    let mut stored = json!(ExposedBundle(&with(text, &[])));
    stored.as_object_mut().unwrap().remove("isTraced");
    let StoredBundle(read) = serde_json::from_value(stored).unwrap();
    assert_eq!((secret_inputs(&read), hidden(&read)), (vec!["pw"], json!(["hunter2"])));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_stand_in_differs_and_keeps_the_length(text in "\\PC{1,12}|[a-zA-Z0-9+/]{8}|[0-9]{1,4}(Mi|s)?", variant in 0..99usize) {
        let mut value = Value::from(text.as_str());
        scramble(&mut value, variant);
        prop_assert_ne!(value.as_str().unwrap(), &text);
        prop_assert_eq!(value.as_str().unwrap().len(), text.len());
    }

    #[test]
    fn no_secret_is_left_in_searched_text(secrets in prop::collection::vec("[abé]{5,7}", 1..6), text in "[abé]{0,30}") {
        let text = format!("{text}{}{text}", secrets[0]);
        let shown = SecretSearch::of(&secrets).replace(&text, "*");
        prop_assert!(secrets.iter().all(|secret| !shown.contains(secret)), "{}", shown);
    }
}

#[test]
fn an_input_that_only_chooses_the_file_of_a_secret_stays_public() {
    let text = "inputs: {stage: prod, workers: '4', pw: hunter2}
secrets: {db: {from: '${stage}.env', values: {pw: '${pw}'}}}
commands: {start: {run: [echo, '${workers}', '${stage}']}}";
    let bundle = Project::new(&[("towline.yaml", text), ("prod.env", "DB=pg://prod-db:5432/x")]).render().unwrap();
    assert_eq!(secret_inputs(&bundle), ["pw"]);
}

#[test]
fn no_error_quotes_an_input_that_goes_into_a_secret() {
    let text = "inputs: {pw: 'hunter 2!'}\nsecrets: {db: {values: {pw: '${pw}'}}}\nworkloads: {w: {image: w, labels: {a: '${pw}'}}}";
    assert!(!format!("{:?}", describe(text).unwrap_err()).contains("hunter"));
}
