//! From the keys of fleets to their waves.

use std::collections::BTreeMap;
use std::time::Duration;

use super::decode::{At, Decoder, Named};
use super::keys;
use super::scalars::missing;
use crate::problems::{Problems, suggest};
use crate::yaml::Node;
use crate::{Fleet, Wave};

const PARALLEL: u32 = 5;

/// Fleets are read before an environment is chosen, so nothing in them is filled in.
pub fn read(fleets: Option<&Node>, environments: &[String], problems: &mut Problems) -> BTreeMap<String, Vec<Wave>> {
    let fleets: Option<Named<keys::Fleet>> =
        fleets.filter(|node| !node.is_null()).and_then(|node| Decoder::resolved(problems).read(node));
    let valid = fleets.iter().flatten().filter(|(_, keys)| keys.is_valid);
    valid.map(|(name, keys)| (name.clone(), waves(name, keys, environments, problems))).collect()
}

fn waves(name: &String, keys: &At<keys::Fleet>, environments: &[String], problems: &mut Problems) -> Vec<Wave> {
    if environments.contains(name) {
        problems.error(keys.mark.error(format!("`{name}` names both a fleet and an environment")).hint("rename one"));
    }
    if keys.waves.is_empty() {
        problems.error(keys.mark.locate(missing("waves", "[[staging], [eu, us]]")));
    }
    if let Some(parallel) = keys.parallel.as_ref().filter(|parallel| parallel.value == 0) {
        problems.error(parallel.mark.error("no environment would ever be delivered").hint("write 1 or more"));
    }
    let fleet = Fleet {
        name: name.clone(),
        parallel: keys.parallel.as_deref().copied().unwrap_or(PARALLEL) as usize,
        tolerate: keys.tolerate.unwrap_or_default() as usize,
        wait: Duration::from_secs(keys.wait.as_deref().copied().unwrap_or_default()),
    };
    let (mut left, mut waves) = (Vec::from_iter(environments), Vec::new());
    for wave in &keys.waves {
        let (mut members, errors) = (Vec::new(), problems.errors.len());
        for pattern in wave.iter() {
            let escaped =
                Vec::from_iter(pattern.split('*').filter(|_| pattern.len() < 256).map(glob::Pattern::escape)).join("*");
            let glob = glob::Pattern::new(&escaped).unwrap_or_default();
            let before = members.len();
            members.extend(left.extract_if(.., |name| glob.matches(name)).cloned());
            if !environments.iter().any(|name| glob.matches(name)) {
                let error = pattern.mark.error(format!("no environment is named `{}`", pattern.escape_debug()));
                problems.error(error.hint(suggest(pattern, environments)));
            } else if members.len() == before && !pattern.contains('*') {
                // It would go earlier than the file seems to say.
                let error = pattern.mark.error(format!("`{}` is in this fleet already", pattern.value));
                problems.error(error.hint("an environment goes with the first wave that matches it; narrow that one"));
            }
        }
        if members.is_empty() && problems.errors.len() == errors {
            problems.error(wave.mark.error("this wave has no environment of its own").hint("remove it"));
        }
        waves.push(Wave { environments: members, fleet: Some(fleet.clone()) });
    }
    waves
}
