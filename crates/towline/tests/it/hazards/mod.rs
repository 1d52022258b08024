//! For each hazard: its nearest harmless neighbour is quiet, and the harm does follow once the plan is forced.

mod availability;
mod references;
mod rollouts;
mod traffic;

use serde_json::{Value, json};

use crate::harness::{Run, Scene};
use crate::manifests::{With as _, deployment, service, yaml};

impl Scene {
    /// Each as `name certainty`.
    #[track_caller]
    fn hazards(&self, objects: &[&Value]) -> Vec<String> {
        let run = self.plan_with(&yaml(objects), &["-o", "json", "--allow-replace"]);
        let plan = run.json();
        let others = plan["blockers"].as_array().unwrap().iter().filter(|blocker| blocker["obstacle"] != "hazard");
        assert_eq!(others.count(), 0, "{run}");
        let name = |hazard: &Value| ["name", "certainty"].map(|key| hazard[key].as_str().unwrap()).join(" ");
        plan["hazards"].as_array().unwrap().iter().map(name).collect()
    }

    #[track_caller]
    fn is_quiet(&self, objects: &[&Value]) {
        assert_eq!(self.hazards(objects), [""; 0]);
    }

    /// Checks that the plan has this one hazard, and then delivers it all the same.
    #[track_caller]
    fn force(&self, objects: &[&Value], hazard: &str) -> Run {
        assert_eq!(self.hazards(objects), [hazard]);
        let allow = format!("--allow-hazard={}", hazard.split(' ').next().unwrap());
        self.apply_with(&yaml(objects), &[&allow, "--allow-replace", "--no-wait"]).succeeds()
    }

    #[track_caller]
    fn wait_for_event(&self, reason: &str, text: &str) {
        let is_it = |event: &Value| event["reason"] == reason && event["message"].as_str().unwrap_or("").contains(text);
        self.wait_until(&format!("an event {reason} says {text}"), || self.list("Event", "").iter().any(is_it));
    }

    /// How many ready addresses and ports a Service leads to.
    fn endpoints_of(&self, service: &str) -> usize {
        self.list("EndpointSlice", &format!("kubernetes.io/service-name={service}")).iter().map(ready_endpoints).sum()
    }
}

fn ready_endpoints(slice: &Value) -> usize {
    let ready = slice["endpoints"].as_array().into_iter().flatten().filter(|one| one["conditions"]["ready"] == true);
    ready.count() * slice["ports"].as_array().map_or(0, Vec::len)
}

fn web(image: &str) -> Value {
    deployment("web", image).container("ports", json!([{"name": "http", "containerPort": 8080}]))
}

fn front() -> Value {
    service("web").with("spec/ports/0/targetPort", "http")
}

fn old_pod_first(workload: Value) -> Value {
    workload.with("spec/strategy/rollingUpdate/maxUnavailable", 1)
}

#[test]
fn a_certain_hazard_stops_the_run_before_any_write_unless_it_is_named() {
    let app = Scene::new("stops");
    app.apply(&yaml(&[&web("web:1"), &front()])).succeeds();
    let broken = yaml(&[&web("web:2"), &front().with("spec/selector/app", "wbe")]);
    app.plan(&broken).exits(1).says("This plan cannot be applied").says("app.yaml:");
    app.apply(&broken).exits(1).says("Service/web will lead nowhere").says("--allow-hazard=no-pods");
    app.apply_with(&broken, &["--allow-hazard=quota"]).exits(1);
    app.apply_with(&broken, &["--allow-hazard=no-pod"]).exits(2).says("no-pods");
    app.apply_with(&broken, &["--allow-hazard="]).exits(2);
    assert_eq!(app.results().len(), 1);

    app.plan_with(&broken, &["--allow-hazard", "--out", "plan.json"]).succeeds().says("allowed");
    app.towline(&["apply", "--plan", "plan.json", "-y"]).succeeds();
    // It is no longer this change that does the harm.
    app.is_quiet(&[&web("web:3"), &front().with("spec/selector/app", "wbe")]);
}

#[test]
fn what_may_not_be_read_is_named_once_and_stops_nothing() {
    let app = Scene::new("unchecked");
    app.create(
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: ci}}\n---\n\
         {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ci},
          roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: ci, namespace: $NS}]}",
    );
    let lost = |name| deployment(name, "web").with("spec/template/spec/nodeSelector/disk", "none");
    let (kubeconfig, objects) = (app.kubeconfig_for("ci"), yaml(&[&lost("a"), &lost("b")]));
    let plan = || app.plan_with(&objects, &["--kubeconfig", kubeconfig.to_str().unwrap()]);
    app.wait_until("the binding holds", || plan().code == 0);
    assert_eq!(plan().stderr.matches("not checked, since Towline could not list nodes").count(), 1);
}
