//! Which of another environment's values an app takes in a promotion.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::App;
use super::load::Files;
use crate::budget::{self, Cost};
use crate::description::inputs::Inputs;
use crate::description::references::{Resolver, Stage};
use crate::scalars::spelling;
use crate::secrecy::StandIns;
use crate::{Diagnostic, Error, Facts, Header};

/// What the current revision of an environment was given. It holds no secret.
#[derive(Clone, Debug)]
pub struct Proved {
    /// With its namespace.
    pub header: Header,
    /// All that are not secret.
    pub inputs: BTreeMap<String, Value>,
    /// As [`Load::images`](crate::Load::images).
    pub images: Vec<(String, String)>,
}

impl App {
    /// The same app with the remembered inputs of another environment, less those that are secret or either environment's own.
    ///
    /// # Errors
    ///
    /// If one of them, or an image, is given with another value.
    #[doc(hidden)]
    pub fn promoted(mut self, from: &Proved) -> Result<Self, Error> {
        let source = from.header.environment.as_deref().unwrap_or_default();
        if !self.images.is_empty() && self.images != from.images {
            let error = Diagnostic::new(format!("--image is given, and {source} has proved other images"));
            return Err(error.hint("leave it out, or deliver it with `towline apply`").into());
        }
        self.images.clone_from(&from.images);
        let files = Arc::make_mut(&mut self.files);
        let mut theirs = files.inputs.clone();
        from.inputs.iter().for_each(|(name, value)| _ = theirs.get_mut(name).map(|input| input.force(value)));
        // Those whose default refers to another come last, when that one has travelled.
        let mut names = Vec::from_iter(files.inputs.keys().cloned());
        names.sort_by_key(|name| {
            files.inputs[name].default.as_ref().is_some_and(|node| node.to_json().to_string().contains("${"))
        });
        for name in names {
            let (Files { layered, inputs, header, .. }, Some(value)) = (&*files, from.inputs.get(&name)) else {
                continue;
            };
            let is_set = layered.environment_inputs.contains_key(&name)
                || layered.own_inputs.get(source).is_some_and(|own| own.contains(&name));
            // A default such as `${environment}.example.com` makes a value the environment's own too.
            let is_default = |header, inputs| default(files, header, inputs, &name) == Some(spelling(value));
            let is_own = is_set || (is_default(&from.header, &theirs) && !is_default(header, inputs));
            let input = &mut files.inputs[&name];
            if input.declaration.remember && !input.is_secret() && !is_own {
                input.promote(&name, value, source)?;
            }
        }
        Ok(self)
    }
}

fn default(files: &Files, header: &Header, inputs: &Inputs, name: &str) -> Option<String> {
    let (node, facts, stand_ins) = (inputs.get(name)?.default.as_ref()?, Facts::default(), StandIns::default());
    let resolve = || {
        let mut resolver = Resolver::new(&files.layered.tree, inputs, header, &facts, Stage::Early, &stand_ins);
        Ok::<_, Error>(spelling(&resolver.value(node, None).to_json()))
    };
    budget::within(Cost::default(), resolve).ok()
}
