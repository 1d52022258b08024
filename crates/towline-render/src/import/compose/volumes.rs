//! Volumes as storage, claims and scratch space.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::configs::Files;
use super::keys::Key;
use super::resources::{bytes, quantity};
use super::{Importer, free_name, paths};
use crate::import::{Tree, app_name};

/// Compose gives a volume no size.
const SIZE: &str = "1Gi";
const SHARING_LABEL: &str = "shares-claims";

/// A mount of something that has to outlive the pod.
pub(super) struct DataMount<'a> {
    pub key: Key<'a>,
    pub service: String,
    /// The name of a volume, or the path of a folder.
    pub source: String,
    pub target: String,
    pub is_read_only: bool,
}

fn in_memory(bytes: Option<u64>) -> Tree {
    Tree::default().with("empty", Tree::default().with("memory", true).with("size", bytes.map(quantity)))
}

/// `64m`, as the options of a tmpfs have it.
fn tmpfs_size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = ["", "k", "m", "g"].iter().position(|unit| unit.eq_ignore_ascii_case(&text[number.len()..]))?;
    number.parse::<u64>().ok()?.checked_mul(1 << (10 * unit)).filter(|bytes| *bytes > 0)
}

impl<'a> Importer<'a> {
    pub(super) fn mounts(&mut self, service: &Key<'a>, workload: &mut Tree) {
        let mut mounts = IndexMap::new();
        for link in service.get("volumes_from").children() {
            let lender = link.read(|link| {
                let (name, mode) = link.split_once(':').unwrap_or((link, ""));
                Some((self.root.get("services").get(name), mode == "ro")).filter(|(lender, _)| lender.exists())
            });
            if let Some((lender, is_read_only)) = lender {
                mounts.extend(targets(&lender).map(|(target, key)| (target, (key, is_read_only))));
            }
        }
        mounts.extend(targets(service).map(|(target, key)| (target, (key, false))));
        // What is mounted deeper hides the files of a folder above it.
        mounts.sort_keys();
        let mut files = Files::default();
        for (target, (key, is_read_only)) in mounts {
            files.hide(&target);
            // These say how Docker reaches a folder of the host.
            ["create_host_path", "selinux"].iter().for_each(|name| key.get("bind").get(name).accept());
            key.get("consistency").accept();
            let is_read_only = key.get("read_only").is_true() || is_read_only;
            let (kind, source) = (key.get("type").text().unwrap_or_default(), key.get("source").text());
            let lender = key.path.get(1).cloned().unwrap_or_default();
            let source = source.or_else(|| self.is_lent(&lender).then(|| format!("{lender}{target}")));
            let mount = |source| DataMount {
                key: key.clone(),
                service: service.name().into(),
                source,
                target: target.clone(),
                is_read_only,
            };
            match (kind.as_str(), source) {
                ("tmpfs", _) => workload.at("mounts").set(&target, in_memory(bytes(&key.get("tmpfs").get("size")))),
                ("bind", Some(source)) => self.bind(service, mount(source), &mut files),
                ("volume", Some(_)) if target.ends_with("/node_modules") && service.get("build").exists() => {
                    key.leave_out("Docker fills it from the image, and a claim would hide the image's modules");
                }
                ("volume", Some(source)) => self.data.push(mount(source)),
                // Docker fills it from the image, so the container's own folder comes closest.
                ("volume", None) if service.value["read_only"] != true => {
                    key.leave_out("it has no name, so the container's own folder serves; to keep data, add `storage`");
                }
                ("volume", None) => {
                    workload.at("mounts").at(&target).set("empty", Tree::default());
                    key.note("it has no name, so it is scratch space, which starts empty and ends with the pod");
                }
                _ => key.leave_out("only volumes, bind mounts and tmpfs have a counterpart"),
            }
        }
        for key in service.get("tmpfs").children() {
            let text = key.text().unwrap_or_default();
            let (path, options) = text.split_once(':').unwrap_or((&text, ""));
            let size = options.split(',').find_map(|option| tmpfs_size(option.strip_prefix("size=")?));
            if options.split(',').filter(|option| !option.is_empty()).count() > usize::from(size.is_some()) {
                key.note("of its options, only a size in bytes has a counterpart");
            }
            match paths::in_container(path) {
                Some(path) => workload.at("mounts").set(&path, in_memory(size)),
                None => key.leave_out("nothing can be mounted at this path"),
            }
        }
        if let Some(size) = bytes(&service.get("shm_size")) {
            workload.at("mounts").set("/dev/shm", in_memory(Some(size)));
        }
        self.configs(service, &mut files, workload);
        workload.add("files", files.into_tree());
    }

    fn is_lent(&self, service: &str) -> bool {
        let services = self.root.get("services").children();
        let mut links = services.iter().flat_map(|other| other.get("volumes_from").children());
        links.any(|link| link.value.as_str().is_some_and(|link| link.split(':').next() == Some(service)))
    }

