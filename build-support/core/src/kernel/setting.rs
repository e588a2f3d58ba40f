//! The attributes that a program gives a kernel or a launch.

use serde::{Deserialize, Serialize};

/// One value that an attribute may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Setting {
    /// Which attribute.
    pub attribute: Attribute,
    /// As CUDA numbers it, or -1 for the default. Null where the program computes it.
    pub value: Option<i64>,
    /// Whether every path to the launch sets the attribute, so that no other function has a say.
    pub is_final: bool,
}

/// An attribute that bears on whether a launch starts, or on its occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Attribute {
    /// The most dynamic shared memory.
    OptIn,
    /// The same, where this architecture has less and refuses it.
    RefusedOptIn,
    /// A `cudaSharedMemoryMode`.
    SharedMode,
    /// The preferred carve-out, in percent.
    Carveout,
    /// A `cudaFuncCache`.
    CachePreference,
    /// Whether a cluster may pass the portable size.
    LargeClusters,
    /// A cluster whose size is not known.
    Cluster,
    /// Whether the launch is cooperative, where that is not known.
    Cooperative,
}

impl Setting {
    pub const DEFAULT: i64 = -1;

    // The values of `SharedMode`.
    pub const REQUIRE_PORTABLE: i64 = 1;
    pub const ALLOW_NON_PORTABLE: i64 = 2;
    pub const ALLOW_OVERSIZED: i64 = 3;
    pub const PREFER_OVERSIZED: i64 = 4;

    /// One that another function may replace.
    pub fn possible(attribute: Attribute, value: Option<i64>) -> Self {
        Self { attribute, value, is_final: false }
    }

    /// Adds what other functions set to the settings of a launch.
    pub fn inherit(own: &mut Vec<Self>, others: impl IntoIterator<Item = Self>) {
        for other in others {
            if !own.iter().any(|own| own.attribute == other.attribute && own.is_final) {
                own.push(Self::possible(other.attribute, other.value));
            }
        }
        own.sort();
        own.dedup();
    }

    /// The carve-out that it asks for, if it is a known carve-out or cache preference.
    pub(super) fn carveout(self) -> Option<u32> {
        match (self.attribute, self.value?) {
            (Attribute::Carveout, percent @ 0..=100) => Some(percent as u32),
            // Shared memory, L1 and equal parts.
            (Attribute::CachePreference, 1) => Some(100),
            (Attribute::CachePreference, 2) => Some(0),
            (Attribute::CachePreference, 3) => Some(50),
            _ => None,
        }
    }
}
