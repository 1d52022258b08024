use proptest::prelude::*;
use serde_json::json;

use super::{Given, imported};
use crate::testing::{assert_mentions, seeded};

#[test]
fn variables_become_inputs_wherever_they_stand() {
    let mut app = Given {
        written: r#"services:
          web:
            image: web:${TAG:-1}
            command: serve --title "$TITLE" ${FLAGS} --at=${A:-x}:${B:-y}
            environment: [TITLE, 'KEPT=$${TAG}', 'VERBOSE=${DEBUG:+-v}', 'NAME=${app}']
            mem_limit: ${MEMORY:-1m}
            deploy: {replicas: '${COUNT:-2}'}"#,
        resolved: "services:
          web:
            image: web:1.10
            command: [serve, --title, a b, -q, -r, '--at=x:y']
            environment: {TITLE: a b, KEPT: '$${TAG}', VERBOSE: '', NAME: ''}
            mem_limit: '1048576'
            deploy: {replicas: 2}",
        variables: &[("TAG", "1.10"), ("TITLE", "a b"), ("FLAGS", "-q -r")],
        ..Given::default()
    }
    .import();
    app.has("Deployment/web", &[("main.image", "'web:1.10'"), ("spec.replicas", "2")]);
    app.set(&[("TAG", "2"), ("TITLE", "new"), ("B", "z"), ("COUNT", "5"), ("app_2", "n")]);
    app.has("Deployment/web", &[("main.image", "'web:2'"), ("spec.replicas", "5")]);
    let expected = "KEPT=${TAG} NAME=n TITLE=new VERBOSE= serve --title new -q -r --at=x:z";
    assert_eq!(app.process("web").join(" "), expected);
    app.reports(&[
        "command[FLAGS]",
        "VERBOSE[DEBUG]",
        "mem_limit[MEMORY]",
        "as in Compose: app",
        "environment: TAG, TITLE",
    ]);
}

#[test]
fn secrets_reach_the_container_and_no_public_file() {
    let app = Given {
        written: "services:
          web:
            image: web
            command: [serve, --api-key, hush-1 x, '--login=${LOGIN}', '-Ddb.password=hush-2']
            labels: {note: 'uses hush-3'}
            environment:
              ADMIN_PASSWORD: hush-3
              COPY: hush-3
              DB_PASS: ${LOGIN}
              ODBC: Server=db;Password=hush-5;Pool=1
              OTHER: ${UNSET:-${API_TOKEN}}
              STRIPE: hush1a2b3c4d5e6f7g8h9i0j
              URL: pg://app:hush-6@${HOST:-db}/app",
        resolved: "services:
          web:
            image: web
            command: [serve, --api-key, hush-1 x, --login=hush-4, '-Ddb.password=hush-2']
            labels: {note: 'uses hush-3'}
            environment:
              ADMIN_PASSWORD: hush-3
              COPY: hush-3
              DB_PASS: hush-4
              FROM_FILE: hush-8
              ODBC: Server=db;Password=hush-5;Pool=1
              OTHER: hush-7
              STRIPE: hush1a2b3c4d5e6f7g8h9i0j
              URL: pg://app:hush-6@db/app",
        variables: &[("LOGIN", "hush-4"), ("API_TOKEN", "hush-7")],
        ..Given::default()
    }
    .import();
    assert!(!app.public.contains("hush"), "{}", app.public);
    let expected = "ADMIN_PASSWORD=hush-3 COPY=hush-3 DB_PASS=hush-4 ODBC=Server=db;Password=hush-5;Pool=1 OTHER=hush-7 \
        STRIPE=hush1a2b3c4d5e6f7g8h9i0j URL=pg://app:hush-6@db/app serve --api-key hush-1 x --login=hush-4 -Ddb.password=hush-2";
    assert_eq!(app.process("web").join(" "), expected);
    assert_eq!(app.secret("web-env", "FROM_FILE"), "hush-8");
    app.reports(&["services.web.labels.note: it holds a secret"]);
}

#[test]
fn what_only_resembles_a_secret_stays_in_the_description() {
    let app = imported(
        "services:
          postgres:
            image: postgres
            command: [sh, -c, 'mysql -p$$ROOT --password=$${ROOT} -h postgres']
            environment: {PASSWORD: postgres, PASSWORD_FILE: /a, VALKEY_URL: 'redis://keydb:6379', USE_AUTH: 'true'}",
    );
    assert_mentions(&app.public, &["-h postgres", "PASSWORD_FILE: /a"]);
    assert_eq!(crate::testing::object(&app.bundle, "Secret/shop-secrets")["data"].as_object().unwrap().len(), 1);
}

#[test]
fn a_health_check_reads_its_secret_from_a_variable() {
    let app = imported(
        "services:
          db: {image: db, environment: {ROOT_PASSWORD: hush}, healthcheck: {test: [CMD, mysqladmin, -phush, 'a\"b']}}
          kv: {image: kv, healthcheck: {test: [CMD-SHELL, 'redis-cli -a hush2 ping']}}",
    );
    assert!(!app.public.contains("hush"), "{}", app.public);
    let command = "main.readinessProbe.exec.command";
    app.has("Deployment/db", &[(command, r#"[/bin/sh, -c, 'exec "mysqladmin" "-p${ROOT_PASSWORD}" "a\"b"']"#)]);
    app.has("Deployment/kv", &[(command, r#"[/bin/sh, -c, 'eval "$HEALTHCHECK"']"#)]);
    assert_eq!(app.process("kv"), ["HEALTHCHECK=redis-cli -a hush2 ping"]);
}

#[test]
fn an_image_whose_variable_is_not_set_is_refused() {
    let (written, resolved) = ("services: {web: {image: 'web:${TAG}'}}", "services: {web: {image: 'web:'}}");
    let error = Given { written, resolved, ..Given::default() }.try_import().err().unwrap();
    assert_mentions(error, &["services.web.image: a part of the image's name is empty", "`.env`"]);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_text_reaches_the_container_as_it_is(
        texts in prop::array::uniform3(r#"([$(){}A é\n'"\\:]|\$\(A\)|://u:é@|token=){0,6}"#),
        is_secret: bool,
    ) {
        let [before, value, after] = &texts;
        let (name, doubled) = (if is_secret { "TOKEN" } else { "V" }, |text: &str| text.replace('$', "$$"));
        let project = |text: String| {
            json!({"services": {"web": {"image": "web", "environment": {"A": "a", "B": text}, "command": [text]}}}).to_string()
        };
        let whole = texts.concat();
        let written = project(format!("{}${{{name}}}{}", doubled(before), doubled(after)));
        let resolved = project(doubled(&whole));
        let app = Given { written: &written, resolved: &resolved, variables: &[(name, value)], ..Given::default() }.import();
        prop_assert_eq!(app.process("web"), ["A=a".into(), format!("B={whole}"), whole]);
    }
}
