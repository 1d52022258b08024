//! A health check as a startup and a readiness probe. There is no liveness probe, since Compose does not restart an
//! unhealthy container.

use serde_json::Value;

use super::keys::Key;
use super::template;
use super::text::{Part, Source, has_secret};
use super::{Importer, free_name};
use crate::duration::parse_duration;
use crate::import::Tree;

/// Docker's defaults, in seconds.
const INTERVAL: u64 = 30;
const TIMEOUT: u64 = 30;
const START_INTERVAL: u64 = 5;
const RETRIES: u64 = 3;
/// How long a startup probe waits unless it is told otherwise.
const STARTUP: u64 = 300;

/// Rounded up, since Kubernetes counts whole seconds.
pub(super) fn seconds(key: &Key) -> Option<u64> {
    let is_tiny = |text: &str| text.ends_with("µs") || text.ends_with("ns");
    key.read(|text| if is_tiny(text) { Some(1) } else { Some(parse_duration(text).ok()?.as_secs_f64().ceil() as u64) })
}

impl Importer<'_> {
    /// Sets `probe` if the service has a health check, or turns it off.
    pub(super) fn health_check(&mut self, service: &Key, workload: &mut Tree) {
        let check = service.get("healthcheck");
        let test = check.get("test");
        if check.get("disable").is_true() || test.value[0] == "NONE" {
            check.accept();
            return workload.set("probe", false);
        }
        let words = test.texts();
        let Some((form, words)) = words.split_first().filter(|(_, words)| !words.is_empty()) else {
            if check.exists() {
                check.leave_out("without `test` it tunes the image's own health check, which Kubernetes does not run");
            }
            return;
        };
        let written = match test.written {
            Value::Array(items) => items.iter().skip(1).map(template::all_pieces).collect(),
            line => vec![template::all_pieces(line)],
        };
        let words = self.command(&test, words, &written);
        let exec = self.program(&test, form == "CMD-SHELL", words, workload.at("env"));

        let positive = |name, default| seconds(&check.get(name)).filter(|given| *given > 0).unwrap_or(default);
        let (period, timeout) = (positive("interval", INTERVAL), positive("timeout", TIMEOUT));
        let retries = check.get("retries").number().filter(|given| *given > 0).unwrap_or(RETRIES);
        let start_period = positive("start_interval", START_INTERVAL.min(period));
        // A failed startup probe restarts the container, so it waits at least as long as Compose would.
        let patience = positive("start_period", 0).saturating_add(period.saturating_mul(retries));
        let startup = Tree::default()
            .with("period", (start_period != period).then(|| format!("{start_period}s")))
            .with("failures", (patience > STARTUP).then(|| patience.div_ceil(start_period).min(i32::MAX as u64)));
        let probe = Tree::default().with("exec", exec).with("period", format!("{period}s"));
        let probe = probe.with("timeout", format!("{timeout}s")).with("failures", retries).with("startup", startup);
        workload.set("probe", probe);
    }

    /// The kubelet puts no value of a Secret into a probe, so a shell has to read it from a variable.
    fn program(&mut self, test: &Key, is_script: bool, words: Vec<Vec<Part>>, env: &mut Tree) -> Vec<Tree> {
        let literal = |text: &str| Part { text: text.into(), source: Source::Literal };
        let shell = |script| vec!["/bin/sh".into(), "-c".into(), script];
        let is_secret = words.iter().any(|parts| has_secret(parts));
        if is_script {
            let script = self.expanded(test, &words.join(&literal(" ")), env);
            if !is_secret {
                return shell(script);
            }
            let name = free_name("HEALTHCHECK", '_', |name| env.get(name).is_some());
            env.set(&name, script);
            return shell(format!("eval \"${name}\"").into());
        }
        if !is_secret {
            return words.iter().map(|parts| self.expanded(test, parts, env)).collect();
        }
        test.note("it holds a secret, so the probe runs it through /bin/sh, which the image must have");
        let mut script = vec![literal("exec")];
        for parts in words {
            script.push(literal(" \""));
            for part in parts {
                let quoted = ["\\", "\"", "`", "$"]
                    .iter()
                    .fold(part.text.clone(), |text, special| text.replace(special, &format!("\\{special}")));
                script.push(match &part.source {
                    Source::Secret(name) => literal(&format!("${{{}}}", self.secret_variable(name, &part.text, env))),
                    _ if quoted == part.text => part,
                    _ => literal(&quoted),
                });
            }
            script.push(literal("\""));
        }
        shell(self.expanded(test, &script, env))
    }
}
