//! The library has the guards and the verdict of an apply.

use towline_engine::{Cluster, Connection, Consent, Session};
use towline_render::{Header, Object};

use super::*;
use crate::harness::RUNTIME;
use crate::manifests::*;

fn session(scene: &Scene) -> Session {
    let mut connection = Connection::default();
    connection.kubeconfig = Some(scene.kubeconfig().into());
    Session::new(RUNTIME.block_on(Cluster::connect(&connection)).unwrap()).timeout(Duration::from_secs(60))
}

/// For a call that may either fail at once or wait for its deadline.
fn hasty_session(scene: &Scene) -> Session {
    session(scene).timeout(Duration::from_secs(8))
}

fn typed(object: Value) -> Object {
    Object::try_from(object).unwrap()
}

#[test]
fn a_namespace_is_not_deleted_around_a_kept_claim() {
    let scene = Scene::new("kept-claim");
    let data = claim("data", "1Gi").annotated("towline/keep", "true");
    scene.create(&data.to_string());
    let ids = [typed(object("v1", "Namespace", &scene.namespace)).id(), typed(data).id()];
    let kept = RUNTIME.block_on(session(&scene).objects(&scene.namespace).delete(&ids, &Consent::All)).unwrap();

    for target in ["PersistentVolumeClaim/data", "Namespace/$NS"] {
        let stays = scene.find(target).is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null());
        assert!(stays, "{target} was deleted, and these were reported as kept: {kept:?}");
    }
    assert_eq!(kept.len(), 2, "{kept:?}");
}

#[test]
fn an_install_fails_on_a_deployment_that_somebody_paused() {
    let scene = Scene::new("paused");
    let install = |session: Session, image| {
        RUNTIME.block_on(session.objects(&scene.namespace).install(&[typed(server("web", image))]))
    };
    install(session(&scene), "web:1").unwrap();
    scene.edit("Deployment/web", "kubectl-rollout", json!({"spec": {"paused": true}}));

    let error = install(hasty_session(&scene), "web:2").expect_err("the new version does not run");
    assert!(error.to_string().contains("Deployment/web"), "{error}");
    assert_eq!(pod_image(&pod(&scene, "app=web")), "web:1");
}

#[test]
fn a_wait_for_health_fails_while_an_object_is_missing() {
    let scene = Scene::new("missing");
    apply(&scene, &[&server("web", "web:1"), &config("flags", json!({}))], &[]).succeeds();
    scene.delete("ConfigMap/flags");

    let header = Header::new("test", &scene.namespace);
    let result = RUNTIME.block_on(hasty_session(&scene).wait_until_healthy(&header, &[], true));
    let error = result.map(|status| status.healthy).expect_err("an object is missing");
    assert!(error.to_string().contains("ConfigMap/flags"), "{error}");
}
