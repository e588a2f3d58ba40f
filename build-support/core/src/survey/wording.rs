//! What a report says of each omission.

use std::fmt;

use super::{Foreign, Gap, Outdated, Reason};
use crate::text::{count, join, some_of};

const USE_RECORD: &str = "`cargo nvocc record -- COMMAND` measures what the program really compiles";
const USE_BUILD: &str = "`cargo nvocc build` uses the real ones";
const RUN_SCRIPT: &str = "Run `cargo build` with this check's features first, or `cargo nvocc build`";

fn with_nvrtc(is_nvrtc: bool) -> &'static str {
    if is_nvrtc { "" } else { ", with `compiler = \"nvrtc\"`" }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Excluded { place } => f.write_str(place),
            Self::ConditionOff { place } => write!(f, "its condition is off, at {place}"),
            Self::NotInSources { place } => write!(f, "it is not in `sources`, at {place}"),
            Self::NotNamed => f.write_str("neither `sources` nor the build script names it"),
            Self::Foreign(kind) => kind.fmt(f),
            Self::NotListed => f.write_str("no source is named in it, and it is large, so it was not listed"),
            Self::OtherPackage(name) => write!(f, "it belongs to the package {name}"),
            Self::SavedReport => f.write_str("it is a saved report, beside other inputs; name it to read it"),
            Self::DeviceCode => f.write_str("a package is checked from its sources; name this file to check it"),
            Self::OtherArchs { wanted, held } => {
                write!(f, "it holds no kernel for {}, only for {}", join(wanted, ", "), join(held, ", "))
            }
            Self::NotCompiled => f.write_str("no recorded call of the build compiled it"),
            Self::OtherBuild => f.write_str("another build made it"),
            Self::SourceGone => f.write_str("its source is gone"),
            Self::Duplicate => f.write_str("its kernels were measured in other inputs"),
            Self::IncludedBy { unit, .. } => write!(f, "{unit} includes it"),
            Self::Unreadable(cause) => write!(f, "it cannot be listed ({cause}); name the `sources`, or `exclude` it"),
            Self::NoPackage => {
                f.write_str("it belongs to no package; name it in the workspace's `sources` or `exclude`")
            }
            Self::NamedByRust => {
                f.write_str("Rust code names it, and it has no source here; check it by its path, or `exclude` it")
            }
            Self::IncludedAsText => write!(
                f,
                "Rust code includes it as text, and no source does. Name it in `sources` or `exclude`, or else {USE_RECORD}"
            ),
            Self::AssembledAtRunTime => {
                write!(f, "the program assembles this kernel's source while it runs; {USE_RECORD}")
            }
            Self::PtxString => {
                f.write_str("it is PTX; check the program that embeds it, or keep it in a .ptx file and check that")
            }
            Self::StringFailed { archs, error, is_nvrtc } => write!(
                f,
                "the string does not compile alone for {}: {error}. Put the program's options in `flags`{}; or else {USE_RECORD}",
                join(archs, ", "),
                with_nvrtc(*is_nvrtc)
            ),
            Self::StringWithoutKernel { is_nvrtc } => write!(
                f,
                "the string yields no kernel by itself. List a template's instances in `name-expressions`{}; or else {USE_RECORD}",
                with_nvrtc(*is_nvrtc)
            ),
            Self::PtxFragments => {
                write!(f, "it holds pieces of PTX that the program puts together while it runs; {USE_RECORD}")
            }
            Self::NoCodeFor(arch) => write!(f, "it holds kernels with no code that runs on {arch}"),
            Self::NeedsPtxas { archs, problem } if archs.is_empty() => {
                write!(f, "it holds PTX, which needs ptxas or another --arch: {problem}")
            }
            Self::NeedsPtxas { archs, problem } => {
                write!(f, "it runs on {} through its PTX, which needs ptxas: {problem}", join(archs, ", "))
            }
            Self::NotNvcc => f.write_str("its compiler is not nvcc; check the object that it makes"),
            Self::OptixIr => {
                f.write_str("it is compiled to OptiX IR, which has no figures until OptiX finishes it on a GPU")
            }
            Self::NotRecorded(problem) => write!(f, "its call of nvcc could not be recorded: {problem}"),
            Self::NotKept => f.write_str("nvcc's files could not be kept, and its compile cannot be repeated"),
            Self::UnclearBuild => f.write_str(
                "another command compiled it, and nothing shows whether this build uses it too. \
                 Delete it, so that this build compiles it if it does, or `exclude` it",
            ),
            Self::OutputLost => f.write_str(
                "an earlier run compiled it to a temporary file, and this one did not. \
                 Clean the build, or `exclude` it if it is no longer built",
            ),
            Self::NewerThanBuild => {
                f.write_str("it is newer than the build whose flags were used; run `cargo nvocc build` again")
            }
            Self::NewerThanItsCopy => {
                f.write_str("it has changed since the build script wrote a source of that name; have cargo watch it")
            }
            Self::Failed(problem) => f.write_str(&join(problem.split_whitespace(), " ")),
            Self::Saved(state) => f.write_str(state.reason().unwrap_or_default()),
        }
    }
}

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hidden => "it is hidden",
            Self::CargoTarget => "it is cargo's target folder",
            Self::CompilerTests => "it holds a build system's tests of the compiler",
            Self::Fetched => "it holds the dependencies that CMake fetched",
            Self::Installed => "it holds installed packages",
            Self::TaggedAsCache => "its CACHEDIR.TAG marks it as a cache",
        })
    }
}

