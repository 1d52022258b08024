//! What `docker login` has stored for a registry.

use std::path::PathBuf;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tokio::process::Command;
use towline_render::Diagnostic;

use super::reference::DOCKER_HUB;
use crate::object::Meta;
use crate::source::program::{self, Fault};

#[derive(Clone)]
pub(super) enum Login {
    /// `user:password` in base64.
    Basic(String),
    /// An OAuth refresh token.
    Identity(String),
    /// A helper failed with these words. A public image needs no login, so they are kept for a denial.
    Refused(Vec<String>),
}

pub(super) struct Config {
    file: Value,
    /// `DOCKER_AUTH_CONFIG`, which CI systems set.
    from_env: Value,
}

pub(super) fn read_config() -> Result<Config, Diagnostic> {
    let from_env = match std::env::var("DOCKER_AUTH_CONFIG").unwrap_or_default().trim() {
        "" => Value::Null,
        text => serde_json::from_str(text)
            .map_err(|_| Diagnostic::new("DOCKER_AUTH_CONFIG is not JSON").hint("mend it, or unset it"))?,
    };
    Ok(Config { file: read_file()?, from_env })
}

fn read_file() -> Result<Value, Diagnostic> {
    let chosen = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let Some(folder) = chosen.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else { return Ok(Value::Null) };
    let path = folder.join("config.json");
    let unusable =
        |why: String| Diagnostic::new(format!("cannot read {}: {why}", path.display())).hint("mend it, or remove it");
    match std::fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Value::Null),
        Err(error) => Err(unusable(error.to_string())),
        Ok(bytes) if bytes.trim_ascii().is_empty() => Ok(Value::Null),
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| unusable(error.to_string())),
    }
}

pub(super) async fn login<'a>(config: &'a Config, host: &str) -> Result<Option<Login>, Diagnostic> {
    // Docker Hub's entry has kept the address of its first API.
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    let host_of = |key: &str| key.rsplit("://").next().and_then(|rest| rest.split('/').next()).map(str::to_owned);
    let entry = |section: &'a Value| {
        let alike = || {
            section.entries().find(|(key, _)| *key == host || host_of(key) == host_of(server)).map(|(_, entry)| entry)
        };
        section.get(server).or_else(alike).unwrap_or(&Value::Null)
    };
    if let Some(login) = stored(entry(&config.from_env["auths"])) {
        return Ok(Some(login));
    }
    let config = &config.file;
    let helper =
        entry(&config["credHelpers"]).as_str().or(config["credsStore"].as_str()).filter(|name| !name.is_empty());
    let answer = match helper {
        Some(helper) => ask(helper, server).await?,
        None => None,
    };
    Ok(match answer {
        None | Some(Login::Refused(_)) => stored(entry(&config["auths"])).or(answer),
        login => login,
    })
}

fn stored(entry: &Value) -> Option<Login> {
    let given = |key: &str| Some(entry[key].text()).filter(|text| !text.is_empty());
    let spelled_out = given("username").zip(given("password")).map(|(user, password)| basic(user, password));
    let identity = given("identitytoken").map(|token| Login::Identity(token.into()));
    identity.or(given("auth").map(|auth| Login::Basic(auth.into()))).or(spelled_out)
}

fn basic(user: &str, password: &str) -> Login {
    Login::Basic(STANDARD.encode(format!("{user}:{password}")))
}

async fn ask(helper: &str, server: &str) -> Result<Option<Login>, Diagnostic> {
    let name = format!("docker-credential-{helper}");
    let mut command = Command::new(&name);
    command.arg("get");
    match program::output_or_complaint(command, server.as_bytes()).await {
        Err(Fault::Absent) => {
            Err(Diagnostic::new(format!("Docker's configuration names {name}, which is not on PATH"))
                .hint("install it, or take it out of the configuration"))
        }
        Err(Fault::Failed(said)) if said.contains("credentials not found") => Ok(None),
        Err(Fault::Failed(said)) => Ok(Some(Login::Refused(program::details(&format!("{name}: {said}"))))),
        Ok(reply) => {
            let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
            Ok(reply["Secret"].as_str().map(|secret| match reply["Username"].text() {
                "<token>" => Login::Identity(secret.into()),
                user => basic(user, secret),
            }))
        }
    }
}
