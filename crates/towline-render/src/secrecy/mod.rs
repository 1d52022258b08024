//! Which values are secret, and how they are kept out of what is printed.
//!
//! A value is secret by where it comes from or where it goes. To find the fields that it reaches, the app is rendered
//! a second time with a stand-in for it: whatever differs depends on it. Only text that has no fields, such as a log
//! or a message, is searched.

mod fields;
mod search;
mod secret;
mod stand_in;
mod suspects;
#[cfg(test)]
mod tests;

pub use self::fields::{SecretFields, is_secret_object, secret_data};
pub use self::search::{SHORTEST, SecretSearch};
pub use self::secret::{Secret, SecretTexts, exposed};
pub(crate) use self::stand_in::StandIns;
pub use self::stand_in::{Probe, Swap, scramble};
pub use self::suspects::{Suspect, Suspects};
