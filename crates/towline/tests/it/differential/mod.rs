//! One chart through Helm and through Towline, in a cluster each, compared after every step.
//!
//! `TOWLINE_TEST_CHARTS` names a folder of charts to run in place of those beside this file.

mod compare;
mod deliberate;
mod random;
mod side;
mod stored;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use self::compare::{Difference, Pair};
use self::deliberate::DELIBERATE;
use self::random::Randomness;
use self::side::{Side, State, Tool};
use crate::harness::{Run, Scene};

const MOST_SHOWN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Install,
    Change,
    Unchanged,
    Rollback,
    Removal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// In all steps, but for deliberate differences.
    Alike,
    /// And they were alike up to there.
    BothRefuse,
    OnlyHelmRefuses,
    Different,
}

#[test]
#[ignore = "starts two sandboxes; `.ci/run charts` runs it"]
fn a_chart_means_what_it_means_to_helm() {
    let given = std::env::var_os("TOWLINE_TEST_CHARTS").map(PathBuf::from);
    let folder =
        given.clone().unwrap_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/differential/charts"));
    let entries = std::fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let charts = entries.map(|entry| std::path::absolute(entry.unwrap().path()).unwrap());
    let charts: BTreeSet<_> = charts.filter(|path| path.join("Chart.yaml").exists()).collect();
    assert!(!charts.is_empty(), "{} has no folder with a Chart.yaml", folder.display());

    let (mut tally, mut all_met) = (BTreeMap::<_, usize>::new(), BTreeSet::new());
    for chart in &charts {
        let (start, mut met) = (Instant::now(), BTreeSet::new());
        let (verdict, details) = run(chart, &mut met);
        let (name, seconds) = (chart.file_name().unwrap().display(), start.elapsed().as_secs());
        let numbers = Vec::from_iter(met.iter().map(|position| position + 1));
        println!("{name}: {verdict:?} in {seconds} s, with deliberate differences {numbers:?}");
        details.iter().for_each(|line| println!("    {line}"));
        *tally.entry(verdict).or_default() += 1;
        all_met.extend(met);
    }
    all_met.iter().for_each(|position| println!("{}: {}", position + 1, DELIBERATE[*position].0));
    println!("{} charts: {tally:?}", charts.len());
    // The charts here are all valid. Of other people's, Helm may refuse some.
    let worst_allowed = if given.is_some() { Verdict::OnlyHelmRefuses } else { Verdict::Alike };
    assert!(tally.keys().all(|verdict| *verdict <= worst_allowed), "{tally:?}");
}

/// `met` gets the positions of the deliberate differences that show.
fn run(chart: &Path, met: &mut BTreeSet<usize>) -> (Verdict, Vec<String>) {
    let [first, second] = Scene::twins("chart");
    let sides = [Side::new(Tool::Helm, first, chart), Side::new(Tool::Towline, second, chart)];
    // It takes four renders and a second, so it is left until something differs.
    let randomness = LazyCell::new(|| Randomness::of(&sides[0]));
    let (mut before, mut details) = ([State::default(), State::default()], Vec::new());
    let mut verdict = Verdict::Alike;
    for step in [Step::Install, Step::Change, Step::Unchanged, Step::Rollback, Step::Removal] {
        let [helm, towline] = sides.each_ref().map(|side| side.start(step)).map(|running| running.finish());
        // They are no difference, but on other people's charts each is worth a look.
        let hazards = towline.stdout.split("\n  warning  ").skip(1).filter_map(|rest| rest.split("hint:").next());
        details.extend(hazards.map(|text| format!("{step:?}: {}", Vec::from_iter(text.split_whitespace()).join(" "))));
        if helm.code != 0 {
            details.push(format!("{step:?}: Helm says {}", complaint(&helm)));
            verdict = if towline.code == 0 { Verdict::OnlyHelmRefuses } else { Verdict::BothRefuse }.max(verdict);
            break;
        }
        let paths = sides.iter().flat_map(Side::paths).collect();
        let now = sides.each_ref().map(|side| side.read(step, &paths));
        let mut unexplained = |now: &[State; 2]| {
            let pair = Pair { step, helm: &now[0], towline: &now[1] };
            let found =
                if towline.code == 0 { pair.differences() } else { vec![Difference::refusal(complaint(&towline))] };
            let explain = |one: &Difference| DELIBERATE.iter().position(|(_, explains)| explains(&pair, one));
            Vec::from_iter(found.into_iter().filter(|one| explain(one).map(|position| met.insert(position)).is_none()))
        };
        let mut differences = unexplained(&now);
        if !differences.is_empty() && towline.code == 0 {
            differences = unexplained(&[0, 1].map(|side| randomness.blur(&now[side], &before[side])));
        }
        details.extend(differences.iter().take(MOST_SHOWN).map(|one| format!("{step:?}: {one}")));
        verdict = if differences.is_empty() { verdict } else { Verdict::Different };
        if towline.code != 0 {
            break;
        }
        before = now;
    }
    sides.iter().for_each(Side::clear_away);
    (verdict, details)
}

/// From the first error on, as one line.
fn complaint(run: &Run) -> String {
    let lines = run.stderr.lines().skip_while(|line| !line.to_lowercase().starts_with("error"));
    let text = Vec::from_iter(lines.map(str::trim)).join(" ");
    if text.is_empty() { format!("{run}") } else { text.chars().take(600).collect() }
}
