//! The rules that need neither a config nor a launch.

use super::case::Case;
use super::wording;
use crate::rules::BuiltIn;
use crate::text;
use crate::verdict::Finding;

impl Case<'_> {
    pub(super) fn check_built_in_rules(&mut self) {
        let kernel = self.kernel;
        let figures = &kernel.figures;
        let has_spill_limit = self.budget.limits.iter().any(|held| held.quantity.is_spill());
        let has_unsized_spills = figures.spill_stores.is_none() && figures.spill_instructions > Some(0);
        if !has_spill_limit && (figures.least_spills() != [0, 0] || has_unsized_spills) {
            let acceptance = if has_unsized_spills { "a baseline" } else { "`max-spill` in a budget" };
            let help = format!("{}; {acceptance} accepts it", wording::spill_advice(kernel));
            self.fire(BuiltIn::Spill, wording::spills(figures), help);
        }
        if let Some(bytes) = figures.local_arrays.filter(|_| figures.doubt.is_none() && !kernel.is_toolkits()) {
            let message = format!("keeps {bytes} bytes of arrays or arguments in local memory");
            self.fire(BuiltIn::LocalArray, message, wording::local_array_advice(kernel));
        }
        if figures.unbounded_stack {
            let message = "has a stack whose size is not known, because of recursion, an indirect call or alloca";
            let help = "remove it, or set the stack limit with cuCtxSetLimit; the figure shown is a lower bound";
            self.fire(BuiltIn::UnboundedStack, message.to_owned(), help.to_owned());
        }
        for note in &figures.compiler_notes {
            let Some(level) = self.judge.config.level(BuiltIn::CompilerNote) else { break };
            let note = note.replace(&figures.symbol, &text::shorten(kernel.shown(), 60));
            self.report(Finding::new(BuiltIn::CompilerNote, level, format!("has a remark from ptxas: {note}"), None));
        }
        if let Some(doubt) = figures.doubt {
            let message = format!("has unreliable figures: {}", doubt.sentence());
            self.fire(BuiltIn::UnreliableFigures, message, doubt.advice().to_owned());
        }
    }
}
