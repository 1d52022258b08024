//! An imported Compose project, on real containers. It needs Compose on `PATH`.

use super::stage::{Stage, image};

/// `seed` writes a page into a volume, which `web` serves once `gate` is healthy and `seed` has completed. The
/// retries are for an emulated node on a busy machine.
const PROJECT: &str = r#"
services:
  gate:
    image: ${IMAGE}
    init: true
    command: [sh, -c, 'sleep 3; echo "$$GATE_TOKEN" > /tmp/open; exec sleep 9999']
    environment: {GATE_TOKEN: "${PASSWORD}"}
    healthcheck: {test: [CMD, grep, -qxF, "${PASSWORD}", /tmp/open], interval: 2s, retries: 100}
    stop_grace_period: 1s
  seed:
    image: ${IMAGE}
    entrypoint: [sh, -c, 'echo "$$0 $$(cat /etc/motd)" > /site/index.html', "${GREETING:-hello}"]
    volumes: [site:/site, ./motd:/etc/motd:ro]
    depends_on: {gate: {condition: service_healthy}}
  web:
    image: ${IMAGE}
    entrypoint: httpd -f -p 8080 -h /site
    environment: {URL: "db://app:${PASSWORD}@gate/$$(HOME)$$$$"}
    ports: ["80:8080"]
    volumes: [site:/site:ro]
    secrets: [key]
    healthcheck:
      test: test "$$(wget -qO- http://web:8080/)" = "${GREETING:-hello} from a file" && test $$$$ -gt 0
      interval: 2s
      retries: 100
    stop_grace_period: 1s
    depends_on: {seed: {condition: service_completed_successfully}}
volumes: {site: {}}
secrets: {key: {file: key.txt}}
"#;

#[test]
#[cfg_attr(not(real_node), ignore = "needs TOWLINE_TEST_KUBECONFIG")]
fn an_imported_compose_project_runs() {
    let stage = Stage::new("compose");
    stage.write("compose.yaml", PROJECT);
    stage.write(".env", format!("IMAGE={}\nPASSWORD='pa$(x)$$ \"word'", image()));
    stage.write("motd", "from a file");
    stage.write("key.txt", "a key");
    let namespace = stage.namespace.as_str();
    stage.towline(&["import", "compose", "--app", "compose", "-n", namespace]).succeeds();

    // The cluster may have no provisioner, so the claim gets a folder of the node.
    let volume = format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: {namespace}}}, spec: {{capacity: {{storage: 1Gi}}, \
         accessModes: [ReadWriteOnce], claimRef: {{namespace: {namespace}, name: site}}, \
         hostPath: {{path: /tmp/{namespace}, type: DirectoryOrCreate}}}}}}"
    );
    stage.write("volume.yaml", volume);
    stage.towline(&["apply", "-y", "-f", "volume.yaml", "--app", "volume", "-n", namespace]).succeeds();

    stage.towline(&["apply", "-y", "--set", "GREETING=hi"]).succeeds();
    let script = "wget -qO- http://web:8080/; echo \"$URL\"; cat /run/secrets/key";
    let seen = stage.towline(&["exec", "web", "--", "sh", "-c", script]).succeeds().stdout;
    assert_eq!(seen, "hi from a file\ndb://app:pa$(x)$$ \"word@gate/$(HOME)$$\na key");
}
