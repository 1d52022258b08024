//! Checks that could not mean what they say are refused, with their place.

use super::*;

#[test]
fn a_wrong_check_is_an_error_before_anything_is_written() {
    let app = Scene::new("wrong");
    let query = "url: 'https://a.test', query: up";
    let rows = [
        ("{}".to_owned(), "exactly one of"),
        ("{run: [a], job: e2e}".into(), "exactly one of"),
        ("{http: {to: wbe}}".into(), "no Service or workload `wbe`"),
        ("{http: {to: web, url: 'https://a.test'}}".into(), "either `to` or `url`"),
        ("{http: {to: web, contains: ''}}".into(), "this value is empty"),
        ("{http: {to: web, status: 20}}".into(), "no status"),
        ("{http: {to: web, path: '/${check.pods}'}}".into(), "only for queries"),
        ("{http: {url: a.test}}".into(), "`url` of this check is none"),
        ("{http: {url: 'https://a:b@a.test'}}".into(), "holds a login"),
        ("{http: {url: 'http://a.test', headers: {A: b}}}".into(), "unencrypted"),
        ("{http: {to: web, headers: {A: \"b\\nC: d\"}}}".into(), "header of this check is malformed"),
        ("{job: web}".into(), "no Job `web`"),
        ("{run: [a], judges: e2e}".into(), "no workload `e2e`"),
        (format!("{{prometheus: {{{query}}}}}"), "no bounds"),
        (format!("{{prometheus: {{{query}, min: 2, max: 1}}}}"), "no bounds"),
        (format!("{{prometheus: {{{query}, max: inf}}}}"), "not a number"),
        (format!("{{prometheus: {{{query}, max: 1, sample: {{query: up}}}}}}"), "`min` is missing"),
    ];
    for (check, message) in rows {
        describe(&app, &format!("  e2e: {{kind: Job, image: e2e}}\nchecks:\n  one: {check}"));
        apply(&app, "1", &[]).exits(2).says(message).says("towline.yaml:7:");
    }
    for (more, message) in [
        ("checks: {one: {run: [a]}}\nverify: [two]", "there is no check `two`"),
        ("env: {A: '${check.pods}'}", "is not known here"),
        (
            "  e2e: {kind: Job, image: a}\n  api: {image: a, needs: e2e}\nchecks: {one: {job: e2e}}",
            "runs only as a check",
        ),
        ("  api: {image: a, needs: one}\nchecks: {one: {run: [a], enabled: false}}", "nothing is named `one`"),
        (
            "  e2e: {kind: Job, image: a, patch: {spec: {nonsense: 1}}}\nchecks: {one: {job: e2e}}\nverify: one",
            "nonsense",
        ),
        (
            "secrets: {s: {values: {a: '${tag}'}}}\nchecks: {one: {run: [echo, '${tag}']}}",
            "the check `one` has the secret input",
        ),
    ] {
        app.write("towline.yaml", &format!("{START}workloads:\n  web: {{image: web}}\n{more}\n"));
        apply(&app, "long-enough", &[]).exits(2).says(message);
    }
    assert!(app.names("Deployment").is_empty());

    describe(&app, "checks: {one: {enabled: false, http: {to: absent}}}\nverify: one");
    apply(&app, "1", &[]).succeeds();
}

#[test]
fn a_job_that_would_complete_without_a_pod_is_no_check() {
    let app = Scene::new("no-completions");
    let transform = "transforms: [{match: {kind: Job}, steps: [{set: {path: spec.completions, value: 0}}]}]";
    for (keys, more) in [("completions: 0", ""), ("completions: 1", transform)] {
        let job = format!("  e2e: {{kind: Job, image: 'e2e:crash', {keys}}}");
        describe(&app, &format!("{job}\nchecks:\n  one: {{job: e2e}}\nverify: one\n{more}"));
        apply(&app, "1", &[]).exits(2).says("has `completions: 0`").says("towline.yaml:7:");
    }
    assert!(app.names("Deployment").is_empty());
}
