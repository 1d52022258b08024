//! Finds the cluster and the user as kubectl does: in kubeconfig files, or else in the pod's own account.

use std::path::PathBuf;

use kube::Config;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;
use secrecy::ExposeSecret as _;
use towline_render::Diagnostic;

use super::connect::Connection;

/// The kubeconfigs that a connection names, merged.
pub(super) struct Files {
    merged: Kubeconfig,
    /// Which of them does not exist.
    absence: Option<String>,
}

impl Files {
    pub fn read(connection: &Connection) -> Result<Self, Diagnostic> {
        let paths = connection.kubeconfig.clone().map_or_else(usual_paths, |path| vec![path]);
        let mut merged = Kubeconfig::default();
        let mut absence = None;
        for path in &paths {
            // The files that it names must also be found by programs that start in another folder.
            match Kubeconfig::read_from(std::path::absolute(path).as_ref().unwrap_or(path)) {
                Err(KubeconfigError::ReadConfig(cause, _)) if cause.kind() == std::io::ErrorKind::NotFound => {
                    absence = absence.or(Some(format!("cannot read {}: {cause}", path.display())));
                }
                read => merged = read.and_then(|next| merged.merge(without_blanks(next))).map_err(describe)?,
            }
        }
        Ok(Self { merged, absence })
    }

    /// The settings, and the context that they are from. `proxy_url` is the kubeconfig's alone, and never the environment's.
    pub fn select(&self, connection: &Connection) -> Result<(Config, Option<String>), Diagnostic> {
        let Self { merged, absence } = self;
        if merged.contexts.is_empty() && merged.clusters.is_empty() {
            let is_inferred = connection.kubeconfig.is_none() && connection.context.is_none();
            let in_cluster = is_inferred
                .then(Config::incluster)
                .and_then(Result::ok)
                .map(|config| (in_pod(config, std::env::var("POD_NAMESPACE").ok()), None));
            return in_cluster.ok_or_else(|| no_cluster(absence.as_deref().unwrap_or("the kubeconfig is empty")));
        }
        let name = connection.context.clone().or_else(|| merged.current_context.clone());
        Ok((select(merged, name.as_deref())?, name))
    }
}

fn in_pod(mut config: Config, pod_namespace: Option<String>) -> Config {
    config.default_namespace = pod_namespace.filter(|name| !name.is_empty()).unwrap_or(config.default_namespace);
    config
}

fn usual_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|listed| !listed.is_empty()) {
        Some(listed) => std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}

/// To kubectl an empty text is no value, and it writes some itself.
fn without_blanks(mut kubeconfig: Kubeconfig) -> Kubeconfig {
    let mut texts = vec![&mut kubeconfig.current_context, &mut kubeconfig.kind, &mut kubeconfig.api_version];
    texts.extend(kubeconfig.contexts.iter_mut().filter_map(|named| Some(&mut named.context.as_mut()?.namespace)));
    let mut paths = Vec::new();
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        // Go's decoder skips the line ends that `base64` puts in.
        cluster.certificate_authority_data.iter_mut().for_each(|data| data.retain(|c| !c.is_ascii_whitespace()));
        texts.extend([&mut cluster.certificate_authority_data, &mut cluster.proxy_url, &mut cluster.tls_server_name]);
        paths.push(&mut cluster.certificate_authority);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        texts.extend([&mut user.username, &mut user.client_certificate_data, &mut user.impersonate]);
        paths.extend([&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
        for secret in [&mut user.token, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
    }
    for text in texts {
        text.take_if(|text| text.is_empty());
    }
    // An empty path has been joined to the file's folder by now.
    for path in paths {
        path.take_if(|path| path.ends_with(std::path::MAIN_SEPARATOR));
    }
    kubeconfig
}

/// `kube` would do this too, but also picks a proxy, by other rules than kubectl's and failing on some that work there.
fn select(kubeconfig: &Kubeconfig, name: Option<&str>) -> Result<Config, Diagnostic> {
    let Some(context) = kubeconfig.contexts.iter().find(|named| Some(&*named.name) == name) else {
        let known: Vec<_> = kubeconfig.contexts.iter().map(|named| named.name.as_str()).collect();
        let missing = name.map_or("current context".into(), |name| format!("context `{name}`"));
        return Err(Diagnostic::new(format!("the kubeconfig has no {missing}"))
            .hint(format!("choose one of: {}", known.join(", "))));
    };
    let context = context.context.clone().unwrap_or_default();
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| no_cluster(&format!("the kubeconfig has no cluster `{}`", context.cluster)))?;
    let address = |text: Option<&String>, key: &str| {
        let text = text.map_or("", String::as_str);
        let url = if text.contains("://") { text.parse() } else { format!("https://{text}").parse() };
        url.map_err(|_| no_cluster(&format!("the `{key}` of cluster `{}` is no URL", context.cluster)))
    };
    let loaded = ExecAuthCluster::try_from(cluster).map_err(describe)?;
    let authorities = loaded.certificate_authority_data.as_ref().map(|pem| {
        CertificateDer::pem_slice_iter(pem)
            .map(|certificate| Ok(certificate?.to_vec()))
            .collect::<Result<Vec<_>, rustls::pki_types::pem::Error>>()
    });
    let user = kubeconfig.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
    let mut user: AuthInfo = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded.clone());
    }

    let mut config = Config::new(address(cluster.server.as_ref(), "server")?);
    config.root_cert = authorities.transpose().map_err(|_| no_cluster("the certificate authority is not PEM"))?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.proxy_url = cluster.proxy_url.as_ref().map(|url| address(Some(url), "proxy-url")).transpose()?;
    config.default_namespace = context.namespace.clone().unwrap_or(config.default_namespace);
    config.auth_info = if config.cluster_url.scheme_str() == Some("https") { user } else { without_credentials(user) };
    Ok(config)
}

/// Anybody on the way could read what is sent without TLS. A proxy such as `kubectl proxy` has credentials of its own.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } = user;
    AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..AuthInfo::default() }
}

fn describe(error: KubeconfigError) -> Diagnostic {
    no_cluster(&match error {
        KubeconfigError::ReadConfig(cause, path) => format!("cannot read {}: {cause}", path.display()),
        // The parser's message quotes the file, which holds credentials.
        KubeconfigError::Parse(_) => "the kubeconfig is not valid YAML of that form".into(),
        other => other.to_string(),
    })
}

fn no_cluster(cause: &str) -> Diagnostic {
    Diagnostic::new(format!("no cluster to connect to: {cause}"))
        .hint("name a kubeconfig with KUBECONFIG or --kubeconfig, or try a local cluster with --sandbox")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_a_pod_the_variable_beats_the_namespace_of_the_account() {
        let namespace = |variable: Option<&str>| {
            let mut config = Config::new("https://127.0.0.1".parse().unwrap());
            config.default_namespace = "account".into();
            in_pod(config, variable.map(Into::into)).default_namespace
        };
        assert_eq!([Some("shop"), Some(""), None].map(namespace), ["shop", "account", "account"]);
    }
}
