//! Holds a kernel to the limits of its budget.

use super::budget::{Held, Lacking};
use super::case::Case;
use super::shape::{Shape, Weight};
use super::wording;
use crate::config::{Budget, Config};
use crate::kernel::Doubt;
use crate::rules::{BuiltIn, Level, Quantity, Rule};
use crate::text;
use crate::verdict::{BudgetSource, Finding};

/// A quantity of the kernel, or at one shape. Where part of that is unknown, it is the best that the quantity can be.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub value: f64,
    /// False where the input leaves out a part, which no launch shape would supply.
    is_whole: bool,
    pub shape: Option<Shape<'a>>,
}

impl Reading<'_> {
    fn weight(&self) -> Weight {
        self.shape.map_or(Weight::Certain, |shape| shape.weight)
    }

    fn has_no_room(&self) -> bool {
        self.shape.is_some_and(|shape| shape.fit.blocks == 0)
    }
}

/// The worst of the readings that break `limit`, with whether it is certain that the kernel does.
fn breach<'a>(readings: &[Reading<'a>], quantity: Quantity, limit: f64) -> Option<(Reading<'a>, bool)> {
    let breaks = |reading: &&Reading<'_>| !meets(quantity, reading.value, limit);
    let own = || readings.iter().filter(|reading| reading.weight() >= Weight::Possible);
    let all_break = own().next().is_some() && own().all(|reading| breaks(&reading));
    let is_certain = |reading: &Reading<'_>| match reading.weight() {
        Weight::Certain => true,
        Weight::Possible => all_break,
        Weight::Unclear | Weight::Idle => false,
    };
    let gravity = |reading: &&Reading<'_>| (is_certain(reading), quantity.loss(limit, reading.value));
    let worst = readings
        .iter()
        .filter(breaks)
        .reduce(|worst, next| if gravity(&next) > gravity(&worst) { next } else { worst })?;
    Some((*worst, is_certain(worst)))
}

/// Reports round to a tenth, so a minimum that was copied from one must hold.
pub fn meets(quantity: Quantity, value: f64, limit: f64) -> bool {
    let value = if quantity.more_is_better() { value.max(text::tenths(value)) } else { value };
    quantity.loss(limit, value) <= 1e-9
}

/// Gives `unreliable-figures` the level of what the figures cannot show, unless `[rules]` sets a lower one.
pub fn raise_doubt(findings: &mut [Finding], level: Level, budget: Option<BudgetSource>, config: &Config) {
    let rule = Rule::from(BuiltIn::UnreliableFigures);
    let level = if config.sets_level(rule) { config.level(rule).min(Some(level)) } else { Some(level) };
    if let Some((finding, level)) = findings.iter_mut().find(|finding| finding.rule == rule).zip(level)
        && level > finding.level
    {
        finding.level = level;
        finding.budget = budget;
    }
}

