//! The README's examples and the manual's walk-through, run as they are written.

use crate::harness::{Run, Scene};

const README: &str = include_str!("../../../../../README.md");
const PAGE: &str = include_str!("../../../../../docs/getting-started.md");

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// Without the time that a run took.
fn timeless(line: &str) -> String {
    let is_time = |word: &&str| word.strip_suffix("s:").is_some_and(|number| number.parse::<f32>().is_ok());
    line.split_whitespace().filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_prints(run: &Run, shown: &str) {
    let printed: Vec<_> = run.stdout.lines().chain(run.stderr.lines()).map(timeless).collect();
    for line in shown.lines().filter(|line| *line != "…" && !line.starts_with("Go ahead?")) {
        assert!(printed.contains(&timeless(line)), "the manual shows {line:?}\n{run}");
    }
}

#[test]
fn the_readme_prints_what_it_shows() {
    let app = Scene::new("readme");
    let shop = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop");
    let apply = |tag| app.towline(&["apply", "-y", "-f", shop, "-n", "$NS", "--set", tag]).succeeds();
    apply("tag=1.0");
    assert_prints(&apply("tag=1.1"), blocks(README, "console")[0].split_once('\n').unwrap().1);

    app.write("towline.yaml", blocks(README, "yaml")[0]);
    let objects = app.towline(&["render", "-o", "json"]).succeeds().json();
    let kinds: Vec<_> = objects.as_array().unwrap().iter().map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["Deployment", "Service", "Job"]);
}

#[test]
fn getting_started_prints_what_it_shows() {
    let app = Scene::without_namespace("manual");
    app.write("towline.yaml", &blocks(PAGE, "yaml")[0].replace("namespace: notes", "namespace: $NS"));
    let steps: Vec<_> =
        blocks(PAGE, "console").into_iter().flat_map(|block| block.split("$ towline ").skip(1)).collect();
    assert!(steps.len() > 5);
    for step in steps {
        let (line, shown) = step.split_once('\n').unwrap();
        let mut command = app.command(&line.split(' ').collect::<Vec<_>>());
        let run = app.run(command.env("TOWLINE_SANDBOX_DIR", app.sandbox_dir()));
        run.exits(i32::from(shown.contains("error: ")));
        assert_prints(&run, shown);
    }
}
