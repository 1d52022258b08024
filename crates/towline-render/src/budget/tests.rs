//! Each way to multiply input is refused under a small budget, and what fits costs in proportion to its size.

use std::cell::Cell;

use serde_json::json;

use super::{Cost, Outputs};
use crate::testing::{Project, assert_mentions};
use crate::{App, Bundle, ChartOutput, Error, Facts, Need, Place, Release};

thread_local! {
    pub(super) static LIMIT: Cell<Option<Cost>> = const { Cell::new(None) };
}

const SMALL: usize = 50_000;

fn under<T>(values: usize, work: impl FnOnce() -> T) -> T {
    LIMIT.set(Some(Cost::values(values)));
    let result = work();
    LIMIT.set(None);
    result
}

/// The pattern for each number below `count`, with the number in place of `#`.
fn each(count: usize, pattern: &str) -> String {
    (0..count).map(|index| pattern.replace('#', &index.to_string())).collect()
}

fn with_files(description: &str, files: &[(&str, &str)]) -> Project {
    Project::new(&[&[("towline.yaml", description)], files].concat())
}

#[track_caller]
fn assert_too_large<T>(result: Result<T, Error>, file: &str) {
    let Err(Error { diagnostics }) = result else { panic!("accepted") };
    let [refusal] = &diagnostics[..] else { panic!("{diagnostics:?}") };
    assert_mentions(&refusal.message, &["grows past the limit of 50000 values"]);
    assert_mentions(refusal.place.as_ref().unwrap(), &[file]);
}

/// With a count of 2 the app renders, so it is the product that is refused, and neither factor.
#[track_caller]
fn assert_product_is_refused(count: usize, file: &str, project: impl Fn(usize) -> Project) {
    under(SMALL, || project(2).render()).unwrap();
    assert_too_large(under(SMALL, || project(count).render()), file);
}

#[track_caller]
fn assert_description_is_refused(count: usize, description: impl Fn(usize) -> String) {
    assert_product_is_refused(count, "towline.yaml:", |count| with_files(&description(count), &[]));
}

fn transformed(steps: &str) -> String {
    format!("workloads: {{web: {{image: web}}}}\ntransforms:\n- steps:\n{steps}")
}

fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{}}}}}\n", each(500, "k#: v,"))
}

#[test]
fn a_patch_cannot_double_an_object_without_end() {
    let copy = "{op: copy, from: /spec, path: /spec/c#}";
    assert_description_is_refused(30, |count| transformed(&each(count, &format!("  - jsonPatch: [{copy}]\n"))));
    assert_description_is_refused(30, |count| {
        transformed(&format!("  - jsonPatch: [{}]\n", each(count, &format!("{copy},"))))
    });
}

#[test]
fn a_patch_cannot_nest_an_object_without_end() {
    let copy =
        |level: u32| format!("  - jsonPatch: [{{op: copy, from: /x, path: /x{}}}]\n", "/x".repeat(2_usize.pow(level)));
    let steps = "  - set: {path: x.x, value: 1}\n".to_owned() + &(0..9).map(copy).collect::<String>();
    assert_mentions(with_files(&transformed(&steps), &[]).render().unwrap_err(), &["more than 128 deep"]);
}

#[test]
fn a_failed_operation_of_a_patch_is_named_by_its_position() {
    let steps = "  - jsonPatch: [{op: add, path: /x, value: 1}, {op: remove, path: /y}]\n";
    assert_mentions(with_files(&transformed(steps), &[]).render().unwrap_err(), &["operation '/1' failed"]);
}

