//! The app as JSON, for the record and for a saved plan.

use std::sync::Arc;

use towline_render::Bundle;

use super::read::Input;
use crate::object::Key;
use crate::record::Store;
use crate::report::Error;

#[derive(Clone)]
pub(crate) struct Snapshot {
    /// As it was rendered.
    pub rendered: Arc<[u8]>,
    /// As it is after the run: outside the targets, the objects are those of the current revision.
    pub whole: Arc<[u8]>,
    /// What charts made up in that render.
    pub generated: Vec<String>,
    /// For the digests of a saved plan.
    pub salt: Key,
}

impl Snapshot {
    pub(super) async fn of(input: &Input<'_>, salt: Key) -> Result<Self, Error> {
        let encode = |bundle: &Bundle| match serde_json::to_vec(bundle) {
            Ok(json) => Ok(Arc::<[u8]>::from(json)),
            Err(error) => Err(Error::system(format!("cannot encode the app: {error}"))),
        };
        let rendered = encode(&input.bundle)?;
        let whole = if input.options.targets.is_empty() {
            rendered.clone()
        } else {
            let current = Store::new(input.api, input.app()).read_current(&input.base).await?;
            encode(&input.scope.carry_forward(&input.bundle, current))?
        };
        Ok(Self { rendered, whole, generated: input.bundle.generated.clone(), salt })
    }
}
