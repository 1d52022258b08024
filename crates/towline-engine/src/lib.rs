//! Plans and delivers applications to Kubernetes.
