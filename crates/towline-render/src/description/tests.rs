use serde_json::json;

use crate::testing::*;
use crate::{App, Bundle, Error, Facts, InputOrigin, Load};

const WEB: &str = "Deployment/web";

fn with_inputs(text: &str, set: &[(&str, &str)]) -> Result<Bundle, Error> {
    describe_with(
        text,
        |load| load.set = set.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        &Facts::default(),
    )
}

#[test]
fn all_errors_come_at_once_with_place_excerpt_and_suggestion() {
    let text = "workloads:\n  web:\n    image: w\n    replica: 2\n  api:\n    image: a\n    needs: [wbe]\n    ports: [0]\n\
                environments:\n  unused: {conflicts: stpo}\ntemplates:\n  unused: {token: yes}\n";
    let error = describe(text).unwrap_err();
    let lines: Vec<_> = error.diagnostics.iter().map(|error| error.place.as_ref().unwrap().line).collect();
    assert_eq!(lines, [4, 7, 8, 10, 12], "{error}");
    assert_eq!(error.diagnostics[0].excerpt.as_deref(), Some("    replica: 2"));
    assert_mentions(
        error,
        &[
            "towline.yaml:4:5: unknown key `replica`",
            "did you mean `replicas`",
            "did you mean `web`",
            "did you mean `stop`",
        ],
    );
}

