//! Reads and writes records as Secrets: compressed, split where one would be too large, and committed by one write.

use std::collections::BTreeSet;
use std::io::{Read as _, Write as _};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use towline_render::internal::{SecretTexts, StoredBundle};
use towline_render::{Bundle, Entry};

use super::baseline::no_such_app;
use super::format::Record;
use super::{MANAGER, RECORD_LABEL};
use crate::cluster::{Api, Collection, Commit, Filter, Precondition, Propagation};
use crate::object::{AppId, Meta};
use crate::report::{Error, Operation, RequestError, Revision, secret_texts};

/// Format 2 only adds keys. An older Towline would drop them, and with them what a rollback needs.
const FORMAT: u32 = 2;
const HEAD_TYPE: &str = "towline/record";
const PART_TYPE: &str = "towline/record-part";
/// A Secret holds 1 MiB, counting all of its values.
const PART_SIZE: usize = 1000 * 1024;
/// The most that a record or a revision may unpack to.
const LARGEST: u64 = 1 << 30;

/// A record, and the version of its Secret that a commit must find.
#[derive(Clone)]
pub(crate) struct Stored {
    pub record: Record,
    pub uid: String,
    pub version: String,
    /// The Secrets that hold the rest of a head too large for one.
    overflow: Vec<String>,
}

/// Compressed JSON under fresh names. It means nothing until a committed head names them.
#[derive(Default)]
pub(crate) struct Parts(Vec<(String, Vec<u8>)>);

impl Parts {
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }
}

pub(crate) struct Store<'a> {
    api: &'a Api,
    app: &'a AppId,
    secrets: Collection,
}

impl<'a> Store<'a> {
    pub fn new(api: &'a Api, app: &'a AppId) -> Self {
        Self { api, app, secrets: Collection::secrets(Some(&app.namespace)) }
    }

    fn head_name(&self) -> String {
        format!("towline.{}", self.app.name)
    }

    pub async fn read(&self) -> Result<Option<Stored>, Error> {
        let mut tried = String::new();
        loop {
            let Some(head) = self.api.get(&self.secrets, &self.head_name()).await? else { return Ok(None) };
            match self.open(&head).await {
                // A commit between the reads of head and overflow takes the overflow away.
                Err(Error::Record { .. }) if tried != head.version() => tried = head.version().into(),
                result => return result.map(Some),
            }
        }
    }

    pub async fn require(&self) -> Result<Stored, Error> {
        self.read().await?.ok_or_else(|| no_such_app(self.app))
    }

    async fn open(&self, head: &Value) -> Result<Stored, Error> {
        let text = |key| String::from_utf8_lossy(&value_of(head, key)).into_owned();
        match text("format").parse::<u32>() {
            _ if head["type"] != HEAD_TYPE => return Err(self.damaged("a Secret of another kind has its name")),
            Ok(1..=FORMAT) => {}
            Ok(format) if format > FORMAT => {
                return Err(
                    self.damaged(&format!("a newer Towline wrote it in format {format}, and this one reads {FORMAT}"))
                );
            }
            _ => return Err(self.damaged("it states no format")),
        }
        let overflow: Vec<String> = text("overflow").split_whitespace().map(Into::into).collect();
        let packed = [value_of(head, "data"), self.read_parts(&overflow).await?].concat();
        let mut record: Record = unpack(&packed).map_err(|cause| self.damaged(&cause))?;
        record.inventory.sort_by(|one, other| one.id.cmp(&other.id));
        self.api.events.redactor.learn(record.past_secrets.texts().chain(record.sensitive.expose()));
        Ok(Stored { record, uid: head.uid().into(), version: head.version().into(), overflow })
    }

    /// The whole app as it was in a revision.
    pub async fn read_bundle(&self, revision: &Revision) -> Result<Bundle, Error> {
        let packed = self.read_parts(&revision.parts).await?;
        let damaged = |cause| self.damaged(&format!("revision {}: {cause}", revision.number));
        unpack(&packed).map(|StoredBundle(bundle)| bundle).map_err(damaged)
    }

