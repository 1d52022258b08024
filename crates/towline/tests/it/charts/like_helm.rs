//! What a chart is told, and what it is allowed, is what `helm install` tells and allows.

use serde_json::json;

use super::*;
use crate::harness::Fault;
use crate::manifests::*;

#[test]
fn set_gives_a_charts_folder_the_values_that_it_gives_helm() {
    let app = Scene::new("set");
    let kinds = "{{ kindOf .Values.tag }} {{ kindOf (index .Values.ports 0) }} {{ .Values.tag }}";
    chart(&app, "demo", &[&config("all", json!({"kinds": kinds, "values": "is {{ toJson .Values | b64enc }}"}))]);
    app.write("values.yaml", r#"{hosts: [a, b], text: "one\u0085two\u2028three\ufeff"}"#);
    let set = ["--set", "tag=1234567", "--set", r"a=1,b.c=True,d\.e=x\,y", "--set", "hosts[1]=c,ports={80,http},f=007"];
    let ours = app.towline(&[&["render", "-o", "json", "-f", "demo", "--inputs", "values.yaml"][..], &set].concat());
    let helms = app.helm(&[&["template", "demo", "./demo", "-f", "values.yaml"][..], &set].concat()).succeeds();
    let data = ours.succeeds().json()[0]["data"].take();
    assert_eq!(data, towline_render::yaml::parse(&helms.stdout, "helm").unwrap()[0]["data"]);
    assert_eq!(data["kinds"], "int64 int64 1234567");
}

#[test]
fn the_revision_goes_on_from_helms_and_rises_with_each_change() {
    let setup = job("setup-{{ .Release.Revision }}", "job");
    let app = demo("revision", &[&setup, &config("c", json!({"tag": "is {{ .Values.tag }}"}))]);
    app.write("demo/charts/part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}");
    app.write(
        "demo/charts/part/templates/c.yaml",
        &yaml(&[&config("part", json!({"at": "is {{ .Release.Revision }}"}))]),
    );
    for _ in 0..2 {
        app.helm(&["upgrade", "--install", "demo", "./demo", "--set-string", "tag=1"]).succeeds();
    }
    let helms = uid(&app.get("Job/setup-2"));
    converge(&app, &["--adopt", "--retire-helm"]);
    assert_eq!((app.names("Job"), uid(&app.get("Job/setup-2"))), (vec!["setup-2".into()], helms));
    converge(&app, &["--set", "tag=2"]);
    assert_eq!(app.names("Job"), ["setup-3"]);
    // An archive is told the same.
    app.helm(&["package", "demo"]).succeeds();
    app.write("towline.yaml", &DEMO.replace("chart: demo", "chart: demo-1.0.0.tgz"));
    converge(&app, &[]);
    assert_eq!((app.names("Job"), &app.get("ConfigMap/part")["data"]["at"]), (vec!["setup-4".into()], &json!("is 4")));
}

#[test]
fn a_takeover_with_other_values_is_a_new_revision_and_one_after_an_uninstall_an_install() {
    let facts = json!({"is": "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"});
    let app = demo("uninstalled", &[&config("c", facts)]);
    app.write("demo/templates/_unused.tpl", "{{/* lookup */}}");
    app.helm(&["install", "demo", "./demo"]).succeeds();
    app.towline(&["plan", "--adopt"]).succeeds().says("2 false true");
    app.helm(&["uninstall", "demo", "--keep-history"]).succeeds();
    converge(&app, &["--adopt"]).never_says("Helm still has");
    assert_eq!(app.get("ConfigMap/c")["data"]["is"], "1 true false");
}

#[test]
fn the_time_is_steady_while_the_chart_and_its_values_are() {
    let seed = job("seed-{{ now | date `20060102-150405` }}", "job").container("args", json!(["at {{ now }}"]));
    let times =
        json!({"unix": "is {{ now | unixEpoch }}", "tpl": "{{ tpl .Values.stamp . }}", "text": "{{ .Values.text }}"});
    let app = demo("time", &[&seed, &config("c", times)]);
    app.write("demo/values.yaml", "{stamp: 'at {{ now }}', text: 'is {{ now }}'}");
    app.write("part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}");
    app.write("part/templates/s.yaml", &yaml(&[&secret("s", json!({"at": "{{ now.Nanosecond }}ns"}))]));
    app.helm(&["package", "part", "--destination", "demo/charts"]).succeeds();
    let state =
        || [app.get("ConfigMap/c")["data"]["tpl"].take(), app.get("Secret/s")["data"].take(), app.names("Job").into()];
    converge(&app, &[]).never_says(".data.text");
    let first = state();
    assert_eq!(app.get("ConfigMap/c")["data"]["text"], "is {{ now }}");
    app.delete(&format!("Job/{}", app.names("Job")[0]));
    app.wait_until("the Job is cleaned up", || app.names("Job").is_empty());
    app.towline(&["plan", "--check"]).succeeds();
    converge(&app, &["--set", "tag=2"]);
    assert!(state().iter().zip(&first).all(|(now, first)| now != first), "{first:?}");
}

#[test]
fn a_password_outside_a_secret_outlasts_a_change_and_what_is_to_roll_pods_does_not() {
    let web = deployment("web", "web:{{ .Values.tag }}")
        .with("spec/replicas", 0)
        .container("env", json!([{"name": "KEY", "value": "{{ randAlpha 20 }}"}]))
        .with("spec/template/metadata/annotations/roll", "{{ randAlpha 20 }}");
    let texts = json!({
        "file": "tag = {{ .Values.tag }} id = {{ uuidv4 }};",
        "url": "db://app:{{ randAlphaNum 16 }}@db-{{ .Values.tag }}",
        "users": "{{ htpasswd `app` .Values.tag }}",
    });
    let app = demo("outside", &[&web, &config("c", texts)]);
    let state = |tag: &str| {
        converge(&app, &["--set", &format!("tag={tag}")]);
        let (pod, data) = (app.get("Deployment/web")["spec"]["template"].take(), app.get("ConfigMap/c")["data"].take());
        let text = |key: &str| data[key].as_str().unwrap().replace(tag, "TAG");
        let kept = (pod["spec"]["containers"][0]["env"].clone(), text("url"), text("file"));
        (kept, pod["metadata"]["annotations"]["roll"].clone(), text("users"))
    };
    let (first, second) = (state("v.1"), state("v.2"));
    assert_eq!(first.0, second.0);
    assert!(first.1 != second.1 && first.2 != second.2);
}

#[test]
fn a_chart_sees_the_suffix_of_the_servers_version() {
    let app = demo("suffix", &[&config("c", json!({"version": "{{ .Capabilities.KubeVersion.Version }}"}))]);
    // As Helm 3.19 and 4.0 do.
    let cutting = "#!/bin/bash\nPATH=${PATH#*:}\nexec helm \"${@/%-gke.100/}\"\n";
    let cutting = app.write("bin/helm", cutting);
    std::fs::set_permissions(&cutting, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let proxy = app.proxy(|seen| if seen.path == "/version" { Fault::Version("v1.34.0-gke.100") } else { Fault::Pass });
    let mut plan = app.command(&["plan", "--kubeconfig", proxy.kubeconfig()]);
    let path = plan.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH")).unwrap();
    let path = format!("{}:{}", cutting.parent().unwrap().display(), path.display());
    app.run(plan.env("PATH", path)).succeeds().says("version: v1.34.0-gke.100");
}

#[test]
fn what_helm_accepts_is_accepted_and_its_notes_are_shown_less_secrets() {
    let db = secret("db", json!({"made": "{{ .Values.made }}", "plain": "{{ .Values.plain }}"}));
    let app = demo("notes", &[&config("{{ .Release.Name }}", json!({"mode": "{{ .Values.mode }}"})), &db]);
    app.write("demo/charts/part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}");
    app.write("demo/charts/part/templates/NOTES.txt", "of a subchart");
    app.write(
        "demo/templates/NOTES.txt",
        "Open {{ .Release.Name }}{{ .Values.none }}.\n---\nkey {{ .Values.key | upper }}\nplain {{ .Values.plain }}\n",
    );
    app.write("values.yaml", "mode: first\nmode: last\nmade: up\nplain: marker-plain\n");
    app.write(
        "towline.yaml",
        "app: test\ninputs: {key: {secret: true, default: marker-key}}\n\
         charts: {demo: {chart: demo, release: shop.v2, valuesFiles: values.yaml, values: {key: '${key}'}}}",
    );
    app.towline(&["plan", "--out", "saved.plan"]).succeeds().says("values.yaml:2:1").says("`mode` appears twice");
    let saved = std::fs::read_to_string(app.dir().join("saved.plan")).unwrap();
    assert!(!saved.to_lowercase().contains("marker"), "{saved}");
    let run = app.towline(&["apply", "-y", "--plan", "saved.plan"]).succeeds().never_says("subchart");
    run.says("Notes of chart demo:\n  Open shop.v2.\n  ---\n  (hidden)\n  plain (hidden)\n");
    assert_eq!(app.get("ConfigMap/shop.v2")["data"]["mode"], "last");
    app.towline(&["apply", "-y"]).succeeds().never_says("Notes");
}

#[test]
fn an_unknown_field_is_refused_with_its_template_and_a_transform_that_works() {
    let web = deployment("web", "web:1").with("spec/replicas", 0).container("colour", json!("red"));
    let app = demo("unknown", &[&web.with("spec/size", 1)]);
    for _ in 0..2 {
        let run = app.towline(&["plan"]);
        let Some((_, hint)) = run.stderr.split_once("`transforms: [") else { break };
        run.says("demo/templates/objects.yaml");
        let described = std::fs::read_to_string(app.dir().join("towline.yaml")).unwrap();
        let heading = if described.contains("transforms") { "" } else { "transforms:\n" };
        app.write("towline.yaml", &format!("{described}{heading}- {}\n", hint.split_once("]`").unwrap().0));
    }
    converge(&app, &[]);
}
