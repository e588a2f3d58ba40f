//! One launch of a kernel.

use serde::{Deserialize, Serialize};

use crate::kernel::{self, LaunchFrom, Location, Sides};
use crate::model::{Arch, Extent};
use crate::survey::Survey;
use crate::verdict::Occupancy;

/// A launch that the program makes. A figure that the program computes is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub block: Option<[u32; 3]>,
    /// Bytes of dynamic shared memory per block.
    pub dynamic_shared: Option<u64>,
    /// Blocks along x, y and z.
    pub grid: Option<[u32; 3]>,
    /// Each side of a block of which the program computes only some.
    pub block_sides: Option<Sides>,
    /// The same for the grid.
    pub grid_sides: Option<Sides>,
    /// The cluster that the launch asks for.
    pub cluster: Option<[u32; 3]>,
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
    /// Occupancy at this launch, if its block is known.
    pub occupancy: Option<Occupancy>,
}

/// A launch of a kernel that another file defines, which may be in another shard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct ForeignLaunch {
    /// The cargo package.
    pub package: Option<String>,
    /// The kernel's symbol.
    pub symbol: String,
    /// The launch, not yet judged.
    pub launch: Launch,
}

impl ForeignLaunch {
    pub fn all_of(survey: &Survey) -> impl Iterator<Item = Self> {
        survey.foreign_launches.iter().map(|(symbol, launch)| Self {
            package: survey.package.clone(),
            symbol: symbol.clone(),
            launch: Launch::of(launch, &None),
        })
    }
}

impl Launch {
    pub(super) fn of(launch: &kernel::Launch, occupancy: &Option<Occupancy>) -> Self {
        let (file, line) = launch.place.clone().map(|at| (at.file, at.line)).unzip();
        let [block, grid, cluster] = [launch.block, launch.grid, launch.cluster].map(|sides| Some(sides?.0));
        let kernel::Launch { from, dynamic_shared, cooperative, carveout, gpu, arch, sms, small_grid, error, .. } =
            launch.clone();
        let occupancy = occupancy.clone();
        Self {
            from,
            file,
            line,
            block,
            dynamic_shared,
            grid,
            block_sides: launch.block_sides,
            grid_sides: launch.grid_sides,
            guarded: launch.guarded,
            cluster,
            cooperative,
            carveout,
            gpu,
            arch,
            sms,
            small_grid,
            error,
            occupancy,
        }
    }

    pub(super) fn measured(&self) -> kernel::Launch {
        let place = self.file.clone().zip(self.line).map(|(file, line)| Location { file, line });
        let [block, grid, cluster] = [self.block, self.grid, self.cluster].map(|sides| sides.map(Extent));
        let Self { from, dynamic_shared, cooperative, carveout, gpu, arch, sms, small_grid, error, .. } = self.clone();
        kernel::Launch {
            from,
            place,
            block,
            dynamic_shared,
            grid,
            block_sides: self.block_sides,
            grid_sides: self.grid_sides,
            guarded: self.guarded,
            cluster,
            cooperative,
            carveout,
            gpu,
            arch,
            sms,
            small_grid,
            error,
        }
    }
}
