//! The current token or certificate of a kubeconfig's user.
//!
//! `kube` would run a credential plugin for each client, and in a token's last minute for each request, under that
//! request's timeout. Here it runs once, and again only when its answer has expired.

use std::io::IsTerminal as _;
use std::process::Stdio;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret as _;
use serde_json::{Value, json};
use towline_render::yaml;

use crate::object::Meta;

pub(super) struct Credentials {
    /// With a token in place of a file or a plugin, and without a certificate.
    pub user: AuthInfo,
    /// A certificate and its key, as PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub expires: Option<Timestamp>,
}

impl Credentials {
    pub async fn fetch(mut user: AuthInfo) -> Result<Self, String> {
        let key = user.client_key_data.take();
        let certificate = data_or_file(user.client_certificate_data.take().as_deref(), user.client_certificate.take())?;
        let key = data_or_file(key.as_ref().map(|key| key.expose_secret()), user.client_key.take())?;
        if certificate.is_some() != key.is_some() {
            return Err("the kubeconfig's user has only one of a client certificate and its key".into());
        }
        // A file is rotated and an inline token is not, so the file wins for as long as it can be read.
        match user.token_file.take().map(|path| read(&path)) {
            Some(Ok(token)) => user.token = Some(String::from_utf8_lossy(&token).trim().into()),
            Some(Err(cause)) if user.token.is_none() => return Err(cause),
            _ => {}
        }
        let plugin = user.exec.take();
        let mut credentials = Self { user, identity: certificate.zip(key), expires: None };
        let Self { user, identity, .. } = &credentials;
        if let Some(plugin) = plugin.filter(|_| user.token.is_none() && user.username.is_none() && identity.is_none()) {
            credentials.accept(&run_plugin(&plugin).await?)?;
        }
        Ok(credentials)
    }

    /// As a kubeconfig's user that needs no plugin.
    pub fn as_user(&self) -> AuthInfo {
        let mut user = self.user.clone();
        if let Some((certificate, key)) = &self.identity {
            user.client_certificate_data = Some(STANDARD.encode(certificate));
            user.client_key_data = Some(STANDARD.encode(key).into());
        }
        user
    }

    fn accept(&mut self, status: &Value) -> Result<(), String> {
        let given = |key: &str| Some(status[key].text()).filter(|text| !text.is_empty());
        let identity = given("clientCertificateData").zip(given("clientKeyData"));
        if identity.is_none() && given("token").is_none() {
            return Err("the credential plugin gave neither a token nor a certificate".into());
        }
        self.identity = identity.map(|(certificate, key)| (certificate.into(), key.into()));
        self.user.token = given("token").map(Into::into);
        // If our clock says that it has expired already, asking again would not help, so the server decides.
        self.expires = status["expirationTimestamp"].text().parse().ok().filter(|expires| *expires > Timestamp::now());
        Ok(())
    }
}

/// The `status` of the plugin's answer. No error quotes its output or its arguments, which may hold a token.
async fn run_plugin(plugin: &ExecConfig) -> Result<Value, String> {
    let has_terminal = std::io::stdin().is_terminal();
    let interactive = match plugin.interactive_mode {
        Some(ExecInteractiveMode::Always) if !has_terminal => {
            return Err("the credential plugin needs a terminal, and standard input is none".into());
        }
        Some(ExecInteractiveMode::Never) => false,
        _ => has_terminal,
    };
    let mut spec = json!({"interactive": interactive});
    plugin.cluster.iter().for_each(|cluster| spec.put(&["cluster"], json!(cluster)));
    let name = plugin.command.as_deref().ok_or("the credential plugin has no `command`")?;
    let mut command = tokio::process::Command::new(name);
    command.args(plugin.args.iter().flatten());
    command.envs(plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))));
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    command.env("KUBERNETES_EXEC_INFO", info.to_string());
    // It may tell the user where to log in, and wait for that.
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
    let output = async { command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?.wait_with_output().await };
    let output = output.await.map_err(|cause| {
        let hint = plugin.install_hint.as_ref().map(|hint| format!("\n{}", hint.trim())).unwrap_or_default();
        format!("the credential plugin {name} cannot be started: {cause}{hint}")
    })?;
    if !output.status.success() {
        return Err(format!("the credential plugin {name} failed ({})", output.status));
    }
    let documents = yaml::parse(&String::from_utf8_lossy(&output.stdout), name).unwrap_or_default();
    let status = documents.into_iter().next().and_then(|mut credential| credential.pluck(&["status"]));
    status.ok_or_else(|| format!("the output of the credential plugin {name} is no ExecCredential"))
}

fn data_or_file(data: Option<&str>, path: Option<String>) -> Result<Option<Vec<u8>>, String> {
    let decode = |data: &str| {
        let unwrapped: String = data.split_whitespace().collect();
        STANDARD.decode(unwrapped).map_err(|_| "the kubeconfig's client certificate or key is not base64".to_owned())
    };
    data.map(decode).or_else(|| path.map(|path| read(&path))).transpose()
}

fn read(path: &str) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|cause| format!("cannot read {path}: {cause}"))
}
