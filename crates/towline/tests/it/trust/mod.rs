//! What must hold across all commands: no secret shows, nothing panics, and what was stored can be read.

mod odd_replies;
mod secret_charts;
mod secret_flows;
mod secrets;
mod stored;
mod terminal;
