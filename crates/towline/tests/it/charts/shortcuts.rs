//! What spares runs of `helm`, and that it hides no change.

use std::os::unix::fs::PermissionsExt as _;

use serde_json::json;

use super::*;
use crate::manifests::*;

/// Applies, and returns the arguments of each `helm template` that it took.
fn renders_of_apply(app: &Scene) -> Vec<String> {
    let spy = app.write("bin/helm", "#!/bin/sh\nPATH=${PATH#*:}\necho \"$@\" | cut -c1-600 >>runs\nexec helm \"$@\"\n");
    std::fs::set_permissions(&spy, std::fs::Permissions::from_mode(0o755)).unwrap();
    let runs = app.write("runs", "");
    let mut apply = app.command(&["apply", "-y"]);
    let path = apply.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH")).unwrap();
    let path = format!("{}:{}", spy.parent().unwrap().display(), path.display());
    app.run(apply.env("PATH", path)).succeeds();
    app.towline(&["plan", "--check", "--thorough"]).succeeds();
    let runs = std::fs::read_to_string(runs).unwrap();
    runs.lines().filter(|run| run.starts_with("template")).map(Into::into).collect()
}

#[track_caller]
fn both_plans_show(app: &Scene, change: &str) {
    app.towline(&["plan", "--check"]).exits(3).says(change);
    app.towline(&["plan", "--check", "--thorough"]).exits(3).says(change);
}

#[test]
fn a_time_that_is_not_printed_and_a_definition_among_the_templates_cost_no_render() {
    let facts = json!({
        "since": "is {{ if .Values.stamped }}{{ now }}{{ end }}",
        "apps": "is {{ .Capabilities.APIVersions.Has `apps/v1` }}",
    });
    let app = demo("two-renders", &[&config("facts", facts), &widget_definition("$NS", &[])]);
    assert_eq!(renders_of_apply(&app).len(), 2);
    app.kubectl(&["patch", "configmap/facts", "-p", r#"{"data": {"apps": "edited"}}"#]).succeeds();
    both_plans_show(&app, "edited");
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
}

#[test]
fn a_password_is_kept_whether_or_not_the_chart_takes_another_time() {
    // The other time is over a year ago.
    let refusal = format!(
        "{{{{ if lt (now.Unix) {} }}}}{{{{ fail `too early` }}}}{{{{ end }}}}",
        jiff::Timestamp::now().as_second() - 86400
    );
    for clock in ["{{ $_ := now }}", &refusal] {
        let app = demo("other-time", &[&secret("db", json!({"password": "{{ randAlphaNum 16 }}"}))]);
        app.write("demo/templates/clock.yaml", clock);
        converge(&app, &[]);
        let before = app.get("Secret/db")["data"].take();
        converge(&app, &["--set", "tag=2"]).says("keeps its live value");
        assert_eq!(app.get("Secret/db")["data"], before);
    }
}

#[test]
fn prose_gets_helm_no_cluster_and_a_lookup_beside_it_sees_each_change() {
    let prose = config("prose", json!({"help": "a lookup of names", "script": "nslookup $host"}));
    let app = demo("prose", &[&prose]);
    assert!(renders_of_apply(&app).iter().all(|run| !run.contains("--kubeconfig")));

    let word = "{{ dig `data` `word` `none` (lookup `v1` `ConfigMap` .Release.Namespace `theirs`) }}";
    chart(&app, "demo", &[&prose, &config("ours", json!({"word": word}))]);
    assert!(renders_of_apply(&app).iter().all(|run| run.contains("--kubeconfig")));
    app.create(&yaml(&[&config("theirs", json!({"word": "appeared"}))]));
    both_plans_show(&app, "appeared");
    converge(&app, &[]);
    app.kubectl(&["patch", "configmap/theirs", "-p", r#"{"data": {"word": "altered"}}"#]).succeeds();
    both_plans_show(&app, "altered");
}

#[test]
fn helm_gets_the_cluster_only_where_its_own_apis_would_give_another_answer() {
    let has = |api: &str| format!("is {{{{ `{api}` | $.Capabilities.APIVersions.Has }}}}");
    let facts =
        json!({"scale": has("apps/v1/Scale"), "widgets": has("none.test/v1"), "given": "{{ tpl .Values.given . }}"});
    let app = demo("answered", &[&config("facts", facts)]);
    let is_connected = |runs: Vec<String>| runs.iter().any(|run| run.contains("--dry-run=server"));
    app.write("demo/values.yaml", &format!("given: '{}'", has("policy/v1")));
    assert!(!is_connected(renders_of_apply(&app)));
    assert_eq!(
        app.get("ConfigMap/facts")["data"],
        json!({"scale": "is true", "widgets": "is false", "given": "is true"})
    );

    app.write("demo/values.yaml", &format!("given: '{}'", has("policy/v1beta1")));
    assert!(is_connected(renders_of_apply(&app)));
    assert_eq!(app.get("ConfigMap/facts")["data"]["given"], "is false");
    assert_eq!(app.get("ConfigMap/facts")["data"]["scale"], "is true");
}

#[test]
fn a_question_about_apis_that_cannot_be_rewritten_still_gets_the_clusters_answer() {
    let call = "{{ .Capabilities.APIVersions.Has `policy/v1beta1` }}";
    let facts = |text: &str| config("facts", json!({"gone": format!("is {text}")}));
    let usual = config("usual", json!({"apps": "is {{ .Capabilities.APIVersions.Has `apps/v1` }}"}));
    let listed = demo("listed", &[&usual]);
    listed.write("demo/charts/inner/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}");
    let search = facts("{{ toJson .Capabilities | contains `policy/v1beta1` }}");
    listed.write("demo/charts/inner/templates/facts.yaml", &yaml(&[&search]));
    let hidden = demo("hidden", &[&facts("{{ tpl (.Files.Get `files/.env`) . }}")]);
    hidden.write("demo/files/.env", call);
    let alone = demo("alone", &[&search]);
    let keyed = demo("keyed", &[&facts("{{ range $key, $_ := .Values.map }}{{ tpl $key $ }}{{ end }}")]);
    keyed.write("values.yaml", &format!("map: {{'{call}': 1}}"));
    keyed.write("towline.yaml", "app: test\ncharts: {demo: {chart: demo, valuesFiles: values.yaml}}");
    for app in [listed, hidden, alone, keyed] {
        app.towline(&["apply", "-y"]).succeeds();
        assert_eq!(app.get("ConfigMap/facts")["data"]["gone"], "is false");
    }
}
