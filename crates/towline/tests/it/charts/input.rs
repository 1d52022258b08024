use serde_json::json;

use super::*;
use crate::manifests::*;

#[test]
fn a_chart_is_installed_transformed_upgraded_rolled_back_and_deleted() {
    let facts = json!({
        "release": "{{ .Release.Name }} in {{ .Release.Namespace }}",
        "values": "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d | default `removed` }}",
        "version": "{{ .Capabilities.KubeVersion.Version }}",
        "routes": "is {{ .Capabilities.APIVersions.Has `gateway.networking.k8s.io/v1/HTTPRoute` }}",
        "other": "{{ .Values.other }}",
    });
    let app = demo("chart", &[&deployment("web", "web:{{ .Values.tag }}"), &config("facts", facts)]);
    app.create(&yaml(&[&config("other", json!({"word": "theirs"}))]));
    app.write("demo/values.yaml", "{a: default, b: default, c: default, d: default}");
    app.write("values.yaml", "{b: '${file}', c: file}");
    app.write(
        "towline.yaml",
        "app: test\nhealth: {grace: 1s}\ninputs: {tag: {default: '1'}}\nexisting: {other: {object: ConfigMap/other}}\n\
         transforms: [{match: {kind: Deployment}, steps: [{setLabel: {team: blue}}]}]\n\
         charts:\n  demo:\n    chart: demo\n    release: shop\n    valuesFiles: values.yaml\n    \
         values: {tag: '${tag}', c: inline, d: null, other: '${existing.other.data.word}'}",
    );
    converge(&app, &[]).never_says("warning");
    let version = app.kubectl(&["version", "-o", "json"]).json()["serverVersion"]["gitVersion"].take();
    let expected = json!({
        "release": format!("shop in {}", app.namespace),
        "values": "default ${file} inline removed",
        "version": version,
        "routes": "is true",
        "other": "theirs",
    });
    assert_eq!(app.get("ConfigMap/facts")["data"], expected);
    assert_eq!(app.get("Deployment/web")["metadata"]["labels"]["team"], "blue");
    app.towline(&["plan", "--check", "--set", "tag=2"]).exits(3).says("web:2");
    app.towline(&["apply", "-y", "--set", "tag=crash"]).exits(1).says("Deployment/web");
    std::fs::remove_dir_all(app.dir().join("demo")).unwrap();
    app.on_app(&["rollback", "-y"]).succeeds();
    assert_eq!(image(&app.get("Deployment/web")), "web:1");
    app.on_app(&["delete", "-y"]).succeeds();
    assert_eq!((app.names("Deployment"), app.names("ConfigMap")), (vec![], vec!["other".into()]));
}

#[test]
fn a_folder_or_an_archive_needs_no_repository() {
    let app = Scene::new("folder");
    chart(&app, "demo", &[&config("all", json!({"values": "is {{ toJson .Values | b64enc }}"}))]);
    app.write("values.yaml", "{a: {b: file, c: file}}");
    converge(&app, &["-f", "demo", "--inputs", "values.yaml", "--set", "a.b=7", "--set", "on=true"]);
    let expected = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, r#"{"a":{"b":7,"c":"file"},"on":true}"#);
    assert_eq!(app.get("ConfigMap/all")["data"]["values"], format!("is {expected}"));
    app.towline(&["delete", "-y", "-f", "demo"]).succeeds().says("1 deleted");
    app.helm(&["package", "demo"]).succeeds();
    app.write("towline.yaml", "{app: test, charts: {demo: {chart: demo-1.0.0.tgz}}}");
    let offline = app.run(app.command(&["render", "-o", "json"]).env("KUBECONFIG", "nowhere")).succeeds();
    assert_eq!(offline.json()[0]["data"]["values"], "is e30=");
    assert!(!app.dir().join("towline.lock").exists());
}

#[test]
fn a_repeated_key_is_a_warning_and_the_last_wins() {
    let app = demo("repeated", &[]);
    let twice = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  mode: first\n  mode: last\n";
    app.write("demo/templates/twice.yaml", twice);
    converge(&app, &[]).says("the key `mode` appears twice in demo/templates/twice.yaml");
    assert_eq!(app.get("ConfigMap/c")["data"], json!({"mode": "last"}));
}

#[test]
fn definitions_in_crds_are_upgraded_and_outlast_the_chart() {
    let app = demo("crds", &[]);
    let publish = |fields: &[&str], spec| {
        let definition = yaml(&[&widget_definition("$NS", fields)]);
        chart(&app, "demo", &[&widget("$NS", spec)]);

        app.write("demo/charts/part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}");
        app.write("demo/crds/widgets.yaml", &definition);
        app.write("demo/charts/part/crds/widgets.yaml", &definition);
    };
    // It makes `helm` ask the cluster, which does not serve the kind yet.
    app.write("demo/templates/_unused.tpl", "{{/* lookup */}}");
    publish(&["colour"], json!({"colour": "red"}));
    converge(&app, &[]);
    publish(&["colour", "size"], json!({"size": "large"}));
    converge(&app, &[]);
    assert_eq!(app.get("Widget.$NS.test/one")["spec"], json!({"size": "large"}));
    app.on_app(&["delete", "-y"]).succeeds();
    assert!(app.find("CustomResourceDefinition/widgets.$NS.test").is_some());
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
    assert!(app.find("CustomResourceDefinition/widgets.$NS.test").is_none());
}

