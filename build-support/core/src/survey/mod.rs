//! All that a run found in one package: its kernels, what it left out, and what went wrong.

mod gap;
mod input;
mod launches;
mod module;
mod omission;
mod reason;
mod refusal;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::kernel::Measurement;
use crate::lists::extend_unique;
use crate::model::Arch;
use crate::names::Shorthands;
use crate::text;

pub use gap::{Gap, Outdated};
pub use input::{Input, InputState, place_of_string};
pub use launches::ForeignLaunch;
pub use module::{Load, LoadedCode, Module, ModuleFrom};
pub use omission::{Omission, Unselected};
pub use reason::{Foreign, Reason};
pub use refusal::{Refusal, RefusedCall};

/// Where a package's sources and flags come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// Files that are read as they are.
    #[default]
    Files,
    /// Default flags, since nothing names any.
    Guess,
    /// The config, or the command line.
    Config,
    /// The config, with what a build script adds to it.
    Helper,
    /// The recorded calls of a real build.
    Build,
    Database,
}

/// Files go by their names in the report.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// `None` for files outside any cargo package.
    pub package: Option<String>,
    pub origin: Origin,
    pub kernels: Vec<Measurement>,
    /// What the driver is given, where a file or a build shows that.
    pub modules: Vec<Module>,
    pub foreign_launches: Vec<ForeignLaunch>,
    /// Each unit whose launches could not be read, with the reason.
    pub unread_host_code: Vec<(String, String)>,
    /// The host code of some unit was not looked at.
    pub skips_host_code: bool,
    /// Some unit was not read for launches, since its text has none. It can still hand out a kernel's address.
    pub may_hide_addresses: bool,
    /// Some source may fit a kernel's bounds or block to the GPU, by `__CUDA_ARCH__` or by asking about the kernel.
    pub may_adapt: bool,
    /// The cargo features that are on and can bear on its kernels, sorted. `None` where none can, or where they are not known.
    pub features: Option<Vec<String>>,
    pub shorthands: Shorthands,
    /// The architectures that were asked for.
    pub archs: BTreeSet<Arch>,
    /// Each unit on each architecture that it was compiled for, with or without a kernel.
    pub jobs: Vec<(String, Arch)>,
    /// The files that were compiled or read.
    pub measured: BTreeSet<String>,
    /// The sources and texts with kernels that a compile read on its way.
    pub included: BTreeSet<String>,
    /// A build's outputs that were read as files, since no recorded call made them.
    pub unrecorded: Vec<String>,
    pub omissions: Vec<Omission>,
    pub failures: Vec<Failure>,
    pub refusals: Vec<Refusal>,
    /// Each source whose output the build kept, with a file that has changed since.
    pub stale: Vec<(String, String)>,
    pub notes: Vec<String>,
}

/// Something that could not be measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Failure {
    /// The cargo package.
    pub package: Option<String>,
    /// The file.
    pub unit: Option<String>,
    /// The architectures that failed in this way.
    pub archs: Vec<Arch>,
    /// What went wrong, with the compiler's own words.
    pub message: String,
}

impl Survey {
    pub fn of(package: Option<&str>) -> Self {
        Self { package: package.map(str::to_owned), ..Self::default() }
    }

    pub fn add_job(&mut self, unit: &str, arch: Arch) {
        self.jobs.push((unit.to_owned(), arch));
        self.measured.insert(unit.to_owned());
    }

    pub fn leave_out(&mut self, path: &str, reason: Reason) {
        self.omissions.push(Omission::Input(path.to_owned(), reason));
    }

    pub fn note(&mut self, note: impl Into<Option<String>>) {
        extend_unique(&mut self.notes, note.into());
    }

    pub fn omit(&mut self, omission: impl Into<Omission>) {
        self.omissions.push(omission.into());
    }

    /// Failures that differ only in their architecture become one.
    pub fn fail(&mut self, unit: Option<&str>, arch: Option<Arch>, problem: impl ToString) {
        let message = problem.to_string();
        match self.failures.iter_mut().find(|known| known.unit.as_deref() == unit && known.message == message) {
            Some(known) => extend_unique(&mut known.archs, arch),
            None => self.failures.push(Failure {
                package: self.package.clone(),
                unit: unit.map(str::to_owned),
                archs: arch.into_iter().collect(),
                message,
            }),
        }
    }

    /// Whether a failure is of this unit, or names none.
    pub fn may_have_failed(&self, unit: &str) -> bool {
        self.failures.iter().any(|failure| failure.unit.as_deref().is_none_or(|failed| failed == unit))
    }

    pub fn absorb(&mut self, other: Survey) {
        self.kernels.extend(other.kernels);
        extend_unique(&mut self.modules, other.modules);
        self.foreign_launches.extend(other.foreign_launches);
        self.unread_host_code.extend(other.unread_host_code);
        self.skips_host_code |= other.skips_host_code;
        self.may_hide_addresses |= other.may_hide_addresses;
        self.may_adapt |= other.may_adapt;
        self.features = self.features.take().or(other.features);
        self.archs.extend(other.archs);
        self.jobs.extend(other.jobs);
        self.measured.extend(other.measured);
        self.included.extend(other.included);
        self.unrecorded.extend(other.unrecorded);
        self.omissions.extend(other.omissions);
        self.failures.extend(other.failures);
        self.refusals.extend(other.refusals);
        extend_unique(&mut self.stale, other.stale);
        extend_unique(&mut self.notes, other.notes);
    }

    /// Gives each file that was compiled or read another name.
    pub fn rename(&mut self, name_of: impl Fn(&str) -> String) {
        let rename = |name: &mut String| *name = name_of(name);
        self.foreign_launches.iter_mut().flat_map(|foreign| &mut foreign.launch.file).for_each(rename);
        for kernel in &mut self.kernels {
            rename(&mut kernel.id.unit);
            kernel.definition.iter_mut().for_each(|at| rename(&mut at.file));
            kernel.launches.iter_mut().flat_map(|launch| &mut launch.file).for_each(rename);
        }
        for names in [&mut self.measured, &mut self.included] {
            *names = names.iter().map(|name| name_of(name)).collect();
        }
        self.modules.iter_mut().for_each(|module| rename(&mut module.unit));
        self.jobs.iter_mut().for_each(|(unit, _)| rename(unit));
        self.failures.iter_mut().flat_map(|failure| &mut failure.unit).for_each(rename);
        self.unread_host_code.iter_mut().for_each(|(unit, _)| rename(unit));
        self.stale.iter_mut().flat_map(|(unit, changed)| [unit, changed]).for_each(rename);
    }
}

impl Failure {
    /// One that no single file is to blame for.
    pub fn of_run(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let archs = if self.archs.is_empty() { String::new() } else { format!(" for {}", text::list(&self.archs)) };
        match self.unit.as_ref().or(self.package.as_ref()) {
            Some(what) => write!(f, "cannot measure {what}{archs}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
