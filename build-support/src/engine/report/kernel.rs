//! A kernel's figures and occupancy.

use crate::engine::model::{Arch, Fit, Limiter};
use crate::engine::stored::stored;

wire! {
    /// One kernel on one architecture. A figure that the input does not give is absent, never 0.
    #[non_exhaustive]
    pub struct Kernel {
        /// The readable name, such as `blur<5>`.
        pub name: String,
        /// The name to ask the driver for.
        pub symbol: String,
        /// The cargo package.
        pub package: Option<String>,
        /// The file that was compiled or read, relative to the package.
        pub unit: String,
        /// The file that holds the definition.
        pub file: Option<String>,
        /// The line of the definition.
        pub line: Option<u32>,
        /// The architecture, unless a log names none.
        pub arch: Option<Arch>,
        /// Registers per thread.
        pub registers: Option<u32>,
        /// Bytes that the kernel itself spills. Negative with some shared-memory spilling.
        pub spill_stores: Option<i64>,
        /// Bytes that the kernel itself reloads.
        pub spill_loads: Option<i64>,
        /// Bytes that the functions it calls spill, summed.
        pub callee_spill_stores: Option<i64>,
        /// Bytes that the functions it calls reload, summed.
        pub callee_spill_loads: Option<i64>,
        /// Bytes of stack per thread, with callees where the compiler says so.
        pub stack: Option<u64>,
        /// Bytes of local memory per thread, apart from the stack.
        pub local: Option<u64>,
        /// Bytes of shared memory that the kernel declares, without the reserved KiB.
        pub static_shared: Option<u64>,
        /// Bytes of the kernel's own constant banks, parameters included.
        pub constant: Option<u64>,
        /// Bytes of `__constant__` variables in its module.
        pub module_constant: Option<u64>,
        /// Named barriers.
        pub barriers: Option<u32>,
        /// Its launch bounds, if it has any and the input gives them.
        pub launch_bounds: Option<LaunchBounds>,
        /// Whether it refers to `extern __shared__` memory.
        pub uses_dynamic_shared: Option<bool>,
        /// Whether recursion or an indirect call makes `stack` a lower bound.
        pub unbounded_stack: bool,
        /// The largest block that launches.
        pub max_block_size: Option<u32>,
        /// The answer of `cudaOccupancyMaxPotentialBlockSize`.
        pub suggested_block_size: Option<u32>,
        /// Occupancy at the launch shape that it was judged for.
        pub occupancy: Option<Occupancy>,
        /// The version of the compiler that gave the figures.
        pub toolkit: Option<String>,
        /// The limits that hold for it, by rule.
        #[doc(hidden)]
        pub budget: std::collections::BTreeMap<String, f64>,
        /// Why the figures may not be those of the code that ships.
        #[doc(hidden)]
        pub unreliable: Option<String>,
        /// Why ptxas or nvlink refused the kernel.
        #[doc(hidden)]
        pub refused: Option<String>,
        /// What ptxas remarked on it.
        #[doc(hidden)]
        pub compiler_notes: Vec<String>,
    }

    /// What `__launch_bounds__` and its relatives promise.
    #[non_exhaustive]
    #[derive(Copy)]
    pub struct LaunchBounds {
        /// The most threads per block.
        pub max_threads: Option<u32>,
        /// The only block size that launches.
        pub required_threads: Option<u32>,
        /// The blocks per SM that the compiler aims for.
        pub min_blocks: Option<u32>,
        /// The kernel's own register cap.
        pub max_registers: Option<u32>,
    }

    /// What one multiprocessor holds of a kernel at one launch shape.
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
        /// Resident blocks.
        pub blocks_per_sm: u32,
        /// Resident warps.
        pub warps_per_sm: u32,
        /// Resident warps, as a percentage of the most that the SM holds.
        pub percent: f64,
        /// Every resource that allows no further block.
        pub limiters: Vec<Limiter>,
    }
}

/// Where the block size for occupancy came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "unstable-schema", derive(schemars::JsonSchema), schemars(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum BlockSizeFrom {
    /// `--block-size`, capped by launch bounds.
    Flag,
    /// A budget entry.
    Config,
    /// The kernel's launch bounds.
    LaunchBounds,
    /// Nothing gave one, so the best possible size was assumed.
    #[default]
    Best,
}

stored!(
    enum BlockSizeFrom {
        Flag = "flag",
        Config = "config",
        LaunchBounds = "launch-bounds",
        Best = "best",
    }
);

#[doc(hidden)]
impl Kernel {
    /// Own and callees' spill stores. A negative count never hides a positive one.
    pub fn total_spill_stores(&self) -> Option<u64> {
        total_spill(self.spill_stores, self.callee_spill_stores)
    }

    pub fn total_spill_loads(&self) -> Option<u64> {
        total_spill(self.spill_loads, self.callee_spill_loads)
    }

    /// The most threads that its launch bounds allow.
    pub fn bound_threads(&self) -> Option<u32> {
        self.launch_bounds.and_then(|bounds| bounds.required_threads.or(bounds.max_threads))
    }

    /// What tells it from every other kernel in a report.
    pub fn key(&self) -> (Option<&str>, &str, &str, Option<Arch>) {
        (self.package.as_deref(), &self.unit, &self.symbol, self.arch)
    }
}

fn total_spill(own: Option<i64>, callees: Option<i64>) -> Option<u64> {
    Some(own?.max(0) as u64 + callees?.max(0) as u64)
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
}
