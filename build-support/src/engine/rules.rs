//! The table of rules, which feeds the config, the help, the docs and SARIF.

use std::fmt;

use crate::engine::stored::stored;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "unstable-schema", derive(schemars::JsonSchema), schemars(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Level {
    /// Worth knowing; never fails a check.
    #[default]
    Note,
    /// Fails a check only with `--deny-warnings`.
    Warning,
    /// Fails the check.
    Error,
}

stored!(
    enum Level {
        Note = "note",
        Warning = "warning",
        Error = "error",
    }
);

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub name: &'static str,
    pub level: Level,
    pub fires_when: &'static str,
}

macro_rules! rules {
    ($($constant:ident $name:literal $level:ident $fires_when:literal)*) => {
        $(pub const $constant: &Rule = &Rule { name: $name, level: Level::$level, fires_when: $fires_when };)*
        pub const ALL: &[&Rule] = &[$($constant),*];
    };
}

rules! {
    MIN_OCCUPANCY "min-occupancy" Error "Occupancy is below the budget."
    MIN_BLOCKS "min-blocks" Error "Fewer blocks fit on an SM than the budget asks."
    MIN_WARPS "min-warps" Error "Fewer warps fit on an SM than the budget asks."
    MAX_REGISTERS "max-registers" Error "Registers per thread are above the budget."
    MAX_SPILL "max-spill" Error "Bytes of spill stores or of spill loads, callees included, are above the budget."
    MAX_SPILL_STORES "max-spill-stores" Error "Bytes of spill stores, callees included, are above the budget."
    MAX_SPILL_LOADS "max-spill-loads" Error "Bytes of spill loads, callees included, are above the budget."
    MAX_STACK "max-stack" Error "Bytes of stack per thread are above the budget."
    MAX_SHARED "max-shared" Error "Bytes of static plus dynamic shared memory per block are above the budget."
    CANNOT_LAUNCH "cannot-launch" Error "No block fits at the known launch shape."
    SPILL "spill" Warning "The kernel or a function that it calls spills, and no spill limit covers it."
    ASSUMED_LAUNCH "assumed-launch" Warning "An occupancy limit held only for the best block size, or a limit with no size given for dynamic shared memory."
    UNBOUNDED_STACK "unbounded-stack" Warning "Recursion, an indirect call or alloca hides the stack size."
    SHARED_OPT_IN "shared-opt-in" Note "Static plus dynamic shared memory passes 48 KiB, so the launch needs the opt-in."
    COMPILER_NOTE "compiler-note" Warning "ptxas ignored launch bounds or setmaxnreg, serialized wgmma, or the like."
    UNRELIABLE_FIGURES "unreliable-figures" Warning "The figures come from -G, from relocatable code before its link, or from an interleaved log."
    UNKNOWN_FIGURE "unknown-figure" Error "A budget limits a figure that the input does not give. Takes that budget's level."
    UNUSED_BUDGET "unused-budget" Warning "A budget entry selects no kernel, in a run that covered everything."
    INCOMPLETE_CHECK "incomplete-check" Warning "A source, setting, architecture or baseline of the project was not taken into account."
    REGRESSION "regression" Error "A kernel has lost occupancy, or gained spills or stack, since the baseline."
    BASELINE_LACKS_ARCH "baseline-lacks-arch" Warning "The baseline has no entry for an architecture that was checked."
}

pub fn named(name: &str) -> Option<&'static Rule> {
    ALL.iter().copied().find(|rule| rule.name == name)
}
