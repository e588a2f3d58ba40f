//! From a config and a build script's additions to the files and flags to compile.

pub mod archs;
mod embedded;
mod flags;
mod inclusion;
pub mod kept;
pub mod kernel_text;
mod name_expressions;
mod planner;
mod relocation;
mod rust_code;
mod shipped;
mod sources;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::{Arch, Compiler, Cudart, Hardware, Measurement, Omission, Output, Reason, Result, Target};
use serde::{Deserialize, Serialize};

use crate::inventory::{self, Look};
use crate::nvcc::{CommandLine, Role};
use crate::{files, manifest};
use kept::{Kept, KeptLink};

pub use embedded::Embedded;
pub use flags::{FLAG_VARIABLES, Flags, HostCompiler};
pub use inclusion::Inclusion;
pub use name_expressions::keep_own as keep_own_name_expressions;
pub use planner::Planner;
pub use relocation::Relocation;
pub use rust_code::{RustCode, is_rust, may_hold_kernel_strings, may_hold_ptx};

/// Where sources are compiled from, and under what cargo settings.
#[derive(Clone, Debug, Default)]
pub struct Package {
    /// `None` for files outside any cargo package.
    pub name: Option<String>,
    pub dir: PathBuf,
    pub features: Vec<String>,
    pub target_env: String,
    /// For nvcc's `-ccbin`, where its default is not the right one.
    pub host_compiler: Option<HostCompiler>,
}

impl Package {
    /// The root of its workspace, or its own folder outside cargo.
    pub fn top(&self) -> PathBuf {
        if self.name.is_some() { manifest::workspace_root(&self.dir) } else { self.dir.clone() }
    }
}

/// What a build script or a command line adds to the config. Paths are relative to the package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Additions {
    pub files: Vec<String>,
    pub includes: Vec<String>,
    pub defines: Vec<String>,
    pub flags: Vec<String>,
    pub archs: Vec<String>,
    pub output: Option<Output>,
}

impl Additions {
    /// Where sources must be looked for, with these additions to the target.
    pub fn look(&self, target: &Target) -> Look {
        if target.sources.is_none() && self.files.is_empty() { Look::Everywhere } else { Look::WhereNamed }
    }

    pub fn parsed_archs(&self) -> Result<Vec<Arch>> {
        Arch::parse_list(&self.archs.join(","))
            .map_err(|problem| nvocc_core::error!("the build script's arch(): {problem}"))
    }
}

/// Files that build alike.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub package: Option<String>,
    /// The folder that units are relative to.
    pub root: PathBuf,
    pub output: Output,
    /// The helper generates typed launchers for its kernels.
    pub has_launchers: bool,
    pub cudart: Cudart,
    pub linkage: Linkage,
    /// Tells its device link from others of the same units.
    pub link_name: Option<String>,
    /// For the device link of another build, which has flags of its own. Otherwise it gets those of the first unit.
    pub link_flags: Option<Flags>,
    /// What that link made, if it still holds.
    pub kept_link: Option<Arc<KeptLink>>,
    pub units: Vec<Unit>,
    /// The limits with which its host code's questions to the GPU are answered.
    pub hardware: Hardware,
    /// Applied to every path that its compilers are given.
    pub relocations: Vec<Relocation>,
    /// Folders in which a new file could join the plan.
    pub source_dirs: Vec<PathBuf>,
    /// Whether a feature or target environment that is off would add sources or flags.
    pub has_dormant_parts: bool,
    /// Its `sources` also name Rust files, whose strings only the command plans.
    pub names_rust_files: bool,
    /// The PTX, cubins and fatbins among its `sources`, which are read as they are.
    pub device_code: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linkage {
    #[default]
    WholeProgram,
    Relocatable,
    LinkTimeOptimized,
}

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub source: String,
    /// In rising order of architecture.
    pub builds: Vec<(Arch, Flags)>,
    /// Its host code is part of the program, so the launches in it count.
    pub finds_launches: bool,
    /// It is C++ that launches the kernels of others. Such a unit has a plan to itself.
    pub is_only_host_code: bool,
    /// It is excluded, but others of its device link need it.
    pub is_only_linked: bool,
    /// The output of the call that it repeats.
    pub product: Option<String>,
    /// Set where `source` is a Rust file. Such a unit has a plan to itself.
    pub embedded: Option<Arc<Embedded>>,
    /// Set where the files of a real build can answer for it.
    pub kept: Option<Arc<Kept>>,
}

impl Plan {
    /// One file outside any project. For PTX, it lets nvcc say how it would run ptxas.
    pub fn for_file(source: &Path, arch: Arch, nvcc_flags: &[String]) -> Result<Self> {
        let mut flags = Flags::default();
        flags.add(&CommandLine::parse(nvcc_flags))?;
        flags.choose_host_compiler(None);
        let unit = Unit { source: files::portable(source), builds: vec![(arch, flags)], ..Unit::default() };
        Ok(Self { root: files::absolute(Path::new(".")), output: Output::Cubin, units: vec![unit], ..Self::default() })
    }

