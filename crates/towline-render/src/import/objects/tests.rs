use proptest::prelude::*;
use proptest::sample::subsequence;

use super::*;
use crate::testing::{Project, assert_mentions, describe, seeded};
use crate::{App, Facts, Load};

/// Writes an import out, and renders it as a later command would.
fn rendered(import: &Import) -> Bundle {
    let project = Project::new(&[]);
    for file in import.files() {
        let path = project.0.path().join(&file.name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, file.content).unwrap();
    }
    project.render().unwrap_or_else(|error| panic!("{error}\n{}", import.text()))
}

fn imported(manifests: &str) -> Import {
    let project = Project::new(&[("all.yaml", manifests)]);
    let load = Load { namespace: Some("home".into()), ..project.load() };
    let objects = Objects::of_bundle(&App::load(&load).unwrap().render(&Facts::default()).unwrap()).unwrap();
    let import = objects.describe();
    objects.check(&rendered(&import)).unwrap();
    import
}

fn public_text(import: &Import) -> String {
    let public = import.files().into_iter().filter(|file| !file.is_private);
    let remarks = import.remarks.iter().map(|remark| remark.diagnostic.to_string());
    public.map(|file| String::from_utf8_lossy(&file.content).into_owned()).chain(remarks).collect()
}

fn deployment(name: &str, pod: &str) -> String {
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{selector: {{matchLabels: \
         {{app: {name}}}}}, template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod}}}}}}}}}\n"
    )
}

const KINDS: &[(&str, &[&str])] = &[
    (
        "Deployment",
        &[
            "autoscale: {min: 2, max: 5, cpu: 70}",
            "budget: true",
            "rollout: {surge: 1, strategy: RollingUpdate}",
            "spread: [onePerZone]",
        ],
    ),
    ("Deployment", &["replicas: 0", "rollout: {strategy: Recreate, preStop: [sleep, '3']}", "spread: false"]),
    ("StatefulSet", &["replicas: 3", "rollout: {partition: 1}", "budget: {minAvailable: 50%}"]),
    ("DaemonSet", &["rollout: {unavailable: 10%}", "tolerations: [gpu, 'a=b:NoSchedule', {operator: Exists}]"]),
    ("Job", &["retries: 2", "parallelism: 1", "ttl: 1h", "restart: OnFailure"]),
    ("CronJob, schedule: '0 3 * * *'", &["concurrency: Allow", "suspend: true", "deadline: 90s"]),
    ("Pod", &["restart: Never", "priorityClass: high"]),
];

const TRAFFIC: &[&str] = &[
    "probe: false",
    "ports: [8080, 53/udp]",
    "ports: {http: {port: 80, target: 8080}, admin: {port: 9000, expose: false}}, probe: {path: /up, liveness: true}",
    "ports: {grpc: {port: 9090, named: false}}, probe: {grpc: true, startup: false, delay: 3s}, service: false",
    "ports: {web: 80}, ingress: {hosts: [a.example.com, b.example.com], paths: [/, /api], tls: site, class: nginx}",
    "ports: {web: 80}, service: {headless: false, type: NodePort, ports: {public: {port: 8000, target: 80}}, labels: {tier: edge}}",
];

const COMMON: &[&str] = &[
    "args: [serve, '$${HOME}', 'yes', '1.10', '']",
    "env: {Z: '1', A: '$(Z) $${x}', EMPTY: '', POD: {field: metadata.name}, DB_PASSWORD: hunter22, K: {secret: db, key: k}}",
    "envFrom: [{config: settings, prefix: C_}]",
    "resources: {cpu: [100m, null], memory: 1Gi, extended: {example.com/gpu: 1}}",
    "mounts: {/tmp: {empty: {memory: true}}, /etc/a: {config: settings, mode: '0400'}, /h: {host: /var, readOnly: true}}",
    "files: {/etc/motd: {content: \"hi\\n$${there}\\n\"}, /etc/key: {content: hunter22, secret: true}}",
    "storage: {data: {size: 1Gi, path: /data}}",
    "init: {prepare: {image: 'busybox:1', command: [sh], security: {user: 5}}}",
    "sidecars: {proxy: {image: 'envoy:1', ports: {metrics: 9901}, probe: true}}",
    "security: {restricted: true, user: 1000, readOnlyRoot: true}",
    "labels: {team: shop}, podLabels: {mesh: 'on'}, podAnnotations: {a/b: 'c: d'}",
    "permissions: [{resources: [pods], verbs: [get]}]",
    "network: {from: [namespace]}",
    "container: main, selector: {app: '${self.name}'}",
    "podPatch: {hostAliases: [{ip: 10.0.0.1, hostnames: [x]}], affinity: {}}",
];

const SECTIONS: &[&str] = &[
    "configs: {settings: {values: {a: '', b: \"x\\r\\ny\", c: '$${c}', apiToken: hunter22}, immutable: true}}",
    "secrets: {db: {values: {k: hunter22, sops: x, empty: '', text: \"a\\n$${b}\\n\"}, type: example.com/x}}",
    "claims: {shared: {size: 2Gi, access: ReadWriteMany, class: nfs}}",
    "services: {outside: {externalName: db.example.com}, pods: {selector: {a: b}, ports: [80], headless: true}}",
    "access: {clusterRoles: {see: {rules: [{urls: [/x], verbs: [get]}], bindTo: [{group: g}, {serviceAccount: s}]}}}",
    "routes: {shop: {gateway: {name: gw}, hosts: [x.example.com], rules: [{paths: [/a], to: [{service: s, port: 80}]}]}}",
];

