use super::{Given, imported};
use crate::testing::{assert_mentions, entry, ids};

#[test]
fn dependencies_become_needs_and_what_must_complete_a_job() {
    let app = imported(
        "services:
          db: {image: db}
          migrate: {image: web, restart: 'on-failure:2', depends_on: {db: {condition: service_healthy, required: true}}}
          web: {image: web, depends_on: {migrate: {condition: service_completed_successfully, required: true}}}",
    );
    app.has("Job/migrate", &[("spec.backoffLimit", "2")]);
    app.has("Deployment/web", &[("spec.replicas", "1")]);
    assert_eq!(entry(&app.bundle, "Deployment/web").needs, ["migrate"]);
    assert_eq!(entry(&app.bundle, "Job/migrate").needs, ["db"]);
    app.reports(&["services.migrate.depends_on.db: the health check is the image's"]);
}

#[test]
fn a_shell_health_check_keeps_its_shell_and_restarts_nothing_early() {
    let app = imported(
        "services:
          web: {image: web, healthcheck: {test: [CMD-SHELL, 'test $$(id -u) = 0'], interval: 1m30s, start_period: 10m0s}}
          idle: {image: web, expose: ['80'], healthcheck: {disable: true}}",
    );
    app.has(
        "Deployment/web",
        &[
            (
                "main.readinessProbe",
                "{exec: {command: [/bin/sh, -c, 'test $$(id -u) = 0']}, periodSeconds: 90, timeoutSeconds: 30}",
            ),
            ("main.startupProbe.periodSeconds", "5"),
            ("main.startupProbe.failureThreshold", "174"),
            ("main.livenessProbe", "null"),
        ],
    );
    app.has("Deployment/idle", &[("main.readinessProbe", "null")]);
}

#[test]
fn every_name_resolves_and_no_port_is_published() {
    let app = imported(
        "services:
          db: {image: db, container_name: store, networks: {default: {aliases: [sql, db.example.com]}}}
          web:
            image: web
            links: ['db:primary']
            networks: {default: null}
            ports: [{target: 80, published: '8080', protocol: tcp}, {target: 80, published: '81', protocol: tcp}]",
    );
    for name in ["db", "store", "sql", "primary"] {
        app.has(
            &format!("Service/{name}"),
            &[("spec.clusterIP", "None"), ("spec.selector", "{app.kubernetes.io/name: db}")],
        );
    }
    app.has(
        "Service/web",
        &[("spec.type", "ClusterIP"), ("spec.ports", "[{name: port-80, port: 80, targetPort: 80}]")],
    );
    app.reports(&["services.web.ports: nothing is published", "aliases[1]: the name of a Service cannot have dots"]);
}

#[test]
fn a_name_that_no_service_can_have_changes_only_where_it_is_a_host() {
    let app = imported(
        "services:
          my-db: {image: other}
          my_db: {image: db}
          web:
            image: web
            command: [wait, -h, my_db, my_db]
            environment: {DB_HOST: my_db, DB_NAME: my_db, URL: 'pg://my_db@my_db:5432/my_db'}",
    );
    let expected =
        ["DB_HOST=my-db-2", "DB_NAME=my_db", "URL=pg://my_db@my-db-2:5432/my_db", "wait", "-h", "my-db-2", "my_db"];
    assert_eq!(app.process("web"), expected);
    app.reports(&["services.my_db: no Service can be named `my_db`, so the host is `my-db-2`", "environment.DB_HOST"]);
}

#[test]
fn a_name_resolves_before_its_pod_is_ready_where_readiness_depends_on_it() {
    let app = imported(
        "services:
          a: {image: es, environment: {seeds: b}}
          b: {image: es, environment: {seeds: a}}
          db: {image: db, environment: {USER: db}}
          web: {image: web, healthcheck: {test: [CMD, curl, 'http://web/']}}",
    );
    for (name, expected) in [("a", "true"), ("db", "null"), ("web", "true")] {
        app.has(&format!("Service/{name}"), &[("spec.publishNotReadyAddresses", expected)]);
    }
    app.has("Deployment/web", &[("pod.hostname", "web")]);
}

#[test]
fn services_without_a_common_network_stay_apart() {
    let app = imported(
        "services:
          db: {image: db, networks: {back: null}}
          proxy: {image: proxy, networks: {front: null}, ports: [{target: 80}]}
          web: {image: web, networks: {back: null, front: null}}",
    );
    let policies = Vec::from_iter(ids(&app.bundle).into_iter().filter(|id| id.starts_with("NetworkPolicy")));
    assert_eq!(policies, ["NetworkPolicy/db"]);
    let policy = entry(&app.bundle, "NetworkPolicy/db").object.json()["spec"]["ingress"].to_string();
    assert!(policy.contains("web") && !policy.contains("proxy"), "{policy}");
}

