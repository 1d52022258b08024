use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::*;
use crate::{App, Bundle, Facts};

const WEB: &str = "Deployment/web";

fn pipelines() -> impl Strategy<Value = Pipeline> {
    let step = "[a-z]".prop_map(|letter| {
        let label = letter.clone();
        Pipeline::update("trace", move |old| json!(old.as_str().unwrap_or_default().to_owned() + &letter))
            .unwrap()
            .labelled(&label)
    });
    step.prop_recursive(3, 12, 3, |inner| {
        (prop::collection::vec(inner, 0..3), any::<bool>()).prop_map(|(members, named)| {
            if named { Pipeline::of(members).labelled("group") } else { Pipeline::of(members) }
        })
    })
}

fn members(pipeline: &Pipeline) -> String {
    format!("{:?}", pipeline.members())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn sums_obey_their_laws(a in pipelines(), b in pipelines(), c in pipelines()) {
        let (empty, start) = (Pipeline::default(), json!({}));
        prop_assert_eq!(members(&(&empty + &a)), members(&a));
        prop_assert_eq!(members(&(&a + &empty)), members(&a));
        prop_assert_eq!(members(&(&(&a + &b) + &c)), members(&(&a + &(&b + &c))));
        prop_assert_eq!((&a + &b).run(&start), b.run(&a.run(&start).unwrap()));
        let nested = Pipeline::of([a.clone(), b]);
        prop_assert_eq!((nested.members().len(), nested.members()[0].label()), (2, a.label()));
    }
}

fn text(steps: &str) -> String {
    format!(
        "workloads: {{web: {{image: w, args: [a], env: {{A: 1, B: 2}}, ports: [80], sidecars: {{side: {{image: s}}}}, transforms: [{{steps: [{steps}]}}]}}}}"
    )
}

fn after(steps: &str) -> Bundle {
    describe(&text(steps)).unwrap()
}

#[test]
fn paths_set_append_and_remove() {
    let containers = "spec.template.spec.containers";
    let bundle = after(&format!(
        "{{set: {{path: '{containers}[*].tty', value: true}}}}, {{append: {{path: '{containers}[web].args', value: b}}}},
         {{remove: '{containers}[0].env[A]'}}, {{merge: {{spec: {{paused: true}}}}}}, {{jsonPatch: [{{op: replace, path: /spec/replicas, value: 7}}]}}"
    ));
    assert_fields(
        &bundle,
        WEB,
        &[
            ("main.tty", "true"),
            ("main.args", "[a, b]"),
            ("main.env", "[{name: B, value: '2'}]"),
            ("spec.paused", "true"),
            ("spec.replicas", "7"),
        ],
    );
    assert_refused(
        &text("{append: {path: spec.nothing, value: 1}}"),
        &["Deployment/web: append spec.nothing: there is no list"],
    );
    assert_refused(
        &text(&format!("{{set: {{path: '{containers}[x].tty', value: 1}}}}")),
        &["there is no `spec.template.spec.containers.x`"],
    );
}

#[test]
fn steps_for_pods_do_what_they_say() {
    let bundle = after(
        "{setEnv: {env: {C: {field: x}, A: 3}}}, {setAllEnv: {D: 4}}, {setResources: {cpu: 1}}, {withResources: {memory: [1Mi, null]}},
         {setLabel: {k: v}}, {appendVolume: {name: v, emptyDir: {}}}, {appendVolumeMount: {container: side, name: v, mountPath: /v}},
         {setNodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}, {}]}}}, {appendNodeAffinity: {key: k, operator: Exists}}",
    );
    assert_fields(
        &bundle,
        WEB,
        &[
            (
                "main.env",
                "[{name: A, value: '3'}, {name: B, value: '2'}, {name: C, valueFrom: {fieldRef: {fieldPath: x}}}, {name: D, value: '4'}]",
            ),
            ("main.resources", "{requests: {cpu: '1', memory: 1Mi}, limits: {cpu: '1'}}"),
            ("metadata.labels.k", "v"),
            ("pod.volumes", "[{name: v, emptyDir: {}}]"),
            (
                "pod.initContainers[side]",
                "{name: side, image: s, restartPolicy: Always, env: [{name: D, value: '4'}], volumeMounts: [{name: v, mountPath: /v}]}",
            ),
            (
                "pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[1].matchExpressions[0].key",
                "k",
            ),
        ],
    );
    assert_fields(&bundle, "Service/web", &[("metadata.labels.k", "null")]);
    assert_fields(&after("{withoutContainer: side}"), WEB, &[("pod.initContainers[side]", "null")]);
    assert_refused(&text("{setResources: {container: sid, cpu: 1}}"), &["did you mean `side`"]);
    assert_refused(&text("pruneEmty"), &["did you mean `pruneEmpty`"]);
}

