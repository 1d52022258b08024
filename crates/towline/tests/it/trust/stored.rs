//! What an earlier version stored. The samples never change: a new format adds new ones beside them.

use std::io::{Read as _, Write as _};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use towline_engine::SavedPlan;
use towline_render::Entry;
use towline_render::internal::{ExposedBundle, StoredBundle};

use crate::harness::Scene;
use crate::manifests::*;

/// The unpacked content of each of a record's Secrets, by name.
const RECORD: &str = include_str!("samples/record-1.json");
const PLAN: &str = include_str!("samples/plan-1.json");
const HEAD: &str = "towline.sample";

/// A later version may add fields, and must drop or alter none.
#[track_caller]
fn assert_kept(sample: &Value, rewritten: &Value, path: &str) {
    match sample {
        Value::Object(map) => {
            map.iter().for_each(|(key, value)| assert_kept(value, &rewritten[key], &format!("{path}.{key}")))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| assert_kept(item, &rewritten[at], &format!("{path}[{at}]")))
        }
        _ => assert_eq!(sample, rewritten, "{path}"),
    }
}

fn stored(name: &str, content: &Value, format: &str) -> Value {
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content.to_string().as_bytes()).unwrap();
    let secret = object("v1", "Secret", name)
        .with("metadata/labels/towline~1record", "sample")
        .with("data/data", BASE64_STANDARD.encode(packer.finish().unwrap()));
    match name {
        HEAD => secret.with("type", "towline/record").with("stringData/format", format),
        _ => secret.with("type", "towline/record-part"),
    }
}

/// Puts a record's Secrets into the scene's namespace, and returns their content.
fn install(app: &Scene, record: &str, format: &str) -> serde_json::Map<String, Value> {
    let secrets: serde_json::Map<_, _> =
        serde_json::from_str(&record.replace("stored-sample", &app.namespace)).unwrap();
    for (name, content) in &secrets {
        app.create(&stored(name, content, format).to_string());
        if name.contains("-before-") {
            assert_kept(content, &json!(serde_json::from_value::<Vec<Entry>>(content.clone()).unwrap()), name);
        } else if name != HEAD {
            let StoredBundle(bundle) = serde_json::from_value(content.clone()).unwrap();
            assert_kept(content, &json!(ExposedBundle(&bundle)), name);
        }
    }
    secrets
}

/// Releasing a hold reads the head and writes it back.
#[track_caller]
fn assert_head_is_kept(app: &Scene, head: &Value) {
    app.towline(&["hold", "--release", "--app", "sample"]).succeeds();
    let packed = BASE64_STANDARD.decode(app.get(&format!("Secret/{HEAD}"))["data"]["data"].as_str().unwrap()).unwrap();
    let mut rewritten = String::new();
    GzDecoder::new(&packed[..]).read_to_string(&mut rewritten).unwrap();
    assert_kept(&head.clone().with("hold", Value::Null), &rewritten.parse().unwrap(), HEAD);
}

#[test]
fn a_job_that_reads_config_does_not_run_again_because_its_record_is_of_format_1() {
    let app = Scene::new("stored-job");
    install(&app, include_str!("samples/record-1-job.json"), "1");
    app.write("towline.yaml", include_str!("samples/record-1-job.source.yaml"));
    app.create(&yaml(&[
        &config("schema", json!({"sql": "create table a"})),
        &config("migrate-files", json!({"up.sql": "select 1"})),
    ]));
    app.towline(&["apply", "-y", "--adopt"]).succeeds();
    assert!(app.find("Job/migrate").is_none());

    app.towline(&["apply", "-y", "--set", "sql=create table b", "--conflicts", "force"]).succeeds();
    assert_eq!(app.get("Job/migrate")["status"]["succeeded"], 1);
}

#[test]
fn a_record_of_format_2_opens_whole_and_rolls_back() {
    let app = Scene::new("stored-2");
    let secrets = install(&app, include_str!("samples/record-2.json"), "2");
    assert_head_is_kept(&app, &secrets[HEAD]);
    app.towline(&["rollback", "0", "-y", "--app", "sample"]).succeeds();
    assert_eq!(app.get("ConfigMap/legacy")["data"], json!({"was": "before"}));
}

#[test]
fn a_saved_plan_of_format_2_opens_whole() {
    let plan = include_str!("samples/plan-2.json");
    assert_kept(&plan.parse().unwrap(), &json!(SavedPlan::parse(plan.as_bytes(), "sample").unwrap()), "plan");
}

#[test]
fn a_record_of_format_1_opens_whole_and_rolls_back() {
    let app = Scene::new("stored");
    let secrets = install(&app, RECORD, "1");
    let on_sample = |arguments: &[&str]| app.towline(&[arguments, &["--app", "sample"]].concat()).succeeds();
    on_sample(&["history"]).says("an incident").says("apply +9");
    on_sample(&["history", "-o", "json"]).never_says("towline.sample.v");
    assert_head_is_kept(&app, &secrets[HEAD]);

    // Digests that were computed otherwise would run every Job and command again, and restart every pod.
    on_sample(&["rollback", "1", "-y"]).never_says("not-a-real-token").never_says("a rollback runs no");
    let web = app.get("Deployment/web");
    assert_eq!(
        web["spec"]["template"]["metadata"]["annotations"]["towline/config"],
        "eb6e82623212718f009ddca31e9d80f2"
    );
    assert_eq!(image(&web), "web:1");
    assert_eq!(app.get("Secret/login")["data"]["key"], BASE64_STANDARD.encode("not-a-real-key"));
    assert_eq!(app.names("PersistentVolumeClaim"), ["data"]);
}

#[test]
fn a_saved_plan_of_format_1_opens_whole_and_applies() {
    let rewritten = json!(SavedPlan::parse(PLAN.as_bytes(), "sample").unwrap());
    assert_kept(&PLAN.parse().unwrap(), &rewritten, "plan");

    // The digest of its Secret covers the namespace, so this test cannot have one of its own choosing.
    let app = Scene::without_namespace("saved");
    app.write("plan-1.source.yaml", include_str!("samples/plan-1.source.yaml"));
    let plan = PLAN.replace("CLUSTER", &uid(&app.get("Namespace/kube-system")));
    let apply = |plan: &str| {
        app.write("sample.plan", plan);
        app.towline(&["apply", "-y", "--plan", "sample.plan", "--set", "token=not-a-real-token"])
    };
    apply(&plan.replace("\"towlinePlan\": 1", "\"towlinePlan\": 99")).exits(2).says("a newer Towline, in format 99");
    apply(&plan[..plan.len() / 2]).exits(2).says("is not a saved plan");
    apply(&plan).succeeds().says("2 created");
    app.towline(&["delete", "-y", "--app", "sample", "-n", "saved-sample"]).succeeds();
}
