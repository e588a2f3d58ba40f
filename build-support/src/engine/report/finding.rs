//! What a rule found.

use super::Kernel;
use crate::engine::model::Arch;
use crate::engine::rules::{Level, Rule};
use crate::engine::stored::stored;

wire! {
    /// One rule firing for one kernel on one architecture, or for a config entry.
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
        /// The architecture.
        pub arch: Option<Arch>,
        /// The file that holds the kernel's definition.
        pub file: Option<String>,
        /// The line of the definition.
        pub line: Option<u32>,
        /// What is wrong.
        pub message: String,
        /// What to do next.
        pub help: Option<String>,
        /// The config line that set the limit.
        #[doc(hidden)]
        pub budget: Option<BudgetSource>,
    }

    /// A line of the config.
    pub struct BudgetSource {
        /// The config file, relative to the package.
        pub file: String,
        /// The line of the key.
        pub line: u32,
        /// The entry's `reason`.
        pub reason: Option<String>,
    }
}

#[doc(hidden)]
impl Finding {
    pub fn about(kernel: &Kernel, rule: &Rule, level: Level, message: String, help: Option<String>) -> Self {
        Self {
            rule: rule.name.to_owned(),
            level,
            kernel: Some(kernel.name.clone()),
            symbol: Some(kernel.symbol.clone()),
            package: kernel.package.clone(),
            unit: Some(kernel.unit.clone()),
            arch: kernel.arch,
            file: kernel.file.clone(),
            line: kernel.line,
            message,
            help,
            budget: None,
        }
    }

    /// The [`Kernel::key`] of the kernel that it is about.
    pub fn key(&self) -> (Option<&str>, &str, &str, Option<Arch>) {
        (self.package.as_deref(), self.unit.as_deref().unwrap_or(""), self.symbol.as_deref().unwrap_or(""), self.arch)
    }
}
