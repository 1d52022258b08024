//! Medians, and the tables that show them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::time::Duration;

use crate::measure::Measured;
use crate::stage::Traffic;
use crate::tools::{Step, Tool};
use crate::workload::Scenario;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Case {
    pub scenario: Scenario,
    pub rtt: u64,
    pub step: Step,
    pub tool: Tool,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub time: Duration,
    pub processor: Duration,
    pub traffic: Traffic,
    pub peak_bytes: u64,
}

pub const COLUMNS: &str = "| Step | Tool | Time | Against Towline | Processor | Requests | Writes | Peak memory |\n\
                           |---|---|--:|--:|--:|--:|--:|--:|\n";

impl Sample {
    pub fn new(measured: &Measured, traffic: Traffic) -> Self {
        Self { time: measured.time, processor: measured.processor, traffic, peak_bytes: measured.peak_bytes }
    }

    /// The median of each figure, or of two middle values the higher.
    pub fn median(samples: &[Self]) -> Self {
        fn of<T: Ord + Copy>(samples: &[Sample], figure: impl Fn(&Sample) -> T) -> T {
            *samples.iter().map(figure).collect::<Vec<_>>().select_nth_unstable(samples.len() / 2).1
        }
        Self {
            time: of(samples, |sample| sample.time),
            processor: of(samples, |sample| sample.processor),
            traffic: Traffic {
                requests: of(samples, |sample| sample.traffic.requests),
                writes: of(samples, |sample| sample.traffic.writes),
            },
            peak_bytes: of(samples, |sample| sample.peak_bytes),
        }
    }

    /// The [`COLUMNS`] from the time on. `ours` is Towline's sample, if this is a peer's.
    pub fn cells(&self, ours: Option<Self>) -> String {
        let ratio = ours.map(|ours| format!("{:.2}×", self.time.div_duration_f64(ours.time))).unwrap_or_default();
        let (Traffic { requests, writes }, processor) = (self.traffic, self.processor.as_secs_f64());
        let mebibytes = self.peak_bytes as f64 / f64::from(1 << 20);
        format!("{} | {ratio} | {processor:.2} s | {requests} | {writes} | {mebibytes:.0} MiB", self.seconds())
    }

    pub fn seconds(&self) -> String {
        let seconds = self.time.as_secs_f64();
        format!("{seconds:.*} s", if seconds < 10.0 { 2 } else { 1 })
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Traffic { requests, writes }, processor) = (self.traffic, self.processor.as_secs_f64());
        let (time, mebibytes) = (self.seconds(), self.peak_bytes >> 20);
        write!(f, "{time}, {processor:.2} s of processor, {requests} requests, {writes} writes, {mebibytes} MiB")
    }
}

/// Each case's runs. `None` is a run that failed.
#[derive(Default)]
pub struct Results(BTreeMap<Case, Vec<Option<Sample>>>);

impl Results {
    pub fn add(&mut self, case: Case, sample: Option<Sample>) {
        self.0.entry(case).or_default().push(sample);
    }

    pub fn cases(&self) -> impl Iterator<Item = Case> {
        self.0.keys().copied()
    }

    pub fn has_failures(&self) -> bool {
        self.0.values().flatten().any(Option::is_none)
    }

    /// `None` unless every run succeeded.
    pub fn median(&self, case: Case) -> Option<Sample> {
        let samples: Vec<Sample> = self.0.get(&case)?.iter().copied().collect::<Option<_>>()?;
        Some(Sample::median(&samples))
    }

    pub fn markdown(&self, size: usize, runs: u16) -> String {
        let cores = std::thread::available_parallelism().map_or(0, usize::from);
        let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
        let build = if cfg!(debug_assertions) { ", unoptimised build" } else { "" };
        let mut text = format!("Medians of {runs} runs, on {cores} cores ({os}, {arch}{build}).\n");
        for table in self.cases().map(|case| (case.scenario, case.rtt)).collect::<BTreeSet<_>>() {
            writeln!(text, "\n### {}, {} ms round trip\n", table.0.title(size), table.1).unwrap();
            text.push_str(COLUMNS);
            for case in self.cases().filter(|case| (case.scenario, case.rtt) == table) {
                writeln!(text, "| {} | {} | {} |", case.step.title(), case.tool.name(), self.cells(case)).unwrap();
            }
        }
        text
    }

    fn cells(&self, case: Case) -> String {
        let Some(sample) = self.median(case) else { return "failed | | | | |".to_owned() };
        sample.cells(self.median(Case { tool: Tool::Towline, ..case }).filter(|_| case.tool != Tool::Towline))
    }
}
