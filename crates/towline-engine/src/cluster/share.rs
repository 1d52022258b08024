//! A kubeconfig for other programs, which reaches this cluster as we do and knows no other.

use std::io::{self, Write as _};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use kube::config::AuthInfo;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::connect::Cluster;
use super::guardian::Guardian;

const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// The file goes when this is dropped or the process dies, with the lock files and copies that kubectl may have put
/// beside it.
pub(crate) struct SharedKubeconfig {
    // Fields are dropped in order, so the guardian stays until the folder is gone.
    folder: TempDir,
    pub guardian: Guardian,
}

impl SharedKubeconfig {
    pub(super) fn write(name: &str, cluster: &Value, user: &AuthInfo, namespace: &str) -> io::Result<Self> {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        });
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.prefix("towline-").tempdir()?;
        let shared = Self { guardian: Guardian::of(folder.path()), folder };
        let mut file = tempfile::NamedTempFile::new_in(&shared.folder)?;
        file.write_all(kubeconfig.to_string().as_bytes())?;
        file.persist(shared.path())?;
        Ok(shared)
    }

    pub fn path(&self) -> std::path::PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// A new folder that goes when the file does.
    pub fn empty_folder(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(&self.folder)
    }
}

impl Cluster {
    /// For a program that may outlast any token, and so runs the user's credential plugin itself.
    pub(crate) fn share(&self, namespace: &str) -> io::Result<SharedKubeconfig> {
        self.share_as(namespace, None)
    }

    /// For a program that ends in moments, and gets the answer that the plugin has given us.
    pub(crate) async fn share_briefly(&self, namespace: &str) -> io::Result<SharedKubeconfig> {
        self.share_as(namespace, self.plugin_answer().await.as_ref())
    }

    fn share_as(&self, namespace: &str, user: Option<&AuthInfo>) -> io::Result<SharedKubeconfig> {
        let config = self.0.config.as_ref().ok_or_else(|| io::Error::other("the client is the caller's own"))?;
        let as_pem = |der: &Vec<u8>| pem::encode(&pem::Pem::new("CERTIFICATE", der.clone()));
        let authority =
            config.root_cert.as_ref().map(|all| STANDARD.encode(all.iter().map(as_pem).collect::<String>()));
        let for_plugin = config.auth_info.exec.as_ref().and_then(|plugin| plugin.cluster.as_ref()?.config.as_ref());
        let name = self.context().unwrap_or("towline");
        let mut cluster = json!({
            "server": config.cluster_url.to_string().trim_end_matches('/'),
            "certificate-authority": config.root_cert_file.as_ref().filter(|_| authority.is_none()),
            "certificate-authority-data": authority.filter(|_| !config.accept_invalid_certs),
            "insecure-skip-tls-verify": config.accept_invalid_certs,
            "tls-server-name": config.tls_server_name,
            "proxy-url": config.proxy_url.as_ref().map(ToString::to_string),
            "extensions": for_plugin.map(|given| json!([{"name": EXEC_EXTENSION, "extension": given}])),
        });
        cluster.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value: &mut Value| !value.is_null()));
        SharedKubeconfig::write(name, &cluster, user.unwrap_or(&config.auth_info), namespace)
    }
}

/// Removes the variables that would beat a kubeconfig, and lead Helm or Towline to another cluster, user or namespace.
pub(crate) fn clear_cluster_variables(command: &mut tokio::process::Command) {
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("HELM_KUBE") || name == "HELM_NAMESPACE" || name == "TOWLINE_CONTEXT" {
            command.env_remove(name);
        }
    }
}
