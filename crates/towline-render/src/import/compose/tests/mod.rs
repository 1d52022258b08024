//! Projects are given as Compose prints them, so these tests do not need its program.

mod mounts;
mod services;
mod values;

use serde_json::Value;

use super::{Project, import};
use crate::import::PRIVATE_FOLDER;
use crate::testing::{self, yaml};
use crate::{App, Bundle, Error, Facts, Load};

#[derive(Default)]
struct Given<'a> {
    /// `@/` stands for the project's folder.
    resolved: &'a str,
    /// Empty if it is the same.
    written: &'a str,
    variables: &'a [(&'a str, &'a str)],
    files: &'a [(&'a str, &'a str)],
    inactive: &'a [&'a str],
}

struct Imported {
    folder: testing::Project,
    bundle: Bundle,
    report: String,
    /// The report, and every file that git would take.
    public: String,
}

impl Given<'_> {
    fn try_import(&self) -> Result<Imported, Error> {
        let folder = testing::Project::new(self.files);
        let root = folder.0.path();
        let read = |text: &str| {
            let mut project = yaml(&text.replace("@/", &format!("{}/", root.display())));
            project["name"] = "shop".into();
            project
        };
        let project = Project {
            resolved: read(self.resolved),
            written: read(if self.written.is_empty() { self.resolved } else { self.written }),
            variables: self.variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            inactive: self.inactive.iter().map(|&name| name.into()).collect(),
            files: vec![root.join("compose.yaml")],
        };
        let import = import(&project, None, root)?;
        let report = Vec::from_iter(import.remarks.iter().map(|remark| remark.diagnostic.to_string())).join("\n");
        let mut public = report.clone();
        for file in import.files() {
            let path = root.join(&file.name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, &file.content).unwrap();
            public.extend((!file.name.starts_with(PRIVATE_FOLDER)).then(|| String::from_utf8_lossy(&file.content)));
        }
        let bundle = folder.render().unwrap_or_else(|error| panic!("{error}\n{public}"));
        Ok(Imported { folder, bundle, report, public })
    }

    fn import(&self) -> Imported {
        self.try_import().unwrap()
    }
}

fn imported(resolved: &str) -> Imported {
    Given { resolved, ..Given::default() }.import()
}

impl Imported {
    fn set(&mut self, inputs: &[(&str, &str)]) {
        let set = inputs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.bundle = App::load(&Load { set, ..self.folder.load() }).unwrap().render(&Facts::default()).unwrap();
    }

    #[track_caller]
    fn has(&self, id: &str, fields: &[(&str, &str)]) {
        testing::assert_fields(&self.bundle, id, fields);
    }

    #[track_caller]
    fn reports(&self, parts: &[&str]) {
        testing::assert_mentions(&self.report, parts);
    }

    fn secret(&self, name: &str, key: &str) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let data = &testing::object(&self.bundle, &format!("Secret/{name}"))["data"];
        String::from_utf8(BASE64_STANDARD.decode(data[key].as_str().unwrap()).unwrap()).unwrap()
    }

    /// The variables as `NAME=value`, and then the command, as the kubelet would give them to the container.
    fn process(&self, workload: &str) -> Vec<String> {
        let container =
            testing::field(&self.bundle, &format!("Deployment/{workload}"), "spec.template.spec.containers[0]");
        let items = |key: &str| container[key].as_array().cloned().unwrap_or_default();
        let reference = regex::Regex::new(r"\$\$|\$\(([^)]*)\)").unwrap();
        let mut env = indexmap::IndexMap::<String, String>::new();
        let expand = |text: &Value, env: &indexmap::IndexMap<String, String>| {
            let fill = |found: &regex::Captures| match found.get(1) {
                Some(name) => env.get(name.as_str()).cloned().unwrap_or(found[0].into()),
                None => "$".into(),
            };
            reference.replace_all(text.as_str().unwrap_or_default(), fill).into_owned()
        };
        for variable in items("env") {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let value = match (source["name"].as_str(), source["key"].as_str()) {
                (Some(name), Some(key)) => self.secret(name, key),
                _ => expand(&variable["value"], &env),
            };
            env.insert(variable["name"].as_str().unwrap().into(), value);
        }
        let command = Vec::from_iter([items("command"), items("args")].concat().iter().map(|word| expand(word, &env)));
        env.sort_keys();
        let own = env.iter().filter(|(name, _)| !name.starts_with("SECRET_"));
        own.map(|(name, value)| format!("{name}={value}")).chain(command).collect()
    }
}
