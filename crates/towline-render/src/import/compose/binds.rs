//! Bind mounts. One may hold config, data, source code or a part of the host, and only what is there can tell which.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Importer;
use super::configs::{Files, read};
use super::keys::Key;
use super::paths;
use super::volumes::DataMount;

/// A folder with more files and folders is not config.
const MOST_ENTRIES: usize = 100;
const HOST_FOLDERS: &str = "/dev /proc /sys /run /var/run /etc /lib /usr /boot /var/log /var/lib/docker /tmp/.X11-unix";
const DATA_FOLDERS: &str = "data db database storage uploads media logs log cache backup backups";
const CONFIG_TARGETS: [&str; 5] = ["/etc/", "conf", "initdb", "/html", "/templates"];
/// They only keep a folder in git.
const PLACEHOLDERS: [&str; 4] = [".git", ".gitkeep", ".gitignore", ".keep"];

const TOO_LARGE: &str = "it is more than the 1 MiB or 100 files that `files` can take, so put it in the image";

/// By its name, for a path that cannot be looked at.
fn looks_like_file(mount: &DataMount) -> bool {
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    [name(&mount.source), name(&mount.target)].iter().any(|name| {
        let has_extension = Path::new(name).extension().is_some_and(|extension| extension != "d");
        has_extension || name.ends_with("file") || name == ".env"
    })
}

fn is_for_data(mount: &Value) -> bool {
    let [source, target] =
        ["source", "target"].map(|key| mount[key].as_str().unwrap_or_default().trim_end_matches('/'));
    let is_named = |path: &str| {
        let last = path.rsplit(['/', '-', '_']).next().unwrap_or_default();
        DATA_FOLDERS.split(' ').any(|name| name == last) || last.ends_with("data")
    };
    let is_read_by_program = CONFIG_TARGETS.iter().any(|part| target.contains(part));
    mount["read_only"] != true && (is_named(target) || (is_named(source) && !is_read_by_program))
}

impl<'a> Importer<'a> {
    pub(super) fn bind(&mut self, service: &Key, mount: DataMount<'a>, files: &mut Files) {
        let (key, source) = (mount.key.clone(), PathBuf::from(&mount.source));
        let is_inside = self.paths.is_in_project(&source);
        let context = service.value["build"]["context"].as_str().map(Path::new);
        if !is_inside && (source.parent().is_none() || HOST_FOLDERS.split(' ').any(|host| source.starts_with(host))) {
            key.leave_out("it is a part of the host, and a pod gets none unless you add `mounts: {PATH: {host: ...}}`");
        } else if !is_inside && (mount.is_read_only || looks_like_file(&mount) || source.is_file()) {
            key.leave_out(
                "it is outside the project, so it was not read; if it belongs in the cluster, add it to `files`",
            );
        } else if !is_inside {
            self.data.push(mount);
        } else if context.is_some_and(|context| context.starts_with(&source)) {
            key.leave_out("it is the source of the image, which has to hold it");
        } else if source.is_dir() {
            self.bind_folder(mount, files);
        } else if source.exists() {
            self.bind_files(&mount, vec![(mount.target.clone(), source)], files);
        } else if looks_like_file(&mount) {
            key.leave_out("there is no such file; once there is, add it to `files`");
        } else {
            // Docker would make the folder.
            self.data.push(mount);
        }
    }

    fn bind_folder(&mut self, mount: DataMount<'a>, files: &mut Files) {
        // A service that only reads the folder has to see what another one writes.
        let services = self.root.get("services").children();
        let mut all = services.iter().flat_map(|service| service.get("volumes").children());
        if all.any(|other| other.value["source"] == mount.key.value["source"] && is_for_data(other.value)) {
            return self.data.push(mount);
        }
        let (mut found, mut seen) = (Vec::new(), 0);
        let mut open = vec![(mount.target.clone(), PathBuf::from(&mount.source))];
        while let Some((target, folder)) = open.pop() {
            let Ok(entries) =
                folder.read_dir().and_then(|all| all.take(MOST_ENTRIES + 1).collect::<Result<Vec<_>, _>>())
            else {
                return mount.key.leave_out("the folder cannot be read; if it holds data, give the workload `storage`");
            };
            for entry in entries.iter().filter(|entry| !PLACEHOLDERS.iter().any(|name| entry.file_name() == *name)) {
                seen += 1;
                if seen > MOST_ENTRIES {
                    return self.too_large(mount);
                }
                let (name, path) = (entry.file_name(), entry.path());
                let target = name.to_str().and_then(|name| paths::in_container(&format!("{target}/{name}")));
                match target.filter(|_| self.paths.is_in_project(&path)) {
                    Some(target) if path.is_dir() => open.push((target, path)),
                    Some(target) if path.is_file() => found.push((target, path)),
                    _ => mount
                        .key
                        .note("what is no plain file, or is a link out of the project, is left out of the folder"),
                }
            }
        }
        found.sort();
        let size = found.iter().filter_map(|(_, path)| path.metadata().ok()).map(|file| file.len()).sum();
        if found.is_empty() {
            self.data.push(mount);
        } else if !files.has_room(size) {
            self.too_large(mount);
        } else {
            mount.key.note("the folder is mounted file by file, so the image's other files there stay visible");
            self.bind_files(&mount, found, files);
        }
    }

    fn too_large(&mut self, mount: DataMount<'a>) {
        // An empty claim would hide what the image has there, and only a database's folder is sure to want that.
        if !mount.is_read_only && mount.target.starts_with("/var/lib/") {
            self.data.push(mount);
        } else {
            mount.key.leave_out(&format!("{TOO_LARGE}; if it holds data, give the workload `storage`"));
        }
    }

    fn bind_files(&mut self, mount: &DataMount, found: Vec<(String, PathBuf)>, files: &mut Files) {
        for (target, path) in found {
            match read(&path) {
                Ok(content) if files.has_room(content.len() as u64) => {
                    let file = self.file(&path, &content, false);
                    files.add(&mount.key, &target, file, content.len());
                    if !mount.is_read_only {
                        mount.key.note("its files are now read-only; if the program writes to them, use `storage`");
                    }
                }
                Ok(_) => mount.key.leave_out(TOO_LARGE),
                Err(error) => mount.key.leave_out(&format!("{} cannot be read: {error}", self.paths.relative(&path))),
            }
        }
    }
}
