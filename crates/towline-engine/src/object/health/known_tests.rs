//! Statuses as each controller writes them. Every object is at generation 2.

use serde_json::{Value, json};
use towline_render::ObjectId;

use self::Is::{Done, Failed, Idle, Refused, Silent, Waiting, Warning};
use super::{Context, State, assess, has_rule, is_paused};
use crate::object::Meta;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Is {
    Done,
    Idle,
    Warning,
    Silent,
    Waiting,
    Refused,
    Failed,
}

const UNSEEN: &str = "not yet seen";

/// `Kind.group`, and rows of an object, what it is, and a part of the reason.
#[track_caller]
fn check(kind: &str, rows: &[(Value, Is, &str)]) {
    for (object, expected, reason) in rows {
        let must_run = !is_paused(&id(kind), object);
        let health = assess(&id(kind), object, Context { has_status: true, must_run, ..Context::default() });
        let actual = match health.state {
            State::Ready => Done,
            State::Idle => Idle,
            State::Degraded => Warning,
            State::Unreported => Silent,
            State::Progressing if health.is_refusal => Refused,
            State::Progressing => Waiting,
            _ => Failed,
        };
        assert!(actual == *expected && health.reason.contains(reason), "{kind} {object}: {health:?}");
    }
}

fn id(kind: &str) -> ObjectId {
    let (kind, group) = kind.split_once('.').unwrap();
    ObjectId::new(group, kind, Some("shop"), "x")
}

/// Each is `Type[@GENERATION]=Status[ Reason[: message]]`.
fn conditions(list: &[&str]) -> Value {
    let parse = |text: &&str| {
        let (head, message) = text.split_once(": ").unwrap_or((text, ""));
        let (head, reason) = head.split_once(' ').unwrap_or((head, ""));
        let (kind, status) = head.split_once('=').unwrap();
        let mut condition = json!({"type": kind, "status": status, "reason": reason, "message": message});
        if let Some((kind, seen)) = kind.split_once('@') {
            (condition["type"], condition["observedGeneration"]) = (kind.into(), seen.parse::<u64>().unwrap().into());
        }
        condition
    };
    list.iter().map(parse).collect()
}

/// An object with these fields and conditions in its status.
fn status(mut fields: Value, list: &[&str]) -> Value {
    if !list.is_empty() {
        fields["conditions"] = conditions(list);
    }
    json!({"metadata": {"generation": 2}, "status": fields})
}

fn says(list: &[&str]) -> Value {
    status(json!({}), list)
}

fn seen(generation: i64, list: &[&str]) -> Value {
    status(json!({"observedGeneration": generation}), list)
}

fn with(mut object: Value, keys: &[&str], value: impl Into<Value>) -> Value {
    object.put(keys, value);
    object
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, &["metadata", "annotations", key], value)
}

