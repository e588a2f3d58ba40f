//! Holds a kernel to the limits of its budget.

use super::budget::Held;
use super::case::Case;
use super::shape::Shape;
use super::wording;
use crate::config::{Budget, Config};
use crate::kernel::Doubt;
use crate::rules::{BuiltIn, Level, Quantity, Rule};
use crate::verdict::{BlockSizeFrom, BudgetSource, Finding, is_recorded};

/// A quantity at the launch where it is worst.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub value: f64,
    /// False where it is only a lower bound.
    exact: bool,
    pub shape: Option<Shape<'a>>,
}

/// Reports round to a tenth, so a minimum that was copied from one must hold.
pub fn meets(quantity: Quantity, value: f64, limit: f64) -> bool {
    let value = if quantity.more_is_better() { value.max((value * 10.0).round() / 10.0) } else { value };
    quantity.loss(limit, value) <= 1e-9
}

/// Gives `unreliable-figures` the level of what the figures cannot show, unless `[rules]` sets a lower one.
pub fn raise_doubt(findings: &mut [Finding], level: Level, budget: Option<BudgetSource>, config: &Config) {
    let rule = Rule::from(BuiltIn::UnreliableFigures);
    let is_configured = config.levels.iter().any(|(own, _)| *own == rule);
    let level = if is_configured { config.level(rule).min(Some(level)) } else { Some(level) };
    if let Some((finding, level)) = findings.iter_mut().find(|finding| finding.rule == rule).zip(level)
        && level > finding.level
    {
        (finding.level, finding.budget) = (level, budget);
    }
}

impl<'a> Case<'a> {
    pub(super) fn check_limits(&mut self) {
        let (config, budget) = (self.bench.config, self.budget);
        let mut met = Vec::new();
        for held in &budget.limits {
            let threshold = held.threshold;
            let level = held.level.unwrap_or_else(|| config.level(threshold.limit));
            let Some(level) = level.filter(|_| !budget.allowed.contains(&threshold.limit.into())) else { continue };
            let gravest = if threshold.deny.is_some() { level } else { level.min(Level::Warning) };
            let reading = self.read(held.quantity);

            let breaks = |limit: &f64| reading.is_some_and(|read| !meets(held.quantity, read.value, *limit));
            let denied = threshold.deny.filter(breaks).map(|limit| (limit, level));
            let broken = denied.or(threshold.warn.filter(breaks).map(|limit| (limit, level.min(Level::Warning))));
            if let Some(((limit, level), reading)) = broken.zip(reading) {
                let (message, help) = wording::broken_limit(self.kernel, held.quantity, limit, &reading);
                let launch = reading.shape.and_then(|shape| shape.launch?.place());
                self.report_once(held, Finding { launch, ..Finding::new(threshold.limit, level, message, help) });
            }
            if broken.is_some_and(|(_, level)| level >= gravest) {
                continue;
            }
            if matches!(self.kernel.figures.doubt, Some(Doubt::DebugBuild | Doubt::BeforeLink)) {
                raise_doubt(&mut self.findings, gravest, self.bench.source(threshold.line, held.reason), config);
            }
            if !reading.is_some_and(|read| read.exact) {
                self.report_unknown(held, gravest);
            } else if broken.is_none() {
                met.push(held.quantity);
            }
        }
        self.check_assumptions(&met);
    }

