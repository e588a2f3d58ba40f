//! What is known of a figure that a program computes.

use serde::{Deserialize, Serialize};

/// The least and the most that a figure can be. They are equal where it is exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Span {
    /// Its lower bound.
    pub least: u64,
    /// Its upper bound, if it has one.
    pub most: Option<u64>,
}

impl Span {
    pub const UNKNOWN: Self = Self { least: 0, most: None };

    /// Exact, or else unknown.
    pub fn of(value: Option<u64>) -> Self {
        Self { least: value.unwrap_or(0), most: value }
    }

    pub fn exact(self) -> Option<u64> {
        self.most.filter(|most| *most == self.least)
    }

    pub fn contains(self, value: u64) -> bool {
        self.least <= value && self.most.is_none_or(|most| value <= most)
    }

    /// The narrowest that holds both.
    pub fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.zip(other.most).map(|(one, other)| one.max(other)) }
    }
}

/// Each figure of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Spans {
    /// Threads along x, y and z.
    pub block: [Span; 3],
    /// Blocks along x, y and z.
    pub grid: [Span; 3],
    /// Bytes for each block.
    pub dynamic_shared: Span,
}
