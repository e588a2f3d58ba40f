//! What a rule found.

use serde::{Deserialize, Serialize};

use crate::kernel::{Identity, Measurement};
use crate::model::Arch;
use crate::names::{self, Name};
use crate::rules::{Level, Rule};
use crate::survey::place_of_string;
use crate::verdict::{self, About, BudgetSource, Row};

/// One rule firing for one kernel on one architecture, or for a config entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's name, such as `max-registers`.
    pub rule: String,
    /// How much it matters.
    pub level: Level,
    /// The kernel's readable name.
    pub kernel: Option<String>,
    /// The kernel's symbol.
    pub symbol: Option<String>,
    /// The cargo package.
    pub package: Option<String>,
    /// The file that was compiled or read.
    pub unit: Option<String>,
    /// The kernel's variant.
    pub variant: Option<String>,
    /// The architecture.
    pub arch: Option<Arch>,
    /// The file that holds the kernel's definition.
    pub file: Option<String>,
    /// The line of the definition.
    pub line: Option<u32>,
    /// The file of the launch that it holds at.
    pub launch_file: Option<String>,
    /// The line of that launch.
    pub launch_line: Option<u32>,
    /// The file of the instructions that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_file: Option<String>,
    /// Their line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_line: Option<u32>,
    /// Whether it holds only at a launch that may not run, or of a module that may load after all.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    /// What is wrong.
    pub message: String,
    /// What to do next.
    pub help: Option<String>,
    /// The config line that set the limit.
    #[doc(hidden)]
    pub budget: Option<BudgetSource>,
}

#[doc(hidden)]
impl Finding {
    pub fn of_kernel(kernel: &Measurement, finding: &verdict::Finding) -> Self {
        Self {
            kernel: Some(kernel.name.clone()),
            symbol: Some(kernel.figures.symbol.clone()),
            file: kernel.definition.as_ref().map(|at| at.file.clone()),
            line: kernel.definition.as_ref().map(|at| at.line),
            ..Self::bare(finding).placed(&kernel.id)
        }
    }

    pub fn of_package(package: Option<&str>, about: &About, finding: &verdict::Finding) -> Self {
        let bare = Self { package: package.map(str::to_owned), ..Self::bare(finding) };
        match about {
            About::Package => bare,
            About::File(path) => match place_of_string(path) {
                Some((file, line)) => {
                    Self { unit: Some(file.to_owned()), file: Some(file.to_owned()), line: Some(line), ..bare }
                }
                None => Self { unit: Some(path.clone()), ..bare },
            },
            About::Kernel(kernel) => Self::of_kernel(kernel, finding),
            About::Unmeasured(id) => {
                let kernel = (!id.signature.is_empty()).then(|| Name::of(&id.signature).readable);
                Self { kernel, ..bare.placed(id) }
            }
        }
    }

    fn bare(finding: &verdict::Finding) -> Self {
        let verdict::Finding { rule, level, message, help, budget, launch, code, uncertain } = finding.clone();
        let (launch_file, launch_line) = launch.map(|at| (at.file, at.line)).unzip();
        let (code_file, code_line) = code.map(|at| (at.file, at.line)).unzip();
        Self {
            code_file,
            code_line,
            rule: rule.name().to_owned(),
            level,
            message,
            help,
            budget,
            launch_file,
            launch_line,
            uncertain,
            ..Self::default()
        }
    }

    fn placed(self, id: &Identity) -> Self {
        let Identity { package, unit, variant, arch, .. } = id.clone();
        Self { package, unit: Some(unit), variant, arch, ..self }
    }

    pub fn is(&self, rule: impl Into<Rule>) -> bool {
        self.rule == rule.into().name()
    }

    /// Whether it is about a kernel of CUB or Thrust.
    pub fn is_toolkits(&self) -> bool {
        self.kernel.as_ref().is_some_and(|name| names::is_toolkits(name, self.file.as_deref()))
    }

    /// Of the kernel that it is about.
    pub fn identity(&self) -> Option<Identity> {
        Some(Identity {
            package: self.package.clone(),
            unit: self.unit.clone()?,
            variant: self.variant.clone(),
            signature: Name::of(self.symbol.as_ref()?).signature,
            arch: self.arch,
        })
    }

    pub fn row(&self) -> Row<'_> {
        let (unit, symbol) = (self.unit.as_deref().unwrap_or(""), self.symbol.as_deref().unwrap_or(""));
        (self.package.as_deref(), unit, self.variant.as_deref(), symbol, self.arch)
    }
}
