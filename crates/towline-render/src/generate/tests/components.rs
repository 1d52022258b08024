use crate::testing::*;
use crate::{App, Bundle, Facts};

const APP: &str = "
ingress: {class: nginx, hosts: ['*.example.com']}
env: {LEVEL: info}
components:
  orders: {port: 8001, path: /orders, group: sales, env: {QUEUE: orders}, probe: {path: /up}}
  billing: {port: 8002, path: /orders/billing, group: sales, mounts: {/invoices: {claim: invoices}}, env: {LEVEL: debug}}
  mail: {env: {KEY: {secret: mail}, URL: 'smtp://$(KEY)@mail'}}
secrets: {mail: {values: {KEY: \"it's\"}}}
workloads:
  backend: {image: b, components: [orders, billing], ingress: {default: true}, needs: [db]}
  worker: {image: w, components: [mail], ports: {admin: 9000}, needs: [backend]}
  db: {image: d}
environments:
  split: {default: true}
  moved: {workloads: {backend: {components: [orders]}, worker: {components+: [billing]}}}
  dev: {mono: {image: all}}
";

fn under(environment: &str) -> Bundle {
    describe_with(APP, |load| load.environment = Some(environment.into()), &Facts::default()).unwrap()
}

#[test]
fn a_component_brings_its_settings_and_its_own_service() {
    let bundle = under("split");
    assert_fields(
        &bundle,
        "Deployment/backend",
        &[
            (
                "main.env",
                "[{name: TOWLINE_COMPONENTS, value: orders billing}, {name: LEVEL, value: debug}, {name: QUEUE, value: orders}]",
            ),
            ("main.ports", "[{containerPort: 8001}, {containerPort: 8002}]"),
            ("main.readinessProbe.httpGet", "{path: /up, port: 8001}"),
            ("pod.volumes", "[{name: invoices, persistentVolumeClaim: {claimName: invoices}}]"),
        ],
    );
    let service = "{type: ClusterIP, selector: {component.towline/orders: 'true'}, ports: [{name: port-8001, port: 8001, targetPort: 8001}]}";
    assert_fields(&bundle, "Service/orders", &[("spec", service)]);
    assert!(!ids(&bundle).iter().any(|id| id == "Service/mail" || id == "Service/backend"));
    assert_eq!(bundle.stacks["orders"].members, ["backend"]);
}

#[test]
fn an_ingress_lists_the_longest_path_first_for_every_host() {
    let paths = "[{path: /orders/billing, pathType: Prefix, backend: {service: {name: billing, port: {number: 8002}}}},
                  {path: /orders, pathType: Prefix, backend: {service: {name: orders, port: {number: 8001}}}}]";
    let rules = format!("[{{host: '*.example.com', http: {{paths: {paths}}}}}, {{http: {{paths: {paths}}}}}]");
    assert_fields(&under("split"), "Ingress/backend", &[("spec.rules", &rules), ("spec.ingressClassName", "nginx")]);
}

#[test]
fn moving_a_component_changes_no_selector() {
    let (before, after) = (under("split"), under("moved"));
    for id in ["Deployment/backend", "Deployment/worker", "Service/billing"] {
        assert_eq!(field(&before, id, "spec.selector"), field(&after, id, "spec.selector"));
    }
    assert_fields(
        &after,
        "Deployment/worker",
        &[("spec.template.metadata.labels[component.towline/billing]", "'true'")],
    );
}

#[test]
fn mono_runs_all_components_behind_the_same_services() {
    let (split, mono) = (under("split"), under("dev"));
    let of_kind = |bundle, kind| ids(bundle).into_iter().filter(|id| id.starts_with(kind)).collect::<Vec<_>>();
    assert_eq!(of_kind(&mono, "Deployment"), ["Deployment/db", "Deployment/mono"]);
    assert_eq!(of_kind(&mono, "Service"), of_kind(&split, "Service"));
    assert_eq!(object(&mono, "Ingress/backend")["spec"], object(&split, "Ingress/backend")["spec"]);
    assert_fields(&mono, "Service/worker", &[("spec.selector", "{app.kubernetes.io/name: mono}")]);
    assert_fields(
        &mono,
        "Deployment/mono",
        &[("main.env[0].value", "orders billing mail"), ("main.ports[0]", "{containerPort: 9000}")],
    );
    assert_eq!(entry(&mono, "Deployment/mono").needs, ["db"]);
    assert_eq!(mono.stacks["backend"].members, ["mono"]);
}

#[test]
fn clashes_between_components_name_both() {
    let both = |a: &str, b: &str, own: &str| {
        format!("components: {{a: {a}, b: {b}}}\nworkloads: {{w: {{image: w, components: [a, b], {own}}}}}")
    };
    assert_refused(&both("{port: 80}", "{port: 80}", ""), &["`a` and `b` both claim port 80"]);
    assert_refused(&both("{env: {X: 1}}", "{env: {X: 2}}", ""), &["`a` and `b` give `X` different values"]);
    assert!(describe(&both("{env: {X: 1}}", "{env: {X: 2}}", "env: {X: 3}")).is_ok());
    assert_refused(
        &both("{port: 1, path: /}", "{port: 2, path: /}", "ingress: {hosts: a.b}"),
        &["both claim the path"],
    );
    assert_refused(&both("{}", "{}", "ingress: {hosts: a.b}"), &["nothing to send requests to"]);
    assert_refused(&both("{port: 1, ingress: {}}", "{}", ""), &["no hosts"]);
    let bundle = describe(&both("{port: 1, probe: true}", "{}", "probe: false")).unwrap();
    assert_fields(&bundle, "Deployment/w", &[("main.readinessProbe", "null")]);
}

#[test]
fn variables_are_listed_once_for_the_app_or_for_chosen_parts() {
    let app = App::load(&Project::new(&[("towline.yaml", APP)]).load()).unwrap();
    let variables = |targets: &[&str]| {
        app.variables(&targets.iter().map(|&target| target.into()).collect::<Vec<_>>(), &Facts::default())
    };
    let lines = |targets| variables(targets).unwrap().iter().map(|variable| variable.to_dotenv()).collect::<Vec<_>>();
    assert_eq!(lines(&["Orders"]), ["LEVEL=info", "QUEUE=orders"]);
    assert_eq!(lines(&["db"]), ["LEVEL=info"]);
    assert_eq!(lines(&[])[..3], ["TOWLINE_COMPONENTS='orders billing'", "LEVEL=debug", "QUEUE=orders"]);
    assert_eq!(variables(&["sales"]).unwrap()[0].differs_in, ["billing"]);
    assert_mentions(variables(&["ordres"]).err().unwrap(), &["`ordres`", "did you mean `orders`"]);

    let mut mail = variables(&["mail"]).unwrap();
    assert_eq!(mail[2].to_shell(), "export URL='smtp://it'\\''s@mail'");
    mail.iter_mut().for_each(|variable| variable.conceal());
    let concealed: Vec<_> = mail.iter().map(|variable| variable.to_shell()).collect();
    assert_eq!(
        concealed,
        ["export LEVEL=info", "# KEY comes from key KEY of Secret/mail", "# URL comes from a secret"]
    );
}

#[test]
fn a_null_in_a_component_takes_away_the_variable_of_the_app() {
    let bundle = describe(
        "env: {A: app, B: app}\ncomponents: {a: {env: {A: null, B: null}}, b: {env: {B: own}}}
workloads: {w: {image: w, components: [b, a]}}",
    );
    let env = "[{name: TOWLINE_COMPONENTS, value: b a}, {name: B, value: own}]";
    assert_fields(&bundle.unwrap(), "Deployment/w", &[("main.env", env)]);
}

#[test]
fn mono_must_say_what_becomes_of_each_setting_of_a_workload_that_it_replaces() {
    let text = |mono: &str| {
        format!(
            "components: {{a: {{}}}}
templates: {{base: {{security: {{restricted: true}}, env: {{A: a, B: b}}}}}}
workloads:
  w: {{image: w, extends: base, components: a, replicas: 3, storage: {{data: {{size: 1Gi}}}}, network: {{from: []}},
      transforms: [{{match: {{name: w}}, steps: pruneEmpty}}]}}
mono: {{image: all, {mono}}}"
        )
    };
    assert_refused(
        &text(""),
        &["`mono` replaces `w`, and lacks its `security`, `env`, `storage`, `network`, `transforms`"],
    );
    let others = "storage: null, network: {from: []}, transforms: null";
    assert_refused(
        &text(&format!("security: {{user: 1}}, env: {{A: null}}, {others}")),
        &["its `security.restricted`, `env.B`\n"],
    );
    let bundle = describe(&text(&format!("extends: base, {others}"))).unwrap();
    assert_eq!(ids(&bundle), ["Deployment/mono", "NetworkPolicy/mono"]);
    assert_fields(
        &bundle,
        "Deployment/mono",
        &[("main.env[B].value", "b"), ("pod.securityContext.runAsNonRoot", "true")],
    );
}