    /// The objects that a revision adopted, as they were before.
    pub async fn read_adopted(&self, revision: &Revision) -> Result<Vec<Entry>, Error> {
        let packed = self.read_parts(&revision.adopted).await?;
        unpack(&packed).map_err(|cause| self.damaged(&format!("revision {}: {cause}", revision.number)))
    }

    /// The whole app as the current revision has it. From here on, the run hides the secrets of all kept revisions.
    pub async fn read_current(&self, record: &Record) -> Result<Bundle, Error> {
        let Some((current, earlier)) = record.revisions.split_last() else { return Ok(Bundle::default()) };
        let earlier = earlier.iter().filter(|revision| !record.past_secrets.covers(revision.number));
        let earlier = try_join_all(earlier.map(|revision| self.read_for_secrets(revision)));
        let (bundle, _) = futures::try_join!(self.read_bundle(current), earlier)?;
        self.api.events.redactor.learn_app(&bundle);
        Ok(bundle)
    }

    /// As [`Self::read_current`], where only the secrets are of use.
    pub async fn learn_secrets(&self, record: &Record) -> Result<(), Error> {
        match self.read_current(record).await {
            Err(Error::Record { .. }) => Ok(()),
            result => result.map(drop),
        }
    }

    /// The secret values of a revision, which the run hides from here on. One that is damaged has none.
    pub async fn read_for_secrets(&self, revision: &Revision) -> Result<SecretTexts, Error> {
        let bundle = match self.read_bundle(revision).await {
            Err(Error::Record { .. }) => Bundle::default(),
            result => result?,
        };
        self.api.events.redactor.learn_app(&bundle);
        Ok(secret_texts(&bundle))
    }

    /// The numbers of the revisions whose objects have been deleted, as far as this account can tell.
    pub async fn find_lost(
        record: &Record,
        parts: impl Future<Output = Result<Vec<Value>, RequestError>>,
    ) -> Result<Vec<u64>, RequestError> {
        let parts = match record.revisions.is_empty() {
            true => Vec::new(),
            false => match parts.await {
                Err(error) if error.is_forbidden() => return Ok(Vec::new()),
                result => result?,
            },
        };
        let is_lost =
            |revision: &&Revision| revision.parts.iter().any(|name| parts.iter().all(|part| part.name() != name));
        Ok(record.revisions.iter().filter(is_lost).map(|revision| revision.number).collect())
    }

    async fn read_parts(&self, names: &[String]) -> Result<Vec<u8>, Error> {
        let parts = try_join_all(names.iter().map(|name| async move {
            let part = self.api.get(&self.secrets, name).await?;
            part.map(|part| value_of(&part, "data")).ok_or_else(|| self.damaged(&format!("its part {name} is missing")))
        }));
        Ok(parts.await?.concat())
    }

    pub fn pack(&self, stem: &str, json: &[u8]) -> Result<Parts, Error> {
        Ok(self.split(stem, &compress(json)?))
    }

    fn split(&self, stem: &str, packed: &[u8]) -> Parts {
        let stem = format!("{}.{stem}-{:08x}", self.head_name(), fastrand::u32(..));
        Parts(
            packed
                .chunks(PART_SIZE)
                .enumerate()
                .map(|(index, chunk)| (format!("{stem}-{index}"), chunk.into()))
                .collect(),
        )
    }

    pub async fn write_parts(&self, parts: &Parts) -> Result<(), Error> {
        let mut writes = Vec::new();
        for (name, chunk) in &parts.0 {
            let mut part = self.secret(name, PART_TYPE, json!({"data": STANDARD.encode(chunk)}));
            part.put(&["immutable"], true);
            writes.push(async move {
                match self.api.create(&self.secrets, &part, MANAGER, Commit::Store).await {
                    // The name is random, so only an attempt whose reply was lost can have taken it.
                    Err(error) if error.refusal().is_none_or(|refusal| refusal.reason != "AlreadyExists") => Err(error),
                    _ => Ok(()),
                }
            });
        }
        Ok(try_join_all(writes).await.map(drop)?)
    }

