//! Completes verdicts with `forbid`, `require` and `code-regression`.

use std::collections::BTreeSet;

use nvocc_core::baseline::Entry;
use nvocc_core::{BuiltIn, Demand, Evaluation, Feature, Finding, Level, Verdict, extend_unique};
use nvocc_engine::Judged;
use nvocc_engine::check::Baselines;
use serde::Deserialize;

use super::disassembler::{Reading, Unread};
use super::profiler::Profiler;
use super::recorded::Recorded;
use super::subject::Subject;
use super::{compare, findings};
use crate::context::Context;
use crate::origins::Profiles;
use crate::sass::causes::{self, Cause, Effect};
use crate::sass::profile::Profile;
use crate::{Result, error};

/// A kernel, with all that these rules look at.
struct Case {
    /// The indexes of its package and of its verdict.
    at: (usize, usize),
    recorded: Option<Recorded>,
    /// Set where the baseline is from another toolkit.
    other_toolkit: Option<String>,
    /// `None` where nothing needs it.
    reading: Option<Reading<Profile>>,
}

/// `command` is what writes the baseline.
pub fn apply(
    context: &Context,
    packages: &mut [Judged],
    baselines: &Baselines,
    profiles: Profiles,
    command: &str,
) -> Result<()> {
    if profiles == Profiles::None {
        return Ok(());
    }
    let mut cases = Vec::new();
    for (index, part) in packages.iter().enumerate() {
        cases.extend(cases_of(index, part, baselines, profiles)?);
    }
    if cases.is_empty() {
        return Ok(());
    }
    read(context, packages, &mut cases, profiles)?;
    for case in cases {
        let (package, index) = case.at;
        case.conclude(&mut packages[package].evaluation, index, profiles, command);
    }
    Ok(())
}

pub fn has_excuses(entry: &Entry) -> bool {
    entry.code.as_ref().is_some_and(|code| Recorded::deserialize(code).is_ok_and(|own| !own.excused.is_empty()))
}

fn cases_of(package: usize, part: &Judged, baselines: &Baselines, profiles: Profiles) -> Result<Vec<Case>> {
    let baseline =
        baselines.get(&part.project.baseline).filter(|own| own.entries.iter().any(|entry| entry.code.is_some()));
    let comparison = baseline.map(|baseline| baseline.compare(&part.evaluation, &part.project.config));
    let mut cases = Vec::new();
    for (index, verdict) in part.evaluation.verdicts.iter().enumerate() {
        let (figures, old) =
            (&verdict.kernel.figures, comparison.as_ref().and_then(|own| own.pairs[index].old.as_ref()));
        let damaged = |problem| {
            let path = part.project.baseline.display();
            error!(
                "{path} has a damaged `code` for `{}`: {problem}; restore it from version control",
                verdict.kernel.in_message()
            )
        };
        let recorded = old.and_then(|old| old.code.as_ref()).map(Recorded::deserialize).transpose().map_err(damaged)?;
        let toolkits =
            old.and_then(|old| old.toolkit.as_ref()).zip(figures.toolkit.as_ref()).filter(|(then, now)| then != now);
        let other_toolkit =
            toolkits.map(|(then, now)| format!("the baseline was made with toolkit {then} and this is {now}"));
        let has_rules = recorded.is_some() || !verdict.code_rules.demands.is_empty();
        if figures.refused.is_none() && (has_rules || profiles != Profiles::ForRules) {
            cases.push(Case { at: (package, index), recorded, other_toolkit, reading: None });
        }
    }
    Ok(cases)
}

