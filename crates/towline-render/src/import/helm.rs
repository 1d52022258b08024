//! A `charts` entry from Helm's record of a release.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::credentials::{SecretInputs, is_credential};
use super::json::{entries, items, name, text};
use super::{File, Import, RemarkKind, Tree, app_name};
use crate::Diagnostic;
use crate::yaml::output::parse_output;

/// A shorter value is found in many a Secret by chance, so it counts only as a whole value there.
const SHORTEST_PART: usize = 4;

/// Where a chart came from, which Helm does not record.
pub struct ChartOrigin {
    /// As the key `chart` takes it.
    pub chart: String,
    /// As the key `repo` takes it.
    pub repo: Option<String>,
}

/// Describes the release that `record` is the newest revision of. Without an origin, the chart is copied out of it.
///
/// # Errors
///
/// If there is no origin and the record does not hold the whole chart, or if the record cannot be understood.
pub fn from_helm(record: &Value, app: Option<&str>, origin: Option<ChartOrigin>) -> Result<Import, Diagnostic> {
    let (release, metadata) = (text(&record["name"]), &record["chart"]["metadata"]);
    let (mut import, mut inputs, entry) = (Import::default(), SecretInputs::default(), app_name(release));
    let keys = match origin {
        Some(ChartOrigin { chart, repo }) => {
            let version = (repo.is_some() || chart.starts_with("oci://")).then_some(&metadata["version"]);
            Tree::default().with("chart", chart).with("repo", repo).with("version", version)
        }
        None => Tree::default().with("chart", copy_chart(record, &mut import)?),
    };
    let values = values(&record["config"], &mut Vec::new(), &Rendered::of(record)?, &mut inputs);
    let keys = keys.with("release", (entry != release).then_some(release)).with("values", values);
    import.description.add("app", app.unwrap_or(&entry));
    import.description.add("namespace", &record["namespace"]);
    import.description.at("charts").set(&entry, keys);
    inputs.add_to(&mut import);
    if runs_hooks_on_takeover(record) {
        let message = "to its chart a takeover is an upgrade, and this one has hooks for that";
        import.remark(RemarkKind::ToDo, Diagnostic::new(message).hint("adopt with --no-hooks, unless they are to run"));
    }
    let status = text(&record["info"]["status"]);
    if status != "deployed" {
        let message =
            format!("the values are those of Helm's revision {}, whose status is `{status}`", record["version"]);
        import.remark(RemarkKind::ToDo, Diagnostic::new(message).hint("check that they are the ones you want"));
    }
    Ok(import)
}

/// Whether the release has hooks that adopting it would run.
pub fn runs_hooks_on_takeover(record: &Value) -> bool {
    items(&record["hooks"])
        .iter()
        .flat_map(|hook| items(&hook["events"]))
        .any(|event| text(event).ends_with("-upgrade"))
}

/// What the release's objects show of where its values go.
#[derive(Default)]
struct Rendered {
    in_secrets: Vec<String>,
    names: Vec<String>,
}

impl Rendered {
    fn of(record: &Value) -> Result<Self, Diagnostic> {
        let mut rendered = Self::default();
        for part in items(&record["hooks"]).iter().chain([record]) {
            // The parser's message could quote a secret.
            let output = parse_output(text(&part["manifest"]), "").map_err(|_| unreadable(record))?;
            let objects =
                output.documents.iter().flat_map(|document| items(&document["items"]).iter().chain([document]));
            for object in objects {
                rendered.names.push(name(object).into());
                if object["kind"] == "Secret" {
                    let encoded = entries(&object["data"]).map(|(_, value)| text(value).replace(['\n', '\r'], ""));
                    for value in encoded {
                        let decoded = BASE64_STANDARD.decode(&value).unwrap_or_default();
                        rendered.in_secrets.extend([String::from_utf8_lossy(&decoded).into(), value]);
                    }
                    let plain = entries(&object["stringData"]).filter_map(|(_, value)| spelling(value));
                    rendered.in_secrets.extend(plain);
                }
            }
        }
        Ok(rendered)
    }

    fn is_secret(&self, key: &str, value: &str) -> bool {
        // A template may indent or quote a value of several lines, so each line is looked for.
        let is_part = |secret: &String| {
            value.lines().map(str::trim).any(|line| line.len() >= SHORTEST_PART && secret.contains(line))
        };
        let is_in_secret = self.in_secrets.iter().any(|secret| secret == value || is_part(secret));
        let is_a_name = self.names.iter().any(|name| name == value);
        let is_credential = is_credential(key, value) && (is_in_secret || !is_a_name);
        is_credential || (is_in_secret && !is_a_name && !value.is_empty())
    }
}

fn spelling(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or(value.as_number().map(ToString::to_string))
}

