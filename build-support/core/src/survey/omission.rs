//! Why a run left something out.

use super::State;
use crate::model::Arch;

#[derive(Clone, Debug, PartialEq)]
pub enum Omission {
    /// A file or folder that is no unit of the run, by its name in the report.
    Input(String, Reason),
    /// A setting, architecture or build that the run could not take into account.
    Gap(Gap),
    /// What the user did not ask for. It is no finding, but a kernel's absence then shows less.
    Unselected(Unselected),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unselected {
    /// Some sources, targets or features of the package.
    Units,
    Archs,
    /// Other packages under the same config.
    Packages,
    OtherShards,
    /// Any kernel at all, even beside one that was seen, as in the run of a program.
    Kernels,
}

/// Why an input is no unit. A `place` is a line of the config, such as `nvocc.toml:4`.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    // Left out on purpose.
    Excluded {
        place: String,
    },
    ConditionOff {
        place: String,
    },
    NotInSources {
        place: String,
    },
    NotNamed,
    Foreign(Foreign),
    /// A large folder in which the run needs nothing.
    NotListed,
    OtherPackage(String),
    SavedReport,
    DeviceCode,
    OtherArchs {
        wanted: Vec<Arch>,
        held: Vec<Arch>,
    },
    NotCompiled,
    OtherBuild,
    SourceGone,

    // Measured as part of another input.
    Duplicate,
    /// By the text of its `#include` lines. Only the compile shows whether that holds.
    IncludedBy {
        unit: String,
        has_plain_kernels: bool,
    },

    // It should have been measured.
    Unreadable(String),
    NoPackage,
    NamedByRust,
    IncludedAsText,
    AssembledAtRunTime,
    PtxString,
    StringFailed {
        archs: Vec<Arch>,
        error: String,
        is_nvrtc: bool,
    },
    StringWithoutKernel {
        is_nvrtc: bool,
    },
    PtxFragments,
    NoCodeFor(Arch),
    NeedsPtxas {
        archs: Vec<Arch>,
        problem: String,
    },
    NotNvcc,
    OptixIr,
    NotRecorded(String),
    NotKept,
    UnclearBuild,
    OutputLost,
    NewerThanBuild,
    NewerThanItsCopy,
    /// With the error that says why.
    Failed(String),

    /// As a saved report has it.
    Saved(State),
}

/// Why a folder holds nothing of the project's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    Hidden,
    CargoTarget,
    CompilerTests,
    Fetched,
    Installed,
    TaggedAsCache,
}

/// Each is an `incomplete-check` finding. Files go by their names in the report.
#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    // The config.
    UnknownFeature {
        name: String,
        near: Option<String>,
    },
    UnusedNameExpression(String),
    /// Each template with its place.
    IdleTemplates(Vec<(String, String)>),
    BaselineBypassed {
        package: String,
        file: String,
    },
    PartOf(String, Reason),

    // Flags that are not in the config.
    GuessedFlags {
        builder: String,
        are_kept_later: bool,
    },
    ScriptNotRun {
        package: String,
    },
    OldScriptRun {
        package: String,
        cause: Outdated,
    },
    OldBuild {
        command: String,
        cause: Outdated,
    },

    // A build's calls.
    Unconfirmed {
        outputs: Vec<String>,
        changed: String,
    },
    SeveralBuilds,
    Unrepeatable {
        units: Vec<String>,
        changed: Option<String>,
    },
    /// Files with host code that no recorded call made.
    UnreadLaunches(Vec<String>),
    ArchsNotBuilt {
        built: Vec<Arch>,
        missing: Vec<Arch>,
    },

    // The older side of a diff.
    EscapedInclude(String),
    NoFlagsFor(Vec<String>),
    SameFlagsDespite(Vec<String>),
    SameFiles(Vec<String>),
    OlderScriptNotRun(String),

    // The run of a program.
    ProcessNotRecorded(String),
    ProcessWithoutExit {
        program: String,
    },
    LostLaunches {
        program: String,
        count: u64,
    },
    OnlyLibraryKernels,
    UnknownFigures {
        kernels: Vec<String>,
        why: String,
    },

    /// As a saved report has it.
    Saved(String),
}

/// Why what a build left may no longer hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Outdated {
    Changed(String),
    OtherFeatures,
    RecordsGone,
    UnknownLayout,
}

impl From<Gap> for Omission {
    fn from(gap: Gap) -> Self {
        Self::Gap(gap)
    }
}

impl From<Unselected> for Omission {
    fn from(part: Unselected) -> Self {
        Self::Unselected(part)
    }
}

impl Reason {
    pub(crate) fn is_on_purpose(&self) -> bool {
        matches!(
            self,
            Self::Excluded { .. }
                | Self::ConditionOff { .. }
                | Self::NotInSources { .. }
                | Self::NotNamed
                | Self::Foreign(_)
                | Self::NotListed
                | Self::OtherPackage(_)
                | Self::SavedReport
                | Self::DeviceCode
                | Self::OtherArchs { .. }
                | Self::NotCompiled
                | Self::OtherBuild
                | Self::SourceGone
        )
    }
}

impl Omission {
    /// Whether the package may have units that the run does not know of.
    pub(crate) fn hides_units(&self) -> bool {
        matches!(
            self,
            Self::Unselected(Unselected::Units | Unselected::OtherShards | Unselected::Kernels)
                | Self::Gap(Gap::ScriptNotRun { .. } | Gap::OldScriptRun { .. } | Gap::OldBuild { .. })
                | Self::Input(_, Reason::Unreadable(_))
        )
    }

    /// Whether the config may apply to more than the run's units and architectures.
    pub(crate) fn hides_part_of_the_config(&self) -> bool {
        self.hides_units() || matches!(self, Self::Unselected(_) | Self::Gap(Gap::ArchsNotBuilt { .. }))
    }
}
