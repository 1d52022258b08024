use crate::testing::*;
use crate::{App, Bundle, Facts, Need};

const WEB: &str = "Deployment/web";

fn text(keys: &str) -> String {
    format!("workloads: {{web: {{image: 'web:1', {keys}}}}}")
}

fn web(keys: &str) -> Bundle {
    describe(&text(keys)).unwrap()
}

#[test]
fn an_image_alone_gives_a_deployment_that_drops_no_request() {
    let bundle = web("");
    assert_eq!(ids(&bundle), [WEB]);
    let expected = "
        replicas: 2
        progressDeadlineSeconds: 900
        selector: {matchLabels: &labels {app.kubernetes.io/name: web}}
        strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}
        template:
          metadata: {labels: *labels}
          spec:
            automountServiceAccountToken: false
            terminationGracePeriodSeconds: 45
            containers: [{name: web, image: 'web:1', lifecycle: {preStop: {sleep: {seconds: 5}}}}]
            topologySpreadConstraints:
            - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway,
               labelSelector: {matchLabels: *labels}, matchLabelKeys: [pod-template-hash]}";
    assert_eq!(object(&bundle, WEB)["spec"], yaml(expected));
}

#[test]
fn each_rollout_default_can_be_changed() {
    let bundle = web("replicas: 0, timeout: 1h, rollout: {surge: 0, preStop: 1m, minReady: 5s}, spread: false");
    assert_fields(
        &bundle,
        WEB,
        &[
            ("spec.replicas", "0"),
            ("spec.progressDeadlineSeconds", "3600"),
            ("spec.minReadySeconds", "5"),
            ("spec.strategy.rollingUpdate", "{maxSurge: 0, maxUnavailable: 1}"),
            ("pod.terminationGracePeriodSeconds", "100"),
            ("pod.topologySpreadConstraints", "null"),
        ],
    );
    assert_fields(&web("rollout: {grace: 5s}"), WEB, &[("main.lifecycle", "null")]);
    assert_refused(&text("rollout: {preStop: 30s, grace: 10s}"), &["use up all of `grace`"]);
}

#[test]
fn the_server_version_is_asked_for_only_when_used_and_old_servers_get_a_warning() {
    let needs = |keys| {
        App::load(&Project::new(&[("towline.yaml", &text(keys))]).load()).unwrap().needs(&Facts::default()).unwrap()
    };
    assert_eq!(needs(""), [Need::ServerVersion]);
    assert_eq!(needs("kind: Job"), []);
    let old = describe_with(&text(""), |_| {}, &Facts { minor_version: Some(26), ..Facts::default() }).unwrap();
    assert_fields(
        &old,
        WEB,
        &[("main.lifecycle", "null"), ("pod.topologySpreadConstraints[0].matchLabelKeys", "null")],
    );
    assert_eq!(old.warnings.len(), 2);
}

#[test]
fn a_probe_gives_startup_and_readiness_and_liveness_on_request() {
    assert_fields(
        &web("ports: {http: 8080}, probe: {path: /ready, port: http, delay: 7s}"),
        WEB,
        &[
            (
                "main.startupProbe",
                "{httpGet: {path: /ready, port: 8080}, initialDelaySeconds: 7, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 150}",
            ),
            (
                "main.readinessProbe",
                "{httpGet: {path: /ready, port: 8080}, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 5}",
            ),
            ("main.livenessProbe", "null"),
            ("main.ports", "[{name: http, containerPort: 8080}]"),
        ],
    );
    assert_fields(
        &web("probe: {port: 9, startup: {grpc: true}, liveness: {exec: [ok]}}"),
        WEB,
        &[
            ("main.startupProbe.grpc", "{port: 9}"),
            ("main.readinessProbe.tcpSocket", "{port: 9}"),
            ("main.livenessProbe.exec", "{command: [ok]}"),
            ("main.ports", "[{containerPort: 9}]"),
        ],
    );
    assert_refused(&text("ports: {http: 80}, probe: {port: htp}"), &["did you mean `http`"]);
    assert_refused(&text("probe: {path: /}"), &["no port to check"]);
}

