use std::sync::{Arc, Barrier, Once};

use serde_json::{Value, json};

use crate::harness::{Fault, Scene};
use crate::manifests::*;

#[test]
fn a_new_api_version_is_the_same_object() {
    let app = Scene::new("version");
    let web = deployment("web", "web:1");
    app.converge(&[&web, &autoscaler("web").with("apiVersion", "autoscaling/v1")], &[]);
    let before = uid(&app.get("HorizontalPodAutoscaler/web"));
    app.converge(&[&web, &autoscaler("web").with("spec/maxReplicas", 5)], &[]).never_says("delete");
    let after = app.get("HorizontalPodAutoscaler/web");
    assert_eq!((uid(&after), &after["spec"]["maxReplicas"]), (before, &json!(5)));
}

#[test]
fn an_object_that_moves_to_another_api_group_is_not_deleted() {
    let app = Scene::new("group");
    let about = json!({"kind": "Pod", "name": "x", "namespace": app.namespace});
    let event = |api_version| {
        object(api_version, "Event", "note")
            .with("eventTime", "2026-01-01T00:00:00.000000Z")
            .with("action", "a")
            .with("reason", "r")
            .with("type", "Normal")
            .with("reportingInstance", "i")
    };
    app.apply(&yaml(&[&event("v1").with("involvedObject", about.clone()).with("reportingComponent", "example.com/c")]))
        .succeeds();
    let before = uid(&app.get("Event/note"));
    app.apply(&yaml(&[&event("events.k8s.io/v1")
        .with("regarding", about)
        .with("reportingController", "example.com/c")]))
        .succeeds();
    assert_eq!(uid(&app.get("Event/note")), before);
}

#[test]
fn only_what_the_record_lists_and_still_carries_our_labels_is_pruned() {
    let app = Scene::new("only-ours");
    let [stays, goes, unlabelled, taken] = ["stays", "goes", "unlabelled", "taken"].map(|name| config(name, json!({})));
    app.converge(&[&stays, &goes, &unlabelled, &taken], &[]);
    app.create(&yaml(&[
        &config("copy", json!({})).with("metadata/labels", json!({"towline/app": "test", "towline/home": "$NS"}))
    ]));
    app.edit("ConfigMap/unlabelled", "kubectl-label", json!({"metadata": {"labels": null}}));
    app.edit("ConfigMap/taken", "kubectl-label", json!({"metadata": {"labels": {"towline/home": "elsewhere"}}}));
    app.converge(&[&stays], &[])
        .says("ConfigMap/taken now belongs to app elsewhere/test")
        .says("ConfigMap/unlabelled no longer carries");
    app.on_app(&["delete", "-y"]).succeeds();
    assert_eq!(app.names("ConfigMap"), ["copy", "taken", "unlabelled"]);
}

#[test]
fn what_changes_between_plan_and_prune_is_spared() {
    let app = Scene::new("late");
    let [stays, swapped, marked] = ["stays", "swapped", "marked"].map(|name| config(name, json!({})));
    app.converge(&[&stays, &swapped, &marked], &[]);
    let objects = app.objects();
    let proxy = app.proxy(move |request| {
        if request.is_write() && request.path.ends_with("/swapped") {
            objects.delete("ConfigMap/swapped");
            objects.create(&yaml(&[&swapped]));
        } else if request.is_write() && request.path.ends_with("/marked") {
            objects.edit(
                "ConfigMap/marked",
                "kubectl-annotate",
                json!({"metadata": {"annotations": {"towline/keep": "true"}}}),
            );
        }
        Fault::Pass
    });
    app.apply_with(&yaml(&[&stays]), &["--kubeconfig", proxy.kubeconfig()]).succeeds().never_says("2 deleted");
    assert_eq!(app.names("ConfigMap"), ["marked", "stays", "swapped"]);
    let deletes = proxy.requests().into_iter().filter(|request| request.method == "DELETE");
    assert!(
        deletes
            .map(|request| request.json())
            .all(|options| options["preconditions"]["uid"].is_string() && options["propagationPolicy"].is_string())
    );
}

