//! Roles, bindings and service accounts.

use serde_json::{Value, json};

use super::{Generated, Generator, Owner, any, list, missing, object, one_of, refuse};
use crate::description::decode::{At, Or};
use crate::description::keys::{Account, Binding, ClusterRole, LabelSelector, Role, Rule, Subject, Workload};
use crate::description::scalars::{Label, Name, Operator};
use crate::names;

const GROUP: &str = "rbac.authorization.k8s.io";

impl<'a> Generator<'a> {
    pub(super) fn access(&mut self) {
        let access = &self.app.access;
        self.each(&access.service_accounts, Self::account);
        self.each(&access.roles, Self::role);
        self.each(&access.cluster_roles, Self::cluster_role);
        self.each(&access.bindings, Self::role_binding);
        self.each(&access.cluster_bindings, |this, owner, keys| {
            let role = ("ClusterRole", keys.cluster_role.as_deref().unwrap_or(owner.name));
            let binding = this.binding("ClusterRoleBinding", owner.name, None, role, &keys.subjects)?;
            this.emit(owner, binding, Some(&keys.metadata)).map(drop)
        });
    }

    fn scope(&self, own: &'a Option<Label>) -> Option<&'a Label> {
        own.as_ref().or(self.app.access.namespace.as_ref())
    }

    fn account(&mut self, owner: Owner, keys: &'a Account) -> Generated {
        names::subdomain("name", owner.name)?;
        let references = |names: &[Name]| list(names.iter().map(|name| json!({"name": name})).collect());
        let body = json!({
            "automountServiceAccountToken": keys.token,
            "secrets": references(&keys.secrets),
            "imagePullSecrets": references(&keys.pull_secrets),
        });
        self.emit(owner, object("ServiceAccount", owner.name, self.scope(&keys.namespace), body), Some(&keys.metadata))
            .map(drop)
    }

    fn role(&mut self, owner: Owner, keys: &'a Role) -> Generated {
        let namespace = self.scope(&keys.namespace);
        self.emit(
            owner,
            object("Role", owner.name, namespace, json!({"rules": rules(&keys.rules, false)?})),
            Some(&keys.metadata),
        )?;
        if !keys.bind_to.is_empty() {
            self.emit(
                owner,
                self.binding("RoleBinding", owner.name, namespace, ("Role", owner.name), &keys.bind_to)?,
                None,
            )?;
        }
        Ok(())
    }

    fn cluster_role(&mut self, owner: Owner, keys: &ClusterRole) -> Generated {
        let mut body = json!({"rules": rules(&keys.rules, true)?});
        if !keys.aggregate.is_empty() {
            one_of(&[("rules", !keys.rules.is_empty()), ("aggregate", true)])?;
            let selectors: Vec<_> = keys.aggregate.iter().map(selector).collect::<Generated<_>>()?;
            body["aggregationRule"] = json!({"clusterRoleSelectors": selectors});
        }
        for role in keys.aggregate_to.iter() {
            body["metadata"]["labels"][format!("{GROUP}/aggregate-to-{}", role.0)] = "true".into();
        }
        self.emit(owner, object("ClusterRole", owner.name, None, body), Some(&keys.metadata))?;
        if !keys.bind_to.is_empty() {
            self.emit(
                owner,
                self.binding("ClusterRoleBinding", owner.name, None, ("ClusterRole", owner.name), &keys.bind_to)?,
                None,
            )?;
        }
        Ok(())
    }

    fn role_binding(&mut self, owner: Owner, keys: &'a Binding) -> Generated {
        let role = match (&keys.role, &keys.binding.cluster_role) {
            (Some(_), Some(_)) => return one_of(&[("role", true), ("clusterRole", true)]),
            (None, Some(name)) => ("ClusterRole", name.as_str()),
            (name, None) => ("Role", name.as_deref().unwrap_or(owner.name)),
        };
        let binding =
            self.binding("RoleBinding", owner.name, self.scope(&keys.namespace), role, &keys.binding.subjects)?;
        self.emit(owner, binding, Some(&keys.binding.metadata)).map(drop)
    }

    fn binding(
        &self,
        kind: &str,
        name: &str,
        namespace: Option<&Label>,
        role: (&str, &str),
        subjects: &[At<Subject>],
    ) -> Generated<Value> {
        let usual = namespace.or(self.app.access.namespace.as_ref()).map_or(self.home, |namespace| namespace.as_str());
        let subjects = subjects
            .iter()
            .map(|keys| subject(keys, usual).map_err(|error| keys.mark.locate(error)))
            .collect::<Generated<_>>()?;
        let role = json!({"apiGroup": GROUP, "kind": role.0, "name": role.1});
        Ok(object(kind, name, namespace, json!({"roleRef": role, "subjects": list(subjects)})))
    }

    /// The account that a workload asks for, and the Role for its `permissions`.
    pub(super) fn account_of(&mut self, owner: Owner, keys: &Workload, account: Option<&str>) -> Generated {
        let Some(account) = account else { return Ok(()) };
        let is_named = matches!(keys.service_account, Some(Or::Full(_)));
        if !is_named && self.find("ServiceAccount", self.home, account).is_none() {
            self.emit(owner, object("ServiceAccount", account, None, json!({})), None)?;
        }
        if !keys.permissions.is_empty() {
            self.emit(
                owner,
                object("Role", owner.name, None, json!({"rules": rules(&keys.permissions, false)?})),
                None,
            )?;
            let mut binding = self.binding("RoleBinding", owner.name, None, ("Role", owner.name), &[])?;
            binding["subjects"] = json!([{"kind": "ServiceAccount", "name": account, "namespace": self.home}]);
            self.emit(owner, binding, None)?;
        }
        Ok(())
    }
}

fn rules(rules: &[At<Rule>], cluster_wide: bool) -> Generated<Value> {
    let make = |rule: &Rule| {
        if !rule.urls.is_empty() && !cluster_wide {
            return refuse("only a cluster role can grant `urls`", "move this rule to `access.clusterRoles`");
        }
        one_of(&[("resources", !rule.resources.is_empty()), ("urls", !rule.urls.is_empty())])?;
        let core = [String::new()];
        Ok(json!({
            "apiGroups": any(&rule.api_groups).or(rule.urls.is_empty().then_some(&core)),
            "resources": any(&rule.resources),
            "resourceNames": any(&rule.resource_names),
            "nonResourceURLs": any(&rule.urls),
            "verbs": any(&rule.verbs).ok_or_else(|| missing("verbs", "[get, list]"))?,
        }))
    };
    rules.iter().map(|rule| make(rule).map_err(|error| rule.mark.locate(error))).collect::<Generated<_>>().map(list)
}

fn subject(keys: &Subject, usual_namespace: &str) -> Generated<Value> {
    let Subject { user, group, service_account, namespace } = keys;
    one_of(&[("user", user.is_some()), ("group", group.is_some()), ("serviceAccount", service_account.is_some())])?;
    match service_account {
        Some(name) => Ok(
            json!({"kind": "ServiceAccount", "name": name, "namespace": namespace.as_deref().map_or(usual_namespace, String::as_str)}),
        ),
        None if namespace.is_some() => refuse("users and groups have no namespace", "remove it"),
        None => Ok(
            json!({"apiGroup": GROUP, "kind": if user.is_some() { "User" } else { "Group" }, "name": user.as_ref().or(group.as_ref())}),
        ),
    }
}

fn selector(keys: &LabelSelector) -> Generated<Value> {
    if keys.labels.any().is_none() && keys.expressions.is_empty() {
        return refuse("this would gather the rules of every cluster role", "give `labels` or `expressions`");
    }
    let mut expressions = Vec::new();
    for expression in &keys.expressions {
        names::qualified(&expression.key)?;
        let operator = expression.operator.unwrap_or(Operator::In);
        if matches!(operator, Operator::In | Operator::NotIn) == expression.values.is_empty() {
            return refuse(
                format!("the values for `{}` do not suit its operator", expression.key),
                "`In` and `NotIn` need `values`, and the others take none",
            );
        }
        expressions.push(json!({"key": expression.key, "operator": operator, "values": any(&expression.values)}));
    }
    Ok(json!({"matchLabels": keys.labels.any(), "matchExpressions": list(expressions)}))
}