#[test]
fn services_that_build_the_same_image_share_an_input_and_a_task() {
    let build =
        "{context: '@/api', dockerfile: ci/Dockerfile, target: run, args: {A: '1', NPM_TOKEN: hush}, ssh: [default]}";
    let mut app = imported(&format!(
        "services: {{api: {{build: {build}}}, worker: {{build: {build}}}, cron: {{image: shop-api}}}}"
    ));
    app.set(&[("api_image", "example.com/api:2")]);
    for name in ["api", "worker", "cron"] {
        app.has(&format!("Deployment/{name}"), &[("main.image", "'example.com/api:2'")]);
    }
    let tasks = Vec::from_iter(app.bundle.commands.iter().map(|command| command.run.join(" ")));
    let build =
        "docker build -t example.com/api:2 -f api/ci/Dockerfile --target run --build-arg A=1 --build-arg NPM_TOKEN api";
    assert_eq!(tasks, [build, "docker push example.com/api:2"]);
    app.reports(&["services.api.build.ssh: the task has no flag"]);
    assert!(!app.public.contains("hush"));
}

#[test]
fn settings_of_the_container_are_carried_over() {
    let app = imported(
        "services:
          web:
            image: web
            entrypoint: []
            command: [serve]
            user: '1000:2000'
            cap_add: [CAP_NET_ADMIN]
            security_opt: ['no-new-privileges:true']
            read_only: true
            tty: true
            stdin_open: true
            extra_hosts: [old=192.0.2.1]
            stop_grace_period: 1m0s
            mem_limit: '536870912'
            deploy: {replicas: 3, resources: {limits: {cpus: 1.5}, reservations: {cpus: 0.25}}}",
    );
    app.has(
        "Deployment/web",
        &[
            ("spec.replicas", "3"),
            ("main.command", "[serve]"),
            ("main.args", "null"),
            ("main.tty", "true"),
            ("main.stdin", "true"),
            ("main.resources", "{requests: {cpu: 250m, memory: '0'}, limits: {cpu: 1500m, memory: 512Mi}}"),
            (
                "main.securityContext",
                "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {add: [NET_ADMIN]}}",
            ),
            ("pod.securityContext", "{runAsUser: 1000, runAsGroup: 2000}"),
            ("pod.hostAliases", "[{ip: 192.0.2.1, hostnames: [old]}]"),
            ("pod.terminationGracePeriodSeconds", "60"),
        ],
    );
    assert_eq!(app.report, "");
}

#[test]
fn a_key_that_is_not_used_is_named_at_any_depth() {
    let services = "services:
          web:
            image: web
            user: www
            network_mode: host
            invented: {later: 1}
            logging: {driver: syslog}
            security_opt: [no-new-privileges, 'seccomp:unconfined']
            healthcheck: {test: [CMD, ok], invented: 1}
            deploy: {resources: {limits: {memory: '1024', pids: 9}}, placement: {constraints: [x]}}";
    let (resolved, written) = (format!("x-a: {{b: 1}}\n{services}"), format!("volumes: {{old: null}}\n{services}"));
    let app = Given { resolved: &resolved, written: &written, ..Given::default() }.import();
    let keys = "user network_mode invented logging security_opt[1] healthcheck.invented deploy.resources.limits.pids deploy.placement";
    keys.split(' ').for_each(|key| app.reports(&[&format!("services.web.{key}")]));
    app.reports(&["x-a: it is an extension", "volumes.old: no service uses it"]);
    app.has("Deployment/web", &[("pod.hostNetwork", "null")]);
}

#[test]
fn a_service_of_an_inactive_profile_is_switched_off_with_all_that_is_its_own() {
    let resolved = "services:
          web: {image: web}
          debug: {image: sh, profiles: [debug], container_name: shell, volumes: [{type: volume, source: dumps, target: /d}]}";
    let app = Given { resolved, inactive: &["debug"], ..Given::default() }.import();
    assert_eq!(ids(&app.bundle), ["Deployment/web", "Service/web"]);
    let error = Given { resolved, inactive: &["debug", "web"], ..Given::default() }.try_import().err().unwrap();
    assert_mentions(error, &["no service that would run", "COMPOSE_PROFILES"]);
}
