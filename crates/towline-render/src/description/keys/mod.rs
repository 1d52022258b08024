//! Every key of `towline.yaml`. The doc comments here are the text of the JSON Schema and of the key reference.

mod access;
mod app;
mod canary;
mod chart;
mod check;
mod container;
mod data;
mod traffic;
mod transform;
mod workload;

pub use access::*;
pub use app::*;
pub use canary::*;
pub use chart::*;
pub use check::*;
pub use container::*;
pub use data::*;
pub use traffic::*;
pub use transform::*;
pub use workload::*;
