//! Whether a step has found anything to work on. One that never does is a typo, or is meant for other objects.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::Pipeline;
use crate::description::keys::Operation;
use crate::yaml::Mark;
use crate::{Diagnostic, kinds};

/// Shared between a compiled step, which notes what happens, and whoever asks afterwards.
#[derive(Clone)]
pub(crate) struct Reach(Arc<Notes>);

struct Notes {
    mark: Mark,
    has_run: AtomicBool,
    has_reached: AtomicBool,
}

impl Reach {
    pub(super) fn new(mark: &Mark) -> Self {
        Self(Arc::new(Notes { mark: mark.clone(), has_run: false.into(), has_reached: false.into() }))
    }

    /// The step that `keys` describe, noting what it finds.
    pub(super) fn watch(&self, keys: &Operation, step: Pipeline) -> Pipeline {
        let (notes, keys) = (self.0.clone(), keys.clone());
        Pipeline::unlabelled(move |object| {
            notes.has_run.store(true, Ordering::Relaxed);
            notes.has_reached.fetch_or(reaches(&keys, object), Ordering::Relaxed);
            step.change(object)
        })
    }

    /// An error for each of these steps that has run and found nothing. A pipeline's step need find something only in
    /// one of its uses.
    pub fn idle(steps: &[&Self]) -> Vec<Diagnostic> {
        let reaching = steps.iter().filter(|step| step.0.has_reached.load(Ordering::Relaxed));
        let mut settled: BTreeSet<_> = reaching.map(|step| step.0.mark.place()).collect();
        let idle =
            steps.iter().filter(|step| step.0.has_run.load(Ordering::Relaxed) && settled.insert(step.0.mark.place()));
        let error = |step: &&Self| {
            let error = step.0.mark.error("this step finds nothing to change in any object that it runs on");
            error.hint("check its path or name against `towline render`, or give the transform `optional: true`")
        };
        idle.map(error).collect()
    }
}

/// Whether the object has what the step works on.
fn reaches(keys: &Operation, object: &Value) -> bool {
    let pod = kinds::pod_spec(object).and_then(|pointer| object.pointer(&pointer));
    match keys {
        Operation { set: Some(keys), .. } | Operation { append: Some(keys), .. } => {
            keys.path.as_ref().is_some_and(|path| path.has_entries_in(object))
        }
        Operation { remove: Some(path), .. } => path.is_in(object),
        Operation { without_container: Some(name), .. } => {
            let lists = kinds::CONTAINER_LISTS.into_iter().filter_map(|list| pod?[list].as_array());
            lists.flatten().any(|container| container["name"] == **name)
        }
        Operation { seed_replicas: Some(_), .. } => kinds::has_replicas(object),
        Operation { merge: Some(_), .. }
        | Operation { json_patch: Some(_), .. }
        | Operation { set_label: Some(_), .. }
        | Operation { set_annotation: Some(_), .. }
        | Operation { prune_empty: Some(_), .. } => true,
        _ => pod.is_some(),
    }
}