#[test]
fn argo_rollouts() {
    let rollout = |seen: &str, phase: &str, message: &str, first: &[&str]| {
        let good = ["Healthy=True RolloutHealthy", "Completed=True RolloutCompleted", "Available=True AvailableReason"];
        status(json!({"observedGeneration": seen, "phase": phase, "message": message}), &[first, &good].concat())
    };
    let invalid = |why: &str| rollout("2", "Degraded", why, &[&format!("InvalidSpec=True InvalidSpec: {why}")]);
    let aborted = |seen| {
        let message = "RolloutAborted: Rollout aborted update to revision 2";
        rollout(seen, "Degraded", message, &["Healthy=False", &format!("Progressing=False {message}")])
    };
    let not_created = ["Progressing=False ReplicaSetCreateError: exceeded quota"];
    let of_workload = |seen| {
        let object = with(rollout("2", "Healthy", "", &[]), &["status", "workloadObservedGeneration"], seen);
        annotated(object, "rollout.argoproj.io/workload-generation", "7")
    };
    let paused = with(rollout("2", "Paused", "manually paused", &[]), &["spec", "paused"], true);
    let rows = [
        (rollout("2", "Healthy", "", &[]), Done, ""),
        (rollout("1", "Healthy", "", &[]), Waiting, UNSEEN),
        (rollout("2", "Healthy", "", &["Healthy=False"]), Waiting, "Healthy is False"),
        (rollout("2", "Healthy", "", &not_created), Refused, "exceeded quota"),
        (rollout("2", "Progressing", "more replicas need to be updated", &[]), Waiting, "more replicas"),
        (rollout("2", "Paused", "CanaryPauseStep", &[]), Waiting, "CanaryPauseStep"),
        (rollout("2", "Degraded", "ProgressDeadlineExceeded: timed out", &[]), Failed, "timed out"),
        (invalid("setWeight needs to be between 0 and 100"), Failed, "between 0 and 100"),
        (invalid("AnalysisTemplate 'errors' not found"), Refused, "'errors' not found"),
        (with(invalid("bad"), &["status", "observedGeneration"], "1"), Waiting, UNSEEN),
        (aborted("2"), Failed, "aborted update to revision 2"),
        (aborted("1"), Waiting, UNSEEN),
        (of_workload("6"), Waiting, UNSEEN),
        (of_workload("7"), Done, ""),
        (paused.clone(), Idle, "paused"),
    ];
    check("Rollout.argoproj.io", &rows);
    let by_others = assess(&id("Rollout.argoproj.io"), &paused, Context { must_run: true, ..Context::default() });
    assert_eq!((by_others.state, by_others.reason.contains("somebody else")), (State::Progressing, true));
}

#[test]
fn keda() {
    let ready = "Ready=True ScaledObjectReady";
    let bounds = "Ready=False ScaledObjectCheckFailed: ScaledObject doesn't have correct Idle/Min/Max Replica Counts";
    let no_broker = "Ready=False ScaledObjectCheckFailed: failed to ensure HPA is correctly created for ScaledObject";
    let rows = [
        (says(&["Ready=Unknown", "Active=Unknown", "Fallback=Unknown", "Paused=Unknown"]), Waiting, "Unknown"),
        (says(&[ready, "Active=False ScalerNotActive", "Fallback=False NoFallbackFound"]), Done, ""),
        (says(&[ready, "Paused=True ScaledObjectPaused"]), Idle, "paused"),
        (says(&[ready, "Fallback=True FallbackExists"]), Warning, "FallbackExists"),
        (says(&[bounds]), Refused, "Replica Counts"),
        (says(&[no_broker]), Waiting, "HPA"),
        (says(&["Ready=False TriggerError"]), Waiting, "TriggerError"),
    ];
    check("ScaledObject.keda.sh", &rows);
}

#[test]
fn cert_manager() {
    let failed =
        |seen| format!("Issuing@{seen}=False Failed: The certificate request has failed to complete: rate limited");
    let rows = [
        (says(&["Ready@2=False DoesNotExist", "Issuing@2=True DoesNotExist"]), Waiting, "DoesNotExist"),
        (says(&["Ready@2=False DoesNotExist", "Issuing@2=False Issued: successfully issued"]), Waiting, ""),
        (says(&["Ready@2=False DoesNotExist", &failed(2)]), Failed, "rate limited"),
        (says(&["Ready@1=True Ready", &failed(2)]), Failed, "rate limited"),
        (says(&["Ready@2=False SecretMismatch", &failed(1)]), Waiting, "SecretMismatch"),
        (says(&["Ready@2=True Ready", &failed(2)]), Warning, "rate limited"),
        (says(&["Ready@2=True Ready", &failed(1)]), Done, ""),
        (says(&["Ready@2=True Ready", "Issuing@2=True Renewing"]), Done, ""),
        (says(&["Ready@1=True Ready"]), Waiting, UNSEEN),
    ];
    check("Certificate.cert-manager.io", &rows);
    let rows = [
        (says(&["Approved=True", "Ready=False Pending"]), Waiting, "Pending"),
        (says(&["Denied=True policy.cert-manager.io: no policy approved"]), Failed, "no policy"),
    ];
    check("CertificateRequest.cert-manager.io", &rows);
    let rows = [
        (says(&["Ready@2=False ErrGetKeyPair: secret not found"]), Waiting, "not found"),
        (says(&["Ready@2=False InvalidURL"]), Refused, "InvalidURL"),
    ];
    check("ClusterIssuer.cert-manager.io", &rows);
}

