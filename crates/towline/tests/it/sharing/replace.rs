use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn a_changed_job_is_replaced_freely_with_its_old_pods_gone() {
    let app = Scene::new("job");
    app.converge(&[&job("migrate", "migrate:1")], &[]);
    app.converge(&[&job("migrate", "migrate:2")], &[])
        .says("replace   Job/migrate")
        .says("immutable: spec.template")
        .says("image: migrate:2");
    let pods = app.list("Pod", "");
    assert_eq!((pods.len(), &pods[0]["spec"]["containers"][0]["image"]), (1, &json!("migrate:2")));
}

#[test]
fn a_new_selector_needs_consent_and_a_valid_successor() {
    let app = Scene::new("selector");
    app.converge(&[&deployment("web", "web:1")], &[]);
    let before = uid(&app.get("Deployment/web"));
    let moved = deployment("web", "web:1")
        .with("spec/selector/matchLabels/version", "2")
        .with("spec/template/metadata/labels/version", "2");
    app.plan_with(&yaml(&[&moved]), &["--check"])
        .exits(3)
        .says("replace   Deployment/web")
        .says("immutable: spec.selector")
        .says("--allow-replace");
    app.apply_with(&yaml(&[&moved]), &["--allow-replace=Deployment/other"]).exits(1).says("has to be replaced");
    app.apply_with(&yaml(&[&moved.clone().with("spec/replicas", -1)]), &["--allow-replace"])
        .exits(2)
        .says("is not valid");
    assert_eq!(uid(&app.get("Deployment/web")), before);
    app.converge(&[&moved], &["--allow-replace"]);
    assert_ne!(uid(&app.get("Deployment/web")), before);
}

#[test]
fn each_kind_of_immutable_field_is_recognised() {
    let app = Scene::new("immutable");
    let objects = |n: u32| {
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": if n == 1 { "view" } else { "edit" }});
        [
            config("frozen", json!({"a": n.to_string()})).with("immutable", true),
            secret("typed", json!({})).with("type", format!("example.com/{n}")),
            object("rbac.authorization.k8s.io/v1", "RoleBinding", "binding").with("roleRef", role),
            object("v1", "Pod", "bare")
                .with("spec/containers", json!([{"name": "main", "image": "a:1", "args": [n.to_string()]}])),
            object("storage.k8s.io/v1", "StorageClass", &app.namespace)
                .with("provisioner", "example.com/x")
                .with("parameters/n", n.to_string()),
            object("scheduling.k8s.io/v1", "PriorityClass", &app.namespace).with("value", n),
        ]
    };
    app.converge(&objects(1).each_ref(), &[]);
    app.converge(&objects(2).each_ref(), &["--allow-replace"]).says("6 replaced");
    app.on_app(&["delete", "-y"]).succeeds();
}

