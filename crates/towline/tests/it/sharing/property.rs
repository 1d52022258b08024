//! After any sequence of applies, hand edits and removals, one more apply gives the declared state.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::*;

const NAMES: [&str; 3] = ["a", "b", "c"];
const KEYS: [&str; 3] = ["X", "Y", "Z"];

fn some_values(rng: &mut Rng) -> Vec<(&'static str, String)> {
    KEYS.map(|key| (key, rng.u8(..6)))
        .into_iter()
        .filter(|(_, n)| *n < 3)
        .map(|(key, n)| (key, n.to_string()))
        .collect()
}

fn declaration(rng: &mut Rng) -> Vec<Value> {
    let mut objects = vec![config("always", json!({}))];
    for name in NAMES {
        let method = rng.choice(["server", "server", "client", "replace"]).unwrap();
        let data = Value::from_iter(some_values(rng));
        let env =
            Value::from_iter(some_values(rng).into_iter().map(|(name, value)| json!({"name": name, "value": value})));
        let web = deployment(name, &format!("web:{}", rng.u8(..3))).with("spec/replicas", 0).container("env", env);
        let web = if rng.bool() { web.with("spec/strategy/type", "Recreate") } else { web };
        let front = service(name).with("spec/ports/0/port", 80 + rng.u16(..3));
        objects.extend(
            [config(name, data), web, front]
                .into_iter()
                .filter(|_| rng.u8(..4) > 0)
                .map(|object| object.annotated("towline/method", method)),
        );
    }
    objects
}

fn meddle(app: &Scene, rng: &mut Rng) {
    let (kind, name, key) = (
        rng.choice(["ConfigMap", "Deployment", "Service"]).unwrap(),
        rng.choice(NAMES).unwrap(),
        rng.choice(KEYS).unwrap(),
    );
    let (target, choice) = (format!("{kind}/{name}"), rng.u8(..5));
    if app.find(&target).is_none() {
        return;
    }
    let container =
        |fields: Value| json!({"spec": {"template": {"spec": {"containers": [fields.with("name", "main")]}}}});
    let patch = match (kind, choice) {
        (_, 0) => return app.delete(&target),
        ("ConfigMap", 1) => json!({"data": {key: null}}),
        ("ConfigMap", _) => json!({"data": {key: "by hand"}}),
        ("Deployment", 1) => container(json!({"image": "by:hand"})),
        ("Deployment", 2) => container(json!({"env": [{"name": key, "$patch": "delete"}]})),
        ("Deployment", _) => container(json!({"env": [{"name": key, "value": "by hand"}]})),
        (_, 1) => json!({"spec": {"selector": {"app": "by-hand"}}}),
        _ => json!({"spec": {"ports": [{"$patch": "replace"}, {"name": "http", "port": 99}]}}),
    };
    app.edit(&target, "kubectl-edit", patch);
}

/// What a hand edit added may stay, so it is left out.
fn essence(object: &Value, declared: &Value) -> Value {
    let kept = |key: &str, value: &Value, declared: &Value| {
        value != "by hand" || declared.to_string().contains(&format!("\"{key}\""))
    };
    let container = &object["spec"]["template"]["spec"]["containers"][0];
    let data = object["data"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone()));
    let env = container["env"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|entry| (entry["name"].as_str().unwrap().to_owned(), entry["value"].clone()));
    let values = Value::from_iter(data.chain(env).filter(|(key, value)| kept(key, value, declared)));
    let ports: Vec<_> = object["spec"]["ports"].as_array().into_iter().flatten().map(|port| &port["port"]).collect();
    json!([
        values,
        container["image"],
        ports,
        object["spec"]["selector"],
        object["spec"]["strategy"]["type"] == "Recreate"
    ])
}

fn holds_for(seed: u64) {
    let (app, mut rng) = (Scene::new("property"), Rng::with_seed(seed));
    let foreign = [
        config("foreign", json!({"X": "1"})),
        service("foreign").with("metadata/labels", json!({"towline/app": "test", "towline/home": "$NS"})),
    ];
    let foreign = foreign.map(|object| app.create(&yaml(&[&object])));
    for _ in 0..8 {
        let declared = declaration(&mut rng);
        let text = yaml(&declared.iter().collect::<Vec<_>>());
        app.apply(&text).succeeds();
        app.plan_with(&text, &["--check", "--thorough"]).succeeds();
        for kind in ["ConfigMap", "Deployment", "Service"] {
            for name in NAMES {
                let wanted =
                    declared.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
                let found = app.find(&format!("{kind}/{name}")).map(|live| essence(&live, wanted.unwrap_or(&live)));
                assert_eq!(found, wanted.map(|wanted| essence(wanted, wanted)), "seed {seed}, {kind}/{name}");
            }
        }
        (0..rng.u8(..8)).for_each(|_| meddle(&app, &mut rng));
    }
    assert_eq!([app.get("ConfigMap/foreign"), app.get("Service/foreign")], foreign);
}

#[test]
fn any_history_converges_and_touches_nothing_foreign() {
    let seeds = std::env::var("TOWLINE_TEST_SEEDS").map_or(3, |count| count.parse().unwrap());
    (0..seeds).for_each(holds_for);
}