#[test]
fn data_stays_without_consent_and_comes_back_without_adoption() {
    let app = Scene::new("data");
    let extra = format!("{}-extra", app.namespace);
    let volume = object("v1", "PersistentVolume", &extra).with("spec", json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "none", "hostPath": {"path": "/x"}}));
    let cascading = stateful_set("db", "db:1")
        .with("spec/volumeClaimTemplates", json!([claim("data", "1Gi")]))
        .with("spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete");
    let (data, namespace, definition, flags) = (
        claim("data", "1Gi"),
        object("v1", "Namespace", &extra),
        widget_definition(&app.namespace, &[]),
        config("flags", json!({})),
    );
    let all = [&data, &volume, &namespace, &definition, &cascading, &flags];
    app.converge(&all, &[]);
    let before = uid(&app.get("PersistentVolumeClaim/data"));
    app.converge(&[&flags], &[])
        .says("5 kept")
        .says("--allow-data-loss=PersistentVolumeClaim/data")
        .says("its claims would be deleted with it");
    app.converge(&all, &[]).says("6 unchanged");
    app.on_app(&["delete", "-y"]).succeeds().says("1 deleted, 5 kept");
    assert_eq!(uid(&app.get("PersistentVolumeClaim/data")), before);
    app.on_app(&["delete", "-y", "--allow-data-loss="]).exits(2);
    app.on_app(&["delete", "-y", "--allow-data-loss=PersistentVolumeClaim/data"]).succeeds().says("1 deleted, 4 kept");
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds().says("4 deleted");
    assert!(app.find(&format!("Namespace/{extra}")).is_none() && app.names("Secret").is_empty());
}

#[test]
fn a_keep_mark_holds_against_any_consent() {
    let app = Scene::new("keep");
    let ours = config("ours", json!({})).annotated("towline/keep", "true");
    let helms = config("helms", json!({})).annotated("helm.sh/resource-policy", "keep");
    app.converge(&[&ours, &helms, &object("v1", "Namespace", &app.namespace)], &["--adopt"]);
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds().says("3 kept").says("it still holds ConfigMap/");
    assert_eq!(app.names("ConfigMap"), ["helms", "ours"]);
}

#[test]
fn a_namespace_or_definition_that_is_still_in_use_is_never_pruned() {
    let app = Scene::new("in-use");
    let extra = format!("{}-extra", app.namespace);
    let (namespace, definition) = (object("v1", "Namespace", &extra), widget_definition(&app.namespace, &[]));
    let (inside, one, flags) = (
        config("inside", json!({})).with("metadata/namespace", &*extra),
        widget(&app.namespace, json!({})),
        config("flags", json!({})),
    );
    app.converge(&[&namespace, &definition, &inside, &one, &flags], &[]);
    app.converge(&[&inside, &one, &flags], &["--allow-data-loss"])
        .says("it still holds ConfigMap/inside")
        .says("it still holds Widget/one");
    app.write("other.yaml", &yaml(&[&one]));
    app.towline(&["apply", "-y", "-f", "other.yaml", "--app", "other", "-n", &extra]).succeeds();
    app.converge(&[&flags], &["--allow-data-loss"])
        .says(&format!("app {extra}/other still uses it"))
        .says("2 deleted, 2 kept");
    app.towline(&["delete", "-y", "--app", "other", "-n", &extra]).succeeds();
    app.create(&yaml(&[&one.annotated("towline/keep", "true")]));
    app.converge(&[&flags], &["--allow-data-loss"]).says("it still holds Widget/one").says("1 deleted, 1 kept");
    app.delete(&format!("Widget.{}.test/one", app.namespace));
    app.converge(&[&flags], &["--allow-data-loss"]).says("1 deleted");
}

#[test]
fn a_resource_that_owns_claims_is_data() {
    let app = Scene::new("owner");
    let definition = widget_definition(&app.namespace, &[]);
    app.converge(&[&definition, &widget(&app.namespace, json!({}))], &[]);
    let owner = app.get(&format!("Widget.{}.test/one", app.namespace));
    app.create(&owned_by(&owner, claim("made", "1Gi")));
    app.converge(&[&definition], &[]).says("PersistentVolumeClaim/made would be deleted with it").says("1 kept");

    app.delete("PersistentVolumeClaim/made");
    app.wait_until("the claim is gone", || app.find("PersistentVolumeClaim/made").is_none());
    let stranger = app.create(&yaml(&[&config("stranger", json!({}))]));
    app.create(&owned_by(&stranger, claim("theirs", "1Gi")));
    let broken = Fault::Status { code: 500, retry_after: None };
    let proxy = app.proxy(move |request| if request.path.ends_with("/configmaps") { broken } else { Fault::Pass });
    app.plan_with(&yaml(&[&definition]), &["--check", "--kubeconfig", proxy.kubeconfig()])
        .succeeds()
        .says("through a ConfigMap");
    app.converge(&[&definition], &[]).says("1 deleted");
}

