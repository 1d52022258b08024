//! Installs a service, runs a Job against it, and deletes both.
//!
//!     towline sandbox up && eval "$(towline sandbox env)"
//!     cargo run --example install -- my-namespace

use std::process::ExitCode;
use std::time::Duration;

use serde_json::json;
use towline_engine::{Cluster, Connection, DeliverOptions, Event, Intent, JobResult, PlanOptions, Session};
use towline_render::{App, Workload};

#[tokio::main]
async fn main() -> ExitCode {
    let Some(namespace) = std::env::args().nth(1) else {
        eprintln!("usage: install NAMESPACE\nIt writes to the cluster of the current kubeconfig context.");
        return ExitCode::from(2);
    };
    match install(&namespace).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn install(namespace: &str) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let web =
        Workload::new("nginx:1.29").port("http", 80).probe("/").file("/usr/share/nginx/html/index.html", "Hello\n");
    // Suspended, so that it runs only when asked to.
    let check = Workload::job("busybox:1.37")
        .set("command", json!(["wget", "-qO-", "http://${workloads.web.address}"]))
        .set("suspend", json!(true));
    let app =
        App::builder("towline-example").namespace(namespace).workload("web", web).workload("check", check).build()?;
    let header = app.header().clone();

    let cluster = Cluster::connect(&Connection::default()).await?;
    let session = Session::new(cluster).timeout(Duration::from_secs(300)).on_event(report);

    for endpoint in session.install(app).await?.endpoints {
        println!("{} is at {endpoint}", endpoint.object);
    }
    let check = session.run_job(&header, "check", |line| println!("{}: {}", line.pod, line.text)).await?;
    println!("{}: {}", check.job, check.reason);

    // The two steps that `install` joins, for a caller that wants to look at the plan.
    let plan = session.plan(&Intent::Delete(header), &PlanOptions::default()).await?;
    println!("deleting {} objects", plan.changes().count());
    session.deliver(&plan, &DeliverOptions::default()).await?;

    if check.result == JobResult::Succeeded { Ok(()) } else { Err("the check did not succeed".into()) }
}

fn report(event: Event) {
    match event {
        Event::Done { object, action, .. } => eprintln!("{object}: {action:?}"),
        Event::Health { object, health, .. } => eprintln!("{object}: {}", health.reason),
        Event::Warning { message, .. } => eprintln!("warning: {message}"),
        _ => {}
    }
}
