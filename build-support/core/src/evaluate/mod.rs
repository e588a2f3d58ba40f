//! From measurements, a config and a baseline to verdicts. Pure.

mod absent;
mod across;
mod assumptions;
mod budget;
mod built_in;
mod case;
mod demands;
mod launches;
mod limits;
mod loading;
mod package;
mod ratchet;
mod refused;
mod shape;
mod start;
mod stubs;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::BTreeSet;
use std::path::Path;

use crate::account::{Whereabouts, account};
use crate::baseline::Baseline;
use crate::config::Config;
use crate::kernel::{mark_overloads, name_variants};
use crate::model::Extent;
use crate::rules::BuiltIn;
use crate::survey::{Origin, Survey};
use crate::verdict::Evaluation;
use budget::Selector;

pub use limits::meets;
pub use start::obstacles;

/// A package to judge.
pub struct Subject<'a> {
    pub survey: Survey,
    /// The folder that its paths are relative to.
    pub root: &'a Path,
    pub baseline: Option<&'a Baseline>,
    pub whereabouts: Whereabouts,
}

impl<'a> Subject<'a> {
    /// Without a baseline.
    pub fn alone(survey: Survey, root: &'a Path) -> Self {
        Self { survey, root, baseline: None, whereabouts: Whereabouts::default() }
    }
}

/// What the run itself says, beside the config.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The shape of every launch.
    pub block: Option<Extent>,
    pub dynamic_shared: Option<u64>,
    /// What another toolkit than the baseline's changed only warns.
    pub forgives_toolkit: bool,
    /// The kernels come from `cargo nvocc build`, which has its own way to write a baseline.
    pub from_build: bool,
}

impl Options {
    /// What writes the baseline.
    pub fn baseline_command(&self) -> &'static str {
        if self.from_build { "cargo nvocc build --write-baseline" } else { "cargo nvocc baseline" }
    }
}

/// One evaluation for each of the packages that share `config`.
pub fn evaluate(config: &Config, subjects: Vec<Subject<'_>>, options: Options) -> Vec<Evaluation> {
    let mut selector = Selector::new(config);
    let (mut evaluations, mut roots) = (Vec::new(), Vec::new());
    for Subject { mut survey, root, baseline, whereabouts } in subjects {
        name_variants(&mut survey.kernels, root);
        mark_overloads(&mut survey.kernels);
        survey.settle_launches();
        across::weigh_wide_blocks(&mut survey, &config.hardware);
        let budgets = selector.budgets(&survey, root);
        let archs: BTreeSet<_> =
            survey.kernels.iter().filter_map(|kernel| Some((kernel.id.unit.clone(), kernel.id.arch?))).collect();
        for (unit, arch) in archs {
            if let Err(problem) = config.hardware.limits(arch) {
                survey.fail(Some(&unit), Some(arch), problem);
            }
        }
        let account = account(&survey);
        let sees_all_settings = account.coverage.has_every_unit() && account.gaps.is_empty() && !survey.skips_host_code;
        let mut of_modules = loading::check(&mut survey, config, &mut selector, root);
        let absent = config.level(BuiltIn::AbsentKernel).map(|level| absent::findings(&survey, level));
        for (index, about, finding) in absent.unwrap_or_default() {
            of_modules.extend((!budgets[index].allowed.contains(&finding.rule)).then_some((about, finding)));
        }
        if config.driver.is_some()
            && survey.modules.is_empty()
            && !survey.kernels.is_empty()
            && survey.origin != Origin::Files
        {
            survey.note(loading::NO_MODULES.to_owned());
        }
        let (config_file, partial_stubs) = (config.file_from(root), stubs::with_a_body_elsewhere(&survey.kernels));
        let judge = case::Judge { config, config_file, options, sees_all_settings, partial_stubs };
        let kernels = std::mem::take(&mut survey.kernels).into_iter();
        let verdicts = kernels.zip(&budgets).map(|(kernel, budget)| judge.verdict(kernel, budget)).collect();
        let unmeasured = account.unmeasured.clone();
        let mut evaluation = Evaluation { whereabouts, ..package::conclude(survey, verdicts, account, config) };
        evaluation.findings.extend(of_modules);
        package::report_unmeasured(&mut evaluation, unmeasured, config, root, baseline.is_some());
        if let Some(baseline) = baseline {
            ratchet::apply(baseline, &mut evaluation, config, options);
        }
        for (verdict, budget) in evaluation.verdicts.iter_mut().zip(&budgets) {
            verdict.findings.retain(|finding| !budget.allowed.contains(&finding.rule));
        }
        evaluations.push(evaluation);
        roots.push(root);
    }
    if let Some(first) = evaluations.iter().position(|evaluation| !evaluation.verdicts.is_empty()) {
        if evaluations.iter().all(|evaluation| evaluation.coverage.has_whole_config()) {
            evaluations[first].findings.extend(package::unused_budgets(&selector, config, roots[first]));
        } else {
            evaluations[first].notes.extend(package::near_misses(&selector, config));
        }
    }
    evaluations
}
