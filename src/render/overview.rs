//! What the formats say of a report as a whole: its findings, each architecture, and the verdict.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use nvocc_core::report::{ChangeKind, Finding, Identical, Kernel};
use nvocc_core::summary::{self, Merged};
use nvocc_core::text::{self, count, percent};
use nvocc_core::{Arch, Level, Report};

use super::labels::shorten_apart;
use super::rows::figure;
use super::{Page, changes};
use crate::Status;

/// A finding's message cuts a longer name in the middle.
const NAME_CHARS_IN_MESSAGE: usize = 100;
const NAME_WIDTH: usize = 72;

fn says_the_same(one: &Finding, other: &Finding) -> bool {
    (one.row(), &one.rule, one.level, &one.message) == (other.row(), &other.rule, other.level, &other.message)
}

impl Page {
    /// One for each cause, or with `--all` for each kernel.
    pub(super) fn findings(&self) -> Vec<Merged> {
        self.findings_of(&self.report)
    }

    /// Without those that are on the screen already.
    pub(super) fn new_findings(&self) -> Vec<Merged> {
        let mut rest = self.report.clone();
        rest.findings.retain(|finding| !self.printed.iter().any(|printed| says_the_same(printed, finding)));
        self.findings_of(&rest)
    }

    fn findings_of(&self, report: &Report) -> Vec<Merged> {
        let mut findings = if self.all { summary::each(report) } else { summary::merge(report) };
        let mut names: Vec<String> =
            findings.iter().map(|merged| merged.finding.kernel.clone().unwrap_or_default()).collect();
        if names.iter().all(|name| name.len() <= NAME_WIDTH) {
            return findings;
        }
        // A label must also differ from those of the kernels that have no finding.
        names.extend(self.report.kernels.iter().map(|kernel| kernel.name.clone()));
        for ((merged, name), label) in findings.iter_mut().zip(&names).zip(shorten_apart(&names, NAME_WIDTH)) {
            let as_written = format!("`{}`", text::shorten(name, NAME_CHARS_IN_MESSAGE));
            if let Some(rest) = merged.finding.message.strip_prefix(&as_written) {
                merged.finding.message = format!("`{label}`{rest}");
            }
        }
        findings
    }

    /// The kernels that the table is about.
    pub(super) fn listed_kernels(&self) -> Vec<&Kernel> {
        let mut kernels: Vec<&Kernel> = self.report.kernels.iter().collect();
        if self.after_save && !self.report.provisional {
            let changes = self.report.changes.iter();
            let moved: HashSet<_> = changes.map(|change| (&change.package, &change.unit, &change.kernel)).collect();
            kernels.retain(|kernel| moved.contains(&(&kernel.package, &kernel.unit, &kernel.name)));
        }
        kernels
    }

    /// One sentence for each architecture.
    pub(super) fn by_arch(&self) -> Vec<String> {
        let mut groups: BTreeMap<Option<Arch>, Vec<&Kernel>> = BTreeMap::new();
        self.report.kernels.iter().for_each(|kernel| groups.entry(kernel.arch).or_default().push(kernel));
        let describe = |(arch, kernels): (Option<Arch>, Vec<&Kernel>)| {
            let mut occupancies: Vec<f64> =
                kernels.iter().filter_map(|kernel| Some(kernel.occupancy.as_ref()?.percent)).collect();
            occupancies.sort_by(f64::total_cmp);
            let spills =
                |kernel: &&Kernel| kernel.figures().total_spill_stores().or(kernel.spill_instructions.map(u64::from));
            let spills: Vec<_> = kernels.iter().map(spills).collect();
            let spills = match spills.iter().filter(|stores| **stores > Some(0)).count() {
                0 if spills.contains(&None) => "spills unknown".to_owned(),
                spilling => format!("{spilling} spilling"),
            };
            let occupancy = occupancies.first().map(|lowest| {
                format!(", occupancy from {}, median {}", percent(*lowest), percent(occupancies[occupancies.len() / 2]))
            });
            format!("{}: {}, {spills}{}", figure(arch), count(kernels.len(), "kernel"), occupancy.unwrap_or_default())
        };
        groups.into_iter().map(describe).collect()
    }

    /// For each architecture of a diff: `machine code on sm_90: 10 identical, 6 changed`.
    pub(super) fn identical(&self) -> Vec<String> {
        let describe = |own: &Identical| {
            let others = [(own.added, "added"), (own.removed, "removed"), (own.unknown, "not known")];
            let counts = [(own.identical, "identical"), (own.changed, "changed")]
                .into_iter()
                .chain(others.into_iter().filter(|(number, _)| *number > 0));
            let counts = text::list(counts.map(|(number, word)| format!("{number} {word}")));
            format!("machine code{}: {counts}", text::if_any(" on ", own.arch, ""))
        };
        self.report.identical.iter().map(describe).collect()
    }

    /// Such as `ok` and `6 kernels on sm_80, sm_90; 1 warning`.
    pub(super) fn verdict(&self, findings: &[Merged]) -> (&'static str, String) {
        let report = &self.report;
        if self.is_diff && report.failures.is_empty() {
            let kinds = [
                ChangeKind::Worse,
                ChangeKind::Trade,
                ChangeKind::Added,
                ChangeKind::Removed,
                ChangeKind::Changed,
                ChangeKind::Better,
            ];
            let of_kind = |kind| report.changes.iter().filter(|change| change.kind == kind).count();
            let counts = kinds.map(|kind| format!("{} {}", of_kind(kind), changes::word(kind)));
            let summary = match (report.changes.is_empty(), report.gaps.is_empty()) {
                (true, true) if report.identical.iter().any(|own| own.unknown > 0) => "no figure changed".to_owned(),
                (true, true) => "no kernel changed".to_owned(),
                (true, false) => "changes may be hidden, since not everything could be compared".to_owned(),
                (false, _) => counts.join(", "),
            };
            return ("compared", summary);
        }
        let kernels: HashSet<_> = report.kernels.iter().map(Kernel::on_any_arch).collect();
        let archs: BTreeSet<Arch> = report.kernels.iter().filter_map(|kernel| kernel.arch).collect();
        let of = |level| findings.iter().filter(|merged| merged.finding.level == level).count();
        let counts = [(report.failures.len(), "failure"), (of(Level::Error), "error"), (of(Level::Warning), "warning")];
        let mut parts: Vec<String> =
            counts.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)).collect();
        parts.extend((report.excused > 0).then(|| format!("{} excused by the baseline", report.excused)));
        let word = match self.status() {
            _ if report.provisional => "provisional",
            Status::Passed if report.is_incomplete() => "incomplete",
            Status::Passed => "ok",
            Status::Findings => "failed",
            Status::NotChecked => "incomplete",
        };
        let on = if archs.is_empty() { String::new() } else { format!(" on {}", text::list(archs)) };
        let tally = if parts.is_empty() { "no findings".to_owned() } else { parts.join(", ") };
        (word, format!("{}{on}; {tally}", count(kernels.len(), "kernel")))
    }
}
