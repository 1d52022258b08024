//! The single values of a description, each checked as it is read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde_json::Value;

use super::amounts;
use super::decode::{Decode, Decoder};
use crate::canary::Step;
use crate::duration::parse_duration;
use crate::field_path::FieldPath;
use crate::problems::suggest;
use crate::yaml::{Kind, Node};
use crate::{Diagnostic, ReadyRule, manifest, names, policy};

/// Reads a type from the spelling of any scalar, so that `1.10` can be text and an untyped input can be a number.
macro_rules! spelled {
    ($type:ty, $expected:expr, $parse:expr) => {
        impl Decode for $type {
            fn expected() -> String {
                $expected.into()
            }

            fn fits(node: &Node) -> bool {
                node.spelling().is_some()
            }

            fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
                let parse: fn(&str) -> Result<Self, Diagnostic> = $parse;
                decoder.check(&node.mark, parse(node.spelling()?))
            }
        }
    };
}

macro_rules! scalars {
    ($($name:ident($inner:ty), $title:literal, $types:tt, $parse:expr;)*) => {$(
        #[derive(Clone, PartialEq)]
        pub struct $name(pub $inner);

        impl Deref for $name {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"title": $title, "type": $types})
            }
        }

        spelled!($name, format!("a {}", $title), |text| ($parse)(text).map(Self));
    )*};
}

macro_rules! serialize_inner {
    ($($name:ident),*) => {$(
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.0.serialize(serializer)
            }
        }
    )*};
}

scalars! {
    Seconds(u64), "duration", ["string", "integer"], seconds;
    Timeout(u64), "duration", "string", |text| policy::timeout_seconds(parse_duration(text)?);
    Amount(String), "quantity", ["string", "number"], amounts::any;
    Bytes(String), "quantity", ["string", "number"], amounts::bytes;
    Cores(String), "quantity", ["string", "number"], amounts::cores;
    Share(Value), "count or percentage", ["string", "integer"], share;
    CanaryWord(Step), "percentage or `approve`", "string", canary_word;
    Number(f64), "number", ["string", "number"], number;
    PortNumber(u16), "port number", "integer", port_number;
    Mode(u32), "file mode", ["string", "integer"], mode;
    Label(String), "name", "string", |text| names::label("name", text).map(|()| String::from(text));
    Name(String), "name", "string", |text| names::subdomain("name", text).map(|()| String::from(text));
    Host(String), "host name", "string", |text| names::host(text).map(|()| String::from(text));
    UrlPath(String), "path", "string", url_path;
    Image(String), "reference to an image", "string", image;
    Manager(String), "name", "string", policy::field_manager;
    Schedule(String), "cron schedule", "string", schedule;
    Ready(ReadyRule), "rule", "string", str::parse::<ReadyRule>;
    Seed(manifest::Seed), "field", "string", str::parse::<manifest::Seed>;
    Path(FieldPath), "field path", "string", str::parse::<FieldPath>;
    KindName((String, String)), "Kind/name", "string", kind_name;
}
serialize_inner!(Seconds, Timeout, Amount, Bytes, Share, PortNumber, Mode, Label, Name, Host, UrlPath, Image, Schedule);

spelled!(String, "text", |text| Ok(text.into()));
spelled!(u32, "a whole number", |text| {
    let number = text.parse().ok().filter(|number| i32::try_from(*number).is_ok());
    number.ok_or_else(|| invalid(text, "a whole number", "write a number from 0 to 2147483647"))
});

impl Decode for bool {
    fn expected() -> String {
        "true or false".into()
    }

    fn fits(node: &Node) -> bool {
        matches!(node.kind, Kind::Bool(_)) || matches!(node.as_str(), Some("true" | "false"))
    }

    fn decode(node: &Node, _: &mut Decoder) -> Option<Self> {
        Some(node.spelling() == Some("true"))
    }
}

/// `text` must be a whole value: a secret is masked by its text, and a part of it would not be found.
pub fn invalid(text: &str, what: &str, hint: &str) -> Diagnostic {
    Diagnostic::new(format!("`{}` is not {what}", text.escape_debug())).hint(hint)
}

fn canary_word(text: &str) -> Result<Step, Diagnostic> {
    let share = text.strip_suffix('%').and_then(|number| number.parse().ok()).filter(|share| *share <= 100);
    share.map(Step::Share).or((text == "approve").then_some(Step::Approve)).ok_or_else(|| {
        invalid(text, "a step", "write a whole share from 0% to 100%, `approve`, or a map with `check` or `watch`")
    })
}

fn seconds(text: &str) -> Result<u64, Diagnostic> {
    let duration = parse_duration(text)?;
    if duration.subsec_nanos() > 0 {
        return Err(invalid(text, "a whole number of seconds", "Kubernetes counts this in seconds"));
    }
    Ok(duration.as_secs())
}

