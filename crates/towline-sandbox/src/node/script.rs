//! What a pod's annotations and image names tell its containers to do.

use std::time::Duration;

use serde_json::Value;

use crate::api::{items, text};

const PREFIX: &str = "sandbox.towline/";

/// The behaviour of one container.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Script {
    pub start_after: Duration,
    pub crash: Option<Crash>,
    pub log: String,
    pub pull_fails: bool,
    pub probe_fails: bool,
    pub run_for: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Crash {
    pub code: u8,
    /// `None` is every time.
    pub times: Option<u32>,
}

const PLAIN_CRASH: Crash = Crash { code: 1, times: None };

/// A pod's annotations, understood.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Steering {
    /// The container that `script` is for.
    container: String,
    script: Script,
    pub linger: Option<Duration>,
    /// An annotation that makes no sense. It stops the pod, so that it cannot go unnoticed.
    pub mistake: Option<String>,
}

impl Steering {
    pub fn of(pod: &Value) -> Self {
        let first = text(&pod["spec"]["containers"][0]["name"]);
        let mut steering = Self { container: first.to_owned(), ..Self::default() };
        for (key, value) in pod["metadata"]["annotations"].as_object().into_iter().flatten() {
            let Some(word) = key.strip_prefix(PREFIX) else { continue };
            if let Err(problem) = steering.take(word, text(value), pod) {
                steering.mistake = Some(format!("annotation {key}: {value} {problem}"));
            }
        }
        steering
    }

    fn take(&mut self, word: &str, value: &str, pod: &Value) -> Result<(), &'static str> {
        let script = &mut self.script;
        let fails = || if value == "fail" { Ok(true) } else { Err("is not \"fail\"") };
        match word {
            "start-after" => script.start_after = duration(value)?,
            "run-for" => script.run_for = Some(duration(value)?),
            "linger" => self.linger = Some(duration(value)?),
            "log" => value.clone_into(&mut script.log),
            "pull" => script.pull_fails = fails()?,
            "probe" => script.probe_fails = fails()?,
            "crash" => script.crash.get_or_insert(PLAIN_CRASH).code = value.parse().or(Err("is not an exit code"))?,
            "crash-times" => {
                script.crash.get_or_insert(PLAIN_CRASH).times = Some(value.parse().or(Err("is not a count"))?);
            }
            "container" => {
                let mut all = ["initContainers", "containers"].iter().flat_map(|key| items(&pod["spec"][key]));
                if !all.any(|container| container["name"] == value) {
                    return Err("is not a container of this pod");
                }
                value.clone_into(&mut self.container);
            }
            // Meant for a Service, but tools often put the same annotations on everything.
            "load-balancer" => {}
            _ => return Err("is set on an annotation that the sandbox does not know"),
        }
        Ok(())
    }

    pub fn script(&self, container: &Value) -> Script {
        let mut script = if container["name"] == *self.container { self.script.clone() } else { Script::default() };
        let says = |word| text(&container["image"]).contains(word);
        if says("crash") {
            script.crash.get_or_insert(PLAIN_CRASH);
        }
        if says("slow") && script.start_after.is_zero() {
            script.start_after = Duration::from_secs(5);
        }
        script.pull_fails |= says("missing");
        script
    }
}

fn duration(value: &str) -> Result<Duration, &'static str> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let parsed = value.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    // The cap keeps later sums of times from overflowing.
    parsed.map(|duration| duration.min(YEAR)).ok_or("is not a duration such as 3s or 500ms")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn steering(annotations: Value) -> Steering {
        let spec = json!({"containers": [{"name": "web"}, {"name": "proxy"}]});
        Steering::of(&json!({"metadata": {"annotations": annotations}, "spec": spec}))
    }

    #[test]
    fn annotations_steer_the_first_container_and_image_names_any() {
        let steering = steering(json!({"sandbox.towline/crash": "3", "sandbox.towline/start-after": "500ms"}));
        let web = steering.script(&json!({"name": "web", "image": "web"}));
        assert_eq!((web.crash, web.start_after), (Some(Crash { code: 3, times: None }), Duration::from_millis(500)));
        let proxy = steering.script(&json!({"name": "proxy", "image": "example.com/missing:1"}));
        assert_eq!(proxy, Script { pull_fails: true, ..Script::default() });
    }

    #[test]
    fn an_annotation_that_makes_no_sense_is_a_mistake() {
        let cases =
            [("crash", "yes"), ("linger", "-1s"), ("linger", "5"), ("pull", "no"), ("container", "db"), ("x", "")];
        for (word, value) in cases {
            let key = format!("{PREFIX}{word}");
            assert!(steering(json!({&key: value})).mistake.unwrap().contains(&key));
        }
    }
}
