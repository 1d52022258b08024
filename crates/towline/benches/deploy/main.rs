//! Times Towline, kubectl, Helm and a bare client on a sandbox of their own: `cargo bench --bench deploy`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a broken benchmark should stop")]

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../tests/it/harness/client.rs"]
mod client;

mod chart;
mod delay;
mod fleet;
mod floor;
mod measure;
mod report;
mod stack;
mod stack_files;
mod stage;
mod tools;
mod workload;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};

use report::{Case, Results};
use stack::Stack;
use stage::Stage;
use tools::{Step, Tool, Trial};
use workload::Scenario;

#[derive(Parser)]
#[command(
    bin_name = "cargo bench --bench deploy --",
    about = "Times Towline and its peers against a real control plane"
)]
struct Arguments {
    /// The peers take part only in the scenario `services`, and the floor in `large` too
    #[arg(long, value_delimiter = ',', default_value = "towline,kubectl,helm,floor")]
    tools: Vec<Tool>,
    #[arg(long, value_delimiter = ',', default_value = "services")]
    scenarios: Vec<Scenario>,
    /// Run every scenario
    #[arg(long, conflicts_with = "scenarios")]
    all: bool,
    /// Time a fleet of this many environments instead, at the last round trip
    #[arg(long, value_name = "ENVIRONMENTS", value_parser = clap::value_parser!(u16).range(20..))]
    fleet: Option<u16>,
    /// Time a large chart and a stack with large CRDs instead, at the last round trip
    #[arg(long, conflicts_with = "fleet")]
    stacks: bool,
    /// Time this chart, or this folder of manifests, in the same way; give an absolute path
    #[arg(long, conflicts_with = "fleet")]
    folder: Vec<PathBuf>,
    /// The number of services; every scenario grows with it
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    size: u16,
    /// Round-trip times in milliseconds
    #[arg(long, value_delimiter = ',', default_value = "0,50")]
    rtt: Vec<u64>,
    /// How many runs each median is taken over
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Where to draw the chart [default: docs/performance.svg, after an optimised run of all tools at size 50 and 50 ms]
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Another build of Towline to time
    #[arg(long, default_value = env!("CARGO_BIN_EXE_towline"), hide_default_value = true)]
    towline: PathBuf,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    // This program also plays the parts that need a process of their own.
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    match words.first().and_then(|word| word.to_str()) {
        Some(measure::ROLE) => measure::main(&words[1..]),
        Some(floor::ROLE) => floor::main(&words[1..]),
        Some(stage::ROLE) => towline_sandbox::Sandbox::from_env().and_then(|sandbox| sandbox.serve()).unwrap(),
        _ => benchmark(&Arguments::parse()),
    }
}

fn benchmark(arguments: &Arguments) {
    if let (Some(environments), Some(&rtt)) = (arguments.fleet, arguments.rtt.last()) {
        let towline = std::path::absolute(&arguments.towline).unwrap();
        return print!("{}", fleet::run(&towline, environments.into(), rtt, arguments.runs));
    }
    if let (true, Some(&rtt)) = (arguments.stacks || !arguments.folder.is_empty(), arguments.rtt.last()) {
        let (towline, scratch) = (std::path::absolute(&arguments.towline).unwrap(), tempfile::tempdir().unwrap());
        let own = arguments.stacks.then(|| stack_files::write(scratch.path()));
        for folder in own.iter().flatten().chain(&arguments.folder) {
            print!("{}", Stack::new(folder).compare(&towline, &arguments.tools, rtt, arguments.runs));
        }
        return;
    }
    let mut results = Results::default();
    for &scenario in if arguments.all { Scenario::value_variants() } else { &arguments.scenarios } {
        run_scenario(arguments, scenario, &mut results);
    }
    print!("{}", results.markdown(arguments.size.into(), arguments.runs));

    let is_headline = !cfg!(debug_assertions)
        && arguments.size == 50
        && arguments.rtt.iter().max() == Some(&50)
        && Tool::value_variants().iter().all(|tool| arguments.tools.contains(tool));
    let default = is_headline.then(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/performance.svg"));
    if let Some((path, svg)) = arguments.chart.clone().or(default).zip(chart::draw(&results, arguments.size.into())) {
        std::fs::write(&path, svg).unwrap();
        eprintln!("Drew {}", path.display());
    }
    if results.has_failures() {
        std::process::exit(1);
    }
}

fn run_scenario(arguments: &Arguments, scenario: Scenario, results: &mut Results) {
    let is_comparison = scenario == Scenario::Services;
    let takes_part =
        |&tool: &Tool| is_comparison || tool == Tool::Towline || (scenario, tool) == (Scenario::Large, Tool::Floor);
    let tools = arguments.tools.iter().copied().filter(takes_part);
    let towline = std::path::absolute(&arguments.towline).unwrap();
    let mut current: Option<Stage> = None;
    // Tools take turns, so that none always meets the cluster at its emptiest.
    for run in 1..=arguments.runs {
        for (&rtt, tool) in arguments.rtt.iter().flat_map(|rtt| tools.clone().map(move |tool| (rtt, tool))) {
            // Compared tools share one control plane. The big scenarios each start clean, since deleting takes longer.
            if !is_comparison {
                current = None;
            }
            let stage = current.get_or_insert_with(|| Stage::start(scenario));
            let name = format!("{}-{rtt}ms-{run}", tool.name().to_lowercase());
            let trial = Trial::prepare(stage, tool, &towline, scenario, arguments.size.into(), rtt, &name);
            for step in Step::ALL.into_iter().filter(|&step| tool.can(step)) {
                let outcome = trial.time(step);
                match &outcome {
                    Ok(sample) => eprintln!("{scenario:?}, {name}, {}: {sample}", step.title()),
                    Err(why) => eprintln!("{scenario:?}, {name}, {}: FAILED\n{why}", step.title()),
                }
                let failed = outcome.is_err();
                results.add(Case { scenario, rtt, step, tool }, outcome.ok());
                if failed {
                    break;
                }
            }
        }
    }
}
