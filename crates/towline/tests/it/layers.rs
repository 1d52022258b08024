//! The engine's folders import in one direction, as docs/architecture.md says.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each folder with its row, from the table that readers see.
fn rows() -> Vec<(String, usize)> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let folder = Regex::new(r"`(\w+)/`").unwrap();
    let cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let rows = cells.filter(|cell| folder.is_match(cell)).enumerate();
    rows.flat_map(|(row, cell)| folder.captures_iter(cell).map(move |name| (name[1].to_owned(), row))).collect()
}

/// What a file at `depth` folders below `src` takes from folders that its own may not import from.
fn offences(room: &str, depth: usize, code: &str) -> Vec<String> {
    let rows = rows();
    let row = |name: &str| rows.iter().find(|(known, _)| known == name).map(|(_, row)| *row);
    let own = row(room).unwrap_or_else(|| panic!("docs/architecture.md has no row for {room}/"));
    // The crate's root counts as the last row, since it exports everything.
    let from_root = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)")).unwrap();
    let code: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let names = from_root.captures_iter(&code).flat_map(|path| {
        let members = path.get(1).unwrap().as_str().trim_start_matches('{').split(',');
        members.map(|member| member.trim().split([':', '}']).next().unwrap().to_owned()).collect::<Vec<_>>()
    });
    names.filter(|name| !name.is_empty() && name != room && row(name).is_none_or(|row| row >= own)).collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn a_folder_imports_only_from_earlier_rows() {
    let source = repository().join("crates/towline-engine/src");
    let mut found = Vec::new();
    for path in files(&source).into_iter().filter(|path| path.extension().is_some_and(|end| end == "rs")) {
        let (name, code) = (path.strip_prefix(&source).unwrap(), fs::read_to_string(&path).unwrap());
        let room = name.iter().next().unwrap().to_str().unwrap();
        if room != "lib.rs" {
            let depth = name.iter().count() - usize::from(name.ends_with("mod.rs"));
            // A test module takes its own file's names with one `super`, wherever that file is.
            let imports = offences(room, depth, &code.replace("use super::*;", ""));
            found.extend(imports.into_iter().map(|import| format!("{} imports {import}", name.display())));
        }
        if room != "session" && code.contains("impl Session") {
            found.push(format!("{} adds to Session", name.display()));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn an_import_from_a_later_row_or_the_same_is_noticed_however_it_is_written() {
    assert!(
        offences("plan", 2, "use crate::{guard, record::Item};\nuse crate::plan::Plan;\nuse super::Rules;").is_empty()
    );
    assert_eq!(offences("plan", 2, "use crate::deliver::Run;"), ["deliver"]);
    assert_eq!(offences("guard", 2, "use crate::{object, observe};"), ["observe"]);
    assert_eq!(offences("record", 2, "let plan = super::super::plan::build();"), ["plan"]);
    assert_eq!(offences("object", 2, "use crate::Error;"), ["Error"]);
}
