//! From what a run measured and left out, to the state of each input, the gaps and the coverage.

mod coverage;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crate::kernel::Measurement;
use crate::lists::extend_unique;
use crate::survey::InputState::{self, Excluded, Included, Measured, NotMeasured};
use crate::survey::{Gap, Input, Omission, Origin, Reason, Survey, Unselected};

pub use coverage::{Coverage, Whereabouts};

const INCLUDED: &str = "another source includes it";
const NAME_IT: &str = "Name it in `sources` or `exclude`";

#[derive(Clone, Debug, Default)]
pub struct Account {
    /// One for each path, sorted.
    pub inputs: Vec<Input>,
    pub gaps: Vec<String>,
    /// The inputs that were not measured, or only in part, each with what `incomplete-check` says of it.
    /// Those that a failure explains are not among them.
    pub unmeasured: Vec<(Input, String)>,
    pub coverage: Coverage,
}

pub fn account(survey: &Survey) -> Account {
    let (inputs, mut gaps) = (inputs(survey), Vec::new());
    let unexplained = inputs.iter().filter(|input| input.state == NotMeasured && !has_failed(&input.path, survey));
    let mut unmeasured: Vec<_> = unexplained.filter_map(|input| Some((input.clone(), input.complaint()?))).collect();
    for omission in &survey.omissions {
        let Omission::Gap(gap) = omission else { continue };
        extend_unique(&mut gaps, [gap.to_string()]);
        if let Gap::PartOf(path, _) = gap {
            extend_unique(&mut unmeasured, [(Input { path: path.clone(), ..Input::default() }, gap.to_string())]);
        }
    }
    Account { inputs, gaps, unmeasured, coverage: coverage(survey) }
}

/// Whether a failure is of this file, or of the one that includes it.
fn has_failed(path: &str, survey: &Survey) -> bool {
    let is_included_by = |failed: &str| {
        let mut reasons = left_out(survey).filter(|(own, _)| *own == path);
        reasons.any(|(_, reason)| matches!(reason, Reason::IncludedBy { unit, .. } if unit == failed))
    };
    let mut failed = survey.failures.iter().filter_map(|failure| failure.unit.as_deref());
    failed.any(|unit| unit == path || is_included_by(unit))
}

fn left_out(survey: &Survey) -> impl Iterator<Item = (&str, &Reason)> {
    survey.omissions.iter().filter_map(|omission| match omission {
        Omission::Input(path, reason) => Some((path.as_str(), reason)),
        _ => None,
    })
}

fn inputs(survey: &Survey) -> Vec<Input> {
    let mut states: BTreeMap<&str, (InputState, String)> = BTreeMap::new();
    // Where several targets speak of one file, the one that did most with it wins.
    for (path, reason) in left_out(survey) {
        if let Some(state) = state_of(path, reason, survey)
            && states.get(path).is_none_or(|known| *known < state)
        {
            states.insert(path, state);
        }
    }
    for path in survey.included.iter().filter(|path| path.ends_with(".cu")) {
        states.entry(path).or_insert_with(|| (Included, INCLUDED.to_owned()));
    }
    states.extend(survey.measured.iter().map(|path| (path.as_str(), (Measured, String::new()))));
    for unit in survey.failures.iter().filter_map(|failure| failure.unit.as_deref()) {
        states.insert(unit, (NotMeasured, "its error says why".to_owned()));
    }
    let mut inputs = Vec::new();
    for (path, (state, reason)) in states {
        let reason = (state != Measured).then_some(reason);
        inputs.push(Input { package: survey.package.clone(), path: path.to_owned(), state, reason });
    }
    inputs
}

/// With the words for it. `None` for a file that this run need not list.
fn state_of(path: &str, reason: &Reason, survey: &Survey) -> Option<(InputState, String)> {
    let is_read = survey.included.contains(path);
    let text = reason.to_string();
    Some(match reason {
        Reason::Saved(state, _) => (*state, text),
        Reason::IncludedBy { unit, has_plain_kernels } => {
            let is_defined_there = |kernel: &Measurement| kernel.definition.as_ref().is_some_and(|at| at.file == path);
            let may_be_idle = is_read && *has_plain_kernels && survey.failures.is_empty();
            if may_be_idle && !survey.kernels.iter().any(is_defined_there) {
                (NotMeasured, format!("{text}, but compiles none of its kernels. {NAME_IT}"))
            } else if is_read {
                (Included, text)
            } else if has_failed(unit, survey) {
                (NotMeasured, format!("{text}, and did not compile"))
            } else if survey.measured.contains(unit) {
                (NotMeasured, format!("{text} only under a condition that is off. {NAME_IT}"))
            } else {
                // Another shard has its includer.
                return None;
            }
        }
        // It is a header like any other.
        _ if is_read && !path.ends_with(".cu") => return None,
        _ if is_read => (Included, INCLUDED.to_owned()),
        Reason::Duplicate => (Included, text),
        _ if reason.is_on_purpose() => (Excluded, text),
        _ => (NotMeasured, text),
    })
}

/// That part of the account alone, which words nothing.
pub fn coverage(survey: &Survey) -> Coverage {
    let is_unselected = |part: Unselected| survey.omissions.contains(&part.into());
    if is_unselected(Unselected::Kernels) {
        return Coverage::default();
    }
    let is_sound = survey.failures.is_empty();
    let mut coverage = Coverage {
        // An architecture that was asked for counts even if no unit is left to compile for it.
        archs: survey.archs.iter().map(|arch| Some(arch.base())).collect(),
        is_of_a_build: matches!(survey.origin, Origin::Build | Origin::Database),
        has_unrecorded_outputs: !survey.unrecorded.is_empty(),
        every_unit: is_sound && !survey.omissions.iter().any(Omission::hides_units),
        whole_config: is_sound && !survey.omissions.iter().any(Omission::hides_part_of_the_config),
        ..Coverage::default()
    };
    survey.jobs.iter().for_each(|(unit, arch)| coverage.add(unit, Some(*arch)));
    survey.kernels.iter().for_each(|kernel| coverage.add(&kernel.id.unit, kernel.id.arch));
    // Such a file's kernels are now its includer's, and their entries in the baseline follow them.
    for (path, _) in left_out(survey).filter(|(path, _)| survey.included.contains(*path)) {
        coverage.units.insert(path.to_owned(), coverage.archs.clone());
    }
    let is_unmeasured = |(path, reason): &(&str, &Reason)| {
        state_of(path, reason, survey).is_some_and(|(state, _)| state == NotMeasured)
    };
    let unmeasured =
        left_out(survey).filter(is_unmeasured).map(|(path, _)| Input { path: path.to_owned(), ..Input::default() });
    coverage.unmeasured = unmeasured.map(|input| input.file().to_owned()).collect();
    // A unit that failed has not lost its kernels. A failure that names no unit can concern any.
    for failure in &survey.failures {
        coverage.units.retain(|unit, _| failure.unit.as_ref().is_some_and(|failed| failed != unit));
    }
    coverage
}
