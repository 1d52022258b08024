//! Inputs as values.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{all_text, assert_same, assert_same_with, export, template};
use crate::harness::Scene;
use crate::sops::Keyed;

const DESCRIPTION: &str = r#"app: test
inputs:
  tag: "1.10"
  domain: {about: Public host name}
  url: "https://${domain}/${tag}"
  replicas: "2"
  port: {type: integer, default: 8080}
  least: "2"
  ratio: {type: number, default: 0.5}
  debug: {type: boolean, default: false}
  locked: "true"
  pull-policy: {default: Always, choices: [Always, Never]}
  memory: 128Mi
  args: {type: list, default: [serve]}
  db: {type: map, default: {host: db, port: 5432}}
workloads:
  web:
    image: example.com/web:${tag}
    pullPolicy: ${pull-policy}
    replicas: ${replicas}
    ports: {http: "${port}"}
    args: ${args}
    env: {URL: "${url}", FLAGS: "--debug=${debug} --ratio=${ratio}", DB: "${db.host}.${namespace}:${db.port}"}
    resources: {memory: ["${memory}", 1Gi]}
    security: {readOnlyRoot: "${locked}"}
    ingress: {hosts: ["${domain}"]}
    permissions: [{resources: [pods], verbs: [get]}]
    patch: {spec: {paused: "${debug}"}}
  api: {image: api, env: {WEB: "${workloads.web.address}"}, autoscale: {min: "${least}", max: 10, cpu: 70}, resources: {cpu: 1}}
secrets: {link: {values: {url: "${url}"}}}"#;

#[test]
fn the_chart_gives_what_a_render_gives_for_other_values() {
    let scene = Scene::without_namespace("export-values");
    scene.write("towline.yaml", DESCRIPTION);
    export(&scene, &[]).never_says("keeps its value");
    template(&scene, &[]).exits(1).says("the value domain is required");
    assert_same_with(&scene, "domain: a.example.com");
    assert_same_with(
        &scene,
        "{tag: '2.0', domain: b.example.com, replicas: 5, port: 90, least: 4, ratio: 3000000, debug: true, locked: false,
          pull-policy: Never, memory: 1Gi, args: [a, 'b c'], db: {host: pg, port: 1}}",
    );
    assert_same_with(&scene, "{domain: c.example.com, url: other, replicas: '0', ratio: 0.25}");
    let set = ["--set", "domain=d.example.com", "--set", "tag=20240506", "--set", "replicas=3"];
    assert_same(&scene, &set, &set);
    for wrong in
        ["tga: x", "tag: 1.10", "replicas: many", "pull-policy: Sometimes", "db: {user: a}", "args: []", "debug: 1"]
    {
        scene.write("given.yaml", wrong);
        template(&scene, &["--set", "domain=a.example.com", "-f", "given.yaml"]).exits(1).says("schema");
    }
}

#[test]
fn secret_inputs_and_decrypted_values_are_required_and_never_written() {
    let scene = Keyed::new(Scene::without_namespace("export-secrets"));
    scene.encrypt("db.yaml", "password: hunter22", &[]);
    scene.encrypt("in.env", "token=opensesame", &[]);
    scene.encrypt(
        "tls.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {tls.key: sealedkey}}",
        &[],
    );
    let description = "app: test
inputs: {token: {}, pin: {secret: true, default: pin-default}, url: 'https://${token}@example.com'}
secrets: {db: {from: db.yaml}, plain: {values: {a: b}}}
configs: {links: {values: {url: '${url}', pin: '${pin}'}}}
manifests: [tls.yaml]";
    scene.write("towline.yaml", description);
    export(&scene, &["--inputs", "in.env"])
        .says("`secrets.db`")
        .says("values of Secret/plain are in the chart as plain text");
    template(&scene, &["--set", "token=a,pin=b"]).exits(1).says("the value secrets.");
    scene.write(
        "given.yaml",
        "{token: opensesame, pin: pin-default, secrets: {db: {password: hunter22}, tls: {tls.key: sealedkey}}}",
    );
    assert_same(&scene, &["-f", "given.yaml"], &["--inputs", "in.env"]);

    scene.encrypt(
        "tls.yaml",
        "{apiVersion: v1, kind: Service, metadata: {name: far}, spec: {externalName: sealedkey}}",
        &[],
    );
    let before = all_text(&scene.dir().join("chart"));
    export(&scene, &["--inputs", "in.env"]).says("tls.yaml:1:1").says("Service/far is left out");
    let text = before + &all_text(&scene.dir().join("chart"));
    for secret in ["hunter22", "opensesame", "sealedkey", "pin-default"] {
        assert!(!text.contains(secret) && !text.contains(&BASE64_STANDARD.encode(secret)), "{secret} in {text}");
    }
}
