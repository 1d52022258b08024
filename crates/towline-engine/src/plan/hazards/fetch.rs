//! Reading what the hazards have asked for. What may not be read is left unchecked.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::ObjectId;

use crate::cluster::{Collection, Filter, Listed};
use crate::object::Meta;
use crate::plan::read::Input;
use crate::report::{Cause, Refusal, Result};

/// A group and a kind.
pub(super) type Kind = (&'static str, &'static str);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Question {
    Get(ObjectId),
    /// In one namespace, or in all.
    List(Kind, Option<String>),
    /// A namespace, and a pod as JSON.
    Admit(String, String),
}

pub(super) enum Answer {
    /// For one object that does not exist, its id and null.
    Objects(Vec<(ObjectId, Value)>),
    Admitted(Value),
    Refused(Box<Refusal>),
    /// With the request, if its failure is worth telling.
    Unknown(Option<String>),
}

pub(super) async fn answer(input: &Input<'_>, questions: BTreeSet<Question>) -> Result<Vec<(Question, Answer)>> {
    let answers = questions.into_iter().map(|question| async move {
        let answer = match &question {
            Question::Get(id) => get(input, id).await?,
            Question::List(kind, namespace) => list(input, *kind, namespace.as_deref()).await,
            Question::Admit(namespace, pod) => admit(input, namespace, pod).await,
        };
        Ok((question, answer))
    });
    try_join_all(answers).await
}

fn collection(input: &Input<'_>, (group, kind): (&str, &str), namespace: Option<&str>) -> Option<Collection> {
    Some(input.baseline.discovery.any_version(&format!("{group}/v1"), kind)?.within(namespace))
}

async fn get(input: &Input<'_>, id: &ObjectId) -> Result<Answer> {
    let Some(collection) = collection(input, id.group_kind(), id.namespace.as_deref()) else {
        return Ok(Answer::Unknown(None));
    };
    let object = match input.api.get(&collection, &id.name).await {
        Err(error) if error.is_forbidden() => {
            return Ok(Answer::Unknown(Some(format!("get {}", collection.resource.plural))));
        }
        result => result?.unwrap_or_default(),
    };
    // A failing pod may print it.
    input.api.events.redactor.learn_object(&object, &Default::default());
    Ok(Answer::Objects(vec![(id.clone(), object)]))
}

async fn list(input: &Input<'_>, kind: Kind, namespace: Option<&str>) -> Answer {
    let Some(collection) = collection(input, kind, namespace) else { return Answer::Objects(Vec::new()) };
    let Some(objects) = input.api.list_unparsed_if_possible(&collection, &Filter::default()).await else {
        let scope = if collection.resource.namespaced && namespace.is_none() { " in all namespaces" } else { "" };
        return Answer::Unknown(Some(format!("list {}{scope}", collection.resource.plural)));
    };
    let with_id = |object: Listed| {
        let object = object.parse_without_owners(&collection.resource);
        (ObjectId::new(kind.0, kind.1, object["metadata"]["namespace"].as_str(), object.name()), object)
    };
    Answer::Objects(objects.into_iter().map(with_id).collect())
}

async fn admit(input: &Input<'_>, namespace: &str, pod: &str) -> Answer {
    if input.options.read_only {
        return Answer::Unknown(None);
    }
    let pod = serde_json::from_str(pod).unwrap_or_default();
    let is_about_pod = |refusal: &Refusal| {
        refusal.is_denial() || (refusal.code < 500 && !refusal.message.contains("cannot create resource"))
    };
    match input.api.try_create(&Collection::pods(Some(namespace)), &pod).await.map_err(|error| error.cause) {
        Ok(pod) => Answer::Admitted(pod),
        Err(Cause::Refused(refusal)) if is_about_pod(&refusal) => Answer::Refused(refusal),
        Err(_) => Answer::Unknown(Some("create pods as a dry run".into())),
    }
}
