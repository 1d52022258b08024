use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::*;

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// Serves `files` on loopback, each behind a redirect as the real sites do.
fn site(files: HashMap<String, Vec<u8>>) -> release::Sites {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) = match path.strip_prefix("/storage").map(|path| files.get(path)) {
                None => (format!("302 Found\r\nLocation: /storage{path}"), &[][..]),
                Some(Some(body)) => ("200 OK".into(), &body[..]),
                Some(None) => ("404 Not Found".into(), &[][..]),
            };
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).unwrap();
            stream.write_all(body).unwrap();
        }
    });
    release::Sites { kubernetes: url.clone(), etcd: url.clone(), helm: url.clone(), kustomize: url.clone(), sops: url }
}

fn programs(root: &Path, files: HashMap<String, Vec<u8>>) -> Programs {
    Programs {
        chosen: Some(root.join("chosen")),
        path: vec![root.join("path")],
        cache: root.join("cache"),
        kubernetes: None,
        sites: site(files),
    }
}

fn script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Written by a child: a file that this process holds open can be "busy" when another test's thread forks.
    let mut write = Command::new("sh");
    assert!(
        write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(path).arg(body).status().unwrap().success()
    );
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn sum(content: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, content))
}

fn kubernetes_release() -> HashMap<String, Vec<u8>> {
    let mut files = HashMap::from([("/stable-1.34.txt".to_owned(), b"v1.34.7\n".to_vec())]);
    for name in ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
        let path = format!("/v1.34.7/bin/linux/{ARCH}/{name}");
        files.insert(format!("{path}.sha256"), sum(name.as_bytes()).into());
        files.insert(path, name.into());
    }
    files
}

#[test]
fn the_chosen_folder_comes_before_path_and_path_before_the_cache() {
    let root = tempfile::tempdir().unwrap();
    let places = ["chosen/etcd", "path/etcd", "cache/etcd/bin/etcd"].map(|place| root.path().join(place));
    places.iter().for_each(|place| script(place, "true"));
    fs::write(root.path().join("cache/etcd").join(COMPLETE), "").unwrap();
    let programs = programs(root.path(), HashMap::new());

    for place in places {
        assert_eq!(programs.find(Program::Etcd, &mut |_| {}).unwrap(), place);
        fs::remove_file(place).unwrap();
    }
}

#[test]
fn a_program_on_path_is_passed_over_when_another_version_is_asked_for() {
    let root = tempfile::tempdir().unwrap();
    script(&root.path().join("path/kube-apiserver"), "echo Kubernetes v1.33.4");
    let finds = |version| {
        let programs = programs(root.path(), HashMap::new()).kubernetes(version).unwrap();
        programs.find(Program::ApiServer, &mut |_| {}).is_ok()
    };
    assert_eq!(["1.33", "v1.33.4", "1.3", "1.34"].map(finds), [true, true, false, false]);
}

#[test]
fn a_version_is_only_numbers() {
    for version in ["latest", "1", "1.", "1.34/../x", "1.34 --force"] {
        assert!(programs(Path::new("unused"), HashMap::new()).kubernetes(version).unwrap_err().bad_setting);
    }
}

#[test]
fn concurrent_callers_install_once_over_the_remains_of_a_broken_install() {
    let root = tempfile::tempdir().unwrap();
    let calls = root.path().join("calls");
    let installer = format!(
        r#"echo "$9" >> '{}'; mkdir -p "$8/bin"; sleep 0.2; echo whole > "$8/bin/kubectl"; chmod +x "$8/bin/kubectl""#,
        calls.display()
    );
    script(&root.path().join("path/micromamba"), "exit 1");
    script(&root.path().join("path/conda"), &installer);
    script(&root.path().join("cache/kubernetes-client-1.34/bin/kubectl"), "half");
    let programs = programs(root.path(), HashMap::new());

    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let path = programs.find(Program::Kubectl, &mut |_| {}).unwrap();
                assert_eq!(fs::read_to_string(path).unwrap(), "whole\n");
            });
        }
    });
    assert_eq!(fs::read_to_string(calls).unwrap(), "kubernetes-client=1.34\n");
}

#[test]
#[cfg(target_os = "linux")]
fn without_an_installer_the_official_releases_are_downloaded() {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for name in ["etcdctl", "etcd"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive.append_data(&mut header, format!("etcd-release/{name}"), name.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let name = format!("etcd-v3.6.4-linux-{ARCH}.tar.gz");
    let mut files = kubernetes_release();
    files.insert("/v3.6.4/SHA256SUMS".into(), format!("{}  other.zip\n{}  {name}\n", sum(b""), sum(&archive)).into());
    files.insert(format!("/v3.6.4/{name}"), archive);
    let root = tempfile::tempdir().unwrap();
    let programs = programs(root.path(), files);

    let mut steps = Vec::new();
    for program in [Program::ApiServer, Program::Scheduler, Program::ControllerManager, Program::Etcd] {
        let path = programs.find(program, &mut |step| steps.push(step)).unwrap();
        assert!(is_executable(&path));
        assert_eq!(fs::read_to_string(path).unwrap(), program.file_name());
    }
    assert_eq!(steps.iter().filter(|step| matches!(step, Progress::Downloading { .. })).count(), 4);
}

#[test]
#[cfg(target_os = "linux")]
fn a_download_with_the_wrong_checksum_is_never_used() {
    let mut files = kubernetes_release();
    files.insert(format!("/v1.34.7/bin/linux/{ARCH}/kube-scheduler"), b"something else".to_vec());
    let root = tempfile::tempdir().unwrap();
    script(&root.path().join("path/mamba"), "echo no route to the channel >&2; exit 1");
    let programs = programs(root.path(), files);

    for program in [Program::Scheduler, Program::ApiServer] {
        let details = programs.find(program, &mut |_| {}).unwrap_err().details.join("\n");
        assert!(details.contains("no route to the channel"), "{details}");
        assert!(details.contains(&format!("has the checksum {}", sum(b"something else"))), "{details}");
    }
}
