//! The report: what every input becomes and every format renders. Its JSON form is stable.

use serde::{Deserialize, Serialize};

use super::model::{Arch, Fit, Limiter};
use super::rules::{Level, Rule};

pub const SCHEMA_VERSION: u32 = 1;

/// Gives a struct the derives that every part of the report has.
macro_rules! wire {
    ($($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "unstable-schema", derive(schemars::JsonSchema))]
        #[serde(default)]
        pub struct $name { $($fields)* }
    )*};
}

wire! {
    /// Every kernel that was measured, and what the rules found.
    #[non_exhaustive]
    pub struct Report {
        /// The version of the JSON form.
        pub schema_version: u32,
        /// One entry per package, unit, symbol and architecture.
        pub kernels: Vec<Kernel>,
        /// Broken budgets and other findings, one per kernel and architecture.
        pub findings: Vec<Finding>,
        /// What could not be measured. A report with failures is never a pass.
        #[doc(hidden)]
        pub failures: Vec<Failure>,
        /// What differs from the baseline, or from the older report of a diff.
        #[doc(hidden)]
        pub changes: Vec<Change>,
        /// How many findings the baseline excused.
        #[doc(hidden)]
        pub excused: u32,
        /// Remarks on the run as a whole.
        #[doc(hidden)]
        pub notes: Vec<String>,
        /// Where each package's paths start.
        #[doc(hidden)]
        pub packages: Vec<PackageRoot>,
        /// The part of the work that this report holds, under `--shard`.
        #[doc(hidden)]
        pub shard: Option<Shard>,
        /// The run's `--block-size`.
        #[doc(hidden)]
        pub block_size: Option<u32>,
        /// The run's `--dynamic-shared`.
        #[doc(hidden)]
        pub dynamic_shared: Option<u64>,
    }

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

    /// One rule firing for one kernel on one architecture, or for a config entry.
    #[non_exhaustive]
    pub struct Finding {
        /// The rule's name, such as `max-registers`.
        pub rule: String,
        /// How much it matters.
        pub level: Level,
        /// The kernel's readable name.
        pub kernel: Option<String>,
        /// The kernel's symbol.
        pub symbol: Option<String>,
        /// The cargo package.
        pub package: Option<String>,
        /// The file that was compiled or read.
        pub unit: Option<String>,
        /// The architecture.
        pub arch: Option<Arch>,
        /// The file that holds the kernel's definition.
        pub file: Option<String>,
        /// The line of the definition.
        pub line: Option<u32>,
        /// What is wrong.
        pub message: String,
        /// What to do next.
        pub help: Option<String>,
        /// The config line that set the limit.
        #[doc(hidden)]
        pub budget: Option<BudgetSource>,
    }

    /// A line of the config.
    pub struct BudgetSource {
        /// The config file, relative to the package.
        pub file: String,
        /// The line of the key.
        pub line: u32,
        /// The entry's `reason`.
        pub reason: Option<String>,
    }

    /// Something that could not be measured.
    pub struct Failure {
        /// The cargo package.
        pub package: Option<String>,
        /// The file.
        pub unit: Option<String>,
        /// The architectures that failed in this way.
        pub archs: Vec<Arch>,
        /// What went wrong, with the compiler's own words.
        pub message: String,
    }

    /// A kernel that differs between two measurements.
    pub struct Change {
        /// The direction of the change.
        pub kind: ChangeKind,
        /// The kernel's readable name.
        pub kernel: String,
        /// Its symbol, unless it was removed.
        pub symbol: Option<String>,
        /// The cargo package.
        pub package: Option<String>,
        /// The file that was compiled or read.
        pub unit: String,
        /// The architecture.
        pub arch: Option<Arch>,
        /// The figures that moved.
        pub figures: Vec<FigureChange>,
    }

    /// One figure before and after.
    pub struct FigureChange {
        /// `occupancy`, `spill_stores`, `spill_loads`, `stack`, `registers` or `static_shared`.
        pub figure: String,
        /// The older value.
        pub old: Option<f64>,
        /// The newer value.
        pub new: Option<f64>,
    }

    /// The folder that a package's paths are relative to.
    pub struct PackageRoot {
        /// The package; null for inputs outside any.
        pub name: Option<String>,
        /// The folder, relative to the repository's root.
        pub dir: String,
    }

    /// One part of a sharded check.
    pub struct Shard {
        /// K of `--shard K/N`.
        pub index: u32,
        /// N of `--shard K/N`.
        pub count: u32,
        /// Equal in the shards of one check.
        pub plan: String,
        /// Whether the shards together cover everything that the config names.
        pub complete: bool,
    }
}

/// Where the block size for occupancy came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "unstable-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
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

/// The direction of a change, worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "unstable-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    /// Lost occupancy, or more spills or stack.
    Worse,
    /// Only in the newer measurement.
    Added,
    /// Only in the older measurement.
    Removed,
    /// Figures moved at no cost in occupancy, or within the tolerances.
    #[default]
    Changed,
    /// Something improved and nothing got worse.
    Better,
}

impl Report {
    /// Whether everything was measured and no finding is an error.
    pub fn passed(&self) -> bool {
        self.failures.is_empty() && self.count(Level::Error) == 0
    }

    #[doc(hidden)]
    pub fn new() -> Self {
        Self { schema_version: SCHEMA_VERSION, ..Self::default() }
    }

    /// An empty report of a run with these flags.
    #[doc(hidden)]
    pub fn at(block_size: Option<u32>, dynamic_shared: Option<u64>) -> Self {
        Self { block_size, dynamic_shared, ..Self::new() }
    }

    #[doc(hidden)]
    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    /// Adds a failure, joined with one that differs only in its architectures.
    #[doc(hidden)]
    pub fn fail(&mut self, failure: Failure) {
        let same = |known: &&mut Failure| {
            (&known.package, &known.unit, &known.message) == (&failure.package, &failure.unit, &failure.message)
        };
        match self.failures.iter_mut().find(same) {
            Some(known) => extend_unique(&mut known.archs, failure.archs),
            None => self.failures.push(failure),
        }
    }

    #[doc(hidden)]
    pub fn absorb(&mut self, other: Report) {
        self.kernels.extend(other.kernels);
        self.findings.extend(other.findings);
        self.failures.extend(other.failures);
        self.changes.extend(other.changes);
        self.excused += other.excused;
        extend_unique(&mut self.notes, other.notes);
        extend_unique(&mut self.packages, other.packages);
    }
}

pub fn extend_unique<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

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
impl Finding {
    pub fn about(kernel: &Kernel, rule: &Rule, level: Level, message: String, help: Option<String>) -> Self {
        Self {
            rule: rule.name.to_owned(),
            level,
            kernel: Some(kernel.name.clone()),
            symbol: Some(kernel.symbol.clone()),
            package: kernel.package.clone(),
            unit: Some(kernel.unit.clone()),
            arch: kernel.arch,
            file: kernel.file.clone(),
            line: kernel.line,
            message,
            help,
            budget: None,
        }
    }

    /// The [`Kernel::key`] of the kernel that it is about.
    pub fn key(&self) -> (Option<&str>, &str, &str, Option<Arch>) {
        (self.package.as_deref(), self.unit.as_deref().unwrap_or(""), self.symbol.as_deref().unwrap_or(""), self.arch)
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
}
