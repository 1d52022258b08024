use std::time::Duration;

use serde_json::json;
use towline_engine::{Consent, Error, JobResult};
use towline_render::{Object, ObjectId};

use super::{assert_says, connect, ids, run, session, typed};
use crate::harness::{Fault, Scene};
use crate::manifests::*;

#[test]
fn objects_go_where_discovery_says_under_the_callers_manager_and_leave_no_record() {
    let scene = Scene::new("direct");
    let name = &scene.namespace;
    let objects = session(&scene).objects(name).field_manager("operator");
    let text = "kind: Ingress\napiVersion: networking.k8s.io/v1\nmetadata: {name: web}\n\
                spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}\n---\n\
                {apiVersion: v1, kind: ConfigMap, metadata: {name: flags}}";
    let parsed = towline_render::yaml::parse(text, "web.yaml").unwrap();
    assert_says(&towline_render::yaml::parse("a: [", "web.yaml").unwrap_err(), "web.yaml:");
    let (one, definition) = (widget(name, json!({"a": "1"})), widget_definition(name, &["a"]));
    let all = [&one, &parsed[0], &parsed[1], &definition];

    let stored = run(objects.apply(&typed(&all))).unwrap();
    let homes: Vec<_> = stored.iter().map(|object| object["metadata"]["namespace"].as_str()).collect();
    assert_eq!(homes, [Some(name.as_str()), Some(name), Some(name), None]);
    assert_eq!(managers(&scene.get("Ingress/web")), ["operator"]);
    assert_eq!([scene.names("Secret"), scene.names("Lease")].concat(), [""; 0]);

    assert_eq!(run(objects.delete(&ids(&all), &Consent::None)).unwrap(), ids(&[&definition]));
    assert_eq!(run(objects.find(&ids(&all)[0])).unwrap(), None);
    // The second time, the objects and one of the kinds are gone already.
    for _ in 0..2 {
        assert_eq!(run(objects.delete(&ids(&all), &Consent::All)).unwrap(), []);
    }
    assert!(scene.find("CustomResourceDefinition/widgets.$NS.test").is_none());
}

#[test]
fn bad_objects_are_refused_before_the_first_write_and_a_refusal_names_its_object() {
    let scene = Scene::new("direct-bad");
    let objects = session(&scene).objects(&scene.namespace);
    assert_says(&Object::try_from(json!({"metadata": {"name": "a"}})).unwrap_err(), "apiVersion");
    assert_says(&Object::try_from(json!({"apiVersion": "v1", "kind": "Pod"})).unwrap_err(), "metadata.name");

    let (first, last) = (config("first", json!({})), config("last", json!({})));
    let unknown = run(objects.apply(&typed(&[&first, &object("v1", "ConfigMop", "a")]))).unwrap_err();
    assert!(matches!(unknown, Error::Input(_)) && scene.names("ConfigMap").is_empty(), "{unknown}");

    let refused = run(objects.apply(&typed(&[&first, &service("Bad"), &last]))).unwrap_err();
    assert_says(&refused, "Service/Bad");
    assert_eq!(scene.names("ConfigMap"), ["first"]);
}

#[test]
fn a_scaled_count_is_taken_back_only_by_force() {
    let scene = Scene::new("direct-scale");
    let objects = session(&scene).objects(&scene.namespace);
    let all = [&deployment("web", "web:1"), &stateful_set("db", "db:1"), &service("web")];
    run(objects.install(&typed(&all))).unwrap();
    assert_eq!(scene.get("StatefulSet/db")["status"]["readyReplicas"], 1);
    for id in &ids(&all)[..2] {
        run(objects.scale(id, 2)).unwrap();
    }
    let health = run(objects.wait_until_ready(&ids(&all)[..2])).unwrap();
    assert_eq!(health.iter().map(|health| health.replicas.unwrap().ready).collect::<Vec<_>>(), [2, 2]);
    assert_says(&run(objects.scale(&ids(&all)[2], 2)).unwrap_err(), "Service/web has no replica count");
    let absent = ObjectId::new("apps", "StatefulSet", None, "absent");
    assert_says(&run(objects.scale(&absent, 2)).unwrap_err(), "StatefulSet/absent");

    assert_says(&run(objects.apply(&typed(&all))).unwrap_err(), "towline-scale");
    assert_eq!(run(objects.force().apply(&typed(&all))).unwrap()[0]["spec"]["replicas"], 1);
}

