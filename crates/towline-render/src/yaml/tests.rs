use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::seeded;

fn one(text: &str) -> Value {
    parse(text, "a.yaml").unwrap().remove(0)
}

fn failure(text: &str) -> String {
    parse(text, "a.yaml").unwrap_err().to_string()
}

#[test]
fn words_mean_what_they_mean_to_kubectl() {
    assert_eq!(
        one("[yes, No, on, OFF, y, 'yes', ~, !!str on]"),
        json!([true, false, true, false, true, "yes", null, "on"])
    );
    assert_eq!(one("[0644, 0400, 0o17, 0x1f, 0b11, 1_000, -010, 08]"), json!([420, 256, 15, 31, 3, 1000, -8, 8]));
    assert_eq!(one("[1.0, 1e3, 1.5, '12e34', 1:30, 2001-01-01]"), json!([1, 1000, 1.5, "12e34", "1:30", "2001-01-01"]));
    assert_eq!(one("[9007199254740993, 18446744073709551615]"), json!([9007199254740993_u64, u64::MAX]));
    assert_eq!(one("[-inf, +nan, 1.2.3]"), json!(["-inf", "+nan", "1.2.3"]));
}

#[test]
fn anchors_and_merge_keys_expand() {
    let json = one("a: &a {p: 1, q: 2}\nb:\n  q: 3\n  <<: [*a, {p: 5, r: 4}]\n");
    assert_eq!(json["b"], json!({"p": 1, "q": 3, "r": 4}));
}

#[test]
fn empty_documents_are_skipped_and_json_streams_are_read() {
    assert_eq!(parse("---\n# note\n---\na: 1\n---\n", "a").unwrap(), [json!({"a": 1})]);
    assert_eq!(parse("{\"a\": 1}\n{\"a\": 2}", "a").unwrap(), [json!({"a": 1}), json!({"a": 2})]);
    assert_eq!(one("{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}"), json!({"a": "😀/"}));
}

fn utf_16(text: &str) -> [Vec<u8>; 2] {
    [u16::to_le_bytes, u16::to_be_bytes].map(|bytes| text.encode_utf16().flat_map(bytes).collect())
}

#[test]
fn every_encoding_and_line_ending_gives_the_same_values() {
    for ending in ["\n", "\r\n", "\r"] {
        for bom in ["", "\u{feff}"] {
            let text = format!("{bom}a: |\n  é\n  😀\n").replace('\n', ending);
            let mut encodings: Vec<Vec<u8>> = vec![text.clone().into()];
            if !bom.is_empty() {
                encodings.extend(utf_16(&text));
            }
            for bytes in encodings {
                let documents = read(&Source::decode("a", &bytes).unwrap(), Dialect::Manifest).unwrap();
                assert_eq!(documents[0].to_json(), json!({"a": "é\n😀\n"}));
            }
        }
    }
    assert_eq!(Source::decode("a", b"a: 1\nb: caf\xe9\n").err().unwrap().place.unwrap().line, 2);
}

#[test]
fn utf_32_and_unmarked_utf_16_are_refused_by_name() {
    let utf_32 = |text: &str| -> [Vec<u8>; 2] {
        [u32::to_le_bytes, u32::to_be_bytes].map(|bytes| text.chars().map(u32::from).flat_map(bytes).collect())
    };
    for text in ["a: 1\n", "a: é😀\n"] {
        for bytes in [utf_16(text), utf_32(text), utf_32(&format!("\u{feff}{text}"))].concat() {
            let error = Source::decode("a", &bytes).err().unwrap().to_string();
            assert!(error.starts_with("a:1:") && error.ends_with("hint: save it as UTF-8"), "{error}");
            assert!(error.contains("UTF-32, or UTF-16 without a byte-order mark"), "{error}");
        }
    }
}

#[test]
fn repeated_keys_are_all_reported_with_both_lines() {
    let message = failure("a: 1\nb: 1\na: 2\nb: 2\n");
    assert!(message.contains("a.yaml:3:1: the key `a` appears twice, on lines 1 and 3"), "{message}");
    assert!(message.contains("`b` appears twice, on lines 2 and 4"), "{message}");
}

#[test]
fn errors_quote_their_line_unless_it_may_be_secret() {
    let excerpt = |text| parse(text, "a").unwrap_err().diagnostics[0].excerpt.clone();
    assert_eq!(excerpt("a: 1\na: 2\n").as_deref(), Some("a: 2"));
    assert_eq!(excerpt("data:\n  a: hush\n  a: hush\nkind: Secret\n"), None);
    assert_eq!(excerpt("data:\n  a: hush: x\nkind: Secret\n"), None);
    assert!(!failure("a: !hush\n").contains("hush"));
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    for (text, cause) in [("```yaml\na: 1\n```\n", "Markdown"), ("a:\u{a0}1\nb: 2\n", "no-break spaces")] {
        assert!(parse(text, "pasted").unwrap_err().to_string().contains(cause), "{text}");
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    assert!(failure(&format!("{}x", "- ".repeat(200))).contains("nested more than 128"));
    let mut bomb = format!("a0: &a0 {}\n", "x".repeat(100_000));
    for level in 1..10 {
        bomb += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    assert!(failure(&bomb).contains("grows past the limit of 4000000 values"));
    assert!(failure("a: &a [*a]").contains("inside the value"));
}

#[test]
fn output_is_sorted_block_yaml() {
    let json = json!({"z": [{"b": "on", "a": "x\ny\n"}, ["--v", "*.a.b"]], "m": {}, "a": {"v": "1.10", "w": "100m"}});
    let expected =
        "a:\n  v: \"1.10\"\n  w: 100m\nm: {}\nz:\n- a: |\n    x\n    y\n  b: \"on\"\n- - --v\n  - \"*.a.b\"\n";
    assert_eq!(to_string(&json), expected);
}

pub(crate) fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "a", "y", "on", "null", "~", " ", "  ", "\n", "\n", "\t", "\r", ":", "#", "-", "---", "...", "0", "1", "e",
        "x", ".", "_", "\"", "'", "\\", "{", "]", ",", "*", "&", "!", "|", "%", "<<", "=", "é", "\u{85}", "\u{a0}",
        "\u{2028}", "\u{1b}", "\u{feff}", "😀", "?",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..6).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn output_reads_back_unchanged(key in awkward_text(), a in awkward_text(), b in awkward_text(), number: i64) {
        let json = json!({key.clone(): [a, {key.repeat(400): b}, [b, number]], "last": a});
        prop_assert_eq!(one(&to_string(&json)), json);
    }

    #[test]
    fn no_text_makes_the_reader_panic(a in awkward_text(), b in awkward_text()) {
        if let Err(error) = parse(&format!("{a}{b}"), "a") {
            prop_assert!(error.diagnostics.iter().all(|diagnostic| diagnostic.place.is_some()));
        }
    }
}
