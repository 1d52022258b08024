//! What `docker login` has stored for a registry.
//!
//! `docker_credential` 1.4 only decodes the entries. Its search puts a stale entry before `credsStore` and knows no
//! `DOCKER_AUTH_CONFIG`, and it loses the message of a helper that fails before it reads its input.

use std::path::PathBuf;

use docker_credential::DockerCredential;
use serde_json::{Value, json};
use tokio::process::Command;
use towline_render::Diagnostic;

use super::reference::DOCKER_HUB;
use crate::object::Meta;
use crate::source::program::{self, Fault};

#[derive(Default)]
pub(super) struct Login {
    pub credential: Option<DockerCredential>,
    /// The message of a helper that failed. A public image needs no login, so it is shown only if access is denied.
    pub helper_error: Vec<String>,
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

pub(super) async fn login<'a>(config: &'a Config, host: &str) -> Result<Login, Diagnostic> {
    // Docker Hub's entry has kept the address of its first API.
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    let host_of = |key: &str| key.rsplit("://").next().and_then(|rest| rest.split('/').next()).map(str::to_owned);
    let entry = |section: &'a Value| {
        let alike = || {
            section.entries().find(|(key, _)| *key == host || host_of(key) == host_of(server)).map(|(_, entry)| entry)
        };
        section.get(server).or_else(alike).unwrap_or(&Value::Null)
    };
    let mut login = Login { credential: stored(entry(&config.from_env["auths"])), helper_error: Vec::new() };
    let helper = entry(&config.file["credHelpers"]).as_str().or(config.file["credsStore"].as_str());
    if let Some(helper) = helper.filter(|name| !name.is_empty() && login.credential.is_none()) {
        login = run_helper(helper, server).await?;
    }
    if login.credential.is_none() {
        login.credential = stored(entry(&config.file["auths"]));
    }
    Ok(login)
}

fn stored(entry: &Value) -> Option<DockerCredential> {
    // The crate would take an empty field for a login.
    let given: Value =
        entry.entries().filter(|(_, value)| *value != "").map(|(key, value)| (key, value.clone())).collect();
    docker_credential::get_credential_from_reader(json!({"auths": {"host": given}}).to_string().as_bytes(), "host").ok()
}

async fn run_helper(helper: &str, server: &str) -> Result<Login, Diagnostic> {
    let name = format!("docker-credential-{helper}");
    let mut command = Command::new(&name);
    command.arg("get");
    match program::output_with_errors_on_stdout(command, server.as_bytes()).await {
        Err(Fault::Absent) => {
            Err(Diagnostic::new(format!("Docker's configuration names {name}, which is not on PATH"))
                .hint("install it, or take it out of the configuration"))
        }
        Err(Fault::Failed(message)) if message.contains("credentials not found") => Ok(Login::default()),
        Err(Fault::Failed(message)) => {
            Ok(Login { credential: None, helper_error: program::details(&format!("{name}: {message}")) })
        }
        Ok(reply) => {
            let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
            let credential = reply["Secret"].as_str().map(|secret| match reply["Username"].text() {
                "<token>" => DockerCredential::IdentityToken(secret.into()),
                user => DockerCredential::UsernamePassword(user.into(), secret.into()),
            });
            Ok(Login { credential, helper_error: Vec::new() })
        }
    }
}
