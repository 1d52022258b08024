use serde_json::{Value, json};
use towline_engine::kind::{self, Kind};
use towline_engine::{Handle, Reference, State};

use super::{assert_says, connect, run, session, typed};
use crate::harness::{Fault, Scene};
use crate::manifests::*;

/// Makes the object, and returns its handle once each mode has shown the same.
fn in_all_modes<K: Kind>(scene: &Scene, body: Value) -> Handle<K> {
    let proxy = scene.proxy(|_| Fault::Pass);
    let objects = connect(proxy.kubeconfig()).objects(&scene.namespace);
    let created = run(objects.create::<K>("one", body.clone())).unwrap();
    assert_says(&run(objects.create::<K>("one", body)).unwrap_err(), "already exists");
    run(objects.wait_until_ready(&[created.id().clone()])).unwrap();

    let patched = run(objects.patch::<K>(created.reference(), json!({"metadata": {"labels": {"a": "1"}}}))).unwrap();
    assert_eq!((patched.spec(), &patched.metadata()["labels"]["a"]), (created.spec(), &json!("1")));
    let got = run(objects.get::<K>("one")).unwrap();
    let (cluster, live) = (run(objects.cluster()).unwrap(), scene.get(&format!("{}/one", K::KIND)));
    let requests = proxy.requests().len();
    let wrapped = Handle::<K>::wrap(live.try_into().unwrap(), &cluster).unwrap();
    assert_eq!(proxy.requests().len(), requests);
    for handle in [&got, &wrapped] {
        assert_eq!(
            (handle.metadata(), handle.spec(), handle.status()),
            (patched.metadata(), patched.spec(), patched.status())
        );
        assert_eq!((handle.reference(), handle.health().state), (created.reference(), State::Ready));
    }
    assert_eq!(got.id().namespace.as_ref(), Some(&scene.namespace));
    assert_says(&run(objects.get::<K>("absent")).unwrap_err(), &format!("{}/absent", K::KIND));
    got
}

#[test]
fn each_kind_looks_the_same_in_all_four_modes() {
    let scene = Scene::new("handles");
    let objects = session(&scene).objects(&scene.namespace);
    let set = in_all_modes::<kind::StatefulSet>(&scene, stateful_set("one", "db:1"));
    assert_eq!(run(objects.endpoints(&set, None)).unwrap(), []);
    let service = in_all_modes::<kind::Service>(&scene, service("one"));
    let endpoints = run(objects.endpoints(&service, Some("corp.internal"))).unwrap();
    assert_eq!(endpoints[1].to_string(), format!("one.{}.svc.corp.internal:80", scene.namespace));
    assert_eq!(run(objects.endpoints(&set, Some("corp.internal"))).unwrap(), endpoints);

    in_all_modes::<kind::Job>(&scene, job("one", "job:1"));
    let issuer = json!({"kind": "ClusterIssuer", "name": "sandbox"});
    let spec = json!({"secretName": "tls", "dnsNames": ["example.com"], "issuerRef": issuer});
    let certificate = in_all_modes::<kind::Certificate>(&scene, json!({"spec": spec}));
    let secret = run(objects.secret_of(&certificate)).unwrap();
    assert_eq!(
        (secret.id().name.as_str(), secret.value("tls.key").is_some(), secret.value("other")),
        ("tls", true, None)
    );

    let labelled = || json!({"metadata": {"labels": {"b": "2"}}, "spec": {"ports": service.spec()["ports"]}});
    let got = run(objects.create_or_get::<kind::Service>(Some(service.reference()), "two", labelled())).unwrap();
    let patched = run(objects.create_or_patch::<kind::Service>(Some(service.reference()), "two", labelled())).unwrap();
    assert_eq!([&got, &patched].map(|one| one.metadata()["labels"].get("b").is_some()), [false, true]);
    assert_eq!(scene.names("Service"), ["one"]);
    run(objects.create_or_patch::<kind::Service>(None, "two", labelled())).unwrap();
    assert_eq!(scene.names("Service"), ["one", "two"]);
}

#[test]
fn a_patch_owns_only_its_fields_even_on_an_object_of_an_app_and_never_creates() {
    let scene = Scene::new("handle-patch");
    let objects = session(&scene).objects(&scene.namespace);
    let web = service("web");
    scene.converge(&[&web], &[]);
    let handle = run(objects.get::<kind::Service>("web")).unwrap();
    let patch = |body| run(objects.patch::<kind::Service>(handle.reference(), body));
    patch(json!({"metadata": {"annotations": {"a": "1"}}})).unwrap();
    let patched = patch(json!({"metadata": {"annotations": {"b": "2"}}})).unwrap();
    assert_eq!((&patched.metadata()["annotations"], patched.spec()), (&json!({"b": "2"}), handle.spec()));
    scene.plan_with(&yaml(&[&web]), &["--check"]).succeeds();
    assert_says(&patch(json!(["b"])).unwrap_err(), "not a JSON object");

    scene.delete("Service/web");
    assert_says(&patch(web).unwrap_err(), "there is no Service/web");
    assert!(scene.find("Service/web").is_none());
}

#[test]
fn a_reference_survives_storage_and_is_refused_in_another_cluster_or_as_another_kind() {
    let (here, there) = (Scene::new("reference"), Scene::bare("reference"));
    let (near, far) = (session(&here).objects("default"), session(&there).objects(&there.namespace));
    let made = run(near.create::<kind::Service>("web", service("web").with("metadata/namespace", &*here.namespace)));
    let stored = json!(made.unwrap().reference());
    let id = |scene: &Scene| uid(&scene.get("Namespace/kube-system"));
    let expected = json!({
        "apiVersion": "v1", "group": "", "kind": "Service", "namespace": here.namespace, "name": "web",
        "clusterId": id(&here), "clusterName": "test",
    });
    assert_eq!(stored, expected);
    let reference: Reference = serde_json::from_value(stored).unwrap();
    let handle = run(near.resolve::<kind::Service>(&reference)).unwrap();

    let mismatch = format!("Service/web is in cluster {}, and this is cluster {}", id(&here), id(&there));
    assert_says(&run(far.resolve::<kind::Service>(&reference)).unwrap_err(), &mismatch);
    assert_says(&run(far.patch::<kind::Service>(&reference, json!({}))).unwrap_err(), &mismatch);
    assert_says(&run(far.endpoints(&handle, None)).unwrap_err(), &mismatch);
    assert_says(&run(near.resolve::<kind::Job>(&reference)).unwrap_err(), "is not a Job");
    let cluster = run(near.cluster()).unwrap();
    assert!(Handle::<kind::Job>::wrap(typed(&[&service("web")]).remove(0), &cluster).is_err());
}
