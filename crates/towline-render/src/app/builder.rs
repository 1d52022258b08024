//! The calls that make an app in code.

use serde_json::{Value, json};

use super::built::{Built, Setting};
use super::{App, Load};
use crate::{Error, Object};

/// Builds an [`App`]. Start from [`App::builder`].
///
/// A later call replaces what an earlier one said about the same name.
#[derive(Clone)]
#[must_use]
pub struct AppBuilder(Built);

/// Something that runs, for [`AppBuilder::workload`].
///
/// Text is taken as it is. Only [`Workload::set`] reads `${...}`.
#[derive(Clone)]
#[must_use]
pub struct Workload(Vec<Setting>);

impl App {
    /// Starts an app of this name, without files.
    pub fn builder(name: &str) -> AppBuilder {
        AppBuilder(Built { settings: vec![Setting::literal(&["app"], name)], objects: Vec::new(), text: None })
    }
}

impl AppBuilder {
    /// The home namespace. The default is the connection's.
    pub fn namespace(self, namespace: &str) -> Self {
        self.with(Setting::literal(&["namespace"], namespace))
    }

    /// Who the server records as the owner of the app's fields. The default is `towline`.
    pub fn field_manager(self, manager: &str) -> Self {
        self.with(Setting::literal(&["fieldManager"], manager))
    }

    /// Adds a workload, whose objects get this name.
    pub fn workload(self, name: &str, Workload(settings): Workload) -> Self {
        let emptied = self.with(Setting::literal(&["workloads", name], json!({})));
        settings.into_iter().fold(emptied, |builder, mut setting| {
            setting.keys.splice(..0, ["workloads".into(), name.into()]);
            builder.with(setting)
        })
    }

    /// Adds a ConfigMap.
    pub fn config<'a>(self, name: &str, values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.with(Setting::literal(&["configs", name, "values"], Value::from_iter(values)))
    }

    /// Adds a Secret.
    pub fn secret<'a>(self, name: &str, values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.with(Setting::literal(&["secrets", name, "values"], Value::from_iter(values)))
    }

    /// Adds an object of any kind, as a plain manifest would.
    pub fn object(mut self, object: Object) -> Self {
        self.0.objects.push(object);
        self
    }

    /// Sets any top-level key as `towline.yaml` would, references included. Paths start at the working folder.
    pub fn set(self, key: &str, value: Value) -> Self {
        self.with(Setting::described(key, value))
    }

    /// Makes the app and checks it, as far as that is possible without a cluster.
    ///
    /// # Errors
    ///
    /// Those of [`App::load`] and [`App::require_environment`]. Their place is a key, such as `workloads.web.image`.
    pub fn build(self) -> Result<App, Error> {
        let app = App::load(&Load { built: Some(self.0), ..Load::default() })?;
        app.require_environment()?;
        Ok(app)
    }

    fn with(mut self, setting: Setting) -> Self {
        self.0.settings.push(setting);
        self
    }
}

impl Workload {
    /// A Deployment whose pods run this image.
    pub fn new(image: &str) -> Self {
        Self(vec![Setting::literal(&["image"], image)])
    }

    /// A StatefulSet whose pods run this image, each with a stable name and its own storage.
    pub fn stateful(image: &str) -> Self {
        Self::new(image).with(&["kind"], "StatefulSet")
    }

    /// A Job that runs this image to completion.
    pub fn job(image: &str) -> Self {
        Self::new(image).with(&["kind"], "Job")
    }

    /// Replaces the image's entry point. No shell reads it.
    pub fn command<T: Into<String>>(self, command: impl IntoIterator<Item = T>) -> Self {
        self.with(&["command"], Value::from_iter(command.into_iter().map(Into::<String>::into)))
    }

    /// Replaces the image's arguments.
    pub fn args<T: Into<String>>(self, args: impl IntoIterator<Item = T>) -> Self {
        self.with(&["args"], Value::from_iter(args.into_iter().map(Into::<String>::into)))
    }

    /// Sets the number of pods. The default is 2 for a Deployment without storage, and otherwise 1.
    pub fn replicas(self, replicas: u32) -> Self {
        self.with(&["replicas"], replicas)
    }

    /// Adds a TCP port, which gives the workload a Service. By default a pod is ready once the first is open, except
    /// in a Job.
    pub fn port(self, name: &str, port: u16) -> Self {
        self.with(&["ports", name], port)
    }

    /// A pod is ready once this path answers by HTTP on the first port.
    pub fn probe(self, path: &str) -> Self {
        self.with(&["probe", "path"], path)
    }

    /// A pod is ready as soon as it runs, whether or not its first port is open.
    pub fn without_probe(self) -> Self {
        self.with(&["probe"], false)
    }

    /// Sets an environment variable of the main container.
    pub fn env(self, name: &str, value: &str) -> Self {
        self.with(&["env", name], value)
    }

    /// Sets a variable from a key of a Secret.
    pub fn secret_env(self, name: &str, secret: &str, key: &str) -> Self {
        self.with(&["env", name], json!({"secret": secret, "key": key}))
    }

    /// Mounts a read-only file. The pods roll when it changes.
    pub fn file(self, path: &str, content: &str) -> Self {
        self.with(&["files", path], json!({"content": content}))
    }

