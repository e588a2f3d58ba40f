//! Why a file or folder is no unit of a run, with what a report says of it.

use super::InputState;
use crate::model::Arch;
use crate::text::{collapsed, join, list};

const USE_SIMULATE: &str = "`cargo nvocc simulate -- COMMAND` measures what the program really compiles";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    // Left out on purpose. The first three hold a line of the config, such as `nvocc.toml:4`.
    #[error("{0}")]
    Excluded(String),
    #[error("its condition is off, at {0}")]
    ConditionOff(String),
    #[error("it is not in `sources`, at {0}")]
    NotInSources(String),
    #[error("neither `sources` nor the build script names it")]
    NotNamed,
    #[error("{0}")]
    Foreign(Foreign),
    #[error("no source is named in it, and it is large, so it was not listed")]
    NotListed,
    #[error("it belongs to the package {0}")]
    OtherPackage(String),
    #[error("it is a saved report, beside other inputs; name it to read it")]
    SavedReport,
    #[error("no Rust code includes it; name it in `sources` to check it")]
    DeviceCode,
    #[error("it cannot run on {}, as it has code only for {}", list(.wanted), list(.held))]
    OtherArchs { wanted: Vec<Arch>, held: Vec<Arch> },
    #[error("no recorded call of the build compiled it")]
    NotCompiled,
    #[error("another build made it")]
    OtherBuild,
    #[error("its source is gone")]
    SourceGone,

    // Measured as part of another input.
    #[error("its kernels were measured in other inputs")]
    Duplicate,
    /// By the text of its `#include` lines. Only the compile shows whether that holds.
    #[error("{unit} includes it")]
    IncludedBy { unit: String, has_plain_kernels: bool },

    // It should have been measured.
    #[error("it cannot be listed ({0}); name the `sources`, or `exclude` it")]
    Unreadable(String),
    #[error("it belongs to no package; name it in the workspace's `sources` or `exclude`")]
    NoPackage,
    #[error("Rust code includes it, and it is neither PTX nor a binary; restore it, or `exclude` it")]
    NoDeviceCode,
    #[error(
        "Rust code includes it as text, and no source does. Name it in `sources` or `exclude`, or else {USE_SIMULATE}"
    )]
    IncludedAsText,
    #[error("the program assembles this kernel's source while it runs; {USE_SIMULATE}")]
    AssembledAtRunTime,
    #[error("it is PTX; check the program that embeds it, or keep it in a .ptx file and check that")]
    PtxString,
    #[error("it does not compile alone for {}: {error}. Put the program's options in `flags`; or else {USE_SIMULATE}", list(.archs))]
    StringFailed { archs: Vec<Arch>, error: String },
    #[error(
        "it yields no kernel by itself. List a template's instances in `name-expressions`, with \
         `compiler = \"nvrtc\"`; or else {USE_SIMULATE}"
    )]
    StringWithoutKernel,
    #[error("it holds pieces of PTX that the program puts together while it runs; {USE_SIMULATE}")]
    PtxFragments,
    #[error("the driver links its relocatable PTX anew on {0}, so it has no figures there; build it for {0} too")]
    LinkedByDriver(Arch),
    #[error("{}: {problem}", needs_ptxas(.archs))]
    NeedsPtxas { archs: Vec<Arch>, problem: String },
    #[error("nvcc runs a step that we do not know, which may compile kernels of its own; update cargo-nvocc")]
    UnknownStep,
    #[error("its tile kernels are measured only in an object or a static library, and with no device link")]
    TileCodeSkipped,
    #[error("it has a fatbin entry of kind {0}, which we cannot read and which may hold kernels; update cargo-nvocc")]
    UnknownEntry(u16),
    #[error("it holds tile kernels with no machine code for {0}; compile them for that architecture")]
    TileCode(Arch),
    #[error("it defines a kernel, and is no .cu file. Name it in `sources` or `exclude`")]
    KernelInCpp,
    #[error(
        "its text depends on the macro{} {}, which the program can set. If it does not, add {} to `flags`, and otherwise \
         its -D options; or else {USE_SIMULATE}",
        if .0.len() > 1 { "s" } else { "" }, list(.0), join(.0.iter().map(|name| format!("-U{name}")), " ")
    )]
    SettableMacros(Vec<String>),
    #[error(
        "its text depends on __CUDA_ARCH__, and the target that the program asks for is not known. Set \
         `compiler = \"nvrtc\"`, with -arch=compute_XX in `flags` unless it is the GPU's own; or else {USE_SIMULATE}"
    )]
    UnknownTarget,
    #[error("its compiler is not nvcc; check the object that it makes")]
    NotNvcc,
    #[error("it is compiled to OptiX IR, which has no figures until OptiX finishes it on a GPU")]
    OptixIr,
    #[error("its call of nvcc could not be recorded: {0}")]
    NotRecorded(String),
    #[error("nvcc's files could not be kept, and its compile cannot be repeated")]
    NotKept,
    #[error(
        "another command compiled it, and nothing shows whether this build uses it too. \
         Delete it, so that this build compiles it if it does, or `exclude` it"
    )]
    UnclearBuild,
    #[error(
        "an earlier run compiled it to a temporary file, and this one did not. \
         Clean the build, or `exclude` it if it is no longer built"
    )]
    OutputLost,
    #[error("it is newer than the build whose flags were used; run that again")]
    NewerThanBuild,
    #[error("it has changed since the build script wrote a source of that name; have cargo watch it")]
    NewerThanItsCopy,
    /// With the error that says why.
    #[error("{}", collapsed(.0))]
    Failed(String),

    /// As a saved report has it.
    #[error("{1}")]
    Saved(InputState, String),
}

/// Why a folder holds nothing of the project's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Foreign {
    #[error("it is hidden")]
    Hidden,
    #[error("it is cargo's target folder")]
    CargoTarget,
    #[error("it holds a build system's tests of the compiler")]
    CompilerTests,
    #[error("it holds the dependencies that CMake fetched")]
    Fetched,
    #[error("it holds installed packages")]
    Installed,
    #[error("its CACHEDIR.TAG marks it as a cache")]
    TaggedAsCache,
}

fn needs_ptxas(archs: &[Arch]) -> String {
    match archs {
        [] => "it holds PTX, which needs ptxas or another --arch".to_owned(),
        _ => format!("it runs on {} through its PTX, which needs ptxas", list(archs)),
    }
}

impl Reason {
    pub(crate) fn is_on_purpose(&self) -> bool {
        use Reason::*;
        let is_by_config = matches!(self, Excluded(_) | ConditionOff(_) | NotInSources(_) | NotNamed | NotListed);
        let is_by_command = matches!(self, Foreign(_) | OtherPackage(_) | SavedReport | DeviceCode | OtherArchs { .. });
        is_by_config || is_by_command || matches!(self, NotCompiled | OtherBuild | SourceGone)
    }
}
