//! An image's name, taken apart as Docker does.
//!
//! `oci-client`'s `Reference` refuses an IPv6 host, and compiling its regular expression takes 20 MiB.

use towline_render::Diagnostic;

pub(super) const DOCKER_HUB: &str = "docker.io";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Reference {
    /// With its port, if it has one.
    pub host: String,
    pub repository: String,
    pub tag: String,
}

impl Reference {
    pub fn parse(image: &str) -> Result<Self, Diagnostic> {
        let (host, rest) = match image.split_once('/') {
            Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (host, rest),
            _ => (DOCKER_HUB, image),
        };
        let (path, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
        let is_made_of = |text: &str, more: &str| {
            !text.is_empty()
                && !text.starts_with('.')
                && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        let is_path = path.split('/').all(|part| is_made_of(part, "._-")) && path == path.to_lowercase();
        if !is_made_of(host, ".-:[]") || !is_path || !is_made_of(tag, "._-") || tag.starts_with('-') || tag.len() > 128
        {
            return Err(Diagnostic::new("that is no valid name").hint("write it like example.com/team/web:1.4"));
        }
        let repository =
            if host == DOCKER_HUB && !path.contains('/') { format!("library/{path}") } else { path.into() };
        Ok(Self { host: host.into(), repository, tag: tag.into() })
    }

    pub fn api_host(&self) -> &str {
        if self.host == DOCKER_HUB { "registry-1.docker.io" } else { &self.host }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_completed_as_docker_completes_them() {
        for (image, expected) in [
            ("postgres", "docker.io library/postgres latest"),
            ("team/web:1.4", "docker.io team/web 1.4"),
            ("localhost:5000/web", "localhost:5000 web latest"),
            ("example.com/a/b:v1_x", "example.com a/b v1_x"),
        ] {
            let Reference { host, repository, tag } = Reference::parse(image).unwrap();
            assert_eq!(format!("{host} {repository} {tag}"), expected);
        }
        for image in ["web:", "Web", "example.com/../x", "web:1?x", "web:-1", "example.com/"] {
            assert!(Reference::parse(image).is_err(), "{image}");
        }
    }
}
