//! Objects that the app does not own: those that must exist, and those that the app amends.

use serde_json::Value;

use super::{Draft, Generated, Generator, Owner, missing};
use crate::description::existing::{absent, needs_cluster, partial};
use crate::description::keys::{Amendment, Existing, Foreign};
use crate::yaml::Mark;
use crate::{ObjectRef, Role};

impl Generator<'_> {
    pub(super) fn foreign(&mut self) {
        let app = self.app;
        self.each(&app.existing, Self::existing);
        for amendment in app.amend.iter().filter(|amendment| amendment.is_valid) {
            let made = self.amend(amendment, &amendment.mark);
            self.note(&amendment.mark, made);
        }
    }

    fn identify(&mut self, foreign: &Foreign) -> Generated<ObjectRef> {
        let unknown = || needs_cluster("the API version of this kind").hint("state `apiVersion`");
        self.lookup.identify(foreign, self.home)?.ok_or_else(unknown)
    }

    fn existing(&mut self, owner: Owner, keys: &Existing) -> Generated {
        if let Some(fields) = &keys.create {
            let object = partial(&self.identify(&keys.foreign)?, fields);
            self.push(Draft { role: Role::Provide, ..Draft::new(object, Some(owner.name), owner.mark) });
        } else if let Some(reference) = self.lookup.identify(&keys.foreign, self.home)?
            && self.lookup.object(&reference) == Some(None)
        {
            return Err(absent(&reference));
        }
        Ok(())
    }

    fn amend(&mut self, keys: &Amendment, mark: &Mark) -> Generated {
        let fields = keys.set.as_ref().ok_or_else(|| missing("set", "{spec: {minReadySeconds: 5}}"))?;
        let reference = self.identify(&keys.foreign)?;
        if self.lookup.object(&reference) == Some(None) {
            return Err(absent(&reference));
        }
        let draft = Draft::new(partial(&reference, fields), keys.name.as_deref().map(String::as_str), mark);
        self.push(Draft { role: Role::Amend, needs: keys.needs.0.clone(), ..draft });
        Ok(())
    }

    /// The object behind an `existing` entry of this name, if there is such an entry.
    pub(super) fn existing_object(&mut self, name: &str) -> Generated<Option<Value>> {
        let Some(keys) = self.app.existing.get(name) else { return Ok(None) };
        let reference = self.identify(&keys.foreign)?;
        match (self.lookup.object(&reference), &keys.create) {
            (Some(Some(live)), _) => Ok(Some(live.clone())),
            (_, Some(fields)) => Ok(Some(partial(&reference, fields))),
            (Some(None), None) => Err(keys.mark.locate(absent(&reference))),
            (None, None) => Err(needs_cluster(&format!("`existing.{name}`"))),
        }
    }
}
