//! The one bound on the memory and time of a render, whatever multiplies its input.
//!
//! Whatever reads, copies or searches in proportion to the input pays for that here. A render is synchronous, so the
//! account belongs to its thread: it is then within reach of a transform's steps too, whose signature is public.
//!
//! An overrun is final. Every later payment fails, and [`within`] returns the refusal in place of any result. Code
//! that cannot return an error may therefore just stop early, and a half-made result never gets out.

mod cost;
mod outputs;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

pub(crate) use cost::Cost;
pub use outputs::Outputs;

use crate::yaml::Mark;
use crate::{Diagnostic, Error, Place, limits};

/// How many pairs of characters one render compares for its "did you mean".
const SPELLING_CHECKS: usize = 20_000_000;

struct Account {
    limit: Cost,
    spent: Cost,
    /// Where the limit was passed.
    place: Option<Place>,
    spelling_checks: usize,
}

thread_local! {
    static ACCOUNT: RefCell<Option<Account>> = const { RefCell::new(None) };
}

/// Closes the account, also if a library user's step panics.
struct Open;

impl Drop for Open {
    fn drop(&mut self) {
        ACCOUNT.set(None);
    }
}

impl Account {
    fn is_overrun(&self) -> bool {
        self.spent > self.limit
    }
}

fn limit() -> Cost {
    #[cfg(test)]
    if let Some(limit) = tests::LIMIT.get() {
        return limit;
    }
    Cost::values(limits::VALUES)
}

fn refusal(limit: Cost) -> Diagnostic {
    Diagnostic::new(format!("the app grows past the limit of {} values here", limit.in_values()))
        .detail("all of its files, aliases, references, templates, objects and transforms count together")
        .hint("look for something large that is used many times, or split the app; docs/limits.md says what counts")
}

/// Does the work under the budget, of which `spent` is gone already. Inside other such work, it shares that one's.
pub(crate) fn within<T>(spent: Cost, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let _open = ACCOUNT.with_borrow(Option::is_none).then(|| {
        ACCOUNT.set(Some(Account { limit: limit(), spent, place: None, spelling_checks: SPELLING_CHECKS }));
        Open
    });
    let result = work();
    ACCOUNT.with_borrow(|account| match account {
        Some(account) if account.is_overrun() => Err(refusal(account.limit).at(account.place.clone()).into()),
        _ => result,
    })
}

/// Pays for what is written at `mark`.
pub(crate) fn spend(cost: Cost, mark: &Mark) -> Result<(), Diagnostic> {
    spend_at(cost, || Some(mark.place()))
}

/// Pays where no place is known. An overrun gets the place of the next payment, or of the next error.
pub(crate) fn spend_unplaced(cost: Cost) -> Result<(), Diagnostic> {
    spend_at(cost, || None)
}

pub(crate) fn spend_at(cost: Cost, place: impl FnOnce() -> Option<Place>) -> Result<(), Diagnostic> {
    ACCOUNT.with_borrow_mut(|account| {
        let Some(account) = account else { return Ok(()) };
        account.spent = account.spent + cost;
        if !account.is_overrun() {
            return Ok(());
        }
        account.place = account.place.take().or_else(place);
        Err(refusal(account.limit))
    })
}

/// Pays ahead for a file that may have a key and a value on each line, so that a refusal need not parse it.
pub(crate) fn spend_on_lines(text: &str, mark: &Mark) -> Result<(), Diagnostic> {
    spend((Cost::MAP + Cost::values(2)) * text.lines().count() + Cost::bytes(text.len()), mark)
}

/// Whether it is still of use to go on.
pub(crate) fn remains() -> bool {
    ACCOUNT.with_borrow(|account| !account.as_ref().is_some_and(Account::is_overrun))
}

pub(crate) fn spent() -> Cost {
    ACCOUNT.with_borrow(|account| account.as_ref().map(|account| account.spent).unwrap_or_default())
}

/// Gives back what a pass has cost, whose result is dropped before another pass does the same work.
pub(crate) fn refund(cost: Cost) {
    ACCOUNT.with_borrow_mut(|account| {
        if let Some(account) = account.as_mut().filter(|account| !account.is_overrun()) {
            account.spent = account.spent - cost;
        }
    });
}

/// Does one of several passes over the same input.
pub(crate) fn apart<T>(work: impl FnOnce() -> T) -> T {
    let (result, cost) = measure(work);
    refund(cost);
    result
}

/// The result of the work, and what it has cost.
pub(crate) fn measure<T>(work: impl FnOnce() -> T) -> (T, Cost) {
    let before = spent();
    let result = work();
    (result, spent() - before)
}

/// [`Iterator::position`], paid for, for a search that is repeated for each entry of a list.
pub(crate) fn search<T>(items: &[T], test: impl FnMut(&T) -> bool) -> Option<usize> {
    let found = remains().then(|| items.iter().position(test))?;
    spend_unplaced(Cost::values(found.unwrap_or(items.len())).visited()).ok().and(found)
}

/// Whether this many more pairs of characters may be compared. Running out of these costs only hints.
pub(crate) fn allows_spelling_checks(count: usize) -> bool {
    ACCOUNT.with_borrow_mut(|account| {
        account.as_mut().is_none_or(|account| {
            account.spelling_checks = account.spelling_checks.saturating_sub(count);
            account.spelling_checks > 0
        })
    })
}