fn number(text: &str) -> Result<f64, Diagnostic> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| invalid(text, "a number", "write it like 0.01"))
}

fn share(text: &str) -> Result<Value, Diagnostic> {
    match text.strip_suffix('%') {
        Some(number) => number.parse::<u16>().map(|_| text.into()).ok(),
        None => text.parse::<u32>().map(Into::into).ok(),
    }
    .ok_or_else(|| invalid(text, "a count or a percentage", "write it like 1 or 25%"))
}

pub fn port_number(text: &str) -> Result<u16, Diagnostic> {
    port_within(text, text)
}

/// Reads a port that is `part` of a value.
pub fn port_within(part: &str, whole: &str) -> Result<u16, Diagnostic> {
    let port = part.parse().ok().filter(|port| *port > 0);
    port.ok_or_else(|| invalid(whole, "a port", "write a number from 1 to 65535"))
}

fn mode(text: &str) -> Result<u32, Diagnostic> {
    let digits = text.strip_prefix("0o").or(text.starts_with('0').then_some(text));
    let mode = digits.and_then(|digits| u32::from_str_radix(digits, 8).ok()).filter(|mode| *mode <= 0o777);
    mode.ok_or_else(|| invalid(text, "a file mode", "write it in octal with a leading zero, from 0000 to 0777"))
}

fn url_path(text: &str) -> Result<String, Diagnostic> {
    let valid = text.starts_with('/') && !text.contains(|c: char| c.is_whitespace() || c.is_control());
    valid.then(|| text.into()).ok_or_else(|| invalid(text, "a URL path", "start it with `/`, and use no spaces"))
}

fn image(text: &str) -> Result<String, Diagnostic> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
    let valid = text.chars().all(allowed) && !text.split([':', '@']).any(str::is_empty);
    valid.then(|| text.into()).ok_or_else(|| invalid(text, "an image", "write it like example.com/web:1.2"))
}

fn schedule(text: &str) -> Result<String, Diagnostic> {
    let valid = text.starts_with('@') || text.split_whitespace().count() == 5;
    let hint = "write five fields, such as \"0 3 * * *\", or @daily; the zone goes in `timeZone`";
    valid.then(|| text.into()).ok_or_else(|| invalid(text, "a schedule", hint))
}

fn kind_name(text: &str) -> Result<(String, String), Diagnostic> {
    let parts = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
    parts
        .map(|(kind, name)| (kind.into(), name.into()))
        .ok_or_else(|| invalid(text, "an object", "write it like Service/web"))
}

/// Declares enums whose variants are words of the file.
macro_rules! words {
    ($($name:ident { $($variant:ident = $word:literal),* })*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
        #[schemars(inline)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant),*
        }

        words!(@read $name { $($variant = $word),* });
    )*};
    (@read $name:ty { $($variant:ident = $word:literal),* }) => {
        spelled!($name, concat!("one of" $(, " `", $word, "`")*), |text| match text {
            $($word => Ok(Self::$variant),)*
            _ => Err(Diagnostic::new(format!("unknown value `{}`", text.escape_debug())).hint(suggest(text, [$($word),*]))),
        });
    };
}

