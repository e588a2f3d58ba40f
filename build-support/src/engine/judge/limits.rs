//! Holds a kernel to the limits of its budget.

use super::Case;
use super::budget::Held;
use crate::engine::model::{Fit, Limiter, Model, WARP_SIZE};
use crate::engine::report::{BlockSizeFrom, BudgetSource};
use crate::engine::rules::{self, Level, Rule};
use crate::engine::text::{self, count, percent};

/// A figure; `exact` is false where it is only a lower bound.
struct Reading {
    value: f64,
    exact: bool,
}

fn is_minimum(figure: &Rule) -> bool {
    figure.name.starts_with("min")
}

fn occupancy_figure(figure: &Rule, fit: &Fit) -> f64 {
    match figure.name {
        "min-occupancy" => fit.percent,
        "min-blocks" => fit.blocks.into(),
        _ => fit.warps.into(),
    }
}

/// Reports round to a tenth, so a limit copied from one must hold.
fn meets_minimum(value: f64, limit: f64) -> bool {
    value.max((value * 10.0).round() / 10.0) >= limit - 1e-9
}

impl Case<'_> {
    pub(super) fn check_limits(&mut self) {
        let (mut occupancy_held, mut shared_held) = (false, false);
        for held in &self.budget.limits {
            let Some(level) = held.level.unwrap_or_else(|| self.config.level(held.limit.rule)) else { continue };
            let reading = self.read(held.figure);
            let breaks = |limit: &f64| {
                reading.as_ref().is_some_and(|read| {
                    if is_minimum(held.figure) { !meets_minimum(read.value, *limit) } else { read.value > *limit }
                })
            };
            let broken = held.limit.deny.filter(breaks).map(|limit| (limit, level)).or(held
                .limit
                .warn
                .filter(breaks)
                .map(|limit| (limit, level.min(Level::Warning))));
            let unknown = !reading.as_ref().is_some_and(|read| read.exact);
            let earlier = self.findings.len();
            if let Some((limit, level)) = broken {
                let (message, help) = self.describe(held, limit);
                self.report(held.limit.rule, level, message, help, Some(self.source(held)));
            }
            if unknown && broken.is_none_or(|(_, broken)| broken < level) {
                self.unknown(held, if held.limit.deny.is_some() { level } else { level.min(Level::Warning) });
            }
            // Stores and loads under one `max-spill` make one finding.
            if held.limit.rule == rules::MAX_SPILL && earlier > 0 && self.findings.len() > earlier {
                let (before, now) = (&self.findings[earlier - 1], &self.findings[earlier]);
                if before.key() == now.key() && before.rule == now.rule && before.budget == now.budget {
                    self.findings.remove(if before.level < now.level { earlier - 1 } else { earlier });
                }
            }
            occupancy_held |= is_minimum(held.figure) && broken.is_none() && !unknown;
            shared_held |= held.figure == rules::MAX_SHARED && broken.is_none() && !unknown;
        }
        if occupancy_held || shared_held {
            self.check_assumptions(occupancy_held);
        }
        if let Some(entry) = self.budget.undecided
            && let Some(level) = self.unknown_level(entry.level.unwrap_or(Some(Level::Error)))
        {
            let source =
                BudgetSource { file: self.config_file.to_owned(), line: entry.line, reason: entry.reason.clone() };
            let message = "has no architecture in this input, and a budget selects by it".to_owned();
            self.report(rules::UNKNOWN_FIGURE, level, message, Some("name it with --arch".to_owned()), Some(source));
        }
    }

    fn read(&self, figure: &Rule) -> Option<Reading> {
        let kernel = self.kernel;
        let exact = |value: f64| Reading { value, exact: true };
        match figure.name {
            "max-registers" => kernel.registers.map(|registers| exact(registers.into())),
            "max-spill-stores" => {
                Some(Reading { value: self.least_spills()[0] as f64, exact: kernel.total_spill_stores().is_some() })
            }
            "max-spill-loads" => {
                Some(Reading { value: self.least_spills()[1] as f64, exact: kernel.total_spill_loads().is_some() })
            }
            "max-stack" => kernel.stack.map(|bytes| Reading { value: bytes as f64, exact: !kernel.unbounded_stack }),
            "max-shared" => match self.launch {
                Some((model, fit)) => Some(exact(model.shared_at(fit.block_size) as f64)),
                None => {
                    let total = kernel.static_shared?.saturating_add(self.budget.dynamic_shared.unwrap_or(0));
                    Some(Reading { value: total as f64, exact: self.budget.dynamic_shared_per_thread.is_none() })
                }
            },
            _ => self.launch.map(|(_, fit)| exact(occupancy_figure(figure, &fit))),
        }
    }

    fn source(&self, held: &Held<'_>) -> BudgetSource {
        BudgetSource {
            file: self.config_file.to_owned(),
            line: held.limit.line,
            reason: held.reason.map(str::to_owned),
        }
    }

    fn describe(&self, held: &Held<'_>, limit: f64) -> (String, Option<String>) {
        let value = self.read(held.figure).map_or(0.0, |read| read.value);
        let (name, excess) = (self.argument(), (value - limit) as u64);
        match (held.figure.name, self.launch) {
            ("max-registers", _) => (
                format!("uses {value} registers; the budget is {limit}"),
                Some(format!(
                    "free {}; `cargo nvocc explain {name}` shows where they go, and `cargo nvocc tune {name}` what a cap costs",
                    count(excess, "register")
                )),
            ),
            ("max-stack", _) => (
                format!("uses {value} bytes of stack; the budget is {limit}"),
                Some(format!("`cargo nvocc explain {name}` tells spills from arrays and library calls")),
            ),
            ("max-shared", _) => (
                format!("uses {value} bytes of shared memory; the budget is {limit}"),
                Some(format!("free {}", count(excess, "byte"))),
            ),
            (rule, Some((model, fit))) if is_minimum(held.figure) => {
                let (has, wanted) = match rule {
                    "min-occupancy" => (format!("reaches {} occupancy", percent(value)), percent(limit)),
                    "min-blocks" => (format!("fits {} per SM", count(fit.blocks, "block")), limit.to_string()),
                    _ => (format!("fits {} per SM", count(fit.warps, "warp")), limit.to_string()),
                };
                let message = format!(
                    "{has} at {} threads, limited by {}; the budget is {wanted}",
                    fit.block_size,
                    text::join(fit.limiters(), " and ")
                );
                (message, Some(self.occupancy_advice(held.figure, limit, &model, &fit)))
            }
            _ => (format!("{}; the budget is {limit}", self.describe_spills()), Some(self.spill_advice())),
        }
    }

    fn occupancy_advice(&self, figure: &Rule, limit: f64, model: &Model<'_>, fit: &Fit) -> String {
        let meets = |fit: &Fit| meets_minimum(occupancy_figure(figure, fit), limit);
        let size = fit.block_size;
        let enough = (fit.blocks + 1..=model.most_blocks(size))
            .filter_map(|blocks| model.saving_for(size, blocks))
            .find(|saving| meets(&saving.fit));
        let next = model.next_step(size).filter(|next| enough.is_none_or(|enough| enough.fit.blocks > next.fit.blocks));
        let fixed = self.kernel.launch_bounds.is_some_and(|bounds| bounds.required_threads.is_some());
        let other_size = model
            .block_sizes()
            .map(|size| model.at(size))
            .filter(|fit| !fixed && meets(fit))
            .min_by_key(|fit| fit.block_size.abs_diff(size));
        let mut advice = Vec::new();
        advice.extend(enough.map(|saving| saving.to_string()));
        advice.extend(other_size.map(|fit| {
            format!("launch {} threads for {}, {}", fit.block_size, count(fit.blocks, "block"), percent(fit.percent))
        }));
        let mut advice = advice.join(", or ");
        if advice.is_empty() {
            advice = format!(
                "no saving meets it with blocks of {}; change the block size or the budget",
                count(size.div_ceil(WARP_SIZE), "warp")
            );
        }
        advice.extend(next.map(|next| format!(" (the nearest step: {next})")));
        if self.kernel.file.is_some() && fit.limiters().contains(&Limiter::Registers) {
            advice += &format!("; `cargo nvocc tune {}` shows what a cap costs", self.argument());
        }
        advice
    }

    /// The budget's level, unless `[rules]` sets one and the entry does not.
    fn unknown_level(&self, budgets: Option<Level>) -> Option<Level> {
        budgets.min(self.config.level(rules::UNKNOWN_FIGURE))
    }

    fn unknown(&mut self, held: &Held<'_>, level: Level) {
        let Some(level) = (if held.level.is_some() { Some(level) } else { self.unknown_level(Some(level)) }) else {
            return;
        };
        let (what, help) = match held.figure.name {
            "max-stack" if self.kernel.unbounded_stack => (
                "a stack of unknown size",
                "remove the recursion or indirect call, or give this kernel an entry with level = \"allow\"",
            ),
            _ if is_minimum(held.figure) && self.kernel.arch.is_none() => {
                ("no architecture in this input", "name it with --arch")
            }
            "max-spill-stores" | "max-spill-loads" => (
                "no complete spill figures in this input",
                "check its source, its PTX or a ptxas log; binaries do not hold spill sizes",
            ),
            _ => ("incomplete figures in this input", "check its source or its binary"),
        };
        let message = format!("has {what}, so `{}` cannot be checked", held.limit.rule.name);
        self.report(rules::UNKNOWN_FIGURE, level, message, Some(help.to_owned()), Some(self.source(held)));
    }

    fn check_assumptions(&mut self, for_occupancy: bool) {
        let (kernel, Some(occupancy)) = (self.kernel, &self.kernel.occupancy) else { return };
        let barriers_matter = self.launch.is_some_and(|(model, _)| model.limits.barriers_per_sm > 0);
        let assumptions = [
            (
                for_occupancy && occupancy.block_size_from == BlockSizeFrom::Best,
                "the best block size",
                "set `block-size` in a budget",
            ),
            (
                kernel.uses_dynamic_shared == Some(true) && occupancy.dynamic_shared.is_none(),
                "no dynamic shared memory",
                "set `dynamic-shared` in a budget",
            ),
            (
                for_occupancy && kernel.barriers.is_none() && barriers_matter,
                "few barriers",
                "check its source or binary, which give the barrier count",
            ),
        ];
        let made = || assumptions.iter().filter(|(made, ..)| *made);
        if made().next().is_some() {
            let message =
                format!("meets its budget only assuming {}", text::join(made().map(|(_, what, _)| what), " and "));
            self.fire(rules::ASSUMED_LAUNCH, message, text::join(made().map(|(.., help)| help), "; "));
        }
    }
}