    fn read(&self, quantity: Quantity) -> Option<Reading<'a>> {
        let figures = &self.kernel.figures;
        let of_kernel = |value: u64, exact| Some(Reading { value: value as f64, exact, shape: None });
        let at_worst = |read: fn(&Shape<'_>) -> f64| {
            let readings =
                self.shapes.iter().map(|shape| Reading { value: read(shape), exact: true, shape: Some(*shape) });
            readings.reduce(|worst, next| if quantity.loss(worst.value, next.value) > 0.0 { next } else { worst })
        };
        match quantity {
            Quantity::Occupancy => at_worst(|shape| shape.fit.percent),
            Quantity::Blocks => at_worst(|shape| shape.fit.blocks.into()),
            Quantity::Warps => at_worst(|shape| shape.fit.warps.into()),
            Quantity::Registers => of_kernel(figures.registers?.into(), true),
            Quantity::SpillStores => of_kernel(figures.least_spills()[0], figures.total_spill_stores().is_some()),
            Quantity::SpillLoads => of_kernel(figures.least_spills()[1], figures.total_spill_loads().is_some()),
            Quantity::Stack => of_kernel(figures.stack?, !figures.unbounded_stack),
            Quantity::Shared if self.shapes.is_empty() => {
                let (own, general) = (&self.budget.own, &self.budget.general);
                let dynamic = self.bench.options.dynamic_shared.or(own.dynamic_shared).or(general.dynamic_shared);
                let needs_block_size = own.dynamic_shared_per_thread.or(general.dynamic_shared_per_thread).is_some();
                of_kernel(figures.static_shared?.saturating_add(dynamic.unwrap_or(0)), !needs_block_size)
            }
            Quantity::Shared => at_worst(|shape| shape.shared() as f64),
        }
    }

    /// Stores and loads under one `max-spill` make one finding, the graver.
    fn report_once(&mut self, held: &Held<'_>, finding: Finding) {
        let budget = self.bench.source(held.threshold.line, held.reason);
        let has_twin = held.threshold.limit.quantities().len() > 1;
        let is_twin = |known: &Finding| has_twin && known.rule == finding.rule && known.budget == budget;
        if !self.findings.iter().any(|known| is_twin(known) && known.level >= finding.level) {
            self.findings.retain(|known| !is_twin(known));
            self.report(Finding { budget, ..finding });
        }
    }

    fn report_unknown(&mut self, held: &Held<'_>, level: Level) {
        let level = if held.level.is_some() { Some(level) } else { self.unknown_level(Some(level)) };
        let Some(level) = level else { return };
        let (what, help) = wording::unknown_figure(self.kernel, held.quantity);
        let message = format!("has {what}, so `{}` cannot be checked", held.threshold.limit.name());
        self.report_once(held, Finding::new(BuiltIn::UnknownFigure, level, message, help.to_owned()));
    }

    /// The budget's level, unless `[rules]` sets a lower one.
    fn unknown_level(&self, budgets: Option<Level>) -> Option<Level> {
        budgets.min(self.bench.config.level(BuiltIn::UnknownFigure))
    }

    /// An entry that may or may not select the kernel cannot be passed over.
    pub(super) fn check_undecided_entries(&mut self) {
        let (bench, budget) = (self.bench, self.budget);
        if let Some(entry) = budget.by_unknown_arch {
            let message = "has no architecture in this input, and a budget selects by it".to_owned();
            self.report_undecided(entry, entry.level.unwrap_or(Some(Level::Error)), message, "name it with --arch");
        }
        for entry in &budget.by_unknown_file {
            let mut if_selected = budget.clone();
            if_selected.add(entry);
            let mut trial = Case::new(bench, self.kernel, &if_selected);
            trial.check_limits();
            let is_new = |finding: &&Finding| {
                finding.budget.is_some()
                    && !self.findings.iter().any(|known| (known.rule, &known.budget) == (finding.rule, &finding.budget))
            };
            let Some(gravest) = trial.findings.iter().filter(is_new).max_by_key(|finding| finding.level) else {
                continue;
            };
            let rule = gravest.rule;
            let message =
                format!("has no source file in this input, and would not pass `{rule}` if `files` selects it");
            let help = "check its source, or select it with `kernels` in place of `files`";
            self.report_undecided(entry, Some(gravest.level), message, help);
        }
    }

    fn report_undecided(&mut self, entry: &Budget, level: Option<Level>, message: String, help: &str) {
        let Some(level) = self.unknown_level(level) else { return };
        let budget = self.bench.source(entry.line, entry.reason.as_deref());
        self.report(Finding { budget, ..Finding::new(BuiltIn::UnknownFigure, level, message, help.to_owned()) });
    }

    /// `met` are the quantities that are within their limits.
    fn check_assumptions(&mut self, met: &[Quantity]) {
        let for_occupancy = met.iter().any(|quantity| quantity.more_is_better());
        let Some(judged) = self.shapes.first().filter(|_| for_occupancy || met.contains(&Quantity::Shared)) else {
            return;
        };
        let (kernel, mut assumed) = (self.kernel, Vec::new());
        let is_recorded = is_recorded(kernel);
        if for_occupancy && judged.from == BlockSizeFrom::Best {
            assumed
                .push(("the best block size", "set `block-size` in a budget, or run `cargo nvocc record -- COMMAND`"));
        }
        if for_occupancy && judged.from.is_launch() && !is_recorded && self.launched.iter().any(Option::is_none) {
            let what = "that its launches of unknown size are no worse than the known ones";
            assumed.push((what, "set `block-size` in a budget that selects the kernel"));
        }
        let may_have_shared = kernel.figures.uses_dynamic_shared == Some(true);
        let is_stated = self.bench.options.dynamic_shared.is_some()
            || self.budget.own.has_shared()
            || self.budget.general.has_shared();
        let is_computed =
            kernel.launches.is_empty() || kernel.launches.iter().any(|launch| launch.dynamic_shared.is_none());
        if may_have_shared && is_computed && !is_recorded && !is_stated {
            let help = "set `dynamic-shared` in a budget, or run `cargo nvocc record -- COMMAND`";
            assumed.push(("no dynamic shared memory", help));
        }
        if for_occupancy && kernel.figures.barriers.is_none() && judged.model.limits.barriers_per_sm > 0 {
            assumed.push(("few barriers", "check its source or binary, which give the barrier count"));
        }
        if !assumed.is_empty() {
            let (what, help): (Vec<_>, Vec<_>) = assumed.into_iter().unzip();
            let message = format!("meets its budget only assuming {}", what.join(" and "));
            self.fire(BuiltIn::AssumedLaunch, message, help.join("; "));
        }
    }
}