fn values(value: &Value, path: &mut Vec<String>, rendered: &Rendered, inputs: &mut SecretInputs) -> Tree {
    match value {
        Value::Object(map) => {
            let entry = |(key, child): (&String, &Value)| {
                // In a list of variables, the name stands beside the value.
                path.push(map.get("name").and_then(Value::as_str).filter(|_| key == "value").unwrap_or(key).into());
                let tree = values(child, path, rendered, inputs);
                path.pop();
                (key.clone(), tree)
            };
            map.iter().map(entry).collect()
        }
        Value::Array(list) => Tree::list(list.iter().map(|item| values(item, path, rendered, inputs))),
        _ => match spelling(value).zip(path.last()) {
            Some((text, key)) if rendered.is_secret(key, &text) => inputs.refer(&path.join("_"), value),
            _ => value.into(),
        },
    }
}

fn unreadable(record: &Value) -> Diagnostic {
    Diagnostic::new(format!("Helm's record of release `{}` cannot be understood", text(&record["name"]).escape_debug()))
        .hint("see what `helm get all` makes of it, and write the `charts` entry by hand")
}

/// Returns the folder of the copy.
fn copy_chart(record: &Value, import: &mut Import) -> Result<String, Diagnostic> {
    let (chart, metadata) = (&record["chart"], &record["chart"]["metadata"]);
    let title = format!("chart {} {}", text(&metadata["name"]), text(&metadata["version"]));
    let how = "--chart with a folder or an oci:// reference, or --chart NAME --repo URL";
    let of_subchart = format!("# Source: {}/charts/", text(&metadata["name"]));
    if !items(&metadata["dependencies"]).is_empty() || text(&record["manifest"]).contains(&of_subchart) {
        let message = format!("Helm's record does not say where {title} came from, and lacks its subcharts");
        return Err(Diagnostic::new(message).hint(format!("name it: {how}")));
    }
    let folder = format!("towline-charts/{}", app_name(text(&metadata["name"])));
    let mut files = vec![("Chart.yaml", Tree::from(metadata).to_plain_yaml().into_bytes())];
    files.extend(
        entries(&chart["values"]).next().map(|_| ("values.yaml", Tree::from(&chart["values"]).to_plain_yaml().into())),
    );
    let decoded = |data: &Value| BASE64_STANDARD.decode(text(data)).map_err(|_| unreadable(record));
    if chart["schema"].is_string() {
        files.push(("values.schema.json", decoded(&chart["schema"])?));
    }
    for file in items(&chart["templates"]).iter().chain(items(&chart["files"])) {
        files.push((text(&file["name"]), decoded(&file["data"])?));
    }
    for (name, content) in files {
        // Templates find files by their names, so these stay as they are. They come from the cluster, though.
        if name.split('/').any(|part| {
            ["", ".", "..", ".git"].contains(&part.to_lowercase().as_str()) || part.contains(['\\', ':', '\0'])
        }) {
            let message = format!("{title} has a file `{}`, which is not safe to write", name.escape_debug());
            return Err(Diagnostic::new(message).hint(format!("name the chart instead: {how}")));
        }
        import.files.push(File { name: format!("{folder}/{name}"), content, is_private: false });
    }
    let message = format!("Helm's record does not say where {title} came from, so its copy there is now in {folder}");
    let hint = "to get later versions, fill in `chart`, `repo` and `version`, or import again with --chart";
    import.remark(RemarkKind::ToDo, Diagnostic::new(message).hint(hint));
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::assert_mentions;

    fn record() -> Value {
        let manifest =
            "kind: Secret\nmetadata: {name: main-db}\nstringData: {url: \"main-db?x=hunter22\", pin: \"42\"}\n";
        json!({
            "name": "db.v2", "namespace": "data", "version": 3, "info": {"status": "deployed"}, "manifest": manifest,
            "chart": {"metadata": {"name": "pg", "version": "1.10"}},
            "config": {
                "fullname": "main-db", "extra": ["hunter22"], "pin": 42, "motd": "${hi}", "off": null,
                "env": [{"name": "ADMIN_PASSWORD", "value": "only-hashed"}],
            },
        })
    }

    #[test]
    fn what_goes_into_a_secret_becomes_a_secret_input() {
        let origin = ChartOrigin { chart: "pg".into(), repo: Some("https://example.com".into()) };
        let import = from_helm(&record(), None, Some(origin)).unwrap();
        let text = import.text();
        assert_mentions(
            &text,
            &["app: db-v2", "release: db.v2", "version: \"1.10\"", "fullname: main-db", "$${hi}", ": null"],
        );
        assert_mentions(&text, &["${secret_extra}", "secret_pin: {secret: true, type: integer}"]);
        let private = import.files().into_iter().find(|file| file.is_private).unwrap();
        for secret in ["hunter22", "42", "only-hashed"] {
            assert!(!text.contains(secret) && String::from_utf8_lossy(&private.content).contains(secret), "{secret}");
        }
    }

    #[test]
    fn a_chart_is_copied_only_if_it_is_whole_and_stays_in_its_folder() {
        for (chart, expected) in [
            (json!({"metadata": {"name": "pg", "dependencies": [{"name": "common"}]}}), "lacks its subcharts"),
            (json!({"metadata": {"name": "pg"}, "files": [{"name": "../../x", "data": ""}]}), "not safe to write"),
        ] {
            let mut record = record();
            record["chart"] = chart;
            assert_mentions(from_helm(&record, None, None).err().unwrap(), &[expected, "--chart"]);
        }
    }
}
