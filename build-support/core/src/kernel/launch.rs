//! A launch that a program makes.

use serde::{Deserialize, Serialize};

use super::Location;
use crate::model::{Arch, Extent};

/// A figure is `None` where the program computes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Launch {
    pub from: LaunchFrom,
    /// In the host code, or in the file of recorded launches. One that `record` has only just seen has none.
    pub place: Option<Location>,
    pub block: Option<Extent>,
    pub dynamic_shared: Option<u64>,
    pub grid: Option<Extent>,
    /// Each side, where the program computes only some.
    pub block_sides: Option<Sides>,
    pub grid_sides: Option<Sides>,
    pub cluster: Option<Extent>,
    pub cooperative: bool,
    /// In percent, where the program asked for one.
    pub carveout: Option<u32>,
    /// The program asks what the GPU can run, and has a smaller launch to fall back on.
    pub guarded: bool,
    /// The GPU that it was recorded on.
    pub gpu: Option<String>,
    pub arch: Option<Arch>,
    pub sms: Option<u32>,
    /// No recorded grid had enough blocks to fill that GPU.
    pub small_grid: bool,
    /// What CUDA answered, if it refused the launch.
    pub error: Option<String>,
}

pub type Sides = [Option<u32>; 3];

impl Launch {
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
