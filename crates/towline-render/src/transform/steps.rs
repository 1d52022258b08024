//! The steps that a description can name.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::{Pipeline, Reach, SeedStep, charges};
use crate::budget::{self, Cost};
use crate::description::decode::{At, Named, Or};
use crate::description::keys::{Assignment, ContainerResources, Operation, OwnEnv, Step};
use crate::field_path::FieldPath;
use crate::problems::suggest;
use crate::yaml::Mark;
use crate::{Diagnostic, generate, kinds, limits, merge};

type Outcome<T = ()> = Result<T, Diagnostic>;

/// An empty map under one of these keys differs from an absent one, so it is not pruned.
const MEANT_EMPTY: &[&str] =
    &["emptyDir", "labelSelector", "namespaceSelector", "podSelector", "selector", "subresources", "openAPIV3Schema"];
const REQUIRED_TERMS: &str = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";

/// Resolves the names in a list of steps, so that a wrong one fails before anything runs.
pub(crate) struct Compiler<'a> {
    pub declared: &'a Named<Vec<At<Step>>>,
    pub registered: &'a BTreeMap<String, Pipeline>,
    /// Steps by their pipeline and position, so that all uses of a pipeline share their values.
    pub compiled: RefCell<HashMap<(String, usize), (Pipeline, Reach)>>,
}

#[derive(Default)]
struct Walk {
    /// The pipelines that are being expanded, to detect a cycle.
    chain: Vec<String>,
    seeds: Vec<SeedStep>,
    reaches: Vec<Reach>,
}

/// A list of steps, and what tells afterwards whether each had anything to do.
#[derive(Default)]
pub(crate) struct Compiled {
    pub pipeline: Pipeline,
    pub seeds: Vec<SeedStep>,
    pub reaches: Vec<Reach>,
}

impl Compiler<'_> {
    pub fn compile(&self, steps: &[At<Step>]) -> Outcome<Compiled> {
        let mut walk = Walk::default();
        Ok(Compiled { pipeline: self.list(steps, &mut walk)?, seeds: walk.seeds, reaches: walk.reaches })
    }

    fn list(&self, steps: &[At<Step>], walk: &mut Walk) -> Outcome<Pipeline> {
        let mut members = Vec::new();
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.is_valid) {
            budget::spend(charges::STEP, &step.mark)?;
            let member = match &step.value {
                Or::Short(name) => self.named(name, walk),
                Or::Full(keys) => {
                    walk.seeds.extend(SeedStep::of(keys, &step.mark));
                    self.shared(walk.chain.last(), index, keys, &step.mark).map(|(change, reach)| {
                        walk.reaches.push(reach);
                        change
                    })
                }
            };
            let (member, mark) = (member.map_err(|error| step.mark.locate(error))?, step.mark.clone());
            members.push(Pipeline::unlabelled(move |object| {
                budget::spend(Cost::VALUE, &mark)?;
                member.change(object).map_err(|error| mark.locate(error))
            }));
        }
        Ok(Pipeline::of(members))
    }

    fn shared(
        &self,
        pipeline: Option<&String>,
        index: usize,
        keys: &Operation,
        mark: &Mark,
    ) -> Outcome<(Pipeline, Reach)> {
        let reach = Reach::new(mark);
        let compile = || operation(keys).map(|change| (reach.watch(keys, charges::metered(change)), reach));
        let Some(pipeline) = pipeline else { return compile() };
        Ok(match self.compiled.borrow_mut().entry((pipeline.clone(), index)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(compile()?).clone(),
        })
    }

    fn named(&self, name: &str, walk: &mut Walk) -> Outcome<Pipeline> {
        if walk.chain.iter().any(|open| open == name) || walk.chain.len() > limits::CHAIN {
            let message = format!("pipelines go in a circle, or too deep: {} → {name}", walk.chain.join(" → "));
            return Err(Diagnostic::new(message).hint("remove one of these links"));
        }
        match (self.declared.get(name), self.registered.get(name)) {
            (Some(steps), _) => {
                walk.chain.push(name.into());
                let pipeline = self.list(steps, walk)?;
                walk.chain.pop();
                Ok(pipeline.labelled(name))
            }
            (_, Some(pipeline)) => Ok(pipeline.clone()),
            _ if name == "pruneEmpty" => Ok(charges::metered(prune_empty(Vec::new()))),
            _ => {
                let names =
                    self.declared.keys().chain(self.registered.keys()).map(String::as_str).chain(["pruneEmpty"]);
                Err(Diagnostic::new(format!("there is no pipeline `{name}`")).hint(suggest(name, names)))
            }
        }
    }
}

