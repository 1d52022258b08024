//! The process that owns a sandbox: parent of the control plane, and host of the simulated node.

use std::convert::Infallible;
use std::time::Duration;

use tokio::task::JoinSet;

use crate::api::Api;
use crate::control_plane::{Children, ETCD_SOCKET, Ports};
use crate::credentials::Credentials;
use crate::error::{Context, Error, Result};
use crate::folder::Folder;
use crate::order::{CLUSTER_FILE, Cluster, Order};
use crate::{node, stand_ins};

/// Generous, since a busy machine can slow the start tenfold.
const START_DEADLINE: Duration = Duration::from_secs(120);

pub(crate) fn run(folder: &Folder, order: &Order) -> Result<()> {
    // Leave the terminal's session, so that neither Ctrl-C nor closing the terminal reaches the sandbox.
    #[cfg(unix)]
    let _ = rustix::process::setsid();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start a runtime")?;
    let children = Children::new(folder.clone())?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            biased;
            asked = stop_request(order.options.tethered) => asked,
            Err(error) = live(folder, order, &children) => Err(error),
        }
    });
    children.end_all();
    // Dropping the runtime would wait for a read of standard input that may never return.
    runtime.shutdown_background();
    outcome
}

async fn stop_request(tethered: bool) -> Result<()> {
    #[cfg(unix)]
    let mut terminate =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).cannot("listen for signals")?;
    #[cfg(unix)]
    let terminated = terminate.recv();
    #[cfg(not(unix))]
    let terminated = tokio::signal::ctrl_c();
    let (mut tether, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
    tokio::select! {
        _ = terminated => {}
        _ = tokio::io::copy(&mut tether, &mut nowhere), if tethered => {}
    }
    Ok(())
}

async fn live(folder: &Folder, order: &Order, children: &Children) -> Result<Infallible> {
    let mut attempts_left = 3;
    let (cluster, mut tasks) = loop {
        let started = tokio::select! {
            started = start(folder, order, children) => started,
            error = children.first_exit(Duration::from_millis(50)) => Err(error),
            () = tokio::time::sleep(START_DEADLINE) => Err(children.too_slow(START_DEADLINE)),
        };
        match started {
            // A port that was free when we chose it can be taken before the program binds it.
            Err(error) if attempts_left > 0 && error.details.iter().any(|line| line.contains("already in use")) => {
                attempts_left -= 1;
                children.end_all();
                let _ = std::fs::remove_dir_all(folder.file("etcd"));
            }
            started => break started?,
        }
    };
    folder.write_json(CLUSTER_FILE, &cluster)?;
    Err(tokio::select! {
        error = children.first_exit(Duration::from_millis(250)) => error,
        _ = tasks.join_next() => Error::new("the simulated node stopped"),
        () = removal(folder) => Error::new("the sandbox's folder was removed"),
    })
}

/// With its folder gone, nothing could find the sandbox to stop it.
async fn removal(folder: &Folder) {
    while folder.is_ours() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn start(folder: &Folder, order: &Order, children: &Children) -> Result<(Cluster, JoinSet<()>)> {
    let ports = Ports::free()?;
    let server = format!("https://127.0.0.1:{}", ports.api_server);
    let credentials = Credentials::generate(folder, &server)?;
    let api = Api::new(&server, &credentials)?;

    children.start_etcd(order, &ports)?;
    // The API server backs off for a second if etcd is not yet there.
    while !folder.file(ETCD_SOCKET).exists() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    children.start_api_server(order, &ports)?;
    api.await_path("/readyz").await;
    children.start_controllers(order)?;

    let mut tasks = JoinSet::new();
    let version = api.get("/version").await.cannot("read the API server's version")?;
    let kubernetes = version["gitVersion"].as_str().unwrap_or_default().to_owned();
    node::start(&api, &credentials, &kubernetes, order.options.linger, &mut tasks).await?;
    if !order.options.bare {
        stand_ins::start(&api, &mut tasks).await?;
    }
    // No pod is admitted until the controller manager has made this.
    api.await_path("/api/v1/namespaces/default/serviceaccounts/default").await;

    let cluster = Cluster {
        kubeconfig: folder.file("kubeconfig"),
        server,
        kubernetes,
        bare: order.options.bare,
        folder: folder.path().to_owned(),
        audit_log: order.options.audit.then(|| folder.log("audit")),
    };
    Ok((cluster, tasks))
}
