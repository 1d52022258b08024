//! The app's home namespace, which must exist before its lock and its record can.

use serde_json::{Value, json};

use super::Input;
use super::desired::Desired;
use crate::cluster::{Collection, Commit};
use crate::object::{CREATED_FOR, Meta};
use crate::report::Result;

#[derive(Clone, PartialEq)]
pub(crate) enum Home {
    Present,
    /// To be created as this, before the record can be.
    Missing(Value),
    /// Being deleted.
    Leaving(Value),
}

impl Home {
    pub(super) async fn read(input: &Input<'_>) -> Result<Self> {
        if input.baseline.stored.is_some() {
            return Ok(Self::Present);
        }
        let app = input.app();
        let metadata = json!({"name": app.namespace, "annotations": {CREATED_FOR: app.name}});
        match input.api.get(&Collection::namespaces(), &app.namespace).await {
            Ok(None) => Ok(Self::Missing(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))),
            Ok(Some(namespace)) if namespace.is_terminating() => Ok(Self::Leaving(namespace)),
            // An account that is confined to a namespace has been given one that exists.
            Err(error) if !error.is_forbidden() => Err(error),
            _ => Ok(Self::Present),
        }
    }

    /// As it will be created: as the app declares it, or else bare, which the server is asked about.
    pub async fn check(self, input: &Input<'_>, declared: Option<&Desired>) -> Result<Self> {
        match (self, declared) {
            (Self::Missing(_), Some(declared)) => Ok(Self::Missing((*declared.payload).clone())),
            (Self::Missing(namespace), None) if !input.options.read_only => {
                let manager = &input.bundle.settings.field_manager;
                match input.api.create(&Collection::namespaces(), &namespace, manager, Commit::DryRun).await {
                    Err(error) if !error.is_conflict() => Err(error),
                    _ => Ok(Self::Missing(namespace)),
                }
            }
            (home, _) => Ok(home),
        }
    }
}