#[test]
fn old_pods_do_not_make_a_new_version_ready() {
    let scene = Scene::new("direct-wait");
    let web = deployment("web", "web:1");
    run(session(&scene).objects(&scene.namespace).install(&typed(&[&web]))).unwrap();
    let hasty = session(&scene).timeout(Duration::from_secs(5)).objects(&scene.namespace);
    run(hasty.apply(&typed(&[&web.clone().pods("start-after", "1h")]))).unwrap();
    let error = run(hasty.wait_until_ready(&ids(&[&web]))).unwrap_err();
    assert!(matches!(error, Error::Incomplete(_)), "{error}");
    assert_says(&error, "Deployment/web");
    assert_says(&error, "1 old pod left");
}

#[test]
fn delete_keeps_data_and_apps_and_reports_a_refusal() {
    let scene = Scene::new("direct-delete");
    let objects = session(&scene).objects(&scene.namespace);
    let (data, flags, of_app) = (claim("data", "1Gi"), config("flags", json!({})), config("of-app", json!({})));
    scene.converge(&[&of_app], &[]);
    run(objects.apply(&typed(&[&data, &flags]))).unwrap();

    let proxy =
        scene.proxy(|seen| if seen.is_write() { Fault::Status { code: 403, retry_after: None } } else { Fault::Pass });
    let refused = run(connect(proxy.kubeconfig()).objects(&scene.namespace).delete(&ids(&[&flags]), &Consent::None));
    assert!(matches!(refused, Err(Error::Request(error)) if error.code() == Some(403)));
    assert_says(&run(objects.delete(&ids(&[&of_app, &flags]), &Consent::All)).unwrap_err(), "belongs to app");
    assert_says(&run(objects.apply(&typed(&[&of_app]))).unwrap_err(), "belongs to app");
    assert_eq!(scene.names("ConfigMap"), ["flags", "of-app"]);

    let home = ids(&[&object("v1", "Namespace", &scene.namespace)]);
    assert_eq!(run(objects.delete(&home, &Consent::All)).unwrap(), home);
    let kept = run(objects.delete(&ids(&[&data, &flags]), &Consent::None)).unwrap();
    assert_eq!(kept.iter().map(ToString::to_string).collect::<Vec<_>>(), ["PersistentVolumeClaim/data"]);
    assert_eq!((scene.names("ConfigMap"), scene.names("PersistentVolumeClaim").len()), (vec!["of-app".into()], 1));
}

#[test]
fn the_outcome_of_a_job_is_a_value_and_a_malformed_job_an_error_that_spares_the_earlier_one() {
    let scene = Scene::new("direct-job");
    let attempt = |job: serde_json::Value, seconds| {
        let objects = session(&scene).timeout(Duration::from_secs(seconds)).objects(&scene.namespace);
        run(objects.run_job(&typed(&[&job])[0], drop)).map(|outcome| outcome.result)
    };
    assert_eq!(attempt(job("once", "job:1"), 60).unwrap(), JobResult::Succeeded);
    assert_eq!(attempt(job("once", "crash:1"), 60).unwrap(), JobResult::Failed);
    let earlier = uid(&scene.get("Job/once"));
    assert_says(&attempt(job("once", ""), 60).unwrap_err(), "image");
    assert_says(&attempt(service("once"), 60).unwrap_err(), "is not a Job");
    assert_eq!(uid(&scene.get("Job/once")), earlier);
    assert_eq!(attempt(job("endless", "job:1").pods("run-for", "1h"), 5).unwrap(), JobResult::TimedOut);
    assert!(scene.find("Job/endless").is_none());
}
