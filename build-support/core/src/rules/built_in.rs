//! The rules that apply with no config.

use super::Level::{self, Error, Note, Warning};
use super::Quantity;

rules! {
    /// Each with its default level.
    pub enum BuiltIn: Level {
        CannotLaunch("cannot-launch", Error) =>
            "A launch that runs cannot start: it passes a limit of the architecture, or lacks what its kernel needs.",
        CannotLoad("cannot-load", Error) =>
            "A GPU or driver that the project names can load no image of a module, or a kernel that is asked for is not in it.",
        LaunchMayFail("launch-may-fail", Warning) =>
            "A launch cannot start, but the program may keep it from this architecture, or it may be another kernel's.",
        LaunchMismatch("launch-mismatch", Warning) =>
            "An entry that selects the kernel states a shape that differs from its known launches.",
        NarrowBlock("narrow-block", Note) =>
            "At a known launch, the SM's block slots alone hold occupancy to half or less.",
        AbsentKernel("absent-kernel", Note) => "A kernel exists on some of the checked architectures only.",
        EmptyKernel("empty-kernel", Note) => "A launched kernel's body is compiled out, or only traps.",
        RegisterPool("register-pool", Error) => "The warpgroups of a block ask setmaxnreg for more registers than they have.",
        Spill("spill", Warning) => "The kernel or a function that it calls spills, and no spill limit covers it.",
        LocalArray("local-array", Note) => "A kernel keeps an array or an argument of its own in local memory.",
        Forbid("forbid", Error) => "A kernel has a kind of instruction that its budget forbids.",
        Require("require", Error) => "A kernel lacks a kind of instruction that its budget requires.",
        AssumedLaunch("assumed-launch", Warning) =>
            "A limit, or the baseline, holds only if what is not known of a launch is at its best.",
        UnboundedStack("unbounded-stack", Warning) => "Recursion, an indirect call or alloca hides the stack size.",
        SharedOptIn("shared-opt-in", Note) =>
            "Static plus dynamic shared memory passes 48 KiB, and nothing shows the opt-in that the launch needs.",
        CompilerNote("compiler-note", Warning) =>
            "ptxas ignored launch bounds or setmaxnreg, serialized wgmma, or the like.",
        UnreliableFigures("unreliable-figures", Warning) =>
            "The figures come from -G, from relocatable code before its link, or from an interleaved log. With a \
             limit, takes that limit's level.",
        UnknownFigure("unknown-figure", Error) =>
            "A budget or the baseline needs a figure that the input does not give, or that takes nvdisasm. Takes that \
             rule's level.",
        UnusedBudget("unused-budget", Warning) => "A budget entry selects no kernel, in a run that covered everything.",
        IncompleteCheck("incomplete-check", Warning) =>
            "A source, binary, setting, architecture or baseline of the project was not taken into account. An error for \
             an input that a limit or the baseline could cover.",
        Regression("regression", Error) =>
            "A kernel has lost occupancy, or gained spills or stack, since the baseline.",
        CodeRegression("code-regression", Error) =>
            "Since the baseline, FP64 or division has appeared, tensor cores or async copies have vanished, global \
             accesses are narrower, local memory or spills have entered a loop, or bank conflicts or sectors have risen.",
        BaselineLacksArch("baseline-lacks-arch", Warning) =>
            "The baseline has no entry for an architecture that was checked.",
        MissingKernel("missing-kernel", Warning) =>
            "A run that covered everything did not measure a kernel of the baseline.",
        StaleBuild("stale-build", Warning) => "The build kept an output whose source or header has changed.",
        StaleRecording("stale-recording", Warning) =>
            "Host code that names the kernel has changed since its launches were recorded or simulated.",
        NoLauncher("no-launcher", Warning) => "The helper cannot give a kernel the typed launcher that `bindings` asks for.",
        UnmatchedLaunch("unmatched-launch", Warning) =>
            "A run that covered everything found no kernel for a recorded launch.",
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
