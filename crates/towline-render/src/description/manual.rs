//! Keeps the schema file and the key reference in step with the types. `TOWLINE_BLESS=1 cargo test` rewrites both.

use std::fmt::Write;

use indexmap::IndexSet;
use serde_json::Value;

use super::schema;
use crate::testing::repository;

const INTRODUCTION: &str = "# Keys of towline.yaml

This page is generated from the same types as the JSON Schema. Any value may be a `${...}` reference, and any key may be
`null`. Durations are sums such as `1h30m`, of `d`, `h`, `m`, `s` and `ms`. \"One or more\" takes a list or a single value.
";

#[track_caller]
fn assert_fresh(path: &str, expected: &str) {
    let file = repository().join(path);
    if std::env::var_os("TOWLINE_BLESS").is_some() {
        std::fs::write(&file, expected).unwrap();
    }
    let found = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    assert!(found == expected, "{path} is stale: run `TOWLINE_BLESS=1 cargo test -p towline-render`");
}

#[test]
fn the_schema_file_is_fresh() {
    assert_fresh("schema/towline.schema.json", &format!("{:#}\n", schema::schema()));
}

#[test]
fn the_key_reference_is_fresh() {
    let root = schema::exact();
    let mut page = INTRODUCTION.to_owned();
    let mut sections = IndexSet::from(["File".to_owned()]);
    let mut next = 0;
    while let Some(name) = sections.get_index(next).cloned() {
        next += 1;
        let section = if name == "File" { &root } else { &root["definitions"][&name] };
        writeln!(page, "\n## {name}\n\n{}\n\n| Key | Takes | Meaning |\n|---|---|---|", description(section)).unwrap();
        for (key, property) in section["properties"].as_object().unwrap() {
            if name != "Environment" || key == "inputs" || root["properties"].get(key).is_none() {
                assert!(!description(property).is_empty(), "{name}.{key} has no doc comment");
                writeln!(page, "| `{key}` | {} | {} |", takes(property, &root, &mut sections), description(property))
                    .unwrap();
            }
        }
    }
    assert_fresh("docs/description/keys.md", &page);
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// A type in words. Maps of fixed keys become links, and are added to `sections`.
fn takes(schema: &Value, root: &Value, sections: &mut IndexSet<String>) -> String {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        if root["definitions"][name].get("properties").is_none() {
            return takes(&root["definitions"][name], root, sections);
        }
        sections.insert(name.into());
        return format!("[{name}](#{})", name.to_lowercase());
    }
    if let Some(choices) = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
        let words: Vec<_> = choices
            .iter()
            .filter(|choice| choice["type"] != "null")
            .map(|choice| takes(choice, root, sections))
            .collect();
        return match &words[..] {
            [one, many] if *many == format!("list of {}", grouped(one)) => format!("one or more of {}", grouped(one)),
            _ => words.join(" or "),
        };
    }
    if let Some(words) = schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
    {
        return words.iter().filter_map(Value::as_str).map(|word| format!("`{word}`")).collect::<Vec<_>>().join(" or ");
    }
    match (schema["title"].as_str(), schema["type"].as_str().or(schema["type"][0].as_str())) {
        (Some(title), _) => title.into(),
        (_, Some("array")) => format!("list of {}", grouped(&takes(&schema["items"], root, sections))),
        (_, Some("object")) if schema["additionalProperties"].is_object() => {
            format!("map of {}", grouped(&takes(&schema["additionalProperties"], root, sections)))
        }
        (_, Some("object")) => "map".into(),
        (_, Some("string")) => "text".into(),
        (_, Some(other)) => other.into(),
        (_, None) => "anything".into(),
    }
}

fn grouped(words: &str) -> String {
    if words.contains(" or ") { format!("({words})") } else { words.into() }
}

#[test]
fn every_description_in_the_manual_renders() {
    for page in ["README", "variants", "workloads", "traffic", "transforms"] {
        let text = std::fs::read_to_string(repository().join(format!("docs/description/{page}.md"))).unwrap();
        let blocks: Vec<_> = text.split("```yaml").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!blocks.is_empty(), "{page}");
        for block in blocks {
            let bundle = crate::testing::describe(block).unwrap_or_else(|error| panic!("{page}: {error}"));
            assert_eq!(bundle.warnings, [], "{page}");
        }
    }
}