#[test]
fn external_secrets() {
    let synced = |version: &str, ready| status(json!({"syncedResourceVersion": version}), &[ready]);
    let (good, bad) = ("Ready=True SecretSynced", "Ready=False SecretSyncedError: could not get secret data");
    let never = || with(synced("1-9f2c", good), &["spec", "refreshInterval"], "0s");
    let rows = [
        (synced("2-9f2c", good), Done, ""),
        (synced("1-9f2c", good), Waiting, UNSEEN),
        (synced("1-9f2c", bad), Waiting, "could not get secret data"),
        (synced("2-9f2c", "Ready=True SecretMissing"), Warning, "SecretMissing"),
        (with(synced("1-9f2c", good), &["spec", "refreshPolicy"], "CreatedOnce"), Idle, "synced once"),
        (never(), Idle, "synced once"),
        (with(never(), &["spec", "refreshPolicy"], "OnChange"), Waiting, UNSEEN),
    ];
    check("ExternalSecret.external-secrets.io", &rows);
    check("SecretStore.external-secrets.io", &[(says(&["Ready=False InvalidProviderConfig"]), Waiting, "Invalid")]);
}

#[test]
fn cloud_native_pg() {
    let cluster = |phase: &str, why: &str, list: &[&str]| status(json!({"phase": phase, "phaseReason": why}), list);
    let (healthy, up, down) =
        ("Cluster in healthy state", "Ready=True ClusterIsReady", "Ready=False ClusterIsNotReady");
    let lost = "Cluster is unrecoverable and needs manual intervention";
    let hibernated = cluster(healthy, "", &[up, "cnpg.io/hibernation=True Hibernated"]);
    let rows = [
        (cluster(healthy, "", &[up, "ContinuousArchiving=True"]), Done, "healthy"),
        (cluster(healthy, "", &[up, "ContinuousArchiving=False ContinuousArchivingFailing"]), Warning, "Archiving"),
        (cluster("Setting up primary", "Creating primary instance db-1", &[down]), Waiting, "db-1"),
        (cluster("Upgrading cluster", "", &[up]), Waiting, "Upgrading"),
        (cluster(lost, "Instance creation failed", &[up]), Refused, "creation failed"),
        (cluster("Invalid cluster definition", "bad size", &[down]), Failed, "bad size"),
        (annotated(hibernated.clone(), "cnpg.io/hibernation", "on"), Idle, "hibernated"),
        (annotated(hibernated, "cnpg.io/hibernation", "off"), Waiting, "Hibernated"),
    ];
    check("Cluster.postgresql.cnpg.io", &rows);
    let database = |seen: u64, fields| with(status(fields, &[]), &["status", "observedGeneration"], seen);
    let rows = [
        (says(&[]), Waiting, "its operator"),
        (database(2, json!({"applied": true})), Done, "applied"),
        (database(1, json!({"applied": true})), Waiting, UNSEEN),
        (database(1, json!({"applied": false, "message": "role app does not exist"})), Waiting, "role app"),
    ];
    check("Database.postgresql.cnpg.io", &rows);
    let phase = |phase: &str| status(json!({"phase": phase}), &[]);
    let failed = with(phase("failed"), &["status", "error"], "no bucket");
    let rows = [(phase("running"), Waiting, ""), (phase("completed"), Done, ""), (failed, Failed, "no bucket")];
    check("Backup.postgresql.cnpg.io", &rows);
    check("Pooler.postgresql.cnpg.io", &[(phase("active"), Done, ""), (phase("inactive"), Waiting, "")]);
}

