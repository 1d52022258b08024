//! The programs by name, and the form of their versions.

/// What [`Programs`](crate::Programs) can find or install: a server of the control plane, or a tool to use with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    Kubectl,
    Helm,
    Kustomize,
    Sops,
}

impl Program {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Kustomize => "kustomize",
            Self::Sops => "sops",
        }
    }

    pub(super) fn package(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer | Self::ControllerManager | Self::Scheduler => "kubernetes-server",
            Self::Kubectl => "kubernetes-client",
            Self::Helm => "kubernetes-helm",
            Self::Kustomize => "kustomize",
            Self::Sops => "go-sops",
        }
    }

    /// The arguments that print the version, for the programs that are released with Kubernetes.
    pub(super) fn kubernetes_version_arguments(self) -> Option<&'static [&'static str]> {
        match self {
            Self::ApiServer | Self::ControllerManager | Self::Scheduler => Some(&["--version"]),
            Self::Kubectl => Some(&["version", "--client"]),
            Self::Etcd | Self::Helm | Self::Kustomize | Self::Sops => None,
        }
    }
}

/// Two or three numbers with dots between. Nothing else may reach a path, a URL or an installer.
pub(super) fn is_version(text: &str) -> bool {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    matches!(text.split('.').count(), 2 | 3) && text.split('.').all(is_number)
}
