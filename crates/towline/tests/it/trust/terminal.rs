//! Output that meets a closed pipe, and text that tries to drive the terminal.

use std::process::Stdio;

use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn a_closed_pipe_is_quiet_and_stops_no_delivery() {
    let app = Scene::new("pipe");
    app.write(
        "towline.yaml",
        "app: test\nworkloads: {web: {image: web, podAnnotations: {sandbox.towline/log: hello}}}",
    );
    let lines = [
        "apply -y",
        "render",
        "plan -o json",
        "status",
        "history",
        "logs",
        "env",
        "schema",
        "completions zsh",
        "--help",
    ];
    for line in lines {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = app.command(&line.split(' ').collect::<Vec<_>>());
        let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !said.contains("rror") && !said.contains("panicked"), "{line}: {said}");
    }
    assert_eq!(app.results(), ["succeeded"]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    const EVIL: &str = "\u{1b}]0;title\u{7}\u{9b}2J\rend";
    let app = Scene::new("control");
    let role = object("rbac.authorization.k8s.io/v1", "Role", &format!("role{EVIL}"));
    let web = deployment("web", "web:1").pods("log", EVIL);
    let objects = [&role, &web, &config("flags", json!({"a": EVIL}))];
    app.write("app.yaml", &yaml(&objects));
    let hold = format!("hold {EVIL}");
    let lines =
        ["plan", "apply -y -v --debug", "logs", "status -v", "graph", "history", &hold, "plan", "list", "apply -y"];
    let mut spelled_out = 0;
    for line in lines {
        let mut command = app.command(&[&line.split(' ').collect::<Vec<_>>()[..], &APP, &["-f", "app.yaml"]].concat());
        // With colour forced on, nothing strips escapes on the way out.
        let run = app.run(command.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").env("TOWLINE_ACTOR", EVIL));
        for bad in ["\u{1b}]", "\u{7}", "\u{9b}", "\r"] {
            run.never_says(bad);
        }
        spelled_out += usize::from([&run.stdout, &run.stderr].iter().any(|text| text.contains("]0;title")));
    }
    assert!(spelled_out >= 7, "the text reached only {spelled_out} outputs");
}