/// Profiles what is needed, and then gets lines for the kernels that have a finding.
fn read(context: &Context, packages: &[Judged], cases: &mut [Case], profiles: Profiles) -> Result<()> {
    let verdict = |case: &Case| &packages[case.at.0].evaluation.verdicts[case.at.1];
    let subject = |case: &Case| Subject::of(verdict(case), Some(&packages[case.at.0]));
    let is_wanted = |case: &&mut Case| {
        let (is_held, recorded) = (regression_level(verdict(case)).is_some(), case.recorded.as_ref());
        match profiles {
            _ if !verdict(case).code_rules.demands.is_empty() => true,
            Profiles::None => false,
            Profiles::ForRules => is_held && case.may_differ(verdict(case)),
            Profiles::All => true,
            Profiles::ForBaseline => is_held && recorded.is_none_or(|own| !own.is_of(&subject(case))),
        }
    };
    let mut wanted: Vec<&mut Case> = cases.iter_mut().filter(is_wanted).collect();
    let profiler = Profiler::new(context)?;
    let readings = profiler.profiles(&Vec::from_iter(wanted.iter().map(|case| subject(case))))?;
    wanted.iter_mut().zip(readings).for_each(|(case, reading)| case.reading = Some(reading));

    wanted.retain(|case| profiles != Profiles::ForBaseline && case.has_something_to_point_at(verdict(case)));
    let with_lines = profiler.with_lines(&Vec::from_iter(wanted.iter().map(|case| subject(case))))?;
    for (case, profile) in wanted.into_iter().zip(with_lines) {
        case.reading = profile.map(Ok).or(case.reading.take());
    }
    profiler.close()
}

/// Doubtful figures are held to no baseline, and have a finding of their own.
fn regression_level(verdict: &Verdict) -> Option<Level> {
    if verdict.kernel.figures.doubt.is_some() { None } else { verdict.code_rules.regression }
}

fn breaks(profile: &Profile, demand: &Demand) -> bool {
    profile.tallies.iter().any(|tally| tally.kind.feature() == Some(demand.feature)) == (demand.rule == BuiltIn::Forbid)
}

impl Case {
    fn profile(&self) -> Option<&Profile> {
        self.reading.as_ref()?.as_ref().ok()
    }

    /// A doubtful kernel is held to no demand.
    fn trusted_profile(&self, verdict: &Verdict) -> Option<&Profile> {
        if verdict.kernel.figures.doubt.is_some() { None } else { self.profile() }
    }

    fn excuses(&self, feature: Feature) -> bool {
        self.recorded.as_ref().is_some_and(|own| own.excused.contains(&feature))
    }

    /// What differs from the baseline; `None` where that is not known.
    fn causes(&self) -> Option<Vec<Cause>> {
        Some(causes::since(&self.recorded.as_ref()?.summary, self.profile()?))
    }

    fn regressions(&self, verdict: &Verdict) -> Vec<Cause> {
        if regression_level(verdict).is_none() {
            return Vec::new();
        }
        self.causes().into_iter().flatten().filter(|cause| cause.effect == Effect::Regression).collect()
    }

    fn has_something_to_point_at(&self, verdict: &Verdict) -> bool {
        let is_forbidden = |demand: &Demand| {
            demand.rule == BuiltIn::Forbid
                && !self.excuses(demand.feature)
                && self.profile().is_some_and(|own| breaks(own, demand))
        };
        verdict.code_rules.demands.iter().any(is_forbidden) || !self.regressions(verdict).is_empty()
    }

    /// The words that it breaks, whether or not they are excused.
    fn broken(&self, verdict: &Verdict) -> BTreeSet<Feature> {
        let profile = self.trusted_profile(verdict);
        let is_broken = |demand: &&Demand| !demand.may_not_apply && profile.is_some_and(|own| breaks(own, demand));
        verdict.code_rules.demands.iter().filter(is_broken).map(|demand| demand.feature).collect()
    }