#[test]
fn seeds_fill_only_the_creation_payload_and_only_what_is_missing() {
    let manifest = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {}, annotations: {a: ''}},
        spec: {strategy: {}, template: {spec: {volumes: [{name: v, emptyDir: {}}], containers: [{name: a, args: []}, {name: b, image: own}]}}}}";
    let description = "manifests: m.yaml
transforms:
- {when: create, steps: [{seedReplicas: 2}, {seedImage: {a: first, b: first}}, {seedResources: {cpu: 1}}]}
- {steps: {pruneEmpty: [spec.strategy]}}";
    let bundle = Project::new(&[("towline.yaml", description), ("m.yaml", manifest)]).render().unwrap();
    let spec = "{strategy: {}, template: {spec: {volumes: [{name: v, emptyDir: {}}], containers: [{name: a}, {name: b, image: own}]}}}";
    assert_fields(&bundle, WEB, &[("spec", spec), ("metadata", "{name: web, annotations: {a: ''}}")]);
    let created = &entry(&bundle, WEB).creation.as_ref().unwrap().json()["spec"];
    let containers =
        "[{name: a, image: first, resources: {requests: {cpu: '1'}, limits: {cpu: '1'}}}, {name: b, image: own}]";
    assert_eq!((&created["replicas"], &created["template"]["spec"]["containers"]), (&json!(2), &yaml(containers)));
}

#[test]
fn transforms_run_from_workload_to_stack_to_app() {
    let add = |word| format!("{{append: {{path: 'spec.template.spec.containers[0].args', value: {word}}}}}");
    let bundle = describe(&format!(
        "{}\npipelines: {{last: [{}]}}\nstacks: {{inner: [web], outer: {{members: [inner], transforms: [{{match: {{kind: Deployment}}, steps: [{}]}}]}}}}
transforms:\n- {{match: {{kind: Deployment, name: 'w*', namespace: home}}, steps: last}}",
        text(&add("own")),
        add("app"),
        add("stack"),
    ))
    .unwrap();
    assert_fields(&bundle, WEB, &[("main.args", "[a, own, stack, app]")]);
    assert_refused("pipelines: {a: [a]}\nconfigs: {c: {}}", &["circle"]);
}

#[test]
fn a_program_can_add_steps_of_its_own() {
    let pause = Pipeline::update("spec.paused", |_| Value::Bool(true)).unwrap();
    let scale = Pipeline::update("spec.replicas", |_| json!(5)).unwrap().when(|object| object["kind"] == "Deployment");
    let app = App::load_with_steps(
        &Project::new(&[("towline.yaml", &text("pause"))]).load(),
        [("pause".into(), pause)].into(),
    );
    let bundle = app.unwrap().with_transform(None, scale).render(&Facts::default()).unwrap();
    assert_fields(&bundle, WEB, &[("spec.paused", "true"), ("spec.replicas", "5")]);
    assert_fields(&bundle, "Service/web", &[("spec.replicas", "null")]);
}

#[test]
fn a_path_makes_maps_but_no_list_entries() {
    let set = |path| format!("{{set: {{path: 'spec.template.{path}', value: UTC}}}}");
    for path in
        ["spec.initContainers[side].env[TZ].value", "spec.initContainers.side.env.TZ.value", "spec.volumes[v].name"]
    {
        assert_refused(&text(&set(path)), &["there is no `spec.template.spec."]);
    }
    for (path, key) in [
        ("metadata.annotations[a.b/c]", "a.b/c"),
        ("metadata.annotations[\"a\"]", "a"),
        ("metadata.annotations.a", "a"),
        ("metadata.annotations[a]", "a"),
    ] {
        assert_eq!(field(&after(&set(path)), WEB, "spec.template.metadata.annotations"), json!({key: "UTC"}));
    }
    assert_refused(&text("{remove: 'spec.template.spec.initContainers[side].env[TZ]'}"), &["finds nothing"]);
}