#[test]
fn resources_are_pairs_of_request_and_limit() {
    let bundle = web("resources: {cpu: [100m, null], memory: 1Gi}");
    assert_fields(&bundle, WEB, &[("main.resources", "{requests: {cpu: 100m, memory: 1Gi}, limits: {memory: 1Gi}}")]);
    assert_refused(
        &text("resources: {cpu: [2, 1], memory: [1GB, 2Gi]}"),
        &["more than the limit", "`1GB` is not a quantity"],
    );
    let inherited = |keys| describe(&format!("resources: {{cpu: 1}}\n{}", text(keys))).unwrap();
    assert_fields(&inherited(""), WEB, &[("main.resources.limits", "{cpu: '1'}")]);
    assert_fields(&inherited("resources: null"), WEB, &[("main.resources", "null")]);
}

#[test]
fn variables_keep_their_spelling_and_come_after_those_that_they_read() {
    let own = "env: {URL: '$(V)/x', V: 1.10, B: false, GONE: null, P: {secret: s, key: k}, IP: {field: status.podIP}}, envFrom: [{config: c}]";
    let bundle = describe(&format!("env: {{URL: x, GONE: 1, ZERO: 0}}\npullSecrets: [r]\n{}", text(own))).unwrap();
    assert_fields(&bundle, WEB, &[
        ("main.env", "[{name: V, value: '1.10'}, {name: URL, value: $(V)/x}, {name: ZERO, value: '0'}, {name: B, value: 'false'},
           {name: P, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]"),
        ("main.envFrom", "[{configMapRef: {name: c}}]"),
        ("pod.imagePullSecrets", "[{name: r}]"),
    ]);
    assert_refused(
        &format!("secrets: {{s: {{values: {{key: x}}}}}}\n{}", text("env: {A: {secret: s, key: kye}}")),
        &["did you mean `key`"],
    );
}

#[test]
fn a_stateful_set_has_a_headless_service_and_a_claim_per_replica() {
    let bundle = web("kind: StatefulSet, storage: {data: {size: 1Gi, path: /data}}");
    assert_eq!(ids(&bundle), ["StatefulSet/web", "Service/web"]);
    assert_fields(&bundle, "Service/web", &[("spec.clusterIP", "None")]);
    assert_fields(
        &bundle,
        "StatefulSet/web",
        &[
            ("spec.serviceName", "web"),
            ("spec.replicas", "1"),
            (
                "spec.volumeClaimTemplates",
                "[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]",
            ),
            ("main.volumeMounts", "[{name: data, mountPath: /data}]"),
            ("pod.volumes", "null"),
        ],
    );
}

#[test]
fn a_claim_for_one_node_means_one_replica_and_recreate() {
    let declared = describe(&format!("claims: {{c: {{size: 1Gi}}}}\n{}", text("mounts: {/c: {claim: c}}"))).unwrap();
    for bundle in [web("storage: {data: {size: 1Gi, path: /data}}"), declared] {
        assert_fields(&bundle, WEB, &[("spec.replicas", "1"), ("spec.strategy", "{type: Recreate}")]);
    }
    assert_fields(&web("storage: {data: {size: 1Gi, access: ReadWriteMany}}"), WEB, &[("spec.replicas", "2")]);
    assert_mentions(&web("replicas: 3, storage: {data: {size: 1Gi}}").warnings[0], &["only one node"]);
}

#[test]
fn jobs_never_restart_and_their_sidecars_end_with_them() {
    let bundle = web("kind: Job, retries: 1, init: {a: {image: a}}, sidecars: {proxy: {image: p}}");
    assert_fields(
        &bundle,
        "Job/web",
        &[
            ("spec.backoffLimit", "1"),
            ("pod.restartPolicy", "Never"),
            ("pod.initContainers", "[{name: a, image: a}, {name: proxy, image: p, restartPolicy: Always}]"),
        ],
    );
    assert_fields(
        &web("kind: CronJob, schedule: '0 3 * * *', timeZone: Etc/UTC, suspend: true"),
        "CronJob/web",
        &[
            ("spec.concurrencyPolicy", "Forbid"),
            ("spec.timeZone", "Etc/UTC"),
            ("spec.suspend", "true"),
            ("spec.jobTemplate.spec.suspend", "null"),
            ("spec.jobTemplate.pod.restartPolicy", "Never"),
        ],
    );
    assert_refused(&text("schedule: '@daily', retries: 1"), &["`schedule` does not suit a Deployment", "`retries`"]);
    assert_refused(&text("kind: CronJob"), &["`schedule` is missing"]);
}

#[test]
fn files_are_mounted_one_by_one_with_their_modes() {
    let bundle = web("files: {/etc/a.conf: {content: x, mode: 0400}, /key: {content: x, secret: true}}");
    assert_fields(&bundle, "ConfigMap/web-files", &[("data", "{etc_a.conf: x}")]);
    assert_fields(&bundle, "Secret/web-files", &[("data", "{key: eA==}")]);
    assert_fields(
        &bundle,
        WEB,
        &[
            ("main.volumeMounts[0]", "{name: files, mountPath: /etc/a.conf, subPath: etc_a.conf, readOnly: true}"),
            ("pod.volumes[files].configMap.items", "[{key: etc_a.conf, path: etc_a.conf, mode: 256}]"),
        ],
    );
    assert_refused(
        &text("files: {/a/b: {content: x}, /a_b: {content: x}, ../c: {content: x}}"),
        &["both be stored", "`../c` is not a valid path"],
    );
    assert_refused(&text("files: {/a: {content: x, mode: 400}}"), &["leading zero"]);
}

#[test]
fn scratch_volumes_are_shared_by_path_and_kept_apart_otherwise() {
    let bundle =
        web("mounts: {/a/b: {empty: {}}, /a-b: {empty: {}}}, sidecars: {s: {image: s, mounts: {/a/b: {empty: {}}}}}");
    assert_fields(
        &bundle,
        WEB,
        &[
            ("pod.volumes", "[{name: a-b, emptyDir: {}}, {name: a-b-2, emptyDir: {}}]"),
            ("pod.initContainers[s].volumeMounts", "[{name: a-b, mountPath: /a/b}]"),
        ],
    );
}

#[test]
fn an_autoscaled_workload_declares_no_replicas_and_starts_at_its_minimum() {
    let bundle = web("autoscale: {min: 3, max: 9, cpu: 70}, budget: true");
    assert_fields(&bundle, WEB, &[("spec.replicas", "null")]);
    assert_eq!(entry(&bundle, WEB).creation.as_ref().unwrap().json()["spec"]["replicas"], 3);
    assert_fields(
        &bundle,
        "HorizontalPodAutoscaler/web",
        &[("spec.metrics[0].resource.target.averageUtilization", "70")],
    );
    assert_fields(&bundle, "PodDisruptionBudget/web", &[("spec.maxUnavailable", "1")]);
}

#[test]
fn spreading_combines_balances_and_anti_affinity() {
    let keys = "spread: {zoneKey: rack, maxSkew: 2, strategies: [balanceZones, {strategy: balanceNodes, maxSkew: 3}, onePerZone, preferOnePerNode]},
        tolerations: ['gpu=yes:NoSchedule']";
    assert_fields(
        &web(keys),
        WEB,
        &[
            ("pod.topologySpreadConstraints[0].topologyKey", "rack"),
            ("pod.topologySpreadConstraints[0].maxSkew", "2"),
            ("pod.topologySpreadConstraints[1].maxSkew", "3"),
            ("pod.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey", "rack"),
            ("pod.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight", "100"),
            ("pod.tolerations", "[{key: gpu, operator: Equal, value: 'yes', effect: NoSchedule}]"),
        ],
    );
    assert_refused(&text("spread: []"), &["no strategy"]);
}

#[test]
fn restricted_holds_for_every_container() {
    assert_fields(
        &web("security: {restricted: true, user: 1000}, init: {i: {image: i}}"),
        WEB,
        &[
            ("pod.securityContext", "{runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}"),
            ("pod.initContainers[0].securityContext", "{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"),
        ],
    );
    assert_refused(&text("security: {restricted: true, user: 0}"), &["no root user"]);
}

#[test]
fn a_running_deployment_is_taken_over_by_its_selector_and_container_and_any_field_can_be_patched() {
    let keys =
        "selector: {app: old}, container: app, podPatch: {hostNetwork: true, containers: [{name: app, tty: true}]},
        patch: {spec: {progressDeadlineSeconds: null, paused: true}}";
    assert_fields(
        &web(keys),
        WEB,
        &[
            ("spec.selector.matchLabels", "{app: old}"),
            ("spec.template.metadata.labels", "{app: old}"),
            ("spec.progressDeadlineSeconds", "null"),
            ("spec.paused", "true"),
            ("pod.hostNetwork", "true"),
            ("pod.containers[app].tty", "true"),
            ("main.image", "'web:1'"),
        ],
    );
    assert_fields(&web("kind: Pod, podPatch: {spec: {hostPID: true}}"), "Pod/web", &[("spec.hostPID", "true")]);
}

#[test]
fn bad_names_are_refused_before_a_cluster_sees_them() {
    assert_refused(
        "workloads: {Web: {image: x}, 1a: {image: x, ports: [80]}}",
        &["valid workload name", "valid Service name"],
    );
    assert_refused(&text("labels: {a: 'b c'}, ports: [70000], env: {'A B': x}"), &["valid label value"]);
    assert_refused(&text("ports: [70000], env: {'A B': x}"), &["`70000` is not a port", "valid variable name"]);
}

#[test]
fn data_comes_from_values_files_folders_and_env_files() {
    let description =
        "configs: {c: {from: [a.env, folder], files: {logo: logo.bin}, values: {B: 2}}}\nsecrets: {s: {from: s.yaml}}";
    let files = [
        ("towline.yaml", description),
        ("a.env", "A=${x}\nB=1"),
        ("folder/f", "f\n"),
        ("logo.bin", "\0"),
        ("s.yaml", "k: 1.10"),
    ];
    let bundle = Project::new(&files).render().unwrap();
    assert_fields(
        &bundle,
        "ConfigMap/c",
        &[("data", "{A: '${x}', B: '2', f: \"f\\n\"}"), ("binaryData", "{logo: AA==}")],
    );
    assert_fields(&bundle, "Secret/s", &[("data", "{k: MS4xMA==}")]);
    let encrypted =
        Project::new(&[("towline.yaml", "secrets: {s: {from: s.yaml}}"), ("s.yaml", "k: ENC\nsops: {mac: x}")]);
    assert_mentions(encrypted.render().unwrap_err(), &["no key at hand opens it"]);
}

#[test]
fn a_sidecar_holds_the_main_container_back_only_on_request() {
    for (startup, expected) in [("", "null"), (", startup: true", "150")] {
        let bundle = web(&format!("sidecars: {{s: {{image: s, probe: {{port: 81{startup}}}}}}}"));
        let fields = [
            ("pod.initContainers[0].startupProbe.failureThreshold", expected),
            ("pod.initContainers[0].readinessProbe.tcpSocket.port", "81"),
        ];
        assert_fields(&bundle, WEB, &fields);
    }
}

#[test]
fn sidecars_start_after_the_steps_and_stop_last() {
    let keys = "init: {a: {image: a}}, sidecars: {proxy: {image: p, ports: {http: 80}}}";
    let (bundle, proxy) = (web(keys), "name: proxy, image: p, ports: [{name: http, containerPort: 80}]");
    let init = format!("[{{name: a, image: a}}, {{{proxy}, restartPolicy: Always}}]");
    assert_fields(&bundle, WEB, &[("pod.initContainers", &init), ("pod.containers[1]", "null")]);
    assert_fields(&bundle, "Service/web", &[("spec.ports", "[{name: http, port: 80, targetPort: 80}]")]);
    let old = describe_with(&text(keys), |_| {}, &Facts { minor_version: Some(28), ..Facts::default() }).unwrap();
    assert_fields(&old, WEB, &[("pod.containers[1]", &format!("{{{proxy}}}"))]);
    assert!(old.warnings.iter().any(|warning| warning.message.contains("sidecars")));
}

#[test]
fn clashes_within_a_pod_are_refused_at_their_place() {
    for (keys, message) in [
        (
            "ports: {http: 80},\n  sidecars: {s: {image: s, ports: {http: 81}}}",
            "two ports of one Service are named `http`",
        ),
        ("\n  init: {i: {image: i, probe: {exec: [ok]}}}", "takes no probe"),
        ("\n  init: {web: {image: i}}", "two containers of one pod are named `web`"),
        ("init: {x: {image: i}},\n  sidecars: {x: {image: s}}", "two containers of one pod are named `x`"),
    ] {
        assert_refused(&text(keys), &["towline.yaml:2:", message]);
    }
    let misplaced = "sidecars: {s: {image: s}}, podPatch: {spec: {containers: [{name: s, args: [x]}]}}";
    assert_refused(&text(misplaced), &["container `s` is also among `initContainers`"]);
}

#[test]
fn a_claim_for_one_node_rolls_only_on_request() {
    let with = |rollout| text(&format!("storage: {{data: {{size: 1Gi}}}}, rollout: {{{rollout}}}"));
    for rollout in ["surge: 25%", "unavailable: 1"] {
        assert_refused(&with(rollout), &["only one node can mount"]);
    }
    for (rollout, expected) in [
        ("surge: 0", "{maxSurge: 0, maxUnavailable: 1}"),
        ("surge: 1, strategy: RollingUpdate", "{maxSurge: 1, maxUnavailable: 0}"),
        ("grace: 1m", "null"),
    ] {
        assert_fields(&describe(&with(rollout)).unwrap(), WEB, &[("spec.strategy.rollingUpdate", expected)]);
    }
}

#[test]
fn rollouts_and_budgets_that_cannot_work_for_a_kind_are_refused() {
    assert_refused(&text("kind: DaemonSet, rollout: {surge: 1, unavailable: 1}"), &["not both"]);
    for kind in ["DaemonSet", "StatefulSet"] {
        assert_refused(&text(&format!("kind: {kind}, rollout: {{unavailable: 0}}")), &["nothing can be replaced"]);
    }
    let daemons = web("kind: DaemonSet, rollout: {surge: 1}, budget: {minAvailable: 2}");
    assert_fields(
        &daemons,
        "DaemonSet/web",
        &[("spec.updateStrategy.rollingUpdate", "{maxSurge: 1, maxUnavailable: 0}")],
    );
    assert_fields(&daemons, "PodDisruptionBudget/web", &[("spec.minAvailable", "2")]);
    for keys in ["DaemonSet, budget: true", "Job, budget: {maxUnavailable: 1}", "Pod, budget: {minAvailable: 50%}"] {
        assert_refused(&text(&format!("kind: {keys}")), &["needs `minAvailable` as a count"]);
    }
}

#[test]
fn the_startup_probe_keeps_its_five_minutes_unless_it_has_failures_of_its_own() {
    for (keys, startup, readiness) in [
        ("failures: 2", "150", "2"),
        ("period: 1s", "300", "5"),
        ("period: 7s", "43", "5"),
        ("startup: {failures: 9}", "9", "5"),
    ] {
        let expected =
            [("main.startupProbe.failureThreshold", startup), ("main.readinessProbe.failureThreshold", readiness)];
        assert_fields(&web(&format!("probe: {{port: 80, {keys}}}")), WEB, &expected);
    }
}

#[test]
fn https_and_headers_need_a_path() {
    for keys in ["https: true", "exec: [ok], headers: {a: b}", "path: /, liveness: {grpc: true, https: true}"] {
        assert_refused(&text(&format!("probe: {{port: 80, {keys}}}")), &["go with `path`"]);
    }
    let bundle = web("probe: {port: 80, https: true, readiness: {path: /}}");
    assert_fields(&bundle, WEB, &[("main.readinessProbe.httpGet.scheme", "HTTPS")]);
}

#[test]
fn a_pause_that_is_asked_for_is_refused_where_the_server_would_drop_it() {
    let old = Facts { minor_version: Some(29), ..Facts::default() };
    let error = describe_with("workloads: {web: {image: w, rollout: {preStop: 20s}}}", |_| {}, &old).unwrap_err();
    assert_mentions(error, &["needs Kubernetes 1.30", "preStop: [sleep, \"20\"]"]);
}

#[test]
fn an_autoscaler_that_has_no_request_to_aim_at_is_warned_of() {
    let warnings = |keys: &str| Vec::from_iter(web(keys).warnings.into_iter().map(|warning| warning.message));
    assert_eq!(warnings("autoscale: {max: 3}"), ["`web` is scaled by its use of cpu, and requests none"]);
    assert_eq!(warnings("autoscale: {max: 3, cpu: 70, memory: 70}, resources: {cpu: [null, 1]}").len(), 1);
    assert!(warnings("autoscale: {max: 3, memory: 70}, resources: {memory: 1Gi}").is_empty());
}
