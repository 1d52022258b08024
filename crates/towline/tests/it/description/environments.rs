//! Inputs and environments, as far as the record and the cluster have a say.

use super::deliver;
use crate::harness::{Fault, Scene};
use crate::manifests::{image, uid};

#[test]
fn a_remembered_input_comes_from_the_last_good_revision() {
    let app = Scene::new("remember");
    app.write(
        "towline.yaml",
        "app: shop\ninputs: {web: {remember: true}, api: {remember: true}}\n\
         workloads: {web: {image: 'web:${web}', replicas: 1}, api: {image: 'api:${api}', replicas: 1}}",
    );
    deliver(&app, &["apply", "--set", "web=1"]).exits(2).says("`api`");
    deliver(&app, &["apply", "--set", "web=1", "--set", "api=1.10"]).succeeds();
    deliver(&app, &["apply", "--set", "api=missing", "--timeout", "3s"]).exits(1);
    let run = deliver(&app, &["apply", "--set", "web=2"]).succeeds();
    run.says("web = 2 (from --set)").says("api = 1.10 (remembered from the last good revision)");
    assert_eq!(image(&app.get("Deployment/api")), "api:1.10");
}

#[test]
fn an_app_stays_in_the_environment_that_it_was_delivered_as() {
    let app = Scene::new("environment");
    app.write(
        "towline.yaml",
        "app: shop\nconfigs: {a: {values: {k: v}}}\nenvironments: {dev: {configs: {b: {values: {k: v}}}}, production: {}}",
    );
    deliver(&app, &["apply"]).exits(2).says("choose one with `-e`: dev, production");
    deliver(&app, &["apply", "-e", "dev"]).succeeds();
    for verb in ["apply", "delete"] {
        deliver(&app, &[verb, "-e", "production"]).exits(2).says("was delivered as environment `dev`");
    }
    assert_eq!(app.names("ConfigMap"), ["a", "b"]);
    for command in [&["history"][..], &["hold", "why"], &["unlock"]] {
        app.towline(&[command, &["-e", "production"]].concat()).exits(2).says("was delivered as environment `dev`");
    }
    app.edit("Secret/towline.shop", "test", serde_json::json!({"data": {"data": ""}}));
    app.towline(&["unlock", "-e", "dev"]).succeeds();
    app.delete("Secret/towline.shop");
    app.towline(&["unlock", "-e", "dev"]).succeeds();
}

#[test]
fn a_pinned_environment_refuses_any_other_cluster() {
    let (app, elsewhere) = (Scene::new("pinned"), Scene::bare("unpinned"));
    let [here, there] = [&app, &elsewhere].map(|scene| uid(&scene.get("Namespace/kube-system")));
    let text = format!(
        "app: shop\nconfigs: {{a: {{values: {{k: v}}}}}}\nenvironments: {{dev: {{}}, production: {{cluster: {{id: {here}}}}}}}"
    );
    elsewhere.write("towline.yaml", &text);
    deliver(&elsewhere, &["apply", "-e", "production"]).exits(2).says(&here).says(&there);
    assert_eq!([elsewhere.names("ConfigMap"), elsewhere.names("Secret")].concat(), [""; 0]);

    app.write("towline.yaml", &text);
    let blind = app.proxy(|request| match request.path.ends_with("/namespaces/kube-system") {
        true => Fault::Status { code: 403, retry_after: None },
        false => Fault::Pass,
    });
    app.towline(&["plan", "-e", "dev", "--kubeconfig", blind.kubeconfig()]).succeeds();
    app.towline(&["plan", "-e", "production", "--kubeconfig", blind.kubeconfig()]).exits(1).says("kube-system");
    deliver(&app, &["apply", "-e", "production"]).succeeds().says("context ").says(" at https://127.0.0.1:");
}

/// It has the second sandbox's expired environments to itself, since no other test there makes one.
#[test]
fn only_expired_environments_go_with_their_claims_and_the_namespace_that_we_made() {
    let app = Scene::bare("expiry");
    app.write(
        "towline.yaml",
        "app: shop\nworkloads: {db: {kind: StatefulSet, image: db, storage: {data: {size: 1Gi, path: /data}}}}\n\
         claims: {files: {size: 1Gi}}\n\
         environments:\n  made: {namespace: $NS-made, ephemeral: 1s}\n  given: {namespace: $NS, ephemeral: 1s}\n  \
         young: {namespace: $NS-young, ephemeral: 72h}\n  lasting: {namespace: $NS-lasting}",
    );
    app.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: foreign}}");
    app.create(&crate::manifests::claim("data-db-backup", "1Gi").to_string());
    deliver(&app, &["apply", "-e", "made,given,young,lasting"]).succeeds();
    // The lifetimes count from the applies, which have ended.
    std::thread::sleep(std::time::Duration::from_secs(1));
    deliver(&app, &["delete", "--expired", "-A"]).succeeds().never_says("no longer carries");

    let exists = |suffix: &str| app.find(&format!("Namespace/{}{suffix}", app.namespace)).is_some();
    assert_eq!(["-made", "", "-young", "-lasting"].map(exists), [false, true, true, true]);
    assert_eq!(app.names("PersistentVolumeClaim"), ["data-db-backup"]);
    assert_eq!(app.names("ConfigMap"), ["foreign"]);
    for kept in ["young", "lasting"] {
        app.towline(&["plan", "--check", "-e", kept]).succeeds();
    }
}

#[test]
fn a_stateful_set_that_outlives_its_environment_keeps_its_claims() {
    use crate::manifests::{With as _, config, owner_references};

    let app = Scene::new("outlives");
    app.write("kept.yaml", &config("kept", serde_json::json!({})).annotated("towline/keep", "true").to_string());
    app.write(
        "towline.yaml",
        "app: shop\nworkloads: {db: {kind: StatefulSet, image: db, storage: {data: {size: 1Gi, path: /data}}}}\n\
         manifests: [kept.yaml]\nenvironments: {brief: {namespace: $NS, ephemeral: 1s}}",
    );
    deliver(&app, &["apply", "-e", "brief"]).succeeds();
    let owners = owner_references(&app.get("StatefulSet/db"));
    app.edit("ConfigMap/kept", "operator", serde_json::json!({"metadata": {"ownerReferences": owners}}));
    app.wait_until("it has expired", || app.towline(&["list"]).stdout.contains("expired"));
    deliver(&app, &["delete", "--expired", "--timeout", "20s"]).succeeds().says("StatefulSet/db stays, and needs it");
    assert!(app.get("PersistentVolumeClaim/data-db-0")["metadata"]["deletionTimestamp"].is_null());
}
