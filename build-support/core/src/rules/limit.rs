//! The limits that a budget can set, and the quantities that they hold.

use Quantity::{Blocks, Occupancy, Registers, Shared, SpillLoads, SpillStores, Stack, Warps};

rules! {
    /// A key of a budget, and the rule of the same name. Each has the quantities that it holds.
    pub enum Limit: &'static [Quantity] {
        MinOccupancy("min-occupancy", &[Occupancy]),
        MinBlocks("min-blocks", &[Blocks]),
        MinWarps("min-warps", &[Warps]),
        MaxRegisters("max-registers", &[Registers]),
        MaxSpill("max-spill", &[SpillStores, SpillLoads]),
        MaxSpillStores("max-spill-stores", &[SpillStores]),
        MaxSpillLoads("max-spill-loads", &[SpillLoads]),
        MaxStack("max-stack", &[Stack]),
        MaxShared("max-shared", &[Shared]),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Occupancy,
    Blocks,
    Warps,
    Registers,
    SpillStores,
    SpillLoads,
    Stack,
    /// Static plus dynamic.
    Shared,
}

/// How a value is written in the config.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    Percent,
    Count,
    Bytes,
}

impl Limit {
    /// Never empty, and all of one scale and direction.
    pub fn quantities(self) -> &'static [Quantity] {
        self.detail()
    }

    /// What the config's key means.
    pub const fn meaning(self) -> &'static str {
        match self {
            Self::MinOccupancy => "The least occupancy, in percent.",
            Self::MinBlocks => "The fewest blocks per SM.",
            Self::MinWarps => "The fewest warps per SM.",
            Self::MaxRegisters => "The most registers per thread.",
            Self::MaxSpill => "The most bytes of spill stores, and of spill loads, callees included.",
            Self::MaxSpillStores => "The most bytes of spill stores, callees included.",
            Self::MaxSpillLoads => "The most bytes of spill loads, callees included.",
            Self::MaxStack => "The most bytes of stack per thread.",
            Self::MaxShared => "The most bytes of static plus dynamic shared memory per block.",
        }
    }
}

impl Quantity {
    pub fn scale(self) -> Scale {
        match self {
            Self::Occupancy => Scale::Percent,
            Self::Blocks | Self::Warps | Self::Registers => Scale::Count,
            Self::SpillStores | Self::SpillLoads | Self::Stack | Self::Shared => Scale::Bytes,
        }
    }

    pub fn more_is_better(self) -> bool {
        match self {
            Self::Occupancy | Self::Blocks | Self::Warps => true,
            Self::Registers | Self::SpillStores | Self::SpillLoads | Self::Stack | Self::Shared => false,
        }
    }

    pub fn is_spill(self) -> bool {
        matches!(self, Self::SpillStores | Self::SpillLoads)
    }

    /// How much worse `new` is than `old`; negative where it is better.
    pub fn loss(self, old: f64, new: f64) -> f64 {
        if self.more_is_better() { old - new } else { new - old }
    }
}
