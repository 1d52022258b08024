//! The check `prometheus`.

use serde_json::Value;
use towline_render::internal::{Check, MetricTest};

use super::pods::Judged;
use super::request::{Answer, targets};
use super::{Attempt, Miss};
use crate::object::Meta;
use crate::record::Deployed;

/// Its labels as text, and its value.
type Series = (String, f64);

pub(super) async fn attempt(app: &Deployed, check: &Check, test: &MetricTest) -> Attempt {
    let (judged, targets) = (Judged::read(app, check).await?, targets(app, &test.server).await?);
    let ask = async |query: &str| {
        let query = judged.fill(query).ok_or_else(|| Miss::not_yet("there is no pod to judge"))?;
        let form = form_urlencoded::Serializer::new(String::new()).append_pair("query", &query).finish();
        let target = targets.first().ok_or_else(|| Miss::not_yet("there is no server to ask"))?;
        series(&target.send(app, &test.server, "/api/v1/query", Some(form)).await?)
    };
    if let Some((query, least)) = &test.sample {
        is_enough(&ask(query).await?, *least)?;
    }
    judge(&ask(&test.query).await?, test.min, test.max)
}

fn series(Answer { status, body }: &Answer) -> Result<Vec<Series>, Miss> {
    let reply: Value = serde_json::from_str(body).unwrap_or_default();
    if reply["status"] != "success" {
        let finding =
            format!("the server answered {status}: {}", reply["error"].as_str().unwrap_or("no result of a query"));
        return Err(Miss { may_pass: *status >= 500 || *status == 429, ..Miss::failed(finding) });
    }
    let value = |pair: &Value| pair[1].text().parse().unwrap_or(f64::NAN);
    let labels =
        |one: &Value| Vec::from_iter(one["metric"].entries().map(|(key, value)| format!("{key}={value}"))).join(",");
    let result = &reply["data"]["result"];
    match reply["data"]["resultType"].text() {
        "scalar" => Ok(vec![(String::new(), value(result))]),
        "vector" => Ok(result.items().iter().map(|one| (labels(one), value(&one["value"]))).collect()),
        other => Err(Miss::failed(format!("the query gives a {other}, and not one value for each series"))),
    }
}

fn shown((labels, value): &Series) -> String {
    if labels.is_empty() { value.to_string() } else { format!("{value} for {{{labels}}}") }
}

fn is_enough(sample: &[Series], least: f64) -> Result<(), Miss> {
    match sample.iter().find(|(_, value)| !value.is_finite() || *value < least) {
        _ if sample.is_empty() => Err(Miss::not_yet("the sample has no data")),
        Some(series) => Err(Miss::not_yet(format!(
            "the sample is {}, short of {least}",
            shown(&(series.0.clone(), (series.1 * 10.0).floor() / 10.0))
        ))),
        None => Ok(()),
    }
}

/// A division by zero gives NaN or infinity, and says only that nothing has happened yet.
fn judge(all: &[Series], min: Option<f64>, max: Option<f64>) -> Attempt {
    for series @ (_, value) in all.iter().filter(|(_, value)| value.is_finite()) {
        let below = min.filter(|min| value < min).map(|min| format!("below {min}"));
        if let Some(bound) = below.or(max.filter(|max| value > max).map(|max| format!("above {max}"))) {
            return Err(Miss::failed(format!("the value is {}, which is {bound}", shown(series))));
        }
    }
    match (all, all.iter().find(|(_, value)| !value.is_finite())) {
        ([], _) => Err(Miss::not_yet("the query has no data")),
        (_, Some(series)) => Err(Miss::not_yet(format!("the value is {}", shown(series)))),
        ([series], None) => Ok(format!("the value is {}", shown(series))),
        (all, None) => Ok(format!("all {} series are within bounds", all.len())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_within_bounds_pass_and_every_series_counts() {
        let verdict = |values: &[&str], min, max| {
            let result = Value::from_iter(values.iter().map(|value| serde_json::json!({"value": [0, value]})));
            let body = serde_json::json!({"status": "success", "data": {"resultType": "vector", "result": result}});
            let all = series(&Answer { status: 200, body: body.to_string() }).unwrap();
            judge(&all, min, max).map_or_else(|miss| if miss.may_pass { "waits" } else { "fails" }, |_| "passes")
        };
        assert_eq!(verdict(&["0", "0.01"], None, Some(0.01)), "passes");
        assert_eq!(verdict(&["0", "0.02"], None, Some(0.01)), "fails");
        assert_eq!(verdict(&["NaN", "0.5"], Some(0.9), None), "fails");
        for no_data in [&[][..], &["NaN"], &["+Inf"], &["1", "NaN"], &["text"]] {
            assert_eq!(verdict(no_data, Some(0.9), None), "waits", "{no_data:?}");
        }
    }
}
