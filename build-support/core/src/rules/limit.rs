//! The limits that a budget can set, and the quantities that they hold.

named! {
    /// A key of a budget, and the rule of the same name.
    pub enum Limit {
        MinOccupancy = "min-occupancy",
        MinBlocks = "min-blocks",
        MinWarps = "min-warps",
        MaxRegisters = "max-registers",
        MaxSpill = "max-spill",
        MaxSpillStores = "max-spill-stores",
        MaxSpillLoads = "max-spill-loads",
        MaxStack = "max-stack",
        MaxShared = "max-shared",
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
        match self {
            Self::MinOccupancy => &[Quantity::Occupancy],
            Self::MinBlocks => &[Quantity::Blocks],
            Self::MinWarps => &[Quantity::Warps],
            Self::MaxRegisters => &[Quantity::Registers],
            Self::MaxSpill => &[Quantity::SpillStores, Quantity::SpillLoads],
            Self::MaxSpillStores => &[Quantity::SpillStores],
            Self::MaxSpillLoads => &[Quantity::SpillLoads],
            Self::MaxStack => &[Quantity::Stack],
            Self::MaxShared => &[Quantity::Shared],
        }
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

    pub(super) fn fires_when(self) -> &'static str {
        match self {
            Self::MinOccupancy => "Occupancy is below the budget.",
            Self::MinBlocks => "Fewer blocks fit on an SM than the budget asks.",
            Self::MinWarps => "Fewer warps fit on an SM than the budget asks.",
            Self::MaxRegisters => "Registers per thread are above the budget.",
            Self::MaxSpill => "Bytes of spill stores or of spill loads, callees included, are above the budget.",
            Self::MaxSpillStores => "Bytes of spill stores, callees included, are above the budget.",
            Self::MaxSpillLoads => "Bytes of spill loads, callees included, are above the budget.",
            Self::MaxStack => "Bytes of stack per thread are above the budget.",
            Self::MaxShared => "Bytes of static plus dynamic shared memory per block are above the budget.",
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
