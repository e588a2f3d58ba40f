//! The rules that apply with no config.

use super::{Level, Quantity};

named! {
    pub enum BuiltIn {
        CannotLaunch = "cannot-launch",
        LaunchMayFail = "launch-may-fail",
        LaunchMismatch = "launch-mismatch",
        NarrowBlock = "narrow-block",
        RegisterPool = "register-pool",
        Spill = "spill",
        AssumedLaunch = "assumed-launch",
        UnboundedStack = "unbounded-stack",
        SharedOptIn = "shared-opt-in",
        CompilerNote = "compiler-note",
        UnreliableFigures = "unreliable-figures",
        UnknownFigure = "unknown-figure",
        UnusedBudget = "unused-budget",
        IncompleteCheck = "incomplete-check",
        Regression = "regression",
        BaselineLacksArch = "baseline-lacks-arch",
        MissingKernel = "missing-kernel",
        StaleBuild = "stale-build",
        UnmatchedLaunch = "unmatched-launch",
    }
}

impl BuiltIn {
    pub(super) fn default_level(self) -> Level {
        match self {
            Self::CannotLaunch | Self::RegisterPool | Self::UnknownFigure | Self::Regression => Level::Error,
            Self::LaunchMayFail
            | Self::LaunchMismatch
            | Self::StaleBuild
            | Self::Spill
            | Self::AssumedLaunch
            | Self::UnboundedStack
            | Self::CompilerNote
            | Self::UnreliableFigures
            | Self::UnusedBudget
            | Self::IncompleteCheck
            | Self::BaselineLacksArch
            | Self::MissingKernel
            | Self::UnmatchedLaunch => Level::Warning,
            Self::NarrowBlock | Self::SharedOptIn => Level::Note,
        }
    }

    pub(super) fn fires_when(self) -> &'static str {
        match self {
            Self::CannotLaunch => {
                "No block fits at a known launch shape, or the launch passes a limit of the architecture or the kernel's bounds."
            }
            Self::LaunchMayFail => {
                "A launch does not fit, but programs often guard it by device, or it was recorded on another architecture."
            }
            Self::LaunchMismatch => {
                "An entry that selects the kernel states a shape that differs from its known launches."
            }
            Self::NarrowBlock => "At a known launch, the SM's block slots alone hold occupancy to half or less.",
            Self::RegisterPool => "setmaxnreg.inc asks for more registers than the block can ever free.",
            Self::StaleBuild => "The build kept an output whose source or header has changed.",
            Self::Spill => "The kernel or a function that it calls spills, and no spill limit covers it.",
            Self::AssumedLaunch => "A limit held only at an assumed block size or size of dynamic shared memory.",
            Self::UnboundedStack => "Recursion, an indirect call or alloca hides the stack size.",
            Self::SharedOptIn => "Static plus dynamic shared memory passes 48 KiB, so the launch needs the opt-in.",
            Self::CompilerNote => "ptxas ignored launch bounds or setmaxnreg, serialized wgmma, or the like.",
            Self::UnreliableFigures => {
                "The figures come from -G, from relocatable code before its link, or from an interleaved log. With a limit, takes that limit's level."
            }
            Self::UnknownFigure => "A budget limits a figure that the input does not give. Takes that budget's level.",
            Self::UnusedBudget => "A budget entry selects no kernel, in a run that covered everything.",
            Self::IncompleteCheck => {
                "A source, binary, setting, architecture or baseline of the project was not taken into account."
            }
            Self::Regression => "A kernel has lost occupancy, or gained spills or stack, since the baseline.",
            Self::BaselineLacksArch => "The baseline has no entry for an architecture that was checked.",
            Self::MissingKernel => "A run that covered everything did not measure a kernel of the baseline.",
            Self::UnmatchedLaunch => "A run that covered everything found no kernel for a recorded launch.",
        }
    }

    /// A baseline records what is wrong with a kernel, never that it could not be measured.
    pub(super) fn excused_while_steady(self) -> Option<&'static [Quantity]> {
        match self {
            Self::CannotLaunch => Some(&[Quantity::Registers, Quantity::Shared, Quantity::Occupancy]),
            Self::LaunchMayFail => Some(&[Quantity::Shared, Quantity::Occupancy]),
            Self::Spill => Some(&[Quantity::SpillStores, Quantity::SpillLoads]),
            Self::UnboundedStack | Self::CompilerNote => Some(&[]),
            Self::LaunchMismatch
            | Self::NarrowBlock
            | Self::RegisterPool
            | Self::StaleBuild
            | Self::AssumedLaunch
            | Self::SharedOptIn
            | Self::UnreliableFigures
            | Self::UnknownFigure
            | Self::UnusedBudget
            | Self::IncompleteCheck
            | Self::Regression
            | Self::BaselineLacksArch
            | Self::MissingKernel
            | Self::UnmatchedLaunch => None,
        }
    }
}
