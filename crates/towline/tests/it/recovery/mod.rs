//! Done means done, and every interruption can be recovered from.

mod causes;
mod health;
mod history;
mod lock;
mod network;
mod order;
mod privilege;