#[test]
fn includes_environments_and_templates_merge_by_one_rule() {
    let root = "
include: [teams/*.yaml]
templates:
  base: {image: base, args: [a], labels: {t: '1'}, env: {A: {secret: s, optional: true}, B: b}, probe: {port: 1}}
  more: {extends: base, args+: [b]}
workloads: {web: {extends: [base, more], replicas: 3}}
pullSecrets: [one]
environments:
  dev: {default: true, workloads: {web: {probe: null, args+: [d], env: {A: {config: c}}}}}
  preview: {extends: dev, workloads: {web: {labels: {e: '1'}}}}";
    let team = "workloads: {web: {replicas: 9, args+: [c], files: {/f: {from: f.txt}}}}\npullSecrets+: [two]";
    let project = Project::new(&[("towline.yaml", root), ("teams/a.yaml", team), ("teams/f.txt", "${raw}")]);
    let bundle = App::load(&Load { environment: Some("preview".into()), ..project.load() })
        .unwrap()
        .render(&Facts::default())
        .unwrap();
    assert_fields(
        &bundle,
        WEB,
        &[
            ("spec.replicas", "3"),
            ("main.args", "[a, b, c, d]"),
            ("main.readinessProbe", "null"),
            ("main.env", "[{name: A, valueFrom: {configMapKeyRef: {name: c, key: A}}}, {name: B, value: b}]"),
            ("metadata.labels", "{app.kubernetes.io/name: web, t: '1', e: '1'}"),
            ("pod.imagePullSecrets", "[{name: one}, {name: two}]"),
        ],
    );
    assert_fields(&bundle, "ConfigMap/web-files", &[("data.f", "'${raw}'")]);
}

#[test]
fn circles_are_errors() {
    assert_refused("templates: {a: {extends: b}, b: {extends: a}}", &["circle"]);
    assert_refused("environments: {a: {extends: a}}", &["circle"]);
    assert_refused("inputs: {a: '${b}', b: '${a}'}", &["circle"]);
    assert_refused("workloads: {w: {image: '${workloads.w.image}'}}", &["circle"]);
    assert_refused("include: towline.yaml", &["includes itself"]);
    assert_refused("include: teams/*.yaml", &["no file matches"]);
    assert_refused("configs: {c: {}}\nstacks: {a: [b], b: [a]}", &["contains itself"]);
}

#[test]
fn inputs_are_text_unless_typed_and_cannot_change_the_structure() {
    let text = "inputs: {tag: , count: {type: integer, default: 1}, args: {type: list, default: []}, note: x}
workloads: {web: {image: 'w:${tag}', args: '${args}', env: {N: '${note}'}, patch: {spec: {minReadySeconds: '${count}'}}}}";
    let bundle =
        with_inputs(text, &[("tag", "1.10"), ("count", "7"), ("args", "[a, b]"), ("note", "${tag}\nx: {y: 1}")])
            .unwrap();
    assert_fields(&bundle, WEB, &[("main.image", "'w:1.10'"), ("spec.minReadySeconds", "7"), ("main.args", "[a, b]")]);
    assert_eq!(field(&bundle, WEB, "spec.template.spec.containers[0].env[0].value"), "${tag}\nx: {y: 1}");
    assert_mentions(with_inputs(text, &[]).unwrap_err(), &["the input `tag` has no value", "--set tag=VALUE"]);
    let error = with_inputs(text, &[("tga", "1"), ("count", "many")]).unwrap_err();
    assert_mentions(error, &["`tga` is not a declared input", "tag, count, args, note", "must be a whole number"]);
    assert_mentions(
        with_inputs("inputs: {a: {choices: [x, z]}}", &[("a", "q")]).unwrap_err(),
        &["the choices are: x, z"],
    );
}

#[test]
fn an_input_takes_the_nearest_value_and_says_which() {
    let text = "inputs: {a: d, b: d, c: d, r: {remember: true}, e: d}
environments: {x: {default: true, inputs: {a: e, b: e, c: e}}}
configs: {c: {values: {all: '${a}${b}${c}${r}${e}'}}}";
    let project = Project::new(&[("towline.yaml", text), ("in.env", "a=f\nb=f")]);
    let file = project.0.path().join("in.env");
    let app =
        App::load(&Load { set: vec![("a".into(), "s".into())], input_files: vec![file.clone()], ..project.load() })
            .unwrap();
    let facts =
        Facts { remembered: [("r".into(), json!("r")), ("e".into(), json!("stale"))].into(), ..Facts::default() };
    let bundle = app.render(&facts).unwrap();
    assert_fields(&bundle, "ConfigMap/c", &[("data.all", "sferd")]);
    let origins = ["a", "b", "c", "r", "e"].map(|name| bundle.inputs[name].origin.clone());
    let file = InputOrigin::File(file.display().to_string());
    assert_eq!(
        origins,
        [InputOrigin::Flag, file, InputOrigin::Environment("x".into()), InputOrigin::Remembered, InputOrigin::Default]
    );
    assert_mentions(app.render(&Facts::default()).unwrap_err(), &["`r` has no value", "no earlier revision"]);
}

#[test]
fn references_reach_names_and_addresses_and_can_be_escaped() {
    let bundle = describe(
        "workloads: {db: {image: d, ports: {sql: {port: 5432, target: 1}}}}
configs:
  c:
    values:
      a: ${app} ${namespace} ${self.name} ${workloads.db.host} ${workloads.db.address} ${workloads.db.image}
      b: $${app} $HOME
      c: !literal ${app}",
    );
    assert_fields(
        &bundle.unwrap(),
        "ConfigMap/c",
        &[("data", "{a: 'shop home c db db:5432 d', b: '${app} $HOME', c: '${app}'}")],
    );
    assert_refused("inputs: {tag: x}\nenv: {A: '${tga}', B: '${oops'}", &["did you mean `tag`", "never closed"]);
}

#[test]
fn an_address_names_the_port_that_answers() {
    let address = |entries: &str, section: &str| {
        let text = format!("{entries}\nconfigs: {{c: {{values: {{a: '${{{section}.x.address}}'}}}}}}");
        describe(&text).map(|bundle| field(&bundle, "ConfigMap/c", "data.a"))
    };
    let component = "components: {x: {port: 8001, service: {ports: {http: {port: 80, target: 8001}}}}}";
    assert_eq!(address(component, "components").unwrap(), "x:80");
    assert_eq!(address("components: {x: {port: {port: 80, target: 1}}}", "components").unwrap(), "x:80");
    let workload = |keys| address(&format!("workloads: {{x: {{image: x, {keys}}}}}"), "workloads");
    for (keys, expected) in [
        ("kind: StatefulSet, ports: [{port: 80, target: 5432}]", "x:5432"),
        ("kind: StatefulSet, ports: [5432], service: {ports: [80]}", "x:5432"),
        ("kind: StatefulSet, ports: [{port: 80, target: 5432}], service: {headless: false}", "x:80"),
        ("ports: [{port: 80, target: 5432}], service: {headless: true}", "x:5432"),
        ("sidecars: {s: {image: s, ports: [81]}}", "x:81"),
        ("ports: [53/udp], env: {ME: '${workloads.x.address}'}", "x:53"),
    ] {
        assert_eq!(workload(keys).unwrap(), expected, "{keys}");
    }
    for keys in ["ports: [80], service: false", "ports: [80], service: {enabled: false}", "kind: StatefulSet"] {
        assert_mentions(workload(keys).unwrap_err(), &["`x` has no Service with a port"]);
    }
}

#[test]
fn no_error_shows_a_part_of_a_secret() {
    let route = "gateway: {class: g}\nroutes: {r: {rules: [{to: {endpoints: ['${key}', '192.0.2.1:1']}}]}}";
    let (peer, ports) = ("network: {to: [{endpoint: '${key}'}]}", "network: {to: [{name: anywhere, ports: '${key}'}]}");
    let workload = "workloads: {w: {image: w, ports: ['${key}'], tolerations: ['${key}']}}";
    let others = ["cluster: {apiServer: ['${key}']}\nnetwork: {to: [apiServer]}", "delivery: [{ready: '${key}'}]"];
    for text in [route, peer, ports, workload].into_iter().chain(others) {
        for value in ["postgres://me:hush@db:5432/app", "me:hush", "hush:1", "hush_:1", "1-hush/udp", "hush..a=b:"] {
            let Err(error) = with_inputs(&format!("inputs: {{key: {{secret: true}}}}\n{text}"), &[("key", value)])
            else {
                panic!("{value} was accepted in {text}")
            };
            assert!(!format!("{error:?}").contains("hush"), "{error:?}");
        }
    }
}

#[test]
fn a_short_secret_counts_only_whole_or_where_it_was_put() {
    let text = "inputs: {key: {secret: true}, host: dev.example.com}\nworkloads: {w: {image: w, env: {HOST: '${host}', URL: 'me:${key}@db'}}}";
    let project = Project::new(&[("towline.yaml", text)]);
    let app = App::load(&Load { set: vec![("key".into(), "dev".into())], ..project.load() }).unwrap();
    assert!(!app.render(&Facts::default()).unwrap().inputs["host"].secret);
    let variables = app.variables(&[], &Facts::default()).unwrap();
    assert_eq!(variables.iter().map(|variable| variable.secret).collect::<Vec<_>>(), [false, true]);

    let text = "inputs: {key: {secret: true}}\nworkloads: {w: {image: w, replicas: '${key}', extends: x}}";
    assert_mentions(
        with_inputs(text, &[("key", "none")]).unwrap_err(),
        &["`***` is not a whole number", "none is declared"],
    );
}

#[test]
fn references_cannot_expand_without_bound() {
    let mut text = format!("inputs:\n  a0: {}\n", "x".repeat(10_000));
    for level in 1..12 {
        text += &format!("  a{level}: {}\n", format!("${{a{}}}", level - 1).repeat(10));
    }
    assert_refused(&text, &["grows past the limit of 4000000 values"]);
}

#[test]
fn no_error_shows_a_secret() {
    let text = "inputs: {key: {secret: true}}\nsecrets: {s: {values: {a: hush}, tpye: x}}\nworkloads: {w: {image: w, replicas: '${key}'}}";
    let error = with_inputs(text, &[("key", "hush\n")]).unwrap_err();
    assert_eq!(error.diagnostics.len(), 2);
    assert!(!format!("{error:?}").contains("hush"), "{error:?}");
    let bundle =
        with_inputs("inputs: {key: {secret: true}, url: 'x:${key}'}\nconfigs: {c: {}}", &[("key", "hush")]).unwrap();
    assert!(bundle.secrets.expose().contains("hush") && bundle.inputs["url"].secret);
}

#[test]
fn a_disabled_entry_goes_with_the_needs_on_it() {
    let text = "inputs: {cache: 'false'}\nworkloads: {web: {image: w, needs: [cache]}, cache: {image: c, enabled: '${cache}'}}\nstacks: {all: [web, cache]}";
    let (off, on) = (describe(text).unwrap(), with_inputs(text, &[("cache", "true")]).unwrap());
    assert_eq!((ids(&off), &off.stacks["all"].members), (vec![WEB.to_owned()], &vec!["web".to_owned()]));
    assert!(entry(&off, WEB).needs.is_empty());
    assert_eq!(entry(&on, WEB).needs, ["cache"]);
}

#[test]
fn the_header_needs_an_environment_and_only_the_inputs_that_it_uses() {
    let text = "app: a\ninputs: {pr: , tag: }\nenvironments: {preview: {namespace: '${app}-${pr}', cluster: {context: c, id: i}}}";
    let project = Project::new(&[("towline.yaml", text)]);
    let mut load = Load { app: None, ..project.load() };
    assert_mentions(load.header().unwrap_err(), &["none is chosen", "preview"]);
    load.environment = Some("preview".into());
    assert_mentions(load.header().unwrap_err(), &["`pr` has no value"]);
    load.set.push(("pr".into(), "7".into()));
    let header = load.header().unwrap();
    assert_eq!([header.namespace, header.context, header.cluster_id].map(Option::unwrap), ["a-7", "c", "i"]);
    load.environment = Some("prewiev".into());
    assert_mentions(load.header().unwrap_err(), &["did you mean `preview`"]);
}
