//! The sandbox's own behaviour, checked without the engine.

mod lifecycle;
mod pods;
mod stand_ins;
mod storage_and_addresses;

use crate::harness::Scene;

#[test]
fn a_watch_that_names_no_version_works_on_a_quiet_kind() {
    let app = Scene::new("quiet");
    app.create("{apiVersion: v1, kind: PodTemplate, metadata: {name: quiet}, template: {spec: {containers: [{name: a, image: a}]}}}");
    app.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: later}}");
    let watch = ["get", "--raw", "/api/v1/namespaces/$NS/podtemplates?watch=true"];
    app.start(&mut app.program("kubectl", &watch)).wait_for_output(r#""type":"ADDED""#);
}
