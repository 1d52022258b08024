//! The keys that hold for all of an app.

use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

const APP: &str = "app: test
about: A shop
inputs: {tag: '2'}
namespaces: {$NS-ops: {labels: {team: ops}}}
images: {example.com/web: '${tag}', db: {name: mirror.example.com/db}}
env: {REGION: eu}
mounts: {/tmp: {empty: {}}}
workloads:
  web: {image: example.com/web:1, ports: [80], env: {OWN: x}, replicas: 1}
  db: {image: db:5, storage: {data: {size: 1Gi, path: /tmp}}}
services: {front: {workload: web}}
manifests: k8s
";

#[test]
fn images_mounts_and_namespaces_reach_the_cluster() {
    let app = Scene::new("app-wide");
    app.write("towline.yaml", APP);
    app.write("k8s/job.yaml", &yaml(&[&job("migrate", "example.com/web:0")]));
    app.towline(&["apply", "-y", "--image", "example.com/wbe=3"])
        .exits(2)
        .says("matches no image")
        .says("example.com/web");
    app.towline(&["apply", "-y", "--set", "tag="]).exits(2).says("towline.yaml:5").says("no valid new image");
    app.towline(&["apply", "-y", "--image", "db=6"]).succeeds();
    let [web, db, job] = ["Deployment/web", "Deployment/db", "Job/migrate"].map(|name| app.get(name));
    assert_eq!([&web, &db, &job].map(image), ["example.com/web:2", "mirror.example.com/db:6", "example.com/web:2"]);
    let mounts =
        |workload: &serde_json::Value| workload["spec"]["template"]["spec"]["containers"][0]["volumeMounts"].clone();
    assert_eq!(mounts(&web), json!([{"mountPath": "/tmp", "name": "tmp"}]));
    assert_eq!(mounts(&db), json!([{"mountPath": "/tmp", "name": "data"}]));
    assert_eq!(app.get(&format!("Namespace/{}-ops", app.namespace))["metadata"]["labels"]["team"], "ops");

    let pod = app.names("Pod").into_iter().find(|name| name.starts_with("web-")).unwrap();
    app.towline(&["status", "-v"]).succeeds().says(&pod);
    app.towline(&["logs", "front", "-c", "web"]).succeeds();
    app.towline(&["logs", "front", "-c", "db"]).exits(2).says("web");
    assert_eq!(app.towline(&["env", "--shared"]).succeeds().stdout, "REGION=eu\n");
    app.towline(&["export", "helm", "out"]).succeeds();
    app.helm(&["show", "chart", "out"]).succeeds().says("description: A shop");
    app.helm(&["template", "out", "--set-string", "tag=9"]).succeeds().says("example.com/web:9");
}