    /// Replaces `base` with `record`, or fails with [`Error::Stale`] if somebody else has replaced it first.
    pub async fn commit(&self, record: Record, base: Option<&Stored>) -> Result<Stored, Error> {
        let packed = compress(&to_json(&record)?)?;
        let (first, rest) = packed.split_at(packed.len().min(PART_SIZE));
        let rest = self.split("head", rest);
        self.write_parts(&rest).await?;
        let overflow = rest.names();
        let mut data = json!({"format": STANDARD.encode(FORMAT.to_string()), "data": STANDARD.encode(first)});
        if !overflow.is_empty() {
            data.put(&["overflow"], STANDARD.encode(overflow.join("\n")));
        }
        let head = self.secret(&self.head_name(), HEAD_TYPE, data);
        let written = match base {
            Some(base) => self.api.update(&self.secrets, (&head, &base.version), MANAGER, Commit::Store).await,
            None => self.api.create(&self.secrets, &head, MANAGER, Commit::Store).await,
        };
        let written = match written {
            // The conflict may be with our own earlier attempt, whose reply was lost.
            Err(error) if error.is_conflict() || (base.is_some() && error.is_absent()) => {
                let present = self.api.get(&self.secrets, &self.head_name()).await?;
                let ours = present.filter(|present| present["data"] == head["data"]);
                ours.ok_or_else(|| Error::Stale("another run has changed the app's record".into()))?
            }
            result => result?,
        };
        Ok(Stored { record, uid: written.uid().into(), version: written.version().into(), overflow })
    }

    fn operations_name(&self) -> String {
        format!("{}.operations", self.head_name())
    }

    /// Oldest first, with the version of their Secret if there is one.
    pub async fn read_operations(&self) -> Result<(Vec<Operation>, Option<String>), Error> {
        let secret = self.api.get(&self.secrets, &self.operations_name()).await?;
        let Some(secret) = secret else { return Ok((Vec::new(), None)) };
        let all = unpack(&value_of(&secret, "data")).map_err(|cause| format!("{}: {cause}", secret.name()));
        Ok((all.map_err(|cause| self.damaged(&cause))?, Some(secret.version().into())))
    }

    pub(super) async fn write_operations(&self, all: &[Operation], version: Option<&str>) -> Result<(), Error> {
        let data = json!({"data": STANDARD.encode(compress(&to_json(&all)?)?)});
        let secret = self.secret(&self.operations_name(), PART_TYPE, data);
        match version {
            Some(version) => self.api.update(&self.secrets, (&secret, version), MANAGER, Commit::Store).await?,
            None => self.api.create(&self.secrets, &secret, MANAGER, Commit::Store).await?,
        };
        Ok(())
    }

    /// The metadata of all parts, named by the head or not.
    pub async fn list_parts(&self) -> Result<Vec<Value>, RequestError> {
        let (secrets, filter) = self.parts();
        self.api.list(&secrets, &filter).await
    }

    pub fn parts(&self) -> (Collection, Filter) {
        let labels = Some(format!("{RECORD_LABEL}={}", self.app.name));
        (self.secrets.clone(), Filter { labels, ..Filter::field("type", PART_TYPE) }.metadata())
    }

    /// Deletes those of `parts` that `stored` does not name: trimmed revisions, and what cut-off runs left.
    pub async fn sweep(&self, parts: &[Value], stored: Option<&Stored>) -> Result<(), RequestError> {
        let named: BTreeSet<&str> = stored
            .into_iter()
            .flat_map(|stored| {
                let revisions = stored.record.revisions.iter();
                revisions.flat_map(|revision| revision.parts.iter().chain(&revision.adopted)).chain(&stored.overflow)
            })
            .map(String::as_str)
            .collect();
        // The operations of an app whose head was lost would name revisions of another history.
        let is_new = stored.is_none_or(|stored| stored.record.next_number() == 2);
        let is_kept = |part: &Value| named.contains(part.name()) || (part.name() == self.operations_name() && !is_new);
        let unused = parts.iter().filter(|part| !is_kept(part));
        try_join_all(unused.map(|part| self.delete(part.name(), part.uid()))).await.map(drop)
    }

