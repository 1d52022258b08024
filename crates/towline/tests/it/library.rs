//! The engine as a program uses it.

mod apps;
mod handles;
mod objects;
mod thread_safety;

use serde_json::Value;
use towline_engine::{Cluster, Connection, Session};
use towline_render::{Object, ObjectId};

use crate::harness::{RUNTIME, Scene};

fn run<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

fn connect(kubeconfig: impl Into<std::path::PathBuf>) -> Session {
    let mut connection = Connection::default();
    connection.kubeconfig = Some(kubeconfig.into());
    Session::new(run(Cluster::connect(&connection)).unwrap())
}

fn session(scene: &Scene) -> Session {
    connect(scene.kubeconfig()).timeout(std::time::Duration::from_secs(90))
}

fn typed(objects: &[&Value]) -> Vec<Object> {
    objects.iter().map(|object| Object::try_from((*object).clone()).unwrap()).collect()
}

fn ids(objects: &[&Value]) -> Vec<ObjectId> {
    typed(objects).iter().map(Object::id).collect()
}

#[track_caller]
fn assert_says(error: &impl ToString, text: &str) {
    assert!(error.to_string().contains(text), "{text:?} is not in {:?}", error.to_string());
}
