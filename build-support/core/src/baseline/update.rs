//! The baseline after a run, tightened but not loosened.

use std::collections::HashSet;

use super::{Baseline, Comparison, Entry, Pair};
use crate::config::Tolerances;
use crate::rules::{BuiltIn, Rule};
use crate::text;
use crate::verdict::Verdict;

/// What may enter a baseline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Acceptance {
    /// For a first baseline, and under `--accept-regressions`.
    Everything,
    NothingWorse,
}

/// Each list names kernels that were not recorded, with the cause.
pub struct Update {
    pub baseline: Baseline,
    pub would_loosen: Vec<String>,
    pub unreliable: Vec<String>,
}

impl Comparison<'_> {
    pub fn update(&self, verdicts: &[Verdict], acceptance: Acceptance) -> Update {
        let mut update = Update { baseline: self.untouched(), would_loosen: Vec::new(), unreliable: Vec::new() };
        for (pair, verdict) in self.pairs.iter().zip(verdicts) {
            let mut replaces = true;
            if let Some(doubt) = verdict.kernel.figures.doubt {
                update.unreliable.push(format!("{}: {}; {}", describe(&pair.new), doubt.sentence(), doubt.advice()));
                replaces = false;
            } else if acceptance == Acceptance::NothingWorse {
                let cause = self.loosening(pair).or_else(|| worse_code(verdict));
                // Small losses must not add up, so the older figures stay.
                replaces = cause.is_none() && !pair.has_regressed(&Tolerances::default());
                update.would_loosen.extend(cause.map(|cause| format!("{}: {cause}", describe(&pair.new))));
            }
            if replaces {
                update.baseline.entries.push(pair.new.clone());
            } else if let Some(index) = pair.index.filter(|_| !pair.is_borrowed) {
                update.baseline.entries.push(self.baseline.entries[index].renamed(&pair.new));
            }
        }
        update
    }

    /// The entries that the run has no word on.
    fn untouched(&self) -> Baseline {
        let seen: HashSet<usize> = self
            .pairs
            .iter()
            .filter(|pair| !pair.is_borrowed)
            .filter_map(|pair| pair.index)
            .chain(self.vanished.clone())
            .collect();
        let others = self.baseline.entries.iter().enumerate().filter(|(index, _)| !seen.contains(index));
        Baseline { entries: others.map(|(_, entry)| entry.clone()).collect(), ..Baseline::default() }
    }

    fn loosening(&self, pair: &Pair) -> Option<String> {
        let Some(old) = &pair.old else {
            let is_tolerated = pair.new.excused.is_empty() || self.is_excused_elsewhere(&pair.new);
            return (!is_tolerated).then(|| format!("it is new and breaks {}", text::list(&pair.new.excused)));
        };
        let (known, gained): (Vec<_>, Vec<_>) = pair.new.excused.iter().copied().partition(|rule| old.excuses(*rule));
        let is_worse = pair.has_regressed(&self.tolerances)
            || pair.moved.iter().any(|moved| moved.new.is_none())
            || known.into_iter().any(|rule| !pair.excuses(rule, &self.tolerances));
        let mut launches = pair.new.excused_launches.iter();
        if is_worse && let Some(launch) = launches.find(|launch| !old.excused_launches.contains(launch)) {
            return Some(format!("its launch with {launch} cannot start"));
        }
        if is_worse {
            return Some(text::list(&pair.moved));
        }
        (!gained.is_empty()).then(|| format!("it now breaks {}", text::list(gained)))
    }

    /// Whether the baseline lacks this architecture, and excuses all that the kernel breaks on another, where this run
    /// shows it to be no worse.
    fn is_excused_elsewhere(&self, new: &Entry) -> bool {
        let is_same = |old: &&Entry| (&old.package, &old.unit, &old.kernel) == (&new.package, &new.unit, &new.kernel);
        let elsewhere: Vec<&Entry> = self.baseline.entries.iter().filter(is_same).collect();
        let is_steady =
            |pair: &&Pair| pair.old.as_ref().is_some_and(|old| is_same(&old)) && self.loosening(pair).is_none();
        let steady: Vec<&Entry> = self.pairs.iter().filter(is_steady).flat_map(|pair| &pair.old).collect();
        elsewhere.iter().all(|old| old.id().base_arch() != new.id().base_arch())
            && new.excused.iter().all(|rule| steady.iter().any(|old| old.excuses(*rule)))
    }
}

/// The command has excused what the baseline already holds.
fn worse_code(verdict: &Verdict) -> Option<String> {
    let rules = [BuiltIn::CodeRegression, BuiltIn::Forbid, BuiltIn::Require].map(Rule::from);
    let finding = verdict.findings.iter().find(|finding| rules.contains(&finding.rule))?;
    Some(finding.message.clone())
}

fn describe(entry: &Entry) -> String {
    let arch = text::if_any(" on ", entry.arch, "");
    format!("`{}` in {}{arch}", text::shorten(&entry.kernel, 100), entry.id().place())
}