    /// Mounts a claim of a size such as `10Gi`. A StatefulSet gets one for each replica.
    pub fn storage(self, name: &str, size: &str, path: &str) -> Self {
        self.with(&["storage", name], json!({"size": size, "path": path}))
    }

    /// Names, stacks or `Kind/name` that must be healthy before this is written.
    pub fn needs<T: Into<String>>(self, targets: impl IntoIterator<Item = T>) -> Self {
        self.with(&["needs"], Value::from_iter(targets.into_iter().map(Into::<String>::into)))
    }

    /// Sets any key of a workload as `towline.yaml` would, references included.
    pub fn set(mut self, key: &str, value: Value) -> Self {
        self.0.push(Setting::described(key, value));
        self
    }

    fn with(mut self, keys: &[&str], value: impl Into<Value>) -> Self {
        self.0.push(Setting::literal(keys, value));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_fields, assert_mentions, describe, ids};
    use crate::{Bundle, Facts};

    fn render(builder: AppBuilder) -> Bundle {
        builder.namespace("home").build().unwrap().render(&Facts::default()).unwrap()
    }

    fn objects(bundle: &Bundle) -> Vec<&Value> {
        bundle.objects().map(Object::json).collect()
    }

    #[test]
    fn a_built_app_is_the_same_as_its_description() {
        let web = Workload::new("web:1").port("z", 81).port("a", 80).probe("/ready").replicas(3).needs(["migrate"]);
        let web = web.env("Z", "1").env("A", "$(Z)").secret_env("KEY", "login", "key").file("/etc/web.toml", "a = 1");
        let built = App::builder("shop")
            .workload("web", web.set("args", json!(["${workloads.db.address}"])))
            .workload("db", Workload::stateful("db:1").port("sql", 5432).storage("data", "1Gi", "/data"))
            .workload("migrate", Workload::job("web:1").command(["web"]).args(["migrate"]))
            .config("flags", [("on", "yes")])
            .secret("login", [("key", "hunter2")])
            .field_manager("platform")
            .set("pullSecrets", json!(["registry"]));
        let described = describe(
            r#"
workloads:
  web:
    {image: "web:1", ports: {z: 81, a: 80}, probe: {path: /ready}, replicas: 3, needs: [migrate],
     env: {Z: "1", A: $(Z), KEY: {secret: login, key: key}}, files: {/etc/web.toml: {content: a = 1}},
     args: ["${workloads.db.address}"]}
  db: {kind: StatefulSet, image: "db:1", ports: {sql: 5432}, storage: {data: {size: 1Gi, path: /data}}}
  migrate: {kind: Job, image: "web:1", command: [web], args: [migrate]}
configs: {flags: {values: {"on": "yes"}}}
secrets: {login: {values: {key: hunter2}}}
fieldManager: platform
pullSecrets: [registry]
"#,
        );
        let (built, described) = (render(built), described.unwrap());
        assert_eq!(objects(&built), objects(&described));
        assert_eq!((&built.header, &built.settings), (&described.header, &described.settings));
        assert_eq!(crate::testing::entry(&built, "Deployment/web").needs, ["migrate"]);
    }

    #[test]
    fn a_port_gives_a_service_and_each_stateful_replica_gets_its_own_claim() {
        let web = render(App::builder("web").workload("web", Workload::new("web:1").port("http", 80)));
        assert_eq!(ids(&web), ["Deployment/web", "Service/web"]);
        let db = Workload::stateful("db:1").port("sql", 5432).storage("data", "5Gi", "/data");
        let db = render(App::builder("db").workload("db", db));
        assert_eq!(ids(&db), ["StatefulSet/db", "Service/db"]);
        assert_fields(
            &db,
            "StatefulSet/db",
            &[("spec.volumeClaimTemplates[0].spec.resources.requests.storage", "5Gi")],
        );
    }

    #[test]
    fn text_stays_text_and_a_later_workload_replaces_an_earlier_one() {
        let text = "${app} $${x}\n- a: b";
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "raw"}, "data": {"a": text}});
        let builder = App::builder("shop").workload("web", Workload::new("old").port("http", 80));
        let bundle =
            render(builder.workload("web", Workload::new("new").args([text])).object(object.try_into().unwrap()));
        assert_eq!(ids(&bundle).len(), 2);
        assert_fields(&bundle, "Deployment/web", &[("main.args[0]", &json!(text).to_string())]);
        assert_fields(&bundle, "ConfigMap/raw", &[("data.a", &json!(text).to_string())]);
    }

    #[test]
    fn errors_name_the_key_that_was_set() {
        let web = Workload::new("web:1").set("replica", json!(2)).storage("data", "lots", "/data");
        let error = App::builder("Shop").workload("web", web).build().err().unwrap();
        assert_mentions(error, &["app: ", "workloads.web.replica: ", "`replicas`", "workloads.web.storage: "]);
        let mixed = Workload::new("web:1").set("ports", json!([80])).port("http", 81);
        assert_mentions(App::builder("shop").workload("web", mixed).build().err().unwrap(), &["workloads.web.ports: "]);
    }
}
