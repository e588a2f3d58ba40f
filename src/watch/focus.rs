//! The kernels that `--kernel` selects.

use std::collections::HashSet;

use nvocc_core::report::Kernel;
use nvocc_core::{Failure, Level, Name, Pattern, Report, Spellings, text};

use crate::selection;

/// Without a pattern, every kernel.
pub struct Focus(Vec<Pattern>);

impl Focus {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|text| Pattern::new(text)).collect())
    }

    fn selects(&self, spellings: &Spellings) -> bool {
        self.0.iter().any(|pattern| pattern.matches(spellings))
    }

    /// A test for the bare names in a source, given the selected kernels that are `known`; `None` if all pass.
    pub fn identifiers(&self, known: &[Kernel]) -> Option<impl Fn(&str) -> bool + use<'_>> {
        if self.0.is_empty() {
            return None;
        }
        let known: HashSet<String> = known.iter().map(|kernel| Name::of(&kernel.symbol).identifier()).collect();
        Some(move |identifier: &str| known.contains(identifier) || self.selects(&Spellings::of(identifier)))
    }

    /// Drops the other kernels. It is a failure if none is left, and worth a note if that hides an error.
    pub fn narrow(&self, report: &mut Report) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let (kept, others): (Vec<Kernel>, Vec<Kernel>) =
            std::mem::take(&mut report.kernels).into_iter().partition(|kernel| self.selects(&kernel.spellings()));
        report.kernels = kept;
        let hidden: HashSet<&String> = others.iter().map(|kernel| &kernel.symbol).collect();
        let is_hidden = |symbol: &Option<String>| symbol.as_ref().is_some_and(|symbol| hidden.contains(symbol));
        let errors = report.count(Level::Error);
        report.findings.retain(|finding| !is_hidden(&finding.symbol));
        report.changes.retain(|change| !is_hidden(&change.symbol));

        if report.kernels.is_empty() && report.failures.is_empty() {
            let patterns = Vec::from_iter(self.0.iter().map(|pattern| pattern.text.as_str()));
            let message = selection::no_match(&patterns, others.iter().map(Kernel::shown));
            report.failures.push(Failure::of_run(message));
        }
        let hidden_errors = errors - report.count(Level::Error);
        (hidden_errors > 0).then(|| format!("--kernel hides {} of other kernels", text::count(hidden_errors, "error")))
    }
}
