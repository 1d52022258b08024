//! Limits and reservations.

use super::keys::Key;
use crate::import::Tree;

/// A count of bytes in the largest unit that divides it.
pub(super) fn quantity(bytes: u64) -> String {
    let unit = [(30, "Gi"), (20, "Mi"), (10, "Ki")].into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits);
    unit.map_or(bytes.to_string(), |(bits, unit)| format!("{}{unit}", bytes >> bits))
}

/// Zero means no limit.
pub(super) fn bytes(key: &Key) -> Option<u64> {
    key.number().filter(|bytes| *bytes > 0)
}

fn millicores(key: &Key) -> Option<u64> {
    key.read(|text| text.parse::<f64>().ok()).map(|cores| (cores * 1000.0).round() as u64).filter(|milli| *milli > 0)
}

pub(super) fn convert(service: &Key, workload: &mut Tree) {
    let resources = service.get("deploy").get("resources");
    let (limits, reservations) = (resources.get("limits"), resources.get("reservations"));
    let memory = [
        bytes(&reservations.get("memory")).or(bytes(&service.get("mem_reservation"))),
        bytes(&limits.get("memory")).or(bytes(&service.get("mem_limit"))),
    ];
    let cpu =
        [millicores(&reservations.get("cpus")), millicores(&limits.get("cpus")).or(millicores(&service.get("cpus")))];
    let cores = |milli: u64| if milli.is_multiple_of(1000) { (milli / 1000).to_string() } else { format!("{milli}m") };
    let mut keys = Tree::default().with("cpu", bounds(cpu, cores)).with("memory", bounds(memory, quantity));
    let devices = [reservations.get("devices").children(), service.get("gpus").children()].concat();
    let gpus: u64 = devices.iter().filter_map(gpus).sum();
    keys.add("extended", Tree::default().with("nvidia.com/gpu", (gpus > 0).then_some(gpus)));
    workload.add("resources", keys);
}

/// Without a request Kubernetes reserves the whole limit, where Compose reserves nothing.
fn bounds([request, limit]: [Option<u64>; 2], spell: fn(u64) -> String) -> Option<Tree> {
    request.or(limit)?;
    let request = request.map_or("0".into(), |request| spell(request.min(limit.unwrap_or(request))));
    Some(Tree::list([Some(request), limit.map(spell)]))
}

fn gpus(device: &Key) -> Option<u64> {
    let is_gpu = device.value["capabilities"].as_array().is_none_or(|all| all.iter().any(|one| one == "gpu"));
    if !is_gpu || device.value["driver"].as_str().is_some_and(|driver| driver != "nvidia") {
        return None;
    }
    device.accept();
    let count = device.get("count").read(|count| count.parse::<u16>().ok());
    if count.is_none() {
        device.note("a pod asks for a number of GPUs, and this one asks for one");
    }
    Some(count.unwrap_or(1).into())
}
