//! What ran on the GPU under `record` or `simulate`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Arch, CudaVersion};
use crate::verdict::Occupancy;

/// One run of a program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Run {
    /// Its exit code; null if a signal ended it. After `simulate`, the first that is not 0.
    pub exit_code: Option<i32>,
    /// Every kernel that it launched, those of libraries too, with the most GPU time first.
    pub kernels: Vec<RunKernel>,
    /// After `simulate`, one for each GPU. All times are then 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub simulations: Vec<Simulation>,
}

impl Run {
    /// Without its kernels.
    pub fn of(simulations: Vec<Simulation>) -> Self {
        let exit_code = simulations.iter().map(|own| own.exit_code).find(|code| *code != Some(0)).unwrap_or(Some(0));
        Self { exit_code, simulations, ..Self::default() }
    }
}

/// The run of a program on one simulated GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Simulation {
    /// The GPU's name.
    pub gpu: String,
    /// Its architecture.
    pub arch: Arch,
    /// The CUDA version of its driver.
    pub driver: CudaVersion,
    /// The program's exit code; null if a signal ended it.
    pub exit_code: Option<i32>,
    /// The readable names of the kernels that the program holds or loaded, and that no launch reached.
    pub unreached: Vec<String>,
    /// How often it made each call that is not modelled.
    pub unmodelled: BTreeMap<String, u64>,
}

/// One kernel on one model of GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct RunKernel {
    /// The readable name.
    pub name: String,
    /// The name that the driver knows.
    pub symbol: String,
    /// The library that it belongs to. Such a kernel is not judged.
    pub library: Option<String>,
    /// The GPU's name.
    pub gpu: Option<String>,
    /// The GPU's architecture.
    pub arch: Option<Arch>,
    /// Registers per thread, from the code that was loaded.
    pub registers: Option<u32>,
    /// Bytes of shared memory that the kernel declares.
    pub static_shared: Option<u64>,
    /// Bytes of stack per thread.
    pub stack: Option<u64>,
    /// The GPU time of all its launches.
    pub nanoseconds: u64,
    /// Its launches, added up by shape, with the most GPU time first.
    pub shapes: Vec<RunShape>,
}

/// The launches of a kernel that differ only in their grid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct RunShape {
    /// Threads along x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory per block. Where there were more than 16 sizes, the greatest.
    pub dynamic_shared: u64,
    /// The least of those sizes, if they were added up.
    pub least_dynamic_shared: Option<u64>,
    /// Blocks of a cluster along x, y and z.
    pub cluster: Option<[u32; 3]>,
    /// The carve-out that the program asked for, in percent.
    pub carveout: Option<u32>,
    /// Whether they were cooperative.
    pub cooperative: bool,
    /// The grid with the fewest blocks.
    pub smallest_grid: [u32; 3],
    /// The grid with the most blocks.
    pub largest_grid: [u32; 3],
    /// How many there were.
    pub count: u64,
    /// Their GPU time.
    pub nanoseconds: u64,
    /// Occupancy at this shape.
    pub occupancy: Option<Occupancy>,
    /// The smallest and the largest grid, divided by the blocks that the GPU holds at once.
    pub waves: Option<[f64; 2]>,
    /// CUDA's error, if it refused these launches.
    pub error: Option<String>,
}