#[test]
fn what_every_workload_gets_counts_for_each() {
    let variables = each(100, "V#: x,");
    let shared = [
        (format!("env: {{{variables}}}"), ""),
        (format!("templates: {{base: {{env: {{{variables}}}}}}}"), "extends: base"),
        (format!("components: {{part: {{env: {{{variables}}}}}}}"), "components: [part]"),
        (format!("inputs: {{all: {{type: map, default: {{{variables}}}}}}}"), "env: '${all}'"),
        (format!("pullSecrets: [{}]", each(100, "s#,")), ""),
        (format!("transforms: [{{steps: [{{setAllEnv: {{{variables}}}}}]}}]"), ""),
        (format!("transforms: [{{steps: [{{setLabel: {{{}}}}}]}}]", each(300, "l#: x,")), ""),
        (format!("transforms: [{{steps: [{}]}}]", "pruneEmpty,".repeat(100)), ""),
        (format!("delivery: [{{needs: [{}]}}]", each(500, "Job/j#,")), ""),
    ];
    for (shared, own) in shared {
        let workload = format!("  w#: {{image: web, {own}}}\n");
        assert_description_is_refused(100, |count| format!("{shared}\nworkloads:\n{}", each(count, &workload)));
    }
}

#[test]
fn products_within_one_object_count_before_it_is_made() {
    assert_description_is_refused(200, |count| {
        let (hosts, paths) = (each(count, "h#.example.com,"), each(count, "/p#,"));
        format!("workloads: {{web: {{image: web, ports: [80], ingress: {{hosts: [{hosts}], paths: [{paths}]}}}}}}")
    });
    assert_description_is_refused(300, |count| {
        let list = each(count, "#,");
        transformed(&format!("  - set: {{path: x, value: [{list}]}}\n  - set: {{path: 'x[*]', value: [{list}]}}\n"))
    });
}

#[test]
fn pipelines_cannot_double_their_steps_without_end() {
    assert_description_is_refused(30, |count| {
        let doubling: String = (0..count).map(|level| format!("  p{}: [p{level}, p{level}]\n", level + 1)).collect();
        format!("pipelines:\n  p0: [pruneEmpty]\n{doubling}{}", transformed(&format!("  - p{count}\n")))
    });
}

#[test]
fn aliases_count_across_files() {
    let text = format!("a: &a [{}]\nb: [{}]", "x,".repeat(100), "*a,".repeat(50));
    assert_product_is_refused(10, "k8s", |count| {
        let object = |index| format!("apiVersion: example.com/v1\nkind: Big\nmetadata: {{name: n{index}}}\n{text}");
        let files: Vec<_> = (0..count).map(|index| (format!("k8s/{index}.yaml"), object(index))).collect();
        with_files("manifests: [k8s]", &Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text))))
    });
}

#[test]
fn a_file_counts_each_time_that_it_is_used() {
    let files = [("big.txt", &*"x".repeat(100_000)), ("big.yaml", &config_map("big"))];
    let uses = [
        ("configs:\n", "  c#: {files: [big.txt]}\n"),
        ("secrets:\n", "  s#: {files: [big.txt]}\n"),
        ("workloads:\n", "  w#: {image: web, files: {/big: {from: big.txt}}}\n"),
        ("manifests:\n", "- {path: big.yaml, namespace: n#}\n"),
    ];
    for (section, entry) in uses {
        assert_product_is_refused(100, "", |count| with_files(&(section.to_owned() + &each(count, entry)), &files));
    }
}

#[test]
fn the_keys_of_a_dotenv_file_count() {
    assert_product_is_refused(20_000, ".env:1:1", |count| {
        with_files("configs: {all: {from: .env}}", &[(".env", &each(count, "K#=\n"))])
    });
}

#[test]
fn documents_count_in_yaml_and_in_a_stream_of_json() {
    for document in ["a: 1\n---\n", "{\"a\": 1}\n"] {
        assert_eq!(under(SMALL, || crate::yaml::parse(&document.repeat(100), "many")).unwrap().len(), 100);
        assert_too_large(under(SMALL, || crate::yaml::parse(&document.repeat(20_000), "many")), "many:");
    }
}

/// Renders with one large ConfigMap as the output of each chart and kustomization.
fn render_outputs(project: &Project) -> Result<Bundle, Error> {
    let (app, mut facts) = (App::load(&project.load())?, Facts::default());
    for (index, need) in app.needs(&facts)?.into_iter().enumerate() {
        let text = config_map(&format!("n{index}"));
        match need {
            Need::Chart(request) => {
                let output = ChartOutput::new(Release::default(), vec![crate::testing::yaml(&text)], Vec::new());
                facts.charts.insert(request.name, output);
            }
            Need::Kustomization(folder) => _ = facts.kustomizations.insert(folder, text),
            _ => {}
        }
    }
    app.render(&facts)
}

