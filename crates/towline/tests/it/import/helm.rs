use serde_json::json;

use super::*;
use crate::manifests::*;

#[test]
fn a_release_is_imported_with_its_chart_named_or_copied() {
    let app = Scene::new("import-helm");
    let web = deployment("web", "web:{{ .Values.tag }}").container("args", json!(["{{ .Values.greeting }}"]));
    let db = secret("db", json!({"url": "db?key={{ .Values.login }}", "salt": "{{ randAlpha 16 }}"}));
    let hook = config("note", json!({})).annotated("helm.sh/hook", "pre-upgrade");
    app.write("demo/Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n");
    app.write("demo/templates/objects.yaml", &yaml(&[&web, &db, &hook]));
    app.write("values.yaml", &format!("{{tag: '1.10', greeting: 'hi ${{USER}}', login: {PASSWORD}}}"));
    app.helm(&["install", "shop", "./demo", "-f", "values.yaml"]).succeeds();
    let state = || (app.get("Deployment/web")["spec"].take(), app.get("Secret/db")["data"].take());
    let before = state();

    let import = |flags: &[&str]| app.towline(&[&["import", "helm", "shop", "-n", "$NS"], flags].concat());
    import(&["--out", "copied"]).succeeds().says("does not say where chart demo 1.0.0 came from");
    import(&["--out", "named", "--chart", "demo"]).succeeds().says("apply --adopt --no-hooks").never_says(PASSWORD);
    let public = seen_by_git(&app, "named");
    assert!(public.contains("../demo") && !public.contains(PASSWORD), "{public}");
    app.towline(&["apply", "-f", "named", "-y", "--adopt", "--no-hooks", "--no-wait"]).succeeds().never_says(PASSWORD);
    assert_eq!((state(), app.find("ConfigMap/note")), (before, None));
}
