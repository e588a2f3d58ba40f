//! Judges one kernel.

use std::collections::HashSet;

use super::budget::Effective;
use super::shape::{Shape, Shapes};
use super::start::{Start, Starter};
use super::{Options, wording};
use crate::config::Config;
use crate::kernel::{Launch, LaunchFrom, Measurement};
use crate::model::{Extent, Model};
use crate::rules::BuiltIn;
use crate::text;
use crate::verdict::{BudgetSource, Finding, LaunchVerdict, Launcher, Occupancy, Verdict};

/// What is the same for every kernel of a package.
pub struct Judge<'a> {
    pub config: &'a Config,
    pub config_file: String,
    pub options: Options,
    /// All host code of the package was read.
    pub sees_all_settings: bool,
    /// The unit and signature of each kernel that is a stub on some architectures only.
    pub partial_stubs: HashSet<(String, String)>,
}

/// One kernel with all that its rules look at.
pub struct Case<'a> {
    pub judge: &'a Judge<'a>,
    pub kernel: &'a Measurement,
    pub budget: &'a Effective<'a>,
    /// With no dynamic shared memory. `None` where the input lacks the architecture, the registers or the shared memory.
    pub bare: Option<Model<'a>>,
    /// What its budgets hold at, the one to report first. Empty without `bare`.
    pub shapes: Vec<Shape<'a>>,
    /// One for each launch.
    pub starts: Vec<Start>,
    /// The same; `None` where its block is not known.
    pub launched: Vec<Option<Shape<'a>>>,
    pub findings: Vec<Finding>,
}

impl Judge<'_> {
    pub fn verdict(&self, kernel: Measurement, budget: &Effective<'_>) -> Verdict {
        let mut case = Case::new(self, &kernel, budget);
        case.check_refused_launches();
        case.check_launches();
        case.check_built_in_rules();
        case.check_body();
        case.check_limits();
        case.check_undecided_entries();

        let judged = case.shapes.first();
        let suggested = |shape: &Shape<'_>| {
            let required = kernel.figures.required_threads().filter(|size| shape.model.at(*size).blocks > 0);
            required.unwrap_or_else(|| shape.model.suggested_block_size())
        };
        let reserved = |(shape, stack): (&Shape<'_>, u64)| shape.model.limits.stack_reservation(stack, 1);
        let enforced = budget.limits.iter().filter(|held| held.level != Some(None)).map(|held| held.threshold);
        let of_launch = |(start, shape): (&Start, &Option<Shape<'_>>)| LaunchVerdict {
            runs: start.runs,
            is_held: start.is_held,
            occupancy: shape.as_ref().map(Shape::occupancy),
        };
        Verdict {
            occupancy: case.occupancy(),
            launches: case.starts.iter().zip(&case.launched).map(of_launch).collect(),
            stated_block: case.stated_block().map(Extent::threads),
            stated_shared: budget.shared(),
            launcher: kernel.has_launcher.then(|| case.launcher()),
            max_block_size: judged.map(|shape| shape.model.max_block_size()),
            suggested_block_size: judged.map(suggested),
            stack_reserved_per_sm: judged.zip(kernel.figures.stack).map(reserved),
            warn_limits: (enforced.clone().filter(|threshold| threshold.deny.is_some()))
                .filter_map(|threshold| Some((threshold.limit, threshold.warn?)))
                .collect(),
            limits: enforced
                .filter_map(|threshold| Some((threshold.limit, threshold.deny.or(threshold.warn)?)))
                .collect(),
            code_rules: case.code_rules(),
            code: None,
            findings: case.findings,
            kernel,
        }
    }

    pub fn source(&self, line: u32, reason: Option<&str>) -> Option<BudgetSource> {
        Some(BudgetSource { file: self.config_file.clone(), line, reason: reason.map(str::to_owned) })
    }
}

impl<'a> Case<'a> {
    pub fn new(judge: &'a Judge<'a>, kernel: &'a Measurement, budget: &'a Effective<'a>) -> Self {
        let limits = kernel.id.arch.and_then(|arch| judge.config.hardware.limits(arch).ok());
        let bare = limits.and_then(|limits| kernel.figures.model(limits));
        let starter =
            Starter { kernel, bare, hardware: &judge.config.hardware, sees_all_settings: judge.sees_all_settings };
        let starts: Vec<Start> = kernel.launches.iter().map(|launch| starter.start(launch)).collect();
        let chooser = bare.map(|bare| Shapes { kernel, starts: &starts, bare, budget, options: judge.options });
        let shapes = chooser.as_ref().map(Shapes::to_judge).unwrap_or_default();
        let launched = (0..starts.len()).map(|index| chooser.as_ref()?.as_launched(index)).collect();
        Self { judge, kernel, budget, bare, shapes, starts, launched, findings: Vec::new() }
    }

    /// The one to report. It is an upper bound if the launches that are not known can only lower it.
    fn occupancy(&self) -> Option<Occupancy> {
        let shape = self.shapes.first()?;
        let occupancy = shape.occupancy();
        let is_worst_known = shape.from.is_launch() && self.kernel.open_launches().any(|open| open.block.is_none());
        Some(Occupancy { upper_bound: occupancy.upper_bound || is_worst_known, ..occupancy })
    }

    /// What the config gives the launches that the host code does not show. An entry for all kernels does so only for
    /// one that has no known launch.
    pub fn stated_block(&self) -> Option<Extent> {
        let is_known = |launch: &Launch| launch.from == LaunchFrom::Site && launch.block.is_some();
        let general = if self.kernel.launches.iter().any(is_known) { None } else { self.budget.general.block };
        self.budget.own.block.or(general)
    }

    fn launcher(&self) -> Launcher {
        let Effective { own, general, carveout, allowed, .. } = self.budget;
        let within_bounds = |block: Extent| match self.kernel.figures.bound_threads() {
            Some(bound) if bound < block.threads() => Extent::along_x(bound),
            _ => block,
        };
        let is_allowed = allowed.contains(&BuiltIn::NoLauncher.into());
        Launcher {
            block: own.block.or(general.block.map(within_bounds)),
            carveout: *carveout,
            level: self.judge.config.level(BuiltIn::NoLauncher).filter(|_| !is_allowed),
        }
    }

    /// Fires a built-in rule at the level that the config gives it.
    pub fn fire(&mut self, rule: BuiltIn, message: String, help: String) {
        self.fire_at(None, rule, message, help);
    }

    pub fn fire_at(&mut self, launch: Option<&Launch>, rule: BuiltIn, message: String, help: String) {
        if let Some(level) = self.judge.config.level(rule) {
            self.report(Finding { launch: launch.and_then(Launch::place), ..Finding::new(rule, level, message, help) });
        }
    }

    /// Its message continues a sentence that starts with the kernel's name.
    pub fn report(&mut self, finding: Finding) {
        let message = format!("`{}` {}", self.kernel.in_message(), finding.message);
        let is_meant = |launch: &&Launch| finding.launch.is_some() && launch.place() == finding.launch;
        let recorded = self.kernel.launches.iter().find(is_meant).filter(|launch| launch.from == LaunchFrom::Recorded);
        let help =
            finding.help.iter().cloned().chain(recorded.map(|launch| wording::record_again(launch, self.kernel)));
        let help = Some(text::join(help, "; ")).filter(|help| !help.is_empty());
        self.findings.push(Finding { message, help, ..finding });
    }
}
