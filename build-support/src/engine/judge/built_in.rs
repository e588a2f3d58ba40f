//! The rules that apply with no config.

use super::Case;
use crate::engine::model::{Fit, Limiter, Model};
use crate::engine::parse::cubin::{DEBUG_BUILD, NOT_LINKED};
use crate::engine::rules;
use crate::engine::text::count;

impl Case<'_> {
    pub(super) fn check_built_in_rules(&mut self) {
        let kernel = self.kernel;
        let required = kernel.launch_bounds.and_then(|bounds| bounds.required_threads);
        match (&kernel.refused, self.launch) {
            (Some(why), _) => self.fire(
                rules::CANNOT_LAUNCH,
                format!("cannot launch: {why}"),
                "make the large arrays dynamic shared memory, with the opt-in".to_owned(),
            ),
            (_, Some((model, fit))) if fit.blocks == 0 => self.cannot_launch(&model, &fit),
            (_, Some((_, fit))) if required.is_some_and(|threads| threads != fit.block_size) => {
                let message =
                    format!("cannot launch {} threads: it requires exactly {}", fit.block_size, required.unwrap_or(0));
                self.fire(rules::CANNOT_LAUNCH, message, "correct `block-size`".to_owned());
            }
            (_, Some((model, fit))) if model.shared_at(fit.block_size) > model.limits.shared_default.into() => {
                let message = format!(
                    "uses {} bytes of shared memory, above the {} that a launch gets unasked",
                    model.shared_at(fit.block_size),
                    model.limits.shared_default
                );
                let help = format!(
                    "set the function attribute MAX_DYNAMIC_SHARED_SIZE_BYTES to {} before the launch; occupancy assumes that",
                    model.dynamic_shared_at(fit.block_size)
                );
                self.fire(rules::SHARED_OPT_IN, message, help);
            }
            _ => {}
        }
        let covered = [rules::MAX_SPILL_STORES, rules::MAX_SPILL_LOADS]
            .iter()
            .any(|figure| self.budget.holding(figure).is_some());
        if !covered && self.least_spills() != [0, 0] {
            self.fire(
                rules::SPILL,
                self.describe_spills(),
                format!("{}; `max-spill` in a budget accepts it", self.spill_advice()),
            );
        }
        if kernel.unbounded_stack {
            let message =
                "has a stack whose size is not known, because of recursion, an indirect call or alloca".to_owned();
            self.fire(
                rules::UNBOUNDED_STACK,
                message,
                "remove it, or set the stack limit with cuCtxSetLimit; the figure shown is a lower bound".to_owned(),
            );
        }
        for note in &kernel.compiler_notes {
            self.fire(
                rules::COMPILER_NOTE,
                format!(
                    "has a remark from ptxas: {}",
                    note.replace(&kernel.symbol, &crate::engine::text::shorten(&kernel.name, 60))
                ),
                None,
            );
        }
        if let Some(why) = &kernel.unreliable {
            let help = match why.as_str() {
                DEBUG_BUILD => "check a build without -G; cc adds it in any profile with debug info",
                NOT_LINKED => "check the output of the device link instead",
                _ => "check the sources or the binary, or a whole log of a build that ran one compiler at a time",
            };
            self.fire(rules::UNRELIABLE_FIGURES, format!("has unreliable figures: {why}"), help.to_owned());
        }
    }

    fn cannot_launch(&mut self, model: &Model<'_>, fit: &Fit) {
        let (limits, size) = (model.limits, fit.block_size);
        let cause = |limiter: &Limiter| match limiter {
            Limiter::Registers => format!("too many registers ({} per thread)", model.registers),
            Limiter::SharedMemory => format!(
                "too much shared memory ({} bytes, where a block may have {})",
                model.shared_at(size),
                limits.shared_opt_in
            ),
            Limiter::Barriers => format!("too many barriers ({})", model.barriers),
            _ if size > limits.max_block_size => format!("a block may have {} threads", limits.max_block_size),
            _ => format!("its launch bounds allow {} threads", model.thread_limit()),
        };
        let causes = crate::engine::text::join(fit.limiters().iter().map(cause), " and ");
        let largest = match model.max_block_size() {
            0 => "no block size launches".to_owned(),
            largest => format!("largest block that launches: {largest}"),
        };
        let saving = model.saving_for(size, 1).map(|saving| saving.to_string());
        self.fire(
            rules::CANNOT_LAUNCH,
            format!("cannot launch {}: {causes}; {largest}", count(size, "thread")),
            saving.or(Some("use a smaller block".to_owned())),
        );
    }

    /// Stores and loads, from as much as the input gives.
    pub(super) fn least_spills(&self) -> [u64; 2] {
        let kernel = self.kernel;
        let least = |parts: [Option<i64>; 2]| parts.iter().map(|part| part.unwrap_or(0).max(0) as u64).sum();
        [
            least([kernel.spill_stores, kernel.callee_spill_stores]),
            least([kernel.spill_loads, kernel.callee_spill_loads]),
        ]
    }

    pub(super) fn describe_spills(&self) -> String {
        let [stores, loads] = self.least_spills();
        let in_callees =
            [self.kernel.callee_spill_stores, self.kernel.callee_spill_loads].iter().any(|bytes| *bytes > Some(0));
        format!(
            "spills: {stores} bytes of stores and {loads} of loads{}",
            if in_callees { ", with the functions that it calls" } else { "" }
        )
    }

    pub(super) fn spill_advice(&self) -> String {
        let capped = self.kernel.launch_bounds.is_some();
        let lead =
            if capped { "its launch bounds cap its registers; `cargo nvocc tune" } else { "`cargo nvocc explain" };
        format!(
            "{lead} {}` shows {}",
            self.argument(),
            if capped { "what looser ones would give" } else { "the lines that spill" }
        )
    }
}
