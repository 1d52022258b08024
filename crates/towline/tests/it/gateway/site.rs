//! One test's app, with its gateway, its Prometheus and its load.

use std::ops::Deref;

use super::load::{self, Load};
use super::pods::{ANNOTATIONS, PORT, Pods};
use super::programs::{self, Program};
use crate::harness::{Run, Scene};

/// Dereferences to its [`Scene`].
pub struct Site {
    pub load: Load,
    traefik: Program,
    _prometheus: Program,
    _pods: Pods,
    scene: Scene,
}

impl Site {
    /// Returns with version 1 under load. `more` is added to the description, and may name the check `errors`.
    pub fn start(name: &str, more: &str) -> Self {
        programs::require_own_network();
        let scene = Scene::bare(name);
        let pods = Pods::serve(scene.objects());
        let (mut traefik, prometheus) = (programs::traefik(&scene), programs::prometheus(&scene));
        scene.write("towline.yaml", &(description(&prometheus) + more));

        let first = scene.towline(&["apply", "-y"]);
        assert!(first.code == 0, "the first release failed\n{first}\n--- traefik\n{}", traefik.process.output());
        scene.wait_until("the gateway serves the first release", || load::ask_once(traefik.address).is_good());
        let load = Load::start(traefik.address);
        load.next(100).are_all_good().are_all_from("1");
        Self { load, traefik, _prometheus: prometheus, _pods: pods, scene }
    }

    #[track_caller]
    pub fn release(&self, version: &str) -> Run {
        self.towline(&["apply", "-y", "--set", &format!("version={version}")])
    }

    /// Also prints the run and its times, since most failures here are found afterwards, in the load.
    #[track_caller]
    pub fn towline(&self, arguments: &[&str]) -> Run {
        let started = jiff::Timestamp::now();
        let run = self.scene.towline(arguments);
        println!("from {started:.2} to {:.2}\n{run}", jiff::Timestamp::now());
        run
    }
}

fn description(prometheus: &Program) -> String {
    let increase = |counter| format!("sum(increase({counter}{{pod=~\"${{check.pods}}\"}}[10s]))");
    let (errors, requests, address) = (increase("http_errors"), increase("http_requests"), prometheus.address);
    format!(
        "
app: shop
inputs: {{version: {{default: '1'}}}}
gateway: {{name: edge}}
workloads:
  web:
    image: example.com/web:${{version}}
    ports: {{http: {PORT}}}
    podAnnotations: {ANNOTATIONS}
routes:
  shop: {{rules: [{{to: web}}]}}
checks:
  errors:
    prometheus:
      url: http://{address}
      query: '{errors} / {requests}'
      max: 0.01
      sample: {{query: '{requests}', min: 20}}
"
    )
}

impl Deref for Site {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        println!("in all, {}", self.load.all());
        if std::thread::panicking() {
            println!("--- traefik\n{}", self.traefik.process.output());
        }
    }
}