#[test]
fn null_removes_a_variable_a_label_or_an_annotation() {
    let bundle = after(
        "{setAllEnv: {C: 3}}, {setEnv: {env: {A: null}}}, {setAllEnv: {C: null}},
         {setLabel: {k: v}}, {setAnnotation: {k: v}}, {setLabel: {k: null}}, {setAnnotation: {k: null}}",
    );
    assert_fields(
        &bundle,
        WEB,
        &[
            ("main.env", "[{name: B, value: '2'}]"),
            ("pod.initContainers[side].env", "null"),
            ("metadata", "{name: web, labels: {app.kubernetes.io/name: web}}"),
        ],
    );
}

#[test]
fn only_the_metadata_of_a_custom_kind_is_pruned() {
    let issuer =
        "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: i, labels: {}}, spec: {selfSigned: {}}}";
    let files = [("towline.yaml", "manifests: m.yaml\ntransforms: [{steps: pruneEmpty}]"), ("m.yaml", issuer)];
    let bundle = Project::new(&files).render().unwrap();
    assert_fields(&bundle, "Issuer/i", &[("spec", "{selfSigned: {}}"), ("metadata", "{name: i}")]);
}

#[test]
fn a_seed_step_with_nothing_to_do_on_a_generated_workload_is_refused() {
    assert_refused(&text("{seedReplicas: 5}"), &["`seedReplicas` does nothing", "`seed: [replicas]`"]);
    assert_refused(&text("{seedImage: other}"), &["`seedImage` does nothing", "`seed: [image]`"]);
    assert_fields(&after("{remove: spec.replicas}, {seedReplicas: 5}"), WEB, &[("spec.replicas", "5")]);
}

const KINDS: &str = "workloads:
  web: {image: w, ports: [80], sidecars: {side: {image: s}}}
  api: {image: a}
  report: {kind: CronJob, image: r, schedule: '@daily'}
  cache: {image: c, enabled: false}
";

#[test]
fn a_path_must_suit_every_kind_that_matches() {
    let both = |kind: &str, step: &str| {
        format!("{KINDS}transforms: [{{match: {{kind: [Deployment, {kind}]}}, steps: [{step}]}}]")
    };
    let every_container = "{set: {path: 'spec.template.spec.containers[*].tty', value: true}}";
    for step in [
        every_container,
        "{set: {path: spec.template.spec.priorityClassName, value: low}}",
        "{append: {path: 'spec.template.spec.containers[*].args', value: a}}",
        "{remove: spec.template.spec.automountServiceAccountToken}",
    ] {
        assert_refused(&both("CronJob", step), &[":6:", "CronJob/report", "at `spec.jobTemplate.spec.template.spec`"]);
    }
    assert_refused(&both("Service", every_container), &["Service/web", "there is no `spec.template.spec`"]);
    let bundle =
        describe(&both("Job", "{set: {path: 'spec.template.spec.initContainers[*].tty', value: true}}")).unwrap();
    assert_fields(&bundle, WEB, &[("pod.initContainers[0].tty", "true")]);
    assert_fields(&bundle, "Deployment/api", &[("pod.initContainers", "null")]);
}

#[test]
fn a_rule_or_step_that_reaches_nothing_is_an_error_unless_it_is_optional() {
    for (section, keys, error) in [
        ("transforms", "match: {name: wbe}, steps: pruneEmpty", "matches no object"),
        ("delivery", "match: {kind: Deploymnet}, keep: true", "matches no object"),
        ("transforms", "match: {kind: Service}, steps: {setAllEnv: {A: a}}", "finds nothing"),
        ("transforms", "steps: {withoutContainer: sied}", "finds nothing"),
        ("transforms", "steps: {remove: spec.replica}", "finds nothing"),
        (
            "transforms",
            "match: {name: api}, steps: {set: {path: 'spec.template.spec.container[*].tty', value: 1}}",
            "finds nothing",
        ),
    ] {
        assert_refused(&format!("{KINDS}{section}: [{{{keys}}}]"), &["towline.yaml:6:", error]);
        let optional = describe(&format!("{KINDS}{section}: [{{{keys}, optional: true}}]")).unwrap();
        assert!(optional.objects().eq(describe(KINDS).unwrap().objects()), "{keys}");
    }
    for more in [
        "transforms: [{match: {name: cache}, steps: {withoutContainer: side}}]",
        "transforms: [{steps: {withoutContainer: side}}]",
        "pipelines: {p: [{setAllEnv: {A: a}}]}\ntransforms: [{match: {kind: Service}, steps: p}, {match: {name: api}, steps: p}]",
    ] {
        assert_eq!(describe(&format!("{KINDS}{more}")).unwrap().warnings, []);
    }
}