fn some(parts: &'static [&'static str]) -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(parts, 0..=parts.len())
}

fn workload() -> impl Strategy<Value = String> {
    proptest::sample::select(KINDS).prop_flat_map(|(kind, own)| {
        (some(own), proptest::sample::select(TRAFFIC), some(COMMON)).prop_map(move |(own, traffic, common)| {
            format!("kind: {kind}, {}", [own, vec![traffic], common].concat().join(", "))
        })
    })
}

proptest! {
    #![proptest_config(seeded(24))]
    #[test]
    fn a_render_that_is_imported_renders_the_same(workloads in prop::collection::vec(workload(), 1..4), sections in some(SECTIONS)) {
        let entry = |(index, keys)| format!("  w{index}: {{image: 'example.com/w{index}:1', {keys}}}\n");
        let text = format!("workloads:\n{}{}", workloads.iter().enumerate().map(entry).collect::<String>(), sections.join("\n"));
        let objects = |bundle: &Bundle| {
            let plain = bundle.objects().map(|object| without_defaults(object.json(), Some("home")));
            plain.map(|object| (id(&object), object)).collect::<BTreeMap<_, _>>()
        };
        let first = objects(&describe(&text).unwrap());
        let import = Objects::new("shop", Some("home"), first.values().cloned().collect(), Vec::new()).unwrap().describe();
        prop_assert_eq!(objects(&rendered(&import)), first);
        // Manifests alone would pass that too.
        let described = import.description.get("workloads").map(|all| all.entries().count());
        prop_assert_eq!(described, Some(workloads.len()), "{}", public_text(&import));
        prop_assert!(!public_text(&import).contains("hunter22"));
    }
}

#[test]
fn what_towline_does_anyway_is_not_written() {
    let text = "app: shop\nnamespace: home\nworkloads:\n  web: {image: \"web:1\", ports: {http: 8080}, probe: {path: /ready}}\n";
    assert_eq!(Objects::of_bundle(&describe(text).unwrap()).unwrap().describe().text(), text);
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared/data beside the workspace")]
fn online_boutique_comes_to_a_third_of_its_lines() {
    let manifests =
        std::fs::read_to_string(crate::testing::repository().join("../shared/data/online-boutique.yaml")).unwrap();
    let import = imported(&manifests);
    let text = import.text();
    assert_eq!(import.files().len(), 1);
    assert!(text.lines().count() * 100 <= manifests.lines().count() * 35, "{text}");
    assert!(text.lines().all(|line| line.len() <= 120), "{text}");
}

#[test]
fn what_the_keys_refuse_or_lack_becomes_a_patch() {
    let main = "{name: web, image: web, resources: {limits: {memory: 128m}}, env: [{name: A, value: $(B)}, {name: B}]}";
    let pod =
        format!("containers: [{main}, {{name: second, image: two, args: ['${{x}}']}}], volumes: [{{name: unused}}]");
    let import = imported(&deployment("web", &pod));
    assert_eq!(import.files().len(), 1);
    assert_mentions(import.text(), &["podPatch:", "memory: 128m", "name: second", "$${x}", "unused"]);
}

#[test]
fn entries_that_are_wrong_only_together_give_way_and_the_rest_stays() {
    let reader =
        "containers: [{name: a, image: a, env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: gone}}}]}]";
    let config = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {k: v}}\n";
    let import =
        imported(&[&deployment("a", reader), &deployment("b", "containers: [{name: b, image: b}]"), config].concat());
    assert_eq!(import.files()[0].name, "towline-manifests/deployment-a.yaml");
    assert_mentions(import.text(), &["workloads:\n  b:", "c: {values: {k: v}}"]);
}

#[test]
fn no_secret_value_reaches_a_public_file_by_any_way() {
    let secret = |name: &str, more: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}{more}}}, stringData: {{k: hunter22}}}}\n"
        )
    };
    let env = "env: [{name: DB_PASSWORD, value: hunter22}]";
    let import = imported(
        &[
            secret("plain", ""),
            deployment("cli", "containers: [{name: a, image: a, args: [--password, hunter22, --token=hunter22]}]"),
            "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: ini}, data: {a: \"[db]\\npassword = hunter22\\n\"}}\n".into(),
            secret("copied", ", annotations: {original: 'k=aHVudGVyMjI='}"),
            deployment("web", &format!("containers: [{{name: a, image: a}}, {{name: b, image: b, {env}}}]")),
            format!("---\n{{apiVersion: example.com/v1, kind: Custom, metadata: {{name: c}}, spec: {{{env}}}}}\n"),
        ]
        .concat(),
    );
    let public = public_text(&import);
    assert!(!public.contains("hunter22") && !public.contains("aHVudGVyMjI"), "{public}");
}

#[test]
fn a_namespace_is_named_only_if_that_moves_no_object() {
    let object = |kind: &str, namespace: Option<&str>| serde_json::json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace}});
    assert_eq!(stated_home(&[object("Service", Some("a")), object("Namespace", None)]), Some("a"));
    assert_eq!(stated_home(&[object("Service", Some("a")), object("Secret", None)]), None);
}

#[test]
fn labels_that_all_objects_have_are_written_once() {
    let config = |index| {
        format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}, labels: {{team: a}}}}}}\n")
    };
    let text = imported(&(0..5).map(config).collect::<String>()).text();
    assert_eq!(text.matches("team: a").count(), 1, "{text}");
}
