//! Keeps pods from restarting on the run after an install.
//!
//! Many charts put a checksum of their Secret on the pod template. At the install, that sum is of another random
//! password than the Secret got. Afterwards `lookup` finds the real one, and the sum changes though nothing else has.

use futures::future::try_join_all;
use serde_json::Value;

use super::helm::{Helm, Template};
use super::live::{LiveObjects, identity};
use crate::object::Meta;
use crate::report::Result;

const ANNOTATIONS: &str = "/spec/template/metadata/annotations";

/// Gives each sum its live value if it is random where `lookup` finds nothing, which two renders offline show.
///
/// Only for inputs that the cluster already has. A sum of someone else's object is not random, and still rolls pods.
pub(super) async fn keep(cluster: LiveObjects<'_>, objects: &mut [Value], template: Template<'_>) -> Result<()> {
    let reads = objects.iter().enumerate().filter(|(_, object)| sums(object).next().is_some()).map(
        |(index, object)| async move {
            let live = cluster.read(object).await?;
            let changed = sums(object).filter_map(|(key, sum)| {
                annotation(&live, key).filter(|live| *live != sum).map(|live| (index, key.to_owned(), live.to_owned()))
            });
            Ok(changed.collect::<Vec<_>>())
        },
    );
    let changed: Result<Vec<_>> = try_join_all(reads).await;
    let changed = changed?.concat();
    if changed.is_empty() {
        return Ok(());
    }
    // A chart may refuse to render an upgrade without its passwords.
    let install = Template { is_upgrade: false, ..template };
    let render = || install.try_render(&Helm::Offline);
    let (Some(first), Some(second)) = futures::join!(render(), render()) else { return Ok(()) };
    for (index, key, live) in changed {
        let is_same = |other: &&Value| identity(other) == identity(&objects[index]);
        let [one, other] = [&first, &second].map(|render| annotation(render.objects.iter().find(is_same)?, &key));
        if let Some(annotations) = objects[index].pointer_mut(ANNOTATIONS).filter(|_| one != other) {
            annotations[key] = live.into();
        }
    }
    Ok(())
}

fn sums(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    let all = object.pointer(ANNOTATIONS).and_then(Value::as_object).into_iter().flatten();
    let is_sum = |text: &str| text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    all.map(|(key, value)| (key.as_str(), value.text())).filter(move |(_, text)| is_sum(text))
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.pointer(ANNOTATIONS)?[key].as_str()
}
