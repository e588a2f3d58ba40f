//! What was concluded about a package and each of its kernels.

mod change;
mod occupancy;

pub use change::{Change, ChangeKind, Figure, Moved, Row};
pub use occupancy::{BlockSizeFrom, Occupancy};

use serde::{Deserialize, Serialize};

use crate::account::{Coverage, Whereabouts};
use crate::kernel::{Identity, LaunchFrom, Location, Measurement};
use crate::model::{Hardware, Model};
use crate::rules::{Level, Limit, Rule};
use crate::survey::Failure;
use crate::survey::Input;

#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    pub package: Option<String>,
    pub verdicts: Vec<Verdict>,
    /// Those that are not about a measured kernel.
    pub findings: Vec<(About, Finding)>,
    pub changes: Vec<Change>,
    /// How many findings the baseline excused.
    pub excused: u32,
    pub inputs: Vec<Input>,
    pub failures: Vec<Failure>,
    pub gaps: Vec<String>,
    pub notes: Vec<String>,
    pub coverage: Coverage,
    pub whereabouts: Whereabouts,
}

#[derive(Clone, Debug)]
pub enum About {
    Package,
    File(String),
    /// A kernel that only the baseline knows.
    Gone(Identity),
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub kernel: Measurement,
    /// `None` where the input lacks the architecture, the registers or the shared memory.
    pub occupancy: Option<Occupancy>,
    /// One for each launch of the kernel; `None` where its block is not known.
    pub at_launches: Vec<Option<Occupancy>>,
    pub max_block_size: Option<u32>,
    pub suggested_block_size: Option<u32>,
    /// Bytes of device memory that its stack reserves for each SM.
    pub stack_reserved_per_sm: Option<u64>,
    /// The limits that hold for it.
    pub limits: Vec<(Limit, f64)>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub level: Level,
    pub message: String,
    pub help: Option<String>,
    pub budget: Option<BudgetSource>,
    /// The launch that it holds at.
    pub launch: Option<Location>,
}

/// A line of the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct BudgetSource {
    /// The config file, relative to the package.
    pub file: String,
    /// The line of the key.
    pub line: u32,
    /// The entry's `reason`.
    pub reason: Option<String>,
}

impl Finding {
    pub fn new(rule: impl Into<Rule>, level: Level, message: String, help: impl Into<Option<String>>) -> Self {
        Self { rule: rule.into(), level, message, help: help.into(), budget: None, launch: None }
    }
}

/// A recording answers for the launches that the host code computes.
pub fn is_recorded(kernel: &Measurement) -> bool {
    kernel.launches.iter().any(|launch| launch.from == LaunchFrom::Recorded)
}

impl Verdict {
    pub fn unjudged(kernel: Measurement) -> Self {
        Self { at_launches: vec![None; kernel.launches.len()], kernel, ..Self::default() }
    }

    /// Whether nothing is left to assume about its launches.
    pub fn knows_launches(&self) -> bool {
        let launches = &self.kernel.launches;
        let are_constant = launches.iter().all(|launch| launch.block.is_some() && launch.dynamic_shared.is_some());
        !launches.is_empty() && are_constant || is_recorded(&self.kernel)
    }

    /// Whether it may be launched at a block size that nothing has stated.
    pub fn has_unknown_launch(&self) -> bool {
        let Some(from) = self.occupancy.as_ref().map(|at| at.block_size_from) else { return false };
        // Bounds stand for the launch only until the host code is seen to compute it.
        let is_only_a_limit = from == BlockSizeFrom::LaunchBounds && self.kernel.figures.required_threads().is_none();
        let is_computed = self.at_launches.contains(&None) && !is_recorded(&self.kernel);
        from == BlockSizeFrom::Best || (from.is_launch() || is_only_a_limit) && is_computed
    }

    /// The kernel's model at the launch that it was judged for.
    pub fn model<'a>(&self, hardware: &'a Hardware) -> Option<Model<'a>> {
        let limits = hardware.limits(self.kernel.id.arch?).ok()?;
        Some(self.occupancy.as_ref()?.shape(self.kernel.figures.model(limits)?))
    }
}
