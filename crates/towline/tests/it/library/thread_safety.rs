//! Fails to compile if the public API can no longer be used from a multi-threaded runtime.

use serde_json::Value;
use towline_render::{Header, Object, ObjectId};

use towline_engine::*;

fn send<T: Send>(_: T) {}

fn shareable<T: Send + Sync + 'static>() {}

fn runs(session: &Session, intent: &Intent, source: &Source, plan: &Plan, header: &Header) {
    let options = (&PlanOptions::default(), &DeliverOptions::default());
    send(Cluster::connect(&Connection::default()));
    send(session.plan(intent, options.0));
    send(session.deliver(plan, options.1));
    send(session.run(intent, options, |_| std::future::ready(true)));
    send(session.install(source.clone()));
    send(session.render(source));
    send(session.status(header, &[]));
    send(session.wait_until_healthy(header, &[], true));
    send(session.endpoints(header, &[]));
    send(session.history(header));
}

fn environments(environments: &Environments) {
    send(Environments::plan(Vec::new(), &PlanOptions::default()));
    send(environments.deliver(&DeliverOptions::default(), |_| std::future::ready(true), |_| {}));
}

fn operations(session: &Session, header: &Header, pod: &Pod, task: &Task, forward: Forward) {
    let streams = || Streams::new(tokio::io::sink(), tokio::io::sink());
    send(session.scale(header, "web", 1, &ScaleOptions::default()));
    send(session.restart(header, &[], true));
    send(session.logs(header, &[], &LogOptions::default(), drop));
    send(session.pods(header, "web"));
    send(session.exec(pod, None, &[], streams()));
    send(session.forward(header, "web", &[]));
    send(forward.serve());
    send(session.run_job(header, "migrate", drop));
    send(session.task(header, None, "console"));
    send(session.run_task(task, &[]));
    send(session.attach_task(task, &[], streams()));
}

fn direct(objects: &Objects, object: &Object, id: &ObjectId, handle: &Handle<kind::Service>) {
    send(objects.endpoints(handle, None));
    send(objects.apply(&[]));
    send(objects.install(&[]));
    send(objects.delete(&[], &Consent::None));
    send(objects.find(id));
    send(objects.scale(id, 1));
    send(objects.wait_until_ready(&[]));
    send(objects.run_job(object, drop));
    send(objects.create::<kind::Service>("web", Value::Null));
    send(objects.patch::<kind::Service>(handle.reference(), Value::Null));
    send(objects.get::<kind::Service>("web"));
}

#[test]
fn futures_errors_and_handles_cross_threads() {
    let _ = (runs, environments, operations, direct);
    shareable::<(Error, Event, Session, Plan, Objects, Handle<kind::Service>)>();
}
