//! The report: what is written as JSON, and what every format renders. Its JSON form is stable.

mod finding;
mod kernel;
mod labels;
mod launch;
mod run;

pub use finding::Finding;
pub use kernel::Kernel;
pub use launch::{ForeignLaunch, Launch};
pub use run::{Run, RunKernel, RunShape, Simulation};

pub use super::survey::{Input, InputState};
pub use super::verdict::{BlockSizeFrom, Change, ChangeKind, Occupancy};

use serde::{Deserialize, Serialize};

use crate::lists::extend_unique;
use crate::model::Arch;
use crate::rules::{Level, Rule};
use crate::survey::{Failure, Module, Refusal, Survey};
use crate::survey::{Gap, Omission, Reason};
use crate::verdict::Evaluation;

pub const SCHEMA_VERSION: u32 = 1;

/// Every kernel that was measured, and what the rules found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON form.
    pub schema_version: u32,
    /// One entry per package, unit, variant, symbol and architecture.
    pub kernels: Vec<Kernel>,
    /// Broken budgets and other findings, one per kernel and architecture.
    pub findings: Vec<Finding>,
    /// Every source and binary that the run could have covered, and what became of it.
    #[doc(hidden)]
    pub inputs: Vec<Input>,
    /// What the driver is given, and what each architecture loads of it.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<Module>,
    /// What could not be measured. A report with failures is never a pass.
    #[doc(hidden)]
    pub failures: Vec<Failure>,
    /// What differs from the baseline, or from the older report of a diff.
    #[doc(hidden)]
    pub changes: Vec<Change>,
    /// In a diff: how many kernels have the same machine code, on each architecture.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub identical: Vec<Identical>,
    /// How many findings the baseline excused.
    #[doc(hidden)]
    pub excused: u32,
    /// Remarks on the run as a whole.
    #[doc(hidden)]
    pub notes: Vec<String>,
    /// What the project has that the run did not take into account. Each is also a finding.
    #[doc(hidden)]
    pub gaps: Vec<String>,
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
    /// Whether some figures are a first look of `watch`, which a compile of the whole file will confirm.
    #[doc(hidden)]
    pub provisional: bool,
    /// What ran on the GPU, in a report from `record` or `simulate`.
    #[doc(hidden)]
    pub run: Option<Run>,
    /// What the GPUs of `simulate` refused, apart from the launches of `kernels`. Each is also a finding.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<Refusal>,
}

/// The folder that a package's paths are relative to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct PackageRoot {
    /// The package; null for inputs outside any.
    pub name: Option<String>,
    /// The folder, relative to the repository's root.
    pub dir: String,
    /// The cargo features that were on, of those that can bear on its kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Vec<String>>,
}

/// The kernels of one architecture in a diff, by their machine code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Identical {
    /// The architecture.
    pub arch: Option<Arch>,
    /// With the same digest and static shared memory.
    pub identical: u32,
    /// With another.
    pub changed: u32,
    /// Only in the newer input.
    pub added: u32,
    /// Only in the older.
    pub removed: u32,
    /// Without a digest on one side.
    pub unknown: u32,
}

/// One part of a sharded check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Shard {
    /// K of `--shard K/N`.
    pub index: u32,
    /// N of `--shard K/N`.
    pub count: u32,
    /// Equal in the shards of one check.
    pub plan: String,
    /// Whether the shards together cover everything that the config names.
    pub complete: bool,
    /// Launches that the merge gives to their kernels.
    pub foreign_launches: Vec<ForeignLaunch>,
}

impl Report {
    /// Whether everything was measured and no finding is an error.
    pub fn passed(&self) -> bool {
        self.failures.is_empty() && self.count(Level::Error) == 0
    }
}

#[doc(hidden)]
impl Report {
    pub fn new() -> Self {
        Self { schema_version: SCHEMA_VERSION, ..Self::default() }
    }