#[test]
fn no_other_refusal_leads_to_a_delete() {
    let app = Scene::new("refusal");
    let rule = json!({"apiGroups": ["batch"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["jobs"]});
    let constraints =
        json!({"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}}});
    let validations = json!([{"expression": "!has(object.metadata.annotations) || !('denied' in object.metadata.annotations)", "message": "Invalid value: x: field is immutable"}]);
    let policy = object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "$NS")
        .with("spec", json!({"matchConstraints": constraints, "validations": validations}));
    let binding = object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "$NS")
        .with("spec", json!({"policyName": "$NS", "validationActions": ["Deny"]}));
    app.create(&yaml(&[&policy, &binding]));
    let (migrate, data) = (job("migrate", "migrate:1"), claim("data", "2Gi"));
    app.converge(&[&migrate, &data], &[]);
    let uids = || [uid(&app.get("Job/migrate")), uid(&app.get("PersistentVolumeClaim/data"))];
    let before = uids();
    let denied = migrate.clone().annotated("denied", "x");
    app.wait_until("the policy is in force", || app.plan(&yaml(&[&denied, &data])).stderr.contains("denied request"));
    let anything = ["--allow-replace", "--allow-data-loss", "--conflicts", "force"];
    app.apply_with(&yaml(&[&denied, &data]), &anything).exits(1).never_says("replace ").never_says("retrying");
    app.apply_with(&yaml(&[&migrate.clone().with("metadata/labels/a", "x: field is immutable"), &data]), &anything)
        .exits(2)
        .never_says("replace ");
    app.apply_with(&yaml(&[&migrate, &claim("data", "1Gi")]), &anything).exits(2).never_says("replace ");
    let other_mode = data.with("spec/accessModes", json!(["ReadWriteMany"]));
    app.apply_with(&yaml(&[&migrate, &other_mode]), &["--allow-replace"])
        .exits(1)
        .says("--allow-data-loss=PersistentVolumeClaim/data");
    assert_eq!(uids(), before);
}

#[test]
fn growing_a_stateful_sets_storage_grows_its_claims_and_keeps_its_pods() {
    let app = Scene::new("grow");
    let db = |size| {
        let db = stateful_set("db", "db:1")
            .with("spec/replicas", 2)
            .with("spec/volumeClaimTemplates", json!([claim("data", size)]));
        db.with("spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete")
    };
    app.converge(&[&db("1Gi")], &[]);
    let claims = || app.list("PersistentVolumeClaim", "");
    let before = (app.pod_uids("db"), claims().iter().map(uid).collect::<Vec<_>>());
    app.apply(&yaml(&[&db("2Gi")]))
        .exits(1)
        .says("immutable: spec.volumeClaimTemplates")
        .says("claim data-db-1 grows to 2Gi");
    app.converge(&[&db("2Gi")], &["--allow-replace"]);
    assert_eq!((app.pod_uids("db"), claims().iter().map(uid).collect()), before);
    assert!(claims().iter().all(|claim| claim["spec"]["resources"]["requests"]["storage"] == "2Gi"));
}

#[test]
fn scaling_down_a_stateful_set_that_deletes_its_claims_needs_consent() {
    let app = Scene::new("shrink");
    let db = stateful_set("db", "db:1").with("spec/volumeClaimTemplates", json!([claim("data", "1Gi")]));
    let db = db.with("spec/persistentVolumeClaimRetentionPolicy/whenScaled", "Delete");
    app.converge(&[&db], &[]);
    let none = db.with("spec/replicas", 0);
    app.apply(&yaml(&[&none])).exits(1).says("would delete claims by scaling down from 1 to 0");
    app.converge(&[&none], &["--allow-data-loss=StatefulSet/db"]);
}

#[test]
fn every_other_way_to_lose_a_replicas_claims_needs_consent_too() {
    let app = Scene::new("shed");
    let db = |size| {
        let db = stateful_set("db", "db:1").with("spec/volumeClaimTemplates", json!([claim("data", size)]));
        db.with("spec/persistentVolumeClaimRetentionPolicy/whenScaled", "Delete")
    };
    app.converge(&[&db("1Gi")], &[]);
    app.apply(&yaml(&[&db("1Gi").with("spec/ordinals/start", 1)])).exits(1).says("first ordinal from 0 to 1");
    app.apply_with(&yaml(&[&db("2Gi").with("spec/replicas", 0)]), &["--allow-replace"])
        .exits(1)
        .says("would delete claims by scaling down");
    app.on_app(&["scale", "db", "0"]).exits(1).says("--allow-data-loss=StatefulSet/db");
    assert_eq!(app.get("StatefulSet/db")["metadata"]["generation"], 1);
    app.on_app(&["scale", "db", "2"]).succeeds();
    app.on_app(&["scale", "db", "1", "--allow-data-loss=StatefulSet/db"]).succeeds();
}

#[test]
fn a_replacement_takes_the_old_objects_place_in_a_full_quota() {
    let app = Scene::new("full");
    let set_limit = |limit: &str| {
        app.apply_as("test", &yaml(&[&object("v1", "ResourceQuota", "q").with("spec/hard/count~1jobs.batch", limit)]));
        app.wait_until("it is counted", || app.get("ResourceQuota/q")["status"]["hard"]["count/jobs.batch"] == limit);
    };
    set_limit("1");
    app.converge(&[&job("migrate", "a:1")], &[]);
    app.converge(&[&job("migrate", "a:2")], &[]).says("still counts against a quota");
    set_limit("0");
    app.wait_until("the server has seen it", || app.plan(&yaml(&[&job("migrate", "a:3")])).code == 1);
    app.apply(&yaml(&[&job("migrate", "a:3")])).exits(1).says("exceeded quota");
    assert_eq!(image(&app.get("Job/migrate")), "a:2");
}
