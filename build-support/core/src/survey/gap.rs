//! What a run could not take into account, with what `incomplete-check` says of it.

use super::Reason;
use crate::model::Arch;
use crate::text::{and_others, count, if_any, join, list, some_of};

const RUN_SCRIPT: &str = "`cargo nvocc build` takes them from the script itself";

/// Files go by their names in the report.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Gap {
    // The config.
    #[error("a [[when]] names the feature `{name}`, which the package lacks, so it never applies; {}", mend(.near))]
    UnknownFeature { name: String, near: Option<String> },
    #[error("no source defines the kernel of the name expression `{0}`; correct it or remove it")]
    UnusedNameExpression(String),
    /// Each template with its place.
    #[error("no instance was measured of {}; list them in `name-expressions`, with `compiler = \"nvrtc\"`",
        list(.0.iter().map(|(name, place)| format!("`{name}` at {place}"))))]
    IdleTemplates(Vec<(String, String)>),
    #[error(
        "the entries of {package} in {file} are not used, because it has a config of its own; \
         copy that baseline beside the config"
    )]
    BaselineBypassed { package: String, file: String },
    #[error("part of {0} was not measured: {1}")]
    PartOf(String, Reason),
    #[error(
        "launches were not read from the host code of {unit}{}: {reason}. `find-launches = false` does without them",
        and_others(*.total, "file")
    )]
    UnreadHostCode { unit: String, total: usize, reason: String },

    // Flags that are not in the config.
    #[error("this package builds with {builder}, {}", match .is_overruled {
        true => "but its config names sources and no flags, so those are a guess; add `flags`, or remove `sources`",
        false => "whose run compiled no kernel, so nvcc's flags are a guess. Set what the script needs to compile \
            them, have it call nvcc through NVCC or PATH, or name the `flags` in the config",
    })]
    GuessedFlags { builder: String, is_overruled: bool },
    /// The likeliest first.
    #[error("{package} compiled no kernel, and its CUDA code seems to need the feature {}. Run \
        `cargo nvocc --features {}`, or name it in the config's [build]",
        join(.features.iter().map(|name| format!("`{name}`")), " or "), .features[0])]
    FeatureOff { package: String, features: Vec<String> },
    #[error(
        "the build script of {0} may add settings in code, and has not run with this version of nvocc-build, \
         so this check used the config alone. {RUN_SCRIPT}"
    )]
    ScriptNotRun(String),
    #[error(
        "the settings that the build script of {package} adds in code may be out of date, because {cause}. {RUN_SCRIPT}"
    )]
    OldScriptRun { package: String, cause: Outdated },
    #[error("the sources and flags of `{command}` may be out of date, because {cause}; run it again")]
    OldBuild { command: String, cause: Outdated },

    // A build's calls.
    #[error("the flags of {} are unconfirmed: {changed} has changed since that was compiled, and no recorded call has \
         compiled it again. To settle that, delete those outputs or clean the build, and run it again", some_of(.outputs))]
    Unconfirmed { outputs: Vec<String>, changed: String },
    #[error(
        "the command compiled nothing, and may belong to one of several earlier builds, so the latest is \
         reported, unconfirmed. To settle that, name the build's folder in the command, or clean the build"
    )]
    SeveralBuilds,
    #[error("the figures of {unit} are those of its last compile{}, since the build changes or deletes files that it \
         reads; have `build` compile it again",
        if_any(", before ", .changed.as_ref(), " changed"))]
    Unrepeatable { unit: String, changed: Option<String> },
    #[error("the launches in {} were not read, since no recorded call of nvcc made that. Clean the build, and have \
         it call nvcc through NVCC or PATH; `exclude` what it does not make", some_of(.0))]
    UnreadLaunches(Vec<String>),
    #[error("the build compiled for {}, and nothing for {}; run it once for each --arch, or change the build",
        list(.built), list(.missing))]
    ArchsNotBuilt { built: Vec<Arch>, missing: Vec<Arch> },

    // The older side of a diff.
    #[error(
        "an #include or a variable such as CPATH leads to {0} by an absolute path, so its other version was not compiled"
    )]
    EscapedInclude(String),
    #[error("today's build has no flags for {}, which only the older revision has", some_of(.0))]
    NoFlagsFor(Vec<String>),
    #[error("both sides have the flags of today's build, despite the changes to {}", some_of(.0))]
    SameFlagsDespite(Vec<String>),
    #[error("both sides have today's {}, which cannot be made from the older sources", some_of(.0))]
    SameFiles(Vec<String>),
    #[error(
        "{0} has changed, and the older script is not run, so both sides have today's settings from code; \
         to see their effect, compare two saved reports"
    )]
    OlderScriptNotRun(String),

    // The run of a program.
    #[error("a process was not recorded in full: {0}")]
    ProcessNotRecorded(String),
    #[error("a process of {0} ended without `exit`, so its last launches may be missing")]
    ProcessWithoutExit(String),
    #[error("a process of {program} lost {}, as happens after a kernel faults", count(*.lost, "launch record"))]
    LostLaunches { program: String, lost: u64 },
    #[error("on {gpu}, the program made calls that are not modelled. They failed, so it may have gone another way than \
        on a real GPU: {}", some_of(.calls))]
    UnmodelledCalls { gpu: String, calls: Vec<String> },
    #[error("only library kernels ran, so nothing was judged; --libraries judges them")]
    OnlyLibraryKernels,
    #[error("the figures of `{kernel}` are not known{}: {why}",
        if_any(", as for ", (*.others > 0).then(|| count(*.others, "other kernel")), ""))]
    UnknownFigures { kernel: String, others: usize, why: String },

    /// As a saved report has it.
    #[error("{0}")]
    Saved(String),
}

/// Why what a build left may no longer hold.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Outdated {
    #[error("{0} has changed since")]
    Changed(String),
    #[error("it ran with other features")]
    OtherFeatures,
    #[error("it failed, perhaps before a dependency had compiled its kernels")]
    Failed,
    #[error("the records of some of its calls are gone")]
    RecordsGone,
    #[error("this cargo keeps what a script watches in a place that we do not know")]
    UnknownLayout,
}

fn mend(near: &Option<String>) -> String {
    near.as_ref().map_or("correct it".to_owned(), |near| format!("did you mean `{near}`?"))
}
