//! The keys of roles, bindings and accounts.

use super::*;
use crate::description::decode::*;
use crate::description::scalars::*;

keys! {
    /// Roles, bindings and service accounts.
    struct Access {
        /// The namespace of the roles, bindings and accounts here. Default: the home namespace.
        namespace: Option<Label>,
        /// Roles.
        roles: Named<Role>,
        /// ClusterRoles.
        cluster_roles: Named<ClusterRole>,
        /// RoleBindings.
        bindings: Named<Binding>,
        /// ClusterRoleBindings.
        cluster_bindings: Named<ClusterBinding>,
        /// ServiceAccounts.
        service_accounts: Named<Account>,
    }

    /// What may be done.
    struct Rule {
        /// Default: the core group.
        api_groups: Many<String>,
        /// Plural names, such as `pods` or `pods/log`.
        resources: Many<String>,
        /// Only objects of these names.
        resource_names: Only<String>,
        /// Required.
        verbs: Many<String>,
        /// Cluster roles: paths such as `/metrics`.
        urls: Many<String>,
    }

    /// Who gets a role. It takes one of `user`, `group` and `serviceAccount`.
    struct Subject {
        /// A user.
        user: Option<String>,
        /// A group.
        group: Option<String>,
        /// A service account.
        service_account: Option<Name>,
        /// The account's namespace. Default: the binding's.
        namespace: Option<Label>,
    }

    /// A Role.
    struct Role [metadata: Metadata] {
        /// Default: that of `access`.
        namespace: Option<Label>,
        /// What may be done.
        rules: Vec<At<Rule>>,
        /// Makes a binding of the role's name.
        bind_to: Many<At<Subject>>,
    }

    /// A ClusterRole.
    struct ClusterRole [metadata: Metadata] {
        /// What may be done.
        rules: Vec<At<Rule>>,
        /// Makes a cluster binding of the role's name.
        bind_to: Many<At<Subject>>,
        /// Add these rules to other cluster roles, such as `view`.
        aggregate_to: Many<Name>,
        /// In place of `rules`: gather those of the cluster roles that match.
        aggregate: Many<LabelSelector>,
    }

    /// A choice of objects by their labels.
    struct LabelSelector {
        /// Labels that must be equal.
        labels: Labels,
        /// Further conditions.
        expressions: Vec<Expression>,
    }

    /// A condition on one label.
    struct Expression {
        /// The label.
        key: String,
        /// Default: `In`.
        operator: Option<Operator>,
        /// For `In` and `NotIn`.
        values: Many<String>,
    }

    /// A ClusterRoleBinding.
    struct ClusterBinding [metadata: Metadata] {
        /// The ClusterRole. Default for a cluster binding: the one of its own name.
        cluster_role: Option<String>,
        /// Who gets the role.
        subjects: Many<At<Subject>>,
    }

    /// A RoleBinding.
    struct Binding [binding: ClusterBinding] {
        /// Default: that of `access`.
        namespace: Option<Label>,
        /// The Role. Default: the one of the binding's name.
        role: Option<String>,
    }

    /// A ServiceAccount.
    struct Account [metadata: Metadata] {
        /// Default: that of `access`.
        namespace: Option<Label>,
        /// Whether pods mount its token. A workload's own `token` and `permissions` beat it.
        token: Option<bool>,
        /// Secrets that belong to it.
        secrets: Many<Name>,
        /// Image pull secrets for its pods.
        pull_secrets: Many<Name>,
    }
}
