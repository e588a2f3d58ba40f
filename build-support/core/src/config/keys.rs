//! Every key of the config, for suggestions and for its JSON Schema.

use crate::rules::{Feature, Limit};

/// The form of a key's value.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Text,
    Texts,
    Archs,
    Switch,
    Choice(&'static [&'static str]),
    /// One of them, or a list.
    Choices(&'static [&'static str]),
    Percent,
    Version,
    Bytes,
    BlockSize,
    /// A value, or `{ warn = ..., deny = ... }`.
    Limit,
    Table(&'static [Key]),
    Tables(&'static [&'static [Key]]),
    Rules,
    RuleNames,
    Architectures,
}

/// Name, form and meaning.
pub type Key = (&'static str, Form, &'static str);

pub const LEVELS: &[&str] = &["deny", "warn", "allow"];
pub const OUTPUTS: &[&str] = &["fatbin", "cubin", "ptx", "static-lib"];
pub const COMPILERS: &[&str] = &["nvcc", "nvrtc"];
pub const BINDINGS: &[&str] = &["none", "cudarc"];
pub const CUDARTS: &[&str] = &["static", "shared", "none"];

/// Valid at the top level and in a `[[target]]`.
pub const BUILD: &[Key] = &[
    ("archs", Form::Archs, "The architectures to check."),
    ("build-archs", Form::Archs, "The architectures that the helper ships."),
    ("sources", Form::Texts, "The files to compile, as globs. Without it, every .cu file that no other file includes."),
    ("exclude", Form::Texts, "Files to leave out, as globs."),
    ("include", Form::Texts, "Folders to search for headers."),
    ("compiler", Form::Choice(COMPILERS), "What turns the sources into PTX."),
    ("flags", Form::Texts, "Flags for the compiler."),
    ("name-expressions", Form::Texts, "The instances of kernel templates that NVRTC makes, such as \"blur<5>\"."),
    ("output", Form::Choice(OUTPUTS), "What the helper builds."),
    ("bindings", Form::Choice(BINDINGS), "The crate that the helper generates typed launchers for."),
    ("cudart", Form::Choice(CUDARTS), "How a static library links the CUDA runtime."),
    ("rdc", Form::Switch, "Whether device code is linked across files."),
    ("find-launches", Form::Switch, "Whether launch shapes are read from the host code."),
    ("when", Form::Tables(&[WHEN]), "Conditional additions."),
];

pub const TOP: &[Key] = &[
    ("gpus", Form::Texts, "The GPUs to support, by name. Their architectures are checked too."),
    ("driver", Form::Version, "The oldest driver to support, by its CUDA version, such as \"12.4\"."),
    ("simulate", Form::Table(SIMULATE), "What `simulate` runs."),
    ("build", Form::Table(OWN_BUILD), "The project's own build, which every command runs or replays."),
    ("target", Form::Tables(&[TARGET, BUILD]), "Groups of sources that build differently."),
    (
        "budget",
        Form::Tables(&[BUDGET, LIMITS]),
        "Limits and launch shapes. Later entries override earlier ones, key by key.",
    ),
    ("rules", Form::Rules, "The level of each rule."),
    ("regression", Form::Table(REGRESSION), "How much worse than its baseline a kernel may get."),
    ("architectures", Form::Architectures, "New architectures, or corrections to known ones."),
];

pub const OWN_BUILD: &[Key] = &[
    ("profile", Form::Text, "Cargo's profile."),
    ("features", Form::Texts, "Cargo features to turn on."),
    ("default-features", Form::Switch, "Whether the default features are on."),
    ("exec", Form::Text, "A shell command, such as \"make -j8\", to run in place of cargo."),
];

pub const SIMULATE: &[Key] = &[("command", Form::Text, "A shell command, such as \"cargo test --no-fail-fast\".")];

pub const TARGET: &[Key] = &[("name", Form::Text, "The name that build.rs passes to compile().")];

pub const WHEN: &[Key] = &[
    ("archs", Form::Archs, "Applies on any of these architectures, such as \"<sm_80\"."),
    ("features", Form::Texts, "Applies when any of these cargo features is on."),
    ("target-env", Form::Texts, "Applies for any of these target environments, such as \"msvc\"."),
    ("flags", Form::Texts, "Flags to add."),
    ("sources", Form::Texts, "Files to add."),
    ("exclude", Form::Texts, "Files to leave out."),
];

pub const BUDGET: &[Key] = &[
    ("kernels", Form::Texts, "Selects kernels by name or symbol; * is the only wildcard."),
    ("files", Form::Texts, "Selects kernels by the file that is compiled or that defines them."),
    ("archs", Form::Archs, "Selects architectures, such as \">=sm_90\"."),
    ("block-size", Form::BlockSize, "Threads per block at launch."),
    ("dynamic-shared", Form::Bytes, "Dynamic shared memory per block at launch."),
    ("dynamic-shared-per-thread", Form::Bytes, "Further dynamic shared memory for each thread of the block."),
    ("carveout", Form::Percent, "The preferred shared-memory carve-out."),
    ("forbid", Form::Choices(&Feature::NAMES), "Kinds of instruction that the machine code must not have."),
    ("require", Form::Choices(&Feature::NAMES), "Kinds of instruction that it must have."),
    ("level", Form::Choice(LEVELS), "The level of this entry's limits or, if it has none, of those it inherits."),
    ("allow", Form::RuleNames, "Rules to silence for the kernels that this entry selects."),
    ("reason", Form::Text, "Why; shown with its findings."),
];

/// The other keys of a `[[budget]]`.
pub const LIMITS: &[Key] = &{
    let mut keys = [("", Form::Limit, ""); Limit::ALL.len()];
    let mut index = 0;
    while index < keys.len() {
        keys[index] = (Limit::ALL[index].name(), Form::Limit, Limit::ALL[index].meaning());
        index += 1;
    }
    keys
};

pub const REGRESSION: &[Key] = &[
    ("occupancy", Form::Percent, "Percentage points of occupancy that may be lost."),
    ("spill", Form::Bytes, "Bytes by which spill stores and spill loads may each grow."),
    ("spill-stores", Form::Bytes, "Bytes by which spill stores may grow."),
    ("spill-loads", Form::Bytes, "Bytes by which spill loads may grow."),
    ("stack", Form::Bytes, "Bytes by which the stack may grow."),
];

pub fn names(groups: &[&[Key]]) -> Vec<&'static str> {
    groups.iter().flat_map(|keys| keys.iter().map(|key| key.0)).collect()
}