#[test]
fn the_owner_of_an_object_that_stays_is_not_pruned() {
    let app = Scene::new("owners");
    let [elder, parent, child] = ["elder", "parent", "child"].map(|name| config(name, json!({})));
    app.converge(&[&elder, &parent, &child], &[]);
    let set_owner = |name: &str, owners: Value| {
        app.edit(&format!("ConfigMap/{name}"), "operator", json!({"metadata": {"ownerReferences": owners}}))
    };
    set_owner("parent", owner_references(&app.get("ConfigMap/elder")));
    set_owner("child", owner_references(&app.get("ConfigMap/parent")));
    app.towline(&["recreate", "-y", "-f", "app.yaml", "--app", "test"])
        .succeeds()
        .says("not recreated: ConfigMap/child");
    set_owner("child", owner_references(&app.get("ConfigMap/parent")));
    app.towline(&["recreate", "-y", "-f", "app.yaml", "--app", "test", "ConfigMap/parent"])
        .succeeds()
        .says("not recreated: ConfigMap/child");
    app.on_app(&["delete", "-y", "ConfigMap/parent"]).succeeds().says("ConfigMap/child would be deleted with it");
    app.converge(&[&child], &["--allow-data-loss"]).says("ConfigMap/parent would be deleted with it").says("2 kept");
    set_owner("child", Value::Null);
    app.converge(&[&child], &[]).says("2 deleted");
    assert_eq!(app.names("ConfigMap"), ["child"]);
}

#[test]
fn a_target_is_deleted_without_the_right_to_read_the_rest() {
    let app = Scene::new("own-part");
    app.converge(&[&config("flags", json!({})), &service("db")], &[]);
    let forbidden = Fault::Status { code: 403, retry_after: None };
    let proxy = app.proxy(move |request| if request.path.contains("/services") { forbidden } else { Fault::Pass });
    app.on_app(&["delete", "-y", "ConfigMap/flags", "--kubeconfig", proxy.kubeconfig()]).succeeds().says("1 deleted");
}

#[test]
fn a_namespace_stays_for_another_apps_objects_and_for_one_that_is_spared_late() {
    let app = Scene::new("tenants");
    let (extra, flags) = (format!("{}-extra", app.namespace), config("flags", json!({})));
    let inside = |name| config(name, json!({})).with("metadata/namespace", &*extra);
    let (namespace, target) = (object("v1", "Namespace", &extra), format!("Namespace/{extra}"));
    app.converge(&[&namespace, &flags], &[]);
    app.write("other.yaml", &yaml(&[&inside("theirs")]));
    app.towline(&["apply", "-y", "-f", "other.yaml", "--app", "other"]).succeeds();
    app.converge(&[&flags], &["--allow-data-loss"]).says("other still uses it");
    app.write("other.yaml", &yaml(&[&config("at-home", json!({}))]));
    app.towline(&["apply", "-y", "-f", "other.yaml", "--app", "other"]).succeeds();
    app.create(&yaml(&[
        &inside("copy").with("metadata/labels", app.get("ConfigMap/at-home")["metadata"]["labels"].clone())
    ]));
    app.plan_with(&yaml(&[&flags]), &["--allow-data-loss", "--check"]).exits(3);
    let forbidden = Fault::Status { code: 403, retry_after: None };
    let blind = app.proxy(move |request| if request.path.ends_with("/statefulsets") { forbidden } else { Fault::Pass });
    app.plan_with(&yaml(&[&flags]), &["--allow-data-loss", "--check", "--kubeconfig", blind.kubeconfig()])
        .succeeds()
        .says("another app may use it");

    app.create(&yaml(&[&inside("precious").annotated("helm.sh/resource-policy", "keep")]));
    app.converge(&[&flags], &["--allow-data-loss"]).says("it still holds ConfigMap/precious");
    app.kubectl(&["delete", "configmap", "precious", "-n", &extra]).succeeds();

    let workload = stateful_set("db", "db:1").with("metadata/namespace", &*extra);
    app.converge(&[&namespace, &flags, &workload.clone().annotated("helm.sh/resource-policy", "keep")], &[]);
    app.converge(&[&namespace, &flags, &workload], &[]);
    app.plan_with(&yaml(&[&flags]), &["--allow-data-loss"]).succeeds().says("2 to delete");

    app.converge(&[&namespace, &flags, &inside("marked")], &[]);
    let (objects, marked) = (app.objects(), yaml(&[&inside("marked").annotated("towline/keep", "true")]));
    let proxy = app.proxy(move |request| {
        if request.is_write() && request.path.ends_with("/marked") {
            objects.apply_as("kubectl", &marked);
        }
        Fault::Pass
    });
    app.apply_with(&yaml(&[&flags]), &["--allow-data-loss", "--kubeconfig", proxy.kubeconfig()])
        .succeeds()
        .says(&format!("{target} is not deleted: it still holds ConfigMap/marked"));
    assert!(app.get(&target)["metadata"]["deletionTimestamp"].is_null());
    app.delete(&target);
}

