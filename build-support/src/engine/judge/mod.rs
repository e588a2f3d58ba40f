//! From figures to findings: occupancy, budgets and the built-in rules. Pure.

mod budget;
mod built_in;
mod limits;
mod shape;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use budget::Effective;
use shape::Launch;
pub use shape::model_of;

use super::config::Config;
use super::files;
use super::model::{Fit, Model};
use super::names::Name;
use super::report::{BudgetSource, Failure, Finding, Kernel, Report};
use super::rules::{self, Level, Rule};
use super::text;

/// Judges the kernels under one config.
pub struct Judge<'a> {
    config: &'a Config,
    /// The entries, and the kernel patterns within them, that selected something.
    used: BTreeSet<(usize, Option<usize>)>,
    names: HashMap<String, Name>,
}

/// One kernel with all that its rules look at.
struct Case<'a> {
    config: &'a Config,
    config_file: &'a str,
    kernel: &'a Kernel,
    budget: &'a Effective<'a>,
    /// `None` where the input lacks the architecture, the registers or the shared memory.
    launch: Option<(Model<'a>, Fit)>,
    findings: &'a mut Vec<Finding>,
}

impl<'a> Judge<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, used: BTreeSet::new(), names: HashMap::new() }
    }

    /// Fills in occupancy and adds findings. The report's paths are relative to `root`.
    pub fn judge(&mut self, report: &mut Report, root: &Path) {
        let config_file = self.config_file(root);
        let given = Launch { block_size: report.block_size, dynamic_shared: report.dynamic_shared };
        let mut failures = Vec::new();
        for kernel in &mut report.kernels {
            let budget = self.resolve(kernel, root);
            let enforced = budget.limits.iter().filter(|held| held.level != Some(None));
            kernel.budget = enforced
                .filter_map(|held| Some((held.limit.rule.name.to_owned(), held.limit.deny.or(held.limit.warn)?)))
                .collect();
            let launch = shape::settle(kernel, &self.config.hardware, &budget, given).unwrap_or_else(|error| {
                failures.push(Failure {
                    package: kernel.package.clone(),
                    unit: Some(kernel.unit.clone()),
                    archs: kernel.arch.into_iter().collect(),
                    message: error.to_string(),
                });
                None
            });
            let mut case = Case {
                config: self.config,
                config_file: &config_file,
                kernel,
                budget: &budget,
                launch,
                findings: &mut report.findings,
            };
            case.check_built_in_rules();
            case.check_limits();
        }
        failures.into_iter().for_each(|failure| report.fail(failure));
        let Some(level) = self.config.level(rules::INCOMPLETE_CHECK) else { return };
        let package = report.kernels.first().and_then(|kernel| kernel.package.clone());
        report.findings.extend(report.gaps.iter().map(|gap| Finding {
            rule: rules::INCOMPLETE_CHECK.name.to_owned(),
            level,
            package: package.clone(),
            message: gap.clone(),
            ..Finding::default()
        }));
    }

    /// Only meaningful after a run that covered everything.
    pub fn unused_budgets(&self, package: Option<&str>, root: &Path) -> Vec<Finding> {
        let Some(level) = self.config.level(rules::UNUSED_BUDGET) else { return Vec::new() };
        let finding = |(index, entry): (usize, &super::config::Budget)| {
            let idle: Vec<&str> = entry
                .kernels
                .iter()
                .enumerate()
                .filter(|(at, _)| !self.used.contains(&(index, Some(*at))))
                .map(|(_, (text, _))| text.as_str())
                .collect();
            let message = match (self.used.contains(&(index, None)), idle.first()) {
                (false, _) => "this budget selects no kernel".to_owned(),
                (true, Some(pattern)) => format!("the pattern `{pattern}` in this budget selects no kernel"),
                (true, None) => return None,
            };
            let near = idle.first().and_then(|pattern| {
                text::near_matches(pattern.trim_matches('*'), self.names.values().map(|name| name.readable.as_str()))
                    .first()
                    .copied()
            });
            let help = near.map_or_else(
                || "correct its selectors or remove it".to_owned(),
                |name| {
                    format!("did you mean `{}`? Otherwise correct its selectors or remove it", text::shorten(name, 80))
                },
            );
            let budget =
                Some(BudgetSource { file: self.config_file(root), line: entry.line, reason: entry.reason.clone() });
            Some(Finding {
                rule: rules::UNUSED_BUDGET.name.to_owned(),
                level,
                package: package.map(str::to_owned),
                message,
                help: Some(help),
                budget,
                ..Finding::default()
            })
        };
        self.config.budgets.iter().enumerate().filter_map(finding).collect()
    }

    fn config_file(&self, root: &Path) -> String {
        self.config.path.as_deref().map(|path| files::relative(path, root)).unwrap_or_default()
    }
}

impl Case<'_> {
    /// Fires a built-in rule at the level that the config gives it.
    fn fire(&mut self, rule: &Rule, message: String, help: impl Into<Option<String>>) {
        if let Some(level) = self.config.level(rule) {
            self.report(rule, level, message, help.into(), None);
        }
    }

    /// `message` continues a sentence that starts with the kernel's name.
    fn report(
        &mut self,
        rule: &Rule,
        level: Level,
        message: String,
        help: Option<String>,
        budget: Option<BudgetSource>,
    ) {
        let message = format!("`{}` {message}", text::shorten(&self.kernel.name, 100));
        self.findings.push(Finding { budget, ..Finding::about(self.kernel, rule, level, message, help) });
    }

    /// The kernel's name as an argument of `explain` or `tune`, safe to paste into a shell.
    fn argument(&self) -> String {
        let name = &self.kernel.name;
        let name = if name.len() > 60 { name.split('<').next().unwrap_or(name) } else { name };
        shlex::try_quote(name).map_or_else(|_| "KERNEL".to_owned(), Into::into)
    }
}
