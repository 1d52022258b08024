//! What is decrypted is what was encrypted.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::{Keyed, SHOW, age_key, decoded};
use crate::harness::Scene;

#[test]
fn yaml_json_and_dotenv_fill_a_secret() {
    let scene = Keyed::new(Scene::new("sops-formats"));
    scene.encrypt(
        "a.yaml",
        "# a remark\npassword: hunter22 # another\nport: 5432\nflag: true\nempty: ''\nref: ${x}",
        &[],
    );
    scene.encrypt("b.json", r#"{"pem": "one\ntwo\n", "ratio": 0.25, "town_unencrypted": "Århus"}"#, &[]);
    scene.encrypt("c.env", "# a remark\nTOKEN=a=b $HOME\nexport QUOTED=\"x y\"\nLINES=one\\ntwo\n", &[]);
    scene.write("towline.yaml", "{app: test, secrets: {db: {from: [a.yaml, b.json, c.env]}}}");
    let expected = json!({
        "password": "hunter22", "port": "5432", "flag": "true", "empty": "", "ref": "${x}",
        "pem": "one\ntwo\n", "ratio": "0.25", "town_unencrypted": "Århus",
        "TOKEN": "a=b $HOME", "QUOTED": "x y", "LINES": "one\ntwo",
    });
    scene.natively(&["apply", "-y"]).succeeds();
    assert_eq!(decoded(&scene.get("Secret/db")), expected);
    scene.through_program(&["plan", "--check", "--thorough"]).succeeds();
}

#[test]
fn manifests_come_back_as_they_were_under_every_rule_of_what_to_encrypt() {
    let scene = Keyed::new(Scene::without_namespace("sops-rules"));
    let manifests = "apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: hunter22}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
spec:
  list:
    # a remark among items
    - one
    - {deep: [1, -2.5, false, null, '', 'yes', '010']}
  # secret
  key_hidden: 9007199254740993
  open_unencrypted: {mode: 0644, ratio: 1.50, big: 1.0e+21, flag: true, text: 'no', at: 2024-05-06T07:08:09Z}
  at: 2024-05-06T07:08:09Z
  lines: |
    one
      two
";
    let render = [&SHOW[..], &["-f", "app.yaml", "--app", "test"]].concat();
    scene.write("app.yaml", manifests);
    let expected = scene.natively(&render).succeeds().json();
    let rules = [
        "",
        "encrypted_regex: '^(data|stringData|list)$'",
        "unencrypted_regex: '(?i)^METADATA|kind|\\w+Version'",
        "encrypted_suffix: _hidden",
        "encrypted_comment_regex: secret",
        "unencrypted_comment_regex: '^ secret'",
        "encrypted_regex: '^stringData$', mac_only_encrypted: true",
    ];
    for rule in rules {
        scene.write(".sops.yaml", &format!("creation_rules: [{{{rule}}}]"));
        assert!(scene.encrypt("app.yaml", manifests, &[]).matches("ENC[").count() > 2, "{rule}");
        assert_eq!(scene.natively(&render).succeeds().json(), expected, "{rule}");
        assert_eq!(scene.through_program(&render).succeeds().json(), expected, "{rule}");
    }
}

#[test]
fn whole_files_are_decrypted_for_a_secret_and_left_alone_for_a_config() {
    let scene = Keyed::new(Scene::without_namespace("sops-files"));
    let sealed = scene.encrypt("tls.key", "BEGIN\r\nkey\n", &[]);
    scene.encrypt("app.json", r#"{"db": {"password": "hunter22"}}"#, &[]);
    scene.write(
        "towline.yaml",
        "app: test
secrets: {whole: {files: [tls.key, app.json]}}
configs: {sealed: {files: [tls.key]}}
workloads: {web: {image: web, files: {/key: {from: tls.key, secret: true}}}}",
    );
    for run in [scene.natively(&SHOW), scene.through_program(&SHOW)] {
        let objects = run.succeeds().json();
        let data = |name: &str| {
            objects.as_array().unwrap().iter().find(|object| object["metadata"]["name"] == name).unwrap()["data"]
                .clone()
        };
        let key = BASE64_STANDARD.encode("BEGIN\r\nkey\n");
        let json = BASE64_STANDARD.encode(format!("{:#}\n", json!({"db": {"password": "hunter22"}})));
        assert_eq!(data("whole"), json!({"tls.key": key, "app.json": json}));
        assert_eq!(data("web-files"), json!({"key": key}));
        assert_eq!(data("sealed"), json!({"tls.key": sealed}));
    }
}

#[test]
fn keys_are_found_where_sops_looks() {
    let scene = Keyed::new(Scene::without_namespace("sops-keys"));
    scene.encrypt("db.yaml", "password: hunter22", &[]);
    scene.write("towline.yaml", "{app: test, secrets: {db: {from: db.yaml}}}");
    let keys = format!("{}\n{}", age_key().0, scene.key);
    let file = scene.write("config/sops/age/keys.txt", &keys);
    let places = [
        ("SOPS_AGE_KEY", keys.into()),
        ("SOPS_AGE_KEY_FILE", file.into_os_string()),
        ("XDG_CONFIG_HOME", scene.dir().join("config").into()),
    ];
    for (name, value) in places {
        let objects = scene.run(scene.keyless(&SHOW).env("PATH", "").env(name, value)).succeeds().json();
        assert_eq!(decoded(&objects[0]), json!({"password": "hunter22"}), "{name}");
    }
}
