//! A release on its way through a fleet.

use super::*;

#[test]
fn equal_changes_are_shown_once_and_every_command_takes_the_fleet() {
    let world = World::new("fleet");
    world.describe("waves: [eu, ['*']]", "configs: {extra: {}}", "checks: {fine: {run: ['true']}}");
    let plan = world.towline("plan -e world").succeeds().says("In all 3 environments").says("In us");
    assert_eq!(plan.stdout.matches("+ create    Deployment/web").count(), 1, "{plan}");
    world.towline("status -e world").succeeds().says("not installed");
    world
        .towline("apply -e world -y")
        .succeeds()
        .says("Wave 2 of 2: ap, us")
        .says("us │ Revision 1 succeeded")
        .never_says("has changed");

    let plan = world.towline("plan -e world --set tag=2 --check").exits(3);
    assert_eq!(plan.stdout.matches("image: web:2").count(), 1, "{plan}");
    world.towline("plan -e world --set tag=2 -o markdown").succeeds().says("in <code>eu&#44; ap&#44; us</code>");
    let lines = world.towline("apply -e world -y --set tag=2 -o json").succeeds().json_lines();
    let (last, lines) = lines.split_last().unwrap();
    assert!(lines.iter().all(|line| NAMES.contains(&line["environment"].as_str().unwrap())), "{lines:?}");
    let row = |one: &Value| json!([one["environment"], one["status"]["revision"]["version"], one["status"]["healthy"]]);
    let rows = Value::from_iter(last["environments"].as_array().unwrap().iter().map(row));
    assert_eq!(rows, json!([["eu", "2", true], ["ap", "2", true], ["us", "2", true]]));

    world.towline("history -e us -e ap").succeeds().says("Environment ap").says("tag 1 → 2");
    world.towline("verify -e world").succeeds().says("Passed in us: 1 of 1");
    world.towline("status -e world --wait").succeeds();
    world.towline("hold -e world incident").succeeds();
    world.towline("apply -e world -y --set tag=3").exits(1).says("on hold: incident");
    world.towline("rollback -e world -y").succeeds().says("healthy, on hold");
    world.towline("rollback -e world -y").succeeds();
    assert_eq!(world.tags(), "1 1 1");
    world.towline("delete -e world -y").exits(2).says("`world` is a fleet");
}

#[test]
fn a_dead_cluster_is_tolerated_if_the_fleet_says_so_and_is_all_that_is_left() {
    let world = World::new("dead");
    world.connect(&["us"]);
    world.describe("waves: [eu, us, ap]", "", "");
    world.towline("apply -e world -y").exits(1).says("Environment us cannot be delivered, so none was");
    assert_eq!(world.tags(), "- - -");
    world.describe("waves: [eu, us, ap], tolerate: 1", "", "");
    world.towline("apply -e world -y").exits(1).says("cannot be read").says("us: cannot");
    assert_eq!(world.tags(), "1 - 1");
    world.towline("status -e world").exits(1).says("healthy");
    world.towline("apply -e world -y --set tag=2").exits(1);

    world.towline("rollback -e world -y").exits(1).says("the newest release is not known");
    assert_eq!(world.tags(), "2 - 2");
    world.connect(&[]);
    world.towline("apply -e world -y --set tag=2").succeeds().never_says("eu │").never_says("ap │");
    assert_eq!(world.tags(), "2 2 2");
}

#[test]
fn a_failure_in_the_second_wave_stops_the_fleet_and_only_that_release_goes_back() {
    let world = World::new("second-wave");
    world.describe("waves: [eu, us, ap]", "", "");
    world.towline("apply -e world -y --set tag=0").succeeds();
    world.towline("apply -e world -y --set tag=1").succeeds();
    world.describe("waves: [eu, us, ap]", "workloads: {web: {podAnnotations: {sandbox.towline/crash: '3'}}}", "");
    world.towline("apply -e world -y --set tag=2").exits(1).says("2 different versions").says("Not delivered: ap");
    assert_eq!(world.tags(), "2 2 1");
    world.towline("rollback -e world -y").succeeds().says("has not reached them: ap");
    assert_eq!(world.tags(), "1 1 1");

    let run = world.towline("apply -e world -y --set tag=3 --rollback-on-failure").exits(1);
    run.says("Rolled back: eu").never_says("different versions");
    assert_eq!(world.tags(), "1 1 1");
    world.towline("status -e world --wait").succeeds();
}

#[test]
fn after_a_kill_between_waves_the_same_command_waits_out_the_time_and_does_the_rest() {
    let world = World::new("between");
    world.describe("waves: [eu, [us, ap]]", "", "");
    world.towline("apply -e world -y").succeeds();
    let killed_in_wait = || {
        let mut run = world.start(&mut world.command("apply -e world -y --set tag=2"));
        run.wait_for_output("before the next wave");
        run.kill();
        assert_eq!(world.tags(), "2 1 1");
    };
    world.describe("waves: [eu, [us, ap]], wait: 1h", "", "");
    killed_in_wait();
    killed_in_wait();
    world.describe("waves: [eu, [us, ap]], wait: 1s", "", "");
    world.towline("apply -e world -y --set tag=2").succeeds().never_says("eu │");
    assert_eq!(world.tags(), "2 2 2");
    // Both runs are one release.
    world.towline("rollback -e world -y").succeeds();
    assert_eq!(world.tags(), "1 1 1");
}

