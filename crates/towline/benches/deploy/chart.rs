//! The README's bar chart: the comparison at the longest round trip, on one linear scale.

use std::fmt::Write;

use crate::report::Results;
use crate::tools::Tool;
use crate::workload::Scenario;

const WIDTH: u32 = 760;
const BARS_START: f64 = 90.0;
const LONGEST_BAR: f64 = 580.0;

pub fn draw(results: &Results, size: usize) -> Option<String> {
    let compared = || results.cases().filter(|case| case.scenario == Scenario::Services);
    let rtt = compared().map(|case| case.rtt).max()?;
    let bars: Vec<_> =
        compared().filter(|case| case.rtt == rtt).filter_map(|case| Some((case, results.median(case)?))).collect();
    let longest = bars.iter().map(|(_, sample)| sample.time).max()?;

    let (mut body, mut y, mut step) = (String::new(), 36, None);
    for (case, sample) in bars {
        if step.replace(case.step) != Some(case.step) {
            writeln!(body, r#"<text x="16" y="{}" font-weight="600">{}</text>"#, y + 24, case.step.title()).unwrap();
            y += 32;
        }
        let length = (LONGEST_BAR * sample.time.div_duration_f64(longest)).max(1.5);
        let colour = match case.tool {
            Tool::Towline => "#0969da",
            Tool::Kubectl | Tool::Helm => "#8c959f",
            Tool::Floor => "#d0d7de",
        };
        let (baseline, name, time, end) = (y + 13, case.tool.name(), sample.seconds(), BARS_START + length + 6.0);
        writeln!(body, r#"<text x="82" y="{baseline}" text-anchor="end">{name}</text>"#).unwrap();
        writeln!(body, r#"<rect x="{BARS_START}" y="{y}" width="{length:.1}" height="16" fill="{colour}"/>"#).unwrap();
        writeln!(body, r#"<text x="{end:.1}" y="{baseline}">{time}</text>"#).unwrap();
        y += 20;
    }
    let (title, height) =
        (format!("{}, {rtt} ms round trip: shorter is better", Scenario::Services.title(size)), y + 12);
    Some(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>
<g font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<text x="16" y="28" font-size="15" font-weight="600">{title}</text>
{body}</g>
</svg>
"##
    ))
}
