//! Delivery policy written as `towline/` annotations.

use serde_json::Value;

use super::findings::{Findings, child_pointer};
use super::seed::Seed;
use crate::duration::parse_duration;
use crate::problems::suggest;
use crate::{Diagnostic, Entry, Method, Policy, Update};

const PREFIX: &str = "towline/";
const KNOWN: &[&str] = &[
    "method",
    "update",
    "save-config",
    "field-manager",
    "keep",
    "drain",
    "roll-on-config",
    "ready",
    "timeout",
    "needs",
    "seed",
];
/// Written by the engine, and so found on objects exported from a cluster.
const RESERVED: &[&str] = &["config", "created-for", "restarted-at"];

fn annotations(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    let all = object["metadata"]["annotations"].as_object().into_iter().flatten();
    all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

pub(super) fn check(object: &Value, findings: &mut Findings) {
    for (key, value) in annotations(object) {
        if let Err(mut error) = read(key, value, &mut Policy::default(), &mut Vec::new(), &mut Vec::new()) {
            error.message.insert_str(0, &format!("annotation `{key}`: "));
            findings.errors.push((child_pointer("/metadata/annotations", key), error));
        }
    }
}

/// Takes annotations that have passed [`check`].
pub(super) fn apply(entry: &mut Entry, seeds: &mut Vec<Seed>) {
    for (key, value) in annotations(entry.object.json()) {
        read(key, value, &mut entry.policy, &mut entry.needs, seeds).ok();
    }
}

fn read(
    key: &str,
    value: &str,
    policy: &mut Policy,
    needs: &mut Vec<String>,
    seeds: &mut Vec<Seed>,
) -> Result<(), Diagnostic> {
    policy.keep |= key == "helm.sh/resource-policy" && value.trim().eq_ignore_ascii_case("keep");
    let Some(name) = key.strip_prefix(PREFIX) else { return Ok(()) };
    let flag = || choose(value, &[("true", true), ("false", false)]);
    let list = || value.split(',').map(str::trim).filter(|item| !item.is_empty());
    match name {
        "method" => {
            policy.method =
                choose(value, &[("server", Method::Server), ("client", Method::Client), ("replace", Method::Replace)])?;
        }
        "update" => {
            policy.update =
                choose(value, &[("apply", Update::Apply), ("recreate", Update::Recreate), ("never", Update::Never)])?;
        }
        "save-config" => policy.save_config = flag()?,
        "field-manager" => policy.field_manager = Some(crate::policy::field_manager(value)?),
        "keep" => policy.keep = flag()?,
        "drain" => policy.drain = flag()?,
        "roll-on-config" => policy.roll_on_config = flag()?,
        "ready" => policy.ready = Some(value.parse()?),
        "timeout" => policy.timeout_seconds = Some(crate::policy::timeout_seconds(parse_duration(value)?)?),
        "needs" => needs.extend(list().map(Into::into)),
        "seed" => seeds.extend(list().map(str::parse).collect::<Result<Vec<Seed>, _>>()?),
        _ if RESERVED.contains(&name) => {}
        _ => return Err(Diagnostic::new("Towline has no such annotation").hint(suggest(name, KNOWN))),
    }
    Ok(())
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
    choices.iter().find(|(word, _)| *word == value).map(|(_, choice)| *choice).ok_or_else(|| {
        Diagnostic::new(format!("unknown value `{}`", value.escape_debug()))
            .hint(suggest(value, choices.iter().map(|(word, _)| word)))
    })
}