#[test]
fn a_wave_that_falls_ill_during_the_wait_keeps_the_next_from_starting() {
    let world = World::new("falls-ill");
    world.describe("waves: [eu, [us, ap]], wait: 5s", "", "");
    let mut run = world.start(&mut world.command("apply -e world -y"));
    run.wait_for_output("before the next wave");
    // Stopped, so that the time cannot run out before the pod has failed.
    run.signal(rustix::process::Signal::STOP);
    let pod = format!("Pod/{}", world.names("Pod")[0]);
    world.edit(&pod, "test", json!({"metadata": {"annotations": {"sandbox.towline/crash": "1"}}}));
    world.wait_until("it crashes", || world.get(&pod)["status"]["containerStatuses"][0]["restartCount"] != 0);
    run.signal(rustix::process::Signal::CONT);
    run.finish().exits(1).says("eu: Deployment/web").says("Not delivered: us, ap");
    assert_eq!(world.tags(), "1 - -");
}

#[test]
fn no_more_than_parallel_are_delivered_at_once() {
    let world = World::new("parallel");
    let alone = "commands: {alone: {create: [sh, -c, 'mkdir busy && sleep 0.5 && rmdir busy']}}";
    world.describe("waves: ['*'], parallel: 1", "", alone);
    world.towline("apply -e world -y").succeeds();
    let together = "commands: {meet: {create: [sh, -c, 'touch at-${environment}; until [ -e at-eu -a -e at-us -a -e at-ap ]; do sleep 0.1; done']}}";
    world.describe("waves: ['*'], parallel: 3", "", together);
    world.towline("apply -e world -y").succeeds();
}

#[test]
fn a_canary_that_waits_holds_the_later_waves_back() {
    let world = World::new("fleet-pause");
    world.describe("waves: [[eu, us], ap]", "", "canary: {workloads: [web], steps: [50%, approve]}");
    world.towline("apply -e world -y").succeeds();
    world.towline("apply -e world -y --set tag=2").exits(4).says("canary at 50%").says("Not delivered: ap");
    world.towline("canary continue -e world").succeeds();
    assert_eq!(world.tags(), "2 2 1");
    world.towline("apply -e world -y --set tag=2").exits(4);
    world.towline("canary abort -e world").succeeds();
    assert_eq!((world.tags(), world.0[2].names("Deployment")), ("2 2 1".into(), vec!["web".into()]));
}

#[test]
fn a_fix_to_one_environment_goes_back_alone_and_a_repair_of_drift_is_no_release() {
    let world = World::new("hotfix");
    world.describe("waves: [eu, [us, ap]]", "", "");
    let description = std::fs::read_to_string(world.dir().join("towline.yaml")).unwrap();
    world.write(
        "towline.yaml",
        &description.replace("inputs: {", "inputs: {level: b, ").replace("{a: b}", "{a: '${level}'}"),
    );
    commit(&world, "First");
    world.towline("apply -e world -y").succeeds();
    world.towline("apply -e world -y --set tag=2").succeeds();
    world.towline("apply -e us -y --set level=debug").succeeds();
    world.towline("rollback -e world -y").succeeds().says("has not reached them: eu, ap");
    assert_eq!((world.tags(), &world.0[1].get("ConfigMap/settings")["data"]["a"]), ("2 2 2".into(), &json!("b")));

    world.towline("apply -e world -y --set tag=3").succeeds();
    world.0[1].scale("Deployment/web", "kubectl", 0);
    world.towline("apply -e world -y --set tag=3").succeeds().says("us │ Revision");
    world.towline("rollback -e world -y").succeeds();
    assert_eq!(world.tags(), "2 2 2");
}

#[test]
fn the_same_line_in_two_sections_of_a_file_is_not_one_change() {
    let world = World::new("sections");
    let file = |first, second| {
        format!("workloads: {{web: {{files: {{/ini: {{content: \"[a]\\non: {first}\\n[b]\\non: {second}\\n\"}}}}}}}}")
    };
    let describe = |eu: String, us: String| {
        world.describe("waves: [[eu, us]]", &us, "");
        let description = std::fs::read_to_string(world.dir().join("towline.yaml")).unwrap();
        world.write("towline.yaml", &description.replace("{context: eu}, ", &format!("{{context: eu}}, {eu}")));
    };
    describe(file(1, 1), file(1, 1));
    world.towline("apply -e world -y").succeeds();
    describe(file(1, 0), file(0, 1));
    assert_eq!(world.towline("plan -e world").succeeds().stdout.matches("on: 0").count(), 2);
}