    /// The head goes last, so that a run cut off here leaves an app that can be deleted again.
    pub async fn remove(&self, stored: &Stored) -> Result<(), Error> {
        let emptied = Record { revisions: Vec::new(), inventory: Vec::new(), ..stored.record.clone() };
        let (stored, parts) = futures::join!(self.commit(emptied, Some(stored)), self.list_parts());
        let stored = stored?;
        self.sweep(&parts?, None).await?;
        Ok(self.delete(&self.head_name(), &stored.uid).await?)
    }

    async fn delete(&self, name: &str, uid: &str) -> Result<(), RequestError> {
        let target = (name, Precondition { uid, version: None });
        self.api.delete(&self.secrets, target, Propagation::Background, Commit::Store).await.map(drop)
    }

    fn secret(&self, name: &str, kind: &str, data: Value) -> Value {
        let metadata = json!({"name": name, "labels": {RECORD_LABEL: self.app.name}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data})
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::Record { secret: self.head_name(), namespace: self.app.namespace.clone(), cause: cause.into() }
    }
}

fn heads() -> Filter {
    Filter { labels: Some(RECORD_LABEL.into()), ..Filter::field("type", HEAD_TYPE) }
}

fn app_of(head: &Value) -> Option<AppId> {
    AppId::new(head.label(RECORD_LABEL)?, head.meta("namespace")).ok()
}

/// The apps at home in a namespace, or in all. One record that cannot be read does not hide the others.
pub(crate) async fn list_records(
    api: &Api,
    namespace: Option<&str>,
) -> Result<Vec<(AppId, Result<Stored, Error>)>, Error> {
    let mut records = Vec::new();
    for head in api.list(&Collection::secrets(namespace), &heads()).await? {
        if let Some(app) = app_of(&head) {
            let stored = Store::new(api, &app).open(&head).await;
            records.push((app, stored));
        }
    }
    Ok(records)
}

pub(crate) async fn record_holders(api: &Api, namespace: &str) -> Result<Vec<AppId>, RequestError> {
    Ok(api.list(&Collection::secrets(Some(namespace)), &heads().metadata()).await?.iter().filter_map(app_of).collect())
}

fn value_of(secret: &Value, key: &str) -> Vec<u8> {
    STANDARD.decode(secret["data"][key].text()).unwrap_or_default()
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(value).map_err(|error| Error::system(format!("cannot encode the record: {error}")))
}

fn compress(json: &[u8]) -> Result<Vec<u8>, Error> {
    if json.len() as u64 > LARGEST {
        return Err(towline_render::Diagnostic::new("the app is larger than 1 GiB")
            .hint("split it into several apps")
            .into());
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(json).and_then(|()| encoder.finish()).map_err(|error| Error::system(error.to_string()))
}

/// Reads this as a record, packed and not, and as a revision, and does with them what needs no cluster.
#[cfg(fuzzing)]
pub fn fuzz_record(json: &[u8]) {
    let Ok(packed) = compress(json) else { return };
    for mut record in [json, &packed].into_iter().flat_map(unpack::<Record>) {
        let before = record.clone();
        record.trim();
        let _ = (record.expires(), record.says_more_than(&before));
    }
    if let Ok(bundle) = unpack::<Bundle>(&packed) {
        let _ = crate::object::select_targets(&bundle, &Vec::from_iter(bundle.stacks.keys().cloned()));
        crate::report::without_secrets(&bundle, bundle.entries.iter().map(|entry| &entry.object));
    }
}

/// gzip's checksum catches a damaged or missing part.
fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T, String> {
    let mut json = Vec::new();
    GzDecoder::new(packed).take(LARGEST).read_to_end(&mut json).map_err(|error| format!("it is damaged ({error})"))?;
    // The parser's message may quote a stored secret.
    serde_json::from_slice(&json).map_err(|error| format!("it is damaged at byte {}", error.column()))
}
