//! Findings as people read them: one for each thing that is wrong, however many kernels and architectures share it.

mod family;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::grouped;
use crate::model::Arch;
use crate::report::{Finding, Report};
use crate::rules::BuiltIn;
use crate::text::{self, count};

pub use family::{Family, size_of};

pub struct Merged {
    pub finding: Finding,
    pub archs: BTreeSet<Arch>,
    /// What else it stands for, such as `the worst of 60 instantiations`.
    others: Option<String>,
}

/// One finding for each cause. Errors first, then by place.
pub fn merge(report: &Report) -> Vec<Merged> {
    family::fold(report, each(report))
}

/// The same, with each kernel apart. Only architectures with the very same words share a finding.
pub fn each(report: &Report) -> Vec<Merged> {
    let alike = grouped(&report.findings, |finding| {
        let Finding { rule, level, package, unit, variant, symbol, message, help, budget, .. } = *finding;
        let places = (&finding.launch_file, finding.launch_line, budget.as_ref().map(|budget| budget.line));
        (rule, level, package, unit, variant, symbol, message, help, places)
    });
    let mut merged = Vec::new();
    for group in alike {
        let archs = group.iter().filter_map(|finding| finding.arch).collect();
        merged.push(Merged { finding: group[0].clone(), archs, others: None });
    }
    sum_up(&mut merged, BuiltIn::AssumedLaunch.name(), true, "meet their budgets only at an assumed launch shape");
    sum_up(&mut merged, BuiltIn::UnreliableFigures.name(), false, "have unreliable figures");
    sum_up(&mut merged, BuiltIn::UnknownFigure.name(), false, "have machine code that a rule needs");
    merged.sort_by_cached_key(|Merged { finding, .. }| {
        let place = (finding.package.clone(), finding.unit.clone(), finding.line);
        (Reverse(finding.level), finding.is_toolkits(), place)
    });
    merged
}

/// Replaces a rule's findings by one, where many kernels would each say the same.
fn sum_up(merged: &mut Vec<Merged>, rule: &str, whatever_the_cause: bool, what: &str) {
    let cause = |merged: &Merged| {
        let cause = merged.finding.message.rsplit_once(": ").map(|(_, cause)| cause);
        text::if_any(": ", cause.filter(|_| !whatever_the_cause), "")
    };
    let causes = BTreeSet::from_iter(merged.iter().filter(|merged| merged.finding.rule == rule).map(cause));
    for own in causes.into_iter().filter(|own| whatever_the_cause || !own.is_empty()) {
        let belongs = |merged: &Merged| merged.finding.rule == rule && cause(merged) == own;
        let findings = merged.iter().filter(|merged| belongs(merged)).map(|merged| &merged.finding);
        let kernels =
            BTreeSet::from_iter(findings.map(|own| (own.kernel.clone().unwrap_or_default(), own.unit.clone())));
        if kernels.len() < 2 {
            continue;
        }
        let group: Vec<Merged> = merged.extract_if(.., |merged| belongs(merged)).collect();
        let helps =
            BTreeSet::from_iter(group.iter().flat_map(|merged| &merged.finding.help).flat_map(|help| help.split("; ")));
        let named = text::some_quoted(kernels.iter().map(|(name, _)| name));
        let finding = Finding {
            rule: rule.to_owned(),
            level: group.iter().map(|merged| merged.finding.level).max().unwrap_or_default(),
            message: format!("{} ({named}) {what}{own}", count(kernels.len(), "kernel")),
            help: if whatever_the_cause { Some(text::join(helps, "; ")) } else { group[0].finding.help.clone() },
            ..Finding::default()
        };
        let archs = BTreeSet::from_iter(group.iter().flat_map(|merged| merged.archs.iter().copied()));
        merged.push(Merged { finding, archs, others: None });
    }
}

impl Merged {
    /// The message, with the architectures that it holds for.
    pub fn headline(&self) -> String {
        let archs = self.archs.iter().map(ToString::to_string);
        let own = text::list(archs.chain(self.finding.variant.clone()));
        let holds_for = text::join(Some(&own).filter(|own| !own.is_empty()).into_iter().chain(&self.others), "; ");
        let holds_for = if holds_for.is_empty() { holds_for } else { format!(" ({holds_for})") };
        text::one_line(&format!("{}{holds_for}", self.finding.message))
    }

    /// `file:line` of the kernel, or else of the budget. For a kernel of the toolkit, the user's file.
    fn place(&self) -> Option<String> {
        let finding = &self.finding;
        match (finding.file.as_ref().zip(finding.line), &finding.unit) {
            (Some((file, line)), _) if !finding.is_toolkits() => Some(format!("{file}:{line}")),
            (_, Some(unit)) => Some(unit.clone()),
            _ => finding.budget.as_ref().map(|budget| format!("{}:{}", budget.file, budget.line)),
        }
    }

    /// Plain lines, for where there is no room for source.
    pub fn lines(&self) -> Vec<String> {
        let finding = &self.finding;
        let place = text::if_any("", self.place(), ": ");
        let mut lines = vec![format!("{place}{}[{}]: {}", finding.level, finding.rule, self.headline())];
        if let Some((file, line)) = finding.launch_file.as_ref().zip(finding.launch_line) {
            lines.push(format!("  launched at: {file}:{line}"));
        }
        if let Some(budget) = finding.budget.as_ref().filter(|_| finding.kernel.is_some()) {
            let reason = text::if_any(" (", budget.reason.as_ref(), ")");
            lines.push(format!("  budget: {}:{}{reason}", budget.file, budget.line));
        }
        lines.extend(finding.help.as_ref().map(|help| format!("  help: {help}")));
        lines.iter().map(|line| text::one_line(line)).collect()
    }
}