#[test]
fn the_output_of_charts_and_kustomizations_counts() {
    let files = [("chart/Chart.yaml", ""), ("base/kustomization.yaml", "")];
    let uses = [
        ("charts:\n", "  c#: {chart: chart}\n", "towline.yaml:"),
        ("manifests:\n", "- {path: base, namespace: n#}\n", "the output of kustomization"),
    ];
    for (section, entry, place) in uses {
        let render = |count| render_outputs(&with_files(&(section.to_owned() + &each(count, entry)), &files));
        assert_eq!(under(SMALL, || render(2)).unwrap().entries.len(), 2);
        assert_too_large(under(SMALL, || render(50)), place);
    }
}

#[test]
fn outputs_are_refused_as_they_arrive() {
    let output = ChartOutput::new(Release::default(), vec![json!(vec![1; SMALL / 5])], Vec::new());
    let mut outputs = Outputs::default();
    let mut add = |line| outputs.add_chart(&output, Place::new("towline.yaml", line, 1));
    assert_too_large(under(SMALL, || (1..10).try_for_each(&mut add)).map_err(Error::from), "towline.yaml:3:1");
}

#[test]
fn loading_and_rendering_share_one_budget_which_each_render_gets_anew() {
    let files = [("big.yaml", &*config_map("big")), ("big.txt", &"x".repeat(100_000))];
    let project = with_files("manifests: [big.yaml]\nconfigs: {text: {files: [big.txt]}}", &files);
    let app = App::load(&project.load()).unwrap();
    // The manifest takes a little over 3,000, and the config 2,000.
    assert!(under(4000, || App::load(&project.load())).is_ok());
    assert!(under(4000, || app.needs(&Facts::default())).is_err());
    assert!(under(4000, || app.render(&Facts::default())).is_err());
    assert!((0..3).all(|_| under(6000, || app.render(&Facts::default())).is_ok()));
}

/// What a render costs, in values, and its errors.
fn cost_of(description: &str) -> (usize, Option<Error>) {
    let project = with_files(description, &[]);
    let (result, cost) = super::within(Cost::default(), || Ok(super::measure(|| project.render()))).unwrap();
    (cost.in_values(), result.err())
}

#[test]
fn ten_times_the_app_costs_ten_times_as_much() {
    let apps: [fn(usize) -> String; 3] = [
        |count| {
            let (base, top) = (each(count, "  b#: {}\n"), each(count, "  t#: {needs: [base]}\n"));
            format!("stacks: {{base: [{}]}}\nconfigs:\n{base}{top}", each(count, "b#,"))
        },
        |count| "workloads:\n".to_owned() + &each(count, "  w#: {image: web, transforms: [{steps: [pruneEmpty]}]}\n"),
        |count| {
            let stacks = each(count, "  s#: {members: [c#], saveConfig: false}\n");
            format!("stacks:\n{stacks}configs:\n{}", each(count, "  c#: {}\n"))
        },
    ];
    for app in apps {
        let [(small, None), (large, None)] = [50, 500].map(|count| cost_of(&app(count))) else { panic!("{}", app(1)) };
        assert!(large < 11 * small, "{small} and {large} for {}", app(1));
    }
}

#[test]
fn every_misspelt_need_is_reported_and_the_first_get_a_suggestion() {
    let (_, error) = cost_of(&("configs:\n".to_owned() + &each(1000, "  config-#: {needs: [cnofig-#]}\n")));
    let hints: Vec<_> = error.unwrap().diagnostics.into_iter().filter_map(|error| error.hint).collect();
    assert_eq!((hints.len(), &*hints[0]), (1000, "did you mean `config-0`?"));
    assert!(
        hints[200..].iter().all(|hint| hint.starts_with("the choices are: config-0") && hint.ends_with("and more"))
    );
}