    /// Compiles against another copy of a folder, however the flags spell its paths.
    pub fn relocate(&mut self, relocation: &Relocation) {
        for (_, flags) in self.units.iter_mut().flat_map(|unit| &mut unit.builds) {
            // nvcc reads these itself, before there is any step to relocate.
            let dir = flags.dir.as_ref().unwrap_or(&self.root);
            let mut line = CommandLine::parse(&flags.nvcc);
            for argument in line.0.iter_mut().filter(|argument| argument.role == Role::OptionsFile) {
                if let Some(moved) = argument.value.as_ref().and_then(|path| relocation.apply(path, dir)) {
                    *argument = argument.with_value(moved);
                }
            }
            flags.nvcc = line.words();
        }
        for unit in &mut self.units {
            unit.kept.take_if(|kept| !kept.is_unrepeatable);
        }
        self.relocations.push(relocation.clone());
    }

    /// What tells a compile with these flags from other compiles of its source.
    pub fn settings(&self, flags: &Flags) -> Vec<String> {
        flags.settings().into_iter().chain(self.link_name.clone()).collect()
    }

    /// Whether the kernel comes from one of its jobs.
    pub fn made(&self, kernel: &Measurement) -> bool {
        let holds = |unit: &&Unit| {
            unit.source == kernel.id.unit && unit.embedded.as_ref().is_none_or(|string| string.may_define(kernel))
        };
        let mut builds = self.units.iter().filter(holds).flat_map(|unit| &unit.builds);
        builds.any(|(arch, flags)| Some(*arch) == kernel.id.arch && self.settings(flags) == kernel.provenance.settings)
    }

    /// The flags of each unit on each architecture.
    pub fn flags(&self) -> impl Iterator<Item = &Flags> {
        self.units.iter().flat_map(|unit| &unit.builds).map(|(_, flags)| flags)
    }

    pub fn flags_mut(&mut self) -> impl Iterator<Item = &mut Flags> {
        self.units.iter_mut().flat_map(|unit| &mut unit.builds).map(|(_, flags)| flags)
    }

    pub fn uses_nvrtc(&self) -> bool {
        self.flags().any(|flags| flags.compiler == Compiler::Nvrtc)
    }

    /// A source that is no unit, because `includer` seems to include it.
    pub fn omit_included(&self, path: &Path, includer: &Path) -> Omission {
        let text = files::text_or_empty(path);
        // A link drops the kernels that nothing uses, so there their absence shows nothing.
        let has_plain_kernels = self.linkage == Linkage::WholeProgram
            && kernel_text::definitions(&text, "").len() > kernel_text::templates(&text, "").len();
        let unit = files::relative(includer, &self.root);
        inventory::omit(path, &self.root, Reason::IncludedBy { unit, has_plain_kernels })
    }

    /// Each unit on each architecture.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, Arch)> {
        self.units.iter().flat_map(|unit| unit.builds.iter().map(|(arch, _)| (unit.source.as_str(), *arch)))
    }
}

impl Unit {
    pub fn text(&self, root: &Path) -> String {
        match &self.embedded {
            Some(string) => string.text.clone(),
            None => files::text_or_empty(&root.join(&self.source)),
        }
    }

    /// What its `#include` lines lead to, going by their text.
    pub fn named_headers(&self, flags: &Flags, root: &Path) -> BTreeSet<PathBuf> {
        let mut inclusion = Inclusion::new(flags.search_paths().iter().map(|dir| root.join(dir)).collect());
        inclusion.reach_of_text(&root.join(&self.source), &self.text(root))
    }

    /// PTX is shipped for the highest architecture. It is also shipped for one without a suffix, unless another such
    /// has machine code for the next GPUs, up to the next generation. PTX for `sm_90a` runs on no later GPU.
    pub fn ships_ptx_for(&self, arch: Arch) -> bool {
        Self::ships_ptx_among(&self.archs(), arch)
    }

    /// `archs` are in rising order.
    fn ships_ptx_among(archs: &[Arch], arch: Arch) -> bool {
        let next_generation = (arch.number() / 10 + 1) * 10;
        let takes_over =
            |own: &Arch| *own == own.base() && (arch.number() + 1..=next_generation).contains(&own.number());
        archs.last() == Some(&arch) || arch == arch.base() && !archs.iter().any(takes_over)
    }

    /// Whether its source can be compiled, in this or any other way.
    pub fn is_repeatable(&self) -> bool {
        self.kept.as_ref().is_none_or(|kept| !kept.is_unrepeatable)
    }

    pub fn archs(&self) -> Vec<Arch> {
        self.builds.iter().map(|(arch, _)| *arch).collect()
    }
}
