//! A run as a snapshot, less what differs from one run to the next.

use regex::Regex;

use crate::harness::{Run, Scene};

const VARYING: [(&str, &str); 10] = [
    // As long as the random suffix, so that columns stay aligned.
    (r"(shop|staging|production)-[a-z]{6}(?-u:\b)", "$1-xxxxxx"),
    (r"127\.0\.0\.1:[0-9]+", "127.0.0.1:[port]"),
    (r" in [0-9]+\.[0-9]s", " in [duration]"),
    (r"[0-9]+[sm] ago", "[age]"),
    (r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z", "[time]"),
    (r"pod web-[a-z0-9]+-[a-z0-9]{5}", "pod web-[id]"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[uid]"),
    // Its key is random for each app.
    (r"towline/config: [0-9a-f]{32}", "towline/config: [digest]"),
    (r"(exit code [0-9]+)(, restarted [0-9]+ times?)?", "$1, restarted [n] times"),
    // Samples of health on the way, and requests that a busy server was slow to answer.
    (r"(?m)^([a-z]+ +│ )?(… |retrying to ).*\n", ""),
];

#[track_caller]
pub fn towline(app: &Scene, arguments: &[&str]) -> Run {
    app.run(app.command(arguments).env("TOWLINE_ACTOR", "ada@laptop"))
}

/// Runs Towline, and compares what it did with `snapshots/NAME.snap`.
#[track_caller]
pub fn assert_screen(name: &str, app: &Scene, arguments: &[&str]) {
    let Run { code, stdout, stderr, .. } = towline(app, arguments);
    let (stdout, stderr) = (mask(&mask_ages_in_table(&stdout)), sort_progress(&mask(&stderr)));
    let quoted = |word: &&str| if word.contains(' ') { format!("'{word}'") } else { (*word).to_owned() };
    let command = arguments.iter().map(quoted).collect::<Vec<_>>().join(" ");
    let screen = format!("$ towline {command}\n--- stdout\n{stdout}--- stderr\n{stderr}--- exit code {code}");
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, screen);
    });
}

fn mask(text: &str) -> String {
    VARYING.iter().fold(text.to_owned(), |text, (pattern, mask)| {
        Regex::new(pattern).unwrap().replace_all(&text, *mask).into_owned()
    })
}

/// The column `WHEN` is as wide as its longest age, so it is given a fixed width.
fn mask_ages_in_table(text: &str) -> String {
    let Some(heading) = Regex::new(r"(?m)^[A-Z ]*?(WHEN +)").unwrap().captures(text) else { return text.to_owned() };
    let (start, when) = (heading.get(0).unwrap().start(), heading.get(1).unwrap());
    let (column, age) = (when.start() - start..when.end() - start, Regex::new(r"\A[0-9]+[sm] ago +\z").unwrap());
    let masked = |line: &str| {
        let cell = match line.get(column.clone()) {
            Some(cell) if cell.starts_with("WHEN") => "WHEN   ",
            Some(cell) if age.is_match(cell) => "[age]  ",
            _ => return line.to_owned(),
        };
        [&line[..column.start], cell, &line[column.end..]].concat()
    };
    text.split_inclusive('\n').map(masked).collect()
}

/// Objects are delivered concurrently, so each block of progress lines is sorted by object. The lines of one object
/// keep their order.
fn sort_progress(text: &str) -> String {
    let progress = Regex::new(r"\A([a-z]+ +│ )?(?:[-+~]|±|✓|✗) ([A-Za-z]+/[a-z0-9.-]+) ").unwrap();
    let object = |line: &str| {
        let found = progress.captures(line)?;
        Some(found.get(1).map_or("", |environment| environment.as_str()).to_owned() + &found[2])
    };
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    for block in lines.chunk_by_mut(|one, next| object(one).is_some() && object(next).is_some()) {
        block.sort_by_key(|line| object(line));
    }
    lines.concat()
}
