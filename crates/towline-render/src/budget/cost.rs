//! What counts against the budget, and how much.

use std::iter::Sum;
use std::ops::{Add, Mul, Sub};

use serde_json::Value;

/// This much text counts as one value, and is the unit in which a cost is kept.
const BYTES_PER_VALUE: usize = 100;

/// An amount of memory and time. The weights keep it at more than half of the bytes that are really allocated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost(usize);

impl Cost {
    /// A key, a scalar or a list, without what it holds.
    pub const VALUE: Self = Self::values(1);
    /// Even a map of one entry allocates room for several.
    pub const MAP: Self = Self::values(3);
    /// Parsing a key or a value takes longer than copying it.
    pub const PARSING: Self = Self::values(1);
    /// Opening a file, without its content.
    pub const FILE: Self = Self::values(20);
    /// An error or a warning, which is placed, masked, sorted and printed.
    pub const DIAGNOSTIC: Self = Self::values(40);

    pub const fn values(count: usize) -> Self {
        Self(count.saturating_mul(BYTES_PER_VALUE))
    }

    pub const fn bytes(count: usize) -> Self {
        Self(count)
    }

    /// A key or a scalar with this text.
    pub fn text(text: &str) -> Self {
        Self::VALUE + Self::bytes(text.len())
    }

    /// A copy of the whole tree.
    pub fn of(json: &Value) -> Self {
        match json {
            Value::String(text) => Self::text(text),
            Value::Array(items) => Self::VALUE + items.iter().map(Self::of).sum(),
            Value::Object(map) => Self::MAP + map.iter().map(|(key, item)| Self::text(key) + Self::of(item)).sum(),
            _ => Self::VALUE,
        }
    }

    /// Going through this much, without keeping a copy.
    pub fn visited(self) -> Self {
        Self(self.0 / 10)
    }

    pub fn in_values(self) -> usize {
        self.0 / BYTES_PER_VALUE
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// Never less than nothing.
impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<usize> for Cost {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
