//! The rules that apply with no config.

use super::Level::{self, Error, Note, Warning};
use super::Quantity;

rules! {
    /// Each with its default level.
    pub enum BuiltIn: Level {
        CannotLaunch("cannot-launch", Error),
        CannotLoad("cannot-load", Error),
        LaunchMayFail("launch-may-fail", Warning),
        LaunchMismatch("launch-mismatch", Warning),
        NarrowBlock("narrow-block", Note),
        AbsentKernel("absent-kernel", Note),
        EmptyKernel("empty-kernel", Note),
        RegisterPool("register-pool", Error),
        Spill("spill", Warning),
        LocalArray("local-array", Note),
        Forbid("forbid", Error),
        Require("require", Error),
        AssumedLaunch("assumed-launch", Warning),
        UnboundedStack("unbounded-stack", Warning),
        SharedOptIn("shared-opt-in", Note),
        CompilerNote("compiler-note", Warning),
        UnreliableFigures("unreliable-figures", Warning),
        UnknownFigure("unknown-figure", Error),
        UnusedBudget("unused-budget", Warning),
        IncompleteCheck("incomplete-check", Warning),
        Regression("regression", Error),
        CodeRegression("code-regression", Error),
        BaselineLacksArch("baseline-lacks-arch", Warning),
        MissingKernel("missing-kernel", Warning),
        StaleBuild("stale-build", Warning),
        StaleRecording("stale-recording", Warning),
        NoLauncher("no-launcher", Warning),
        UnmatchedLaunch("unmatched-launch", Warning),
    }
}

impl BuiltIn {
    /// Whether it says that something is not known, so that the check is no proof.
    pub fn leaves_doubt(self) -> bool {
        use BuiltIn::*;
        let is_about_a_kernel = matches!(self, LaunchMayFail | AssumedLaunch | UnreliableFigures | UnknownFigure);
        let is_stale = matches!(self, StaleBuild | StaleRecording);
        is_about_a_kernel
            || is_stale
            || matches!(self, IncompleteCheck | BaselineLacksArch | MissingKernel | UnmatchedLaunch)
    }

    /// A baseline records what is wrong with a kernel, never that it could not be measured.
    pub(super) fn excused_while_steady(self) -> Option<&'static [Quantity]> {
        match self {
            Self::CannotLaunch => Some(&[Quantity::Registers, Quantity::Shared, Quantity::Occupancy]),
            Self::LaunchMayFail => Some(&[Quantity::Shared, Quantity::Occupancy]),
            Self::Spill => Some(&[Quantity::SpillStores, Quantity::SpillLoads]),
            Self::UnboundedStack | Self::CompilerNote => Some(&[]),
            _ => None,
        }
    }
}
