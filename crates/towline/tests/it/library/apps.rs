use std::sync::mpsc;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use towline_engine::{
    Action, CancellationToken, Cause, Cluster, Connection, DeliverOptions, Error, Event, Halt, Intent, JobResult,
    PlanOptions, Session,
};
use towline_render::{App, AppBuilder, Header, Workload};

use super::{assert_says, connect, run, session};
use crate::harness::{Fault, Scene};
use crate::manifests::managers;

fn shop(web: Workload) -> AppBuilder {
    App::builder("shop").workload("web", web.port("http", 80).replicas(1))
}

#[test]
fn a_built_app_is_installed_operated_and_deleted_through_the_callers_client() {
    let scene = Scene::new("built");
    let client = run(async {
        let (file, options) = (Kubeconfig::read_from(scene.kubeconfig()).unwrap(), KubeConfigOptions::default());
        kube::Client::try_from(kube::Config::from_custom_kubeconfig(file, &options).await.unwrap()).unwrap()
    });
    let (sender, events) = mpsc::channel();
    let session = Session::new(Cluster::from_client(client)).on_event(move |event| drop(sender.send(event)));
    let greet = Workload::job("job:1").set("podAnnotations", json!({"sandbox.towline/log": "hello"}));
    let app = shop(Workload::new("web:1")).workload("greet", greet).field_manager("platform").build().unwrap();
    let header = Header::new("shop", &scene.namespace);

    let outcome = run(session.install(app.clone())).unwrap();
    assert_eq!((outcome.revision, outcome.endpoints.len()), (Some(1), 2));
    assert_eq!(managers(&scene.get("Service/web")), ["platform"]);
    assert_eq!(scene.get("Deployment/web")["status"]["readyReplicas"], 1);
    let events: Vec<_> = events.try_iter().collect();
    assert!(matches!(events[0], Event::Started { revision: 1, .. }), "{events:?}");
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Done { action: Action::Create, .. })).count(), 3);
    assert!(!run(session.plan(&Intent::Apply(app.into()), &PlanOptions::default())).unwrap().has_changes());
    scene.towline(&["status", "--app", "shop", "--wait"]).succeeds();

    run(session.scale(&header, "web", 2, &Default::default())).unwrap();
    assert!(run(session.status(&header, &[])).unwrap().objects.iter().any(|object| object.drift));
    let (sender, lines) = mpsc::channel();
    let job = run(session.run_job(&header, "greet", |line| sender.send(line.text).unwrap())).unwrap();
    assert_eq!((job.result, lines.try_iter().collect::<Vec<_>>()), (JobResult::Succeeded, vec!["hello".into()]));

    let plan = run(session.plan(&Intent::Delete(header.clone()), &PlanOptions::default())).unwrap();
    run(session.deliver(&plan, &DeliverOptions::default())).unwrap();
    assert!(matches!(run(session.status(&header, &[])), Err(Error::NoSuchApp { .. })));
    assert!(scene.find("Deployment/web").is_none());
}

#[test]
fn cancelling_ends_the_run_with_a_record_and_a_free_lock() {
    let (scene, cancel) = (Scene::new("cancel"), CancellationToken::new());
    let stuck = shop(Workload::new("web:1").set("podAnnotations", json!({"sandbox.towline/start-after": "1h"})));
    let cancelled = session(&scene).cancelled_by(cancel.clone()).on_event(move |event| {
        if matches!(event, Event::Health { .. }) {
            cancel.cancel();
        }
    });
    let Err(Error::Failed(outcome)) = run(cancelled.install(stuck.clone().build().unwrap())) else { panic!() };
    assert_eq!(outcome.halt, Some(Halt::Cancelled));
    assert!(scene.list("Lease", "").iter().all(|lease| lease["spec"]["holderIdentity"].is_null()));
    scene.towline(&["history", "--app", "shop"]).succeeds().says("interrupted");
    assert!(matches!(run(cancelled.install(stuck.build().unwrap())), Err(Error::Cancelled)));
}

#[test]
fn a_bad_kubeconfig_and_a_failed_discovery_are_different_errors() {
    let scene = Scene::new("connect");
    let mut connection = Connection::default();
    connection.kubeconfig = Some(scene.dir().join("absent"));
    assert!(matches!(run(Cluster::connect(&connection)), Err(Error::Input(_))));

    let proxy = scene.proxy(|seen| match seen.path.as_str() {
        "/api" | "/apis" => Fault::Status { code: 403, retry_after: None },
        _ => Fault::Pass,
    });
    let result = run(connect(proxy.kubeconfig()).install(shop(Workload::new("web:1")).build().unwrap()));
    let Err(Error::Request(error)) = result else { panic!("{result:?}") };
    assert!(matches!(error.cause, Cause::Refused(_)) && error.code() == Some(403));
    assert_says(&error, "discover the API");
}
