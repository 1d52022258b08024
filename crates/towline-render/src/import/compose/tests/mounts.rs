use super::{Given, imported};
use crate::testing::{assert_mentions, field, ids};

#[test]
fn a_volume_becomes_storage_or_a_claim_that_its_pods_share_on_one_node() {
    let app = imported(
        "volumes: {rows: {name: shop_rows}, media: {name: shop_media}}\nservices:
          db: {image: db, user: '70', volumes: [{type: volume, source: rows, target: /var/lib/db/}]}
          proxy: {image: proxy, volumes: [{type: volume, source: media, target: /srv, read_only: true}]}
          web: {image: web, tmpfs: ['/tmp:size=64m'], volumes: [{type: volume, source: media, target: /media}]}",
    );
    let claims = Vec::from_iter(ids(&app.bundle).into_iter().filter(|id| id.starts_with("Persistent")));
    assert_eq!(claims.len(), 2);
    app.has("PersistentVolumeClaim/db-rows", &[("spec.resources.requests.storage", "1Gi")]);
    app.has(
        "Deployment/db",
        &[
            ("main.volumeMounts", "[{name: rows, mountPath: /var/lib/db, subPath: data}]"),
            ("pod.securityContext.fsGroup", "70"),
            ("pod.affinity", "null"),
        ],
    );
    let term = "pod.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey";
    app.has("Deployment/proxy", &[("main.volumeMounts[0].readOnly", "true"), (term, "kubernetes.io/hostname")]);
    app.has("Deployment/web", &[("pod.volumes[0].emptyDir", "{medium: Memory, sizeLimit: 64Mi}")]);
}

#[test]
fn a_bind_mount_goes_by_what_it_holds() {
    let app = Given {
        resolved: "services:
          web:
            image: web
            build: {context: '@/src'}
            volumes:
              - {type: bind, source: '@/db', target: /docker-entrypoint-initdb.d}
              - {type: bind, source: '@/app.ini', target: /etc/app.ini, read_only: true}
              - {type: bind, source: '@/data', target: /data}
              - {type: bind, source: '@/src', target: /app}
              - {type: volume, target: /app/node_modules}
              - {type: bind, source: '@/gone.conf', target: /gone.conf}
              - {type: bind, source: /var/run/docker.sock, target: /var/run/docker.sock}",
        files: &[
            ("db/a.sql", "select ${1}"),
            ("db/more/empty", ""),
            ("app.ini", "[db]\npassword = hush\n"),
            ("data/rows", "1"),
            ("src/main.py", "pass"),
        ],
        ..Given::default()
    }
    .import();
    let mounts = field(&app.bundle, "Deployment/web", "spec.template.spec.containers[0].volumeMounts");
    let mut paths = Vec::from_iter(mounts.as_array().unwrap().iter().map(|mount| mount["mountPath"].as_str().unwrap()));
    paths.sort();
    assert_eq!(
        paths,
        ["/data", "/docker-entrypoint-initdb.d/a.sql", "/docker-entrypoint-initdb.d/more/empty", "/etc/app.ini"]
    );
    assert_eq!(field(&app.bundle, "ConfigMap/web-files", "data")["docker-entrypoint-initdb.d_a.sql"], "select ${1}");
    assert_eq!(app.secret("web-files", "etc_app.ini"), "[db]\npassword = hush\n");
    app.reports(&[
        "[/app]: it is the source",
        "[/gone.conf]: there is no such file",
        "docker.sock]: it is a part of the host",
    ]);
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_project_is_read_through_a_bind_mount() {
    let outside = crate::testing::Project::new(&[("id", "hush")]);
    let inside = crate::testing::Project::new(&[("conf/a", "a")]);
    let (id, root) = (outside.0.path().join("id"), inside.0.path());
    std::os::unix::fs::symlink(&id, root.join("conf/link")).unwrap();
    std::os::unix::fs::symlink(root.join("conf"), root.join("conf/again")).unwrap();
    let bind =
        |source, target| serde_json::json!({"type": "bind", "source": source, "target": target, "read_only": true});
    let volumes = [bind(id, "/a"), bind(root.join("conf/link"), "/b"), bind(root.join("conf"), "/c")];
    let resolved = serde_json::json!({"name": "shop", "services": {"web": {"image": "web", "volumes": volumes}}});
    let project = super::Project { resolved, files: vec![root.join("compose.yaml")], ..Default::default() };
    let import = super::import(&project, None, root).unwrap();
    assert!(import.files().len() == 1 && !import.text().contains("link") && !import.text().contains("/a:"));
    assert_mentions(
        format!("{:?}", import.remarks),
        &["volumes[/a], services.web.volumes[/b]: it is outside the project"],
    );
}

#[test]
fn configs_and_secrets_become_files() {
    let project = "configs: {motd: {content: 'hi $${x}'}}
secrets: {db: {file: '@/db.txt'}, api: {environment: API}}
services:
  web: {image: web, configs: [{source: motd, mode: '0440'}], secrets: [{source: db}, {source: api, target: key}]}";
    let given = Given { resolved: project, variables: &[("API", "hush-2")], ..Given::default() };
    assert_mentions(given.try_import().err().unwrap(), &["secrets.db.file: cannot read", "put the file there"]);

    let app = Given { files: &[("db.txt", "hush-1\n")], ..given }.import();
    assert_eq!(
        [app.secret("web-files", "run_secrets_db"), app.secret("web-files", "run_secrets_key")],
        ["hush-1\n", "hush-2"]
    );
    app.has("ConfigMap/web-files", &[("data.motd", "'hi ${x}'")]);
    assert!(!app.public.contains("hush") && app.public.contains("0440"), "{}", app.public);
}
