//! Merging objects as kubectl does.
//!
//! Lists of built-in kinds merge by their keys (containers by name, mounts by path). Custom kinds have none, so
//! their lists are replaced whole.

mod difference;
mod keys;
mod strategic;
#[cfg(test)]
mod tests;
mod three_way;

pub use difference::difference;
pub use strategic::strategic;
pub use three_way::three_way;