fn operation(keys: &Operation) -> Outcome<Pipeline> {
    let keys = keys.clone();
    let steps = [
        keys.set.map(|keys| assign("set", keys, |field, value| replace(field, charges::copy(value)?))),
        keys.append.map(|keys| assign("append", keys, append)),
        keys.remove.map(|path| {
            Ok(Pipeline::step("remove", move |object| {
                check_pod_path(&path, object)?;
                path.update(object, &|field| replace(field, Value::Null))
            }))
        }),
        keys.merge
            .map(Value::Object)
            .map(|patch| Ok(Pipeline::step("merge", move |object| merge::strategic(object, &patch)))),
        keys.json_patch.map(|operations| json_patch(json!(operations))),
        keys.set_env.map(|keys| set_env(&keys.env).map(|set| on_container("setEnv", keys.container, set))),
        keys.set_all_env
            .map(|env| set_env(&env).map(|set| on_pod("setAllEnv", move |spec| containers(spec).try_for_each(&set)))),
        keys.set_resources.map(|keys| Ok(with_resources("setResources", keys, |old, new| *old = new.clone()))),
        keys.with_resources.map(|keys| Ok(with_resources("withResources", keys, json_patch::merge))),
        keys.seed_resources.map(|keys| Ok(with_resources("seedResources", keys, fill))),
        keys.set_label.map(|labels| Ok(set_tags("setLabel", "labels", json!(labels)))),
        keys.set_annotation.map(|annotations| Ok(set_tags("setAnnotation", "annotations", json!(annotations)))),
        keys.append_volume
            .map(|volume| Ok(on_pod("appendVolume", move |spec| extend(&mut spec["volumes"], &json!(volume))))),
        keys.append_volume_mount.map(|mut mount| {
            let container = mount.remove("container").and_then(|name| name.as_str().map(String::from));
            Ok(on_container("appendVolumeMount", container, move |container| {
                extend(&mut container["volumeMounts"], &json!(mount))
            }))
        }),
        keys.without_container.map(|name| Ok(without_container(name))),
        keys.set_node_affinity.map(|affinity| {
            let path: FieldPath = "affinity.nodeAffinity".parse()?;
            Ok(on_pod("setNodeAffinity", move |spec| path.update(spec, &|field| replace(field, json!(affinity)))))
        }),
        keys.append_node_affinity.map(|condition| append_node_affinity(condition.into())),
        keys.seed_replicas.map(|count| Ok(seed_replicas(count))),
        keys.seed_image.map(|images| {
            let seed = |name, image| {
                on_container("seedImage", name, move |container| {
                    fill(&mut container["image"], &image);
                    Ok(())
                })
            };
            Ok(match images {
                Or::Short(image) => seed(None, json!(image)),
                Or::Full(images) => {
                    Pipeline::of(images.into_iter().map(|(name, image)| seed(Some(name), json!(image))))
                }
            })
        }),
        keys.prune_empty.map(|kept_paths| Ok(prune_empty(kept_paths.into_iter().map(|path| path.0).collect()))),
    ];
    let mut given = steps.into_iter().flatten();
    match (given.next(), given.next()) {
        (Some(step), None) => step,
        _ => Err(Diagnostic::new("a step takes exactly one key").hint("write each step as an entry of the list")),
    }
}

fn replace(field: &mut Value, value: Value) -> Outcome {
    *field = value;
    Ok(())
}

fn fill(field: &mut Value, value: &Value) {
    if field.is_null() || *field == json!({}) {
        *field = value.clone();
    }
}

fn append(list: &mut Value, item: &Value) -> Outcome {
    let missing = || Diagnostic::new("there is no list here").hint("correct the path, or make the list with `set`");
    list.as_array_mut().ok_or_else(missing)?.push(charges::copy(item)?);
    Ok(())
}

