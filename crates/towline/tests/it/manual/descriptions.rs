//! The `yaml` blocks of the manual.

use towline_render::{App, Load};

use super::*;

/// A workflow, a Role, a pod's annotations and a Compose file. Each has a test or a lint of its own.
const OTHER_YAML: [&str; 4] = ["ci", "permissions", "sandbox", "compose"];

#[test]
fn every_description_loads() {
    let app = furnished("descriptions");
    for name in pages_with("yaml").iter().filter(|name| !OTHER_YAML.contains(&name.as_str())) {
        let text = page(name);
        for block in blocks(&text, "yaml").into_iter().filter(|block| !block.starts_with("format:")) {
            let web = if block.contains("workloads:") { "" } else { "workloads: {web: {image: example.com/web:1}}\n" };
            let has = |key: &str| block.lines().any(|line| line.starts_with(key));
            let start = [("app:", "app: shop\n"), ("inputs:", "inputs: {tag: {default: a}}\n")];
            let start = String::from_iter(start.into_iter().filter(|(key, _)| !has(key)).map(|(_, line)| line));
            let mut load = Load::default();
            load.paths.push(app.write("towline.yaml", &format!("{start}{web}{block}")));
            load.environment = has("fleets:").then(|| "eu-west".into());
            load.set.extend(block.contains("  password: {secret").then(|| ("password".into(), "hunter2".into())));
            App::load(&load).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}

#[test]
#[ignore = "needs Compose's program"]
fn with_compose_the_project_becomes_the_description_that_is_shown() {
    let (app, text) = (Scene::without_namespace("manual-compose"), page("compose"));
    let [project, description] = <[_; 2]>::try_from(blocks(&text, "yaml")).unwrap();
    app.write("compose.yaml", project);
    app.run(app.command(&["import", "compose"]).env("DB_PASSWORD", "hunter2-hunter2")).succeeds();
    let written = std::fs::read_to_string(app.dir().join("towline.yaml")).unwrap();
    let parse = |text| towline_render::yaml::parse(text, "towline.yaml").unwrap();
    assert_eq!(parse(&written), parse(description));
}