impl<'a> Case<'a> {
    pub(super) fn check_limits(&mut self) {
        let (config, budget) = (self.judge.config, self.budget);
        let mut met = Vec::new();
        for held in &budget.limits {
            let threshold = held.threshold;
            let level = held.level.unwrap_or_else(|| config.level(threshold.limit));
            let Some(level) = level.filter(|_| !budget.allowed.contains(&threshold.limit.into())) else { continue };
            let gravest = if threshold.deny.is_some() { level } else { level.min(Level::Warning) };
            let mut readings = self.read(held.quantity);
            let worst_breach = |readings: &Option<Vec<Reading<'a>>>| {
                let broken_at = |limit: Option<f64>, level: Level| {
                    let (reading, is_certain) = breach(readings.as_deref()?, held.quantity, limit?)?;
                    Some((limit?, if is_certain { level } else { level.min(Level::Warning) }, reading, is_certain))
                };
                broken_at(threshold.deny, level).or_else(|| broken_at(threshold.warn, level.min(Level::Warning)))
            };
            let mut broken = worst_breach(&readings);
            // The 0% of a launch that cannot start has its finding already. The other launches are still held.
            let is_said = broken.is_some_and(|(_, level, reading, _)| {
                held.quantity.more_is_better() && reading.has_no_room() && self.says_it_cannot_start(level)
            });
            if is_said {
                readings.iter_mut().for_each(|own| own.retain(|reading| !reading.has_no_room()));
                broken = worst_breach(&readings);
            }
            if let Some((limit, level, reading, is_certain)) = broken {
                let (mut message, help) = wording::broken_limit(self.kernel, held.quantity, limit, &reading);
                if !is_certain {
                    message += ", but it may not be launched so";
                }
                let launch = reading.shape.and_then(|shape| shape.launch?.place());
                self.report_once(
                    held,
                    Finding { launch, uncertain: !is_certain, ..Finding::new(threshold.limit, level, message, help) },
                );
            }
            if is_said || broken.is_some_and(|(_, level, ..)| level >= gravest) {
                continue;
            }
            if matches!(self.kernel.figures.doubt, Some(Doubt::DebugBuild | Doubt::BeforeLink)) {
                raise_doubt(&mut self.findings, gravest, self.judge.source(threshold.line, held.reason), config);
            }
            if readings.is_none_or(|readings| readings.iter().any(|reading| !reading.is_whole)) {
                self.report_unknown(held, gravest);
            } else if broken.is_none() && held.quantity == Quantity::Stack && self.kernel.figures.may_hide_stack {
                self.report_hidden_stack(held);
            } else if broken.is_none() {
                met.extend(threshold.warn.or(threshold.deny).map(|limit| (held.quantity, limit)));
            }
        }
        self.check_assumptions(&met);
    }

    /// Whether a finding of at least this level does.
    fn says_it_cannot_start(&self, level: Level) -> bool {
        let is_shown = |finding: &&Finding| finding.level >= level && !self.budget.allowed.contains(&finding.rule);
        self.findings.iter().filter(is_shown).any(|finding| finding.rule.is_about_starting())
    }

    /// One for each shape that the quantity is held at. `None` where the input does not give it.
    fn read(&self, quantity: Quantity) -> Option<Vec<Reading<'a>>> {
        let figures = &self.kernel.figures;
        let of_kernel = |value: u64, is_whole| Some(vec![Reading { value: value as f64, is_whole, shape: None }]);
        match quantity {
            Quantity::Registers => of_kernel(figures.registers?.into(), true),
            Quantity::SpillStores => of_kernel(figures.least_spills()[0], figures.total_spill_stores().is_some()),
            Quantity::SpillLoads => of_kernel(figures.least_spills()[1], figures.total_spill_loads().is_some()),
            Quantity::Stack => of_kernel(figures.stack?, !figures.unbounded_stack),
            Quantity::Shared if self.held_shapes(quantity).next().is_none() => {
                let (stated, per_thread) = self.budget.shared();
                let dynamic = self.judge.options.dynamic_shared.or(stated);
                of_kernel(
                    figures.static_shared?.saturating_add(dynamic.unwrap_or(0)),
                    per_thread.is_none() || self.bare.is_some(),
                )
            }
            Quantity::Shared | Quantity::Occupancy | Quantity::Blocks | Quantity::Warps => {
                let reading =
                    |shape: &Shape<'a>| Reading { value: shape.read(quantity), is_whole: true, shape: Some(*shape) };
                self.bare.map(|_| self.held_shapes(quantity).map(reading).collect())
            }
        }
    }

    /// A grid of one block cannot fill a GPU at any size, so no limit on occupancy holds at it.
    pub(super) fn held_shapes(&self, quantity: Quantity) -> impl Iterator<Item = &Shape<'a>> {
        let is_exempt = move |shape: &Shape<'_>| quantity.more_is_better() && shape.has_one_block();
        self.shapes.iter().filter(move |shape| shape.weight != Weight::Idle && !is_exempt(shape))
    }

    /// Stores and loads under one `max-spill` make one finding, the graver.
    fn report_once(&mut self, held: &Held<'_>, finding: Finding) {
        let budget = self.judge.source(held.threshold.line, held.reason);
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

    /// Few kernels have either, so this only warns.
    fn report_hidden_stack(&mut self, held: &Held<'_>) {
        let Some(level) = self.unknown_level(Some(Level::Warning)) else { return };
        let message = "meets `max-stack` only if it has no indirect call or alloca, which this input can hide";
        self.report_once(
            held,
            Finding::new(BuiltIn::UnknownFigure, level, message.to_owned(), "check its source or PTX".to_owned()),
        );
    }

    /// The budget's level, unless `[rules]` sets a lower one.
    fn unknown_level(&self, budgets: Option<Level>) -> Option<Level> {
        budgets.min(self.judge.config.level(BuiltIn::UnknownFigure))
    }

    /// An entry that may or may not select the kernel cannot be passed over.
    pub(super) fn check_undecided_entries(&mut self) {
        let (judge, budget) = (self.judge, self.budget);
        if let Some(entry) = budget.by_unknown_arch {
            let message = "has no architecture in this input, and a budget selects by it".to_owned();
            self.report_undecided(entry, entry.level.unwrap_or(Some(Level::Error)), message, "name it with --arch");
        }
        for (entry, lacking) in &budget.undecided {
            let mut if_selected = budget.clone();
            if_selected.add(entry);
            let mut trial = Case::new(judge, self.kernel, &if_selected);
            trial.check_limits();
            let is_new = |finding: &&Finding| {
                finding.budget.is_some()
                    && !self.findings.iter().any(|known| (known.rule, &known.budget) == (finding.rule, &finding.budget))
            };
            let Some(gravest) = trial.findings.iter().filter(is_new).max_by_key(|finding| finding.level) else {
                continue;
            };
            let rule = gravest.rule;
            let (message, help) = match lacking {
                Lacking::File => (
                    format!("has no source file in this input, and would not pass `{rule}` if `files` selects it"),
                    "check its source, or select it with `kernels` in place of `files`",
                ),
                Lacking::Enumerator => (
                    format!("has no enum names in this input, and would not pass `{rule}` if `kernels` selects it"),
                    "check its source, or give the enum's number in `kernels`",
                ),
            };
            self.report_undecided(entry, Some(gravest.level), message, help);
        }
    }

    fn report_undecided(&mut self, entry: &Budget, level: Option<Level>, message: String, help: &str) {
        let Some(level) = self.unknown_level(level) else { return };
        let budget = self.judge.source(entry.line, entry.reason.as_deref());
        self.report(Finding { budget, ..Finding::new(BuiltIn::UnknownFigure, level, message, help.to_owned()) });
    }
}