#[test]
fn strimzi() {
    let invalid = "NotReady=True InvalidResourceException: The required field .spec.kafka.listeners is missing";
    let no_secret = "NotReady=True InvalidResourceException: Secret pw with requested user password does not exist.";
    let no_pools = "NotReady=True InvalidConfigurationException: No KafkaNodePools found for Kafka cluster x";
    let paused = || seen(1, &["ReconciliationPaused=True"]);
    let rows = [
        (says(&[]), Waiting, "its operator"),
        (seen(0, &["NotReady=True Creating: Kafka cluster is being deployed"]), Waiting, ""),
        (seen(2, &["Warning=True DeprecatedFields", "Ready=True"]), Done, ""),
        (seen(1, &["Ready=True"]), Waiting, UNSEEN),
        (seen(2, &[invalid]), Failed, "listeners is missing"),
        (seen(1, &[invalid]), Waiting, UNSEEN),
        (seen(2, &[no_secret]), Waiting, "does not exist"),
        (seen(2, &[no_pools]), Waiting, "No KafkaNodePools"),
        (seen(2, &["NotReady=True TimeoutException"]), Waiting, "Timeout"),
        (annotated(paused(), "strimzi.io/pause-reconciliation", "true"), Idle, "paused"),
        (paused(), Waiting, ""),
    ];
    check("Kafka.kafka.strimzi.io", &rows);
    let rows = [
        (seen(2, &["Ready=False NotSupported: Decreasing partitions not supported"]), Refused, "Decreasing"),
        (seen(2, &["Ready=False KafkaError"]), Waiting, "KafkaError"),
        (seen(2, &["Unmanaged=True"]), Idle, "not managed"),
    ];
    check("KafkaTopic.kafka.strimzi.io", &rows);
    check("KafkaNodePool.kafka.strimzi.io", &[(seen(2, &[]), Done, ""), (seen(1, &[]), Waiting, UNSEEN)]);
    let rows = [(seen(2, &["Rebalancing=True"]), Waiting, ""), (seen(2, &["ProposalReady=True"]), Idle, "approval")];
    check("KafkaRebalance.kafka.strimzi.io", &rows);
}

#[test]
fn crossplane() {
    let up = "Ready=True Available";
    let rows = [
        (says(&["Ready@2=False Creating", "Synced@2=True ReconcileSuccess"]), Waiting, "Creating"),
        (says(&[up, "Synced@2=True ReconcileSuccess"]), Done, ""),
        (says(&[up, "Synced@1=True ReconcileSuccess"]), Waiting, UNSEEN),
        (says(&[up, "Synced@2=False ReconcileError: update failed"]), Waiting, "update failed"),
        (says(&[up, "Synced=False ReconcileError: update failed"]), Waiting, "update failed"),
        (says(&[up, "Synced@2=True", "UpToDate@2=False UpdateRequested"]), Waiting, "UpdateRequested"),
        (says(&[up, "Synced@2=True", "UpToDate@2=False UpdateRestricted"]), Done, ""),
        (annotated(says(&[up, "Synced@2=False ReconcilePaused"]), "crossplane.io/paused", "true"), Idle, "paused"),
    ];
    check("Bucket.s3.aws.upbound.io", &rows);
    let rows = [
        (says(&["Installed@2=False UnpackingPackage", "Healthy=True HealthyPackageRevision"]), Waiting, "Unpacking"),
        (says(&["Installed@2=True ActivePackageRevision"]), Waiting, "Healthy"),
        (says(&["Installed@2=True", "Healthy@2=False UnhealthyPackageRevision"]), Waiting, "Unhealthy"),
        (says(&["Installed@2=True", "Healthy@2=True"]), Done, ""),
    ];
    check("Provider.pkg.crossplane.io", &rows);
    let rows = [(says(&["Established=True", "Offered=False"]), Waiting, ""), (says(&["Established=True"]), Done, "")];
    check("CompositeResourceDefinition.apiextensions.crossplane.io", &rows);
}

