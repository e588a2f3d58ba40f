//! The figure that a finding is about, whose cell gets its mark.

use nvocc_core::report::{Change, Finding};
use nvocc_core::{BuiltIn, Figure as Compared, Limit, Rule};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Figure {
    Occupancy,
    Registers,
    Spill,
    Stack,
    Shared,
}

/// The view of the table that shows what a finding is about. `None` for the one that the page opens in.
pub fn view_of(finding: &Finding) -> Option<&'static str> {
    if finding.is(BuiltIn::CannotLoad) {
        return Some("loading");
    }
    match Figure::of_rule(Rule::named(&finding.rule)?)? {
        Figure::Occupancy => None,
        Figure::Registers => Some("registers"),
        Figure::Spill => Some("spill"),
        Figure::Stack => Some("stack"),
        Figure::Shared => Some("shared"),
    }
}

impl Figure {
    fn of_rule(rule: Rule) -> Option<Self> {
        use {BuiltIn::*, Limit::*};
        Some(match rule {
            Rule::Limit(MinOccupancy | MinBlocks | MinWarps) => Self::Occupancy,
            Rule::Limit(MaxRegisters) => Self::Registers,
            Rule::Limit(MaxSpill | MaxSpillStores | MaxSpillLoads) => Self::Spill,
            Rule::Limit(MaxStack) => Self::Stack,
            Rule::Limit(MaxShared) => Self::Shared,
            Rule::BuiltIn(CannotLaunch | LaunchMayFail | NarrowBlock) => Self::Occupancy,
            Rule::BuiltIn(RegisterPool) => Self::Registers,
            Rule::BuiltIn(Spill) => Self::Spill,
            Rule::BuiltIn(UnboundedStack | LocalArray) => Self::Stack,
            Rule::BuiltIn(SharedOptIn) => Self::Shared,
            Rule::BuiltIn(_) => return None,
        })
    }

    /// Registers and shared memory make no regression by themselves.
    fn of_regression(figure: Compared) -> Option<Self> {
        match figure {
            Compared::Occupancy => Some(Self::Occupancy),
            Compared::SpillStores | Compared::SpillLoads => Some(Self::Spill),
            Compared::Stack => Some(Self::Stack),
            Compared::Registers | Compared::StaticShared => None,
        }
    }

    /// Empty for a finding on the kernel as a whole. `change` is the kernel's, since the baseline.
    pub fn of(finding: &Finding, change: Option<&Change>) -> Vec<Self> {
        let Some(change) = change.filter(|_| finding.is(BuiltIn::Regression)) else {
            return Rule::named(&finding.rule).and_then(Self::of_rule).into_iter().collect();
        };
        let worse = change.figures.iter().filter(|moved| moved.loss().is_some_and(|loss| loss > 0.0));
        worse.filter_map(|moved| Self::of_regression(moved.figure)).collect()
    }
}