impl fmt::Display for Outdated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(name) => write!(f, "{name} has changed since"),
            Self::OtherFeatures => f.write_str("it ran with other features"),
            Self::RecordsGone => f.write_str("the records of some of its calls are gone"),
            Self::UnknownLayout => f.write_str("this cargo keeps what a script watches in a place that we do not know"),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownFeature { name, near } => {
                let advice = near.as_ref().map_or("correct it".to_owned(), |near| format!("did you mean `{near}`?"));
                write!(
                    f,
                    "a [[when]] names the feature `{name}`, which the package lacks, so it never applies; {advice}"
                )
            }
            Self::UnusedNameExpression(name) => {
                write!(f, "no source defines the kernel of the name expression `{name}`; correct it or remove it")
            }
            Self::IdleTemplates(templates) => write!(
                f,
                "no instance was measured of {}; list them in `name-expressions`, with `compiler = \"nvrtc\"`",
                join(templates.iter().map(|(name, place)| format!("`{name}` at {place}")), ", ")
            ),
            Self::BaselineBypassed { package, file } => write!(
                f,
                "the entries of {package} in {file} are not used, because it has a config of its own; \
                 copy that baseline beside the config"
            ),
            Self::PartOf(input, reason) => write!(f, "part of {input} was not measured: {reason}"),
            Self::GuessedFlags { builder, are_kept_later } => write!(
                f,
                "this package builds with {builder}, so `check` is guessing nvcc's flags; {USE_BUILD}{}",
                if *are_kept_later { ", and later checks keep them" } else { "" }
            ),
            Self::ScriptNotRun { package } => write!(
                f,
                "the build script of {package} may add settings in code, and has not run with this version of \
                 nvocc-build, so this check used the config alone. {RUN_SCRIPT}"
            ),
            Self::OldScriptRun { package, cause } => write!(
                f,
                "the settings that the build script of {package} adds in code may be out of date, because {cause}. \
                 {RUN_SCRIPT}"
            ),
            Self::OldBuild { command, cause } => write!(
                f,
                "the sources and flags of `{command}` may be out of date, because {cause}; run `cargo nvocc build` again"
            ),
            Self::Unconfirmed { outputs, changed } => write!(
                f,
                "the flags of {} are unconfirmed: {changed} has changed since that was compiled, and no recorded call \
                 has compiled it again. To settle that, delete those outputs or clean the build, and run \
                 `cargo nvocc build` again",
                some_of(outputs)
            ),
            Self::SeveralBuilds => f.write_str(
                "the command compiled nothing, and may belong to one of several earlier builds, so the latest is \
                 reported, unconfirmed. To settle that, name the build's folder in the command, or clean the build",
            ),
            Self::Unrepeatable { units, changed } => write!(
                f,
                "the figures of {} are those of its last compile{}, since the build changes or deletes files that it \
                 reads; have the build compile it again under `cargo nvocc build`",
                some_of(units),
                changed.as_ref().map(|name| format!(", before {name} changed")).unwrap_or_default()
            ),
            Self::UnreadLaunches(files) => write!(
                f,
                "the launches in {} were not read, since no recorded call of nvcc made that. Clean the build, and have \
                 it call nvcc through NVCC or PATH; `exclude` what it does not make",
                some_of(files)
            ),
            Self::ArchsNotBuilt { built, missing } => write!(
                f,
                "the build compiled for {}, and nothing for {}; run it once for each --arch, or change the build",
                join(built, ", "),
                join(missing, ", ")
            ),
            Self::EscapedInclude(path) => write!(
                f,
                "an #include or a variable such as CPATH leads to {path} by an absolute path, so its other version was \
                 not compiled"
            ),
            Self::NoFlagsFor(files) => {
                write!(f, "today's build has no flags for {}, which only the older revision has", some_of(files))
            }
            Self::SameFlagsDespite(files) => {
                write!(f, "both sides have the flags of today's build, despite the changes to {}", some_of(files))
            }
            Self::SameFiles(files) => {
                write!(f, "both sides have today's {}, which cannot be made from the older sources", some_of(files))
            }
            Self::OlderScriptNotRun(file) => write!(
                f,
                "{file} has changed, and the older script is not run, so both sides have today's settings from code; \
                 to see their effect, compare two saved reports"
            ),
            Self::ProcessNotRecorded(problem) => write!(f, "a process was not recorded in full: {problem}"),
            Self::ProcessWithoutExit { program } => {
                write!(f, "a process of {program} ended without `exit`, so its last launches may be missing")
            }
            Self::LostLaunches { program, count: lost } => {
                write!(
                    f,
                    "a process of {program} lost {}, as happens after a kernel faults",
                    count(*lost, "launch record")
                )
            }
            Self::OnlyLibraryKernels => {
                f.write_str("only library kernels ran, so nothing was judged; --libraries judges them")
            }
            Self::UnknownFigures { kernels, why } => {
                let others = match kernels.len().saturating_sub(1) {
                    0 => String::new(),
                    more => format!(", as for {}", count(more, "other kernel")),
                };
                write!(f, "the figures of `{}` are not known{others}: {why}", join(kernels.first(), ""))
            }
            Self::Saved(text) => f.write_str(text),
        }
    }
}
