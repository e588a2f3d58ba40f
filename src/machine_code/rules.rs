//! Completes verdicts with `forbid`, `require` and `code-regression`.

use std::collections::BTreeSet;

use nvocc_core::baseline::Entry;
use nvocc_core::report::{Change, ChangeKind};
use nvocc_core::{BuiltIn, Demand, Evaluation, Feature, Finding, Level, Verdict, extend_unique, text};
use nvocc_engine::Judged;
use nvocc_engine::check::Baselines;
use serde::Deserialize;

use super::compare;
use super::profiler::{Profiler, Reading, Unread};
use super::recorded::Recorded;
use super::subject::Subject;
use crate::context::Context;
use crate::sass::causes::{self, Cause};
use crate::sass::kind::Kind;
use crate::sass::profile::Profile;
use crate::sass::regressions;
use crate::sass::summary::Summary;
use crate::{Result, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only the kernels that a rule needs are profiled.
    Check,
    /// The report gets every kernel's profile.
    Report,
    /// Each verdict gets what a baseline holds.
    Baseline,
}

/// A kernel, with all that these rules look at.
struct Case {
    /// The indexes of its package and of its verdict.
    at: (usize, usize),
    recorded: Option<Recorded>,
    /// Set where the baseline is from another toolkit.
    other_toolkit: Option<String>,
    /// `None` where nothing needs it.
    reading: Option<Reading>,
}

/// `command` is what writes the baseline.
pub fn apply(
    context: &Context,
    packages: &mut [Judged],
    baselines: &Baselines,
    purpose: Purpose,
    command: &str,
) -> Result<()> {
    let mut cases = Vec::new();
    for (index, part) in packages.iter().enumerate() {
        cases.extend(cases_of(index, part, baselines, purpose)?);
    }
    if cases.is_empty() {
        return Ok(());
    }
    read(context, packages, &mut cases, purpose)?;
    for case in cases {
        let (package, index) = case.at;
        case.conclude(&mut packages[package].evaluation, index, purpose, command);
    }
    Ok(())
}

pub fn has_excuses(entry: &Entry) -> bool {
    entry.code.as_ref().is_some_and(|code| Recorded::deserialize(code).is_ok_and(|own| !own.excused.is_empty()))
}

fn cases_of(package: usize, part: &Judged, baselines: &Baselines, purpose: Purpose) -> Result<Vec<Case>> {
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
                text::shorten(&verdict.kernel.name, 100)
            )
        };
        let recorded = old.and_then(|old| old.code.as_ref()).map(Recorded::deserialize).transpose().map_err(damaged)?;
        let toolkits =
            old.and_then(|old| old.toolkit.as_ref()).zip(figures.toolkit.as_ref()).filter(|(then, now)| then != now);
        let other_toolkit =
            toolkits.map(|(then, now)| format!("the baseline was made with toolkit {then} and this is {now}"));
        let has_rules = recorded.is_some() || !verdict.code_rules.demands.is_empty();
        if figures.refused.is_none() && (has_rules || purpose != Purpose::Check) {
            cases.push(Case { at: (package, index), recorded, other_toolkit, reading: None });
        }
    }
    Ok(cases)
}

/// Profiles what is needed, and then gets lines for the kernels that have a finding.
fn read(context: &Context, packages: &[Judged], cases: &mut [Case], purpose: Purpose) -> Result<()> {
    let verdict = |case: &Case| &packages[case.at.0].evaluation.verdicts[case.at.1];
    let subject = |case: &Case| Subject::of(verdict(case), Some(&packages[case.at.0]));
    let is_wanted = |case: &&mut Case| {
        let (is_held, recorded) = (regression_level(verdict(case)).is_some(), case.recorded.as_ref());
        match purpose {
            _ if !verdict(case).code_rules.demands.is_empty() => true,
            Purpose::Check => is_held && recorded.is_some_and(|own| own.may_differ_from(&subject(case))),
            Purpose::Report => true,
            Purpose::Baseline => is_held && recorded.is_none_or(|own| !own.is_of(&subject(case))),
        }
    };
    let mut wanted: Vec<&mut Case> = cases.iter_mut().filter(is_wanted).collect();
    let profiler = Profiler::new(context)?;
    let readings = profiler.profiles(&Vec::from_iter(wanted.iter().map(|case| subject(case))))?;
    wanted.iter_mut().zip(readings).for_each(|(case, reading)| case.reading = Some(reading));

    wanted.retain(|case| purpose != Purpose::Baseline && case.has_something_to_point_at(verdict(case)));
    let with_lines = profiler.with_lines(&Vec::from_iter(wanted.iter().map(|case| subject(case))))?;
    for (case, profile) in wanted.into_iter().zip(with_lines) {
        case.reading = profile.map(Ok).or(case.reading.take());
    }
    profiler.close()
}