/// Appends to a list that need not exist.
fn extend(list: &mut Value, item: &Value) -> Outcome {
    fill(list, &json!([]));
    append(list, item)
}

fn assign(label: &str, keys: Assignment, change: fn(&mut Value, &Value) -> Outcome) -> Outcome<Pipeline> {
    let (path, value) = keys
        .path
        .zip(keys.value)
        .ok_or_else(|| Diagnostic::new(format!("`{label}` needs `path` and `value`")).hint("give both"))?;
    Ok(Pipeline::step(&format!("{label} {}", path.0), move |object| {
        check_pod_path(&path, object)?;
        path.check_lists(object)?;
        path.update(object, &|field| change(field, &value))
    }))
}

/// Kinds keep their pods in different places, so a path that suits one would pass another by.
fn check_pod_path(path: &FieldPath, object: &Value) -> Outcome {
    let Some(own) = kinds::built_in(object).and_then(kinds::pod_template) else { return Ok(()) };
    let meant = match path.0.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["spec", "template", ..] => "/spec/template",
        ["spec", "jobTemplate", ..] => "/spec/jobTemplate/spec/template",
        ["spec", "containers" | "initContainers" | "volumes", ..] => "",
        _ => own,
    };
    if meant == own {
        return Ok(());
    }
    let spec = format!("{own}/spec")[1..].replace('/', ".");
    let error = Diagnostic::new(format!("this kind has no such path: its pod is at `{spec}`"));
    Err(error.hint("give this kind a transform of its own, or use a step for pods, such as `setEnv`"))
}

fn drop_if_empty(parent: &mut Value, key: &str) {
    if let Some(map) = parent.as_object_mut()
        && map.get(key).is_some_and(|child| *child == json!([]) || *child == json!({}))
    {
        map.remove(key);
    }
}

fn set_tags(label: &str, key: &'static str, changes: Value) -> Pipeline {
    let patch = json!({"metadata": {key: changes}});
    Pipeline::step(label, move |object| {
        json_patch::merge(object, &patch);
        drop_if_empty(&mut object["metadata"], key);
        Ok(())
    })
}

fn json_patch(operations: Value) -> Outcome<Pipeline> {
    let patch: json_patch::Patch = serde_json::from_value(operations).map_err(|_| {
        Diagnostic::new("this is not a JSON patch")
            .hint("write each entry like {op: add, path: /spec/paused, value: true}")
    })?;
    Ok(Pipeline::step("jsonPatch", move |object| {
        patch.iter().enumerate().try_for_each(|(index, operation)| {
            charges::patch_operation(object, operation)?;
            json_patch::patch(object, std::slice::from_ref(operation)).map_err(|mut error| {
                error.operation = index;
                Diagnostic::new(error.to_string()).hint("correct the path, or narrow the transform with `match`")
            })
        })
    }))
}

/// `change` gets the pod spec, which is a map. Objects without one are left alone.
fn on_pod(label: &str, change: impl Fn(&mut Value) -> Outcome + Send + Sync + 'static) -> Pipeline {
    Pipeline::step(label, move |object| {
        let spec = kinds::pod_spec(object).and_then(|pointer| object.pointer_mut(&pointer));
        spec.filter(|spec| spec.is_object()).map_or(Ok(()), &change)
    })
}

/// Ordinary containers first. Each is a map.
fn containers(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    let mut lists: Vec<_> = spec
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(key, _)| kinds::CONTAINER_LISTS.contains(&key.as_str()))
        .collect();
    lists.sort_by_key(|(key, _)| *key != "containers");
    lists.into_iter().filter_map(|(_, list)| list.as_array_mut()).flatten().filter(|container| container.is_object())
}

fn on_container(
    label: &str,
    name: Option<String>,
    change: impl Fn(&mut Value) -> Outcome + Send + Sync + 'static,
) -> Pipeline {
    on_pod(label, move |spec| {
        let names: Vec<_> =
            containers(spec).filter_map(|container| container["name"].as_str().map(String::from)).collect();
        let container = containers(spec).find(|container| name.as_ref().is_none_or(|name| container["name"] == **name));
        let name = name.as_deref().unwrap_or_default();
        change(
            container
                .ok_or_else(|| Diagnostic::new(format!("there is no container `{name}`")).hint(suggest(name, names)))?,
        )
    })
}