#[test]
fn knative() {
    let failed = |seen_at, why: &str| {
        let own = format!("ConfigurationsReady=False RevisionFailed: Revision \"x-00002\" failed with message: {why}");
        seen(seen_at, &[&own, "Ready=False RevisionMissing"])
    };
    let rows = [
        (seen(2, &["ConfigurationsReady=True", "Ready=True", "RoutesReady=True"]), Done, ""),
        (seen(1, &["Ready=True"]), Waiting, UNSEEN),
        (seen(2, &["ConfigurationsReady=Unknown OutOfDate", "Ready=Unknown OutOfDate"]), Waiting, "OutOfDate"),
        (failed(2, "Unable to fetch image"), Refused, "Unable to fetch image"),
        (failed(1, "Unable to fetch image"), Waiting, UNSEEN),
        (failed(2, "0/3 nodes are available"), Waiting, "0/3 nodes"),
    ];
    check("Service.serving.knative.dev", &rows);
}

#[test]
fn flux() {
    let retrying = ["Reconciling@2=True ProgressingWithRetry", "Ready@2=False BuildFailed: no such file"];
    let rows = [
        (seen(-1, &[]), Waiting, UNSEEN),
        (seen(2, &["Ready@2=True ReconciliationSucceeded"]), Done, ""),
        (seen(1, &["Reconciling@2=True Progressing", "Ready@1=True"]), Waiting, "Progressing"),
        (seen(1, &retrying), Waiting, "no such file"),
        (seen(1, &["Stalled@2=True RetriesExceeded", "Ready@2=False UpgradeFailed"]), Failed, "RetriesExceeded"),
        (seen(1, &["Stalled@1=True RetriesExceeded", "Ready@1=False UpgradeFailed"]), Waiting, UNSEEN),
        (with(seen(1, &["Ready@1=True"]), &["spec", "suspend"], true), Idle, "paused"),
    ];
    check("HelmRelease.helm.toolkit.fluxcd.io", &rows);
    check("Kustomization.kustomize.toolkit.fluxcd.io", &rows);
    check("HelmRepository.source.toolkit.fluxcd.io", &[(with(seen(-1, &[]), &["spec", "type"], "oci"), Idle, "OCI")]);
}

#[test]
fn gateways_and_listener_sets() {
    let listener = |own: &[&str], list: &[&str]| {
        status(json!({"listeners": [{"name": "https", "conditions": conditions(list)}]}), own)
    };
    let (good, bad) = (["Accepted@2=True", "Programmed@2=True"], ["Accepted@2=False ListenersNotValid"]);
    let no_certificate = ["Accepted@2=False Invalid", "ResolvedRefs@2=False InvalidCertificateRef: no Secret tls"];
    let rows = [
        (says(&["Accepted=Unknown Pending: Waiting for controller", "Programmed=Unknown"]), Waiting, "controller"),
        (says(&["Accepted@2=True", "Programmed@2=False AddressNotAssigned"]), Waiting, "AddressNotAssigned"),
        (says(&["Accepted@2=False NotAllowed: not from this namespace"]), Refused, "this namespace"),
        (says(&["Accepted@2=False NotAllowed", "Programmed@1=True"]), Refused, "NotAllowed"),
        (says(&["Accepted@1=False NotAllowed"]), Waiting, UNSEEN),
        (says(&["Accepted@2=False ParentNotAccepted"]), Waiting, "Parent"),
        (says(&bad), Refused, "ListenersNotValid"),
        (listener(&good, &["Accepted@2=True", "Conflicted@2=False"]), Done, "programmed"),
        (listener(&good, &["Conflicted@2=True HostnameConflict"]), Refused, "listener https: HostnameConflict"),
        (listener(&bad, &["Accepted@2=False PortUnavailable"]), Refused, "listener https: PortUnavailable"),
        (listener(&bad, &no_certificate), Waiting, "no Secret tls"),
    ];
    check("Gateway.gateway.networking.k8s.io", &rows);
    check("ListenerSet.gateway.networking.k8s.io", &rows);
    let rows = [(says(&["Accepted@2=True"]), Done, ""), (says(&["Accepted@2=False InvalidParameters"]), Refused, "")];
    check("GatewayClass.gateway.networking.k8s.io", &rows);
}

