//! Resolves a Compose project with Compose's own program, which needs no Docker engine for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::process::Command;
use towline_render::import::compose::Project;
use towline_render::{Diagnostic, Place};

use super::program::{self, Fault};

const PROGRAMS: [&[&str]; 2] = [&["docker", "compose"], &["docker-compose"]];
/// In the order in which Compose prefers them.
const FILE_NAMES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const JSON: [&str; 3] = ["config", "--format", "json"];
const ALL_PROFILES: [&str; 2] = ["--profile", "*"];

struct Compose<'a> {
    program: &'a [&'a str],
    files: &'a [PathBuf],
}

/// Reads these files, or with none those that `docker compose` would find.
///
/// # Errors
///
/// If there is no such file, Compose is not installed, or it refuses the project.
pub async fn resolve_compose(given: &[PathBuf]) -> Result<Project, Diagnostic> {
    if let Some(file) = given.iter().find(|file| !file.is_file()) {
        return Err(Diagnostic::new(format!("{} is no file", file.display())).hint("name a Compose file"));
    }
    let files = if given.is_empty() { default_files()? } else { given.to_vec() };
    let compose = Compose { program: installed().await?, files: given };
    let everything = [&ALL_PROFILES[..], &JSON].concat();
    let uninterpolated = [&everything[..], &["--no-interpolate"]].concat();
    let (active, written, variables) =
        futures::join!(compose.json(&JSON), compose.json(&uninterpolated), compose.run(&["config", "--environment"]));
    let active = active.map_err(|message| compose.refusal(&message, &files))?;
    let variables = variables.map_err(|_| {
        Diagnostic::new("this version of Compose cannot list a project's variables").hint("install a newer one")
    })?;
    let written = written.unwrap_or_default();
    let services = |project: &Value| {
        Vec::from_iter(project["services"].as_object().into_iter().flatten().map(|one| one.0.clone()))
    };
    let resolved = match services(&written) == services(&active) {
        true => None,
        // A profile that is not in use may well lack its `env_file`.
        false => compose.json(&everything).await.ok(),
    };
    let resolved = resolved.unwrap_or_else(|| active.clone());
    let inactive = services(&resolved).into_iter().filter(|name| active["services"].get(name).is_none()).collect();
    Ok(Project { resolved, written, variables: read_variables(&variables), inactive, files })
}

/// Compose searches by itself. This finds the same files, for their folder and for errors.
fn default_files() -> Result<Vec<PathBuf>, Diagnostic> {
    if let Some(list) = std::env::var_os("COMPOSE_FILE").filter(|list| !list.is_empty()) {
        return Ok(std::env::split_paths(&list).collect());
    }
    let here = std::env::current_dir().unwrap_or_default();
    let found = here.ancestors().find_map(|folder| {
        let folder = if folder == here { Path::new("") } else { folder };
        let first = |names: [String; 4]| names.into_iter().map(|name| folder.join(name)).find(|file| file.is_file());
        let overriding = first(FILE_NAMES.map(|name| name.replace(".y", ".override.y")));
        Some([first(FILE_NAMES.map(Into::into))?].into_iter().chain(overriding).collect())
    });
    found.ok_or_else(|| {
        Diagnostic::new("there is no compose.yaml or docker-compose.yml here or in a folder above")
            .hint("name the file: `towline import compose FILE`")
    })
}

async fn installed() -> Result<&'static [&'static str], Diagnostic> {
    for program in PROGRAMS {
        let version = Compose { program, files: &[] }.run(&["version", "--short"]).await;
        // Version 1 prints no JSON.
        if version.is_ok_and(|version| !version.starts_with("1.")) {
            return Ok(program);
        }
    }
    Err(Diagnostic::new("Compose resolves the file, and neither `docker compose` nor `docker-compose` is on PATH")
        .hint("install one of them; no Docker engine has to run"))
}

/// `NAME=value` lines. Any other line continues a value.
fn read_variables(text: &str) -> BTreeMap<String, String> {
    let mut variables = Vec::<(String, String)>::new();
    for line in text.lines() {
        match (line.split_once('=').filter(|(name, _)| !name.contains(' ')), variables.last_mut()) {
            (Some((name, value)), _) => variables.push((name.into(), value.into())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }
    variables.into_iter().collect()
}

impl Compose<'_> {
    async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = Command::new(self.program[0]);
        command.args(&self.program[1..]);
        for file in self.files {
            // An absolute path can be taken neither for a flag nor for a URL.
            command.arg("--file").arg(std::path::absolute(file).map_err(|error| error.to_string())?);
        }
        command.args(arguments);
        program::output(command, &[]).await.map_err(|fault| match fault {
            Fault::Absent => "it is not on PATH".into(),
            Fault::Failed(message) => message,
        })
    }

    async fn json(&self, arguments: &[&str]) -> Result<Value, String> {
        serde_json::from_str(&self.run(arguments).await?).map_err(|_| "its output is not JSON".into())
    }

    fn refusal(&self, message: &str, files: &[PathBuf]) -> Diagnostic {
        let mut error = Diagnostic::new("Compose refuses the project");
        error.details = program::details(&without_values(message));
        if let [file] = files {
            error.place = Some(Place::new(file.display().to_string(), 0, 0));
        }
        let flags: String = self.files.iter().map(|file| format!(" -f {}", file.display())).collect();
        error.hint(if message.contains("required variable") {
            "set the variables that it needs, in `.env` or in the environment".into()
        } else if message.contains("env file") && message.contains("not found") {
            "create that file, or give its entry `required: false`".into()
        } else {
            format!("correct it until `{}{flags} config` passes", self.program.join(" "))
        })
    }
}

/// Compose quotes the line of a `.env` file that it cannot read, and a value with a stray `$`, `*` or tag.
fn without_values(message: &str) -> String {
    let mut kept = Vec::new();
    for line in message.lines().filter(|line| !line.starts_with("time=") && !line.starts_with("WARN")) {
        let ends = [
            "unexpected character",
            "unterminated quoted value",
            "invalid interpolation format",
            "Invalid template",
            "unknown anchor",
            "cannot construct",
        ];
        let Some((at, sign)) = ends.iter().find_map(|sign| Some((line.find(sign)?, sign))) else {
            kept.push(line);
            continue;
        };
        // The rest of this one's line is the key.
        kept.push(if sign.contains("interpolation") { line } else { &line[..at + sign.len()] });
        break;
    }
    kept.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_place_and_loses_the_value() {
        for (message, expected) in [
            (
                "failed to read .env: line 2: unterminated quoted value 'hush\nhush",
                "failed to read .env: line 2: unterminated quoted value",
            ),
            (
                "time=\"1\" level=warning\nline 1: unexpected character \"!\" in variable name \"hush!\"",
                "line 1: unexpected character",
            ),
            (
                "invalid interpolation format for services.a.environment.B.\nEscape it.\nhush${",
                "invalid interpolation format for services.a.environment.B.",
            ),
        ] {
            assert_eq!(without_values(message), expected);
        }
    }

    #[test]
    fn a_variable_may_span_lines() {
        let variables = read_variables("A=one\ntwo\nB=x=y\n");
        assert_eq!([&variables["A"], &variables["B"]], ["one\ntwo", "x=y"]);
    }
}
