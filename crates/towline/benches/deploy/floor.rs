//! The least that any tool must do: 32 requests in flight on one connection, with no discovery, plan, lock or record.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use futures::{StreamExt, stream};
use serde_json::Value;

use crate::client::{Access, Client, Events, JSON, RUNTIME};
use crate::workload::{collection, is_rolled_out};

pub const ROLE: &str = "floor";

/// Takes `apply` or `list`, and a file with an array of objects.
pub fn main(words: &[OsString]) {
    let client = Client::new(Access::read(Path::new(&std::env::var_os("KUBECONFIG").unwrap())));
    let objects: Vec<Value> = serde_json::from_slice(&std::fs::read(&words[1]).unwrap()).unwrap();
    RUNTIME.block_on(async {
        if words[0] == "list" {
            list(&client, &objects).await;
        } else {
            tokio::join!(apply(&client, &objects), await_rollouts(&client, &objects));
        }
    });
}

async fn list(client: &Client, objects: &[Value]) {
    let collections: HashSet<_> = objects.iter().map(collection).collect();
    let lists = collections.iter().map(|path| client.exchange("GET", path, JSON, None));
    assert!(futures::future::join_all(lists).await.iter().all(|(status, _)| status.is_success()));
}

pub async fn apply(client: &Client, objects: &[Value]) {
    // Pods start soonest if what they need comes first, and what they do not need comes last.
    let mut ordered: Vec<_> = objects.iter().collect();
    ordered.sort_by_key(|object| ["Deployment", "Service"].iter().position(|kind| object["kind"] == *kind));
    let write = |object| async move {
        let path = format!("{}/{}?fieldManager=floor", collection(object), name(object));
        let (status, reply) = client.exchange("PATCH", &path, "application/apply-patch+yaml", Some(object)).await;
        assert!(status.is_success(), "{path}: {reply}");
    };
    stream::iter(ordered).for_each_concurrent(32, write).await;
}

async fn await_rollouts(client: &Client, objects: &[Value]) {
    let mut waiting: Vec<_> = objects.iter().filter(|object| object["kind"] == "Deployment").collect();
    let path = format!("{}?watch=true&resourceVersion=0", collection(waiting[0]));
    let mut events = Events::new(client.open("GET", &path, JSON, None).await);
    while !waiting.is_empty() {
        let live = events.next().await.expect("the watch ended")["object"].take();
        waiting.retain(|wanted| name(wanted) != name(&live) || !is_rolled_out(wanted, &live));
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}
