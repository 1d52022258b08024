use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

/// The first YAML block of the manual's page, less the rules that the page calls optional.
fn documented_role() -> String {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/permissions.md")).unwrap();
    page.split("```yaml\n").nth(1).unwrap().split("  # Optional").next().unwrap().into()
}

#[test]
fn the_whole_cycle_works_with_the_documented_role_and_without_logs_or_events() {
    let app = Scene::new("role");
    app.create(&documented_role());
    app.kubectl(&["create", "rolebinding", "ci", "--role", "towline", "--user", "ci"]).succeeds();
    let ci = |arguments: &[&str]| app.on_app(&[arguments, &["--as", "ci"]].concat());
    let apply = |web: serde_json::Value| {
        app.write(
            "app.yaml",
            &yaml(&[
                &web,
                &service("web"),
                &config("flags", json!({})),
                &claim("data", "1Gi"),
                &job("migrate", "a:1"),
                &stateful_set("db", "db:1"),
                &autoscaler("web"),
            ]),
        );
        ci(&["apply", "-y", "-f", "app.yaml", "--rollback-on-failure"])
    };
    apply(deployment("web", "web:1")).succeeds();
    let crashing = deployment("web", "web:2").pods("crash", "3").pods("log", "cannot be read");
    apply(crashing).exits(1).says("exit code 3").never_says("│").says("Rolled back to revision 1");
    for command in [
        &["plan", "-f", "app.yaml"][..],
        &["status", "--wait"],
        &["history"],
        &["list"],
        &["hold", "why"],
        &["hold", "--release"],
        &["unlock"],
    ] {
        ci(command).succeeds();
    }
    ci(&["delete", "-y", "--allow-data-loss"]).succeeds();
    assert_eq!([app.names("Secret"), app.names("Pod")].concat(), [""; 0]);
}