#[test]
fn a_cluster_wide_resource_is_data_for_what_it_owns_at_any_depth() {
    let app = Scene::new("tenant");
    let definition = widget_definition(&app.namespace, &[]).with("spec/scope", "Cluster");
    let widgets = ["deep", "tenant", "idle"].map(|name| widget(&app.namespace, json!({})).with("metadata/name", name));
    app.converge(&[&definition, &widgets[0], &widgets[1], &widgets[2]], &[]);
    let live = |name| app.get(&format!("Widget.{}.test/{name}", app.namespace));
    let child = app.create(&owned_by(&live("deep"), config("child", json!({}))));
    let grandchild = app.create(&owned_by(&child, config("grandchild", json!({}))));
    app.create(&owned_by(&grandchild, claim("made", "1Gi")));
    app.create(&owned_by(&live("tenant"), object("v1", "Namespace", "$NS-tenant")));
    app.converge(&[&definition], &[])
        .says("PersistentVolumeClaim/made would be deleted with it")
        .says(&format!("Namespace/{}-tenant would be deleted with it", app.namespace))
        .says("1 deleted, 2 kept");
}

#[test]
fn what_gains_data_or_another_app_during_the_run_is_spared() {
    let app = Scene::new("meanwhile");
    let (extra, definition) = (format!("{}-extra", app.namespace), widget_definition(&app.namespace, &[]));
    app.converge(&[&definition, &widget(&app.namespace, json!({})), &object("v1", "Namespace", &extra)], &[]);
    let (arrived, go_on) = (Arc::new(Barrier::new(2)), Arc::new(Barrier::new(2)));
    let (gates, once) = ([arrived.clone(), go_on.clone()], Once::new());
    let proxy = app.proxy(move |request| {
        if request.is_write() {
            once.call_once(|| gates.iter().for_each(|gate| _ = gate.wait()));
        }
        Fault::Pass
    });
    let consent = format!("--allow-data-loss=Namespace/{extra}");
    let run = app.start_apply(&[&definition], &[&consent, "--kubeconfig", proxy.kubeconfig()]);
    arrived.wait();
    let target = format!("Widget.{}.test/one", app.namespace);
    app.create(&owned_by(&app.get(&target), claim("made", "1Gi")));
    app.write("other.yaml", &yaml(&[&config("theirs", json!({}))]));
    app.towline(&["apply", "-y", "-f", "other.yaml", "--app", "other", "-n", &extra]).succeeds();
    go_on.wait();
    run.finish().succeeds().says("other still uses it").says("made would be deleted with it");
    for spared in [target, format!("Namespace/{extra}")] {
        assert!(app.get(&spared)["metadata"]["deletionTimestamp"].is_null(), "{spared}");
    }
}

#[test]
fn the_home_namespace_goes_last_and_only_with_consent() {
    let app = Scene::without_namespace("home");
    let (home, flags) = (object("v1", "Namespace", &app.namespace), config("flags", json!({})));
    app.converge(&[&home, &flags], &[]);
    app.converge(&[&flags], &["--allow-data-loss"]).says("it holds the app's record");
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds().says("2 deleted");
    assert!(app.find(&format!("Namespace/{}", app.namespace)).is_none());
}

