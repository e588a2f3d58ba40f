//! What the config asks of a kernel's machine code. Only the command reads that, so it completes these verdicts.

use super::{BudgetSource, Evaluation};
use crate::model::Extent;
use crate::rules::{BuiltIn, Feature, Level};

#[derive(Clone, Debug, Default)]
pub struct CodeRules {
    pub demands: Vec<Demand>,
    /// The levels of `code-regression` and `unknown-figure` for this kernel.
    pub regression: Option<Level>,
    pub unknown: Option<Level>,
    /// The block that a flag or the config gives it.
    pub stated_block: Option<Extent>,
}

impl Evaluation {
    /// For a run that reads no machine code.
    pub fn note_on_unread_code(&self) -> Option<String> {
        let has_demands = self.verdicts.iter().any(|verdict| !verdict.code_rules.demands.is_empty());
        has_demands
            .then(|| "`forbid` and `require` are left to `cargo nvocc check`, which reads machine code".to_owned())
    }
}

/// One word of a `forbid` or a `require`.
#[derive(Clone, Debug)]
pub struct Demand {
    pub rule: BuiltIn,
    pub feature: Feature,
    pub level: Level,
    pub budget: Option<BudgetSource>,
    /// Its entry selects by file, and the input does not give the kernel's.
    pub may_not_apply: bool,
}
