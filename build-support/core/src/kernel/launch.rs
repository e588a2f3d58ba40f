//! A launch that a program makes.

use serde::{Deserialize, Serialize};

use super::Location;
use crate::model::{Arch, Extent};

/// A figure is `None` where the program computes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Launch {
    /// How it is known.
    pub from: LaunchFrom,
    /// The file of the launch.
    pub file: Option<String>,
    /// Its line.
    pub line: Option<u32>,
    /// Threads along x, y and z.
    pub block: Option<Extent>,
    /// Bytes of dynamic shared memory per block.
    pub dynamic_shared: Option<u64>,
    /// Blocks along x, y and z.
    pub grid: Option<Extent>,
    /// Each side of a block of which the program computes only some.
    pub block_sides: Option<Sides>,
    /// The same for the grid.
    pub grid_sides: Option<Sides>,
    /// The cluster that the launch asks for.
    pub cluster: Option<Extent>,
    /// Whether it is known to be cooperative.
    pub cooperative: bool,
    /// The carve-out that it asks for, in percent.
    pub carveout: Option<u32>,
    /// Whether the host code asks what the GPU can run, and has a smaller launch to fall back on.
    pub guarded: bool,
    /// The GPU that it was recorded on.
    pub gpu: Option<String>,
    /// That GPU's architecture.
    pub arch: Option<Arch>,
    /// That GPU's SMs, in a report from `record`.
    pub sms: Option<u32>,
    /// Whether it was recorded with one warp in each block, and too few blocks to fill the GPU.
    pub small_grid: bool,
    /// CUDA's error, if `record` saw it fail.
    pub error: Option<String>,
}

pub type Sides = [Option<u32>; 3];

impl Launch {
    /// In the host code, or in the file of recorded launches. One that `record` has only just seen has none.
    pub fn place(&self) -> Option<Location> {
        Some(Location { file: self.file.clone()?, line: self.line? })
    }

    /// Its block, with each computed side as small as it can be.
    pub fn least_block(&self) -> Option<Extent> {
        self.block.or(self.block_sides.map(|sides| Extent(sides.map(|side| side.unwrap_or(1)))))
    }

    /// Its grid, with each computed side one cluster long.
    pub fn least_grid(&self, cluster: Option<Extent>) -> Option<Extent> {
        let least = cluster.unwrap_or(Extent::along_x(1)).0;
        self.grid.or(self.grid_sides.map(|sides| Extent([0, 1, 2].map(|axis| sides[axis].unwrap_or(least[axis])))))
    }
}

/// How a launch is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum LaunchFrom {
    /// It stands in the host code.
    #[default]
    Site,
    /// The kernel's address goes out of sight, so it may be launched at any shape.
    Pointer,
    /// `cargo nvocc record` saw it.
    Recorded,
}
