//! A file that cannot be opened or trusted stops the run before anything is written.

use super::{Keyed, age_key};
use crate::harness::Scene;

const APPLY: [&str; 2] = ["apply", "-y"];

fn scene(name: &str) -> (Keyed, String) {
    let scene = Keyed::new(Scene::new(name));
    scene.write("towline.yaml", "{app: test, secrets: {db: {from: db.yaml}}, configs: {flags: {values: {a: b}}}}");
    let sealed = scene.encrypt("db.yaml", "user: admin\npassword: hunter22\nhost_unencrypted: db", &[]);
    (scene, sealed)
}

#[test]
fn a_wrong_key_and_a_missing_program_say_what_to_provide() {
    let (scene, _) = scene("sops-wrong-key");
    let (other, _) = age_key();
    let run = scene.run(scene.keyless(&APPLY).env("SOPS_AGE_KEY", &other).env("SOPS_AGE_KEY_FILE", &other)).exits(2);
    run.says("db.yaml:1:1").says("no key at hand opens it").says(&scene.recipient).never_says(&other);
    let mut with_command = scene.keyless(&APPLY);
    with_command.env("SOPS_AGE_KEY_CMD", "/bin/false");
    scene.run(&mut with_command).exits(2).says("sops could not decrypt this file");
    scene.run(with_command.env("PATH", "")).exits(2).says("the `sops` program, which is not on PATH");
    assert!(scene.names("ConfigMap").is_empty() && scene.names("Secret").is_empty());
}

#[test]
fn every_kind_of_tampering_is_found() {
    let (scene, sealed) = scene("sops-tampered");
    let line = |start: &str| sealed.lines().find(|line| line.trim().starts_with(start)).unwrap();
    let edits = [
        (sealed.replace("host_unencrypted: db", "host_unencrypted: evil"), "its MAC does not match"),
        (sealed.replace(line("user:"), ""), "its MAC does not match"),
        (sealed.replace(line("mac:"), ""), "its MAC does not match"),
        (sealed.replace("user:", "owner:"), "has been changed or moved"),
        (sealed.replacen("data:", "data:AAAA", 1), "has been changed or moved"),
        (format!("added: opensesame\n{sealed}"), "should be encrypted, and is not"),
        (sealed.split("sops:").next().unwrap().into(), "has lost its `sops` section"),
    ];
    for (edited, message) in edits {
        scene.write("db.yaml", &edited);
        for run in [scene.natively(&APPLY).says(message), scene.through_program(&APPLY)] {
            run.exits(2).says("db.yaml:").never_says("hunter22").never_says("opensesame");
        }
    }
    assert!(scene.names("ConfigMap").is_empty() && scene.names("Secret").is_empty());
}

#[test]
fn an_encrypted_input_may_not_become_an_argument() {
    let scene = Keyed::new(Scene::without_namespace("sops-arguments"));
    scene.encrypt("in.env", "token=hunter22", &[]);
    scene.write(
        "towline.yaml",
        "app: test\ninputs: {token: {}}\nconfigs: {a: {}}\ncommands: {hi: {create: [echo, '-t=${token}']}}",
    );
    let run = scene.towline(&["apply", "-y", "--inputs", "in.env"]).exits(2).never_says("hunter22");
    run.says("towline.yaml:4:").says("has the encrypted input `token` in its arguments");
}

#[test]
fn a_damaged_whole_file_is_not_delivered_encrypted() {
    let scene = Keyed::new(Scene::without_namespace("sops-damaged"));
    let [yaml, env, binary] = [("a.yaml", "a: hunter22"), ("a.env", "A=hunter22"), ("a.key", "hunter22")]
        .map(|(name, text)| scene.encrypt(name, text, &[]));
    scene.write("towline.yaml", "{app: test, secrets: {s: {files: [file]}}}");
    let before = |text: &str, end: &str| text.split(end).next().unwrap().as_bytes().to_vec();
    for damaged in [
        format!("<<<<<<< HEAD\n{yaml}=======\n{yaml}>>>>>>> other\n").into_bytes(),
        before(&yaml, "sops:"),
        [before(&yaml, "sops:"), b"# \xe5\n".into()].concat(),
        before(&env, "sops_"),
        before(&binary, ",iv:"),
    ] {
        std::fs::write(scene.dir().join("file"), damaged).unwrap();
        scene.natively(&["render"]).exits(2).says("file:").says("is damaged or has lost its `sops` section");
    }
    for plain in ["grep 'ENC[AES256_GCM,data:' *.yaml".into(), format!("a.yaml\0\0{yaml}")] {
        scene.write("file", &plain);
        assert_eq!(super::decoded(&scene.natively(&super::SHOW).succeeds().json()[0])["file"], plain);
    }
}
