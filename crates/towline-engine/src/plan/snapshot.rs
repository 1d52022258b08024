//! The app as JSON, for the record and for a saved plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use towline_render::Bundle;
use towline_render::internal::{ExposedBundle, SecretTexts};

use super::checks::checks_digest;
use super::read::Input;
use super::remembered::Remembered;
use crate::object::Digest;
use crate::report::{Error, secret_texts};

#[derive(Clone)]
pub(crate) struct Snapshot {
    /// As it was rendered.
    pub rendered: Arc<[u8]>,
    /// As it is after the run: outside the targets, the objects are those of the current revision.
    pub whole: Arc<[u8]>,
    pub remembered: Remembered,
    pub notes: BTreeMap<String, String>,
    /// What charts made up in that render.
    pub generated: Vec<String>,
    /// The secret values of `whole`.
    pub secrets: SecretTexts,
    /// Of the checks, if there are any.
    pub checks: Option<Digest>,
}

impl Snapshot {
    /// `current` is the current revision, if the run is on targets.
    pub(super) fn of(input: &Input<'_>, current: Option<Bundle>) -> Result<Self, Error> {
        let Input { bundle, scope, .. } = input;
        Remembered::require_settled(input)?;
        let rendered = encode(&ExposedBundle(bundle))?;
        let (mut whole, mut remembered) = (None, Remembered::after_run(input));
        if let Some(current) = current {
            if input.restores.is_some() {
                remembered = Remembered::after_partial_rollback(input, &current);
            }
            whole = Some(scope.carry_forward(bundle, current));
        }
        if input.restores.as_ref().is_some_and(|restores| !restores.unadopted.is_empty()) {
            whole.get_or_insert_with(|| bundle.clone()).entries.retain(|entry| !input.unadopts(&entry.object.id()));
        }
        let secrets = secret_texts(whole.as_ref().unwrap_or(bundle));
        let whole = whole.as_ref().map_or(Ok(rendered.clone()), |whole| encode(&ExposedBundle(whole)))?;
        Ok(Self {
            rendered,
            whole,
            remembered,
            notes: bundle.notes.clone(),
            generated: bundle.generated.clone(),
            secrets,
            checks: checks_digest(&input.base.key, bundle),
        })
    }
}

pub(super) fn encode(value: &impl Serialize) -> Result<Arc<[u8]>, Error> {
    serde_json::to_vec(value).map(Into::into).map_err(|error| Error::system(format!("cannot encode the app: {error}")))
}