words!(@read crate::Method { Server = "server", Client = "client", Replace = "replace" });
words!(@read crate::Update { Apply = "apply", Recreate = "recreate", Never = "never" });
words!(@read crate::Conflicts { Edits = "edits", Stop = "stop", Force = "force" });
words!(@read crate::Scenario { Create = "create", Apply = "apply" });
words! {
    WorkloadKind { Deployment = "Deployment", StatefulSet = "StatefulSet", DaemonSet = "DaemonSet", ReplicaSet = "ReplicaSet", Pod = "Pod", Job = "Job", CronJob = "CronJob" }
    InputType { Text = "text", Integer = "integer", Number = "number", Boolean = "boolean", List = "list", Map = "map" }
    Protocol { Tcp = "tcp", Udp = "udp", Sctp = "sctp" }
    PullPolicy { Always = "Always", IfNotPresent = "IfNotPresent", Never = "Never" }
    RestartPolicy { Always = "Always", OnFailure = "OnFailure", Never = "Never" }
    Concurrency { Allow = "Allow", Forbid = "Forbid", Replace = "Replace" }
    Strategy { RollingUpdate = "RollingUpdate", Recreate = "Recreate", OnDelete = "OnDelete" }
    Spreading { BalanceNodes = "balanceNodes", BalanceZones = "balanceZones", OnePerNode = "onePerNode", OnePerZone = "onePerZone", PreferOnePerNode = "preferOnePerNode", PreferOnePerZone = "preferOnePerZone" }
    Unsatisfiable { ScheduleAnyway = "ScheduleAnyway", DoNotSchedule = "DoNotSchedule" }
    AccessMode { OneNode = "ReadWriteOnce", OnePod = "ReadWriteOncePod", Shared = "ReadWriteMany", ReadOnly = "ReadOnlyMany" }
    Reclaim { Retain = "Retain", Delete = "Delete" }
    BindingMode { Immediate = "Immediate", WaitForFirstConsumer = "WaitForFirstConsumer" }
    ServiceType { ClusterIp = "ClusterIP", NodePort = "NodePort", LoadBalancer = "LoadBalancer", ExternalName = "ExternalName" }
    ExternalType { NodePort = "NodePort", LoadBalancer = "LoadBalancer" }
    TrafficPolicy { Cluster = "Cluster", Local = "Local" }
    PathType { Prefix = "Prefix", Exact = "Exact", ImplementationSpecific = "ImplementationSpecific" }
    RouteType { Http = "http", Tcp = "tcp", Udp = "udp" }
    IssuerKind { ClusterIssuer = "ClusterIssuer", Issuer = "Issuer" }
    PolicyBackend { Standard = "standard", Cilium = "cilium" }
    Operator { In = "In", NotIn = "NotIn", Exists = "Exists", DoesNotExist = "DoesNotExist" }
}

impl Protocol {
    /// As Kubernetes spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Sctp => "SCTP",
        }
    }

    /// Splits `53/udp`. Without a suffix it is TCP.
    pub fn split(text: &str) -> Result<(&str, Self), Diagnostic> {
        let Some((rest, suffix)) = text.split_once('/') else { return Ok((text, Self::Tcp)) };
        let found =
            [Self::Tcp, Self::Udp, Self::Sctp].into_iter().find(|known| known.name().eq_ignore_ascii_case(suffix));
        found
            .map(|protocol| (rest, protocol))
            .ok_or_else(|| invalid(text, "a port with a known protocol", "after `/`, use tcp, udp or sctp"))
    }
}

/// Labels if `STRICT`, whose values are limited too; otherwise annotations.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Tags<const STRICT: bool>(pub BTreeMap<String, String>);
pub type Labels = Tags<true>;
pub type Annotations = Tags<false>;

impl<const STRICT: bool> Tags<STRICT> {
    /// `None` if there are none, to leave the field out.
    pub fn any(&self) -> Option<&Self> {
        Some(self).filter(|tags| !tags.0.is_empty())
    }
}

impl<const STRICT: bool> Decode for Tags<STRICT> {
    fn expected() -> String {
        "a map".into()
    }

    fn fits(node: &Node) -> bool {
        node.as_map().is_some()
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let read = |(key, child): (&String, &Node)| {
            decoder.check(&child.key_mark, names::qualified(key))?;
            let value: String = decoder.read(child)?;
            decoder.check(&child.mark, if STRICT { names::label_value(&value) } else { Ok(()) })?;
            Some((key.clone(), value))
        };
        Some(Self(node.entries().filter_map(read).collect()))
    }
}

/// Labels or annotations as a merge patch, in which `null` removes one.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct TagChanges<const STRICT: bool>(#[schemars(with = "Tags<STRICT>")] BTreeMap<String, Option<String>>);

impl<const STRICT: bool> Decode for TagChanges<STRICT> {
    fn expected() -> String {
        Tags::<STRICT>::expected()
    }

    fn fits(node: &Node) -> bool {
        Tags::<STRICT>::fits(node)
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let set = Tags::<STRICT>::decode(node, decoder)?.0.into_iter().map(|(key, value)| (key, Some(value)));
        let unset = node.as_map()?.iter().filter(|(_, value)| value.is_null()).map(|(key, _)| (key.clone(), None));
        Some(Self(set.chain(unset).collect()))
    }
}

pub fn check_cidr(text: &super::decode::At<String>) -> Result<(), Diagnostic> {
    let fits = |(address, bits): (&str, &str)| {
        Some(bits.parse::<u8>().ok()? <= if address.parse::<std::net::IpAddr>().ok()?.is_ipv4() { 32 } else { 128 })
    };
    match text.split_once('/').and_then(fits) {
        Some(true) => Ok(()),
        _ => Err(text.mark.error(format!("`{}` is not a network", text.value)).hint("write it like 10.0.0.0/8")),
    }
}

/// The error for a required key, with an example of its value.
pub fn missing(key: &str, example: &str) -> Diagnostic {
    Diagnostic::new(format!("`{key}` is missing")).hint(format!("add it, like `{key}: {example}`"))
}
