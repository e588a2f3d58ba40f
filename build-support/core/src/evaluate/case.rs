//! Judges one kernel.

use super::Options;
use super::budget::Effective;
use super::shape::{Shape, Shapes};
use crate::config::Config;
use crate::kernel::{Launch, Measurement};
use crate::rules::BuiltIn;
use crate::text;
use crate::verdict::{BudgetSource, Finding, Verdict};

/// What is the same for every kernel of a package.
pub struct Bench<'a> {
    pub config: &'a Config,
    pub config_file: String,
    pub options: Options,
}

/// One kernel with all that its rules look at.
pub struct Case<'a> {
    pub bench: &'a Bench<'a>,
    pub kernel: &'a Measurement,
    pub budget: &'a Effective<'a>,
    /// What its budgets hold at, the one to report first. Empty where the input lacks the architecture, the
    /// registers or the shared memory.
    pub shapes: Vec<Shape<'a>>,
    /// One for each launch; `None` where its block is not known.
    pub launched: Vec<Option<Shape<'a>>>,
    pub findings: Vec<Finding>,
}

impl Bench<'_> {
    pub fn judge(&self, kernel: Measurement, budget: &Effective<'_>) -> Verdict {
        let mut case = Case::new(self, &kernel, budget);
        case.check_refused_launches();
        case.check_launches();
        case.check_built_in_rules();
        case.check_limits();
        case.check_undecided_entries();

        let judged = case.shapes.first();
        let suggested = |shape: &Shape<'_>| {
            let required = kernel.figures.required_threads().filter(|size| shape.model.at(*size).blocks > 0);
            required.unwrap_or_else(|| shape.model.suggested_block_size())
        };
        let reserved = |(shape, stack): (&Shape<'_>, u64)| shape.model.limits.stack_reservation(stack, 1);
        let enforced = budget.limits.iter().filter(|held| held.level != Some(None)).map(|held| held.threshold);
        Verdict {
            occupancy: judged.map(Shape::occupancy),
            at_launches: case.launched.iter().map(|shape| shape.as_ref().map(Shape::occupancy)).collect(),
            max_block_size: judged.map(|shape| shape.model.max_block_size()),
            suggested_block_size: judged.map(suggested),
            stack_reserved_per_sm: judged.zip(kernel.figures.stack).map(reserved),
            limits: enforced
                .filter_map(|threshold| Some((threshold.limit, threshold.deny.or(threshold.warn)?)))
                .collect(),
            findings: case.findings,
            kernel,
        }
    }

    pub fn source(&self, line: u32, reason: Option<&str>) -> Option<BudgetSource> {
        Some(BudgetSource { file: self.config_file.clone(), line, reason: reason.map(str::to_owned) })
    }
}

impl<'a> Case<'a> {
    pub fn new(bench: &'a Bench<'a>, kernel: &'a Measurement, budget: &'a Effective<'a>) -> Self {
        let limits = kernel.id.arch.and_then(|arch| bench.config.hardware.limits(arch).ok());
        let bare = limits.and_then(|limits| kernel.figures.model(limits));
        let chooser = bare.map(|bare| Shapes { kernel, bare, budget, options: bench.options });
        let shapes = chooser.as_ref().map(Shapes::to_judge).unwrap_or_default();
        let launched = kernel.launches.iter().map(|launch| chooser.as_ref()?.as_launched(launch)).collect();
        Self { bench, kernel, budget, shapes, launched, findings: Vec::new() }
    }

    /// Fires a built-in rule at the level that the config gives it.
    pub fn fire(&mut self, rule: BuiltIn, message: String, help: String) {
        self.fire_at(None, rule, message, help);
    }

    pub fn fire_at(&mut self, launch: Option<&Launch>, rule: BuiltIn, message: String, help: String) {
        if let Some(level) = self.bench.config.level(rule) {
            self.report(Finding { launch: launch.and_then(Launch::place), ..Finding::new(rule, level, message, help) });
        }
    }

    /// Its message continues a sentence that starts with the kernel's name.
    pub fn report(&mut self, finding: Finding) {
        let message = format!("`{}` {}", text::shorten(&self.kernel.name, 100), finding.message);
        self.findings.push(Finding { message, ..finding });
    }
}
