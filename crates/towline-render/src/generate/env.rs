//! The variables of a container.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Generated, Generator, one_of, refuse};
use crate::description::decode::{At, Or};
use crate::description::keys::{Env, EnvFrom, EnvSource, OwnEnv};
use crate::problems::suggest;
use crate::{Diagnostic, limits, names};

pub(crate) fn variable(name: &str, entry: &At<Or<String, EnvSource>>) -> Generated<Value> {
    let make = || {
        names::variable(name)?;
        let EnvSource { secret, config, key, optional, field, resource, divisor } = match &entry.value {
            Or::Short(text) if text.contains('\0') => {
                return refuse(format!("`{name}` holds a NUL character"), "remove it");
            }
            Or::Short(text) => return Ok(json!({"name": name, "value": text})),
            Or::Full(source) => source,
        };
        one_of(&[
            ("secret", secret.is_some()),
            ("config", config.is_some()),
            ("field", field.is_some()),
            ("resource", resource.is_some()),
        ])?;
        let object = secret.as_ref().or(config.as_ref());
        if (object.is_none() && (key.is_some() || optional.is_some())) || (resource.is_none() && divisor.is_some()) {
            return refuse(
                "a key here does not suit the source",
                "`key` and `optional` go with `secret` or `config`, and `divisor` with `resource`",
            );
        }
        let reference = || json!({"name": object, "key": key.as_deref().unwrap_or(name), "optional": optional});
        let mut source = json!({
            "secretKeyRef": secret.as_ref().map(|_| reference()),
            "configMapKeyRef": config.as_ref().map(|_| reference()),
            "fieldRef": field.as_ref().map(|path| json!({"fieldPath": path})),
            "resourceFieldRef": resource.as_ref().map(|resource| json!({"resource": resource, "divisor": divisor})),
        });
        super::drop_nulls(&mut source);
        Ok(json!({"name": name, "valueFrom": source}))
    };
    make().map_err(|error| entry.mark.locate(error))
}

/// The app's variables, then those of components, then the container's own. Later ones win, but no component overrides
/// another.
pub(crate) fn variables(app: &Env, components: &[(&str, &OwnEnv)], own: &Env) -> Generated<Vec<Value>> {
    let mut all = IndexMap::new();
    let unset: HashSet<_> = components.iter().flat_map(|(_, env)| &env.unset).collect();
    for (name, entry) in app.iter().filter(|(name, _)| !unset.contains(name)) {
        all.insert(name.as_str(), variable(name, entry)?);
    }
    let mut setters = IndexMap::new();
    for (component, (name, entry)) in
        components.iter().flat_map(|(component, env)| env.set.iter().map(move |pair| (component, pair)))
    {
        let value = variable(name, entry)?;
        let (first, mark) = setters.entry(name).or_insert((component, &entry.mark));
        if *first != component && all.get(name.as_str()) != Some(&value) && !own.contains_key(name) {
            let error =
                entry.mark.error(format!("the components `{first}` and `{component}` give `{name}` different values"));
            return Err(error
                .detail(format!("the first is at {}", mark.place()))
                .hint("make them agree, or set it on the workload"));
        }
        all.insert(name, value);
    }
    for (name, entry) in own {
        all.insert(name, variable(name, entry)?);
    }
    // Kubernetes expands `$(NAME)` only from earlier entries, which merging must not upset.
    let mut order = IndexSet::new();
    (0..all.len()).for_each(|index| place(index, &all, &mut Vec::new(), &mut order));
    Ok(order.into_iter().map(|index| all[index].take()).collect())
}

fn place(index: usize, all: &IndexMap<&str, Value>, open: &mut Vec<usize>, order: &mut IndexSet<usize>) {
    if order.contains(&index) || open.contains(&index) || open.len() > limits::CHAIN {
        return;
    }
    open.push(index);
    for part in all[index]["value"].as_str().unwrap_or_default().split("$(").skip(1) {
        if let Some(other) = part.split_once(')').and_then(|(name, _)| all.get_index_of(name)) {
            place(other, all, open, order);
        }
    }
    open.pop();
    order.insert(index);
}

pub(super) fn whole_source(entry: &At<EnvFrom>) -> Generated<Value> {
    let EnvFrom { secret, config, prefix, optional } = &entry.value;
    one_of(&[("secret", secret.is_some()), ("config", config.is_some())]).map_err(|error| entry.mark.locate(error))?;
    let reference = |name| json!({"name": name, "optional": optional});
    Ok(
        json!({"secretRef": secret.as_ref().map(reference), "configMapRef": config.as_ref().map(reference), "prefix": prefix}),
    )
}

impl Generator<'_> {
    /// A key that is missing from the app's own Secret or ConfigMap would leave the pod waiting.
    pub(super) fn check_keys(&self, env: &Env) -> Generated {
        for (name, entry) in env {
            let Or::Full(source) = &entry.value else { continue };
            let key = source.key.as_deref().unwrap_or(name);
            for (kind, holder, declared) in
                [("Secret", &source.secret, &self.app.secrets), ("ConfigMap", &source.config, &self.app.configs)]
            {
                // One from a manifest may be empty until a controller fills it.
                let Some(holder) = holder.as_deref().filter(|holder| declared.contains_key(*holder)) else { continue };
                let data = self.find(kind, self.home, holder).and_then(|object| object["data"].as_object());
                if let Some(data) = data.filter(|data| !data.contains_key(key) && source.optional != Some(true)) {
                    let error =
                        Diagnostic::new(format!("{kind}/{holder} has no key `{key}`")).hint(suggest(key, data.keys()));
                    return Err(entry.mark.locate(error));
                }
            }
        }
        Ok(())
    }
}
