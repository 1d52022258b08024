//! What a controller adds to a field that is owned as a whole.

use super::*;

const HASH: &str = "rollouts-pod-template-hash";

fn add_hash(app: &crate::harness::Objects, name: &str, hash: &str) {
    app.edit(&format!("Service/{name}"), "rollouts-controller", json!({"spec": {"selector": {HASH: hash}}}));
}

#[test]
fn a_key_in_a_selector_stays_while_ours_change_under_every_method() {
    let app = Scene::new("selector");
    let front = |method: &str, selector: Value| by(method, service("web").with("spec/selector", selector));
    let selector = || app.get("Service/web")["spec"]["selector"].take();
    let first = front("server", json!({"app": "a", "tier": "web"}));
    app.converge(&[&first], &[]);
    add_hash(&app, "web", "1");
    app.plan_with(&yaml(&[&first]), &["--check"])
        .succeeds()
        .says("keeps what rollouts-controller has added to spec.selector");
    assert_no_drift(&app);

    app.plan_with(&yaml(&[&front("server", json!({"app": "b"}))]), &["--out", "saved"]).succeeds();
    app.towline(&["apply", "-y", "--plan", "saved"]).succeeds();
    assert_eq!(selector(), json!({"app": "b", HASH: "1"}));
    app.on_app(&["rollback", "-y"]).succeeds();
    assert_eq!(selector(), json!({"app": "a", "tier": "web", HASH: "1"}));
    for (method, hash) in [("client", "1"), ("client", "2"), ("replace", "3"), ("server", "4")] {
        add_hash(&app, "web", hash);
        let label = format!("{method}-{hash}");
        app.converge(&[&front(method, json!({"app": label}))], &["--conflicts", "stop"]);
        assert_eq!(selector(), json!({"app": label, HASH: hash}));
    }

    // The controller still holds the field after it has taken its key out again.
    app.edit("Service/web", "rollouts-controller", json!({"spec": {"selector": {HASH: null}}}));
    app.converge(&[&front("server", json!({"app": "c"}))], &[]);
    assert_eq!(selector(), json!({"app": "c"}));
}

#[test]
fn pull_secrets_and_a_webhooks_exclusions_stay_when_ours_go() {
    let app = Scene::new("lists");
    let names = |names: &[&str]| Value::from_iter(names.iter().map(|name| json!({"name": name})));
    let excludes = |key: &str| json!({"key": key, "operator": "DoesNotExist"});
    let account = |name: &str, secrets: &[&str]| match secrets {
        [] => object("v1", "ServiceAccount", name),
        _ => object("v1", "ServiceAccount", name).with("imagePullSecrets", names(secrets)),
    };
    let hook = |key: &str| {
        let webhook =
            json!({"name": "a.example.com", "clientConfig": {"url": "https://127.0.0.1:1"}, "sideEffects": "None"});
        let webhook = webhook.with("admissionReviewVersions", json!(["v1"]));
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &app.namespace)
            .with("webhooks", json!([webhook.with("namespaceSelector/matchExpressions", json!([excludes(key)]))]))
    };
    app.converge(&[&account("web", &["a", "b"]), &account("bare", &[]), &hook("old")], &[]);
    app.apply_as("openshift", &yaml(&[&account("web", &["a", "b", "dockercfg"]), &account("bare", &["dockercfg"])]));
    let enforced =
        json!({"name": "a.example.com", "namespaceSelector": {"matchExpressions": [excludes("old"), excludes("aks")]}});
    app.edit("ValidatingWebhookConfiguration/$NS", "admissionsenforcer", json!({"webhooks": [enforced]}));

    let secrets = |name: &str| app.get(&format!("ServiceAccount/{name}"))["imagePullSecrets"].take();
    app.converge(&[&account("web", &["a", "c"]), &account("bare", &["a"]), &hook("new")], &[]);
    assert_eq!([secrets("web"), secrets("bare")], [names(&["a", "c", "dockercfg"]), names(&["a", "dockercfg"])]);
    let selector = &app.get("ValidatingWebhookConfiguration/$NS")["webhooks"][0]["namespaceSelector"];
    assert_eq!(selector["matchExpressions"], json!([excludes("new"), excludes("aks")]));
    app.converge(&[&account("web", &[]), &account("bare", &[])], &[]);
    app.converge(&[&account("web", &[]).annotated("note", "x"), &account("bare", &[])], &[]);
    assert_eq!([secrets("web"), secrets("bare")], [names(&["dockercfg"]), names(&["dockercfg"])]);
}

#[test]
fn a_hand_edit_is_still_drift_and_a_change_or_more_access_still_stops_the_plan() {
    let app = Scene::new("not-added");
    let rule = |resource: &str| json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
    let role = object("rbac.authorization.k8s.io/v1", "Role", "reader").with("rules", json!([rule("pods")]));
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "closed")
        .with("spec", json!({"podSelector": {}, "ingress": []}));
    let balancer = service("ranges")
        .with("spec/type", "LoadBalancer")
        .with("spec/loadBalancerSourceRanges", json!(["10.0.0.0/8"]));
    let objects = [&role, &policy, &balancer, &service("changed"), &service("edited")];
    app.converge(&objects, &[]);
    app.edit("Role/reader", "operator", json!({"rules": [rule("pods"), rule("secrets")]}));
    app.edit("NetworkPolicy/closed", "operator", json!({"spec": {"ingress": [{}]}}));
    app.edit("Service/ranges", "operator", json!({"spec": {"loadBalancerSourceRanges": ["10.0.0.0/8", "0.0.0.0/0"]}}));
    app.edit("Service/changed", "operator", json!({"spec": {"selector": {"app": "other", "more": "1"}}}));
    app.edit("Service/edited", "kubectl-edit", json!({"spec": {"selector": {"more": "1"}}}));
    let plan = app.plan_with(&yaml(&objects), &["-o", "json"]).exits(1).json();
    let blockers = plan["blockers"].as_array().unwrap().iter();
    let mut fields = Vec::from_iter(blockers.map(|blocker| blocker["conflicts"][0]["field"].as_str().unwrap()));
    fields.sort_unstable();
    assert_eq!(fields, ["rules", "spec.ingress", "spec.loadBalancerSourceRanges", "spec.selector"]);
    app.converge(&objects, &["--conflicts", "force"]).says("drift, taken back: spec.selector");
    assert_eq!(app.get("Service/edited")["spec"]["selector"], json!({"app": "edited"}));
    assert_eq!(app.get("Role/reader")["rules"], json!([rule("pods")]));
}

