//! Ingresses.

use serde_json::json;

use super::components::ComponentSpec;
use super::{Generated, Generator, Owner, any, object, ports, refuse};
use crate::Diagnostic;
use crate::budget::Cost;
use crate::description::decode::Or;
use crate::description::keys::Ingress;
use crate::description::scalars::{PathType, Protocol};

impl Generator<'_> {
    /// Sends `usual_path`, or the `paths` given, to the Service `name`, and each component's path to its own.
    pub(super) fn ingress(
        &mut self,
        owner: Owner,
        name: &str,
        keys: &Ingress,
        usual_path: Option<&str>,
        components: &[ComponentSpec],
    ) -> Generated {
        if keys.hosts.is_empty() && !keys.default {
            return refuse("this Ingress has no hosts", "give it `hosts`, or `default: true` to take all requests");
        }
        let own_paths = if keys.paths.is_empty() {
            usual_path.into_iter().collect()
        } else {
            keys.paths.iter().map(|path| path.as_str()).collect::<Vec<_>>()
        };
        let mut routes: Vec<_> = own_paths.into_iter().map(|path| (path, name, keys.port.as_deref())).collect();
        routes.extend(
            components
                .iter()
                .filter_map(|component| Some((component.keys.path.as_ref()?.as_str(), component.name, None))),
        );
        routes.sort_by_key(|(path, ..)| (std::cmp::Reverse(path.len()), *path));
        if let Some([(path, first, _), (_, second, _)]) = routes.array_windows().find(|[a, b]| a.0 == b.0) {
            return refuse(
                format!("`{first}` and `{second}` both claim the path `{path}`"),
                "give each a path of its own",
            );
        }
        if routes.is_empty() {
            return refuse(
                "this Ingress has nothing to send requests to",
                "give the workload `ports`, or its components a `path`",
            );
        }
        let mut paths = Vec::new();
        for (path, service, port) in routes {
            let found = self.find("Service", self.home, service).ok_or_else(|| {
                Diagnostic::new(format!("an Ingress needs a Service, and `{service}` has none")).hint("give it a port")
            })?;
            let backend =
                json!({"service": {"name": service, "port": {"number": ports::choose(found, Protocol::Tcp, port)?}}});
            paths.push(
                json!({"path": path, "pathType": keys.path_type.unwrap_or(PathType::Prefix), "backend": backend}),
            );
        }
        self.prepay(paths.iter().map(Cost::of).sum::<Cost>() * keys.hosts.len(), owner.mark)?;
        let hosts = keys.hosts.iter().map(Some).chain(keys.default.then_some(None));
        let rules: Vec<_> = hosts.map(|host| json!({"host": host, "http": {"paths": paths}})).collect();
        let secret = match (&keys.certificate, &keys.tls) {
            (Some(_), Some(Or::Full(_))) => {
                return refuse("`certificate` and `tls` cannot go together", "keep one of them");
            }
            (_, Some(Or::Short(false))) | (None, None) => None,
            (Some(certificate), _) => Some(Some(self.certificate_secret(certificate, self.home)?)),
            (None, Some(Or::Full(secret))) => Some(Some(secret.0.clone())),
            (None, Some(Or::Short(true))) => Some(None),
        };
        let tls = secret.map(|secret| json!([{"hosts": any(&keys.hosts), "secretName": secret}]));
        let spec = json!({"ingressClassName": keys.class, "rules": rules, "tls": tls});
        if keys.metadata.enabled != Some(false) {
            self.emit(owner, object("Ingress", name, None, json!({"spec": spec})), Some(&keys.metadata))?;
        }
        Ok(())
    }
}
