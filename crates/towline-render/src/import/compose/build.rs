//! `build` as an input for the image, and tasks that build and push it.

use std::path::Path;

use serde_json::Value;

use super::Importer;
use super::credentials::is_secret;
use super::keys::Key;
use super::template;
use super::text::{Part, Source};
use crate::import::{Tree, app_name};

impl<'a> Importer<'a> {
    pub(super) fn builds(&mut self, services: &[Key]) {
        for service in services.iter().filter(|service| service.get("build").exists()) {
            if self.builder(service).is_some_and(|builder| builder.name() != service.name()) {
                service.get("build").accept();
                self.variables.follow_all(&service.get("build"));
                continue;
            }
            let (build, name) = (service.get("build"), self.hosts.workload(service.name()).to_owned());
            let image = self.built_image(service).unwrap_or(Tree::NULL);
            let mut run = vec!["docker".into(), "build".into(), "-t".into(), image.clone()];
            let context = build.get("context").text().unwrap_or(".".into());
            let is_remote = context.contains("://") || context.starts_with("git@");
            let has_login = context.split('/').nth(2).is_some_and(|host| is_remote && host.contains('@'));
            let (inline, file) = (build.get("dockerfile_inline").text(), build.get("dockerfile").text());
            if has_login && !context.contains("//git@") {
                build.leave_out("its address holds a login, which a task cannot hide, so build the image yourself");
                continue;
            }
            let file = match inline {
                Some(text) if self.credentials.find(&text).is_empty() => {
                    Some(self.import.add_file(&format!("{name}.Dockerfile"), text))
                }
                Some(text) => Some(self.import.add_private_file(&format!("{name}.Dockerfile"), text)),
                None => file.filter(|file| file != "Dockerfile").map(|file| match is_remote {
                    true => file,
                    false => self.paths.relative(&Path::new(&context).join(file)),
                }),
            };
            run.extend(file.into_iter().flat_map(|file| ["-f".into(), file.into()]));
            self.build_options(service, &mut run);
            run.push(if is_remote { context } else { self.paths.relative(Path::new(&context)) }.into());

            let commands = self.import.description.at("commands");
            commands.at(&format!("build-{name}")).set("run", run);
            commands.at(&format!("push-{name}")).set("run", vec!["docker".into(), "push".into(), image]);
            build.to_do(
                "a cluster builds no image, so the image is an input",
                "set that to a name in your registry, then `towline run` the service's tasks build-NAME and push-NAME",
            );
        }
    }

    fn build_options(&mut self, service: &Key, run: &mut Vec<Tree>) {
        let build = service.get("build");
        let platform = service.get("platform").text();
        let platforms = Some(build.get("platforms").texts().join(",")).filter(|all| !all.is_empty()).or(platform);
        run.extend(platforms.into_iter().flat_map(|platforms| ["--platform".into(), platforms.into()]));
        for (name, flag) in [("target", "--target"), ("network", "--network")] {
            let key = build.get(name);
            if let Some(parts) = self.scalar(&key) {
                run.extend([flag.into(), self.public(&key, &parts)]);
            }
        }
        for (name, flag) in [("cache_from", "--cache-from"), ("cache_to", "--cache-to"), ("tags", "-t")] {
            let is_public = |text: &str| self.credentials.find(text).is_empty().then(|| text.to_owned());
            let values = Vec::from_iter(build.get(name).children().iter().filter_map(|key| key.read(is_public)));
            run.extend(values.into_iter().flat_map(|value| [flag.into(), value.into()]));
        }
        for (name, flag) in [("no_cache", "--no-cache"), ("pull", "--pull")] {
            run.extend(build.get(name).is_true().then(|| flag.into()));
        }
        let arguments = build.get("args");
        for key in arguments.children() {
            let (name, value) = (key.name(), key.text().unwrap_or_default());
            let parts = self.parts(&key, &template::assignment(&arguments, name).unwrap_or_default(), &value);
            let whole = Vec::from_iter(is_secret(name, &value).then_some(0..value.len()));
            let mut parts = self.mark_secrets(parts, whole, name);
            parts.insert(0, Part { text: format!("{name}="), source: Source::Literal });
            let argument = self.plain(&key, &parts).filter(|_| key.exists()).unwrap_or_else(|| {
                key.accept();
                key.to_do(
                    "it is secret or unset, so the task reads the variable of this name",
                    "set that when you build",
                );
                name.into()
            });
            run.extend(["--build-arg".into(), argument]);
        }
    }

    /// The service that builds the image of this one. Of several that build the same, it is the first.
    fn builder(&self, service: &Key) -> Option<Key<'a>> {
        let (image, build) = (&service.value["image"], &service.value["build"]);
        let project = self.root.get("name").text().unwrap_or_default();
        let builds_it = |other: &Key| match &other.value["image"] {
            _ if !other.get("build").exists() || !(build.is_null() || *build == other.value["build"]) => false,
            // Compose names such an image after the project and the service.
            Value::Null => image.is_null() && !build.is_null() || *image == format!("{project}-{}", other.name()),
            name => name == image,
        };
        self.root.get("services").children().into_iter().find(builds_it)
    }

    /// The reference to the input, if the project builds the image of this service.
    pub(super) fn built_image(&mut self, service: &Key) -> Option<Tree> {
        let builder = self.builder(service)?;
        service.get("image").accept();
        self.variables.follow_all(&service.get("image"));
        let name = self.hosts.workload(builder.name()).to_owned();
        let own = format!("{}:latest", app_name(&format!("{}-{name}", self.app)));
        let default = self.image_name(&builder.get("image")).unwrap_or(own.into());
        // No variable can hold a NUL, so none shares this input.
        let value = format!("\0{name}");
        let declaration = Tree::default().with("default", default);
        Some(Tree::References(self.input(&format!("{name}_image").replace('-', "_"), &value, declaration)))
    }
}
