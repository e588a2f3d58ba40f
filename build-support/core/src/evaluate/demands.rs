//! Works out which rules hold for a kernel's machine code, and at which levels.

use super::budget::{Demanded, Effective};
use super::case::Case;
use crate::rules::BuiltIn;
use crate::verdict::{BlockSizeFrom, CodeRules, Demand};

impl Case<'_> {
    pub(super) fn code_rules(&self) -> CodeRules {
        let (config, budget) = (self.judge.config, self.budget);
        let level = |rule: BuiltIn| config.level(rule).filter(|_| !budget.allowed.contains(&rule.into()));
        let demand = |own: &Demanded<'_>, may_not_apply| {
            let is_allowed = budget.allowed.contains(&own.rule.into());
            let level = own.level.unwrap_or_else(|| config.level(own.rule)).filter(|_| !is_allowed)?;
            let budget = self.judge.source(own.line, own.reason);
            Some(Demand { rule: own.rule, feature: own.feature, level, budget, may_not_apply })
        };
        let mut undecided = Effective::default();
        budget.undecided.iter().for_each(|(entry, _)| undecided.add(entry));
        let certain = budget.demands.iter().filter_map(|own| demand(own, false));
        let stated = self.shapes.first().filter(|own| matches!(own.from, BlockSizeFrom::Flag | BlockSizeFrom::Config));
        CodeRules {
            demands: certain.chain(undecided.demands.iter().filter_map(|own| demand(own, true))).collect(),
            regression: level(BuiltIn::CodeRegression),
            unknown: level(BuiltIn::UnknownFigure),
            stated_block: stated.map(|shape| shape.block),
        }
    }
}
