//! What was done to an app between its revisions.
//!
//! It has a Secret of its own, since these are done in an incident, and must neither wait for a run nor get in its way.

use futures::TryFutureExt as _;
use futures::future::ready;
use jiff::Timestamp;

use super::deployed::Deployed;
use super::store::Store;
use crate::report::{Error, Operation, OperationKind};

const MOST_KEPT: usize = 100;
const LONGEST_TEXT: usize = 500;

impl Deployed {
    /// Whoever may scale an app need not have the right to write its history, so failing to is only a warning.
    pub async fn note(&self, operation: OperationKind, detail: &str) {
        let (api, author) = (&self.api.with_deadline(std::time::Duration::from_secs(10)), &self.api.author);
        let shown = |text: &str| String::from_iter(api.events.redactor.scrub(text).chars().take(LONGEST_TEXT));
        let store = Store::new(api, &self.app);
        let learned = if author.message.is_some() { store.learn_secrets(&self.record).await } else { Ok(()) };
        let entry = Operation {
            operation,
            detail: shown(detail),
            revision: self.record.next_number() - 1,
            by: author.name.clone(),
            time: Timestamp::now(),
            message: author.message.as_deref().map(shown),
            link: author.link.as_deref().map(shown),
        };
        if let Err(error) = ready(learned).and_then(|()| append(&store, entry)).await {
            api.events.warn(&format!("this is not in the history: {error}"));
        }
    }
}

async fn append(store: &Store<'_>, entry: Operation) -> Result<(), Error> {
    loop {
        let (mut all, version) = store.read_operations().await?;
        // A write whose reply was lost is sent again, and then conflicts with itself.
        if all.contains(&entry) {
            return Ok(());
        }
        all.push(entry.clone());
        match store.write_operations(&all[all.len().saturating_sub(MOST_KEPT)..], version.as_deref()).await {
            Err(Error::Request(error)) if error.is_conflict() => {}
            result => return result,
        }
    }
}
