//! What the tests stand on. Start from [`Scene`].
//!
//! The first test that needs a sandbox starts one, which stops and removes itself when this process ends. To skip
//! the start while iterating, run `towline sandbox up` and set `TOWLINE_TEST_SANDBOX` to its `TOWLINE_SANDBOX_DIR`.

mod client;
mod cluster;
mod discovery;
mod objects;
mod proxy;
mod proxy_tests;
mod recorder;
mod registry;
mod run;
mod scene;
mod shorthands;
mod web;

pub use client::RUNTIME;
pub use objects::Objects;
pub use proxy::{Fault, Proxy, Seen};
pub use registry::Registry;
pub use run::{Run, Running};
pub use scene::Scene;
pub use web::WebServer;
