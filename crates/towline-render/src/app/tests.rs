use super::*;
use crate::testing::*;
use crate::{Conflicts, Method, Update};

#[test]
fn the_shop_and_the_starter_render_without_a_warning() {
    let shop = App::load(&example("shop", None)).unwrap().render(&Facts::default()).unwrap();
    assert_fields(
        &shop,
        "Deployment/web",
        &[("main.image", "'example.com/shop/web:1.0'"), ("main.env[API_URL].value", "'http://api:8080'")],
    );
    let project = Project::new(&[("towline.yaml", &starter("my-app", None).unwrap())]);
    let first = App::load(&Load { app: None, ..project.load() }).unwrap().render(&Facts::default()).unwrap();
    assert_eq!(
        (first.header.app.as_str(), ids(&first)),
        ("my-app", vec!["Deployment/web".into(), "Service/web".into()])
    );
    assert_eq!([shop.warnings, first.warnings].concat(), []);
}

#[test]
fn policy_comes_from_the_app_then_stacks_rules_workloads_and_annotations() {
    let bundle = describe(
        "saveConfig: false
conflicts: stop
health: {grace: 1m}
ephemeral: 72h
stacks: {s: {members: [b], saveConfig: true}}
delivery: [{method: replace, update: never}, {match: {name: [a, b]}, method: client}]
configs: {c: {}}
workloads:
  a: {image: a, update: recreate, seed: image}
  b: {image: b, update: recreate, annotations: {towline/update: apply}}",
    )
    .unwrap();
    let policy = |id| {
        let policy = &entry(&bundle, id).policy;
        (policy.method, policy.update, policy.save_config)
    };
    assert_eq!(policy("ConfigMap/c"), (Method::Replace, Update::Never, false));
    assert_eq!(policy("Deployment/a"), (Method::Client, Update::Recreate, false));
    assert_eq!(policy("Deployment/b"), (Method::Client, Update::Apply, true));
    assert_fields(&bundle, "Deployment/a", &[("main.image", "null")]);
    let settings = bundle.settings;
    assert_eq!(
        (settings.conflicts, settings.failure_grace_seconds, settings.ephemeral_seconds),
        (Conflicts::Stop, 60, Some(259_200))
    );
    assert_refused("delivery: [{update: recreat}]", &["did you mean `recreate`"]);
}

#[test]
fn the_time_to_stay_up_is_stored_only_where_it_is_set() {
    let stored = |keys| {
        let settings = describe(&format!("{{configs: {{c: {{}}}}, health: {{{keys}}}}}")).unwrap().settings;
        serde_json::to_value(settings).unwrap().get("steadySeconds").cloned()
    };
    assert_eq!(["steady: 30s", "steady: 0s", ""].map(stored), [Some(30.into()), Some(0.into()), None]);
}

#[test]
fn stacks_and_commands_reach_the_bundle_checked() {
    let text = "workloads: {web: {image: w}}
commands: {warm: {in: web, create: [warm, 'a b'], needs: web}, page: {run: [page]}}
stacks: {all: {members: [web, warm], requires: Secret/s, files: towline.yaml, onFailure: page}}";
    let bundle = describe(text).unwrap();
    assert_eq!((&bundle.commands[0].create[1][..], bundle.commands[0].workload.as_deref()), ("a b", Some("web")));
    assert!(bundle.commands[1].folder.is_some());
    assert_eq!(
        (&bundle.stacks["all"].requires[0][..], bundle.stacks["all"].on_failure.as_deref()),
        ("Secret/s", Some("page"))
    );
    let broken = text
        .replace("in: web", "in: wbe")
        .replace("files: towline", "files: gone")
        .replace("onFailure: page", "onFailure: x");
    assert_refused(&broken, &["no enabled workload `wbe`", "requires the file gone.yaml", "no command `x`"]);
}

#[test]
fn documents_of_a_manifest_can_be_picked_and_dropped() {
    let vendor = ["a", "b", "c"]
        .map(|name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{k: '${{x}}'}}}}"));
    let render = |keys| {
        Project::new(&[
            ("towline.yaml", &format!("manifests: [{{path: v.yaml, {keys}}}]")),
            ("v.yaml", &vendor.join("\n---\n")),
        ])
        .render()
    };
    let bundle = render("name: vendor, namespace: other, pick: {name: [a, b]}, drop: ConfigMap/b").unwrap();
    assert_eq!((ids(&bundle), bundle.entries[0].origin.name.as_deref()), (vec!["ConfigMap/a".into()], Some("vendor")));
    assert_fields(&bundle, "ConfigMap/a", &[("metadata.namespace", "other"), ("data.k", "'${x}'")]);
    assert_mentions(render("drop: ConfigMap/z").unwrap_err(), &["no object in", "ConfigMap/a, ConfigMap/b"]);
}

#[test]
fn explain_says_where_each_value_came_from_and_hides_secrets() {
    let text = "inputs: {tag: '1', key: {secret: true, default: hush}}
templates: {t: {image: 'w:${tag}'}}
workloads: {web: {extends: t, env: {K: 'x${key}'}}}
secrets: {web: {values: {k: quiet}}}";
    let app = App::load(&Project::new(&[("towline.yaml", text)]).load()).unwrap();
    let lines = app.explain("web", &Facts::default()).unwrap();
    let line = |key: &str| lines.iter().find(|line| line.key == key).unwrap();
    let image = line("workloads.web.image");
    assert_eq!(
        (&image.value[..], image.place.as_ref().unwrap().line, &image.notes[0][..]),
        ("\"w:1\"", 2, "input `tag` at its default")
    );
    assert_eq!((&line("workloads.web.replicas").value[..], &line("workloads.web.replicas").place), ("2", &None));
    assert!(!["hush", "quiet"].iter().any(|secret| format!("{lines:?}").contains(secret)), "{lines:?}");
    assert_mentions(app.explain("wbe", &Facts::default()).unwrap_err(), &["did you mean `web`"]);
}

#[test]
fn a_description_is_told_from_manifests_by_its_content_on_standard_input() {
    let from = |text: &str| App::load(&Load { paths: vec!["-".into()], stdin: Some(text.into()), ..Load::default() });
    assert_eq!(from("app: a\nconfigs: {c: {}}").unwrap().header().app, "a");
    assert_mentions(from("{apiVersion: v1, kind: Pod, metadata: {name: p}}").err().unwrap(), &["--app NAME"]);
}

#[test]
fn a_reference_that_stays_pending_fails_the_render() {
    let project = Project::new(&[("towline.yaml", "configs: {a: {}, b: {values: {name: '${app}'}}}")]);
    let mut app = App::load(&project.load()).unwrap();
    Arc::make_mut(&mut app.files).header.app.clear();
    assert_mentions(app.render(&Facts::default()).unwrap_err(), &["towline.yaml:1:37", "this reference has no value"]);
}
