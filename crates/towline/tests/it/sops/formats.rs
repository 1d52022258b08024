//! What is decrypted is what was encrypted.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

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
        "TOKEN": "a=b $HOME", "QUOTED": "x y", "LINES": "one\\ntwo",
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

/// Renders the same with the file plain and encrypted, by either way of decrypting. Returns the objects.
#[track_caller]
fn renders_as_plain(scene: &Keyed, name: &str, text: &str, flags: &[&str]) -> Value {
    scene.write(name, text);
    let expected = scene.natively(&SHOW).succeeds().json();
    scene.encrypt(name, text, flags);
    assert_eq!(scene.natively(&SHOW).succeeds().json(), expected, "{name}");
    assert_eq!(scene.through_program(&SHOW).succeeds().json(), expected, "{name}");
    expected
}

#[test]
fn the_content_tells_the_format_and_the_name_does_not() {
    let scene = Keyed::new(Scene::without_namespace("sops-names"));
    let [binary, json, yaml] = ["binary", "json", "yaml"].map(|kind| ["--input-type", kind, "--output-type", kind]);
    for (name, text, flags) in [
        ("sa.json.enc", "{\n  \"key\": \"hunter22\"\n}\n", &json[..]),
        ("one.json", "{\n  \"data\": \"hunter22\"\n}\n", &[]),
        ("one.enc", "data: hunter22\n", &yaml),
        ("c.yaml", "b:   hunter22 # as it was\na: 1\n", &binary),
        ("crlf.env", "A=hunter22\r\nB=2\r\n", &[]),
    ] {
        scene.write("towline.yaml", &format!("{{app: test, secrets: {{s: {{files: [{name}]}}}}}}"));
        assert_eq!(decoded(&renders_as_plain(&scene, name, text, flags)[0]), json!({name: text}));
    }
    for (name, text, flags) in [
        (".env.production", "# a remark\nA='hunter22'\n", &[][..]),
        ("c.yaml", "A: hunter22", &binary),
        ("sa.json.enc", r#"{"A": "hunter22"}"#, &json),
    ] {
        scene.encrypt(name, text, flags);
        scene.write("towline.yaml", &format!("{{app: test, configs: {{c: {{from: {name}}}}}}}"));
        for run in [scene.natively(&SHOW), scene.through_program(&SHOW)] {
            assert_eq!(run.succeeds().json()[0]["data"], json!({"A": "hunter22"}), "{name}");
        }
        scene.natively(&["render"]).succeeds().never_says("hunter22");
    }
    scene.write("towline.yaml", "{app: test, manifests: [c.yaml]}");
    renders_as_plain(
        &scene,
        "c.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: hunter22}}",
        &binary,
    );
    scene.natively(&["render"]).succeeds().says("name: c").never_says("hunter22");
}

#[test]
fn a_file_in_utf_16_is_decrypted() {
    let scene = Keyed::new(Scene::without_namespace("sops-utf-16"));
    scene.write("towline.yaml", "{app: test, secrets: {s: {files: [a.yaml]}}}");
    let sealed = format!("\u{feff}{}", scene.encrypt("a.yaml", "password: hunter22", &[]));
    std::fs::write(scene.dir().join("a.yaml"), Vec::from_iter(sealed.encode_utf16().flat_map(u16::to_le_bytes)))
        .unwrap();
    for run in [scene.natively(&SHOW), scene.through_program(&SHOW)] {
        assert_eq!(decoded(&run.succeeds().json()[0]), json!({"a.yaml": "password: hunter22\n"}));
    }
}

#[test]
fn a_key_file_in_utf_16_is_read() {
    let scene = Keyed::new(Scene::without_namespace("sops-wide-key"));
    scene.encrypt("db.yaml", "password: hunter22", &[]);
    scene.write("towline.yaml", "{app: test, secrets: {db: {from: db.yaml}}}");
    let (file, text) = (scene.dir().join("keys.txt"), format!("\u{feff}{}\r\n", scene.key));
    std::fs::write(&file, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    let objects = scene.run(scene.keyless(&SHOW).env("SOPS_AGE_KEY_FILE", file)).succeeds().json();
    assert_eq!(decoded(&objects[0]), json!({"password": "hunter22"}));
}

#[test]
fn an_encrypted_file_that_is_not_valid_text_is_never_delivered_as_binary() {
    let scene = Keyed::new(Scene::without_namespace("sops-not-text"));
    scene.write("towline.yaml", "{app: test, secrets: {s: {files: [a.yaml]}}}");
    let sealed = scene.encrypt("a.yaml", "password: hunter22", &[]);
    let latin_1 = [sealed.as_bytes(), b"# caf\xe9\n"].concat();
    let unmarked_utf_16 = sealed.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf_32 = sealed.chars().map(u32::from).flat_map(u32::to_be_bytes).collect();
    for bytes in [latin_1, unmarked_utf_16, utf_32] {
        std::fs::write(scene.dir().join("a.yaml"), bytes).unwrap();
        scene.natively(&SHOW).exits(2).says("a.yaml:").says("save it as UTF-8");
    }
}

#[test]
fn merge_keys_and_empty_documents_mean_what_they_do_in_a_plain_file() {
    let scene = Keyed::new(Scene::without_namespace("sops-merges"));
    scene.write("towline.yaml", "{app: test, manifests: [app.yaml]}");
    let manifests = "# only a remark
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
spec:
  base: &base {a: one, b: two}
  first: &first {<<: *base, b: own}
  several: {c: own, <<: [*first, {a: late, c: late, d: four}]}
---
";
    let objects = renders_as_plain(&scene, "app.yaml", manifests, &[]);
    assert_eq!(objects[0]["spec"]["several"], json!({"a": "one", "b": "own", "c": "own", "d": "four"}));
}

#[test]
fn a_dotenv_file_gives_the_same_values_plain_and_encrypted() {
    let scene = Keyed::new(Scene::without_namespace("sops-dotenv"));
    scene.write("towline.yaml", "{app: test, configs: {c: {from: c.env}}}");
    let text = "A=one\r\n# a remark\r\nB=\"hunter22\" \r\nexport C='a\\nb'\r\nD=\r\n";
    let objects = renders_as_plain(&scene, "c.env", text, &[]);
    assert_eq!(objects[0]["data"], json!({"A": "one", "B": "hunter22", "C": "a\\nb", "D": ""}));
    scene.write(
        "towline.yaml",
        "{app: test, inputs: {A: {}, B: {}, C: {}, D: {}}, configs: {c: {values: {b: 'x${B}'}}}}",
    );
    scene.natively(&["render", "--inputs", "c.env"]).succeeds().never_says("hunter22");
}

#[test]
fn a_byte_order_mark_may_come_before_but_not_after_the_encryption_of_a_dotenv_file() {
    let scene = Keyed::new(Scene::without_namespace("sops-bom"));
    scene.write("towline.yaml", "{app: test, configs: {c: {from: c.env}}}");
    let expected = json!({"A": "hunter22", "B": "two"});
    assert_eq!(renders_as_plain(&scene, "c.env", "\u{feff}A=hunter22\nB=two\n", &[])[0]["data"], expected);
    scene.natively(&["render"]).succeeds().never_says("hunter22");
    let sealed = scene.encrypt("c.env", "A=hunter22\nB=two\n", &[]);
    scene.write("c.env", &format!("\u{feff}{sealed}"));
    for run in [scene.natively(&SHOW), scene.through_program(&SHOW)] {
        run.exits(2).says("c.env:1:1").says("starts with a byte-order mark").says("save the file as UTF-8 without it");
    }
}