#[test]
fn a_route_that_is_added_during_a_run_fails_no_verdict_and_keeps_its_place() {
    let app = Scene::new("meanwhile");
    let path = |path: &str| json!({"path": path, "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}});
    let rules = |paths: &[&str]| Value::from_iter(paths.iter().map(|one| json!({"http": {"paths": [path(one)]}})));
    let ingress = |paths: &[&str]| object("networking.k8s.io/v1", "Ingress", "web").with("spec/rules", rules(paths));
    let later = config("later", json!({})).annotated("towline/needs", "Ingress/web");
    let (objects, added) = (app.objects(), json!({"spec": {"rules": rules(&["/challenge", "/"])}}));
    let proxy = app.proxy(move |request| {
        if request.is_write() && request.path.ends_with("/later") {
            objects.edit("Ingress/web", "cert-manager", added.clone());
        }
        Fault::Pass
    });
    app.converge(&[&ingress(&["/"]), &later, &service("web")], &["--kubeconfig", proxy.kubeconfig()]);
    app.converge(&[&ingress(&["/", "/more"]), &later, &service("web")], &[]);
    assert_eq!(app.get("Ingress/web")["spec"]["rules"], rules(&["/challenge", "/", "/more"]));
}

#[test]
fn an_entry_whose_write_got_no_reply_is_still_known_to_be_ours() {
    let app = Scene::new("unconfirmed");
    let front = |selector: Value| service("web").with("spec/selector", selector);
    app.apply_as("helm", &yaml(&[&front(json!({"app": "a"}))]));
    add_hash(&app, "web", "1");
    app.converge(&[&front(json!({"app": "a"}))], &["--adopt"]);
    let is_sent = std::sync::atomic::AtomicBool::new(false);
    let proxy = app.proxy(move |request| match request.is_write() && request.path.ends_with("/web") {
        true if is_sent.swap(true, std::sync::atomic::Ordering::SeqCst) => {
            Fault::Status { code: 403, retry_after: None }
        }
        true => Fault::LoseReply,
        false => Fault::Pass,
    });
    app.apply_with(&yaml(&[&front(json!({"app": "a", "new": "1"}))]), &["--kubeconfig", proxy.kubeconfig()]).exits(1);
    assert_eq!(app.get("Service/web")["spec"]["selector"]["new"], "1");
    app.converge(&[&front(json!({"app": "a"}))], &[]);
    assert_eq!(app.get("Service/web")["spec"]["selector"], json!({"app": "a", HASH: "1"}));
}

#[test]
fn a_field_that_is_dropped_is_left_to_whoever_has_changed_or_declared_it() {
    let app = Scene::new("left");
    let services = ["changed", "declared"].map(service);
    app.converge(&services.each_ref(), &[]);
    app.edit("Service/changed", "operator", json!({"spec": {"selector": {"app": "other"}}}));
    app.apply_as("team", &yaml(&[&object("v1", "Service", "declared").with("spec/selector/app", "declared")]));
    let [changed, declared] = services.clone().map(|service| service.without("spec/selector"));
    app.plan(&yaml(&[&changed, &services[1].clone().with("spec/selector/app", "new")])).exits(1).says("by team");
    app.converge(&[&changed, &declared], &[]);
    let selected =
        ["changed", "declared"].map(|name| app.get(&format!("Service/{name}"))["spec"]["selector"]["app"].take());
    assert_eq!(selected, ["other", "declared"]);
}

#[test]
fn access_that_we_remove_does_not_stay_in_a_list_that_somebody_has_added_to() {
    let app = Scene::new("revoked");
    let user = |name| json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": name});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
    let binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "view").with("roleRef", role);
    let closed = object("networking.k8s.io/v1", "NetworkPolicy", "in").with("spec/podSelector", json!({}));
    let rule = json!({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]});
    app.converge(
        &[&binding.clone().with("subjects", json!([user("a")])), &closed.clone().with("spec/ingress", json!([rule]))],
        &[],
    );
    app.edit("RoleBinding/view", "kubectl-edit", json!({"subjects": [user("a"), user("b")]}));
    app.edit("NetworkPolicy/in", "operator", json!({"spec": {"ingress": [rule, {"ports": [{"port": 99}]}]}}));

    app.apply(&yaml(&[&binding, &closed])).exits(1).says("spec.ingress was set to").says("by operator");
    app.converge(&[&binding, &closed], &["--conflicts", "force"]).says("drift, taken back: subjects");
    assert!(app.get("RoleBinding/view")["subjects"].is_null());
    assert!(app.get("NetworkPolicy/in")["spec"]["ingress"].is_null());
}
