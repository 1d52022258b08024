//! Steps that run in order.

use std::ops::Add;
use std::sync::Arc;

use serde_json::Value;

use crate::Diagnostic;
use crate::field_path::FieldPath;

type Function = dyn Fn(&mut Value) -> Result<(), Diagnostic> + Send + Sync;

/// A list of changes to an object, run from left to right. The default is empty and changes nothing.
///
/// `+` joins the members of two pipelines. It is associative, and running `a + b` is running `a` and then `b`.
#[derive(Clone, Default)]
pub struct Pipeline {
    label: Option<Arc<str>>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Step(Arc<Function>),
    Members(Arc<[Pipeline]>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Members([].into())
    }
}

impl Pipeline {
    /// One step. The label names it in errors.
    pub fn step(label: &str, change: impl Fn(&mut Value) -> Result<(), Diagnostic> + Send + Sync + 'static) -> Self {
        Self::unlabelled(change).labelled(label)
    }

    pub(crate) fn unlabelled(change: impl Fn(&mut Value) -> Result<(), Diagnostic> + Send + Sync + 'static) -> Self {
        Self { label: None, body: Body::Step(Arc::new(change)) }
    }

    /// A step that replaces a field by a function of its value, which is null if absent. A null result removes it.
    ///
    /// `path` is like `spec.containers[web].image`. In a list, `[0]` is an index and `[*]` every entry.
    ///
    /// # Errors
    ///
    /// If `path` is not a path of a field. A list entry that does not exist is an error only when the step runs.
    pub fn update(path: &str, change: impl Fn(Value) -> Value + Send + Sync + 'static) -> Result<Self, Diagnostic> {
        let field: FieldPath = path.parse()?;
        Ok(Self::step(path, move |object| {
            field.update(object, &|value| {
                *value = change(value.take());
                Ok(())
            })
        }))
    }

    /// A pipeline that runs these in order. Unlike with `+`, each stays one member even if it has no label.
    pub fn of(members: impl IntoIterator<Item = Self>) -> Self {
        Self { label: None, body: Body::Members(members.into_iter().collect()) }
    }

    /// Names the pipeline, in place of any earlier label. Errors of its steps begin with the label.
    #[must_use]
    pub fn labelled(self, label: &str) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Runs only on objects that pass the test.
    #[must_use]
    pub fn when(self, test: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self::unlabelled(move |object| if test(object) { self.change(object) } else { Ok(()) })
    }

    /// The name that its errors begin with, if it has been given one.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The members that `+` takes from this pipeline. One with a label is a single member, so that the label survives.
    pub fn members(&self) -> &[Self] {
        match &self.body {
            Body::Members(members) if self.label.is_none() => members,
            _ => std::slice::from_ref(self),
        }
    }

    /// Runs the steps on a copy of the object, and returns the copy.
    ///
    /// # Errors
    ///
    /// That of the first step that fails, with the labels of the pipelines around it in front of its message.
    pub fn run(&self, object: &Value) -> Result<Value, Diagnostic> {
        let mut changed = object.clone();
        self.change(&mut changed).map(|()| changed)
    }

    pub(crate) fn change(&self, object: &mut Value) -> Result<(), Diagnostic> {
        let result = match &self.body {
            Body::Step(change) => change(object),
            Body::Members(members) => members.iter().try_for_each(|member| member.change(object)),
        };
        result.map_err(|mut error| {
            self.label.iter().for_each(|label| error.message.insert_str(0, &format!("{label}: ")));
            error
        })
    }
}

impl Add for &Pipeline {
    type Output = Pipeline;

    fn add(self, other: Self) -> Pipeline {
        Pipeline::of(self.members().iter().chain(other.members()).cloned())
    }
}

impl Add for Pipeline {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        &self + &other
    }
}

impl std::fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.label().unwrap_or_default())?;
        match &self.body {
            Body::Step(_) => Ok(()),
            Body::Members(members) => f.debug_list().entries(members.iter()).finish(),
        }
    }
}