    pub fn of(evaluation: &Evaluation) -> Self {
        let package = evaluation.package.as_deref();
        let mut report = Self {
            inputs: evaluation.inputs.clone(),
            modules: evaluation.modules.clone(),
            failures: evaluation.failures.clone(),
            refusals: evaluation.refusals.clone(),
            changes: evaluation.changes.clone(),
            excused: evaluation.excused,
            notes: evaluation.notes.clone(),
            gaps: evaluation.gaps.clone(),
            ..Self::new()
        };
        let has_gains =
            evaluation.changes.iter().any(|own| matches!(own.kind, ChangeKind::Better | ChangeKind::Removed));
        if let Some(command) = evaluation.baseline_command.filter(|_| has_gains) {
            report
                .notes
                .push(format!("some kernels are better than their baseline, or gone; lock that in with `{command}`"));
        }
        for verdict in &evaluation.verdicts {
            report.kernels.push(Kernel::of(verdict));
            report.findings.extend(verdict.findings.iter().map(|finding| Finding::of_kernel(&verdict.kernel, finding)));
        }
        for (about, finding) in &evaluation.findings {
            report.findings.push(Finding::of_package(package, about, finding));
        }
        report
    }

    /// What was measured in one package, to be judged anew. Gaps name no package, so they are left to the caller.
    pub fn survey(&self, package: &Option<String>) -> Survey {
        let root = self.packages.iter().find(|root| root.name == *package);
        // Nothing says how much of the host code that run read.
        let mut survey = Survey {
            features: root.and_then(|root| root.features.clone()),
            skips_host_code: true,
            may_hide_addresses: true,
            may_adapt: true,
            ..Survey::of(package.as_deref())
        };
        survey.kernels.extend(self.kernels.iter().filter(|kernel| kernel.package == *package).map(Kernel::measurement));
        survey.modules.extend(self.modules.iter().filter(|module| module.package == *package).cloned());
        for input in self.inputs.iter().filter(|input| input.package == *package) {
            survey.leave_out(&input.path, Reason::Saved(input.state, input.reason.clone().unwrap_or_default()));
        }
        survey.failures.extend(self.failures.iter().filter(|failure| failure.package == *package).cloned());
        survey.refusals.extend(self.refusals.iter().filter(|refusal| refusal.package == *package).cloned());
        for foreign in self.shard.iter().flat_map(|shard| &shard.foreign_launches) {
            if foreign.package == *package {
                survey.foreign_launches.push(foreign.unjudged());
            }
        }
        survey
    }

    /// The gaps that no input stands for.
    pub fn gaps_in_settings(&self) -> Vec<Omission> {
        let of_inputs: Vec<String> = self.inputs.iter().filter_map(Input::complaint).collect();
        self.gaps.iter().filter(|gap| !of_inputs.contains(gap)).map(|gap| Gap::Saved(gap.clone()).into()).collect()
    }

    /// The texts that can quote a compiler.
    pub fn messages_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let failures = self.failures.iter_mut().map(|failure| &mut failure.message);
        let findings = self.findings.iter_mut().flat_map(|own| [&mut own.message].into_iter().chain(&mut own.help));
        let reasons = self.inputs.iter_mut().flat_map(|input| &mut input.reason);
        failures.chain(findings).chain(reasons).chain(&mut self.notes).chain(&mut self.gaps)
    }

    /// Whether anything was left out, assumed or only suspected.
    pub fn is_incomplete(&self) -> bool {
        let doubts = |finding: &Finding| match Rule::named(&finding.rule) {
            Some(Rule::BuiltIn(rule)) => rule.leaves_doubt() || finding.uncertain,
            _ => finding.uncertain,
        };
        let may_have_stopped_early = |own: &Simulation| own.exit_code != Some(0) && !own.unreached.is_empty();
        !self.gaps.is_empty()
            || self.run.iter().flat_map(|run| &run.simulations).any(may_have_stopped_early)
            || self.findings.iter().any(doubts)
    }

    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    pub fn absorb(&mut self, other: Report) {
        self.kernels.extend(other.kernels);
        self.findings.extend(other.findings);
        self.inputs.extend(other.inputs);
        extend_unique(&mut self.modules, other.modules);
        self.failures.extend(other.failures);
        self.refusals.extend(other.refusals);
        self.changes.extend(other.changes);
        extend_unique(&mut self.identical, other.identical);
        self.excused += other.excused;
        extend_unique(&mut self.notes, other.notes);
        extend_unique(&mut self.gaps, other.gaps);
        extend_unique(&mut self.packages, other.packages);
    }
}