#[test]
fn a_chart_goes_to_its_own_namespace() {
    let (app, other) = (demo("home", &[&config("c", json!({"in": "{{ .Release.Namespace }}"}))]), Scene::new("away"));
    let describe = |namespace| format!("{{app: test, charts: {{demo: {{chart: demo, namespace: {namespace}}}}}}}");
    let missing = format!("{}-new", app.namespace);
    app.write("towline.yaml", &describe(&missing));
    converge(&app, &[]).says(&format!("Namespace/{missing}"));
    app.towline(&["apply", "-y"]).succeeds().says("Nothing to write");
    app.kubectl(&["get", "configmap/c", "-n", &missing]).succeeds();
    app.write("towline.yaml", &describe(&other.namespace));
    converge(&app, &[]);
    assert_eq!(other.get("ConfigMap/c")["data"]["in"], other.namespace);
    assert_eq!(app.get(&format!("Namespace/{missing}"))["status"]["phase"], "Active");
}

#[test]
fn what_cannot_be_rendered_is_explained_without_secrets_and_writes_nothing() {
    let app = demo("unrendered", &[&config("c", json!({"a": "{{ fail (printf `bad: %v` .Values) }}"}))]);
    app.write("values.yaml", "{password: correct-horse, pin: 483920}");
    let refusal = |keys: &str| {
        app.write("towline.yaml", &format!("app: test\ncharts:\n  demo: {{{keys}}}"));
        app.towline(&["apply", "-y"]).exits(2).says("towline.yaml:3:")
    };
    let run = refusal("chart: demo, valuesFiles: values.yaml");
    run.says("chart `demo` cannot be rendered").says("bad:").never_says("correct-horse").never_says("483920");
    refusal("chart: demo, values: {a: '${nothing}'}").says("nothing").never_says("cannot be");
    refusal("chart: elsewhere").says("neither a chart's folder nor an archive");
    refusal("chart: demo, valuesFiles: absent.yaml").says("absent.yaml");
    refusal("chart: demo, repo: 'http://me:correct-horse@127.0.0.1:1'").never_says("correct-horse");
    chart(&app, "demo", &[]);
    refusal("chart: demo").says("renders no objects");
    app.run(app.command(&["apply", "-y"]).env("PATH", app.home())).exits(2).says("need the `helm` program");
    assert!(app.names("Secret").is_empty());
}

#[test]
fn values_reach_helm_through_no_argument_and_no_file() {
    let app = demo("values", &[&secret("db", json!({"password": "{{ .Values.password }}"}))]);
    app.write("demo/templates/_unused.tpl", "{{/* lookup */}}");
    app.write("values.yaml", "password: correct-horse");
    app.write("towline.yaml", "{app: test, charts: {demo: {chart: demo, valuesFiles: values.yaml}}}");
    // Notes what the real program would be able to see, and then runs it.
    let spy = "#!/bin/sh\nPATH=${PATH#*:}\n{ echo \"$@\"; env; grep -rh horse \"$HOME\"; } >>seen\nexec helm \"$@\"\n";
    let spy = app.write("bin/helm", spy);
    std::fs::set_permissions(&spy, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut apply = app.command(&["apply", "-y"]);
    let path = apply.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH")).unwrap();
    let path = format!("{}:{}", spy.parent().unwrap().display(), path.display());
    app.run(apply.env("PATH", path).env("TMPDIR", app.home())).succeeds().never_says("correct-horse");
    let seen = std::fs::read_to_string(app.dir().join("seen")).unwrap();
    assert!(seen.contains("template") && !seen.contains("correct-horse"), "{seen}");
    assert_eq!(app.get("Secret/db")["data"]["password"], "Y29ycmVjdC1ob3JzZQ==");
}

#[test]
fn no_kubeconfig_stays_when_towline_is_killed_while_helm_runs() {
    let app = demo("helm-orphan", &[&config("flags", json!({}))]);
    app.write("demo/templates/_unused.tpl", "{{/* lookup */}}");
    app.write("towline.yaml", "{app: test, charts: {demo: {chart: demo}}}");
    let killer = "#!/bin/sh\nfor word; do\n\
                  case $word in */kubeconfig) echo \"$word\" >lent; kill -KILL $PPID;; esac\n\
                  done; echo v4.0.0\n";
    let killer = app.write("bin/helm", killer);
    std::fs::set_permissions(&killer, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut running = app.start(app.command(&["plan"]).env("PATH", killer.parent().unwrap()));
    app.wait_until("it is killed", || !running.is_running());
    let kubeconfig = std::fs::read_to_string(app.dir().join("lent")).unwrap();
    app.wait_until("its kubeconfig is gone", || !std::path::Path::new(kubeconfig.trim()).exists());
}

#[test]
fn values_arrive_whatever_their_length() {
    let app = Scene::new("long-values");
    chart(&app, "demo", &[&config("all", json!({"length": "is {{ len .Values.pad }}"}))]);
    app.write("demo/values.yaml", "pad: default");
    let around = json!({"pad": ""}).to_string().len();
    for length in [4095, 4096, 4097, 8191, 8192].map(|whole| whole - around) {
        app.write("values.yaml", &format!("pad: {}", "x".repeat(length)));
        let objects = app.towline(&["render", "-f", "demo", "--inputs", "values.yaml", "-o", "json"]).succeeds().json();
        assert_eq!(objects[0]["data"]["length"], format!("is {length}"));
    }
}
