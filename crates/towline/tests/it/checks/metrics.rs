//! Queries to a real Prometheus.

use std::net::TcpListener;
use std::time::Instant;

use super::*;

#[test]
#[ignore = "needs prometheus on PATH; `.ci/run metrics` runs it"]
fn with_prometheus_a_release_is_judged_by_the_error_rate_of_its_own_pods() {
    let (app, started) = (Scene::new("metrics"), Instant::now());
    let objects = app.objects();
    // Stands for the pods' own endpoints, since the sandbox runs no containers. Somebody else's pod always fails.
    let exporter = WebServer::start(move |_, _| {
        let count = started.elapsed().as_millis();
        let lines = |name: &str, image: &str| match image {
            "web:silent" => String::new(),
            "web:idle" => format!("requests{{pod=\"{name}\"}} 0\nerrors{{pod=\"{name}\"}} 0\n"),
            _ => format!(
                "requests{{pod=\"{name}\"}} {count}\nerrors{{pod=\"{name}\"}} {}\n",
                if image == "web:broken" { count } else { 0 }
            ),
        };
        let of_pod = |pod: &Value| {
            lines(pod["metadata"]["name"].as_str().unwrap(), pod["spec"]["containers"][0]["image"].as_str().unwrap())
        };
        Some((String::from_iter(objects.list("Pod", "").iter().map(of_pod)) + &lines("web", "web:broken")).into())
    });
    let scrape = format!("{{job_name: pods, static_configs: [{{targets: ['{}']}}]}}", exporter.address);
    app.write("prometheus.yaml", &format!("global: {{scrape_interval: 500ms}}\nscrape_configs: [{scrape}]"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = app.start(
        &mut app.program("prometheus", &["--config.file=prometheus.yaml", &format!("--web.listen-address={address}")]),
    );
    server.wait_for_output("ready to receive");

    let rate = |name| format!("sum(rate({name}{{pod=~\"${{check.pods}}\"}}[10s]))");
    let release = |tag: &str, query: &str, timeout: &str| {
        let sample = format!("{{query: '{}', min: 100}}", rate("requests"));
        let check = format!(
            "{{prometheus: {{url: 'http://{address}', query: '{query}', max: 0.01, sample: {sample}}}, timeout: {timeout}}}"
        );
        describe(&app, &format!("checks: {{errors: {check}}}\nverify: errors"));
        apply(&app, tag, &[])
    };
    let share = format!("{} / {}", rate("errors"), rate("requests"));
    release("1", &share, "60s").succeeds().says("the value is 0");
    release("1", "sum(", "60s").exits(1).says("answered 400").says("parse error");
    release("1", "sum(absent_metric)", "2s").exits(1).says("the query has no data when its time was up");
    release("broken", &share, "60s").exits(1).says("the value is 1, which is above 0.01");
    release("idle", &share, "7s").exits(1).says("the sample is 0, short of 100");
    release("silent", &share, "2s").exits(1).says("the sample has no data");
}
