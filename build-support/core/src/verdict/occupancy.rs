//! A kernel's occupancy at one launch shape.

use serde::{Deserialize, Serialize};

use crate::model::{Fit, Limiter, Model};

/// What one multiprocessor holds of a kernel at one launch shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Occupancy {
    /// Threads per block.
    pub block_size: u32,
    /// Where the block size came from.
    pub block_size_from: BlockSizeFrom,
    /// Bytes of dynamic shared memory per block, if a size was given.
    pub dynamic_shared: Option<u64>,
    /// The bytes of that which each thread adds, if the config gives any.
    pub dynamic_shared_per_thread: Option<u64>,
    /// The preferred shared-memory carve-out in percent, if one was given.
    pub carveout: Option<u32>,
    /// The blocks in each thread-block cluster, if there are several. Occupancy is then an upper bound.
    pub cluster_size: Option<u64>,
    /// Whether it has the oversized shared memory of sm_107.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub oversized: bool,
    /// Whether part of the launch was assumed at its best, so that the real figures can only be lower.
    pub upper_bound: bool,
    /// Resident blocks.
    pub blocks_per_sm: u32,
    /// Resident warps.
    pub warps_per_sm: u32,
    /// Resident warps, as a percentage of the most that the SM holds.
    pub percent: f64,
    /// Every resource that allows no further block.
    pub limiters: Vec<Limiter>,
}

/// Where the block size for occupancy came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum BlockSizeFrom {
    /// `--block-size`, capped by launch bounds.
    Flag,
    /// A budget entry.
    Config,
    /// A launch in the host code.
    Site,
    /// A launch that `cargo nvocc record` saw.
    Recorded,
    /// The kernel's launch bounds.
    LaunchBounds,
    /// Nothing gave one, so the best possible size was assumed.
    #[default]
    Best,
}

#[doc(hidden)]
impl BlockSizeFrom {
    /// Whether the program is known to launch that size.
    pub fn is_launch(self) -> bool {
        matches!(self, Self::Site | Self::Recorded)
    }
}

#[doc(hidden)]
impl Occupancy {
    pub fn new(fit: &Fit, block_size_from: BlockSizeFrom) -> Self {
        Self {
            block_size: fit.block_size,
            block_size_from,
            blocks_per_sm: fit.blocks,
            warps_per_sm: fit.warps,
            percent: fit.percent,
            limiters: fit.limiters(),
            ..Self::default()
        }
    }

    /// `50%`, or `≤50%` for an upper bound.
    pub fn shown(&self) -> String {
        format!("{}{}", if self.upper_bound { "≤" } else { "" }, crate::text::percent(self.percent))
    }

    /// The model with this launch's dynamic shared memory and carve-out.
    pub fn shape<'a>(&self, model: Model<'a>) -> Model<'a> {
        let per_thread = self.dynamic_shared_per_thread.unwrap_or(0);
        let for_threads = per_thread.saturating_mul(self.block_size.into());
        Model {
            dynamic_shared: self.dynamic_shared.unwrap_or(0).saturating_sub(for_threads),
            dynamic_shared_per_thread: per_thread,
            carveout: self.carveout,
            in_clusters: self.cluster_size.is_some(),
            is_oversized: self.oversized,
            ..model
        }
    }
}