    /// Gives each volume a claim, once all of its mounts are known.
    pub(super) fn claims(&mut self) {
        let mut volumes = IndexMap::<String, Vec<DataMount>>::new();
        std::mem::take(&mut self.data)
            .into_iter()
            .for_each(|one| volumes.entry(one.source.clone()).or_default().push(one));
        let (mut taken, mut sharing) = (IndexSet::new(), IndexSet::new());
        for (source, mounts) in &volumes {
            let declared = self.root.get("volumes").get(source);
            declared.get("name").accept();
            declared.get("driver").read(|driver| (driver == "local").then_some(()));
            if declared.get("external").is_true() {
                declared.get("external").note("the cluster does not have the volume, so the app makes a claim for it");
            }
            if !declared.exists() && mounts.iter().all(|mount| mount.is_read_only) {
                for mount in mounts {
                    self.workload(&mount.service).at("mounts").at(&mount.target).set("empty", Tree::default());
                    mount.key.note("it has no files and nothing writes to it, so it is an empty folder");
                }
                continue;
            }
            if volumes.keys().any(|other| other != source && Path::new(source).starts_with(other)) {
                let note =
                    "another mount holds this folder too, but their claims are separate; `subPath` can join them";
                mounts.iter().for_each(|mount| mount.key.note(note));
            }
            // The root of a new disk holds `lost+found`, and a database refuses to start in a folder that is not empty.
            let is_for_database = mounts.iter().any(|mount| mount.target.starts_with("/var/lib/"));
            let sub_path = |mount| sub_path(mount, is_for_database);
            let wanted = app_name(source.rsplit(['/', '\\']).next().unwrap_or_default());
            if let [mount @ DataMount { is_read_only: false, service, .. }] = &mounts[..] {
                let owner = self.hosts.workload(service).to_owned();
                let wanted = wanted.strip_prefix(&format!("{owner}-")).unwrap_or(&wanted);
                let is_taken = |name: &str| {
                    ["files", "secret-files"].contains(&name) || taken.contains(&format!("{owner}-{name}"))
                };
                let name = free_name(wanted, '-', is_taken);
                taken.insert(format!("{owner}-{name}"));
                let storage = Tree::default().with("path", mount.target.as_str()).with("size", SIZE);
                self.workload(service).at("storage").set(&name, storage.with("subPath", sub_path(mount)));
            } else {
                let name = free_name(&wanted, '-', |name| taken.contains(name));
                taken.insert(name.clone());
                let is_used = mounts.iter().any(|mount| self.is_active(&mount.service));
                let claim = Tree::default().with("size", SIZE).with("enabled", (!is_used).then_some(false));
                self.import.description.at("claims").set(&name, claim);
                for mount in mounts {
                    let keys = Tree::default().with("claim", name.as_str()).with("subPath", sub_path(mount));
                    let keys = keys.with("readOnly", mount.is_read_only.then_some(true));
                    self.workload(&mount.service).at("mounts").set(&mount.target, keys);
                }
            }
            for mount in mounts {
                let workload = self.workload(&mount.service);
                let is_single = workload.get("replicas").is_none_or(|count| *count == 1u64.into());
                if !is_single || mounts.iter().any(|other| other.service != mount.service) {
                    sharing.insert(mount.service.clone());
                    mount.key.note("several pods mount the claim, so they run on one node, as they do in Compose");
                }
                // A new claim belongs to root, where Docker gives a new volume the owner of the image's folder.
                let security = workload.get("security");
                let group = security.and_then(|keys| keys.get("group").or(keys.get("user"))).cloned();
                if let Some(group) = group.filter(|group| *group != 0u32.into()) {
                    workload.at("security").set("fsGroup", group);
                }
                (if declared.exists() { &declared } else { &mount.key }).to_do(
                    &format!("each is a claim of {SIZE} that starts empty, without present data or the image's files"),
                    "set its `size`, and copy in what it should hold",
                );
            }
        }
        sharing.iter().for_each(|service| self.keep_together(service));
    }

    /// Most storage can be mounted by one node at a time.
    fn keep_together(&mut self, service: &str) {
        let label = Tree::default().with(SHARING_LABEL, self.app.as_str());
        let term = Tree::default().with("labelSelector", Tree::default().with("matchLabels", label.clone()));
        let workload = self.workload(service);
        workload.set("podLabels", label);
        let affinity = workload.at("podPatch").at("affinity").at("podAffinity");
        let terms = vec![term.with("topologyKey", "kubernetes.io/hostname")];
        affinity.set("requiredDuringSchedulingIgnoredDuringExecution", terms);
    }
}

fn sub_path(mount: &DataMount, needs_empty_root: bool) -> Option<String> {
    // A claim never gets the image's files, which is what this asks for.
    mount.key.get("volume").get("nocopy").accept();
    let parts = [needs_empty_root.then(|| "data".into()), mount.key.get("volume").get("subpath").text()];
    parts.into_iter().flatten().reduce(|root, rest| format!("{root}/{rest}"))
}

fn targets<'a>(service: &Key<'a>) -> impl Iterator<Item = (String, Key<'a>)> + use<'a> {
    service.get("volumes").children().into_iter().filter_map(|key| {
        let target = key.get("target").read(paths::in_container);
        if target.is_none() {
            key.leave_out("nothing can be mounted at this path");
        }
        Some((target?, key))
    })
}