fn set_env(env: &OwnEnv) -> Outcome<impl Fn(&mut Value) -> Outcome + use<>> {
    let variables: Vec<_> =
        env.set.iter().map(|(name, entry)| generate::variable(name, entry)).collect::<Outcome<_>>()?;
    let unset: HashSet<_> = env.unset.iter().cloned().collect();
    Ok(move |container: &mut Value| {
        if let Some(Value::Array(env)) = container.get_mut("env") {
            env.retain(|old| !old["name"].as_str().is_some_and(|name| unset.contains(name)));
        }
        drop_if_empty(container, "env");
        let old = container["env"].as_array().into_iter().flatten().enumerate();
        let last_of: HashMap<_, _> = old.map(|(index, old)| (old["name"].clone(), index)).collect();
        for variable in &variables {
            let env = &mut container["env"];
            match last_of.get(&variable["name"]) {
                Some(index) => env[index] = charges::copy(variable)?,
                None => extend(env, variable)?,
            }
        }
        Ok(())
    })
}

fn with_resources(label: &str, keys: ContainerResources, change: fn(&mut Value, &Value)) -> Pipeline {
    let resources = generate::resources(&keys.resources);
    on_container(label, keys.container, move |container| {
        change(&mut container["resources"], &resources);
        Ok(())
    })
}

fn without_container(name: String) -> Pipeline {
    on_pod("withoutContainer", move |spec| {
        for list in kinds::CONTAINER_LISTS {
            spec.get_mut(list)
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|list| list.retain(|container| container["name"] != *name));
        }
        Ok(())
    })
}

fn append_node_affinity(condition: Value) -> Outcome<Pipeline> {
    let (terms, conditions): (FieldPath, FieldPath) = (REQUIRED_TERMS.parse()?, "[*].matchExpressions".parse()?);
    Ok(on_pod("appendNodeAffinity", move |spec| {
        terms.update(spec, &|terms| {
            fill(terms, &json!([{}]));
            conditions.update(terms, &|list| extend(list, &condition))
        })
    }))
}

fn seed_replicas(count: u32) -> Pipeline {
    Pipeline::step("seedReplicas", move |object| {
        if kinds::has_replicas(object) && object["spec"].is_object() {
            fill(&mut object["spec"]["replicas"], &count.into());
        }
        Ok(())
    })
}

fn prune_empty(kept_paths: Vec<FieldPath>) -> Pipeline {
    Pipeline::step("pruneEmpty", move |object| {
        // An empty map in a custom kind often makes a choice, as an Issuer's `selfSigned: {}` does.
        let fields = object.as_object().filter(|_| kinds::built_in(object).is_none()).into_iter().flatten();
        let opaque: Vec<_> = fields.map(|(key, _)| key.clone()).filter(|key| key != "metadata").collect();
        prune(object, &kept_paths.iter().map(|path| &path.0[..]).chain(opaque.chunks(1)).collect::<Vec<_>>());
        Ok(())
    })
}

/// `kept_paths` are the paths not to prune, relative to `value`.
fn prune(value: &mut Value, kept_paths: &[&[String]]) {
    let below = |fits: &dyn Fn(&str) -> bool| -> Vec<_> {
        kept_paths
            .iter()
            .filter_map(|path| path.split_first().filter(|(step, _)| *step == "*" || fits(step)))
            .map(|(_, rest)| rest)
            .collect()
    };
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let kept_paths = below(&|step| step == index.to_string() || item["name"] == step);
                prune(item, &kept_paths);
            }
        }
        Value::Object(map) => map.retain(|key, child| {
            let kept_paths = below(&|step| step == key);
            if kept_paths.iter().any(|rest| rest.is_empty())
                || (child.is_object() && MEANT_EMPTY.contains(&key.as_str()))
            {
                return true;
            }
            prune(child, &kept_paths);
            !(child.is_null() || *child == json!({}) || *child == json!([]))
        }),
        _ => {}
    }
}
