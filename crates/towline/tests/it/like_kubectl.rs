//! Compares the YAML reader, the YAML writer and the three-way merge with the real kubectl, on seeded input.

use serde_json::{Value, json};
use towline_render::internal::three_way;
use towline_render::yaml;

use crate::harness::Scene;

const HEAD: &str = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\n";

fn read_by_kubectl(app: &Scene, text: &str) -> Value {
    app.write("sample.yaml", text);
    app.kubectl(&["patch", "--local", "-f", "sample.yaml", "--type", "merge", "-p", "{}", "-o", "json"])
        .succeeds()
        .json()
}

fn words(pieces: &[&str], longest: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..3000).map(|_| (0..random.usize(1..=longest)).map(|_| *random.choice(pieces).unwrap()).collect()).collect()
}

#[test]
fn bare_words_mean_the_same_to_both_readers() {
    let app = Scene::without_namespace("reader");
    let pieces = [
        "0", "0", "1", "7", "8", "_", ".", "-", "+", "e", "x", "o", "b", "f", "y", "n", "on", "Off", "~", "null", ":3",
    ];
    let words: Vec<_> = words(&pieces, 4).into_iter().filter(|word| word != "-").collect();
    let text = words.iter().fold(format!("{HEAD}words:\n"), |text, word| format!("{text}- {word}\n"));
    let (ours, theirs) = (yaml::parse(&text, "sample").unwrap().remove(0), read_by_kubectl(&app, &text));
    let mut differences = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let (ours, theirs) = (&ours["words"][index], &theirs["words"][index]);
        if ours != theirs && !(ours.is_number() && ours.as_f64() == theirs.as_f64()) {
            differences.push(format!("{word}: {ours} and {theirs}"));
        }
    }
    assert_eq!(differences, [""; 0]);
}

#[test]
fn kubectl_reads_our_output_unharmed() {
    let app = Scene::without_namespace("writer");
    let pieces = [
        "a", "y", "on", "null", " ", "\n", "\n", "\t", "\r", ":", "#", "-", "---", "...", "0", "1", "e", "x", ".", "_",
        "\"", "'", "\\", "{", "]", "*", "&", "!", "|", "<", "=", "é", "\u{85}", "\u{a0}", "\u{2028}", "\u{1b}",
        "\u{feff}", "😀", "?",
    ];
    let words = words(&pieces, 5);
    let mut object = yaml::parse(HEAD, "sample").unwrap().remove(0);
    // kubectl takes `<<` for a merge even in quotes.
    object["keys"] = words.iter().filter(|word| *word != "<<").map(|word| (word.clone(), json!([word]))).collect();
    let read = read_by_kubectl(&app, &yaml::to_string(&object));
    for (key, value) in object["keys"].as_object().unwrap() {
        assert_eq!(&read["keys"][key], value, "{key:?}");
    }
}

#[test]
fn the_three_way_merge_leaves_lists_as_kubectl_apply_does() {
    let app = Scene::new("three-way");
    let mut random = fastrand::Rng::with_seed(7);
    let mut template = || {
        let mut container = |index| {
            let mut names = ["A", "B", "C", "D", "E"];
            random.shuffle(&mut names);
            let env: Vec<_> = names[random.usize(..4)..].iter().map(|name| json!({"name": name})).collect();
            json!({"name": format!("c{index}"), "image": "a", "env": env})
        };
        let containers: Vec<_> = (0..100).map(&mut container).collect();
        json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "t"}, "template": {"spec": {"containers": containers}}})
    };
    let (last, declared, mut live) = (template(), template(), template());
    live["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": last.to_string()});
    let live = app.create(&live.to_string());
    app.write("declared.json", &declared.to_string());
    let theirs = app.kubectl(&["apply", "-f", "declared.json", "-o", "json"]).succeeds().json();
    let ours = three_way(&last, &declared, &live);
    for index in 0..100 {
        let env = |object: &Value| object["template"]["spec"]["containers"][index]["env"].to_string();
        assert_eq!(env(&ours), env(&theirs), "last {}, declared {}, live {}", env(&last), env(&declared), env(&live));
    }
}
