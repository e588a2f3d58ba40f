//! What was concluded about a package and each of its kernels.

mod change;
mod code;
mod occupancy;
mod parameters;

pub use change::{Change, ChangeKind, Figure, Moved, Row};
pub use code::{CodeRules, Demand};
pub use occupancy::{BlockSizeFrom, Occupancy};
pub use parameters::ParameterChange;

use serde::{Deserialize, Serialize};

use crate::account::{Coverage, Whereabouts};
use crate::kernel::{Identity, LaunchFrom, Location, Measurement, Reach};
use crate::model::{Extent, Hardware, Model};
use crate::rules::{Level, Limit, Rule};
use crate::survey::{Failure, Input, Module, Refusal};

#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    pub package: Option<String>,
    /// As in its survey.
    pub features: Option<Vec<String>>,
    pub verdicts: Vec<Verdict>,
    /// With their answers.
    pub modules: Vec<Module>,
    /// Those that are not about a measured kernel.
    pub findings: Vec<(About, Finding)>,
    pub changes: Vec<Change>,
    /// What writes the baseline that it was held to.
    pub baseline_command: Option<&'static str>,
    /// How many findings the baseline excused.
    pub excused: u32,
    pub inputs: Vec<Input>,
    pub failures: Vec<Failure>,
    pub refusals: Vec<Refusal>,
    pub gaps: Vec<String>,
    pub notes: Vec<String>,
    pub coverage: Coverage,
    pub whereabouts: Whereabouts,
}

#[derive(Clone, Debug)]
pub enum About {
    Package,
    File(String),
    /// A kernel that only the baseline or a refusal names. A refusal may leave the signature empty.
    Unmeasured(Identity),
    /// A kernel on no one architecture.
    Kernel(Box<Measurement>),
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub kernel: Measurement,
    /// `None` where the input lacks the architecture, the registers or the shared memory.
    pub occupancy: Option<Occupancy>,
    /// One for each launch of the kernel.
    pub launches: Vec<LaunchVerdict>,
    /// The threads that the config gives the launches which the host code does not show.
    pub stated_block: Option<u32>,
    /// Their dynamic shared memory: for the block, and for each of its threads.
    pub stated_shared: (Option<u64>, Option<u64>),
    /// For a kernel that has one.
    pub launcher: Option<Launcher>,
    pub max_block_size: Option<u32>,
    pub suggested_block_size: Option<u32>,
    /// Bytes of device memory that its stack reserves for each SM.
    pub stack_reserved_per_sm: Option<u64>,
    /// The limits that hold for it.
    pub limits: Vec<(Limit, f64)>,
    /// The `warn` of each that also has a `deny`.
    pub warn_limits: Vec<(Limit, f64)>,
    pub code_rules: CodeRules,
    /// What a baseline will hold of its machine code. The command fills it in.
    pub code: Option<serde_json::Value>,
    pub findings: Vec<Finding>,
}

/// What the config makes of a kernel's typed launcher. Its dynamic shared memory is the verdict's `stated_shared`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launcher {
    /// The stated block, or the launch bounds where those are below a block that is stated for all kernels.
    pub block: Option<Extent>,
    pub carveout: Option<u32>,
    /// Of `no-launcher`, should it turn out that none can be made.
    pub level: Option<Level>,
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
    /// The line of the instructions that it is about.
    pub code: Option<Location>,
    /// It holds only at a launch that may not run, or of a module that may load after all.
    pub uncertain: bool,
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
        Self {
            rule: rule.into(),
            level,
            message,
            help: help.into(),
            budget: None,
            launch: None,
            code: None,
            uncertain: false,
        }
    }
}

/// Whether a launch runs on an architecture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Runs {
    /// It runs, for some input.
    #[default]
    Yes,
    /// The program may keep it from this architecture.
    Maybe,
    /// The program keeps it from this architecture.
    No,
}

/// What was concluded about one launch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchVerdict {
    pub runs: Runs,
    /// Budgets and the baseline hold at it.
    pub is_held: bool,
    /// `None` where its block is not known.
    pub occupancy: Option<Occupancy>,
}

impl Verdict {
    pub fn unjudged(kernel: Measurement) -> Self {
        Self { launches: vec![LaunchVerdict::default(); kernel.launches.len()], kernel, ..Self::default() }
    }

    /// Whether it may be launched at a block size that the host code does not show and the config does not state.
    /// A flag states nothing, and a recording shows only some sizes.
    pub fn has_unknown_launch(&self) -> bool {
        let kernel = &self.kernel;
        if self.occupancy.is_none() || self.stated_block.is_some() || kernel.figures.required_threads().is_some() {
            return false;
        }
        let has_sites = kernel.launches.iter().any(|own| own.from == LaunchFrom::Site && own.reach != Reach::Unclear);
        !has_sites || kernel.computed_launches().any(|launch| launch.block.is_none())
    }

    /// The kernel's model at the launch that it was judged for.
    pub fn model<'a>(&self, hardware: &'a Hardware) -> Option<Model<'a>> {
        let limits = hardware.limits(self.kernel.id.arch?).ok()?;
        Some(self.occupancy.as_ref()?.shape(self.kernel.figures.model(limits)?))
    }
}