/// Doubtful figures are held to no baseline, and have a finding of their own.
fn regression_level(verdict: &Verdict) -> Option<Level> {
    verdict.code_rules.regression.filter(|_| verdict.kernel.figures.doubt.is_none())
}

fn breaks(profile: &Profile, demand: &Demand) -> bool {
    profile.tallies.iter().any(|tally| tally.kind.feature() == Some(demand.feature)) == (demand.rule == BuiltIn::Forbid)
}

impl Case {
    fn profile(&self) -> Option<&Profile> {
        self.reading.as_ref()?.as_ref().ok()
    }

    fn excuses(&self, feature: Feature) -> bool {
        self.recorded.as_ref().is_some_and(|own| own.excused.contains(&feature))
    }

    fn regressions(&self, verdict: &Verdict) -> Vec<Cause> {
        let both = self.recorded.as_ref().zip(self.profile()).filter(|_| regression_level(verdict).is_some());
        both.map(|(old, new)| causes::of_regressions(&old.summary, new)).unwrap_or_default()
    }

    fn has_something_to_point_at(&self, verdict: &Verdict) -> bool {
        let is_forbidden = |demand: &Demand| {
            demand.rule == BuiltIn::Forbid
                && !self.excuses(demand.feature)
                && self.profile().is_some_and(|own| breaks(own, demand))
        };
        verdict.code_rules.demands.iter().any(is_forbidden) || !self.regressions(verdict).is_empty()
    }

