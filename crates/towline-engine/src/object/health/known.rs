//! What the controllers of popular kinds write into a status, and what it means.

use std::time::Duration;

use towline_render::ObjectId;

use super::signs::Generation::{Observed, OfLastSuccess, Unnamed};
use super::signs::Means::{Failed, Idle, Paused, Ready, ReadyAs, Refused, Waiting, Warning};
use super::signs::Reports::{Ancestors, Listeners, Nowhere, Parents, Status, StatusLate};
use super::signs::Test::{AnyListener, Behind, Field, Lacks, Phase, Unmet};
use super::signs::{Known, Means, Sign, Test, is_false, is_true};
use crate::object::kinds::{CERTIFICATE, GATEWAY_API, ROLLOUT, SCALED_OBJECT};

/// The first row for this kind.
pub(super) fn row(id: &ObjectId) -> &'static Known {
    let is_about_it = |row: &&Known| {
        (row.group == id.group || (row.group.starts_with('.') && id.group.ends_with(row.group)))
            && (row.kinds.is_empty() || row.kinds.contains(&id.kind.as_str()))
    };
    TABLE.iter().find(is_about_it).unwrap_or(&OTHER)
}

const OTHER: Known = of("", &[], &[]);

const fn of(group: &'static str, kinds: &'static [&'static str], signs: &'static [Sign]) -> Known {
    Known { group, kinds, reports: Status, generation: Observed, signs }
}

/// Configuration on which nobody reports, or only if asked to, so that waiting would be in vain.
const fn unreported(group: &'static str, kinds: &'static [&'static str]) -> Known {
    Known { reports: Nowhere, ..of(group, kinds, &[]) }
}

const fn after(seconds: u64, row: Known) -> Known {
    Known { generation: Unnamed(Duration::from_secs(seconds)), ..row }
}

const EXTERNAL_SECRETS: &str = "external-secrets.io";
const POSTGRES: &str = "postgresql.cnpg.io";
const STRIMZI: &str = "kafka.strimzi.io";

const TABLE: &[Known] = &[
    of(ROLLOUT.0, &[ROLLOUT.1], ARGO_ROLLOUT),
    // KEDA
    after(3, of(SCALED_OBJECT.0, &[SCALED_OBJECT.1, "ScaledJob"], KEDA_SCALER)),
    unreported(SCALED_OBJECT.0, &["TriggerAuthentication", "ClusterTriggerAuthentication"]),
    // cert-manager
    of(CERTIFICATE.0, &[CERTIFICATE.1], CERT_MANAGER_CERTIFICATE),
    of(CERTIFICATE.0, &["CertificateRequest"], CERT_MANAGER_REQUEST),
    of(CERTIFICATE.0, &["Issuer", "ClusterIssuer"], CERT_MANAGER_ISSUER),
    // External Secrets
    Known {
        generation: OfLastSuccess("syncedResourceVersion"),
        ..of(EXTERNAL_SECRETS, &["ExternalSecret"], EXTERNAL_SECRET)
    },
    Known { generation: OfLastSuccess("syncedResourceVersion"), ..of(EXTERNAL_SECRETS, &["PushSecret"], &[]) },
    after(5, of(EXTERNAL_SECRETS, &["SecretStore", "ClusterSecretStore", "ClusterExternalSecret"], &[])),
    // CloudNativePG
    after(10, of(POSTGRES, &["Cluster"], POSTGRES_CLUSTER)),
    after(3, of(POSTGRES, &["Pooler"], POSTGRES_POOLER)),
    of(POSTGRES, &["Backup"], POSTGRES_BACKUP),
    Known {
        reports: StatusLate,
        generation: OfLastSuccess("observedGeneration"),
        ..of(POSTGRES, &["Database", "DatabaseRole", "Publication", "Subscription"], POSTGRES_STATEMENT)
    },
    unreported(POSTGRES, &["ScheduledBackup"]),
    // Strimzi
    of(STRIMZI, &["KafkaNodePool"], &[(&[Field("/status/observedGeneration", &[])], ReadyAs("seen by its cluster"))]),
    of(STRIMZI, &["KafkaRebalance"], STRIMZI_KIND),
    Known { reports: StatusLate, ..of(STRIMZI, &[], STRIMZI_KIND) },
    // Crossplane. Its managed and composite resources are in any group, so their signs are among the conventions.
    of("pkg.crossplane.io", &["Provider", "Configuration", "Function"], CROSSPLANE_PACKAGE),
    of("apiextensions.crossplane.io", &["CompositeResourceDefinition"], &[(&[Unmet(&["Offered"])], Waiting)]),
    unreported(".crossplane.io", &["ProviderConfig", "ClusterProviderConfig"]),
    unreported(".upbound.io", &["ProviderConfig", "ClusterProviderConfig"]),
    // Knative
    of("serving.knative.dev", &["Service", "Configuration", "Route", "Revision"], KNATIVE_SERVING),
    // Flux
    of("source.toolkit.fluxcd.io", &["HelmRepository"], FLUX_HELM_REPOSITORY),
    of(".toolkit.fluxcd.io", &[], &[FLUX_SUSPENDED]),
    // The Gateway API
    Known { reports: Listeners(&[]), ..of(GATEWAY_API, &["GatewayClass"], GATEWAY_CLASS) },
    Known { reports: Listeners(LISTENER), ..of(GATEWAY_API, &["Gateway", "ListenerSet"], GATEWAY) },
    Known {
        reports: Parents,
        ..of(GATEWAY_API, &["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"], ROUTE)
    },
    Known { reports: Ancestors, ..of(GATEWAY_API, &["BackendTLSPolicy"], POLICY) },
    // Prometheus' operator, and Istio
    unreported(
        "monitoring.coreos.com",
        &["ServiceMonitor", "PodMonitor", "Probe", "PrometheusRule", "ScrapeConfig", "AlertmanagerConfig"],
    ),
    unreported("networking.istio.io", &[]),
    unreported("security.istio.io", &[]),
    unreported("telemetry.istio.io", &[]),
];

const READY: Test = is_true(&["Ready"]);
const NOT_READY: Test = is_false(&["Ready"]);
const NOT_ACCEPTED: Test = is_false(&["Accepted"]);
const UNDECIDED: Test = NOT_ACCEPTED.because(&["Pending", "NotReconciled", "Waiting"]);
const LIKE_READY: &[&str] = &["Available", "Healthy", "Succeeded", "Complete", "Completed", "Established"];
const BAD_PHASE: Test = Phase(&["Failed", "Error", "Degraded"]);
const CROSSPLANE_PAUSED: Sign = (&[Field("/metadata/annotations/crossplane.io~1paused", &["true"])], Paused);

/// What most controllers follow.
pub(super) const CONVENTIONS: &[Sign] = &[
    CROSSPLANE_PAUSED,
    (&[is_true(&["Stalled", "Failed", "InvalidSpec"])], Failed),
    (&[UNDECIDED], Waiting),
    (&[NOT_ACCEPTED], Refused),
    // Crossplane's `Ready` is about what runs outside, which stays up while a change cannot be made.
    (&[Unmet(&["Synced"])], Waiting),
    (&[is_false(&["UpToDate"]).because(&["UpdateRequested", "UpdateFailed"])], Waiting),
    (&[NOT_READY], Waiting),
    // Many operators call something degraded while it starts.
    (&[is_true(&["Reconciling", "Degraded"])], Waiting),
    (&[Unmet(&["Ready"])], Waiting),
    (&[BAD_PHASE, READY], Waiting),
    (&[READY], Ready),
    // `Succeeded` is `Unknown` while the work runs, so `False` is final.
    (&[is_false(&["Succeeded"])], Failed),
    // An old version keeps a rollout `Available` while the new one is not `Healthy`.
    (&[Unmet(LIKE_READY)], Waiting),
    (&[BAD_PHASE, is_true(LIKE_READY)], Waiting),
    (&[is_true(LIKE_READY)], Ready),
    (&[Phase(&["Ready", "Running", "Active", "Healthy", "Available", "Bound", "Succeeded", "Completed"])], Ready),
    (&[Phase(&["Failed", "Error"])], Failed),
    (
        &[Phase(&["Pending", "Creating", "Initializing", "Provisioning", "Progressing", "Updating", "Degraded"])],
        Waiting,
    ),
];

/// On an error the controller adds one condition to the status of the last good version, and calls that current.
const ARGO_ROLLOUT: &[Sign] = &[
    (
        &[Behind(
            "/status/workloadObservedGeneration",
            "/metadata/annotations/rollout.argoproj.io~1workload-generation",
        )],
        Waiting,
    ),
    // Its cache may not yet have a Service or a template that was written just before.
    (&[is_true(&["InvalidSpec"]).saying(&["not found"])], Refused),
    (&[is_true(&["InvalidSpec"])], Failed),
    (&[Phase(&["Degraded"])], Failed),
    (&[is_false(&["Progressing"]).because(&["RolloutAborted", "ProgressDeadlineExceeded"])], Failed),
    (&[is_false(&["Progressing"]).because(&["ReplicaSetCreateError"])], Refused),
    (&[Field("/spec/paused", &["true"])], Paused),
    (&[Phase(&["Progressing", "Paused"])], Waiting),
];

/// A trigger fails for as long as the queue or database that it asks is starting.
const KEDA_SCALER: &[Sign] = &[
    (&[NOT_READY.saying(&["doesn't have correct"])], Refused),
    (&[NOT_READY], Waiting),
    (&[is_true(&["Paused"])], Idle("paused")),
    (&[is_true(&["Fallback"]), READY], Warning),
    (&[is_false(&["HPAActive"]).because(&["HPAMetricsUnavailable"]), READY], Warning),
];

/// After a failed request, the next is an hour away. A failed renewal leaves a certificate that is still good.
const CERT_MANAGER_CERTIFICATE: &[Sign] = &[
    (&[is_false(&["Issuing"]).saying(&["has failed"]), READY], Warning),
    (&[is_false(&["Issuing"]).saying(&["has failed"])], Failed),
];

const CERT_MANAGER_REQUEST: &[Sign] =
    &[(&[is_true(&["Denied", "InvalidRequest"])], Failed), (&[NOT_READY.because(&["Failed", "Denied"])], Failed)];

const CERT_MANAGER_ISSUER: &[Sign] = &[(&[NOT_READY.because(&["InvalidConfig", "InvalidURL"])], Refused)];

/// A store that is still starting gives the same error as a key that does not exist, so errors are waited out.
const EXTERNAL_SECRET: &[Sign] = &[
    (&[READY.because(&["SecretMissing", "SecretDeleted"])], Warning),
    (&[READY, Field("/spec/refreshPolicy", &["OnChange"])], Ready),
    (&[READY, Field("/spec/refreshPolicy", &["CreatedOnce"])], SYNCED_ONCE),
    (&[READY, Field("/spec/refreshInterval", &["0", "0s", "0m", "0h", "0m0s", "0h0m0s"])], SYNCED_ONCE),
];
const SYNCED_ONCE: Means = Idle("synced once, and never refreshed");

/// The phase is a sentence, and says more than `Ready`, which is derived from it.
const POSTGRES_CLUSTER: &[Sign] = &[
    (&[Phase(&["Invalid cluster definition"])], Failed),
    (
        &[Phase(&[
            "Cluster is unrecoverable and needs manual intervention",
            "Cluster has incomplete or invalid image catalog",
            "Cluster cannot execute instance online upgrade due to missing architecture binary",
        ])],
        Refused,
    ),
    (&[HIBERNATED, Field("/metadata/annotations/cnpg.io~1hibernation", &["on"])], Idle("hibernated")),
    (&[HIBERNATED], Waiting),
    (&[is_false(&["ContinuousArchiving"]), POSTGRES_HEALTHY], Warning),
    (&[POSTGRES_HEALTHY, READY], Ready),
    (&[Phase(&[])], Waiting),
];
const HIBERNATED: Test = is_true(&["cnpg.io/hibernation"]);
const POSTGRES_HEALTHY: Test = Phase(&["Cluster in healthy state"]);

const POSTGRES_POOLER: &[Sign] = &[(&[Phase(&["paused"])], Idle("paused")), (&[Phase(&["inactive"])], Waiting)];

const POSTGRES_BACKUP: &[Sign] = &[
    (&[Phase(&["completed"])], Ready),
    (&[Phase(&["failed", "invalid backup definition"])], Failed),
    (&[Phase(&[])], Waiting),
];

/// A statement fails until the role or database that it names is there.
const POSTGRES_STATEMENT: &[Sign] =
    &[(&[Field("/status/applied", &["true"])], ReadyAs("applied")), (&[Field("/status/message", &[])], Waiting)];

/// The state is the type of a true condition, and an error's reason is the name of a Java class.
const STRIMZI_KIND: &[Sign] = &[
    (&[Field("/metadata/annotations/strimzi.io~1pause-reconciliation", &["true"])], Paused),
    (&[is_true(&["NotReady"]).saying(&["not found", "not exist"])], Waiting),
    (&[is_true(&["NotReady"]).because(&["InvalidResourceException", "InvalidConfigParameterException"])], Failed),
    (&[NOT_READY.because(&["NotSupported", "ResourceConflict"])], Refused),
    (&[is_true(&["NotReady", "ReconciliationPaused", "PendingProposal", "Rebalancing"])], Waiting),
    (&[is_true(&["Unmanaged"])], Idle("not managed by its operator")),
    (&[is_true(&["ProposalReady"])], Idle("its proposal awaits approval")),
    (&[is_true(&["Stopped"])], Idle("stopped")),
];

/// The earlier revision keeps a package `Healthy` while the new one is being pulled.
const CROSSPLANE_PACKAGE: &[Sign] =
    &[CROSSPLANE_PAUSED, (&[Unmet(&["Installed"])], Waiting), (&[Lacks("Healthy"), is_true(&["Installed"])], Waiting)];

/// `Unknown` is for what is under way. `False` also comes of one crash, or of a pod that waits for a new node.
const KNATIVE_SERVING: &[Sign] = &[
    (&[is_false(&["ConfigurationsReady", "Ready"]).saying(&["nodes are available"])], Waiting),
    (&[is_false(&["ConfigurationsReady", "Ready"])], Refused),
];

/// Flux does not look at a suspended object, so its status never catches up.
const FLUX_SUSPENDED: Sign = (&[Field("/spec/suspend", &["true"])], Paused);

const FLUX_HELM_REPOSITORY: &[Sign] =
    &[(&[Field("/spec/type", &["oci"])], Idle("an OCI repository has no status")), FLUX_SUSPENDED];

const UNRESOLVED: Test = is_false(&["ResolvedRefs"]);
const UNMET: Sign = (&[Unmet(&["Accepted", "ResolvedRefs", "Programmed"])], Waiting);

const GATEWAY_CLASS: &[Sign] = &[
    (&[UNDECIDED], Waiting),
    (&[NOT_ACCEPTED], Refused),
    UNMET,
    (&[Lacks("Accepted")], Waiting),
    (&[is_true(&["Accepted"])], ReadyAs("accepted")),
];

/// A certificate may take minutes, and some controllers accept neither its listener nor the Gateway until then.
const GATEWAY: &[Sign] = &[
    (&[UNDECIDED], Waiting),
    (&[NOT_ACCEPTED.because(&["ParentNotAccepted"])], Waiting),
    (&[NOT_ACCEPTED.because(&["ListenersNotValid", "Invalid"]), AnyListener(&UNRESOLVED)], Waiting),
    (&[NOT_ACCEPTED], Refused),
    UNMET,
    (&[Lacks("Accepted")], Waiting),
    (&[Lacks("Programmed")], Waiting),
    (&[is_true(&["Programmed"])], ReadyAs("programmed")),
];

const LISTENER: &[Sign] = &[
    (&[UNRESOLVED.because(&["InvalidRouteKinds"])], Refused),
    (&[UNRESOLVED], Waiting),
    (&[UNDECIDED], Waiting),
    (&[NOT_ACCEPTED], Refused),
    (&[is_true(&["Conflicted"])], Refused),
    UNMET,
];

/// Controllers have reasons of their own for a listener that is not ready yet, so only the standard ones are final.
const ROUTE: &[Sign] = &[
    (
        &[NOT_ACCEPTED.because(&[
            "NotAllowedByListeners",
            "NoMatchingListenerHostname",
            "NoMatchingParent",
            "UnsupportedValue",
            "IncompatibleFilters",
        ])],
        Refused,
    ),
    (&[UNRESOLVED.because(&["InvalidKind", "UnsupportedProtocol"])], Refused),
    UNMET,
    (&[is_true(&["PartiallyInvalid"])], Refused),
    (&[Lacks("Accepted")], Waiting),
];

/// Also for the policies of a Gateway's implementation, which report in the same form.
pub(super) const POLICY: &[Sign] =
    &[(&[UNDECIDED], Waiting), (&[NOT_ACCEPTED], Refused), UNMET, (&[Lacks("Accepted")], Waiting)];
