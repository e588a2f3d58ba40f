//! All that a run found in one package: its kernels, an account of its inputs, and what went wrong.

mod coverage;
mod input;
mod launches;

pub use coverage::Coverage;
pub use input::{Input, State};

use serde::{Deserialize, Serialize};

use crate::kernel::{Launch, Measurement};
use crate::lists::extend_unique;
use crate::model::Arch;
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// `None` for files outside any cargo package.
    pub package: Option<String>,
    pub kernels: Vec<Measurement>,
    /// By symbol: launches of kernels that another unit defines.
    pub foreign_launches: Vec<(String, Launch)>,
    /// Each unit whose launches could not be read, with the reason.
    pub unread_host_code: Vec<(String, String)>,
    pub inputs: Vec<Input>,
    pub failures: Vec<Failure>,
    /// Settings, architectures and baselines that were not taken into account.
    pub gaps: Vec<String>,
    /// Each source whose output the build kept, with a file that has changed since.
    pub stale: Vec<(String, String)>,
    pub notes: Vec<String>,
    pub coverage: Coverage,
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

    pub fn add(&mut self, kernels: Vec<Measurement>) {
        for kernel in &kernels {
            self.coverage.add(&kernel.id.unit, kernel.id.arch);
        }
        self.kernels.extend(kernels);
    }

    pub fn account(&mut self, path: &str, state: State) {
        self.inputs.push(Input { path: path.to_owned(), state });
    }

    pub fn note(&mut self, note: impl Into<Option<String>>) {
        extend_unique(&mut self.notes, note.into());
    }

    pub fn gap(&mut self, gap: impl Into<Option<String>>) {
        extend_unique(&mut self.gaps, gap.into());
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

    /// The other's claim to have covered everything is not taken over.
    pub fn absorb(&mut self, other: Survey) {
        self.kernels.extend(other.kernels);
        self.foreign_launches.extend(other.foreign_launches);
        self.unread_host_code.extend(other.unread_host_code);
        self.inputs.extend(other.inputs);
        self.failures.extend(other.failures);
        extend_unique(&mut self.stale, other.stale);
        extend_unique(&mut self.gaps, other.gaps);
        extend_unique(&mut self.notes, other.notes);
        self.coverage.absorb(other.coverage);
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let archs =
            if self.archs.is_empty() { String::new() } else { format!(" for {}", text::join(&self.archs, ", ")) };
        match self.unit.as_ref().or(self.package.as_ref()) {
            Some(what) => write!(f, "cannot measure {what}{archs}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
