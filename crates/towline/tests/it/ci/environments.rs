//! Several environments in one run.

use crate::harness::Scene;

/// Environment `first` is in the first scene's namespace, and `second` in the other's.
fn two_environments(name: &str, extra_in_first: &str) -> (Scene, Scene) {
    let (first, second) = (Scene::new(name), Scene::new(name));
    let description = format!(
        "app: shop
configs: {{flags: {{values: {{where: '${{environment}}'}}}}}}
health: {{grace: 1s}}
environments:
  first: {{namespace: $NS, {extra_in_first}}}
  second: {{namespace: {}}}",
        second.namespace
    );
    first.write("towline.yaml", &description);
    (first, second)
}

#[test]
fn all_are_planned_and_then_delivered_in_order() {
    let (first, second) = two_environments("several", "");
    first.towline(&["apply", "-e", "second", "-e", "first"]).exits(2).says("In first").says("In second").says("--yes");
    assert!(second.find("ConfigMap/flags").is_none());
    let lines = first.towline(&["apply", "-e", "second", "-e", "first", "-y", "-o", "json"]).succeeds().json_lines();
    let told = lines.iter().filter_map(|line| match line["event"].as_str()? {
        "plan" => Some(format!("plan {}", line["environment"].as_str()?)),
        "environment" => Some(line["name"].as_str()?.into()),
        "outcome" => Some(line["result"].as_str()?.into()),
        _ => None,
    });
    assert_eq!(told.collect::<Vec<_>>(), ["plan second", "plan first", "second", "succeeded", "first", "succeeded"]);
    assert_eq!(first.get("ConfigMap/flags")["data"]["where"], "first");
    assert_eq!(second.get("ConfigMap/flags")["data"]["where"], "second");
    let run = first.towline(&["plan", "-e", "first,second", "--check", "-o", "markdown"]).succeeds();
    assert_eq!(run.stdout.matches("No changes").count(), 1, "{run}");
    first.towline(&["delete", "-e", "first", "-e", "second", "-y"]).exits(2).says("takes one environment");
}

#[test]
fn a_failure_stops_the_environments_after_it() {
    let crashing = "workloads: {web: {image: web, podAnnotations: {sandbox.towline/crash: '3'}}}";
    let (first, second) = two_environments("several-failing", crashing);
    first.towline(&["apply", "-e", "first", "-e", "second", "-y"]).exits(1).says("Not delivered: second");
    assert!(first.find("Deployment/web").is_some() && second.find("ConfigMap/flags").is_none());
}

#[test]
fn nothing_is_written_unless_every_plan_can_be_delivered() {
    let (first, second) = two_environments("several-blocked", "");
    let apply = ["apply", "-e", "first", "-e", "second", "-y"];
    first.towline(&[&apply[..], &["-n", "$NS"]].concat()).exits(2).says("are both app");
    second.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}}");
    first.towline(&apply).exits(1).says("Environment second cannot be delivered").says("--adopt");
    assert!(first.find("ConfigMap/flags").is_none());
}

#[test]
fn bad_input_that_shows_only_after_a_delivery_does_not_claim_that_nothing_was_written() {
    // While the first is delivered, the second's namespace gets the app as another environment.
    let intrude = format!(
        "commands: {{intrude: {{create: ['{}', apply, -y, -f, other.yaml, -e, other]}}}}",
        env!("CARGO_BIN_EXE_towline")
    );
    let (first, second) = two_environments("several-late", &intrude);
    let other =
        format!("app: shop\nconfigs: {{a: {{}}}}\nenvironments: {{other: {{namespace: {}}}}}", second.namespace);
    first.write("other.yaml", &other);
    first.towline(&["apply", "-e", "first,second", "-y"]).exits(1).says("was delivered as environment `other`");
    assert!(first.find("ConfigMap/flags").is_some());
}
