//! Applies a baseline to a report: excuses what it records, and adds regressions.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Comparison, moved};
use crate::engine::baseline::Entry;
use crate::engine::baseline::entry::can_excuse;
use crate::engine::model::Arch;
use crate::engine::report::{ChangeKind, Finding, Report};
use crate::engine::rules::{self, Level};
use crate::engine::text;

impl Comparison<'_> {
    /// Excuses what the baseline records and adds regressions. `lenient` only warns of another toolkit's changes.
    /// `command` is the one that writes this baseline.
    pub fn apply(&self, report: &mut Report, lenient: bool, command: &str) {
        let baseline_archs: HashSet<_> = self.baseline.entries.iter().map(|entry| entry.arch.map(Arch::base)).collect();
        let lacks = |entry: &Entry| !baseline_archs.is_empty() && !baseline_archs.contains(&entry.arch.map(Arch::base));
        let excused_elsewhere: HashSet<_> = self
            .baseline
            .entries
            .iter()
            .filter(|entry| !entry.excused.is_empty())
            .map(|entry| (&entry.package, &entry.kernel))
            .collect();
        let other_toolkit = |old: &Entry, new: &Entry| {
            let (then, now) = old.toolkit.as_ref().zip(new.toolkit.as_ref()).filter(|(then, now)| then != now)?;
            Some(format!(
                "the baseline was made with toolkit {then} and this is {now}, which is the likely cause of changes"
            ))
        };
        let positions: HashMap<_, usize> =
            report.kernels.iter().enumerate().map(|(index, kernel)| (kernel.key(), index)).collect();
        let before = report.findings.len();
        report.findings.retain_mut(|finding| {
            let Some(index) = positions.get(&finding.key()).filter(|_| can_excuse(&finding.rule)) else { return true };
            let (new, old) = (&self.new[*index], self.old[*index].as_ref().map(|(_, old)| old));
            let cause = old.filter(|old| !moved(old, new).is_empty()).and_then(|old| other_toolkit(old, new));
            if lacks(new) && excused_elsewhere.contains(&(&new.package, &new.kernel)) || lenient && cause.is_some() {
                finding.level = finding.level.min(Level::Warning);
            }
            !old.is_some_and(|old| Self::records(old, &finding.rule) && self.holds(&finding.rule, old, new))
        });
        report.excused += (before - report.findings.len()) as u32;

        let mut notes = BTreeSet::new();
        for ((new, old), kernel) in self.new.iter().zip(&self.old).zip(&report.kernels) {
            let Some((_, old)) = old else { continue };
            let (figures, cause) = (moved(old, new), other_toolkit(old, new));
            notes.extend(cause.clone().filter(|_| !figures.is_empty()));
            let Some(mut level) = self.config.level(rules::REGRESSION) else { continue };
            let name = text::shorten(&kernel.name, 100);
            let lost = figures.iter().any(|figure| figure.exceeds(&self.config.tolerances));
            let (message, help) = if lost {
                level = if lenient && cause.is_some() { level.min(Level::Warning) } else { level };
                let accept = format!("fix it, or accept it with `{command} --accept-regressions`");
                (
                    format!("`{name}` is worse than its baseline: {}", text::join(&figures, ", ")),
                    Some(cause.map_or(accept.clone(), |cause| format!("{cause}; {accept}"))),
                )
            } else if let Some(grown) =
                figures.iter().find(|figure| figure.figure == "registers" && figure.loss() > Some(0.0))
            {
                level = Level::Note;
                (format!("`{name}` uses more registers than its baseline, at no cost in occupancy: {grown}"), None)
            } else {
                continue;
            };
            report.findings.push(Finding::about(kernel, rules::REGRESSION, level, message, help));
        }

        let lacking: BTreeSet<Arch> =
            self.new.iter().filter(|entry| lacks(entry)).filter_map(|entry| entry.arch).collect();
        if let Some(level) = self.config.level(rules::BASELINE_LACKS_ARCH).filter(|_| !lacking.is_empty()) {
            report.findings.push(Finding {
                rule: rules::BASELINE_LACKS_ARCH.name.to_owned(),
                level,
                package: self.new[0].package.clone(),
                message: format!(
                    "the baseline has no entries for {}, so kernels that it excuses elsewhere only warn there",
                    text::join(&lacking, ", ")
                ),
                help: Some(format!("add them with `{command} --arch {}`", text::join(&lacking, ","))),
                ..Finding::default()
            });
        }
        let mut changes = self.changes(&report.kernels);
        changes.retain(|change| {
            change.kind != ChangeKind::Added || !change.arch.is_some_and(|arch| lacking.contains(&arch))
        });
        if changes.iter().any(|change| matches!(change.kind, ChangeKind::Better | ChangeKind::Removed)) {
            notes
                .insert(format!("some kernels are better than their baseline, or gone; lock that in with `{command}`"));
        }
        report.changes.extend(changes);
        crate::engine::report::extend_unique(&mut report.notes, notes);
    }
}