#[test]
fn a_failed_read_is_never_taken_for_absence() {
    let app = Scene::new("unread");
    let (flags, db) = (config("flags", json!({})), service("db"));
    app.converge(&[&flags, &db], &[]);
    for code in [403, 404, 500] {
        let proxy = app.proxy(move |request| {
            if request.path.contains("/services") { Fault::Status { code, retry_after: None } } else { Fault::Pass }
        });
        app.apply_with(&yaml(&[&flags]), &["--kubeconfig", proxy.kubeconfig(), "--timeout", "3s"])
            .exits(1)
            .says("Service/db");
        assert!(!proxy.requests().iter().any(|request| request.is_write()));
    }
    app.converge(&[&flags], &[]).says("1 deleted");
}

#[test]
fn deletion_goes_in_reverse_names_a_stuck_finalizer_and_reports_every_refusal() {
    let app = Scene::new("reverse");
    let web = deployment("web", "web:1")
        .with("metadata/finalizers", json!(["example.com/stuck"]))
        .container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    app.converge(&[&web, &config("flags", json!({})), &service("one"), &service("two"), &service("three")], &[]);
    let is_refused = |path: &str| path.ends_with("/one") || path.ends_with("/two");
    let proxy = app.proxy(move |request| {
        if request.is_write() && is_refused(&request.path) {
            Fault::Status { code: 403, retry_after: None }
        } else {
            Fault::Pass
        }
    });
    let run = app.on_app(&["delete", "-y", "--timeout", "6s", "--kubeconfig", proxy.kubeconfig()]).exits(1);
    run.says("cannot delete Service/one").says("cannot delete Service/two").says("held by finalizer example.com/stuck");
    assert_eq!(
        (app.names("ConfigMap"), app.names("Service")),
        (vec!["flags".into()], vec!["one".into(), "two".into()])
    );
    app.edit("Deployment/web", "test", json!({"metadata": {"finalizers": null}}));
    app.on_app(&["delete", "-y"]).succeeds().says("3 deleted");
}

#[test]
fn a_kind_that_discovery_lists_a_moment_too_long_is_found_to_be_gone() {
    let app = Scene::new("lagging");
    let (flags, definition) = (config("flags", json!({})), widget_definition(&app.namespace, &["a"]));
    app.create(&definition.to_string());
    app.wait_until("widgets are served", || app.kubectl(&["get", "widgets.$NS.test"]).code == 0);
    app.apply(&yaml(&[&flags, &widget(&app.namespace, json!({"a": "1"}))])).succeeds();

    // The definition goes between discovery and the read, which is how a lagging discovery looks.
    let (objects, once) = (app.objects(), std::sync::Once::new());
    let name = format!("CustomResourceDefinition/widgets.{}.test", app.namespace);
    let proxy = app.proxy(move |request| {
        if !request.path.contains("/widgets") {
            return Fault::Pass;
        }
        once.call_once(|| {
            objects.delete(&name);
            objects.wait_until("the definition is gone", || objects.find(&name).is_none());
        });
        Fault::Status { code: 404, retry_after: None }
    });
    app.apply_with(&yaml(&[&flags]), &["--kubeconfig", proxy.kubeconfig()]).succeeds();
    assert!(proxy.requests().iter().any(|request| request.path.contains("/widgets")));
}

#[test]
fn a_delete_fails_if_an_object_was_created_anew_under_it() {
    let app = Scene::new("anew");
    app.converge(&[&config("flags", json!({}))], &[]);
    let again =
        config("flags", json!({})).with("metadata/labels", app.get("ConfigMap/flags")["metadata"]["labels"].clone());
    let (objects, once) = (app.objects(), std::sync::Once::new());
    let proxy = app.proxy(move |request| {
        if request.is_write() && request.path.ends_with("/flags") {
            once.call_once(|| {
                objects.delete("ConfigMap/flags");
                objects.create(&again.to_string());
            });
        }
        Fault::Pass
    });
    app.on_app(&["delete", "-y", "--kubeconfig", proxy.kubeconfig()])
        .exits(1)
        .says("ConfigMap/flags could not be deleted");
    app.on_app(&["delete", "-y"]).succeeds();
    assert!(app.find("ConfigMap/flags").is_none());
}
