//! Releases under a steady load, through a real gateway and judged by a real Prometheus.
//!
//! ```text
//! load ──▶ traefik ──▶ a server on each pod's address ◀── Prometheus ◀── Towline's checks
//! ```
//!
//! The pods' addresses are not on loopback, so these tests need the network namespace that `.ci/run gateway` makes.

mod canary;
mod load;
mod pods;
mod programs;
mod rolling;
mod site;
