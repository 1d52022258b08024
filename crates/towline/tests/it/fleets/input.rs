//! Bad fleets, `--skip-needs` and `--rename-environment`.

use super::*;

#[test]
fn a_bad_fleet_is_refused_with_its_place() {
    let app = Scene::without_namespace("bad-fleet");
    for (fleet, message) in [
        ("world: {waves: [eu, 'asia-*']}", "no environment is named `asia-*`"),
        ("world: {waves: ['*', eu]}", "`eu` is in this fleet already"),
        ("world: {waves: ['*', 'e*']}", "no environment of its own"),
        ("world: {waves: [eu], parallel: 0}", "no environment would ever be delivered"),
        ("world: {tolerate: 1}", "waves"),
        ("world: {waves: [eu], tolerate: some}", "not a whole number"),
        ("eu: {waves: [us]}", "names both a fleet and an environment"),
    ] {
        app.write(
            "towline.yaml",
            &format!("app: test\nconfigs: {{a: {{}}}}\nenvironments: {{eu: {{}}, us: {{}}}}\nfleets: {{{fleet}}}"),
        );
        app.towline(&["plan", "-e", "world"]).exits(2).says(message).says("towline.yaml:4:");
    }
}

#[test]
fn a_target_goes_alone_if_what_it_needs_is_healthy() {
    let app = Scene::new("alone");
    let workloads =
        "workloads: {db: {image: 'db:${tag}', replicas: 1}, web: {image: 'web:${tag}', replicas: 1, needs: [db]}}";
    app.write("towline.yaml", &format!("app: test\ninputs: {{tag: '1'}}\n{workloads}"));
    let alone = |tag| app.towline(&["apply", "-y", "web", "--skip-needs", "--set", tag]);
    alone("tag=1").exits(1).says("the targets need Deployment/db, and it has never been delivered");
    app.towline(&["apply", "-y", "--skip-needs"]).exits(2).says("goes with targets");
    app.towline(&["apply", "-y"]).succeeds();
    alone("tag=2").succeeds();
    assert_eq!(Vec::from_iter(app.list("Deployment", "").iter().map(image)), ["db:1", "web:2"]);

    let pod = app.names("Pod").remove(0);
    app.edit(&format!("Pod/{pod}"), "test", json!({"metadata": {"annotations": {"sandbox.towline/probe": "fail"}}}));
    app.wait_until("it is not ready", || app.get("Deployment/db")["status"]["readyReplicas"].is_null());
    alone("tag=3").exits(1).says("Deployment/db, and it is not healthy");
    app.scale("Deployment/db", "kubectl", 0);
    alone("tag=3").exits(1).says("Deployment/db, and it has been scaled to 0");
    assert_eq!(image(&app.get("Deployment/web")), "web:2");
}

#[test]
fn an_environment_is_renamed_and_keeps_its_name_through_a_rollback() {
    let app = Scene::new("renamed");
    let describe = |name: &str| {
        app.write("towline.yaml", &format!("{{app: test, configs: {{a: {{}}}}, environments: {{{name}: {{}}}}}}"))
    };
    describe("prod");
    app.towline(&["apply", "-y", "-e", "prod"]).succeeds();
    describe("production");
    app.towline(&["apply", "-y", "-e", "production"]).exits(2).says("--rename-environment").never_says("delete");
    let renamed = app.towline(&["apply", "-y", "-e", "production", "--rename-environment"]).succeeds();
    renamed.says("environment `prod` gets the name `production`");
    app.towline(&["rollback", "-y", "-e", "production"]).succeeds();
    app.towline(&["plan", "--check", "-e", "production"]).succeeds();
}