    fn conclude(self, evaluation: &mut Evaluation, index: usize, purpose: Purpose, command: &str) {
        let verdict = &evaluation.verdicts[index];
        let (mut findings, mut broken) = (Vec::new(), BTreeSet::new());
        for demand in &verdict.code_rules.demands {
            match self.profile().filter(|_| verdict.kernel.figures.doubt.is_none()) {
                Some(profile) if !breaks(profile, demand) => {}
                Some(_) if demand.may_not_apply => findings.extend(undecided(verdict, demand)),
                Some(profile) => {
                    broken.insert(demand.feature);
                    evaluation.excused += u32::from(self.excuses(demand.feature));
                    findings.extend((!self.excuses(demand.feature)).then(|| broken_demand(profile, demand)));
                }
                None => extend_unknown(&mut findings, self.unknown(verdict, demand.rule, demand.level), demand),
            }
        }
        let regressions = self.regressions(verdict);
        if let Some(level) = regression_level(verdict).filter(|_| self.recorded.is_some()) {
            if matches!(self.reading, Some(Err(_))) {
                findings.extend(self.unknown(verdict, BuiltIn::CodeRegression, level));
            } else if !regressions.is_empty() {
                findings.push(self.regression(&regressions, level, command));
            }
        }
        let name = text::shorten(&verdict.kernel.name, 100);
        findings.iter_mut().for_each(|finding| finding.message.insert_str(0, &format!("`{name}` ")));
        let code = (purpose == Purpose::Baseline).then(|| self.to_record(verdict, broken)).flatten();

        self.amend_changes(evaluation, index, &regressions);
        if let Some(Err(unread @ (Unread::NoDisassembler | Unread::Failed(_)))) =
            self.reading.as_ref().filter(|_| purpose != Purpose::Check)
        {
            let note = format!("some machine code was not profiled: {unread}; {}", unread.advice());
            extend_unique(&mut evaluation.notes, [note]);
        }
        let verdict = &mut evaluation.verdicts[index];
        verdict.findings.extend(findings);
        verdict.code = code.and_then(|code| serde_json::to_value(code).ok());
        if let Some(profile) = self.profile() {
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

    fn amend_changes(&self, evaluation: &mut Evaluation, index: usize, regressions: &[Cause]) {
        let (Some(recorded), Some(reading)) = (&self.recorded, &self.reading) else { return };
        let kernel = &evaluation.verdicts[index].kernel;
        let mut fresh =
            Change::new(ChangeKind::Changed, kernel.id.clone(), Some(kernel.figures.symbol.clone()), Vec::new());
        let has_gain =
            reading.as_ref().is_ok_and(|new| !regressions::between(&Summary::of(new), &recorded.summary).is_empty());
        let weigh = |change: &mut Change| compare::weigh(change, reading.as_ref().ok().map(|_| regressions), has_gain);
        match evaluation.changes.iter_mut().find(|change| change.row() == fresh.row()) {
            Some(change) => weigh(change),
            None if regressions.is_empty() => {}
            None => {
                weigh(&mut fresh);
                evaluation.changes.push(fresh);
            }
        }
    }

    fn regression(&self, causes: &[Cause], level: Level, command: &str) -> Finding {
        let message = format!("has worse machine code than its baseline: {}", causes::lines(causes, 0).join("; "));
        let cause = text::if_any("", self.other_toolkit.as_ref(), ", which is the likely cause; ");
        let help = format!("{cause}fix it, or accept it with `{command} --accept-regressions`");
        let code = causes.iter().find_map(|cause| cause.place.clone());
        Finding { code, ..Finding::new(BuiltIn::CodeRegression, level, message, help) }
    }

    fn unknown(&self, verdict: &Verdict, rule: BuiltIn, level: Level) -> Option<Finding> {
        let (why, help) = match (verdict.kernel.figures.doubt, &self.reading) {
            (Some(doubt), _) => (doubt.sentence().to_owned(), doubt.advice().to_owned()),
            (None, Some(Err(unread))) => (unread.to_string(), unread.advice()),
            (None, _) => return None,
        };
        let message = format!("cannot be held to `{}`: {why}", rule.name());
        Some(Finding::new(BuiltIn::UnknownFigure, level.min(verdict.code_rules.unknown?), message, help))
    }
}

/// The words of one list make one finding.
fn extend_unknown(findings: &mut Vec<Finding>, unknown: Option<Finding>, demand: &Demand) {
    let is_new =
        |own: &Finding| findings.iter().all(|known| (&known.message, &known.budget) != (&own.message, &demand.budget));
    let new = unknown.filter(is_new).map(|own| Finding { budget: demand.budget.clone(), ..own });
    findings.extend(new);
}

fn undecided(verdict: &Verdict, demand: &Demand) -> Option<Finding> {
    let message =
        format!("has no source file in this input, and would not pass `{}` if `files` selects it", demand.rule.name());
    let help = "check its source, or select it with `kernels` in place of `files`".to_owned();
    let finding = Finding::new(BuiltIn::UnknownFigure, demand.level.min(verdict.code_rules.unknown?), message, help);
    Some(Finding { budget: demand.budget.clone(), ..finding })
}

fn broken_demand(profile: &Profile, demand: &Demand) -> Finding {
    let (feature, is_meant) = (demand.feature.name(), |kind: Kind| kind.feature() == Some(demand.feature));
    let foremost = profile.foremost(|tally| is_meant(tally.kind));
    let message = match foremost {
        None => format!("has no `{feature}`, which its budget requires"),
        Some(tally) => {
            let all = text::count(profile.count(|tally| is_meant(tally.kind)), "instruction");
            let place = causes::whereabouts(tally.place.as_ref(), tally.in_loop.is_some());
            format!("has `{feature}` in {all}, which its budget forbids{}", text::if_any(": ", place, ""))
        }
    };
    let help = match (demand.feature, foremost) {
        (Feature::Fp64, Some(_)) => "a literal without its `f`, or a function such as `pow` on doubles, brings it in",
        (Feature::Division, Some(_)) => "divide by a constant, or compute the quotient or a reciprocal on the host",
        (Feature::LocalMemory, Some(_)) => "spills, arrays with a run-time index and printf use it",
        (_, Some(_)) => "remove them, or give this kernel an entry with another list",
        (_, None) => "check the `__CUDA_ARCH__` guards around them, or give the budget `archs`",
    };
    let (budget, code) = (demand.budget.clone(), foremost.and_then(|tally| tally.place.clone()));
    Finding { budget, code, ..Finding::new(demand.rule, demand.level, message, help.to_owned()) }
}