    fn findings(&self, verdict: &Verdict, command: &str) -> Vec<Finding> {
        let (rules, doubt) = (&verdict.code_rules, verdict.kernel.figures.doubt);
        let unknown = |rule: BuiltIn, level: Level| match (doubt, &self.reading, level.min(rules.unknown?)) {
            (Some(doubt), _, level) => {
                Some(findings::unknown(rule, level, doubt.sentence(), doubt.advice().to_owned()))
            }
            (None, Some(Err(unread)), level) => Some(findings::unknown(rule, level, unread, unread.advice())),
            (None, ..) => None,
        };
        let mut found = Vec::new();
        for demand in &rules.demands {
            found.extend(match self.trusted_profile(verdict) {
                None => unknown(demand.rule, demand.level).map(|own| Finding { budget: demand.budget.clone(), ..own }),
                Some(profile) if !breaks(profile, demand) || self.excuses(demand.feature) => None,
                Some(_) if demand.may_not_apply => {
                    rules.unknown.map(|own| findings::undecided(demand, own.min(demand.level)))
                }
                Some(profile) => Some(findings::broken_demand(profile, demand)),
            });
        }
        // The words of one list are unknown together.
        found.dedup_by(|one, other| (&one.message, &one.budget) == (&other.message, &other.budget));
        if let Some(level) = regression_level(verdict) {
            let regressions = self.regressions(verdict);
            if !regressions.is_empty() {
                found.push(findings::regression(&regressions, level, self.other_toolkit.as_ref(), command));
            } else if self.may_differ(verdict) {
                found.extend(unknown(BuiltIn::CodeRegression, level));
            }
        }
        let name = verdict.kernel.in_message();
        found.iter_mut().for_each(|finding| finding.message.insert_str(0, &format!("`{name}` ")));
        found
    }

    fn may_differ(&self, verdict: &Verdict) -> bool {
        self.recorded.as_ref().is_some_and(|own| own.may_differ_from(&Subject::of(verdict, None)))
    }

    fn conclude(self, evaluation: &mut Evaluation, index: usize, profiles: Profiles, command: &str) {
        self.amend_changes(evaluation, index);
        if let Some(Err(unread @ (Unread::NoDisassembler | Unread::Failed(_)))) = &self.reading
            && profiles != Profiles::ForRules
        {
            let note = format!("some machine code was not profiled: {unread}; {}", unread.advice());
            extend_unique(&mut evaluation.notes, [note]);
        }
        let verdict = &mut evaluation.verdicts[index];
        let broken = self.broken(verdict);
        evaluation.excused += broken.iter().filter(|feature| self.excuses(**feature)).count() as u32;
        verdict.findings.extend(self.findings(verdict, command));
        if profiles == Profiles::ForBaseline {
            verdict.code = self.to_record(verdict, broken).and_then(|code| serde_json::to_value(code).ok());
        } else if let Some(profile) = self.profile() {
            verdict.kernel.profile = serde_json::to_value(profile).ok();
        }
    }

    /// Without a profile, the older record stays.
    fn to_record(&self, verdict: &Verdict, broken: BTreeSet<Feature>) -> Option<Recorded> {
        let Some(profile) = self.profile() else {
            let old = self.recorded.clone()?;
            return Some(if verdict.code_rules.demands.is_empty() { old.excusing(broken) } else { old });
        };
        let new = Recorded::new(&Subject::of(verdict, None), profile);
        Some(self.recorded.clone().filter(|old| old.stands_for(&new)).unwrap_or(new).excusing(broken))
    }

    fn amend_changes(&self, evaluation: &mut Evaluation, index: usize) {
        let verdict = &evaluation.verdicts[index];
        if self.reading.is_none() || regression_level(verdict).is_none() || !self.may_differ(verdict) {
            return;
        }
        let mut fresh = compare::unexplained(&verdict.kernel);
        match evaluation.changes.iter_mut().find(|change| change.row() == fresh.row()) {
            Some(change) => compare::weigh(change, self.causes().as_deref()),
            None if self.regressions(verdict).is_empty() => {}
            None => {
                compare::weigh(&mut fresh, self.causes().as_deref());
                evaluation.changes.push(fresh);
            }
        }
    }
}
