//! Steps that fill in a missing field, and so have no effect on a generated workload, which has it already.

use serde_json::Value;

use crate::description::keys::Operation;
use crate::yaml::Mark;
use crate::{Diagnostic, kinds};

#[derive(Clone)]
pub(crate) struct SeedStep {
    field: Field,
    mark: Mark,
}

#[derive(Clone, Copy)]
enum Field {
    Replicas,
    Image,
}

impl SeedStep {
    pub(super) fn of(keys: &Operation, mark: &Mark) -> Option<Self> {
        let field = keys.seed_replicas.map(|_| Field::Replicas).or(keys.seed_image.as_ref().map(|_| Field::Image))?;
        Some(Self { field, mark: mark.clone() })
    }

    /// An error if the workload's own value is still in each of its `payloads`, which no other step has cleared.
    pub fn refuse_if_ineffective(&self, generated: &Value, payloads: &[&Value]) -> Option<Diagnostic> {
        let own = self.values(generated);
        let (step, key) = match self.field {
            Field::Replicas => ("seedReplicas", "replicas"),
            Field::Image => ("seedImage", "image"),
        };
        (!own.is_empty() && payloads.iter().all(|payload| self.values(payload) == own)).then(|| {
            let message = format!("`{step}` does nothing to a generated workload, which has its `{key}` already");
            self.mark
                .error(message)
                .hint(format!("give the workload `seed: [{key}]`, or narrow the transform with `match`"))
        })
    }

    fn values<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        match self.field {
            Field::Replicas => object.pointer("/spec/replicas").into_iter().collect(),
            Field::Image => {
                let spec = kinds::pod_spec(object).and_then(|pointer| object.pointer(&pointer));
                let lists = kinds::CONTAINER_LISTS.into_iter().filter_map(|list| spec?[list].as_array());
                lists.flatten().filter_map(|container| container.get("image")).collect()
            }
        }
    }
}
