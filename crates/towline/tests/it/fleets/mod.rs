//! Fleets, promotion and the history, over three clusters.

mod history;
mod input;
mod promotion;
mod waves;

use std::net::TcpListener;
use std::ops::Deref;

use serde_json::{Value, json};

use crate::harness::{Run, Scene};
use crate::manifests::image;

const NAMES: [&str; 3] = ["eu", "us", "ap"];

/// Each environment is on a control plane of its own. Dereferences to the first, which has the files.
struct World([Scene; 3]);

impl Deref for World {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.0[0]
    }
}

impl World {
    fn new(name: &str) -> Self {
        let [us, ap] = Scene::twins(name);
        let world = Self([Scene::new(name), us, ap]);
        world.connect(&[]);
        world
    }

    /// Nothing listens at the addresses of the `dead`.
    fn connect(&self, dead: &[&str]) {
        let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        for (name, scene) in NAMES.iter().zip(&self.0) {
            let text = std::fs::read_to_string(scene.kubeconfig()).unwrap().replace("\"test\"", &format!("\"{name}\""));
            let mut config: Value = serde_json::from_str(&text).unwrap();
            if dead.contains(name) {
                config["clusters"][0]["cluster"]["server"] = format!("https://{closed}").into();
            }
            self.write(&format!("../home/{name}"), &config.to_string());
        }
    }

    /// `rest` has more keys of the app, and `of_us` more of that environment.
    fn describe(&self, fleet: &str, of_us: &str, rest: &str) {
        let environment =
            |name| format!("  {name}: {{cluster: {{context: {name}}}, {}}}\n", if name == "us" { of_us } else { "" });
        let start = "app: test\ninputs: {tag: {default: '1', remember: true}}\nhealth: {grace: 1s}";
        let web = "workloads: {web: {image: 'web:${tag}', replicas: 1, env: {A: {config: settings, key: a}}}}\nconfigs: {settings: {values: {a: b}}}";
        let environments = NAMES.map(environment).concat();
        self.write(
            "towline.yaml",
            &format!("{start}\n{web}\nenvironments:\n{environments}fleets: {{world: {{{fleet}}}}}\n{rest}\n"),
        );
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.0[0].command(&Vec::from_iter(line.split(' ')));
        command.env("KUBECONFIG", std::env::join_paths(NAMES.map(|name| self.home().join(name))).unwrap());
        command
    }

    #[track_caller]
    fn towline(&self, line: &str) -> Run {
        self.run(&mut self.command(line))
    }

    /// The tag of each, or `-` if it has no Deployment.
    fn tags(&self) -> String {
        let tag = |scene: &Scene| {
            scene.find("Deployment/web").map_or("-".into(), |web| image(&web).as_str().unwrap()[4..].to_owned())
        };
        Vec::from_iter(self.0.iter().map(tag)).join(" ")
    }
}

#[track_caller]
pub fn commit(app: &Scene, subject: &str) {
    for arguments in [&["init"][..], &["add", "."], &["commit", "--allow-empty", "-m", subject]] {
        app.run(app.program("git", &["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments))
            .succeeds();
    }
}
