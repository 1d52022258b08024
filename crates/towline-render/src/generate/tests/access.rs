use crate::testing::*;

#[test]
fn permissions_make_an_account_a_role_and_a_binding_and_mount_the_token() {
    let bundle = describe("workloads: {web: {image: w, permissions: [{resources: pods, verbs: [get]}]}}").unwrap();
    assert_eq!(ids(&bundle), ["ServiceAccount/web", "Role/web", "RoleBinding/web", "Deployment/web"]);
    assert_fields(&bundle, "Role/web", &[("rules", "[{apiGroups: [''], resources: [pods], verbs: [get]}]")]);
    assert_fields(&bundle, "RoleBinding/web", &[("subjects", "[{kind: ServiceAccount, name: web, namespace: home}]")]);
    assert_fields(
        &bundle,
        "Deployment/web",
        &[("pod.serviceAccountName", "web"), ("pod.automountServiceAccountToken", "true")],
    );
}

#[test]
fn a_role_is_bound_only_if_it_has_subjects_and_in_its_scope() {
    let bundle = describe(
        "access:
           namespace: team
           roles: {a: {bindTo: [{group: g}, {serviceAccount: s}]}, b: {namespace: other}}
           bindings: {c: {subjects: {user: u}}, d: {clusterRole: view}}
           serviceAccounts: {s: {}, t: {token: false, pullSecrets: r}}",
    )
    .unwrap();
    let subjects = "[{apiGroup: rbac.authorization.k8s.io, kind: Group, name: g}, {kind: ServiceAccount, name: s, namespace: team}]";
    assert_fields(&bundle, "RoleBinding/a", &[("subjects", subjects), ("metadata.namespace", "team")]);
    assert_fields(&bundle, "Role/b", &[("metadata.namespace", "other")]);
    assert!(!ids(&bundle).contains(&"RoleBinding/b".into()));
    assert_fields(&bundle, "RoleBinding/c", &[("roleRef.name", "c"), ("roleRef.kind", "Role")]);
    assert_fields(&bundle, "RoleBinding/d", &[("roleRef.kind", "ClusterRole")]);
    assert_fields(
        &bundle,
        "ServiceAccount/s",
        &[("automountServiceAccountToken", "null"), ("imagePullSecrets", "null")],
    );
    assert_fields(
        &bundle,
        "ServiceAccount/t",
        &[("automountServiceAccountToken", "false"), ("imagePullSecrets", "[{name: r}]")],
    );
}

#[test]
fn cluster_roles_aggregate() {
    let bundle = describe(
        "access:
           clusterRoles:
             part: {aggregateTo: view, rules: [{urls: /metrics, verbs: get}]}
             whole: {aggregate: {labels: {a: b}, expressions: [{key: c, operator: Exists}]}}",
    )
    .unwrap();
    assert_fields(
        &bundle,
        "ClusterRole/part",
        &[
            ("metadata.labels", "{rbac.authorization.k8s.io/aggregate-to-view: 'true'}"),
            ("rules", "[{nonResourceURLs: [/metrics], verbs: [get]}]"),
        ],
    );
    let selectors = "[{matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists}]}]";
    assert_fields(
        &bundle,
        "ClusterRole/whole",
        &[("aggregationRule.clusterRoleSelectors", selectors), ("rules", "null")],
    );
}

#[test]
fn what_rbac_cannot_mean_is_refused() {
    assert_refused("access: {clusterRoles: {a: {namespace: x}}}", &["unknown key `namespace`"]);
    assert_refused("access: {roles: {a: {rules: [{urls: /x, verbs: get}]}}}", &["only a cluster role"]);
    assert_refused("access: {roles: {a: {bindTo: {robot: x}}}}", &["unknown key `robot`"]);
    assert_refused("access: {clusterRoles: {a: {aggregate: {}}}}", &["every cluster role"]);
    assert_refused(
        "access: {clusterRoles: {a: {aggregate: {expressions: [{key: a, operator: Gt}]}}}}",
        &["unknown value `Gt`"],
    );
}

#[test]
fn an_account_that_mounts_its_token_does_so_in_the_pods_that_use_it() {
    let bundle = describe(
        "access: {serviceAccounts: {s: {token: true}, t: {}}}
workloads: {a: {image: w, serviceAccount: s}, b: {image: w, serviceAccount: s, token: false}, c: {image: w, serviceAccount: t}}",
    )
    .unwrap();
    for (name, mounted) in [("a", "true"), ("b", "false"), ("c", "false")] {
        assert_fields(&bundle, &format!("Deployment/{name}"), &[("pod.automountServiceAccountToken", mounted)]);
    }
}
