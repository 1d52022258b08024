//! The manual's walk-through, run as it is written.

use crate::harness::Scene;

const PAGE: &str = include_str!("../../../../../docs/getting-started.md");

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// Without the time that a run took.
fn timeless(line: &str) -> String {
    let is_time = |word: &&str| word.strip_suffix("s:").is_some_and(|number| number.parse::<f32>().is_ok());
    line.split_whitespace().filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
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
        let printed: Vec<_> = run.stdout.lines().chain(run.stderr.lines()).map(timeless).collect();
        for line in shown.lines().filter(|line| *line != "…") {
            assert!(printed.contains(&timeless(line)), "the manual shows {line:?}\n{run}");
        }
    }
}