#[test]
fn routes_and_policies() {
    let route = |kind: &str, list: &[&str]| {
        let parents = json!([{"parentRef": {"kind": kind, "name": "edge"}, "conditions": conditions(list)}]);
        with(status(json!({"parents": parents}), &[]), &["spec", "parentRefs"], json!([{"name": "edge"}]))
    };
    let rows = [
        (route("Gateway", &["Accepted@2=True", "ResolvedRefs@2=True"]), Done, "accepted"),
        (route("ListenerSet", &["Accepted@2=True"]), Waiting, "waiting for condition Accepted"),
        (route("Gateway", &["Accepted@2=False NotAllowedByListeners"]), Refused, "Gateway/edge: NotAllowed"),
        (route("Gateway", &["Accepted@1=False NotAllowedByListeners"]), Waiting, UNSEEN),
        (route("Gateway", &["Accepted@2=False NoReadyListeners"]), Waiting, "NoReadyListeners"),
        (route("Gateway", &["Accepted@2=True", "ResolvedRefs@2=False BackendNotFound"]), Waiting, "BackendNotFound"),
        (route("Gateway", &["Accepted@2=True", "PartiallyInvalid@2=True UnsupportedValue"]), Refused, "Unsupported"),
    ];
    check("GRPCRoute.gateway.networking.k8s.io", &rows);
    let policy = |reports: &[(&str, &str)]| {
        let report = |(controller, condition): &(&str, &str)| json!({"ancestorRef": {"name": "edge"}, "controllerName": controller, "conditions": conditions(&[condition])});
        status(json!({"ancestors": Value::from_iter(reports.iter().map(report))}), &[])
    };
    let rows = [
        (policy(&[]), Silent, "no status"),
        (policy(&[("a", "Accepted@2=True")]), Done, "accepted"),
        (policy(&[("a", "Accepted@2=True"), ("b", "Accepted@2=False NoValidCACertificate")]), Refused, "NoValidCA"),
        (policy(&[("a", "Accepted@2=True"), ("b", "Accepted@1=True")]), Waiting, UNSEEN),
        (policy(&[("a", "Accepted@2=True"), ("a", "Accepted@1=False Conflicted")]), Done, "accepted"),
    ];
    check("BackendTLSPolicy.gateway.networking.k8s.io", &rows);
    check("SecurityPolicy.gateway.envoyproxy.io", &rows);
}

#[test]
fn a_bad_sign_beats_a_good_one_in_any_kind() {
    let rows = [
        (says(&["Ready=True", "InvalidSpec=True"]), Failed, "InvalidSpec"),
        (says(&["Ready=True", "Degraded=True"]), Waiting, "Degraded"),
        (says(&["Ready=True", "Accepted=False"]), Refused, "Accepted"),
        (status(json!({"phase": "Degraded"}), &["Available=True"]), Waiting, "Degraded"),
        (status(json!({"state": "error"}), &["Ready=True"]), Waiting, "error"),
        (says(&["Ready@2=True", "Degraded@1=True", "InvalidSpec@1=True", "Accepted@1=False"]), Done, ""),
    ];
    check("Widget.example.com", &rows);
}

#[test]
fn kinds_on_which_nobody_reports_are_not_waited_for() {
    let is_awaited = |kind, has_status| has_rule(&id(kind), &json!({}), Context { has_status, ..Context::default() });
    for kind in ["TriggerAuthentication.keda.sh", "ProviderConfig.aws.upbound.io", "ScheduledBackup.postgresql.cnpg.io"]
    {
        assert!(!is_awaited(kind, true), "{kind}");
    }
    for kind in ["Alert.notification.toolkit.fluxcd.io", "ReferenceGrant.gateway.networking.k8s.io"] {
        assert!(!is_awaited(kind, false), "{kind}");
    }
}
